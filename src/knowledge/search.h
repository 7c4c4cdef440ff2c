/* A search has two steps. The posting lists give the pieces that are worth a look (search.c). Then the text around
 * those is read again, each sentence is given its odds of being the answer, and the passages are cut to hold as much of
 * the odds as they can (passages.c). So a passage is centred on what was asked, wherever the pieces happen to end. */
#ifndef HIPPO_KNOWLEDGE_SEARCH_H
#define HIPPO_KNOWLEDGE_SEARCH_H

#include "knowledge/database.h"
#include "memory/retrieval/scores.h"

enum { HIPPO_QUERY_TERMS = 32, HIPPO_QUERY_TERM_BYTES = 128 };

typedef struct {
    char text[HIPPO_QUERY_TERM_BYTES];
    size_t len;
    float worth;
    uint32_t follows; /* a bit for each term that stands just before it in the query */
} hippo_query_term;

typedef struct {
    hippo_store *store;
    const hippo_store_query *query;
    hippo_query_term terms[HIPPO_QUERY_TERMS];
    size_t term_count;
    float total_worth;       /* with that of the words which no document has */
    bool wants_number;       /* it asks how many, or when */
    float *file_scores;      /* in the order of the store's files */
    hippo_scores candidates; /* pieces, best first */
    float mean_cosine, best_cosine;
} hippo_search;

/* Appends the passages to `out`, as a JSON list. */
void hippo_search_passages(hippo_search *search, hippo_buf *out);

#endif
