#include "knowledge/markup.h"

#include "net/dynamic.h"

#define FUNCTIONS(X)                                                                                                   \
    X(xmlInitParser)                                                                                                   \
    X(xmlNewParserCtxt)                                                                                                \
    X(htmlNewParserCtxt) X(xmlCtxtReadMemory) X(htmlCtxtReadMemory) X(xmlFreeParserCtxt) X(xmlStopParser)

enum { MAX_DEPTH = 5000, SECTION_BYTES = 450 };

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } xml;

static void prepare(void) {
    xml.xmlInitParser();
}

static hippo_reader_library library = {.soname = LIBXML_VERSION < 21400 ? "libxml2.so.2" : "libxml2.so.16",
                                       .package = "libxml2",
                                       .names = FUNCTIONS(HIPPO_DYNAMIC_NAME),
                                       .table = &xml,
                                       .prepare = prepare};

static void ignore_message(void *parser, const char *format, ...) {
    (void)parser, (void)format;
}

hippo_status hippo_markup_parse(hippo_markup *markup, hippo_str text, bool is_html, const xmlSAXHandler *handlers,
                                hippo_error *error) {
    hippo_status status = hippo_reader_library_open(&library, error);
    if (status != HIPPO_OK || text.len == 0) return status;
    xmlParserCtxtPtr parser = markup->parser = is_html ? xml.htmlNewParserCtxt() : xml.xmlNewParserCtxt();
    if (!parser) return hippo_fail_no_memory(error);
    *parser->sax = *handlers;
    parser->sax->warning = parser->sax->error = ignore_message; /* or libxml2 would print */
    parser->_private = markup;
    if (is_html) {
        int options = HTML_PARSE_RECOVER | HTML_PARSE_NONET | HTML_PARSE_IGNORE_ENC;
        (void)xml.htmlCtxtReadMemory(parser, text.data, (int)text.len, NULL, "UTF-8", options);
    } else {
        (void)xml.xmlCtxtReadMemory(parser, text.data, (int)text.len, NULL, NULL, XML_PARSE_NONET);
    }
    hippo_markup_end_block(markup);
    if (markup->depth > MAX_DEPTH) {
        status = hippo_fail(error, HIPPO_TOO_LARGE, "its elements are nested more than %d deep", MAX_DEPTH);
    } else if (markup->block.failed || parser->errNo == XML_ERR_NO_MEMORY) {
        status = hippo_fail_no_memory(error);
    } else if (!is_html && !parser->wellFormed) {
        status = hippo_fail(error, HIPPO_INVALID, "it is damaged: its XML is not well formed");
    }
    xml.xmlFreeParserCtxt(parser);
    hippo_buf_free(&markup->block);
    return status;
}

bool hippo_markup_enter(hippo_markup *markup) {
    if (++markup->depth > MAX_DEPTH) xml.xmlStopParser(markup->parser);
    return !markup->skipped_at;
}

bool hippo_markup_leave(hippo_markup *markup) {
    bool is_read = !markup->skipped_at;
    if (markup->skipped_at == markup->depth) markup->skipped_at = 0;
    if (markup->depth <= MAX_DEPTH) markup->depth--;
    return is_read;
}

void hippo_markup_end_block(hippo_markup *markup) {
    hippo_outliner *outliner = markup->outliner;
    hippo_str text = hippo_trim(hippo_buf_str(&markup->block));
    markup->block.len = 0;
    if (text.len == 0) return;
    if (markup->heading) {
        if (markup->heading == 1 && outliner->sections.len == 0) hippo_outliner_title(outliner, text);
        hippo_outliner_heading(outliner, markup->heading, text);
        hippo_outliner_break(outliner, markup->line, markup->has_body ? 0 : HIPPO_SECTION_JOINS);
    } else if (outliner->section_bytes == 0 || (markup->line && outliner->section_bytes > SECTION_BYTES)) {
        hippo_outliner_break(outliner, markup->line, HIPPO_SECTION_JOINS); /* so that each passage has its own line */
    }
    markup->has_body = !markup->heading;
    markup->heading = 0;
    hippo_outliner_text(outliner, text);
    hippo_outliner_text(outliner, HIPPO_STR("\n\n"));
}

void hippo_markup_begin_cell(hippo_markup *markup) {
    if (markup->block.len) hippo_add_collapsed(&markup->block, HIPPO_STR(" | "));
}

bool hippo_markup_is(const xmlChar *name, const char *names) {
    size_t len = strlen((const char *)name);
    for (const char *at = names; len && (at = strstr(at + 1, (const char *)name));) {
        if (at[-1] == ' ' && at[len] == ' ') return true;
    }
    return false;
}
