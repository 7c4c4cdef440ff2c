/* What takes the place of each value that is masked. */
#include "gateway/masking.h"
#include "gateway/scan.h"

#include <openssl/hmac.h>

enum { HASH_BYTES = 8, CONTACT_MAX_BYTES = 80, NAME_MAX_BYTES = 48, PART_BYTES = 32 << 10, MARGIN_BYTES = 512 };

/* More types of spans. */
enum {
    LOOKALIKE = HIPPO_FOUND_COUNT, /* text that would pass for one of our placeholders */
    OUTLINED                       /* it has the outline of a card or a password that this process has not seen */
};

#define SECRET_TYPES (HIPPO_PII_BIT(HIPPO_PII_CARD) | HIPPO_PII_BIT(HIPPO_PII_SECRET))

static size_t count_digits(hippo_str value) {
    size_t digits = 0;
    for (size_t i = 0; i < value.len; i++) digits += value.data[i] >= '0' && value.data[i] <= '9';
    return digits;
}

/* Whether a value must be looked for by its text from now on, since it may come back without the field or the words
 * that gave it away. Short numbers and everyday words would match by chance. */
static bool needs_literal(hippo_str label, hippo_str value, unsigned flags, const hippo_field *field) {
    if (hippo_str_is(label, "EMAIL") && memchr(value.data, '@', value.len)) return false;
    if (hippo_str_is(label, "PHONE") && value.len > 12 && value.data[0] == '+') return false;
    hippo_scan scan = {.text = (const unsigned char *)value.data, .length = value.len};
    size_t digits = count_digits(value);
    if (hippo_str_is(label, "CARD") && digits > 12 && scan_byte(&scan, 4) == ' ') return false;
    if (digits == value.len || flags & HIPPO_VALUE_NUMBER) return digits >= 7;
    if (field->policy.inherited && !digits && !(flags & HIPPO_VALUE_SECRET)) return false; /* an address's "New York" */
    if (scan_skip(&scan, 1, HIPPO_CH_LOWER) < value.len) return value.len >= 4;
    if (flags & HIPPO_VALUE_SECRET) return value.len >= 9; /* not "postgres" */
    return value.len >= (flags & HIPPO_VALUE_SENSITIVE ? 5U : 4U);
}

/* What more there is to say of a value that has no placeholder yet. */
static unsigned flags_of_new(hippo_masking *m, hippo_str label, hippo_str value, unsigned flags,
                             const hippo_field *field) {
    const hippo_fingerprint *known = hippo_known_find(m->options->known, value);
    if (known) flags |= known->flags;
    bool literal = needs_literal(label, value, flags, field);
    if (literal && value.len >= 12 && !(flags & HIPPO_VALUE_SECRET)) { /* a secret within it must not be stored */
        hippo_detect(value.data, value.len, m->options->types & SECRET_TYPES, field->cue, &m->inner_spans);
        if (m->inner_spans.count) flags |= HIPPO_VALUE_SECRET;
    }
    for (size_t i = 0; literal && i < value.len; i++)
        m->may_be_escaped |= (unsigned char)value.data[i] < ' ' || strchr("\"\\/", value.data[i]);
    return literal ? flags | HIPPO_VALUE_LITERAL : flags;
}

static const hippo_home *home_of(hippo_masking *m, hippo_field *field, bool whole) {
    if (field->homes[whole]) return field->homes[whole];
    const hippo_field *named = field;
    while (named->parent && !hippo_names_field(named->name)) named = named->parent;
    hippo_buf_clear(&m->scratch);
    hippo_buf_add(&m->scratch, m->options->origin.data, m->options->origin.len);
    hippo_buf_add_char(&m->scratch, '\t');
    hippo_buf_add(&m->scratch, named->name.data, named->name.len);
    hippo_buf_add_text(&m->scratch, whole ? "\twhole" : "\tpart");
    if (!m->scratch.failed) field->homes[whole] = hippo_vault_home(m->options->vault, hippo_buf_str(&m->scratch));
    return field->homes[whole];
}

/* Replaces `value`, a part of the target's text. The field must have been counted. */
static void write_placeholder(hippo_masking *m, hippo_revision *target, hippo_str value, hippo_str label,
                              unsigned flags, hippo_field *field) {
    hippo_vault *vault = m->options->vault;
    hippo_buf *out = hippo_revision_cut(target, value.data, value.data + value.len);
    bool whole = value.len == target->text.len;
    if (!whole) flags &= ~(unsigned)HIPPO_VALUE_NUMBER;
    flags |= m->options->flags;
    const hippo_placeholder *issued = hippo_vault_find_value(vault, value, flags);
    if (!issued && vault->count >= m->vault_limit) {
        hippo_buf_printf(out, "[%.*s]", (int)label.len, label.data);
        return;
    }
    if (!issued) flags = flags_of_new(m, label, value, flags, field);
    hippo_placeholder *entry = hippo_vault_add(vault, label, value, flags);
    if (entry) hippo_buf_add(out, entry->by_name.key.data, entry->by_name.key.len);
    if (entry && m->options->origin.len) {
        const hippo_home *home = home_of(m, field, whole);
        m->failed |= !home || !hippo_vault_add_home(vault, entry, home);
    }
    m->failed |= !entry;
}

/* Records that the model has read `text`, so that it can be told from other text when the model writes it. */
static void note(hippo_masking *m, hippo_str label, hippo_str text) {
    hippo_vault *vault = m->options->vault;
    if (vault->count < m->vault_limit) m->failed |= !hippo_vault_add(vault, label, text, HIPPO_VALUE_NOTE);
}

/* A file may hold <EMAIL_1>, EMAIL_1 or [CARD] of its own, and must still do so when it is written back. */
static void find_lookalikes(hippo_masking *m, hippo_str text) {
    const hippo_vault *vault = m->options->vault;
    for (hippo_mention mention = {.end = 0}; hippo_next_mention(text, &mention);) {
        if (!hippo_vault_has_label(vault, hippo_mention_label(&mention))) continue;
        if (mention.form == HIPPO_WRITTEN_BARE)
            note(m, HIPPO_STR("WORD"), (hippo_str){mention.name + 1, mention.name_length - 2});
        else
            hippo_spans_add(&m->spans, mention.start, mention.end, LOOKALIKE);
    }
    hippo_scan scan = {.text = (const unsigned char *)text.data, .length = text.len};
    const char *open;
    for (size_t at = 0; at < text.len && (open = memchr(text.data + at, '[', text.len - at));) {
        size_t start = (size_t)(open - text.data);
        at = scan_skip(&scan, start + 1, HIPPO_CH_UPPER | HIPPO_CH_UNDERSCORE);
        if (scan_byte(&scan, at) == ']' && hippo_vault_has_label(vault, (hippo_str){open + 1, at - start - 1}))
            note(m, HIPPO_STR("WORD"), (hippo_str){open, at + 1 - start});
    }
}

static void find_spans(hippo_masking *m, hippo_str text, const hippo_field *field) {
    const hippo_mask_options *options = m->options;
    bool first_pass = m->stage == HIPPO_FIRST_PASS;
    hippo_detect(text.data, text.len, first_pass ? options->types : 0, field->cue, &m->spans);
    size_t detected = m->spans.count;
    if (options->vault->literal_count) hippo_vault_find_literals(options->vault, text, HIPPO_FOUND_LITERAL, &m->spans);
    if (first_pass) hippo_known_find_literals(options->known, text, HIPPO_FOUND_LITERAL, &m->spans);
    if (first_pass) hippo_likeness_find_numbers(options->known, text, HIPPO_FOUND_LITERAL, &m->spans);
    if (first_pass && options->raw && text.len >= 4) find_lookalikes(m, text);
    if (m->spans.count > detected) hippo_spans_merge(&m->spans);
    detected = m->spans.count;
    if (first_pass) hippo_likeness_find_outlines(options->known, text, OUTLINED, &m->spans);
    if (m->spans.count > detected) hippo_spans_merge(&m->spans);
}

static void write_literal(hippo_masking *m, hippo_revision *target, hippo_str value, unsigned flags,
                          hippo_field *field) {
    const hippo_placeholder *entry = hippo_vault_find_literal(m->options->vault, value);
    const hippo_fingerprint *known = entry ? NULL : hippo_known_find(m->options->known, value);
    if (!entry && !known) {
        known = hippo_likeness_find(&m->options->vault->numbers_known, HIPPO_LIKE_NUMBER, value);
        if (!known) known = hippo_likeness_find(m->options->known, HIPPO_LIKE_NUMBER, value);
        if (known) flags |= known->flags;
    }
    hippo_str label = entry ? hippo_placeholder_label(entry) : hippo_str_of(known ? known->label : "VALUE");
    if (entry) flags |= entry->flags & ~(unsigned)HIPPO_VALUE_NUMBER;
    if (!entry && !known) flags |= HIPPO_VALUE_SECRET; /* findings that overlap, of which one may be a card */
    write_placeholder(m, target, value, label, flags, field);
}

static void write_span(hippo_masking *m, hippo_revision *target, hippo_str text, hippo_span span, hippo_field *field,
                       unsigned flags) {
    hippo_str value = {text.data + span.start, span.end - span.start};
    hippo_fields_count(m->options->fields, field, span.type >= LOOKALIKE ? HIPPO_FOUND_LITERAL : span.type);
    if (span.type == LOOKALIKE) {
        write_placeholder(m, target, value, HIPPO_STR("TEXT"), HIPPO_VALUE_PUBLISHED, field);
    } else if (span.type == OUTLINED) {
        const hippo_fingerprint *outline = hippo_likeness_find(m->options->known, HIPPO_LIKE_OUTLINE, value);
        write_placeholder(m, target, value, hippo_str_of(outline ? outline->label : "VALUE"),
                          flags | (outline ? outline->flags : HIPPO_VALUE_SECRET), field);
    } else if (span.type == HIPPO_FOUND_LITERAL) {
        write_literal(m, target, value, flags, field);
    } else {
        const hippo_pii_info *info = hippo_pii_describe(span.type);
        if (!info->is_contact)
            flags |= HIPPO_PII_BIT(span.type) & SECRET_TYPES ? HIPPO_VALUE_SECRET : HIPPO_VALUE_SENSITIVE;
        if (span.type == HIPPO_PII_CARD && count_digits(value) == value.len) {
            hippo_scan scan = {.text = (const unsigned char *)text.data, .length = text.len, .hint = field->cue};
            if (!(hippo_cue_before(&scan, span.start).all & HIPPO_CUE_CARD)) flags |= HIPPO_VALUE_DOUBTFUL;
        }
        write_placeholder(m, target, value, hippo_str_of(info->label), flags, field);
    }
}

size_t hippo_mask_prose(hippo_masking *m, hippo_revision *target, hippo_str prose, size_t from, hippo_field *field,
                        unsigned flags) {
    /* A part is read with a margin on each side, and with more if a finding runs to the end of that. */
    size_t first = from > MARGIN_BYTES ? from - MARGIN_BYTES : 0;
    m->work += from - first;
    size_t stop = prose.len - from > PART_BYTES ? from + PART_BYTES : prose.len;
    hippo_str text;
    for (size_t margin = MARGIN_BYTES;; margin *= 16) {
        text = (hippo_str){prose.data + first, (prose.len - stop > margin ? stop + margin : prose.len) - first};
        find_spans(m, text, field);
        if (first + text.len == prose.len || !m->spans.count) break;
        hippo_span last = m->spans.items[m->spans.count - 1];
        if (first + last.start >= stop || last.end + MARGIN_BYTES / 4 < text.len) break;
    }
    for (size_t i = 0; i < m->spans.count && first + m->spans.items[i].start < stop; i++) {
        hippo_span span = m->spans.items[i];
        if (first + span.end <= from) continue;
        if (first + span.start < from) span.start = from - first;
        if (first + span.end > stop) stop = first + span.end;
        write_span(m, target, text, span, field, flags);
    }
    return stop;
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

static void apply_policy(hippo_masking *m, hippo_revision *target, hippo_field *field, unsigned flags) {
    const hippo_policy *policy = &field->policy;
    hippo_str value = target->text;
    bool placeholder = policy->strategy <= HIPPO_STRATEGY_PSEUDONYMIZE;
    if (placeholder && !value.len) return;
    if (placeholder && !m->options->raw && value.data[0] == '<' && hippo_vault_find_name(m->options->vault, value))
        return;
    hippo_fields_count(m->options->fields, field, HIPPO_FOUND_BY_POLICY);
    if (placeholder) {
        write_placeholder(m, target, value, policy->detail, flags | policy->flags, field);
        return;
    }
    hippo_buf *out = hippo_revision_cut(target, value.data, value.data + value.len);
    if (policy->strategy == HIPPO_STRATEGY_KEEP_LAST_4)
        write_last_4(out, value);
    else if (policy->strategy == HIPPO_STRATEGY_HASH)
        m->failed |= !write_hash(out, policy->detail, value);
    else if (policy->strategy == HIPPO_STRATEGY_TYPE_ONLY)
        hippo_buf_add(out, policy->detail.data, policy->detail.len);
    else
        hippo_buf_add_text(out, "***");
    note(m, HIPPO_STR("MASK"), policy->strategy == HIPPO_STRATEGY_KEEP_LAST_4 ? HIPPO_STR("***") : hippo_buf_str(out));
}

static bool is_one_contact(hippo_masking *m, hippo_str value) {
    hippo_detect(value.data, value.len, m->options->types, (hippo_cue){0}, &m->spans);
    const hippo_span *span = m->spans.items;
    return m->spans.count == 1 && span->end - span->start == value.len && hippo_pii_describe(span->type)->is_contact;
}

static bool names_pin(const hippo_field *field) {
    return field->cue.nearest == HIPPO_CUE_PIN && field->cue.adjacent;
}

static bool is_quantity(const hippo_field *field, hippo_str value) {
    return hippo_is_quantity(field->name.data, field->name.len, value.data, value.len);
}

static bool is_named_secret(const hippo_masking *m, const hippo_field *field, hippo_str value) {
    if (field->policy.strategy || !(m->options->types & HIPPO_PII_BIT(HIPPO_PII_SECRET))) return false;
    if (field->secret) return hippo_may_be_secret(value.data, value.len) && !is_quantity(field, value);
    return names_pin(field) && value.len >= 3 && value.len <= 6 && count_digits(value) == value.len;
}

bool hippo_mask_by_name(hippo_masking *m, hippo_revision *target, hippo_field *field, unsigned flags) {
    if (m->stage == HIPPO_SECOND_PASS) return field->policy.strategy > HIPPO_STRATEGY_CONTACT;
    if (is_named_secret(m, field, target->text)) {
        hippo_fields_count(m->options->fields, field, HIPPO_PII_SECRET);
        write_placeholder(m, target, target->text, HIPPO_STR("SECRET"), flags | HIPPO_VALUE_SECRET, field);
        return true;
    }
    if (field->policy.strategy <= HIPPO_STRATEGY_CONTACT) return false;
    if (field->policy.or_contact && is_one_contact(m, target->text)) return false;
    apply_policy(m, target, field, flags);
    return true;
}

hippo_field *hippo_mask_named_field(hippo_masking *m, hippo_field *parent, hippo_str name) {
    const hippo_mask_options *options = m->options;
    if (name.len > NAME_MAX_BYTES || !hippo_names_field(name)) return NULL;
    hippo_field *field = hippo_fields_find(options->fields, parent, name);
    bool is_asked = options->classify && (options->fields->members.count < HIPPO_MANY_FIELDS || !options->stems ||
                                          hippo_stems_may_match(options->stems, name));
    if (!field && (is_asked || hippo_names_secret(name.data, name.len))) {
        field = hippo_fields_add(options->fields, parent, name, options->classify, options->context);
        m->failed |= !field;
    }
    if (!field) return NULL;
    bool is_secret = field->secret && options->types & HIPPO_PII_BIT(HIPPO_PII_SECRET);
    return is_secret || field->policy.strategy > HIPPO_STRATEGY_CONTACT ? field : NULL;
}

bool hippo_mask_fits_name(const hippo_field *field, hippo_str cell) {
    if (field->policy.strategy && !field->policy.guessed) return true;
    if (is_quantity(field, cell)) return false;
    hippo_scan name = {.text = (const unsigned char *)field->name.data, .length = field->name.len};
    hippo_scan value = {.text = (const unsigned char *)cell.data, .length = cell.len};
    bool is_word = !memchr(cell.data, ' ', cell.len);
    size_t digits = count_digits(cell);
    if (name.length == 4 && scan_has(&name, 0, "pass")) return is_word && cell.len >= 6;
    if (name.length == 5 && scan_has(&name, 0, "token")) return is_word && cell.len >= (digits ? 6U : 24U);
    bool is_locator = cell.data[0] == '`' || scan_has(&value, 0, "0x") || scan_has(&value, 0, "http");
    return !(field->policy.or_contact && is_word && is_locator);
}

/* Whatever the policy, the mask is a placeholder: amid text, no other could be told from what the author wrote. */
void hippo_mask_cell(hippo_masking *m, hippo_revision *target, hippo_str cell, hippo_field *field) {
    const hippo_policy *policy = &field->policy;
    hippo_str label = policy->strategy == HIPPO_STRATEGY_PSEUDONYMIZE ? policy->detail : HIPPO_STR("VALUE");
    unsigned flags = policy->flags | (policy->strategy > HIPPO_STRATEGY_PSEUDONYMIZE ? HIPPO_VALUE_SENSITIVE : 0);
    if (!m->options->raw && cell.data[0] == '<' && hippo_vault_find_name(m->options->vault, cell)) return;
    if (policy->or_contact && is_one_contact(m, cell)) {
        for (size_t at = 0; at < cell.len;) at = hippo_mask_prose(m, target, cell, at, field, 0);
        return;
    }
    hippo_fields_count(m->options->fields, field, field->secret ? HIPPO_PII_SECRET : HIPPO_FOUND_BY_POLICY);
    write_placeholder(m, target, cell, field->secret ? HIPPO_STR("SECRET") : label,
                      field->secret ? HIPPO_VALUE_SECRET : flags, field);
}

static bool could_be_contact(const hippo_policy *policy, hippo_str value) {
    if (value.len > CONTACT_MAX_BYTES) return false;
    if (!hippo_str_is(policy->detail, "EMAIL")) return count_digits(value) >= 4;
    return !policy->guessed || memchr(value.data, '@', value.len);
}

void hippo_mask_contact(hippo_masking *m, hippo_revision *target, hippo_field *field, unsigned flags) {
    if (m->stage == HIPPO_SECOND_PASS || field->policy.strategy != HIPPO_STRATEGY_CONTACT) return;
    if (could_be_contact(&field->policy, target->text)) apply_policy(m, target, field, flags);
}

bool hippo_mask_suspects(const hippo_field *field, hippo_json_kind kind, hippo_str token) {
    if (field->policy.guessed && token.len < 4 && hippo_str_is(field->policy.detail, "SECRET"))
        return false; /* a count */
    if (field->policy.strategy > HIPPO_STRATEGY_CONTACT) return kind == HIPPO_JSON_NUMBER || !field->policy.guessed;
    if (kind != HIPPO_JSON_NUMBER) return false;
    if (token.len < 7) return !field->policy.strategy && (field->secret || names_pin(field));
    if (field->policy.strategy == HIPPO_STRATEGY_CONTACT) return !hippo_str_is(field->policy.detail, "EMAIL");
    return count_digits(token) == token.len;
}
