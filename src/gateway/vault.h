/* A conversation's placeholders: <EMAIL_1>, the value that it stands for, and the places where that was found. */
#ifndef HIPPO_GATEWAY_VAULT_H
#define HIPPO_GATEWAY_VAULT_H

#include "gateway/likeness.h"

enum {
    HIPPO_VAULT_MAX = 100000, /* values; any more are masked for good */
    HIPPO_NAME_MAX = HIPPO_LABEL_MAX + 16
};

/* What is known of a value. These numbers are stored. */
enum {
    HIPPO_VALUE_OWN = 1,        /* the user or the model wrote it */
    HIPPO_VALUE_LITERAL = 2,    /* no detector is sure to know it again, so it is looked for by its text */
    HIPPO_VALUE_SECRET = 4,     /* a card or a credential: it only goes home, and is never stored */
    HIPPO_VALUE_SENSITIVE = 8,  /* no part of it is shown, unlike a contact's */
    HIPPO_VALUE_DOUBTFUL = 16,  /* a bare number that passes for a card, with no word to say that it is one */
    HIPPO_VALUE_PUBLISHED = 32, /* the author made it public, so it is kept from the provider only */
    HIPPO_VALUE_NUMBER = 64,    /* it stood in JSON as a number */
    HIPPO_VALUE_NOTE = 128,     /* no placeholder, but a record that the model has read this very text */
    HIPPO_VALUE_GONE = 256,     /* only the name is left */
    /* A word that only has the outline of a password. It is kept from the provider and the disk, and from nobody else.
     */
    HIPPO_VALUE_SUSPECT = HIPPO_VALUE_SECRET | HIPPO_VALUE_DOUBTFUL | HIPPO_VALUE_PUBLISHED
};

/* A place where values were found. Its key is a text to which only Lua gives a meaning. */
typedef hippo_map_node hippo_home;

typedef struct hippo_home_link {
    struct hippo_home_link *next;
    const hippo_home *home;
} hippo_home_link;

typedef struct {
    hippo_map_node by_value, by_name;
    hippo_home_link *homes;
    uint32_t index;
    uint16_t flags, label_length;
    bool changed; /* since the owner last took it from `changed` */
} hippo_placeholder;

/* Zero is empty. */
typedef struct {
    hippo_arena arena;
    hippo_map texts, numbers, notes, names, labels, homes;
    hippo_buf entries; /* pointers to hippo_placeholder, in the order of issue */
    hippo_buf changed; /* the same, for those that are new or have changed */
    size_t count;
    hippo_literals *literals;
    size_t literal_count;
    hippo_known numbers_known; /* the likenesses of its telephone, card and other numbers */
} hippo_vault;

/* Whether `label` can name placeholders: capitals, digits and underscores, starting with a capital. */
bool hippo_label_valid(hippo_str label);

/* Whether values with this label are numbers that people write in many ways. */
bool hippo_label_is_numbered(hippo_str label);

/* Whether the built-in policies use `label`, or this vault has. */
bool hippo_vault_has_label(const hippo_vault *vault, hippo_str label);

/* Of `flags`, only HIPPO_VALUE_NUMBER and HIPPO_VALUE_NOTE count: each kind has entries of its own. */
hippo_placeholder *hippo_vault_find_value(const hippo_vault *vault, hippo_str value, unsigned flags);
hippo_placeholder *hippo_vault_find_name(const hippo_vault *vault, hippo_str name);

/* The entry that is looked for by the text `value`, or NULL. */
hippo_placeholder *hippo_vault_find_literal(const hippo_vault *vault, hippo_str value);

/* The entry of `value`, made if need be, with `flags` added. NULL when the vault is full or memory is short. */
hippo_placeholder *hippo_vault_add(hippo_vault *vault, hippo_str label, hippo_str value, unsigned flags);

/* These return NULL and false when memory is short. */
const hippo_home *hippo_vault_home(hippo_vault *vault, hippo_str text);
bool hippo_vault_add_home(hippo_vault *vault, hippo_placeholder *entry, const hippo_home *home);

/* Adds a span of `type` for each literal value that stands in `text` as whole words, and each number. */
void hippo_vault_find_literals(const hippo_vault *vault, hippo_str text, unsigned type, hippo_spans *spans);

void hippo_vault_free(hippo_vault *vault);

static inline hippo_placeholder *hippo_placeholder_at(const hippo_buf *list, size_t index) {
    return ((hippo_placeholder **)(void *)list->data)[index];
}

static inline hippo_str hippo_placeholder_label(const hippo_placeholder *entry) {
    return (hippo_str){entry->by_name.key.data + 1, entry->label_length};
}

#endif
