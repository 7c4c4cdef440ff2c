/* Finds values by their text, for those that no detector would know without the words that once stood beside them. */
#ifndef HIPPO_GATEWAY_LITERALS_H
#define HIPPO_GATEWAY_LITERALS_H

#include "base/arena.h"
#include "base/map.h"
#include "gateway/detect.h"

enum {
    HIPPO_LABEL_MAX = 32,
    HIPPO_LITERAL_MAX = 255 /* bytes of a value that is looked for by its text */
};

/* A filter that rules out most places in a text at once. NULL is empty; release it with free(). */
typedef struct hippo_literals hippo_literals;

/* False when memory is short. `value` has 1 to HIPPO_LITERAL_MAX bytes. */
bool hippo_literals_add(hippo_literals **literals, hippo_str value);

/* Adds a span of `type` for each run of whole words that passes the filter and that `holds` confirms. */
void hippo_literals_find(const hippo_literals *literals, hippo_str text,
                         bool (*holds)(const void *set, hippo_str value), const void *set, unsigned type,
                         hippo_spans *spans);

/* What is remembered of a value that was masked in some conversation, besides its hash. */
typedef struct {
    const char *label;
    unsigned flags; /* as a placeholder's */
} hippo_fingerprint;

/* A set of fingerprints, which does not hold the values. Zero is empty. */
typedef struct {
    uint64_t *slots; /* open addressing, since a busy agent knows very many: a hash and the number of its kind, or 0 */
    size_t capacity, count;
    hippo_arena arena; /* holds each kind once; a kind is a label with flags */
    hippo_map kinds;
    hippo_buf kinds_in_order; /* pointers; the first is kind 1 */
    hippo_literals *literals;
    unsigned likenesses; /* the kinds of hippo_likeness that it holds */
} hippo_known;

/* Appends a fingerprint as text, the form in which it is stored. */
void hippo_fingerprint_write(hippo_buf *out, hippo_str label, hippo_str value, unsigned flags);

/* The same for the key of a hippo_likeness. */
void hippo_fingerprint_write_key(hippo_buf *out, unsigned likeness, hippo_str label, hippo_str key, unsigned flags);

/* Adds what either of those wrote. 1 if the set changed, 0 if not, -1 for bad text or too little memory. */
int hippo_known_add(hippo_known *known, const char *text);
int hippo_known_add_key(hippo_known *known, unsigned likeness, hippo_str label, hippo_str key, unsigned flags);

const hippo_fingerprint *hippo_known_find(const hippo_known *known, hippo_str value);
void hippo_known_find_literals(const hippo_known *known, hippo_str text, unsigned type, hippo_spans *spans);
void hippo_known_free(hippo_known *known);

#endif
