/* What a question says beyond its words: whom it is about, and when. Of a message that also holds remarks, only the
 * questions are read. */
#ifndef HIPPO_QUESTION_H
#define HIPPO_QUESTION_H

#include "memory/retrieval/analysis.h"
#include "memory/retrieval/dates.h"

typedef struct {
    bool asks;      /* it is a question or a request, and not a remark */
    bool only_asks; /* and it tells nothing besides */
    bool asks_when;
    bool of_the_past; /* by its tense or its date */
    bool of_the_talk; /* it asks what was said, or what "I" or "we" did */
    unsigned subject; /* HIPPO_WORD_FIRST for the one who asks, HIPPO_WORD_SECOND for the one asked, or 0 */
    size_t words;
    bool is_dated;
    hippo_days days;
    hippo_str date_words; /* in the text; may be empty though it is dated */
} hippo_question;

/* Whether each sentence of `text` ends in a question mark. */
bool hippo_only_asks(hippo_str text);

/* `today` is the day on the asker's clock. False when out of memory. */
bool hippo_question_read(hippo_analyzer *analyzer, hippo_str text, int64_t today, hippo_question *out);

#endif
