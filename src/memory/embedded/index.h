/* The inverted index. A term's postings are rows of about a hundred, so a search can read the newest of a common term
 * and stop, and can look one document up without reading the rest. */
#ifndef HIPPO_INDEX_H
#define HIPPO_INDEX_H

#include "memory/embedded/txn.h"

/* The top bits of a term's number. Documents are concepts, by id, or turns, by place. */
typedef enum {
    HIPPO_CONCEPT_WORD,
    HIPPO_CONCEPT_LABEL, /* a word of the label; the posting's length is how many there are */
    HIPPO_CONCEPT_TAG,
    HIPPO_CONCEPT_FACT, /* a current attribute and value */
    HIPPO_TURN_WORD,
    HIPPO_TURN_SPEAKER,
    HIPPO_TURN_DAY,
} hippo_term_space;

typedef struct {
    int64_t doc;
    uint16_t length;
    uint8_t count; /* in a change, 0 removes the posting */
    bool asks;     /* the turn holds a question */
    float earned;  /* for the search's use */
} hippo_posting;

#define HIPPO_POSTINGS_EACH(posting, buf)                                                                              \
    for (hippo_posting * (posting) = (hippo_posting *)(void *)(buf)->data;                                             \
         (posting) && (char *)(posting) < (buf)->data + (buf)->len; (posting)++)

int64_t hippo_term_of(hippo_term_space space, hippo_str text);
int64_t hippo_term_of_day(int64_t day);
int64_t hippo_term_of_fact(hippo_txn *t, const char *key, const char *value);

static inline hippo_term_space hippo_term_space_of(int64_t term) {
    return (hippo_term_space)(term >> 60);
}

static inline int64_t hippo_term_in(hippo_term_space space, int64_t term) {
    return (int64_t)space << 60 | (term & (((int64_t)1 << 60) - 1));
}

/* Words that start with the same five letters differ only in these bits. */
enum { HIPPO_TERM_ENDING = 0xFFFFFF };

/* Adds the words of `text` to `terms`, each scoring `weight` a use. Stop words count only with `keep_if_alone`, and if
 * there is no other word. Returns the weight added. */
int64_t hippo_terms_add(hippo_txn *t, hippo_scores *terms, hippo_term_space space, hippo_str text, int weight,
                        bool keep_if_alone);

/* Moves `t->terms` to `changes` as postings like `pattern`, or as their removal. */
void hippo_index_stage(hippo_txn *t, hippo_buf *changes, hippo_posting pattern, bool remove);

/* Whether `changes` is large enough to be written before more is added. */
bool hippo_index_is_due(const hippo_buf *changes);

/* Writes the changes, of which the last for a term and document counts, and empties them. */
void hippo_index_write(hippo_txn *t, hippo_buf *changes);

/* Appends the postings of the terms from `low` to `high` but `except`, newest first, including those of the tail.
 * Returns false if it stopped at about `limit` with more to read. */
bool hippo_index_read(hippo_txn *t, int64_t low, int64_t high, int64_t except, size_t limit, hippo_buf *postings);

/* A search by words. */
typedef struct {
    int64_t term;
    float weight;
    const char *related;  /* words that count for it, but less; may be NULL */
    float need;           /* its share of what the query asks for; the shares add up to 1, or are all 0 */
    float worth;          /* weight times rarity */
    hippo_buf postings;   /* newest first, unless `unread_below` is set */
    int64_t unread_below; /* the postings of older documents were not read */
} hippo_search_word;

enum { HIPPO_SEARCH_WORDS = 64 };

typedef struct {
    hippo_search_word words[HIPPO_SEARCH_WORDS];
    size_t count;
    int64_t skip_first, skip_last; /* documents that are not wanted */
} hippo_search;

/* Takes the words of `text`. Of too many it keeps the first and the last, where a long message has its question. A
 * `message` was not written as a query, so its greetings and thanks are no words to search for. */
void hippo_search_start(hippo_txn *t, hippo_search *search, hippo_term_space space, hippo_str text, bool message);

/* Gives `scores` the `limit` best documents by BM25. A document's `note` is how many of the words it has, and its
 * `part` the sum of their `need`. */
void hippo_search_run(hippo_txn *t, hippo_search *search, hippo_corpus corpus, size_t limit, hippo_scores *scores);

/* The summing that hippo_search_run does, of what the words' postings have earned. Each word's are newest first. */
void hippo_search_sum(const hippo_search *search, size_t limit, hippo_scores *scores);

/* How much a match of `matched` of the words is to be trusted, from 0.5 to 0.9. */
float hippo_search_confidence(const hippo_search *search, int64_t matched);

void hippo_search_free(hippo_txn *t, hippo_search *search);

/* Looks one document up. */
bool hippo_index_find(hippo_txn *t, int64_t term, int64_t doc, hippo_posting *out);

#endif
