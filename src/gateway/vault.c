#include "gateway/vault.h"

#include "gateway/scan.h"

#include <stdio.h>
#include <stdlib.h>

enum { FIRST_WORD_BITS = 1 << 15, NAME_MAX_BYTES = HIPPO_LABEL_MAX + 16 };

/* Most words start no literal, and most lengths are no literal's. */
struct hippo_literals {
    bool first_bytes[256];
    unsigned char first_words[FIRST_WORD_BITS / 8];
    bool lengths[HIPPO_LITERAL_MAX + 1];
    size_t longest;
};

typedef struct {
    hippo_map_node node;
    unsigned issued;
} label_counter;

static bool is_label_byte(char byte) {
    return hippo_char_class[(unsigned char)byte] & (HIPPO_CH_UPPER | HIPPO_CH_DIGIT | HIPPO_CH_UNDERSCORE);
}

static bool is_alnum(char byte) {
    return hippo_char_class[(unsigned char)byte] & HIPPO_CH_ALNUM;
}

bool hippo_label_valid(hippo_str label) {
    for (size_t i = 0; i < label.len; i++)
        if (!is_label_byte(label.data[i])) return false;
    return label.len && label.len <= HIPPO_LABEL_MAX && label.data[0] >= 'A' && label.data[0] <= 'Z';
}

hippo_placeholder *hippo_vault_find_value(const hippo_vault *vault, hippo_str value) {
    return (hippo_placeholder *)hippo_map_get(&vault->values, value);
}

hippo_placeholder *hippo_vault_find_name(const hippo_vault *vault, hippo_str name) {
    char *node = (char *)hippo_map_get(&vault->names, name);
    return node ? (hippo_placeholder *)(node - offsetof(hippo_placeholder, by_name)) : NULL;
}

static label_counter *counter_of(hippo_vault *vault, hippo_str label) {
    label_counter *counter = (label_counter *)hippo_map_get(&vault->labels, label);
    if (counter) return counter;
    counter = hippo_arena_alloc(&vault->arena, sizeof *counter);
    label.data = hippo_arena_copy(&vault->arena, label);
    return counter && label.data && hippo_map_add(&vault->labels, &counter->node, label) ? counter : NULL;
}

static bool make_room(hippo_vault *vault) {
    if (vault->count < vault->capacity) return vault->count < HIPPO_VAULT_MAX;
    size_t capacity = vault->capacity ? vault->capacity * 2 : 4;
    hippo_placeholder **entries = realloc(vault->entries, capacity * sizeof(hippo_placeholder *));
    if (!entries) return false;
    vault->entries = entries;
    vault->capacity = capacity;
    return true;
}

static void mark_changed(hippo_vault *vault, const hippo_placeholder *entry) {
    if (entry->index < vault->saved) vault->saved = entry->index;
}

hippo_placeholder *hippo_vault_add(hippo_vault *vault, hippo_str label, hippo_str value, bool from_user) {
    hippo_placeholder *entry = hippo_vault_find_value(vault, value);
    if (entry) {
        if (from_user && !entry->from_user) mark_changed(vault, entry);
        entry->from_user |= from_user;
        return entry;
    }
    label_counter *counter = make_room(vault) ? counter_of(vault, label) : NULL;
    if (!counter) return NULL;
    char text[NAME_MAX_BYTES];
    int length = snprintf(text, sizeof text, "<%.*s_%u>", (int)label.len, label.data, counter->issued + 1);
    hippo_str name = {text, (size_t)length};
    name.data = hippo_arena_copy(&vault->arena, name);
    value.data = hippo_arena_copy(&vault->arena, value);
    entry = hippo_arena_alloc(&vault->arena, sizeof *entry);
    if (!name.data || !value.data || !entry || !hippo_map_add(&vault->values, &entry->by_value, value)) return NULL;
    if (!hippo_map_add(&vault->names, &entry->by_name, name)) {
        hippo_map_remove(&vault->values, &entry->by_value);
        return NULL;
    }
    counter->issued++;
    entry->label_length = label.len;
    entry->from_user = from_user;
    entry->index = vault->count;
    vault->entries[vault->count++] = entry;
    return entry;
}

/* Hashes the run of letters and digits at `*at`, or else the one byte there, and moves past it. */
static unsigned read_word(hippo_str text, size_t *at) {
    bool word = is_alnum(text.data[*at]);
    uint32_t hash = 0;
    do hash = (hash + (unsigned char)text.data[(*at)++]) * 0x9E3779B1U;
    while (word && *at < text.len && is_alnum(text.data[*at]));
    return (hash >> 16) % FIRST_WORD_BITS;
}

bool hippo_vault_make_literal(hippo_vault *vault, hippo_placeholder *entry) {
    hippo_str value = entry->by_value.key;
    if (entry->literal || !value.len || value.len > HIPPO_LITERAL_MAX) return true;
    if (!vault->literals && !(vault->literals = calloc(1, sizeof *vault->literals))) return false;
    size_t at = 0;
    unsigned bit = read_word(value, &at);
    vault->literals->first_words[bit / 8] |= (unsigned char)(1U << bit % 8);
    vault->literals->first_bytes[(unsigned char)value.data[0]] = vault->literals->first_bytes['<'] = true;
    vault->literals->lengths[value.len] = true;
    if (value.len > vault->literals->longest) vault->literals->longest = value.len;
    vault->literal_count++;
    entry->literal = true;
    mark_changed(vault, entry);
    return true;
}

/* The length of the placeholder-shaped text at `at`, which is a '<', or 0. Sets its label. */
static size_t read_name(const char *at, const char *end, hippo_str *label) {
    const char *last = at + 1;
    while (last < end && last - at < NAME_MAX_BYTES - 1 && is_label_byte(*last)) last++;
    const char *number = last;
    while (number[-1] >= '0' && number[-1] <= '9') number--;
    if (last == end || *last != '>' || number == last || number[-1] != '_') return 0;
    *label = (hippo_str){at + 1, (size_t)(number - at - 2)};
    return (size_t)(last + 1 - at);
}

static size_t literal_at(const hippo_vault *vault, hippo_str text, size_t start) {
    size_t length = text.len - start < vault->literals->longest ? text.len - start : vault->literals->longest;
    for (; length; length--) {
        size_t end = start + length;
        if (!vault->literals->lengths[length]) continue;
        if (end < text.len && is_alnum(text.data[end]) && is_alnum(text.data[end - 1])) continue;
        const hippo_placeholder *entry = hippo_vault_find_value(vault, (hippo_str){text.data + start, length});
        if (entry && entry->literal) break;
    }
    return length;
}

void hippo_vault_find_literals(const hippo_vault *vault, hippo_str text, unsigned type, hippo_spans *spans) {
    for (size_t at = 0; vault->literals && at < text.len;) {
        size_t start = at;
        if (!vault->literals->first_bytes[(unsigned char)text.data[at]] ||
            (at && is_alnum(text.data[at]) && is_alnum(text.data[at - 1]))) {
            at++;
            continue;
        }
        hippo_str label;
        if (text.data[at] == '<') at += read_name(text.data + at, text.data + text.len, &label);
        if (at > start) continue;
        unsigned bit = read_word(text, &at);
        size_t length = vault->literals->first_words[bit / 8] & (1U << bit % 8) ? literal_at(vault, text, start) : 0;
        if (!length) continue;
        at = start + length;
        hippo_spans_add(spans, start, at, type);
    }
}

static bool is_our_label(const hippo_vault *vault, hippo_str label) {
    for (hippo_pii type = 0; type <= HIPPO_PII_IP; type++)
        if (hippo_str_is(label, hippo_pii_describe(type)->label)) return true;
    return hippo_map_get(&vault->labels, label) != NULL;
}

/* Enough for a person to recognise a value that they know, and too little to use one that they do not. */
static void write_partial(hippo_buf *out, hippo_str label, hippo_str value) {
    const char *end = value.data + value.len;
    const char *tail = end;
    size_t head = 0;
    if (hippo_str_is(label, "PHONE") || hippo_str_is(label, "IBAN")) {
        if (value.len >= 8) tail = value.data + hippo_utf8_prefix(value, value.len - 4);
    } else if (value.len > 2) {
        head = hippo_utf8_length(value.data, end);
        const char *at_sign = memchr(value.data + 1, '@', value.len - 1);
        if (at_sign && hippo_str_is(label, "EMAIL")) tail = at_sign;
        if (tail == value.data + head) head = 0;
    }
    hippo_buf_add(out, value.data, head);
    hippo_buf_add_text(out, "***");
    hippo_buf_add(out, tail, (size_t)(end - tail));
}

static void restore_one(const hippo_vault *vault, hippo_str name, hippo_str label, hippo_restore mode, hippo_buf *out,
                        hippo_restore_report *report) {
    const hippo_placeholder *entry = hippo_vault_find_name(vault, name);
    if (entry && (entry->from_user || mode == HIPPO_RESTORE_ALL)) {
        hippo_buf_add(out, entry->by_value.key.data, entry->by_value.key.len);
        return;
    }
    bool ours = entry || is_our_label(vault, label);
    hippo_str *first = entry ? &report->withheld : &report->unknown;
    if (ours && !first->len) *first = name;
    if (ours && mode == HIPPO_RESTORE_LABEL)
        hippo_buf_printf(out, "[%.*s]", (int)label.len, label.data);
    else if (entry)
        write_partial(out, label, entry->by_value.key);
    else
        hippo_buf_add(out, name.data, name.len);
}

void hippo_vault_restore(const hippo_vault *vault, hippo_str text, hippo_restore mode, hippo_buf *out,
                         hippo_restore_report *report) {
    hippo_restore_report unused = {0};
    if (!text.len) return;
    const char *end = text.data + text.len;
    const char *copied = text.data;
    for (const char *at = copied; (at = memchr(at, '<', (size_t)(end - at)));) {
        hippo_str label;
        size_t length = read_name(at, end, &label);
        if (length) {
            hippo_buf_add(out, copied, (size_t)(at - copied));
            restore_one(vault, (hippo_str){at, length}, label, mode, out, report ? report : &unused);
            copied = at + length;
        }
        at += length ? length : 1;
    }
    hippo_buf_add(out, copied, (size_t)(end - copied));
}

void hippo_vault_free(hippo_vault *vault) {
    hippo_map_free(&vault->values);
    hippo_map_free(&vault->names);
    hippo_map_free(&vault->labels);
    hippo_arena_free(&vault->arena);
    free(vault->entries);
    free(vault->literals);
    *vault = (hippo_vault){0};
}

static void release_held(hippo_vault_stream *stream, hippo_buf *out) {
    hippo_vault_restore(stream->vault, (hippo_str){stream->held, stream->held_length}, stream->mode, out, NULL);
    stream->held_length = 0;
}

static void apply_stream(hippo_text_filter *filter, hippo_str text, bool last, hippo_buf *out) {
    hippo_vault_stream *stream = (hippo_vault_stream *)filter;
    if (!stream->vault->count) {
        hippo_buf_add(out, text.data, text.len);
        return;
    }
    for (size_t at = 0; at < text.len; at++) {
        char byte = text.data[at];
        bool extends = stream->held_length < sizeof stream->held && (is_label_byte(byte) || byte == '>');
        if (stream->held_length && !extends) release_held(stream, out);
        if (stream->held_length || byte == '<')
            stream->held[stream->held_length++] = byte;
        else
            hippo_buf_add_char(out, byte);
        if (byte == '>') release_held(stream, out);
    }
    if (last) release_held(stream, out);
}

void hippo_vault_stream_init(hippo_vault_stream *stream, const hippo_vault *vault, hippo_restore mode) {
    *stream = (hippo_vault_stream){.filter = {apply_stream}, .vault = vault, .mode = mode};
}
