/* Scores by document, and the BM25 formula that fills them. */
#ifndef HIPPO_SCORES_H
#define HIPPO_SCORES_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t doc;
    float score;
    float part; /* the caller's own, as is `note` */
    int64_t note;
} hippo_score;

/* Zero is empty. `items` are in order of arrival. A failed allocation sticks, so check `failed` once. */
typedef struct {
    hippo_score *items;
    size_t count;
    uint32_t *slots;
    size_t slot_count;
    bool failed;
    hippo_score spare;
} hippo_scores;

/* The body must not add to `scores`. */
#define HIPPO_SCORES_EACH(item, scores)                                                                                \
    for (hippo_score * (item) = (scores)->items; (item) && (item) < (scores)->items + (scores)->count; (item)++)

/* The item of `doc`, made with zeros if it is new. Never NULL. Valid until the next one is made. */
hippo_score *hippo_scores_at(hippo_scores *scores, int64_t doc);
hippo_score *hippo_scores_find(const hippo_scores *scores, int64_t doc);

/* The highest score, or 0. */
float hippo_scores_best(const hippo_scores *scores);

/* Keeps the `limit` best, in order. Of equal scores the higher document, which is the newer, comes first. */
void hippo_scores_keep_best(hippo_scores *scores, size_t limit);

void hippo_scores_clear(hippo_scores *scores);
void hippo_scores_free(hippo_scores *scores);

/* What a term is worth when `holders` of `docs` documents have it. */
static inline float hippo_bm25_rarity(double docs, double holders) {
    return (float)log(1 + (fmax(docs - holders, 0) + 0.5) / (holders + 0.5));
}

/* The share of that worth that `count` uses earn, in a document `relative_length` times as long as the mean. */
static inline float hippo_bm25_presence(float count, float relative_length, float length_effect) {
    const float saturation = 1.2F;
    return count * (saturation + 1) / (count + saturation * (1 - length_effect + length_effect * relative_length));
}

#endif
