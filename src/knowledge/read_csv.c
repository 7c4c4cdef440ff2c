/* CSV, read by libcsv. Each row is a section that names its columns, as in "sku: A-1 | price: 4.50". */
#include "knowledge/read.h"
#include "net/dynamic.h"

#include <csv.h>

#define FUNCTIONS(X) X(csv_init) X(csv_set_delim) X(csv_parse) X(csv_fini) X(csv_free)

enum { SAMPLE_BYTES = 64 << 10, SAMPLE_ROWS = 200, MAX_COLUMN_NAME_BYTES = 200 };

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } libcsv;
static hippo_reader_library library = {
    .soname = "libcsv.so.3", .package = "libcsv3", .names = FUNCTIONS(HIPPO_DYNAMIC_NAME), .table = &libcsv};

typedef struct {
    size_t cells, filled;
} row_shape;

typedef struct table {
    void (*on_row)(struct table *t); /* for rows that are not empty */
    hippo_buf cells;                 /* of the row, each ending in NUL */
    row_shape row;
    size_t rows;
    int64_t line, next_line;
    row_shape sample[SAMPLE_ROWS];
    size_t header_row;
    bool is_header_last; /* it names no row's cells, so it is written as a row itself */
    hippo_buf header, text;
    hippo_outliner *outliner;
} table;

static void on_cell(void *bytes, size_t len, void *data) {
    table *t = data;
    hippo_str cell = {len ? bytes : "", len};
    t->next_line += hippo_count_lines(cell);
    cell = hippo_trim(cell);
    hippo_buf_add(&t->cells, cell.data, cell.len);
    hippo_buf_add_char(&t->cells, '\0');
    t->row.cells++;
    t->row.filled += cell.len > 0;
}

static void on_row_end(int terminator, void *data) {
    (void)terminator;
    table *t = data;
    if (t->row.filled && !t->cells.failed) {
        t->on_row(t);
        t->rows++;
    }
    t->line = ++t->next_line;
    t->cells.len = 0;
    t->row = (row_shape){0};
}

static bool parse(table *t, hippo_str text, char separator) {
    struct csv_parser parser;
    if (libcsv.csv_init(&parser, CSV_REPALL_NL) != 0) return false;
    libcsv.csv_set_delim(&parser, (unsigned char)separator);
    t->line = t->next_line = 1;
    t->rows = 0;
    bool is_whole = libcsv.csv_parse(&parser, text.data, text.len, on_cell, on_row_end, t) == text.len;
    libcsv.csv_fini(&parser, on_cell, on_row_end, t);
    libcsv.csv_free(&parser);
    return is_whole && !t->cells.failed;
}

static void sample_row(table *t) {
    if (t->rows < SAMPLE_ROWS) t->sample[t->rows] = t->row;
}

/* How well a separator fits: the most rows that it cuts into the same number of cells. The header is the first row
 * that fills most of them; a title above it fills one or two. */
static size_t measure_fit(table *t, size_t *header_row) {
    size_t rows = t->rows < SAMPLE_ROWS ? t->rows : SAMPLE_ROWS, best = 0, width = 0, fullest = 0;
    for (size_t i = 0; i < rows; i++) {
        size_t alike = 0;
        for (size_t j = 0; j < rows; j++) alike += t->sample[j].cells == t->sample[i].cells;
        if (t->sample[i].filled < 2 || alike < best || (alike == best && t->sample[i].cells < width)) continue;
        best = alike;
        width = t->sample[i].cells;
    }
    for (size_t i = 0; i < rows; i++) {
        if (t->sample[i].cells == width && t->sample[i].filled > fullest) fullest = t->sample[i].filled;
    }
    size_t row = 0;
    for (; row < rows; row++) {
        row_shape shape = t->sample[row];
        if (shape.filled >= 2 && (shape.cells == width ? shape.filled * 2 > fullest : shape.filled >= fullest)) break;
    }
    *header_row = row < rows ? row : 0;
    return best ? best * 1024 + (width < 1024 ? width : 1023) : 0;
}

static void write_row(table *t) {
    if (t->rows == t->header_row && !t->is_header_last) {
        hippo_buf_add(&t->header, t->cells.data, t->cells.len);
        return;
    }
    hippo_str header = hippo_buf_str(&t->header);
    t->text.len = 0;
    for (size_t at = 0, name_at = 0; at < t->cells.len;) {
        hippo_str cell = hippo_str_of(t->cells.data + at);
        hippo_str name = hippo_str_of(name_at < header.len ? header.data + name_at : "");
        at += cell.len + 1;
        name_at += name.len + 1;
        if (cell.len == 0) continue;
        if (t->text.len) hippo_buf_add_text(&t->text, " | ");
        if (name.len && name.len <= MAX_COLUMN_NAME_BYTES) {
            hippo_add_collapsed(&t->text, name);
            hippo_buf_add_text(&t->text, ": ");
        }
        hippo_add_collapsed(&t->text, cell);
    }
    hippo_str text = hippo_buf_str(&t->text);
    if (t->rows < t->header_row) {
        if (text.len >= 4 && memcmp(text.data, "sep=", 4) == 0) return; /* Excel's hint */
        hippo_outliner_title(t->outliner, text);
    }
    if (t->outliner->sections.len > 4 * (size_t)HIPPO_MAX_DOCUMENT_BYTES) return;
    hippo_outliner_break(t->outliner, t->line, 0);
    hippo_outliner_text(t->outliner, text);
}

hippo_status hippo_read_csv(hippo_str input, hippo_outliner *outliner, hippo_error *error) {
    hippo_status status = hippo_reader_library_open(&library, error);
    if (status != HIPPO_OK) return status;
    table t = {.on_row = sample_row, .outliner = outliner};
    char separator = '\t'; /* a file of one column keeps its commas */
    size_t best = 0;
    bool is_whole = true;
    for (const char *tried = ",;\t|"; *tried; tried++) {
        is_whole &= parse(&t, (hippo_str){input.data, input.len < SAMPLE_BYTES ? input.len : SAMPLE_BYTES}, *tried);
        size_t header_row, fit = measure_fit(&t, &header_row);
        if (!best) t.is_header_last = input.len <= SAMPLE_BYTES && t.rows == 1;
        if (fit <= best) continue;
        t.is_header_last = input.len <= SAMPLE_BYTES && t.rows == header_row + 1;
        best = fit;
        separator = *tried;
        t.header_row = header_row;
    }
    t.on_row = write_row;
    is_whole = is_whole && parse(&t, input, separator) && !t.header.failed && !t.text.failed;
    hippo_buf_free(&t.cells);
    hippo_buf_free(&t.header);
    hippo_buf_free(&t.text);
    if (outliner->sections.len > 4 * (size_t)HIPPO_MAX_DOCUMENT_BYTES) {
        return hippo_fail(error, HIPPO_TOO_LARGE, "its rows, with their columns' names, come to more than %d MiB",
                          4 * (HIPPO_MAX_DOCUMENT_BYTES >> 20));
    }
    return is_whole ? HIPPO_OK : hippo_fail_no_memory(error);
}
