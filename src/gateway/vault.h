/* A conversation's placeholders: <EMAIL_1> and the value that it stands for. */
#ifndef HIPPO_GATEWAY_VAULT_H
#define HIPPO_GATEWAY_VAULT_H

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "gateway/detect.h"

enum {
    HIPPO_LABEL_MAX = 32,
    HIPPO_VAULT_MAX = 100000, /* values; any more are masked for good */
    HIPPO_LITERAL_MAX = 255   /* bytes of a value that is looked for by its text */
};

typedef struct {
    hippo_map_node by_value, by_name;
    size_t label_length;
    size_t index;
    bool from_user;
    bool literal; /* no detector would know it again, so it is looked for by its text */
} hippo_placeholder;

/* What becomes of a value that came from a tool. One that came from the user always turns back. */
typedef enum {
    HIPPO_RESTORE_ALL,
    HIPPO_RESTORE_PARTIAL, /* p***@example.com */
    HIPPO_RESTORE_LABEL,   /* [EMAIL], which unknown placeholders become too */
} hippo_restore;

/* Zero is empty. */
typedef struct {
    hippo_arena arena;
    hippo_map values, names, labels;
    hippo_placeholder **entries;
    size_t count, capacity;
    size_t saved;                    /* entries before this index have not changed since the owner last set it */
    struct hippo_literals *literals; /* NULL while there are none */
    size_t literal_count;
} hippo_vault;

/* Whether `label` can name placeholders: capitals, digits and underscores, starting with a capital. */
bool hippo_label_valid(hippo_str label);

hippo_placeholder *hippo_vault_find_value(const hippo_vault *vault, hippo_str value);
hippo_placeholder *hippo_vault_find_name(const hippo_vault *vault, hippo_str name);

/* The placeholder of `value`, made if need be. NULL when the vault is full or memory is short. */
hippo_placeholder *hippo_vault_add(hippo_vault *vault, hippo_str label, hippo_str value, bool from_user);
bool hippo_vault_make_literal(hippo_vault *vault, hippo_placeholder *entry);

/* Adds a span of `type` for each literal value that stands in `text` as whole words. */
void hippo_vault_find_literals(const hippo_vault *vault, hippo_str text, unsigned type, hippo_spans *spans);

/* The first placeholders of a text that could not be turned back. They borrow from it. */
typedef struct {
    hippo_str unknown;  /* has one of our labels, but was never issued */
    hippo_str withheld; /* came from a tool */
} hippo_restore_report;

/* Appends `text` with its placeholders turned back. `report` may be NULL. */
void hippo_vault_restore(const hippo_vault *vault, hippo_str text, hippo_restore mode, hippo_buf *out,
                         hippo_restore_report *report);

void hippo_vault_free(hippo_vault *vault);

/* Restores a stream in which a placeholder may be split. It borrows the vault and owns no memory. */
typedef struct {
    hippo_text_filter filter;
    const hippo_vault *vault;
    hippo_restore mode;
    size_t held_length;
    char held[HIPPO_LABEL_MAX + 16];
} hippo_vault_stream;

void hippo_vault_stream_init(hippo_vault_stream *stream, const hippo_vault *vault, hippo_restore mode);

#endif
