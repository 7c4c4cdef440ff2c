/* Masks a text, or turns its placeholders back. JSON in it, whole, cut off or amid prose, is treated field by field and
 * stays JSON. */
#ifndef HIPPO_GATEWAY_MASK_H
#define HIPPO_GATEWAY_MASK_H

#include "gateway/fields.h"
#include "gateway/restore.h"

typedef struct {
    hippo_vault *vault;
    const hippo_known *known;    /* values from other conversations; may be NULL */
    hippo_fields *fields;        /* holds the counts afterwards */
    hippo_classify_fn *classify; /* may be NULL */
    void *context;
    const hippo_stems *stems; /* if not NULL, `classify` treats all other names alike */
    unsigned types;           /* the detectors to run */
    unsigned flags;           /* for each value found: HIPPO_VALUE_OWN or HIPPO_VALUE_PUBLISHED */
    hippo_str origin;         /* if not empty, each value gets the home ORIGIN TAB FIELD TAB ("whole" or "part") */
    bool raw;                 /* the text was never masked, so what looks like a mask in it is none */
    bool exact_names;         /* `classify` may tell "q_2025" from "q_2026" */
} hippo_mask_options;

typedef struct {
    hippo_buf text;      /* the caller frees it */
    bool changed;        /* if not, nothing was written and the text stands as it is */
    size_t longest_list; /* items */
} hippo_mask_result;

/* Masking in progress. It borrows the options and the text, and must be the only user of the fields. The vault may be
 * used between its steps. */
typedef struct hippo_masking hippo_masking;

/* NULL when memory is short. */
hippo_masking *hippo_masking_new(const hippo_mask_options *options, hippo_str text, hippo_mask_result *result);

typedef enum {
    HIPPO_MASKING_DONE,
    HIPPO_MASKING_PAUSED,
    HIPPO_MASKING_FAILED /* memory is short or `classify` failed; the text must not be used */
} hippo_masking_state;

/* Goes on for about `budget` bytes. */
hippo_masking_state hippo_masking_step(hippo_masking *masking, size_t budget);

/* Takes NULL. */
void hippo_masking_free(hippo_masking *masking);

/* Like hippo_vault_restore, but a value is escaped for the JSON that it stands in and, with HIPPO_RESTORE_EXACT, a
 * number is a number again. False when memory is short. */
bool hippo_unmask(hippo_vault *vault, hippo_str text, hippo_restore mode, hippo_mask_result *result);

#endif
