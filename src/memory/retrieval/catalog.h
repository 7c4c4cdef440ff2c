/* A BM25 index held in memory, for documents that are only added. They are numbered from 1. */
#ifndef HIPPO_CATALOG_H
#define HIPPO_CATALOG_H

#include "base/arena.h"
#include "base/map.h"
#include "memory/retrieval/analysis.h"
#include "memory/retrieval/scores.h"

typedef struct {
    uint32_t doc;
    float count;
} hippo_catalog_use;

typedef struct {
    hippo_map_node node;     /* keyed by the term */
    hippo_catalog_use *uses; /* in the order of the documents; it has room for the next power of two */
    size_t holders;
} hippo_catalog_term;

/* Zero is empty. */
typedef struct {
    hippo_map terms;
    hippo_arena arena;
    hippo_buf lengths;
    size_t docs;
    double total_length;
    float weight; /* of the text being added */
    bool failed;
} hippo_catalog;

/* Starts the next document. False when out of memory, as below. */
bool hippo_catalog_add_document(hippo_catalog *catalog);

/* Adds text to the latest document, each term counting `weight` times. */
bool hippo_catalog_add_text(hippo_catalog *catalog, hippo_analyzer *analyzer, hippo_str text, float weight);

/* How many documents hold the term. */
size_t hippo_catalog_frequency(const hippo_catalog *catalog, hippo_str term);

/* Scores the documents that hold `term`. Terms that follow each other with the same `group`, which is not 0, are
 * alternatives: a document earns the best of them. */
void hippo_catalog_score(const hippo_catalog *catalog, hippo_str term, float weight, int64_t group,
                         hippo_scores *scores);

void hippo_catalog_free(hippo_catalog *catalog);

#endif
