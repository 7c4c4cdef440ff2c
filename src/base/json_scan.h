/* The inner loop that reading and writing JSON strings share. */
#ifndef HIPPO_JSON_SCAN_H
#define HIPPO_JSON_SCAN_H

#include <stdint.h>
#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The first quote, backslash, control byte or non-ASCII byte from `at` on, or `end`. */
static inline const char *hippo_json_scan_plain(const char *at, const char *end) {
#ifdef __SSE2__
    /* NOLINTBEGIN(portability-simd-intrinsics): the loops below serve other processors */
    for (; end - at >= (long)sizeof(__m128i); at += sizeof(__m128i)) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)(const void *)at);
        __m128i marks =
            _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
        int hits = _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')))); /* signed */
        if (hits) return at + __builtin_ctz((unsigned)hits);
    }
    /* NOLINTEND(portability-simd-intrinsics) */
#endif
    const uint64_t ones = 0x0101010101010101U;
    for (uint64_t word; end - at >= (long)sizeof word; at += sizeof word) {
        memcpy(&word, at, sizeof word);
        /* A byte's top bit is set if it had one, or if a subtraction borrows; the lowest such byte is exact. */
        uint64_t hits = word | (word - ones * ' ') | ((word ^ (ones * '"')) - ones) | ((word ^ (ones * '\\')) - ones);
        hits &= ones * 0x80;
        if (!hits) continue;
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
        return at + __builtin_ctzll(hits) / 8;
#else
        break;
#endif
    }
    while (at < end && (signed char)*at >= ' ' && *at != '"' && *at != '\\') at++;
    return at;
}

#endif
