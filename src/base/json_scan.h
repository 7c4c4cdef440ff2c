/* The inner loop that reading and writing JSON strings share. */
#ifndef HIPPO_JSON_SCAN_H
#define HIPPO_JSON_SCAN_H

#include <stdint.h>
#include <string.h>

/* The first quote, backslash, control byte or non-ASCII byte from `at` on, or `end`. */
static inline const char *hippo_json_scan_plain(const char *at, const char *end) {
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
