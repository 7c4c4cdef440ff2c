/* Text into terms: folded, split, and stemmed by the Snowball stemmer of each word's script. Scripts that are written
 * without spaces give pairs of characters. The store keeps these terms on disk, so a change to them needs a migration
 * that indexes again. */
#ifndef HIPPO_ANALYSIS_H
#define HIPPO_ANALYSIS_H

#include "memory/retrieval/languages.h"

typedef struct hippo_analyzer hippo_analyzer;

typedef struct {
    hippo_str text;      /* borrowed for the call */
    bool stop;           /* too common to tell texts apart; not stemmed */
    uint16_t marks;      /* of hippo_word_mark */
    const char *related; /* as in hippo_word */
} hippo_term;

typedef void (*hippo_on_term)(void *data, hippo_term term);

/* For one thread at a time. NULL when out of memory. */
hippo_analyzer *hippo_analyzer_new(void);
void hippo_analyzer_free(hippo_analyzer *analyzer);

/* Chooses the language of its script, such as German for Latin letters. It is English at first. */
void hippo_analyzer_set_language(hippo_analyzer *analyzer, hippo_language language);

/* Reports each term in order. A camelCase word gives its parts and then itself. False when out of memory. */
bool hippo_analyze(hippo_analyzer *analyzer, hippo_str text, hippo_on_term on_term, void *data);

/* The same for a query, which may be in another language than the chosen one. If its function words show that, they are
 * stop words too. */
bool hippo_analyze_query(hippo_analyzer *analyzer, hippo_str text, hippo_on_term on_term, void *data);

/* Appends the form under which two names are the same: NFKC, case folded, with single spaces and none at the ends. */
void hippo_fold_name(hippo_buf *out, hippo_str name);

/* Whether `text` holds `phrase`, and not as a part of a longer word. Both are folded names. */
bool hippo_holds_phrase(hippo_str text, hippo_str phrase);

#endif
