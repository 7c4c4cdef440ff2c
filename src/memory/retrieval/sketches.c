#include "memory/retrieval/sketches.h"

#include "memory/retrieval/vector.h"

#include <stdlib.h>

enum { MOST_WORDS = HIPPO_VECTOR_MAX_DIMENSIONS / 64 };

static size_t words_of(const hippo_sketches *sketches) {
    return (sketches->dimensions + 63) / 64;
}

void hippo_sketches_sample(hippo_sketches *sketches, const int8_t *vector, size_t dimensions) {
    if (!sketches->centre) sketches->centre = calloc(sketches->dimensions = dimensions, sizeof(float));
    sketches->failed |= !sketches->centre;
    float length = hippo_vector_length(vector, dimensions);
    if (sketches->failed || length == 0) return;
    float share = 1 / (float)++sketches->sampled;
    for (size_t i = 0; i < dimensions; i++)
        sketches->centre[i] += ((float)vector[i] / length - sketches->centre[i]) * share;
}

static void sketch(const hippo_sketches *sketches, const int8_t *vector, uint64_t *out) {
    float length = hippo_vector_length(vector, sketches->dimensions);
    for (size_t word = 0, i = 0; word < words_of(sketches); word++) {
        uint64_t bits = 0;
        for (; i < sketches->dimensions && i < 64 * (word + 1); i++) {
            bits = bits << 1 | ((float)vector[i] > sketches->centre[i] * length);
        }
        out[word] = bits;
    }
}

void hippo_sketches_add(hippo_sketches *sketches, int64_t id, const int8_t *vector) {
    if (sketches->failed) return;
    uint64_t bits[MOST_WORDS];
    sketch(sketches, vector, bits);
    hippo_buf_add(&sketches->bits, bits, words_of(sketches) * sizeof *bits);
    hippo_buf_add(&sketches->ids, &id, sizeof id);
    sketches->failed = sketches->bits.failed || sketches->ids.failed;
    sketches->count += !sketches->failed;
}

/* Every x86 since 2008 counts bits in one instruction, but compilers do not assume so. */
#ifdef __x86_64__
__attribute__((target("popcnt")))
#endif
static void
measure(const hippo_sketches *sketches, const uint64_t *query, uint16_t *distances, uint32_t *tally) {
    const uint64_t *bits = (const uint64_t *)(const void *)sketches->bits.data;
    size_t words = words_of(sketches);
    for (size_t i = 0; i < sketches->count; i++, bits += words) {
        int distance = 0;
        for (size_t word = 0; word < words; word++) distance += __builtin_popcountll(bits[word] ^ query[word]);
        distances[i] = (uint16_t)distance;
        tally[distance]++;
    }
}

void hippo_sketches_nearest(const hippo_sketches *sketches, const int8_t *vector, size_t limit, hippo_buf *ids) {
    if (sketches->count == 0) return;
    uint16_t *distances = malloc(sketches->count * sizeof *distances);
    uint32_t *tally = calloc(sketches->dimensions + 1, sizeof *tally);
    ids->failed |= !distances || !tally;
    if (distances && tally) {
        uint64_t query[MOST_WORDS];
        sketch(sketches, vector, query);
        measure(sketches, query, distances, tally);
        size_t farthest = 0; /* all that are nearer fit, and leave `limit` places for those at this distance */
        while (farthest < sketches->dimensions && tally[farthest] < limit) limit -= tally[farthest++];
        for (size_t i = sketches->count; i-- > 0;) {
            if (distances[i] > farthest || (distances[i] == farthest && limit == 0)) continue;
            limit -= distances[i] == farthest;
            hippo_buf_add(ids, sketches->ids.data + i * sizeof(int64_t), sizeof(int64_t));
        }
    }
    free(distances);
    free(tally);
}

float hippo_sketches_mean_cosine(const hippo_sketches *sketches, const int8_t *vector) {
    float sum = 0, length = hippo_vector_length(vector, sketches->dimensions);
    for (size_t i = 0; i < sketches->dimensions && sketches->centre; i++) sum += sketches->centre[i] * (float)vector[i];
    return length > 0 ? sum / length : 0;
}

void hippo_sketches_free(hippo_sketches *sketches) {
    free(sketches->centre);
    hippo_buf_free(&sketches->ids);
    hippo_buf_free(&sketches->bits);
    *sketches = (hippo_sketches){0};
}
