#include "gateway/mask.h"

#include "base/json.h"
#include "gateway/scan.h"

#include <openssl/hmac.h>

enum { NESTING_MAX = 3, HASH_BYTES = 8, CONTACT_MAX_BYTES = 80, MANY_FIELDS = 512 };

/* A text under revision. Nothing is written to `out` until the first change. */
typedef struct {
    hippo_str text;
    const char *copied; /* all before this is in `out`, if anything is */
    hippo_buf *out;
    bool changed;
} revision;

typedef struct {
    const hippo_mask_options *options;
    hippo_spans spans;
    hippo_buf decoded[NESTING_MAX + 1], revised[NESTING_MAX + 1]; /* for JSON in a string in JSON */
    int nesting;
    const char *sound; /* the JSON being read is well formed up to here */
    size_t longest_list;
    bool failed;
} masker;

static void mask_mixed(masker *m, revision *target, hippo_field *field);

static revision revision_of(hippo_str text, hippo_buf *out) {
    hippo_buf_clear(out);
    return (revision){text, text.data, out, false};
}

/* Drops [start, end) from the text. The caller appends what takes its place. */
static hippo_buf *cut(revision *target, const char *start, const char *end) {
    hippo_buf_add(target->out, target->copied, (size_t)(start - target->copied));
    target->copied = end;
    target->changed = true;
    return target->out;
}

static bool finish(masker *m, revision *target) {
    const char *end = target->text.data + target->text.len;
    if (target->changed) cut(target, end, end);
    m->failed |= target->out->failed;
    return target->changed;
}

static void write_label(hippo_buf *out, hippo_str label) {
    hippo_buf_add_char(out, '[');
    hippo_buf_add(out, label.data, label.len);
    hippo_buf_add_char(out, ']');
}

static size_t count_digits(hippo_str value) {
    size_t digits = 0;
    for (size_t i = 0; i < value.len; i++) digits += value.data[i] >= '0' && value.data[i] <= '9';
    return digits;
}

/* Whether a value must be looked for by its text from now on: it was known only by its field or by the words around
 * it, and a tool may echo it without them. Short values would match by chance. */
static bool needs_literal(hippo_str label, hippo_str value) {
    if (hippo_str_is(label, "EMAIL") && memchr(value.data, '@', value.len)) return false;
    if (hippo_str_is(label, "PHONE") && value.len > 12 && value.data[0] == '+') return false;
    return value.len >= (count_digits(value) == value.len ? 7U : 4U);
}

static void write_placeholder(masker *m, hippo_buf *out, hippo_str label, hippo_str value) {
    hippo_vault *vault = m->options->vault;
    size_t known = vault->count;
    hippo_placeholder *entry = hippo_vault_add(vault, label, value, m->options->from_user);
    if (!entry) {
        write_label(out, label);
        return;
    }
    if (vault->count > known && needs_literal(label, value)) {
        hippo_spans alone = {0};
        hippo_detect(value.data, value.len, m->options->types, (hippo_cue){0}, &alone);
        bool evident = alone.count == 1 && alone.items[0].end - alone.items[0].start == value.len;
        m->failed |= !evident && !hippo_vault_make_literal(vault, entry);
        hippo_spans_free(&alone);
    }
    hippo_buf_add(out, entry->by_name.key.data, entry->by_name.key.len);
}

/* Runs the detectors over a part of the text. */
static void mask_prose(masker *m, revision *target, hippo_str prose, hippo_field *field) {
    hippo_spans *spans = &m->spans;
    hippo_detect(prose.data, prose.len, m->options->types, field->cue, spans);
    if (m->options->vault->literals) {
        size_t detected = spans->count;
        hippo_vault_find_literals(m->options->vault, prose, HIPPO_FOUND_LITERAL, spans);
        if (detected && spans->count > detected) hippo_spans_merge(spans);
    }
    for (size_t i = 0; i < spans->count; i++) {
        hippo_span span = spans->items[i];
        hippo_str value = {prose.data + span.start, span.end - span.start};
        hippo_buf *out = cut(target, value.data, value.data + value.len);
        hippo_fields_count(m->options->fields, field, span.type);
        if (span.type == HIPPO_FOUND_LITERAL) {
            /* One that has grown over a detector's finding may hold a card, so it gets no placeholder. */
            if (hippo_vault_find_value(m->options->vault, value))
                write_placeholder(m, out, HIPPO_STR("VALUE"), value);
            else
                hippo_buf_add_text(out, "***");
            continue;
        }
        const hippo_pii_info *info = hippo_pii_describe(span.type);
        if (info->reversible)
            write_placeholder(m, out, hippo_str_of(info->label), value);
        else
            write_label(out, hippo_str_of(info->label));
    }
}

static void write_last_4(hippo_buf *out, hippo_str value) {
    size_t tail = value.len;
    for (int characters = 0; tail && characters < 4;) characters += (value.data[--tail] & 0xC0) != 0x80;
    hippo_buf_add_text(out, "***");
    if (tail) hippo_buf_add(out, value.data + tail, value.len - tail);
}

static bool write_hash(hippo_buf *out, hippo_str key, hippo_str value) {
    unsigned char digest[EVP_MAX_MD_SIZE];
    if (!HMAC(EVP_sha256(), key.data, (int)key.len, (const unsigned char *)value.data, value.len, digest, NULL))
        return false;
    for (int i = 0; i < HASH_BYTES; i++) hippo_buf_printf(out, "%02x", digest[i]);
    return true;
}

static bool could_be_contact(const hippo_policy *policy, hippo_str value) {
    if (value.len > CONTACT_MAX_BYTES) return false;
    if (!hippo_str_is(policy->detail, "EMAIL")) return count_digits(value) >= 4;
    return !policy->guessed || memchr(value.data, '@', value.len);
}

static void apply_policy(masker *m, revision *target, hippo_field *field) {
    const hippo_policy *policy = &field->policy;
    hippo_str value = target->text;
    bool reversible = policy->strategy <= HIPPO_STRATEGY_PSEUDONYMIZE;
    if (reversible && (!value.len || (value.data[0] == '<' && hippo_vault_find_name(m->options->vault, value)))) return;
    hippo_buf *out = cut(target, value.data, value.data + value.len);
    hippo_fields_count(m->options->fields, field, HIPPO_FOUND_BY_POLICY);
    if (reversible)
        write_placeholder(m, out, policy->detail, value);
    else if (policy->strategy == HIPPO_STRATEGY_KEEP_LAST_4)
        write_last_4(out, value);
    else if (policy->strategy == HIPPO_STRATEGY_HASH)
        m->failed |= !write_hash(out, policy->detail, value);
    else if (policy->strategy == HIPPO_STRATEGY_TYPE_ONLY)
        hippo_buf_add(out, policy->detail.data, policy->detail.len);
    else
        hippo_buf_add_text(out, "***");
}

static bool is_one_contact(masker *m, hippo_str value) {
    hippo_detect(value.data, value.len, m->options->types, (hippo_cue){0}, &m->spans);
    const hippo_span *span = m->spans.items;
    return m->spans.count == 1 && span->end - span->start == value.len && hippo_pii_describe(span->type)->reversible;
}

static bool names_pin(const hippo_field *field) {
    return field->cue.nearest == HIPPO_CUE_PIN && field->cue.adjacent;
}

static bool is_named_secret(const masker *m, const hippo_field *field, hippo_str value) {
    if (field->policy.strategy || !(m->options->types & HIPPO_PII_BIT(HIPPO_PII_SECRET))) return false;
    if (field->secret) return hippo_may_be_secret(value.data, value.len);
    return names_pin(field) && value.len >= 3 && value.len <= 6 && count_digits(value) == value.len;
}

/* Masks a value that stands as `token` in the JSON. If it changes, it becomes a string. */
static void mask_value(masker *m, revision *target, hippo_str token, hippo_str value, hippo_field *field) {
    if (is_named_secret(m, field, value)) {
        hippo_fields_count(m->options->fields, field, HIPPO_PII_SECRET);
        hippo_buf_add_text(cut(target, token.data, token.data + token.len), "\"[SECRET]\"");
        return;
    }
    revision inner = revision_of(value, &m->revised[m->nesting]);
    hippo_strategy strategy = field->policy.strategy;
    if (field->policy.or_contact && is_one_contact(m, value)) strategy = HIPPO_STRATEGY_DETECT;
    if (strategy <= HIPPO_STRATEGY_CONTACT) {
        const char *sound = m->sound;
        m->nesting++;
        mask_mixed(m, &inner, field);
        m->nesting--;
        m->sound = sound;
    }
    if (strategy == HIPPO_STRATEGY_CONTACT ? !inner.changed && could_be_contact(&field->policy, value) : strategy)
        apply_policy(m, &inner, field);
    if (finish(m, &inner))
        hippo_json_write_string(cut(target, token.data, token.data + token.len), hippo_buf_str(inner.out));
}

static hippo_str decode(masker *m, hippo_json_string string) {
    if (string.plain) return string.raw;
    hippo_buf *decoded = &m->decoded[m->nesting];
    hippo_buf_clear(decoded);
    hippo_json_unescape(decoded, string);
    m->failed |= decoded->failed;
    return hippo_buf_str(decoded);
}

static hippo_str quoted(hippo_json_string string) {
    return (hippo_str){string.raw.data - 1, string.raw.len + 2};
}

static bool has_letter(hippo_str name) {
    for (size_t i = 0; i < name.len; i++)
        if ((hippo_char_class[(unsigned char)name.data[i]] & HIPPO_CH_LETTER) || (name.data[i] & 0x80)) return true;
    return false;
}

/* Among very many names, one that means nothing to the classifier or the detectors is taken for data. */
static bool is_data(const hippo_mask_options *options, const hippo_field *parent, hippo_str name) {
    if (!has_letter(name)) return true;
    if (options->fields->members.count < MANY_FIELDS || parent->policy.strategy) return false;
    if (options->classify && (!options->stems || hippo_stems_may_match(options->stems, name))) return false;
    return !hippo_fields_cue(parent, name).all && !hippo_names_secret(name.data, name.len);
}

/* Masks a key, which can be an address too, and returns its field. Keys that are data share the field "*". */
static hippo_field *enter_member(masker *m, revision *target, hippo_field *parent, hippo_field *expected,
                                 hippo_json_string key) {
    const hippo_mask_options *options = m->options;
    hippo_str name = decode(m, key);
    hippo_field *field =
        expected && hippo_str_equal(expected->name, name) ? expected : hippo_fields_find(options->fields, parent, name);
    if ((!field || options->vault->literals) && parent->policy.strategy != HIPPO_STRATEGY_ALLOW) {
        revision inner = revision_of(name, &m->revised[m->nesting]);
        mask_prose(m, &inner, name, parent);
        if (finish(m, &inner)) {
            hippo_str token = quoted(key);
            hippo_json_write_string(cut(target, token.data, token.data + token.len), hippo_buf_str(inner.out));
            if (!field) name = HIPPO_STR("*");
        }
    }
    if (field) return field;
    if (!options->exact_names) {
        name = hippo_fields_generalize(options->fields, name);
        if (is_data(options, parent, name)) name = HIPPO_STR("*");
    }
    if ((field = hippo_fields_find(options->fields, parent, name))) return field;
    return hippo_fields_add(options->fields, parent, name, options->classify, options->context);
}

static void mask_json(masker *m, revision *target, hippo_json_reader *reader, hippo_field *field);

static void mask_object(masker *m, revision *target, hippo_json_reader *reader, hippo_field *field) {
    hippo_field **expected = &field->first;
    hippo_json_string key;
    for (bool in = hippo_json_enter_object(reader); in && !m->failed && hippo_json_next_key(reader, &key);) {
        m->sound = key.raw.data - 1;
        hippo_field *member = enter_member(m, target, field, *expected, key);
        if (!member) {
            m->failed = true;
            return;
        }
        *expected = member;
        expected = &member->next;
        mask_json(m, target, reader, member);
    }
}

static void mask_list(masker *m, revision *target, hippo_json_reader *reader, hippo_field *field) {
    hippo_field *items = hippo_fields_items(m->options->fields, field);
    m->failed |= !items;
    size_t count = 0;
    for (bool in = hippo_json_enter_array(reader); in && !m->failed && hippo_json_next_item(reader); count++) {
        m->sound = reader->at;
        mask_json(m, target, reader, items);
    }
    if (count > m->longest_list && !m->nesting) m->longest_list = count;
}

/* Whether a number, `true` or `false` needs a closer look. */
static bool is_suspect(const hippo_field *field, hippo_json_kind kind, hippo_str token) {
    if (field->policy.strategy > HIPPO_STRATEGY_CONTACT) return kind == HIPPO_JSON_NUMBER || !field->policy.guessed;
    if (kind != HIPPO_JSON_NUMBER) return false;
    if (token.len < 7) return !field->policy.strategy && (field->secret || names_pin(field));
    if (field->policy.strategy == HIPPO_STRATEGY_CONTACT) return !hippo_str_is(field->policy.detail, "EMAIL");
    return count_digits(token) == token.len;
}

static void mask_json(masker *m, revision *target, hippo_json_reader *reader, hippo_field *field) {
    hippo_json_kind kind = hippo_json_peek(reader);
    bool allowed = field->policy.strategy == HIPPO_STRATEGY_ALLOW;
    hippo_json_string string;
    if (kind == HIPPO_JSON_OBJECT) {
        mask_object(m, target, reader, field);
    } else if (kind == HIPPO_JSON_ARRAY) {
        mask_list(m, target, reader, field);
    } else if (kind == HIPPO_JSON_STRING) {
        if (!hippo_json_read_string(reader, &string) || allowed || (!string.raw.len && field->policy.guessed)) return;
        mask_value(m, target, quoted(string), decode(m, string), field);
    } else {
        hippo_str token = hippo_json_skip(reader);
        if (!reader->problem && !allowed && kind != HIPPO_JSON_NULL && is_suspect(field, kind, token))
            mask_value(m, target, token, token, field);
    }
}

static const char *skip_space(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) at++;
    return at;
}

/* The next object from `at` on, or `end`. */
static const char *find_object(const char *at, const char *end) {
    for (; (at = memchr(at, '{', (size_t)(end - at))); at++) {
        const char *next = skip_space(at + 1, end);
        if (next < end && *next == '"') return at;
    }
    return end;
}

/* Where JSON first starts in a text. A list counts only at the very start: "[4111 1111 ...]" is prose. */
static const char *find_json(hippo_str text) {
    const char *end = text.data + text.len;
    const char *at = skip_space(text.data, end);
    if (at < end && *at == '[') {
        const char *next = skip_space(at + 1, end);
        if (next < end && (*next == '{' || *next == '"' || hippo_json_valid(text))) return at;
    }
    return find_object(at, end);
}

static void mask_mixed(masker *m, revision *target, hippo_field *field) {
    const char *end = target->text.data + target->text.len;
    const char *prose = target->text.data;
    const char *json = m->nesting > NESTING_MAX ? end : find_json(target->text);
    while (!m->failed) {
        if (json > prose) mask_prose(m, target, (hippo_str){prose, (size_t)(json - prose)}, field);
        if (json == end) break;
        hippo_json_reader reader = hippo_json_reader_of((hippo_str){json, (size_t)(end - json)});
        m->sound = json + 1;
        mask_json(m, target, &reader, field);
        /* What follows the last sound member of broken JSON is read as prose. */
        prose = reader.problem ? m->sound : reader.at;
        if (prose < target->copied) prose = target->copied;
        json = find_object(prose, end);
    }
}

static bool mask_once(masker *m, hippo_str text, hippo_buf *out) {
    hippo_fields_restart(m->options->fields);
    revision whole = revision_of(text, out);
    mask_mixed(m, &whole, &m->options->fields->root);
    return finish(m, &whole);
}

/* Escapes could hide one from this quick look. */
static bool may_hold_literal(masker *m, hippo_str masked) {
    m->spans.count = 0;
    hippo_vault_find_literals(m->options->vault, masked, HIPPO_FOUND_LITERAL, &m->spans);
    return m->spans.count || memchr(masked.data, '\\', masked.len);
}

bool hippo_mask(const hippo_mask_options *options, hippo_str text, hippo_buf *out, hippo_mask_result *result) {
    masker m = {.options = options};
    size_t literals = options->vault->literal_count;
    result->changed = mask_once(&m, text, out);
    /* A value first known by its field may also stand earlier in the text. */
    if (!m.failed && options->vault->literal_count > literals && may_hold_literal(&m, hippo_buf_str(out)))
        mask_once(&m, text, out);
    result->longest_list = m.longest_list;
    bool failed = m.failed || m.spans.failed;
    hippo_spans_free(&m.spans);
    for (int i = 0; i <= NESTING_MAX; i++) {
        hippo_buf_free(&m.decoded[i]);
        hippo_buf_free(&m.revised[i]);
    }
    return !failed;
}
