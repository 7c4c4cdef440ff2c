/* Knows a value again by less than its text.
 *
 * A number is known by its last digits, however it is punctuated and whatever prefix it has been given.
 *
 * A card or a password is known by its outline, which is all of it that may rest on a disk: with a whole hash, even one
 * whose key lies beside it, a guess could be checked. A card's outline is its length and its last four digits. A
 * password's is its length, the kinds of characters that it has and six bits of a hash, so other words share it. */
#ifndef HIPPO_GATEWAY_LIKENESS_H
#define HIPPO_GATEWAY_LIKENESS_H

#include "gateway/literals.h"

/* These numbers are stored. */
typedef enum { HIPPO_LIKE_NUMBER = 1, HIPPO_LIKE_OUTLINE = 2 } hippo_likeness;

/* Appends a fingerprint for hippo_known_add. False, with nothing written, if the value has no such likeness. */
bool hippo_likeness_write(hippo_buf *out, hippo_likeness kind, hippo_str label, hippo_str value, unsigned flags);

/* Adds the value as hippo_known_add would, if it is a number. */
int hippo_likeness_add_number(hippo_known *known, hippo_str label, hippo_str value, unsigned flags);

/* The fingerprint of the number or the outline that `value` has, or NULL. `known` may be NULL. */
const hippo_fingerprint *hippo_likeness_find(const hippo_known *known, hippo_likeness kind, hippo_str value);

/* Adds a span of `type` for each known number in `text`. */
void hippo_likeness_find_numbers(const hippo_known *known, hippo_str text, unsigned type, hippo_spans *spans);

/* Adds a span of `type` for each word with a known outline that overlaps none of `spans`, which must be in order. */
void hippo_likeness_find_outlines(const hippo_known *known, hippo_str text, unsigned type, hippo_spans *spans);

#endif
