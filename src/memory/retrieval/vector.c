#include "memory/retrieval/vector.h"

#include <math.h>

enum { BLOCK = 32 }; /* loops of a fixed length are vectorised at -O2 */

void hippo_vector_pack(const double *values, size_t dimensions, int8_t *out) {
    double largest = 0;
    for (size_t i = 0; i < dimensions; i++) largest = fmax(largest, fabs(values[i]));
    for (size_t i = 0; i < dimensions; i++) out[i] = (int8_t)(largest > 0 ? lround(values[i] / largest * 127) : 0);
}

static int32_t dot(const int8_t *a, const int8_t *b, size_t dimensions) {
    int32_t sum = 0;
    size_t at = 0;
    for (; at + BLOCK <= dimensions; at += BLOCK) {
        for (size_t i = 0; i < BLOCK; i++) sum += a[at + i] * b[at + i];
    }
    for (; at < dimensions; at++) sum += a[at] * b[at];
    return sum;
}

float hippo_vector_length(const int8_t *vector, size_t dimensions) {
    return sqrtf((float)dot(vector, vector, dimensions));
}

float hippo_vector_cosine(const int8_t *a, const int8_t *b, size_t dimensions) {
    double lengths = sqrt((double)dot(a, a, dimensions) * dot(b, b, dimensions));
    return lengths > 0 ? (float)(dot(a, b, dimensions) / lengths) : 0;
}
