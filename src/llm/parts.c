/* Gathering fragments into the parts of a reply. */
#include "base/text.h"
#include "llm/dialect.h"

#include <stdlib.h>

enum { MAX_PARTS = 4096, MAX_KEPT_BYTES = 32 << 20, ESCAPE_BYTES = 6 };

void hippo_llm_fail(hippo_llm_decoder *decoder, hippo_llm_failure failure, hippo_str problem) {
    if (decoder->failure) return;
    decoder->failure = failure;
    decoder->ended = true;
    hippo_buf_add(&decoder->problem, problem.data, problem.len);
}

void hippo_llm_too_large(hippo_llm_decoder *decoder) {
    hippo_llm_fail(decoder, HIPPO_LLM_UNREADABLE, HIPPO_STR("the reply is too large to hold"));
}

static void account(hippo_llm_decoder *decoder, const hippo_buf *buf, size_t bytes) {
    decoder->kept_bytes += bytes;
    if (buf->failed || decoder->kept_bytes > MAX_KEPT_BYTES) hippo_llm_too_large(decoder);
}

hippo_llm_part *hippo_llm_add_part(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index) {
    size_t count = decoder->part_count;
    if ((count & (count - 1)) == 0) { /* the array is full at each power of two */
        size_t room = count ? 2 * count : 1;
        hippo_llm_part *parts = room <= MAX_PARTS ? realloc(decoder->parts, room * sizeof *parts) : NULL;
        if (!parts) {
            hippo_llm_too_large(decoder);
            return NULL;
        }
        decoder->parts = parts;
    }
    decoder->parts[count] = (hippo_llm_part){.kind = kind, .index = index};
    return &decoder->parts[decoder->part_count++];
}

hippo_llm_part *hippo_llm_find_part(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index) {
    for (size_t i = decoder->part_count; i-- > 0;) {
        if (decoder->parts[i].kind == kind && decoder->parts[i].index == index) return &decoder->parts[i];
    }
    return NULL;
}

hippo_llm_part *hippo_llm_find_or_add_part(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index) {
    hippo_llm_part *part = hippo_llm_find_part(decoder, kind, index);
    return part ? part : hippo_llm_add_part(decoder, kind, index);
}

void hippo_llm_keep_text(hippo_llm_decoder *decoder, hippo_buf *buf, hippo_str value) {
    if (!hippo_llm_has_text(value)) return;
    hippo_json_reader reader = hippo_json_reader_of(value);
    hippo_json_read_text(&reader, buf);
    account(decoder, buf, value.len);
}

void hippo_llm_keep_json(hippo_llm_decoder *decoder, hippo_buf *buf, hippo_str json) {
    hippo_utf8_repair(buf, json);
    account(decoder, buf, json.len);
}

/* Whether a string as written ends in the escape of a high surrogate. */
static bool ends_in_half(hippo_str raw) {
    if (raw.len < ESCAPE_BYTES) return false;
    size_t at = raw.len - ESCAPE_BYTES, backslashes = 0;
    const char *escape = raw.data + at;
    if (escape[1] != 'u' || (escape[2] | 0x20) != 'd' || !strchr("89abAB", escape[3])) return false;
    while (backslashes <= at && raw.data[at - backslashes] == '\\') backslashes++;
    return backslashes % 2 == 1;
}

/* Servers that cut text by UTF-16 units may split one character over two events. */
static void append_halves(hippo_llm_part *part, hippo_str raw) {
    hippo_buf joined = {0};
    if (part->held[0]) hippo_buf_add(&joined, part->held, ESCAPE_BYTES);
    part->held[0] = 0;
    if (ends_in_half(raw)) {
        raw.len -= ESCAPE_BYTES;
        memcpy(part->held, raw.data + raw.len, ESCAPE_BYTES);
    }
    hippo_buf_add(&joined, raw.data, raw.len);
    hippo_json_unescape(&part->text, (hippo_json_string){.raw = hippo_buf_str(&joined)});
    part->text.failed |= joined.failed;
    hippo_buf_free(&joined);
}

void hippo_llm_append(hippo_llm_decoder *decoder, hippo_llm_part *part, hippo_str value) {
    hippo_json_string string;
    if (!part || !hippo_llm_has_text(value)) return;
    hippo_json_reader reader = hippo_json_reader_of(value);
    if (!hippo_json_read_string(&reader, &string)) return;
    size_t from = part->text.len;
    if (part->held[0] || ends_in_half(string.raw)) {
        append_halves(part, string.raw);
    } else {
        hippo_json_unescape(&part->text, string);
    }
    account(decoder, &part->text, value.len);
    if (decoder->failure || part->kind == HIPPO_LLM_CALL || part->text.len == from) return;
    hippo_str delta = {part->text.data + from, part->text.len - from};
    decoder->markup.parsed |= part->kind == HIPPO_LLM_THINKING;
    if (decoder->markup.state && part->kind == HIPPO_LLM_TEXT) {
        part->text.len = from;
        if (!hippo_markup_feed(&decoder->markup, delta, false)) hippo_llm_too_large(decoder);
    } else if (decoder->on_delta) {
        decoder->on_delta(part->kind, delta, decoder->data);
    }
}

void hippo_llm_say(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index, hippo_str value) {
    if (hippo_llm_has_text(value)) hippo_llm_append(decoder, hippo_llm_find_or_add_part(decoder, kind, index), value);
}

static bool is_object(hippo_str text) {
    hippo_json_reader reader = hippo_json_reader_of(text);
    bool closed = text.len > 0 && text.data[text.len - 1] == '}'; /* spares most fragments a scan of all before */
    return closed && hippo_json_peek(&reader) == HIPPO_JSON_OBJECT && hippo_json_valid(text);
}

/* The call that a fragment continues. Some servers give every call index 0, or no index, or one id. So a new id
 * starts a new call, and so does a name that comes with arguments after those before are whole. */
static hippo_llm_part *continued_call(hippo_llm_decoder *decoder, int64_t index, hippo_str id, bool opens) {
    for (size_t i = decoder->part_count; i-- > 0;) {
        hippo_llm_part *call = &decoder->parts[i];
        if (call->kind != HIPPO_LLM_CALL || (index >= 0 && call->index != index)) continue;
        if (hippo_llm_has_text(id) && call->id.len > 0 && !hippo_llm_same(id, &call->id)) continue;
        return opens && call->name.len > 0 && is_object(hippo_buf_str(&call->text)) ? NULL : call;
    }
    return NULL;
}

static void take_call(hippo_llm_decoder *decoder, hippo_str fragment, int64_t index, bool whole) {
    HIPPO_LLM_FIELDS(v, fragment, index, id, function, extra_content);
    HIPPO_LLM_FIELDS(function, v.function, name, arguments);
    hippo_llm_count(v.index, &index);
    hippo_str arguments = function.arguments;
    bool named = hippo_llm_has_text(function.name), argued = arguments.len > 0 && !HIPPO_LLM_IS(arguments, "");

    hippo_llm_part *call = whole ? NULL : continued_call(decoder, index, v.id, named && argued);
    /* LM Studio gives each fragment a new id, so one with no name continues the last call whatever its id. */
    if (!call && !whole && !named) call = continued_call(decoder, index, HIPPO_STR(""), false);
    if (call && named && call->name.len > 0 && !hippo_llm_same(function.name, &call->name)) call = NULL;
    if (!call && (named || argued || hippo_llm_has_text(v.id))) {
        call = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, index);
    }
    if (!call) return;
    if (call->id.len == 0) hippo_llm_keep_text(decoder, &call->id, v.id);
    if (call->name.len == 0) hippo_llm_keep_text(decoder, &call->name, function.name);
    if (call->tag.len == 0) hippo_llm_keep_json(decoder, &call->tag, v.extra_content);
    if (argued && arguments.data[0] != '"') {
        hippo_llm_keep_json(decoder, &call->text, arguments);
    } else {
        hippo_llm_append(decoder, call, arguments);
    }
}

void hippo_llm_take_call(hippo_llm_decoder *decoder, hippo_str call, int64_t index) {
    take_call(decoder, call, index, false);
}

void hippo_llm_take_whole_call(hippo_llm_decoder *decoder, hippo_str call) {
    take_call(decoder, call, -1, true);
}

bool hippo_llm_call_arguments(const hippo_llm_decoder *decoder, const hippo_llm_part *call, hippo_str *out) {
    hippo_str text = hippo_buf_str(&call->text);
    hippo_json_reader reader = hippo_json_reader_of(text);
    hippo_json_kind kind = hippo_json_peek(&reader);
    const char *end = reader.end;
    *out = HIPPO_STR("{}");
    if (reader.at != end) {
        hippo_json_skip(&reader);
        bool valid = hippo_json_finish(&reader, NULL) == HIPPO_OK;
        bool cut = !valid && (reader.at == end || decoder->finish != HIPPO_LLM_STOP);
        if (!cut && !(valid && kind == HIPPO_JSON_NULL)) *out = text;
        return !cut;
    }
    /* No arguments is a whole call, unless the reply was stopped before they could begin. */
    for (const hippo_llm_part *later = call + 1; later < decoder->parts + decoder->part_count; later++) {
        if (later->kind == HIPPO_LLM_CALL) return true;
    }
    return decoder->finish == HIPPO_LLM_STOP;
}
