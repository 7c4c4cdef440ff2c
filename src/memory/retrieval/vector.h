/* Embeddings as one signed byte a dimension. Only their direction is kept. */
#ifndef HIPPO_VECTOR_H
#define HIPPO_VECTOR_H

#include <stddef.h>
#include <stdint.h>

enum { HIPPO_VECTOR_MAX_DIMENSIONS = 16384 };

/* `values` are finite. */
void hippo_vector_pack(const double *values, size_t dimensions, int8_t *out);

float hippo_vector_length(const int8_t *vector, size_t dimensions);

/* 0 if either is all zeros. */
float hippo_vector_cosine(const int8_t *a, const int8_t *b, size_t dimensions);

#endif
