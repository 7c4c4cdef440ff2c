/* Masks a text. JSON in it, whole, cut off or amid prose, is masked field by field and stays JSON. */
#ifndef HIPPO_GATEWAY_MASK_H
#define HIPPO_GATEWAY_MASK_H

#include "gateway/fields.h"
#include "gateway/vault.h"

typedef struct {
    hippo_vault *vault;
    hippo_fields *fields;        /* holds the counts afterwards */
    hippo_classify_fn *classify; /* may be NULL */
    void *context;
    const hippo_stems *stems; /* if not NULL, `classify` treats all other names alike */
    unsigned types;           /* the detectors to run */
    bool from_user;
    bool exact_names; /* `classify` may tell "q_2025" from "q_2026" */
} hippo_mask_options;

typedef struct {
    bool changed;        /* if not, nothing was written and the text stands as it is */
    size_t longest_list; /* items */
} hippo_mask_result;

/* Replaces the contents of `out`. False when memory is short or `classify` failed; the text must then not be used. */
bool hippo_mask(const hippo_mask_options *options, hippo_str text, hippo_buf *out, hippo_mask_result *result);

#endif
