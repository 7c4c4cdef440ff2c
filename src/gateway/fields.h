/* The paths seen in a tool's results, each with its policy. A path is classified once and then remembered. */
#ifndef HIPPO_GATEWAY_FIELDS_H
#define HIPPO_GATEWAY_FIELDS_H

#include "base/arena.h"
#include "base/map.h"
#include "gateway/vault.h"

typedef enum {
    HIPPO_STRATEGY_DETECT, /* no policy: the detectors decide */
    HIPPO_STRATEGY_ALLOW,
    HIPPO_STRATEGY_CONTACT, /* named as an e-mail address, telephone, IBAN or IP: a placeholder if it can be one */
    HIPPO_STRATEGY_PSEUDONYMIZE,
    HIPPO_STRATEGY_KEEP_LAST_4,
    HIPPO_STRATEGY_HASH,
    HIPPO_STRATEGY_TYPE_ONLY,
    HIPPO_STRATEGY_REDACT,
} hippo_strategy;

typedef struct {
    hippo_strategy strategy;
    hippo_str source; /* who asked for it, for the audit */
    hippo_str detail; /* a placeholder's label, the text of `type_only`, or the key of `hash` */
    bool guessed;     /* only the name suggests it, so flags and empty text are left alone */
    bool or_contact;  /* "address": a value that is one e-mail or IP address gets its placeholder instead */
    bool inherited;   /* the name is that of a field above, as for the "type" of an "address" */
    unsigned flags;   /* for its placeholders */
    size_t state;     /* for the classifier's own use */
} hippo_policy;

/* Counts are kept for each hippo_pii, and for these. */
enum { HIPPO_FOUND_LITERAL = HIPPO_PII_COUNT, HIPPO_FOUND_BY_POLICY, HIPPO_FOUND_COUNT };

typedef struct hippo_field {
    hippo_map_node node;
    struct hippo_field *parent;
    hippo_str name; /* empty for the root and for a list's items */
    hippo_policy policy;
    hippo_cue cue;
    struct hippo_field *items;        /* the field of its items, if it has held a list */
    struct hippo_field *first, *next; /* the member that came first, and after this one, last time */
    struct hippo_field *next_masked;
    uint32_t counts[HIPPO_FOUND_COUNT];
    const hippo_home *homes[2]; /* of a part of its value and of the whole; cleared with the counts */
    bool masked;
    bool secret; /* by its name, where no classifier judges names */
} hippo_field;

/* Fills in the policy of a new member, whose strings are then copied. False stops the masking. */
typedef bool hippo_classify_fn(void *context, const hippo_field *field, hippo_policy *policy);

/* The beginnings of the names that a classifier cares for, as bits by their hashes. Zero is empty. */
typedef struct {
    uint8_t bits[2048];
} hippo_stems;

/* `phrase` is words in lower case, joined without spaces. */
void hippo_stems_add(hippo_stems *stems, hippo_str phrase);

/* False only if no phrase starts at any word of the name. */
bool hippo_stems_may_match(const hippo_stems *stems, hippo_str name);

/* Zero is empty. */
typedef struct {
    hippo_arena arena;
    hippo_map members;
    hippo_field root;
    hippo_field *masked; /* a list of the fields that have counts */
    hippo_buf key, general;
} hippo_fields;

/* A member of `parent` that is already known, or NULL. */
hippo_field *hippo_fields_find(hippo_fields *fields, hippo_field *parent, hippo_str name);

/* A name with "*" in place of its ids, so that a map keyed by them has few fields. Borrowed until the next call. */
hippo_str hippo_fields_generalize(hippo_fields *fields, hippo_str name);

/* Whether a key can be a field's name: it has a letter. */
bool hippo_names_field(hippo_str name);

/* What a member's name says about its values. */
hippo_cue hippo_fields_cue(const hippo_field *parent, hippo_str name);

/* These return NULL when memory is short or `classify`, which may be NULL, fails. */
hippo_field *hippo_fields_add(hippo_fields *fields, hippo_field *parent, hippo_str name, hippo_classify_fn *classify,
                              void *context);
hippo_field *hippo_fields_items(hippo_fields *fields, hippo_field *list);

void hippo_fields_count(hippo_fields *fields, hippo_field *field, unsigned what);

/* Clears the counts. Forgets the paths too if there are very many, as when a map is keyed by ids. */
void hippo_fields_restart(hippo_fields *fields);

void hippo_fields_free(hippo_fields *fields);

#endif
