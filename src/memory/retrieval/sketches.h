/* Finds the near ones among many embeddings without reading them. A sketch has one bit for each dimension, which says
 * on which side of the centre the vector lies, and the bits in which two differ grow with the angle between them. The
 * caller compares the vectors of the nearest sketches exactly. */
#ifndef HIPPO_SKETCHES_H
#define HIPPO_SKETCHES_H

#include "base/buf.h"

/* Zero is empty. A failed allocation sticks in `failed`. */
typedef struct {
    size_t dimensions, count;
    float *centre; /* the mean of the sample's unit vectors: some models put all texts in one narrow cone */
    size_t sampled;
    hippo_buf ids, bits;
    bool failed;
} hippo_sketches;

/* Moves the centre. All of the sample comes before the first hippo_sketches_add. */
void hippo_sketches_sample(hippo_sketches *sketches, const int8_t *vector, size_t dimensions);

void hippo_sketches_add(hippo_sketches *sketches, int64_t id, const int8_t *vector);

/* Appends to `ids`, as int64_t, those of the `limit` nearest. Of equally near ones it takes the latest. */
void hippo_sketches_nearest(const hippo_sketches *sketches, const int8_t *vector, size_t limit, hippo_buf *ids);

/* The mean cosine of `vector` with the sample. */
float hippo_sketches_mean_cosine(const hippo_sketches *sketches, const int8_t *vector);

void hippo_sketches_free(hippo_sketches *sketches);

#endif
