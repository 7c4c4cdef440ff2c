/* Finds personal data and secrets in text by their shape, their checksums and the words around them.
 * Linear in the length of any input. */
#ifndef HIPPO_GATEWAY_DETECT_H
#define HIPPO_GATEWAY_DETECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    HIPPO_PII_EMAIL,
    HIPPO_PII_PHONE,
    HIPPO_PII_IBAN,
    HIPPO_PII_IP,
    HIPPO_PII_URL,
    HIPPO_PII_CARD,
    HIPPO_PII_SSN,
    HIPPO_PII_LICENSE,
    HIPPO_PII_NATIONAL_ID,
    HIPPO_PII_SECRET,
    HIPPO_PII_COUNT
} hippo_pii;

#define HIPPO_PII_BIT(type) (1U << (type))

typedef struct {
    const char *name;      /* in settings: "email" */
    const char *span_name; /* in reports: "EMAIL_ADDRESS" */
    const char *label;     /* in masked text: "EMAIL" */
    bool is_contact;       /* a way to reach someone, rather than a document or a secret */
} hippo_pii_info;

const hippo_pii_info *hippo_pii_describe(hippo_pii type);

/* Bytes [start, end) of a text. `type` is a hippo_pii, or a greater number that the caller gave a meaning. */
typedef struct {
    size_t start, end;
    unsigned type;
} hippo_span;

/* Zero is empty. `failed` is set, and stays set, when a span could not be stored. */
typedef struct {
    hippo_span *items;
    size_t count, capacity;
    bool failed;
} hippo_spans;

void hippo_spans_add(hippo_spans *spans, size_t start, size_t end, unsigned type);
/* Sorts the spans and joins those that overlap. A joined span has the type of the one that starts first. */
void hippo_spans_merge(hippo_spans *spans);
void hippo_spans_free(hippo_spans *spans);

/* What the words before a value say about it. Zero says nothing. */
typedef struct {
    uint16_t nearest; /* the meaning of the closest telling word */
    uint16_t all;     /* the meanings of all words in reach */
    bool adjacent;    /* only words such as "is" and "number" lie between the closest and the value */
    bool directed;    /* the value follows "at", "on" or "to" */
} hippo_cue;

/* The cue that a field's name gives to its value. */
hippo_cue hippo_cue_of_name(const char *name, size_t length);

/* Replaces the contents of `spans` with the findings of the `types` (a set of HIPPO_PII_BIT), in order and without
 * overlaps. `hint` counts as words that precede the text. */
void hippo_detect(const char *text, size_t length, unsigned types, hippo_cue hint, hippo_spans *spans);

#endif
