/* Tables in text: CSV, TSV and Markdown. A column is masked by its heading, as a field of JSON is by its name. */
#include "gateway/masking.h"
#include "gateway/scan.h"

enum { HEADING_MAX_BYTES = 4096, ROW_MAX_BYTES = 32 << 10 };

/* Reads the cell at `*at`, without its quotes and padding, and moves to the delimiter or the line end after it. */
static hippo_str read_cell(const char **at, const char *end, char delimiter) {
    const char *first = *at, *last;
    while (first < end && *first == ' ') first++;
    const char *close = first < end && *first == '"' ? first + 1 : end;
    while (close < end && (*close != '"' || (close + 1 < end && close[1] == '"'))) close += *close == '"' ? 2 : 1;
    bool is_quoted = close < end;
    for (last = is_quoted ? close : first; last < end && *last != delimiter && *last != '\n';) last++;
    *at = last;
    if (is_quoted) return (hippo_str){first + 1, (size_t)(close - first - 1)};
    while (last > first && (last[-1] == ' ' || last[-1] == '\r')) last--;
    return (hippo_str){first, (size_t)(last - first)};
}

static size_t count_cells(const char *at, const char *end, char delimiter) {
    size_t count = 1;
    for (; read_cell(&at, end, delimiter), at < end && *at == delimiter; at++) count++;
    return count;
}

/* The first delimiter of a line that could be headings, or 0. Prose puts a space after its commas, and code has signs
 * that a heading has not. */
static char delimiter_of(const char *at, const char *line_end) {
    char delimiter = 0;
    for (; at < line_end; at++) {
        if (strchr("=:{}<>", *at)) return 0;
        if (!delimiter && strchr(",;\t|", *at)) delimiter = *at;
        if (*at == delimiter && delimiter != '|' && at[1] == ' ') return 0;
    }
    return delimiter;
}

static const char *row_limit(const char *at, const char *end) {
    return end - at > ROW_MAX_BYTES ? at + ROW_MAX_BYTES : end;
}

bool hippo_mask_find_table(hippo_masking *m, hippo_level *level) {
    hippo_str text = level->revision.text;
    const char *at = text.data, *end = text.data + text.len;
    /* Other JSON has fields of its own. That in a cell of CSV has its quotes doubled, and cannot be read. */
    if (level->json < end && !(end - level->json > 2 && level->json[2] == '"')) return false;
    const char *line_end = memchr(at, '\n', text.len < HEADING_MAX_BYTES ? text.len : HEADING_MAX_BYTES);
    char delimiter = (char)(line_end ? delimiter_of(at, line_end) : 0);
    size_t count = delimiter ? count_cells(at, line_end, delimiter) : 0;
    if (count < 2 || count != count_cells(line_end + 1, row_limit(line_end, end), delimiter)) return false;
    if (line_end - at > 3 && memcmp(at, "\xEF\xBB\xBF", 3) == 0) at += 3;
    for (size_t i = 0; i < HIPPO_COLUMNS_MAX; i++) {
        hippo_str name = i < count ? read_cell(&at, line_end, delimiter) : HIPPO_STR("");
        at += at < line_end;
        level->table.columns[i] = hippo_mask_named_field(m, level->field, name);
        if (level->table.columns[i]) level->table.delimiter = delimiter;
    }
    return level->table.delimiter != 0;
}

static void mask_between(hippo_masking *m, hippo_level *level, const char *start, const char *end) {
    hippo_str prose = {start, (size_t)(end - start)};
    for (size_t at = 0; at < prose.len;) at = hippo_mask_prose(m, &level->revision, prose, at, level->field, 0);
}

/* An empty cell, or a part of the rule under a Markdown table's headings. */
static bool is_blank(hippo_str cell) {
    size_t at = 0;
    while (at < cell.len && strchr("-:", cell.data[at])) at++;
    return at == cell.len;
}

size_t hippo_mask_row(hippo_masking *m, hippo_level *level, size_t from) {
    hippo_str text = level->revision.text;
    const char *at = text.data + from, *end = row_limit(at, text.data + text.len), *done = at;
    char delimiter = level->table.delimiter;
    for (size_t i = 0;; i++, at++) {
        hippo_str cell = read_cell(&at, end, delimiter);
        bool is_last = at == end || *at == '\n';
        hippo_field *field = from && i < HIPPO_COLUMNS_MAX && !(is_last && i == 0) ? level->table.columns[i] : NULL;
        if (field && !is_blank(cell)) {
            mask_between(m, level, done, cell.data);
            hippo_mask_cell(m, &level->revision, cell, field);
            done = cell.data + cell.len;
        }
        if (is_last) break;
    }
    if (at == end && end < text.data + text.len) { /* too long for a row: the detectors take the rest */
        level->table.delimiter = 0;
        return (size_t)(done - text.data);
    }
    mask_between(m, level, done, at);
    return (size_t)(at - text.data) + (at < end);
}
