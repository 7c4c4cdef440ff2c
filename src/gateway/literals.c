#include "gateway/literals.h"

#include "base/list.h"
#include "gateway/scan.h"
#include "gateway/vault.h"

#include <inttypes.h>
#include <stdlib.h>

enum { FIRST_WORD_BITS = 1 << 15, HASH_DIGITS = 12, SHAPE_DIGITS = 10 };

struct hippo_literals {
    bool first_bytes[256];
    unsigned char first_words[FIRST_WORD_BITS / 8];
    bool lengths[HIPPO_LITERAL_MAX + 1];
    size_t longest;
};

static bool is_alnum(char byte) {
    return hippo_char_class[(unsigned char)byte] & HIPPO_CH_ALNUM;
}

/* Hashes the run of letters and digits at `*at`, or else the one byte there, in any case, and moves past it. */
static unsigned read_word(hippo_str text, size_t *at) {
    bool word = is_alnum(text.data[*at]);
    uint32_t hash = 0;
    do hash = (hash + ((unsigned char)text.data[(*at)++] | 0x20U)) * 0x9E3779B1U;
    while (word && *at < text.len && is_alnum(text.data[*at]));
    return (hash >> 16) % FIRST_WORD_BITS;
}

static unsigned first_word(hippo_str value) {
    size_t at = 0;
    return value.len ? read_word(value, &at) : 0;
}

static bool add_shape(hippo_literals **filter, unsigned word, unsigned char first_byte, unsigned char length) {
    if (!*filter && !(*filter = calloc(1, sizeof **filter))) return false;
    hippo_literals *literals = *filter;
    literals->first_words[word / 8] |= (unsigned char)(1U << word % 8);
    literals->first_bytes[first_byte] = literals->first_bytes['<'] = true;
    if (hippo_char_class[first_byte] & HIPPO_CH_LETTER) literals->first_bytes[first_byte ^ 0x20] = true;
    literals->lengths[length] = true;
    if (length > literals->longest) literals->longest = length;
    return true;
}

bool hippo_literals_add(hippo_literals **literals, hippo_str value) {
    return add_shape(literals, first_word(value), (unsigned char)value.data[0], (unsigned char)value.len);
}

/* The offset after the placeholder that starts at `at`, or `at` if none does. */
static size_t skip_placeholder(hippo_str text, size_t at) {
    hippo_scan scan = {.text = (const unsigned char *)text.data, .length = text.len};
    if (text.data[at] != '<') return at;
    size_t end = scan_skip(&scan, at + 1, HIPPO_CH_UPPER | HIPPO_CH_DIGIT | HIPPO_CH_UNDERSCORE);
    bool named = scan_is(&scan, at + 1, HIPPO_CH_UPPER) && memchr(text.data + at, '_', end - at);
    return named && scan_byte(&scan, end) == '>' && scan_is(&scan, end - 1, HIPPO_CH_DIGIT) ? end + 1 : at;
}

/* The letter of an escape such as \n is no part of the word after it. */
static bool is_within_word(hippo_str text, size_t at) {
    return at && is_alnum(text.data[at]) && is_alnum(text.data[at - 1]) && (at < 2 || text.data[at - 2] != '\\');
}

void hippo_literals_find(const hippo_literals *literals, hippo_str text,
                         bool (*holds)(const void *set, hippo_str value), const void *set, unsigned type,
                         hippo_spans *spans) {
    for (size_t at = 0; literals && at < text.len;) {
        size_t start = at;
        if (!literals->first_bytes[(unsigned char)text.data[at]] || is_within_word(text, at)) {
            at++;
            continue;
        }
        if ((at = skip_placeholder(text, at)) > start) continue;
        unsigned word = read_word(text, &at);
        if (!(literals->first_words[word / 8] & (1U << word % 8))) continue;
        size_t end = text.len - start < literals->longest ? text.len : start + literals->longest;
        for (; end >= at; end--) {
            if (!literals->lengths[end - start]) continue;
            if (end < text.len && is_alnum(text.data[end]) && is_alnum(text.data[end - 1])) continue;
            if (!holds(set, (hippo_str){text.data + start, end - start})) continue;
            hippo_spans_add(spans, start, at = end, type);
            break;
        }
    }
}

/* FNV-1a, cut to 48 bits. It is stored, so it must never change. A value with a digit or a space is the same in any
 * case. A plain word is not, since "MAIN" would then hide every "main". */
static uint64_t hash_of(hippo_str value) {
    bool folds = false;
    for (size_t i = 0; i < value.len && !folds; i++)
        folds = value.data[i] == ' ' || hippo_char_class[(unsigned char)value.data[i]] & HIPPO_CH_DIGIT;
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < value.len; i++) {
        unsigned char c = (unsigned char)value.data[i];
        hash = (hash ^ (folds ? scan_lower(c) : c)) * 0x100000001B3U;
    }
    return (hash ^ hash >> 48) & 0xFFFFFFFFFFFFU;
}

void hippo_fingerprint_write(hippo_buf *out, hippo_str label, hippo_str value, unsigned flags) {
    bool literal = flags & HIPPO_VALUE_LITERAL && value.len && value.len <= HIPPO_LITERAL_MAX;
    hippo_buf_printf(out, "%012" PRIx64 "%04x%02x%02x%02x%.*s", hash_of(value), literal ? first_word(value) : 0,
                     literal ? (unsigned char)value.data[0] : 0U, literal ? (unsigned)value.len : 0U,
                     (literal ? flags : flags & ~(unsigned)HIPPO_VALUE_LITERAL) & 0xFF, (int)label.len, label.data);
}

void hippo_fingerprint_write_key(hippo_buf *out, unsigned likeness, hippo_str label, hippo_str key, unsigned flags) {
    hippo_buf_printf(out, "%012" PRIx64 "%08x%02x%.*s", hash_of(key), likeness,
                     flags & ~(unsigned)HIPPO_VALUE_LITERAL & 0xFF, (int)label.len, label.data);
}

static uint64_t read_hex(const char *text, size_t digits) {
    char part[HASH_DIGITS + 1] = {0};
    memcpy(part, text, digits);
    return strtoull(part, NULL, 16);
}

enum { KIND_BITS = 16, MOST_KINDS = (1 << KIND_BITS) - 1 };

typedef struct {
    hippo_map_node node;
    hippo_fingerprint fingerprint;
    unsigned number;
    char key[HIPPO_LABEL_MAX + 2]; /* the flags, the label and a zero */
} value_kind;

/* The slot that holds `hash`, or the free one where it belongs. */
static uint64_t *slot_of(const hippo_known *known, uint64_t hash) {
    size_t at = (size_t)(hash * 0x9E3779B97F4A7C15U >> 32) & (known->capacity - 1);
    while (known->slots[at] && known->slots[at] >> KIND_BITS != hash) at = (at + 1) & (known->capacity - 1);
    return &known->slots[at];
}

static const hippo_fingerprint *fingerprint_in(const hippo_known *known, uint64_t slot) {
    const value_kind *const *kinds = (const void *)known->kinds_in_order.data;
    return slot ? &kinds[(slot & MOST_KINDS) - 1]->fingerprint : NULL;
}

static bool make_room(hippo_known *known) {
    if (known->count < known->capacity / 4 * 3) return true;
    hippo_known larger = {.capacity = known->capacity ? known->capacity * 2 : 8};
    if (!(larger.slots = calloc(larger.capacity, sizeof *larger.slots))) return false;
    for (size_t i = 0; i < known->capacity; i++)
        if (known->slots[i]) *slot_of(&larger, known->slots[i] >> KIND_BITS) = known->slots[i];
    free(known->slots);
    known->slots = larger.slots;
    known->capacity = larger.capacity;
    return true;
}

/* The number of the kind, which is added if it is new. 0 if there is no room for it. */
static unsigned kind_of(hippo_known *known, hippo_str label, unsigned flags) {
    value_kind wanted = {.number = (unsigned)known->kinds.count + 1, .key = {(char)flags}};
    memcpy(wanted.key + 1, label.data, label.len);
    hippo_map_node *node = hippo_map_get(&known->kinds, (hippo_str){wanted.key, label.len + 1});
    if (node) return HIPPO_CONTAINER(node, value_kind, node)->number;
    if (wanted.number > MOST_KINDS || !hippo_buf_reserve(&known->kinds_in_order, sizeof(void *))) return 0;
    value_kind *kind = hippo_arena_alloc(&known->arena, sizeof *kind);
    if (!kind) return 0;
    *kind = wanted;
    kind->fingerprint = (hippo_fingerprint){kind->key + 1, flags};
    if (!hippo_map_add(&known->kinds, &kind->node, (hippo_str){kind->key, label.len + 1})) return 0;
    hippo_buf_add(&known->kinds_in_order, &kind, sizeof(void *));
    return kind->number;
}

static int add(hippo_known *known, hippo_str label, uint64_t hash, uint64_t shape) {
    unsigned flags = shape & 0xFF, word = (unsigned)(shape >> 24) % FIRST_WORD_BITS;
    if (!hippo_label_valid(label) || !make_room(known)) return -1;
    uint64_t *slot = slot_of(known, hash);
    const hippo_fingerprint *found = fingerprint_in(known, *slot);
    if (found && (found->flags & flags) == flags) return 0;
    if (flags & HIPPO_VALUE_LITERAL && !add_shape(&known->literals, word, shape >> 16 & 0xFF, shape >> 8 & 0xFF))
        return -1;
    unsigned kind =
        found ? kind_of(known, hippo_str_of(found->label), found->flags | flags) : kind_of(known, label, flags);
    if (!kind) return -1;
    if (!found) known->count++;
    if (!(flags & HIPPO_VALUE_LITERAL)) known->likenesses |= shape >> 8 & 0xFF;
    *slot = hash << KIND_BITS | kind;
    return 1;
}

int hippo_known_add(hippo_known *known, const char *text) {
    if (strlen(text) <= HASH_DIGITS + SHAPE_DIGITS) return -1;
    return add(known, hippo_str_of(text + HASH_DIGITS + SHAPE_DIGITS), read_hex(text, HASH_DIGITS),
               read_hex(text + HASH_DIGITS, SHAPE_DIGITS));
}

int hippo_known_add_key(hippo_known *known, unsigned likeness, hippo_str label, hippo_str key, unsigned flags) {
    return add(known, label, hash_of(key), likeness << 8 | (flags & ~(unsigned)HIPPO_VALUE_LITERAL & 0xFF));
}

const hippo_fingerprint *hippo_known_find(const hippo_known *known, hippo_str value) {
    return known && known->count ? fingerprint_in(known, *slot_of(known, hash_of(value))) : NULL;
}

static bool holds_literal(const void *known, hippo_str value) {
    const hippo_fingerprint *found = hippo_known_find(known, value);
    return found && found->flags & HIPPO_VALUE_LITERAL;
}

void hippo_known_find_literals(const hippo_known *known, hippo_str text, unsigned type, hippo_spans *spans) {
    if (known) hippo_literals_find(known->literals, text, holds_literal, known, type, spans);
}

void hippo_known_free(hippo_known *known) {
    free(known->slots);
    hippo_map_free(&known->kinds);
    hippo_buf_free(&known->kinds_in_order);
    hippo_arena_free(&known->arena);
    free(known->literals);
    *known = (hippo_known){0};
}
