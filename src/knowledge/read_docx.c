/* DOCX: a zip archive, read by libarchive, of WordprocessingML. Deleted text and comments are left out. */
#include "knowledge/markup.h"
#include "net/dynamic.h"

#include <archive.h>
#include <archive_entry.h>
#include <strings.h>

#define FUNCTIONS(X)                                                                                                   \
    X(archive_read_new)                                                                                                \
    X(archive_read_support_format_zip_seekable)                                                                        \
    X(archive_read_open_memory)                                                                                        \
    X(archive_read_next_header) X(archive_entry_pathname) X(archive_read_data) X(archive_read_free)

enum { STYLES, BODY, FOOTNOTES, ENDNOTES, PART_COUNT };
enum { CHUNK_BYTES = 64 << 10, MAX_STYLES_BYTES = 4096, TITLE = 9 };

static const char *const PARTS[] = {"word/styles.xml", "word/document.xml", "word/footnotes.xml", "word/endnotes.xml"};

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } zip;
static hippo_reader_library library = {
    .soname = "libarchive.so.13", .package = "libarchive13", .names = FUNCTIONS(HIPPO_DYNAMIC_NAME), .table = &zip};

typedef struct {
    hippo_markup base;
    hippo_buf styles; /* "\nID\tLEVEL" for each style of heading; an id is in the language of the writer's Word */
    hippo_buf style;  /* the same start, for the style being defined or looked up */
    bool in_text, is_title;
    const char *page_break; /* the element that marks pages, or NULL */
    int64_t pages_turned;   /* within the block */
} word_file;

static word_file *file_of(void *parser) {
    return ((xmlParserCtxtPtr)parser)->_private;
}

static hippo_str attribute(const xmlChar **attributes, int count, const char *name) {
    for (; count > 0; count--, attributes += 5) {
        if (strcmp((const char *)attributes[0], name) != 0) continue;
        return (hippo_str){(const char *)attributes[3], (size_t)(attributes[4] - attributes[3])};
    }
    return HIPPO_STR("");
}

static int level_named(hippo_str name) {
    if (name.len == 5 && strncasecmp(name.data, "title", 5) == 0) return TITLE;
    bool is_heading = (name.len == 8 || name.len == 9) && strncasecmp(name.data, "heading", 7) == 0;
    int level = is_heading ? name.data[name.len - 1] - '0' : 0;
    return level >= 1 && level < TITLE ? level : 0;
}

static int level_of_outline(hippo_str value) {
    return value.len == 1 && value.data[0] >= '0' && value.data[0] <= '7' ? value.data[0] - '0' + 1 : 0;
}

static void set_style(word_file *f, hippo_str id) {
    f->style.len = 0;
    hippo_buf_printf(&f->style, "\n%.*s\t", (int)(id.len < 100 ? id.len : 100), id.data);
}

static void define_style(word_file *f, int level) {
    if (level && f->styles.len < MAX_STYLES_BYTES)
        hippo_buf_printf(&f->styles, "%s%d", hippo_buf_text(&f->style), level);
}

static void on_style_start(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri,
                           int space_count, const xmlChar **spaces, int count, int defaulted,
                           const xmlChar **attributes) {
    (void)prefix, (void)uri, (void)space_count, (void)spaces, (void)defaulted;
    word_file *f = file_of(parser);
    if (hippo_markup_is(name, " style ")) set_style(f, attribute(attributes, count, "styleId"));
    if (hippo_markup_is(name, " name ")) define_style(f, level_named(attribute(attributes, count, "val")));
    if (hippo_markup_is(name, " outlineLvl ")) define_style(f, level_of_outline(attribute(attributes, count, "val")));
}

static void use_style(word_file *f, hippo_str id) {
    set_style(f, id);
    const char *found = f->style.failed ? NULL : strstr(hippo_buf_text(&f->styles), hippo_buf_text(&f->style));
    int level = found ? found[f->style.len] - '0' : level_named(id);
    f->is_title = level == TITLE;
    f->base.heading = f->is_title || f->base.rows ? 0 : level;
}

/* A paragraph belongs to the page on which it begins. */
static void turn_pages(word_file *f) {
    if (f->pages_turned == 0 || f->base.block.len) return;
    hippo_outliner_break(f->base.outliner, 0, HIPPO_SECTION_JOINS);
    f->base.outliner->page += f->pages_turned;
    f->pages_turned = 0;
}

static void on_start(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri, int space_count,
                     const xmlChar **spaces, int count, int defaulted, const xmlChar **attributes) {
    (void)prefix, (void)uri, (void)space_count, (void)spaces, (void)defaulted;
    word_file *f = file_of(parser);
    if (!hippo_markup_enter(&f->base)) return;
    hippo_str value = attribute(attributes, count, "val");
    bool is_hard_break = hippo_markup_is(name, " br ") && hippo_str_is(attribute(attributes, count, "type"), "page");
    f->in_text = hippo_markup_is(name, " t ");
    if (hippo_markup_is(name, " del moveFrom Fallback pPrChange tabs ")) f->base.skipped_at = f->base.depth;
    if (hippo_markup_is(name, " pStyle ")) use_style(f, value);
    if (hippo_markup_is(name, " outlineLvl ") && !f->base.rows) f->base.heading = level_of_outline(value);
    if (hippo_markup_is(name, " tab ")) hippo_add_collapsed(&f->base.block, HIPPO_STR(" "));
    if (hippo_markup_is(name, " br cr ") && f->base.block.len) hippo_buf_add_char(&f->base.block, '\n');
    if (hippo_markup_is(name, " noBreakHyphen ")) hippo_buf_add_char(&f->base.block, '-');
    if (hippo_markup_is(name, " tc ")) hippo_markup_begin_cell(&f->base);
    f->base.rows += hippo_markup_is(name, " tr ");
    if (f->page_break && hippo_markup_is(name, f->page_break) && (name[0] == 'l' || is_hard_break)) {
        if (!f->base.rows || !f->pages_turned) f->pages_turned++; /* each cell of a row repeats the mark */
        if (!f->base.rows) turn_pages(f);
    }
}

static void on_end(void *parser, const xmlChar *name, const xmlChar *prefix, const xmlChar *uri) {
    (void)prefix, (void)uri;
    word_file *f = file_of(parser);
    f->in_text = false;
    if (!hippo_markup_leave(&f->base) || !hippo_markup_is(name, " p tr ")) return;
    f->base.rows -= name[0] == 't';
    if (f->base.rows && name[0] == 'p') {
        hippo_add_collapsed(&f->base.block, HIPPO_STR(" "));
        return;
    }
    if (f->is_title) hippo_outliner_title(f->base.outliner, hippo_buf_str(&f->base.block));
    hippo_markup_end_block(&f->base);
    f->base.heading = 0;
    f->is_title = false;
    turn_pages(f);
}

static void on_text(void *parser, const xmlChar *text, int len) {
    word_file *f = file_of(parser);
    if (f->in_text) hippo_add_collapsed(&f->base.block, (hippo_str){(const char *)text, (size_t)len});
}

static hippo_status fail_damaged(hippo_error *error) {
    return hippo_fail(error, HIPPO_INVALID, "it is not a Word document, or it is damaged or has a password");
}

static hippo_status unpack(struct archive *archive, hippo_buf *parts, hippo_error *error) {
    size_t total = 0;
    struct archive_entry *entry;
    for (int read; (read = zip.archive_read_next_header(archive, &entry)) != ARCHIVE_EOF;) {
        if (read < ARCHIVE_WARN) return fail_damaged(error);
        hippo_str name = hippo_str_of(zip.archive_entry_pathname(entry));
        size_t index = 0;
        while (index < PART_COUNT && !hippo_str_is(name, PARTS[index])) index++;
        if (hippo_str_is(name, "word/document2.xml")) index = BODY; /* as Word for the web saves it */
        for (la_ssize_t len = 1; index < PART_COUNT && len;) {
            hippo_buf *part = &parts[index];
            if (!hippo_buf_reserve(part, CHUNK_BYTES)) return hippo_fail_no_memory(error);
            len = zip.archive_read_data(archive, part->data + part->len, CHUNK_BYTES);
            if (len < 0) return fail_damaged(error);
            part->len += (size_t)len;
            total += (size_t)len;
            if (total <= HIPPO_MAX_DOCUMENT_BYTES) continue;
            return hippo_fail(error, HIPPO_TOO_LARGE, "it unpacks to more than %d MiB", HIPPO_MAX_DOCUMENT_BYTES >> 20);
        }
    }
    return parts[BODY].len ? HIPPO_OK : fail_damaged(error);
}

static hippo_status read_parts(hippo_buf *parts, hippo_outliner *outliner, hippo_error *error) {
    static const xmlSAXHandler OF_STYLES = {.initialized = XML_SAX2_MAGIC, .startElementNs = on_style_start};
    static const xmlSAXHandler OF_TEXT = {.initialized = XML_SAX2_MAGIC,
                                          .startElementNs = on_start,
                                          .endElementNs = on_end,
                                          .characters = on_text,
                                          .ignorableWhitespace = on_text};
    word_file f = {.base.outliner = outliner};
    hippo_status status = HIPPO_OK;
    for (int part = STYLES; part < PART_COUNT && status == HIPPO_OK; part++) {
        /* Word notes where its pages last ended. Other programs leave only the breaks that were typed. */
        const char *xml = hippo_buf_text(&parts[part]);
        f.page_break = strstr(xml, "lastRenderedPageBreak") ? " lastRenderedPageBreak "
                       : strstr(xml, "type=\"page\"")       ? " br "
                                                            : NULL;
        outliner->page = part == BODY && f.page_break;
        if (part > BODY) hippo_outliner_heading(outliner, 1, HIPPO_STR("Notes"));
        hippo_outliner_break(outliner, 0, 0);
        status = hippo_markup_parse(&f.base, hippo_buf_str(&parts[part]), false, part == STYLES ? &OF_STYLES : &OF_TEXT,
                                    error);
    }
    if (status == HIPPO_OK && (f.styles.failed || f.style.failed)) status = hippo_fail_no_memory(error);
    hippo_buf_free(&f.styles);
    hippo_buf_free(&f.style);
    return status;
}

hippo_status hippo_read_docx(hippo_str input, hippo_outliner *outliner, hippo_error *error) {
    hippo_status status = hippo_reader_library_open(&library, error);
    if (status != HIPPO_OK) return status;
    struct archive *archive = zip.archive_read_new();
    if (!archive) return hippo_fail_no_memory(error);
    hippo_buf parts[PART_COUNT] = {0};
    bool is_open = zip.archive_read_support_format_zip_seekable(archive) == ARCHIVE_OK &&
                   zip.archive_read_open_memory(archive, input.data, input.len) == ARCHIVE_OK;
    status = is_open ? unpack(archive, parts, error) : fail_damaged(error);
    zip.archive_read_free(archive);
    if (status == HIPPO_OK) status = read_parts(parts, outliner, error);
    for (int part = 0; part < PART_COUNT; part++) hippo_buf_free(&parts[part]);
    return status;
}
