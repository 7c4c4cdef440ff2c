/* Tables in text: CSV, TSV and Markdown. A column is masked by its heading, as a field of JSON is by its name. */
#include "gateway/masking.h"
#include "gateway/scan.h"

enum { FIRST_HEADING_MAX_BYTES = 120, HEADING_MAX_BYTES = 4096, ROW_MAX_BYTES = 32 << 10, SEARCH_BYTES = 40 << 10 };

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

static const char *limit(const char *at, const char *end, ptrdiff_t bytes) {
    return end - at > bytes ? at + bytes : end;
}

static size_t count_cells(const char *at, const char *end, char delimiter) {
    size_t count = 1;
    for (end = limit(at, end, ROW_MAX_BYTES); read_cell(&at, end, delimiter), at < end && *at == delimiter; at++)
        count++;
    return count;
}

static const char *next_line(const char *at, const char *end) {
    const char *line_end = memchr(at, '\n', (size_t)(end - at));
    return line_end ? line_end + 1 : end;
}

/* The line under the headings of a Markdown table, or of one that a database's shell has drawn. */
static bool is_rule(const char *at, const char *end) {
    size_t dashes = 0;
    for (end = limit(at, end, HEADING_MAX_BYTES); at < end && *at != '\n'; at++) {
        if (!strchr("-=+|: \r", *at)) return false;
        dashes += *at == '-' || *at == '=';
    }
    return dashes >= 2;
}

/* The first delimiter of a line, or NULL. Prose puts a space after its commas. */
static const char *find_delimiter(const char *at, const char *line_end) {
    while (at < line_end && (*at == '\t' || *at == ' ')) at++;
    for (line_end = limit(at, line_end - 1, FIRST_HEADING_MAX_BYTES); at < line_end; at++) {
        if (*at == '|' || *at == '\t') return at;
        if (*at == ',' || *at == ';') return at[1] == ' ' ? NULL : at;
    }
    return NULL;
}

/* Code has signs that headings have not, and a list of arguments has one name on each line. */
static bool could_be_headings(const char *at, const char *line_end, char delimiter) {
    size_t names = 0;
    for (; at < line_end; at++) {
        hippo_str cell = read_cell(&at, line_end, delimiter);
        int depth = 0;
        for (size_t i = 0; i < cell.len; i++) {
            if (strchr("=:{}<>@", cell.data[i])) return false;
            depth += (cell.data[i] == '(') - (cell.data[i] == ')');
        }
        if (depth) return false;
        names += cell.len > 0;
    }
    return names >= 2 || (names && delimiter == '|');
}

/* Makes the line the table's headings, if it starts a block of lines that have as many cells as it has. */
static bool read_headings(hippo_masking *m, hippo_level *level, const char *line, const char *first_delimiter) {
    hippo_table *table = &level->table;
    const char *start = level->revision.text.data, *end = start + level->revision.text.len;
    const char *below = next_line(line, limit(line, end, HEADING_MAX_BYTES)), *at = line;
    char delimiter = *first_delimiter;
    for (const char *c = line; c + 1 < first_delimiter; c++)
        if (c[0] == ':' && c[1] == ' ') at = c + 2; /* "Result: name,salary" */
    if (line == start && below - at > 3 && memcmp(at, "\xEF\xBB\xBF", 3) == 0) at += 3;
    if (below == end || below[-1] != '\n') return false;
    size_t count = count_cells(at, below, delimiter);
    bool is_ruled = is_rule(below, end);
    if (table->last_line && count_cells(table->last_line, line, delimiter) == count) return false;
    if (!is_ruled && count_cells(below, end, delimiter) != count) return false;
    if (!could_be_headings(at, below - 1, delimiter)) return false;
    hippo_field *columns[HIPPO_COLUMNS_MAX] = {0};
    bool has_masks = false;
    for (size_t i = 0; i < count && i < HIPPO_COLUMNS_MAX; i++, at++) {
        columns[i] = hippo_mask_named_field(m, level->field, read_cell(&at, below - 1, delimiter));
        has_masks |= columns[i] != NULL;
    }
    if (!has_masks && !is_ruled) return false; /* it may be a row of the table above, after a gap */
    memcpy((void *)table->columns, (const void *)columns, sizeof columns);
    table->delimiter = (char)(has_masks ? delimiter : 0);
    table->count = count;
    table->is_unbroken = true;
    return true;
}

/* After a gap, only a line of just the table's form carries it on. */
static bool is_row(const hippo_table *table, const char *line, const char *end, const char *first_delimiter) {
    if (!table->delimiter || *line == '{') return false;
    size_t count = count_cells(line, end, table->delimiter);
    return table->is_unbroken ? count > 1 : count == table->count && first_delimiter;
}

const char *hippo_mask_find_row(hippo_masking *m, hippo_level *level, const char *from) {
    hippo_table *table = &level->table;
    const char *start = level->revision.text.data, *end = start + level->revision.text.len;
    if (table->row && table->row >= from) return table->row;
    table->row = NULL;
    if (table->searched < from) table->searched = from == start || from[-1] == '\n' ? from : next_line(from, end);
    for (const char *stop = limit(from, level->json, SEARCH_BYTES); !table->row && table->searched < stop;) {
        const char *line = table->searched;
        table->searched = next_line(line, end);
        if (table->searched == end && !table->delimiter) break; /* the last line, or the only one, heads nothing */
        const char *delimiter = find_delimiter(line, table->searched);
        bool goes_on = table->delimiter && table->is_unbroken;
        if (is_rule(line, end)) continue;
        if (goes_on || !delimiter || !read_headings(m, level, line, delimiter)) {
            table->is_unbroken = is_row(table, line, end, delimiter);
            table->row = table->is_unbroken ? line : NULL;
        }
        table->last_line = line;
    }
    return table->row;
}

static void mask_between(hippo_masking *m, hippo_level *level, const char *start, const char *end) {
    hippo_str prose = {start, (size_t)(end - start)};
    for (size_t at = 0; at < prose.len;) at = hippo_mask_prose(m, &level->revision, prose, at, level->field, 0);
}

/* An empty cell, or a dash that stands for one. */
static bool is_blank(hippo_str cell) {
    size_t at = 0;
    while (at < cell.len && strchr("-:", cell.data[at])) at++;
    return at == cell.len;
}

const char *hippo_mask_row(hippo_masking *m, hippo_level *level, const char *at) {
    hippo_table *table = &level->table;
    const char *text_end = level->revision.text.data + level->revision.text.len;
    const char *end = limit(at, text_end, ROW_MAX_BYTES), *done = at;
    size_t column = table->column;
    for (table->column = 0, table->row = NULL;; column++, at++) {
        hippo_str cell = read_cell(&at, end, table->delimiter);
        hippo_field *field = column < HIPPO_COLUMNS_MAX ? table->columns[column] : NULL;
        if (field && !is_blank(cell) && hippo_mask_fits_name(field, cell)) {
            mask_between(m, level, done, cell.data);
            hippo_mask_cell(m, &level->revision, cell, field);
            done = cell.data + cell.len;
        }
        /* JSON in a cell has fields of its own. That in a quoted cell has its quotes doubled, and cannot be read. */
        if (level->json < at && level->json >= done && !(text_end - level->json > 2 && level->json[2] == '"')) {
            mask_between(m, level, done, level->json);
            table->column = column;
            table->is_interrupted = true;
            return level->json;
        }
        if (level->json < at) level->json = hippo_mask_find_object(at, text_end);
        if (at == end || *at == '\n') break;
    }
    if (at == end && end < text_end) return done; /* too long for a row: the detectors take the rest */
    mask_between(m, level, done, at);
    return at + (at < end);
}
