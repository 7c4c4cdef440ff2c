/* The walk over a text. It keeps its place in hippo_masking and not on the stack, so that it can pause. */
#include "gateway/masking.h"
#include "gateway/scan.h"

#include <stdlib.h>

enum { BULK_BYTES = 1 << 20, ITEM_WORK = 16, LAYOUT_MIN_BYTES = 12, REVIEW_BYTES = 32 << 10 };

/* An object or a list that is open. */
typedef struct {
    hippo_field *field;     /* the object's, or that of the list's items */
    hippo_field **expected; /* the member that came next last time; NULL for a list */
    size_t count;
    hippo_str label;    /* the object's "name" or "key", which names its "value" */
    hippo_str headings; /* a list of names that has stood in it, for the lists of values that follow */
    bool is_row;        /* it is one of those, and `names` has reached the name of its next item */
    hippo_json_reader names;
} frame;

static hippo_revision revision_of(hippo_str text, hippo_buf *out) {
    hippo_buf_clear(out);
    return (hippo_revision){text, text.data, out, false};
}

static bool finish(hippo_masking *m, hippo_revision *target) {
    const char *end = target->text.data + target->text.len;
    if (target->changed) hippo_revision_cut(target, end, end);
    m->failed |= target->out->failed;
    return target->changed;
}

/* Treats what follows `from` in a stretch of prose, or the first part of that. Returns how far it came. */
static size_t treat_prose(hippo_masking *m, hippo_revision *target, hippo_str prose, size_t from, hippo_field *field,
                          unsigned flags) {
    if (!m->unmasks) return hippo_mask_prose(m, target, prose, from, field, flags);
    hippo_mention mention = {.end = 0};
    if (hippo_next_mention(prose, &mention))
        hippo_vault_restore(m->options->vault, prose, m->mode,
                            hippo_revision_cut(target, prose.data, prose.data + prose.len));
    return prose.len;
}

static const char *skip_space(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')) at++;
    return at;
}

const char *hippo_mask_find_object(const char *at, const char *end) {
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
    return hippo_mask_find_object(at, end);
}

/* Most strings in JSON are a line of words, and are spared the search. */
static bool may_have_layout(hippo_str text, bool is_string) {
    if (text.len < LAYOUT_MIN_BYTES) return false;
    return !is_string || text.data[0] == '<' || text.data[0] == '{' || memchr(text.data, '\n', text.len) ||
           memchr(text.data, '=', text.len);
}

static void open_level(hippo_masking *m, hippo_level *level, hippo_field *field) {
    hippo_str text = level->revision.text;
    level->field = field;
    level->prose = text.data;
    level->json = m->nesting > HIPPO_NESTING_MAX ? text.data + text.len : find_json(text);
    level->done = 0;
    level->outer_frames = m->frames.len;
    level->in_json = false;
    level->has_layout = !m->unmasks && m->stage == HIPPO_FIRST_PASS && may_have_layout(text, m->nesting > 0);
    if (level->has_layout) level->table = (hippo_table){.searched = text.data};
}

/* Puts a JSON value's revised text, as a string, in the level above. */
static void close_value(hippo_masking *m, hippo_level *level) {
    if (!finish(m, &level->revision)) return;
    hippo_str token = level->token;
    hippo_json_write_string(hippo_revision_cut(&level[-1].revision, token.data, token.data + token.len),
                            hippo_buf_str(&level->revised));
}

/* A placeholder that stands for a number turns back into one, without the quotes that it was given. */
static bool restore_number(hippo_masking *m, hippo_level *level, hippo_str token, hippo_str value) {
    const hippo_placeholder *entry =
        m->mode == HIPPO_RESTORE_EXACT ? hippo_vault_find_name(m->options->vault, value) : NULL;
    if (!entry || (entry->flags & (HIPPO_VALUE_NUMBER | HIPPO_VALUE_GONE)) != HIPPO_VALUE_NUMBER) return false;
    hippo_str number = entry->by_value.key;
    hippo_buf_add(hippo_revision_cut(&level->revision, token.data, token.data + token.len), number.data, number.len);
    return true;
}

/* Treats a value that stands as `token` in the JSON, or opens a level for it. */
static void visit_scalar(hippo_masking *m, hippo_level *level, hippo_str token, hippo_str value, hippo_field *field) {
    hippo_level *inner = level + 1;
    if (m->unmasks && (token.data[0] != '"' || restore_number(m, level, token, value))) return;
    inner->token = token;
    inner->flags = token.data[0] == '"' ? 0 : HIPPO_VALUE_NUMBER;
    inner->revision = revision_of(value, &inner->revised);
    if (hippo_mask_by_name(m, &inner->revision, field, inner->flags)) {
        m->work += value.len * ITEM_WORK;
        close_value(m, inner);
        return;
    }
    m->nesting++;
    open_level(m, inner, field);
}

static hippo_str decode(hippo_masking *m, hippo_level *level, hippo_json_string string) {
    if (string.plain) return string.raw;
    hippo_buf_clear(&level->decoded);
    hippo_json_unescape(&level->decoded, string);
    m->failed |= level->decoded.failed;
    return hippo_buf_str(&level->decoded);
}

static hippo_str quoted(hippo_json_string string) {
    return (hippo_str){string.raw.data - 1, string.raw.len + 2};
}

/* Among very many names, one that means nothing to the classifier or the detectors is taken for data. */
static bool is_data(const hippo_mask_options *options, const hippo_field *parent, hippo_str name) {
    if (!hippo_names_field(name)) return true;
    if (options->fields->members.count < HIPPO_MANY_FIELDS || parent->policy.strategy) return false;
    if (options->classify && (!options->stems || hippo_stems_may_match(options->stems, name))) return false;
    return !hippo_fields_cue(parent, name).all && !hippo_names_secret(name.data, name.len);
}

/* A key can be an address too. Returns whether it changed. */
static bool treat_key(hippo_masking *m, hippo_level *level, hippo_json_string key, hippo_str name,
                      hippo_field *parent) {
    if (m->unmasks && !memchr(name.data, '<', name.len)) return false; /* PHONE_1 is a usual name for a field */
    hippo_level *inner = level + 1;
    inner->token = quoted(key);
    inner->revision = revision_of(name, &inner->revised);
    for (size_t at = 0; at < name.len;) at = treat_prose(m, &inner->revision, name, at, parent, 0);
    close_value(m, inner);
    return inner->revision.changed;
}

/* Treats a key, and returns its field. Keys that are data share the field "*". */
static hippo_field *enter_member(hippo_masking *m, hippo_level *level, const frame *object, hippo_json_string key) {
    const hippo_mask_options *options = m->options;
    hippo_field *parent = object->field, *expected = *object->expected;
    hippo_str name = decode(m, level, key);
    if (m->unmasks) {
        treat_key(m, level, key, name, parent);
        return parent;
    }
    hippo_field *field =
        expected && hippo_str_equal(expected->name, name) ? expected : hippo_fields_find(options->fields, parent, name);
    bool may_be_value = !field || options->vault->literals || (options->known && options->known->literals);
    if (may_be_value && parent->policy.strategy != HIPPO_STRATEGY_ALLOW && treat_key(m, level, key, name, parent) &&
        !field)
        name = HIPPO_STR("*");
    if (field) return field;
    if (m->stage == HIPPO_SECOND_PASS && memchr(name.data, '<', name.len)) name = HIPPO_STR("*");
    if (!options->exact_names) {
        name = hippo_fields_generalize(options->fields, name);
        if (is_data(options, parent, name)) name = HIPPO_STR("*");
    }
    if ((field = hippo_fields_find(options->fields, parent, name))) return field;
    return hippo_fields_add(options->fields, parent, name, options->classify, options->context);
}

static void open_frame(hippo_masking *m, frame opened) {
    hippo_buf_add(&m->frames, &opened, sizeof opened);
    m->failed |= m->frames.failed || !opened.field;
}

/* Reads the next JSON value, or just its opening bracket. */
static void visit(hippo_masking *m, hippo_level *level, hippo_field *field) {
    hippo_json_reader *reader = &level->reader;
    hippo_json_kind kind = hippo_json_peek(reader);
    bool allowed = field->policy.strategy == HIPPO_STRATEGY_ALLOW;
    hippo_json_string string;
    if (kind == HIPPO_JSON_OBJECT) {
        if (hippo_json_enter_object(reader)) open_frame(m, (frame){.field = field, .expected = &field->first});
    } else if (kind == HIPPO_JSON_ARRAY) {
        if (hippo_json_enter_array(reader))
            open_frame(m, (frame){.field = hippo_fields_items(m->options->fields, field)});
    } else if (kind == HIPPO_JSON_STRING) {
        if (!hippo_json_read_string(reader, &string) || allowed || (!string.raw.len && field->policy.guessed)) return;
        visit_scalar(m, level, quoted(string), decode(m, level, string), field);
    } else {
        hippo_str token = hippo_json_skip(reader);
        if (!reader->problem && !allowed && kind != HIPPO_JSON_NULL && hippo_mask_suspects(field, kind, token))
            visit_scalar(m, level, token, token, field);
    }
}

static bool is_word(hippo_str name, const char *word) {
    hippo_scan scan = {.text = (const unsigned char *)name.data, .length = name.len};
    return name.len == strlen(word) && scan_has(&scan, 0, word);
}

/* In {"name": "DB_PASSWORD", "value": "..."}, the value belongs to the field that the member before it names. */
static hippo_field *pair_field(hippo_masking *m, const hippo_level *level, frame *object, hippo_field *member) {
    if (is_word(member->name, "name") || is_word(member->name, "key")) {
        hippo_json_reader ahead = level->reader;
        hippo_json_string label;
        if (hippo_json_peek(&ahead) == HIPPO_JSON_STRING && hippo_json_read_string(&ahead, &label))
            object->label = label.raw;
    } else if (object->label.len && !member->policy.strategy && is_word(member->name, "value")) {
        hippo_field *named = hippo_mask_named_field(m, object->field, object->label);
        return named ? named : member;
    }
    return member;
}

/* In {"columns": ["id", "pay"], "rows": [[1, 900]]} and in [["id", "pay"], [1, 900]], a list names the items of others.
 * This gives the frame of the list that has just been entered, at `start`, its part in that. */
static void follow_headings(frame *list, const hippo_level *level, const char *start) {
    frame *outer = list - 1;
    hippo_str name = list->field->parent->name;
    bool is_first = !outer->expected && outer->count == 1 && !outer->headings.len;
    if (is_first || is_word(name, "columns") || is_word(name, "headers") || is_word(name, "fields")) {
        const char *item = skip_space(start + 1, level->reader.end);
        if (item < level->reader.end && *item == '"')
            outer->headings = (hippo_str){start, (size_t)(level->reader.end - start)};
    } else if (outer->expected) {
        list->headings = outer->headings;
    } else if (outer->headings.len) {
        list->names = hippo_json_reader_of(outer->headings);
        list->is_row = hippo_json_enter_array(&list->names);
    }
}

static hippo_field *column_field(hippo_masking *m, frame *row) {
    hippo_json_string name;
    row->is_row = hippo_json_next_item(&row->names) && hippo_json_peek(&row->names) == HIPPO_JSON_STRING &&
                  hippo_json_read_string(&row->names, &name);
    hippo_field *named = row->is_row ? hippo_mask_named_field(m, row->field, name.raw) : NULL;
    return named ? named : row->field;
}

/* Moves on by one member or item of the innermost object or list, or closes it. */
static void step_json(hippo_masking *m, hippo_level *level) {
    frame *open = (frame *)(void *)(m->frames.data + m->frames.len) - 1;
    hippo_json_string key;
    m->work += ITEM_WORK;
    if (open->expected ? !hippo_json_next_key(&level->reader, &key) : !hippo_json_next_item(&level->reader)) {
        if (open->count > m->result->longest_list && !m->nesting) m->result->longest_list = open->count;
        m->frames.len -= sizeof *open;
        return;
    }
    hippo_field *field = open->field;
    if (open->expected) {
        level->sound = key.raw.data - 1;
        if (!(field = enter_member(m, level, open, key))) {
            m->failed = true;
            return;
        }
        *open->expected = field;
        open->expected = &field->next;
        if (field->name.len <= 5 && !m->unmasks && m->stage == HIPPO_FIRST_PASS)
            field = pair_field(m, level, open, field);
    } else {
        level->sound = level->reader.at;
        open->count++;
        if (open->is_row) field = column_field(m, open);
    }
    size_t depth = m->frames.len;
    const char *start = level->reader.at;
    visit(m, level, field);
    if (m->frames.len == depth || m->failed || m->unmasks || m->stage != HIPPO_FIRST_PASS) return;
    frame *inner = (frame *)(void *)(m->frames.data + depth);
    if (!inner->expected) follow_headings(inner, level, skip_space(start, level->reader.end));
}

/* Moves on by a part of a stretch of prose, or into the JSON after it. False at the end of the level's text. */
static bool step_prose(hippo_masking *m, hippo_level *level) {
    const char *end = level->revision.text.data + level->revision.text.len;
    if (level->in_json) { /* what follows the last sound member of broken JSON is read as prose */
        level->prose = level->reader.problem ? level->sound : level->reader.at;
        if (level->prose < level->revision.copied) level->prose = level->revision.copied;
        level->json = hippo_mask_find_object(level->prose, end);
        level->done = 0;
        level->in_json = false;
        if (level->has_layout && level->table.is_interrupted) level->table.row = level->prose;
        level->table.is_interrupted = false;
    }
    hippo_str prose = {level->prose, (size_t)(level->json - level->prose)};
    size_t from = level->done;
    const char *row = level->has_layout ? hippo_mask_find_row(m, level, prose.data + from) : NULL;
    if (row == prose.data + from) {
        level->done = (size_t)(hippo_mask_row(m, level, row) - prose.data);
        prose.len = (size_t)(level->json - prose.data);
    } else if (from < prose.len) {
        hippo_str before = {prose.data, row ? (size_t)(row - prose.data) : prose.len};
        hippo_str value;
        hippo_field *named = level->has_layout && m->options->classify
                                 ? hippo_mask_find_labelled(m, level->field, before, from, &value)
                                 : NULL;
        if (named) before.len = (size_t)(value.data - prose.data);
        if (from < before.len) level->done = treat_prose(m, &level->revision, before, from, level->field, level->flags);
        if (named && level->done == before.len) {
            hippo_mask_cell(m, &level->revision, value, named);
            level->done += value.len;
        }
    }
    m->work += level->done - from + ITEM_WORK;
    if (level->done < prose.len) return true;
    if (level->json == end) return false;
    level->reader = hippo_json_reader_of((hippo_str){level->json, (size_t)(end - level->json)});
    level->sound = level->json + 1;
    level->in_json = true;
    visit(m, level, level->field);
    return true;
}

static void begin_pass(hippo_masking *m, hippo_str text) {
    m->levels->revision = revision_of(text, &m->result->text);
    open_level(m, m->levels, &m->options->fields->root);
}

/* A value that is first known by its field or its cue may also stand earlier in the text. This looks for one in a part
 * of the masked text, and starts the second pass if it finds one, or finds an escape that could hide one.
 * That pass reads the masked text, for literals alone. */
static void step_review(hippo_masking *m) {
    hippo_str masked = hippo_buf_str(&m->result->text);
    size_t left = masked.len - m->reviewed, reach = REVIEW_BYTES + HIPPO_LITERAL_MAX;
    hippo_str part = {masked.data + m->reviewed, left < reach ? left : reach};
    m->spans.count = 0;
    hippo_vault_find_literals(m->options->vault, part, HIPPO_FOUND_LITERAL, &m->spans);
    bool may_hide = memmem(part.data, part.len, "\\u", 2) || (m->may_be_escaped && memchr(part.data, '\\', part.len));
    m->reviewed += REVIEW_BYTES;
    m->work += REVIEW_BYTES / 2;
    if (m->spans.count || may_hide) {
        m->stage = HIPPO_SECOND_PASS;
        m->first_result = m->result->text;
        m->result->text = (hippo_buf){0};
        begin_pass(m, masked);
    } else if (left <= reach) {
        m->stage = HIPPO_FINISHED;
    }
}

hippo_masking *hippo_masking_new(const hippo_mask_options *options, hippo_str text, hippo_mask_result *result) {
    hippo_masking *m = calloc(1, sizeof *m);
    if (!m) return NULL;
    m->options = options;
    m->result = result;
    m->literal_count = options->vault->literal_count;
    /* One huge result must not use up the placeholders that the rest of the conversation needs. */
    m->vault_limit = text.len > BULK_BYTES ? HIPPO_VAULT_MAX / 10 * 9 : HIPPO_VAULT_MAX;
    result->longest_list = 0;
    hippo_fields_restart(options->fields);
    begin_pass(m, text);
    return m;
}

hippo_masking_state hippo_masking_step(hippo_masking *m, size_t budget) {
    for (m->work = 0; !m->failed && !m->spans.failed && !m->inner_spans.failed;) {
        if (m->stage == HIPPO_FINISHED) return HIPPO_MASKING_DONE;
        if (m->work > budget) return HIPPO_MASKING_PAUSED;
        hippo_level *level = &m->levels[m->nesting];
        if (m->stage == HIPPO_REVIEW) {
            step_review(m);
        } else if (m->frames.len > level->outer_frames) {
            step_json(m, level);
        } else if (step_prose(m, level)) {
            continue;
        } else if (m->nesting) {
            if (!level->revision.changed) hippo_mask_contact(m, &level->revision, level->field, level->flags);
            close_value(m, level);
            m->nesting--;
        } else if (m->stage == HIPPO_SECOND_PASS) {
            if (!finish(m, &level->revision)) {
                hippo_buf_free(&m->result->text);
                m->result->text = m->first_result;
                m->first_result = (hippo_buf){0};
            }
            m->stage = HIPPO_FINISHED;
        } else {
            m->result->changed = finish(m, &level->revision);
            bool learnt = m->result->changed && m->options->vault->literal_count > m->literal_count;
            m->stage = learnt ? HIPPO_REVIEW : HIPPO_FINISHED;
        }
    }
    return HIPPO_MASKING_FAILED;
}

void hippo_masking_free(hippo_masking *m) {
    if (!m) return;
    for (size_t i = 0; i < sizeof m->levels / sizeof *m->levels; i++) {
        hippo_buf_free(&m->levels[i].decoded);
        hippo_buf_free(&m->levels[i].revised);
    }
    hippo_spans_free(&m->spans);
    hippo_spans_free(&m->inner_spans);
    hippo_buf_free(&m->first_result);
    hippo_buf_free(&m->frames);
    hippo_buf_free(&m->scratch);
    free(m);
}

bool hippo_unmask(hippo_vault *vault, hippo_str text, hippo_restore mode, hippo_mask_result *result) {
    hippo_fields fields = {0};
    hippo_mask_options options = {.vault = vault, .fields = &fields};
    hippo_masking *m = hippo_masking_new(&options, text, result);
    if (!m) return false;
    m->unmasks = true;
    m->mode = mode;
    bool done = hippo_masking_step(m, SIZE_MAX) == HIPPO_MASKING_DONE;
    hippo_masking_free(m);
    hippo_fields_free(&fields);
    return done;
}
