/* HTML, read by libxml2. What a reader of the page would not see, and its navigation, are left out. */
#include "knowledge/markup.h"

static const char SKIPPED[] = " script style nav noscript template svg iframe select button ";
static const char BLOCKS[] = " p div li dt dd ul ol dl table section article main aside header footer blockquote pre "
                             "figure figcaption caption details summary address form hr body h1 h2 h3 h4 h5 h6 ";

typedef struct {
    hippo_markup base;
    int preformatted;
    bool in_title;
} page;

static page *page_of(void *parser) {
    return ((xmlParserCtxtPtr)parser)->_private;
}

static bool is_hidden(const xmlChar **attributes) {
    for (; attributes && *attributes; attributes += 2) {
        const char *name = (const char *)attributes[0], *value = attributes[1] ? (const char *)attributes[1] : "";
        if (strcmp(name, "hidden") == 0 && strcmp(value, "until-found") != 0) return true;
        if (strcmp(name, "role") == 0 && strcmp(value, "navigation") == 0) return true;
        if (strcmp(name, "class") == 0 && strcmp(value, "headerlink") == 0) return true; /* the ¶ after a heading */
    }
    return false;
}

static int heading_level(const xmlChar *name) {
    return name[0] == 'h' && name[1] >= '1' && name[1] <= '6' && !name[2] ? name[1] - '0' : 0;
}

/* A row stays on one line, unless its table only lays out the page. */
static void cross_block(page *p, const xmlChar *name) {
    if (p->base.rows && !heading_level(name) && !p->preformatted && p->base.block.len < 1000) {
        hippo_add_collapsed(&p->base.block, HIPPO_STR(" "));
    } else {
        hippo_markup_end_block(&p->base);
    }
}

static void on_start(void *parser, const xmlChar *name, const xmlChar **attributes) {
    page *p = page_of(parser);
    if (!hippo_markup_enter(&p->base)) return;
    if (hippo_markup_is(name, SKIPPED) || is_hidden(attributes)) {
        p->base.skipped_at = p->base.depth;
    } else if (hippo_markup_is(name, BLOCKS)) {
        p->preformatted += hippo_markup_is(name, " pre ");
        cross_block(p, name);
        if (heading_level(name)) p->base.heading = heading_level(name);
    } else if (hippo_markup_is(name, " tr ")) {
        hippo_markup_end_block(&p->base);
        p->base.rows++;
    } else if (hippo_markup_is(name, " td th ")) {
        hippo_markup_begin_cell(&p->base);
    } else if (hippo_markup_is(name, " br ")) {
        if (p->base.block.len) hippo_buf_add_char(&p->base.block, '\n');
    } else if (hippo_markup_is(name, " title ")) {
        hippo_markup_end_block(&p->base);
        p->in_title = true;
    }
}

static void on_end(void *parser, const xmlChar *name) {
    page *p = page_of(parser);
    if (!hippo_markup_leave(&p->base)) return;
    if (hippo_markup_is(name, BLOCKS)) {
        cross_block(p, name);
        p->preformatted -= p->preformatted && hippo_markup_is(name, " pre ");
        if (heading_level(name)) p->base.heading = 0;
    } else if (hippo_markup_is(name, " tr ")) {
        hippo_markup_end_block(&p->base);
        p->base.rows -= p->base.rows > 0;
    } else if (p->in_title && hippo_markup_is(name, " title ")) {
        hippo_outliner_title(p->base.outliner, hippo_buf_str(&p->base.block));
        p->base.block.len = 0;
        p->in_title = false;
    }
}

static void on_text(void *parser, const xmlChar *bytes, int len) {
    page *p = page_of(parser);
    hippo_str text = {(const char *)bytes, (size_t)len};
    if (p->base.skipped_at) return;
    if (p->base.block.len == 0) { /* the parser is at the end of the text */
        hippo_str words = hippo_trim(text);
        words.len = (size_t)(text.data + text.len - words.data);
        int64_t line = p->base.parser->input->line - hippo_count_lines(words);
        p->base.line = line > 0 ? line : 1;
    }
    if (p->preformatted) {
        hippo_buf_add(&p->base.block, text.data, text.len);
    } else {
        hippo_add_collapsed(&p->base.block, text);
    }
}

hippo_status hippo_read_html(hippo_str input, hippo_outliner *outliner, hippo_error *error) {
    static const xmlSAXHandler HANDLERS = {
        .startElement = on_start, .endElement = on_end, .characters = on_text, .ignorableWhitespace = on_text};
    return hippo_markup_parse(&(page){.base.outliner = outliner}.base, input, true, &HANDLERS, error);
}
