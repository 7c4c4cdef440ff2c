#include "gateway/vault.h"

#include "gateway/scan.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    hippo_map_node node;
    unsigned issued;
} label_counter;

bool hippo_label_valid(hippo_str label) {
    hippo_scan scan = {.text = (const unsigned char *)label.data, .length = label.len};
    return scan_is(&scan, 0, HIPPO_CH_UPPER) && label.len <= HIPPO_LABEL_MAX &&
           scan_skip(&scan, 0, HIPPO_CH_UPPER | HIPPO_CH_DIGIT | HIPPO_CH_UNDERSCORE) == label.len;
}

bool hippo_label_is_numbered(hippo_str label) {
    static const char *const labels[] = {"PHONE", "CARD", "SSN", "NATIONAL_ID", "BANK"};
    for (size_t i = 0; i < sizeof labels / sizeof *labels; i++)
        if (hippo_str_is(label, labels[i])) return true;
    return false;
}

bool hippo_vault_has_label(const hippo_vault *vault, hippo_str label) {
    static const char *const of_fields[] = {"ADDRESS", "BANK", "BIRTH_DATE", "HEALTH", "PAY"}; /* see builtin.lua */
    for (hippo_pii type = 0; type < HIPPO_PII_COUNT; type++)
        if (type != HIPPO_PII_URL && hippo_str_is(label, hippo_pii_describe(type)->label)) return true;
    for (size_t i = 0; i < sizeof of_fields / sizeof *of_fields; i++)
        if (hippo_str_is(label, of_fields[i])) return true;
    return hippo_map_get(&vault->labels, label) != NULL;
}

#define MAP_OF(vault, flags)                                                                                           \
    ((flags)&HIPPO_VALUE_NOTE ? &(vault)->notes : (flags)&HIPPO_VALUE_NUMBER ? &(vault)->numbers : &(vault)->texts)

hippo_placeholder *hippo_vault_find_value(const hippo_vault *vault, hippo_str value, unsigned flags) {
    return (hippo_placeholder *)hippo_map_get(MAP_OF(vault, flags), value);
}

hippo_placeholder *hippo_vault_find_name(const hippo_vault *vault, hippo_str name) {
    char *node = (char *)hippo_map_get(&vault->names, name);
    return node ? (hippo_placeholder *)(node - offsetof(hippo_placeholder, by_name)) : NULL;
}

hippo_placeholder *hippo_vault_find_literal(const hippo_vault *vault, hippo_str value) {
    hippo_placeholder *entry = hippo_vault_find_value(vault, value, 0);
    if (!entry || !(entry->flags & HIPPO_VALUE_LITERAL))
        entry = hippo_vault_find_value(vault, value, HIPPO_VALUE_NUMBER);
    return entry && entry->flags & HIPPO_VALUE_LITERAL ? entry : NULL;
}

/* The node of `key` in `map`, which is made, zeroed and `size` bytes long, if need be. */
static void *intern(hippo_vault *vault, hippo_map *map, hippo_str key, size_t size) {
    hippo_map_node *node = hippo_map_get(map, key);
    if (node) return node;
    node = hippo_arena_alloc(&vault->arena, size);
    key.data = hippo_arena_copy(&vault->arena, key);
    return node && key.data && hippo_map_add(map, node, key) ? node : NULL;
}

static bool mark_changed(hippo_vault *vault, hippo_placeholder *entry) {
    if (!entry->changed) hippo_buf_add(&vault->changed, (const void *)&entry, sizeof(hippo_placeholder *));
    entry->changed = true;
    return !vault->changed.failed;
}

static hippo_placeholder *issue(hippo_vault *vault, hippo_str label, hippo_str value, unsigned flags) {
    if (vault->count == HIPPO_VAULT_MAX || !hippo_buf_reserve(&vault->entries, sizeof(hippo_placeholder *)))
        return NULL;
    label_counter *counter = intern(vault, &vault->labels, label, sizeof *counter);
    if (!counter) return NULL;
    char text[HIPPO_NAME_MAX];
    int length = snprintf(text, sizeof text, "<%.*s_%u>", (int)label.len, label.data, counter->issued + 1);
    hippo_str name = {text, (size_t)length};
    name.data = hippo_arena_copy(&vault->arena, name);
    value.data = hippo_arena_copy(&vault->arena, value);
    hippo_placeholder *entry = hippo_arena_alloc(&vault->arena, sizeof *entry);
    if (!name.data || !value.data || !entry || !hippo_map_add(&vault->names, &entry->by_name, name)) return NULL;
    if (!(flags & HIPPO_VALUE_GONE) && !hippo_map_add(MAP_OF(vault, flags), &entry->by_value, value)) {
        hippo_map_remove(&vault->names, &entry->by_name);
        return NULL;
    }
    counter->issued++;
    entry->label_length = (uint16_t)label.len;
    entry->index = (uint32_t)vault->count++;
    hippo_buf_add(&vault->entries, (const void *)&entry, sizeof(hippo_placeholder *));
    return mark_changed(vault, entry) ? entry : NULL;
}

static bool is_surely_secret(unsigned flags) {
    return (flags & (HIPPO_VALUE_SECRET | HIPPO_VALUE_DOUBTFUL)) == HIPPO_VALUE_SECRET;
}

static bool learn_number(hippo_vault *vault, const hippo_placeholder *entry) {
    hippo_str label = hippo_placeholder_label(entry);
    if (entry->flags & (HIPPO_VALUE_GONE | HIPPO_VALUE_NOTE) || !hippo_label_is_numbered(label)) return true;
    unsigned flags = entry->flags & ~(unsigned)HIPPO_VALUE_NUMBER;
    int added = hippo_likeness_add_number(&vault->numbers_known, label, entry->by_value.key, flags);
    vault->literal_count += added > 0;
    return added >= 0;
}

hippo_placeholder *hippo_vault_add(hippo_vault *vault, hippo_str label, hippo_str value, unsigned flags) {
    hippo_placeholder *entry = flags & HIPPO_VALUE_GONE ? NULL : hippo_vault_find_value(vault, value, flags);
    bool is_new = !entry;
    if (!entry && !(entry = issue(vault, label, value, flags))) return NULL;
    if (!value.len || value.len > HIPPO_LITERAL_MAX) flags &= ~(unsigned)HIPPO_VALUE_LITERAL;
    if (is_surely_secret(entry->flags)) flags &= ~(unsigned)HIPPO_VALUE_DOUBTFUL;
    bool was_suspect = (entry->flags & HIPPO_VALUE_SUSPECT) == HIPPO_VALUE_SUSPECT;
    if (was_suspect && is_surely_secret(flags))
        entry->flags &= (uint16_t)~HIPPO_VALUE_SUSPECT; /* it is a secret after all */
    unsigned added = flags & ~(unsigned)entry->flags;
    if (added & HIPPO_VALUE_LITERAL) {
        if (!hippo_literals_add(&vault->literals, value)) return NULL;
        vault->literal_count++;
    }
    entry->flags |= (uint16_t)added;
    if ((is_new || added) && !learn_number(vault, entry)) return NULL;
    return !added || mark_changed(vault, entry) ? entry : NULL;
}

const hippo_home *hippo_vault_home(hippo_vault *vault, hippo_str text) {
    return intern(vault, &vault->homes, text, sizeof(hippo_home));
}

bool hippo_vault_add_home(hippo_vault *vault, hippo_placeholder *entry, const hippo_home *home) {
    for (const hippo_home_link *link = entry->homes; link; link = link->next)
        if (link->home == home) return true;
    hippo_home_link *link = hippo_arena_alloc(&vault->arena, sizeof *link);
    if (!link) return false;
    *link = (hippo_home_link){entry->homes, home};
    entry->homes = link;
    return mark_changed(vault, entry);
}

static bool holds_literal(const void *vault, hippo_str value) {
    return hippo_vault_find_literal(vault, value) != NULL;
}

void hippo_vault_find_literals(const hippo_vault *vault, hippo_str text, unsigned type, hippo_spans *spans) {
    hippo_literals_find(vault->literals, text, holds_literal, vault, type, spans);
    hippo_likeness_find_numbers(&vault->numbers_known, text, type, spans);
}

void hippo_vault_free(hippo_vault *vault) {
    hippo_map *maps[] = {&vault->texts, &vault->numbers, &vault->notes, &vault->names, &vault->labels, &vault->homes};
    for (size_t i = 0; i < sizeof maps / sizeof(hippo_map *); i++) hippo_map_free(maps[i]);
    hippo_arena_free(&vault->arena);
    hippo_buf_free(&vault->entries);
    hippo_buf_free(&vault->changed);
    free(vault->literals);
    hippo_known_free(&vault->numbers_known);
    *vault = (hippo_vault){0};
}
