/* Plain text, pages and Markdown. Their text is kept as it is written, and only cut at headings. */
#include "knowledge/read.h"
#include "net/dynamic.h"

#include <md4c.h>

#define FUNCTIONS(X) X(md_parse)

enum { MAX_HEADING_BYTES = 80, MAX_TITLE_BYTES = 250 };

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } md4c;
static hippo_reader_library library = {
    .soname = "libmd4c.so.0", .package = "libmd4c0", .names = FUNCTIONS(HIPPO_DYNAMIC_NAME), .table = &md4c};

/* Copies a text into the outline a stretch at a time. */
typedef struct {
    hippo_outliner *outliner;
    const char *copied; /* up to here */
    int64_t line;       /* at `copied`; 0 in pages */
    bool has_body;      /* the section holds more than headings */
    bool in_heading;    /* these serve Markdown */
    const char *end, *heading_at;
    hippo_buf heading;
} copier;

static void cut_at(copier *c, const char *at, int flags) {
    hippo_str stretch = {c->copied, (size_t)(at - c->copied)};
    hippo_outliner_text(c->outliner, stretch);
    if (c->line) c->line += hippo_count_lines(stretch);
    c->copied = at;
    hippo_outliner_break(c->outliner, c->line, c->line ? flags | HIPPO_SECTION_VERBATIM : flags);
}

/* A heading straight after another shares its section. */
static void add_heading(copier *c, const char *at, int level, hippo_str heading, int flags) {
    if (c->has_body) cut_at(c, at, flags);
    hippo_outliner_heading(c->outliner, level, heading);
    c->has_body = false;
}

static hippo_str line_at(const char *at, const char *end) {
    const char *newline = at < end ? memchr(at, '\n', (size_t)(end - at)) : NULL;
    return (hippo_str){at < end ? at : end, at < end ? (size_t)((newline ? newline : end) - at) : 0};
}

static hippo_str line_after(hippo_str line, const char *end) {
    return line_at(line.data + line.len < end ? line.data + line.len + 1 : end, end);
}

static size_t count_of(hippo_str text, size_t from, const char *characters) {
    size_t at = from;
    while (at < text.len && text.data[at] && strchr(characters, text.data[at])) at++;
    return at - from;
}

/* The level of a heading that `line` underlines, or 0. */
static int underline_level(hippo_str line) {
    static const char MARKS[] = "*=-~^\"";
    const char *mark = line.len >= 3 && line.data[0] ? strchr(MARKS, line.data[0]) : NULL;
    return mark && count_of(line, 0, (char[]){*mark, '\0'}) == line.len ? (int)(mark - MARKS) + 1 : 0;
}

/* 2 for "3.1 Leave", and 0 for a line with no number. */
static int numbered_level(hippo_str line) {
    size_t len = count_of(line, 0, "0123456789.");
    if (len == 0 || len > 12 || len + 1 >= line.len || line.data[len] != ' ' || line.data[0] == '.') return 0;
    int level = 1;
    for (size_t i = 0; i + 1 < len; i++) level += line.data[i] == '.';
    return level;
}

static bool may_be_heading(hippo_str line) {
    size_t first = count_of(line, 0, "0123456789. ");
    if (first == line.len || line.len > MAX_HEADING_BYTES || strchr(".,;:)]}", line.data[line.len - 1])) return false;
    bool is_capital = (line.data[first] >= 'A' && line.data[first] <= 'Z') || (unsigned char)line.data[first] >= 0xC3;
    return is_capital && !memmem(line.data, line.len, ": ", 2) && !memmem(line.data, line.len, "   ", 3);
}

/* Forgets the numbered headings that cannot be this one's parents. "23 License" above "10.2 Libraries" came from a
 * table of contents or a list. */
static void drop_other_numbers(hippo_outliner *outliner, hippo_str heading) {
    for (hippo_buf *above = outliner->headings; above < outliner->headings + HIPPO_HEADING_LEVELS; above++) {
        size_t len = count_of(hippo_buf_str(above), 0, "0123456789.");
        if (len && (len > heading.len || memcmp(above->data, heading.data, len) != 0)) above->len = 0;
    }
}

/* Headings in plain text are only guessed, so a section that starts at one is not kept apart from the one before. */
static void copy_plain(copier *c, hippo_str text) {
    const char *end = text.data + text.len;
    bool is_apart = true;
    for (hippo_str raw = line_at(text.data, end); raw.data < end; raw = line_after(raw, end)) {
        hippo_str line = hippo_trim(raw), next = hippo_trim(line_after(raw, end));
        if (line.len == 0 || underline_level(line)) {
            is_apart = true;
            continue;
        }
        bool is_first = c->outliner->sections.len == 0 && !c->has_body && c->outliner->title.len == 0;
        if (is_first && line.len <= MAX_TITLE_BYTES) hippo_outliner_title(c->outliner, line);
        int level = is_apart && line.len <= MAX_HEADING_BYTES ? underline_level(next) : 0;
        if (!level && is_apart && may_be_heading(line)) {
            int numbered = numbered_level(line);
            if (numbered > 1 || (numbered && next.len == 0)) level = numbered;
            if (!level && next.len == 0 && c->line) level = HIPPO_HEADING_LEVELS; /* on a page it may be a footer */
        }
        if (level) add_heading(c, raw.data, level, line, HIPPO_SECTION_JOINS);
        if (level && numbered_level(line)) drop_other_numbers(c->outliner, line);
        c->has_body |= !level;
        is_apart = false;
    }
    cut_at(c, end, HIPPO_SECTION_JOINS);
}

hippo_status hippo_read_text(hippo_str input, hippo_outliner *outliner, hippo_error *error) {
    (void)error;
    copier c = {.outliner = outliner, .copied = input.data, .line = 1};
    cut_at(&c, input.data, 0);
    copy_plain(&c, input);
    return HIPPO_OK;
}

hippo_status hippo_read_pages(hippo_str input, hippo_outliner *outliner, hippo_error *error) {
    (void)error;
    for (const char *at = input.data, *end = at + input.len, *feed; at < end; at = feed + (feed < end)) {
        feed = memchr(at, '\f', (size_t)(end - at));
        if (!feed) feed = end;
        outliner->page++;
        copy_plain(&(copier){.outliner = outliner, .copied = at}, (hippo_str){at, (size_t)(feed - at)});
    }
    return HIPPO_OK;
}

static int on_block(MD_BLOCKTYPE type, void *detail, void *data) {
    (void)detail;
    copier *c = data;
    c->in_heading = type == MD_BLOCK_H;
    c->has_body |= type != MD_BLOCK_H && type != MD_BLOCK_DOC;
    c->heading.len = 0;
    c->heading_at = NULL;
    return 0;
}

static int on_block_end(MD_BLOCKTYPE type, void *detail, void *data) {
    copier *c = data;
    c->in_heading = false;
    if (type != MD_BLOCK_H || !c->heading_at) return 0;
    const char *at = c->heading_at;
    while (at > c->copied && at[-1] != '\n') at--;
    int level = (int)((MD_BLOCK_H_DETAIL *)detail)->level;
    if (level == 1) hippo_outliner_title(c->outliner, hippo_buf_str(&c->heading));
    add_heading(c, at, level, hippo_buf_str(&c->heading), 0);
    return 0;
}

static int on_span(MD_SPANTYPE type, void *detail, void *data) {
    (void)type, (void)detail, (void)data;
    return 0;
}

/* md4c gives no positions, but most of the text that it reports points into the source. */
static int on_text(MD_TEXTTYPE type, const MD_CHAR *text, MD_SIZE size, void *data) {
    copier *c = data;
    if (!c->in_heading || type == MD_TEXT_HTML) return 0;
    bool is_source = (uintptr_t)text >= (uintptr_t)c->copied && (uintptr_t)text < (uintptr_t)c->end;
    if (is_source && !c->heading_at) c->heading_at = text;
    hippo_buf_add(&c->heading, text, size);
    return 0;
}

/* Takes the title from YAML front matter, and returns where the Markdown begins. */
static const char *read_front_matter(hippo_str input, hippo_outliner *outliner) {
    const char *end = input.data + input.len;
    hippo_str line = line_at(input.data, end), title = {"", 0};
    if (!hippo_str_is(hippo_trim(line), "---")) return input.data;
    while ((line = line_after(line, end)).data < end) {
        if (hippo_str_is(hippo_trim(line), "---")) {
            bool is_quoted = title.len >= 2 && (title.data[0] == '"' || title.data[0] == '\'');
            hippo_outliner_title(outliner, is_quoted ? (hippo_str){title.data + 1, title.len - 2} : title);
            return line.data + line.len;
        }
        if (line.len > 6 && memcmp(line.data, "title:", 6) == 0)
            title = hippo_trim((hippo_str){line.data + 6, line.len - 6});
    }
    return input.data;
}

hippo_status hippo_read_markdown(hippo_str input, hippo_outliner *outliner, hippo_error *error) {
    static const MD_PARSER PARSER = {
        .flags = MD_FLAG_TABLES,
        .enter_block = on_block,
        .leave_block = on_block_end,
        .enter_span = on_span,
        .leave_span = on_span,
        .text = on_text,
    };
    hippo_status status = hippo_reader_library_open(&library, error);
    if (status != HIPPO_OK) return status;
    copier c = {.outliner = outliner, .copied = input.data, .line = 1, .end = input.data + input.len};
    cut_at(&c, input.data, 0);
    const char *start = read_front_matter(input, outliner);
    bool failed = md4c.md_parse(start, (MD_SIZE)(c.end - start), &PARSER, &c) != 0 || c.heading.failed;
    cut_at(&c, c.end, 0);
    hippo_buf_free(&c.heading);
    return failed ? hippo_fail_no_memory(error) : HIPPO_OK;
}
