/* A search has three steps. The posting lists give the pieces that are worth a look (search.c). The text around those
 * is read again, and each sentence is given its odds of being the answer (odds.c). Then passages are cut to hold as
 * much of the odds as they can (passages.c). So a passage is centred on what was asked, wherever the pieces end.
 *
 * The weights were chosen on articles, FAQs, transcripts and a reference manual together; see docs/speed.md. */
#ifndef HIPPO_KNOWLEDGE_SEARCH_H
#define HIPPO_KNOWLEDGE_SEARCH_H

#include "knowledge/database.h"
#include "memory/retrieval/scores.h"

enum { HIPPO_QUERY_TERMS = 32, HIPPO_QUERY_TERM_BYTES = 128 };

#define HIPPO_ITEMS(type, buf) ((type *)(void *)(buf).data)
#define HIPPO_ITEM_COUNT(type, buf) ((buf).len / sizeof(type))

typedef struct {
    char text[HIPPO_QUERY_TERM_BYTES];
    size_t len;
    float worth;
    bool is_chatter;  /* a greeting or thanks, which does not show that a passage is wanted */
    uint32_t follows; /* the bit of the term that stands just before it in the query */
} hippo_query_term;

typedef struct {
    int64_t id, start, page, line;
    int flags;
    size_t text_at, heading_at, heading_len; /* in the search's `text` and `headings` */
    const hippo_indexed_file *file;
    uint32_t in_heading; /* the query's terms, a bit for each */
    float nearness;      /* 1 for the nearest in meaning, and 0 for the average */
} hippo_piece;

typedef struct {
    uint32_t exact;
    uint32_t kin;    /* a word that begins alike, as "transmitted" does "transmission" */
    uint32_t paired; /* it follows the same word as in the query */
} hippo_hits;

typedef struct {
    size_t at, len; /* in the search's `text` */
    size_t piece;
    bool follows; /* it comes next in the file after the sentence before it here */
    bool joins;   /* and in the same section */
    bool opens;   /* it begins a paragraph */
    bool has_number, is_taken;
    hippo_hits hits;
    float score, odds;
} hippo_sentence;

typedef struct {
    hippo_store *store;
    const hippo_store_query *query;
    hippo_query_term terms[HIPPO_QUERY_TERMS];
    size_t term_count;
    float total_worth;       /* of all the query's words, but for chatter */
    bool wants_number;       /* it asks how many, or when */
    float *file_scores;      /* in the order of the store's files */
    hippo_scores candidates; /* pieces */
    float mean_cosine, best_cosine;
    hippo_buf pieces, sentences, text, headings; /* in the order of their ids */
} hippo_search;

/* Reads the candidates, and fills `sentences`. */
void hippo_search_weigh(hippo_search *search);

/* Appends the passages to `out`, as a JSON list. */
void hippo_search_cut(hippo_search *search, hippo_buf *out);

#endif
