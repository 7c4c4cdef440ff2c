#include "gateway/fields.h"

#include "gateway/scan.h"

enum { REMEMBERED_MAX = 1024, STEM_LETTERS = 6 };

static unsigned next_bit(const hippo_stems *stems, unsigned bit, unsigned char letter) {
    return (bit * 131 + letter) % (sizeof stems->bits * 8);
}

void hippo_stems_add(hippo_stems *stems, hippo_str phrase) {
    unsigned bit = 0;
    for (size_t i = 0; i < phrase.len && i < STEM_LETTERS; i++)
        bit = next_bit(stems, bit, (unsigned char)phrase.data[i]);
    stems->bits[bit / 8] |= (uint8_t)(1U << bit % 8);
}

bool hippo_stems_may_match(const hippo_stems *stems, hippo_str name) {
    hippo_scan scan = {.text = (const unsigned char *)name.data, .length = name.len};
    for (size_t start = 0; start < name.len; start++) {
        if (scan.text[start] & 0x80) return true;
        bool starts_word = scan_is(&scan, start - 1, HIPPO_CH_LETTER) ? scan_is(&scan, start, HIPPO_CH_UPPER)
                                                                      : scan_is(&scan, start, HIPPO_CH_LETTER);
        unsigned bit = 0;
        for (size_t at = start, letters = 0; starts_word && at < name.len && letters < STEM_LETTERS; at++) {
            if (!scan_is(&scan, at, HIPPO_CH_LETTER)) continue;
            bit = next_bit(stems, bit, scan_lower(scan.text[at]));
            if (stems->bits[bit / 8] >> bit % 8 & 1) return true;
            letters++;
        }
    }
    return false;
}

static hippo_str key_of(hippo_fields *fields, const hippo_field *parent, hippo_str name) {
    uintptr_t address = (uintptr_t)parent;
    hippo_buf_clear(&fields->key);
    hippo_buf_add(&fields->key, &address, sizeof address);
    hippo_buf_add(&fields->key, name.data, name.len);
    return hippo_buf_str(&fields->key);
}

hippo_field *hippo_fields_find(hippo_fields *fields, hippo_field *parent, hippo_str name) {
    hippo_str key = key_of(fields, parent, name);
    return fields->key.failed ? NULL : (hippo_field *)hippo_map_get(&fields->members, key);
}

/* An id is three or more digits, or a whole word of three or more hex digits that is not only letters. */
hippo_str hippo_fields_generalize(hippo_fields *fields, hippo_str name) {
    hippo_scan scan = {.text = (const unsigned char *)name.data, .length = name.len};
    hippo_buf_clear(&fields->general);
    for (size_t at = 0; at < name.len;) {
        size_t end = at;
        unsigned classes = 0;
        if (!scan_is(&scan, at - 1, HIPPO_CH_ALNUM))
            for (; scan_is(&scan, end, HIPPO_CH_ALNUM) && scan_lower(scan.text[end]) <= 'f'; end++)
                classes |= hippo_char_class[scan.text[end]];
        if (!(classes & HIPPO_CH_DIGIT) || scan_is(&scan, end, HIPPO_CH_ALNUM))
            end = scan_skip(&scan, at, HIPPO_CH_DIGIT);
        bool is_id = end - at >= 3;
        hippo_buf_add(&fields->general, is_id ? "*" : name.data + at, 1);
        at = is_id ? end : at + 1;
    }
    return fields->general.failed ? name : hippo_buf_str(&fields->general);
}

bool hippo_names_field(hippo_str name) {
    for (size_t i = 0; i < name.len; i++)
        if ((hippo_char_class[(unsigned char)name.data[i]] & HIPPO_CH_LETTER) || (name.data[i] & 0x80)) return true;
    return false;
}

hippo_cue hippo_fields_cue(const hippo_field *parent, hippo_str name) {
    if (hippo_str_is(name, "number") || hippo_str_is(name, "value")) return parent->cue; /* {"card": {"number": ...}} */
    return hippo_cue_of_name(name.data, name.len);
}

static bool keep(hippo_fields *fields, hippo_str *text) {
    text->data = text->len ? hippo_arena_copy(&fields->arena, *text) : "";
    return text->data != NULL;
}

hippo_field *hippo_fields_add(hippo_fields *fields, hippo_field *parent, hippo_str name, hippo_classify_fn *classify,
                              void *context) {
    hippo_str key = key_of(fields, parent, name);
    hippo_field *field = hippo_arena_alloc(&fields->arena, sizeof *field);
    if (!field || fields->key.failed || !keep(fields, &key)) return NULL;
    field->parent = parent;
    field->name = (hippo_str){key.data + sizeof(uintptr_t), name.len};
    field->cue = hippo_fields_cue(parent, name);
    field->secret = !classify && hippo_names_secret(name.data, name.len);
    if (classify && !classify(context, field, &field->policy)) return NULL;
    if (!keep(fields, &field->policy.source) || !keep(fields, &field->policy.detail)) return NULL;
    return hippo_map_add(&fields->members, &field->node, key) ? field : NULL;
}

hippo_field *hippo_fields_items(hippo_fields *fields, hippo_field *list) {
    if (!list->items && (list->items = hippo_arena_alloc(&fields->arena, sizeof *list)))
        *list->items = (hippo_field){.parent = list, .policy = list->policy, .cue = list->cue, .secret = list->secret};
    return list->items;
}

void hippo_fields_count(hippo_fields *fields, hippo_field *field, unsigned what) {
    field->counts[what]++;
    if (field->masked) return;
    field->masked = true;
    field->next_masked = fields->masked;
    fields->masked = field;
}

void hippo_fields_restart(hippo_fields *fields) {
    for (; fields->masked; fields->masked = fields->masked->next_masked) {
        memset(fields->masked->counts, 0, sizeof fields->masked->counts);
        fields->masked->homes[0] = fields->masked->homes[1] = NULL;
        fields->masked->masked = false;
    }
    if (fields->members.count > REMEMBERED_MAX) hippo_fields_free(fields);
}

void hippo_fields_free(hippo_fields *fields) {
    hippo_map_free(&fields->members);
    hippo_arena_free(&fields->arena);
    hippo_buf_free(&fields->key);
    hippo_buf_free(&fields->general);
    *fields = (hippo_fields){0};
}
