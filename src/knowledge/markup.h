/* What the readers of HTML and DOCX share: libxml2, and the writing of paragraphs, headings and table rows. */
#ifndef HIPPO_KNOWLEDGE_MARKUP_H
#define HIPPO_KNOWLEDGE_MARKUP_H

#include "knowledge/read.h"

#include <libxml/HTMLparser.h>

typedef struct {
    hippo_outliner *outliner;
    xmlParserCtxtPtr parser;
    hippo_buf block; /* the paragraph, heading or row being read */
    int64_t line;    /* where it began, or 0 */
    int heading;     /* its level, or 0 */
    bool has_body;   /* the section holds more than headings */
    int depth;
    int skipped_at; /* the depth of the element whose content is left out, or 0 */
    int rows;       /* that are open */
} hippo_markup;

/* Runs the handlers over `text`. They are given the parser, whose `_private` is `markup`. No entity is defined, and
 * nothing is fetched. */
hippo_status hippo_markup_parse(hippo_markup *markup, hippo_str text, bool is_html, const xmlSAXHandler *handlers,
                                hippo_error *error);

/* Call these at each element. `enter` is false within what is skipped, and `leave` too. */
bool hippo_markup_enter(hippo_markup *markup);
bool hippo_markup_leave(hippo_markup *markup);

/* Writes out the block. */
void hippo_markup_end_block(hippo_markup *markup);

void hippo_markup_begin_cell(hippo_markup *markup);

/* Whether `name` is one of `names`, each of which has a space on both sides. */
bool hippo_markup_is(const xmlChar *name, const char *names);

#endif
