/* An outline is a document's text with its structure, as one UTF-8 string that can be stored:
 *
 *     TITLE { \x1E PAGE \x1F LINE \x1F FLAGS \x1F HEADING \x1F TEXT }
 *
 * Conversations keep their attachments in this form, so a change to it needs a migration. */
#ifndef HIPPO_OUTLINE_H
#define HIPPO_OUTLINE_H

#include "base/buf.h"

enum {
    HIPPO_SECTION_JOINS = 1,    /* it goes on from the section before, as a page does */
    HIPPO_SECTION_VERBATIM = 2, /* its lines are the file's */
};

enum { HIPPO_HEADING_LEVELS = 6 };

typedef struct {
    int64_t page, line; /* from 1; 0 where the format has none */
    int flags;
    hippo_str heading; /* with those above it, as in "Leave > Sick days" */
    hippo_str text;
} hippo_section;

/* Takes the title off the front of `outline`. */
hippo_str hippo_outline_title(hippo_str *outline);

/* Takes the next section off the front of `outline`. False at the end. */
bool hippo_outline_next(hippo_str *outline, hippo_section *out);

/* Writes an outline. Zero is empty, and a failed allocation is reported at the end. */
typedef struct {
    hippo_buf sections, title, headings[HIPPO_HEADING_LEVELS];
    int64_t page, line;
    int flags;
    size_t section_bytes; /* of text in the current section */
} hippo_outliner;

/* Only the first title counts. */
void hippo_outliner_title(hippo_outliner *outliner, hippo_str title);

/* Sets the heading of the sections that follow. `level` is from 1. */
void hippo_outliner_heading(hippo_outliner *outliner, int level, hippo_str heading);

/* Has the next text begin a section, on the outliner's `page`. */
void hippo_outliner_break(hippo_outliner *outliner, int64_t line, int flags);

/* Adds UTF-8 text, less its control characters. */
void hippo_outliner_text(hippo_outliner *outliner, hippo_str text);

/* Appends the outline to `out`, and frees the outliner. */
void hippo_outliner_finish(hippo_outliner *outliner, hippo_buf *out);

static inline bool hippo_is_blank(char c) {
    return (unsigned char)c <= ' ';
}

hippo_str hippo_trim(hippo_str text);

/* Appends `text` with each run of white space as one space, and none at the start of a line. */
void hippo_add_collapsed(hippo_buf *out, hippo_str text);

int64_t hippo_count_lines(hippo_str text);

#endif
