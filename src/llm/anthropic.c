/* Anthropic Messages. */
#include "llm/dialect.h"

static void add_thinking(hippo_llm_decoder *decoder, int64_t index, hippo_str text, hippo_str signature) {
    hippo_llm_part *part = hippo_llm_find_or_add_part(decoder, HIPPO_LLM_THINKING, index);
    hippo_llm_append(decoder, part, text);
    if (part) hippo_llm_keep_text(decoder, &part->tag, signature);
}

static void take_block(hippo_llm_decoder *decoder, hippo_str block, int64_t index) {
    enum { TYPE, TEXT, THINKING, SIGNATURE, ID, NAME, INPUT };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("type"),      HIPPO_LLM_KEY("text"), HIPPO_LLM_KEY("thinking"),
                                     HIPPO_LLM_KEY("signature"), HIPPO_LLM_KEY("id"),   HIPPO_LLM_KEY("name"),
                                     HIPPO_LLM_KEY("input")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(block, KEYS, v)) return;
    if (HIPPO_LLM_IS(v[TYPE], "text")) {
        hippo_llm_say(decoder, HIPPO_LLM_TEXT, index, v[TEXT]);
    } else if (HIPPO_LLM_IS(v[TYPE], "thinking")) {
        add_thinking(decoder, index, v[THINKING], v[SIGNATURE]);
    } else if (HIPPO_LLM_IS(v[TYPE], "redacted_thinking")) {
        hippo_llm_part *part = hippo_llm_add_part(decoder, HIPPO_LLM_OPAQUE, index);
        if (part) hippo_llm_keep_json(decoder, &part->text, block);
    } else if (HIPPO_LLM_IS(v[TYPE], "tool_use")) {
        hippo_llm_part *call = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, index);
        if (!call) return;
        hippo_llm_keep_text(decoder, &call->id, v[ID]);
        hippo_llm_keep_text(decoder, &call->name, v[NAME]);
        /* In a stream, an empty input only stands in for the fragments to come. */
        hippo_json_reader reader = hippo_json_reader_of(v[INPUT]);
        hippo_json_string key;
        if (hippo_json_enter_object(&reader) && hippo_json_next_key(&reader, &key)) {
            hippo_llm_keep_json(decoder, &call->text, v[INPUT]);
        }
    }
}

static void take_whole_block(hippo_llm_decoder *decoder, hippo_str block) {
    take_block(decoder, block, (int64_t)decoder->part_count);
}

static void take_delta(hippo_llm_decoder *decoder, hippo_str delta, int64_t index) {
    enum { TEXT, ARGUMENTS, THINKING, SIGNATURE };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("text"), HIPPO_LLM_KEY("partial_json"), HIPPO_LLM_KEY("thinking"),
                                     HIPPO_LLM_KEY("signature")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(delta, KEYS, v)) return;
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, index, v[TEXT]);
    if (v[THINKING].len > 0 || v[SIGNATURE].len > 0) add_thinking(decoder, index, v[THINKING], v[SIGNATURE]);
    if (v[ARGUMENTS].len > 0) {
        hippo_llm_append(decoder, hippo_llm_find_part(decoder, HIPPO_LLM_CALL, index), v[ARGUMENTS]);
    }
}

static void take_usage(hippo_llm_decoder *decoder, hippo_str counts) {
    enum { INPUT, OUTPUT, READ, WRITTEN };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("input_tokens"), HIPPO_LLM_KEY("output_tokens"),
                                     HIPPO_LLM_KEY("cache_read_input_tokens"),
                                     HIPPO_LLM_KEY("cache_creation_input_tokens")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    hippo_llm_usage *usage = &decoder->usage;
    if (!HIPPO_LLM_PICK(counts, KEYS, v)) return;
    hippo_llm_count(v[INPUT], &decoder->uncached);
    hippo_llm_count(v[OUTPUT], &usage->output);
    hippo_llm_count(v[READ], &usage->cached);
    hippo_llm_count(v[WRITTEN], &usage->cache_write);
    usage->input = decoder->uncached + usage->cached + usage->cache_write;
}

static void take_stop(hippo_llm_decoder *decoder, hippo_str holder) {
    hippo_str reason = hippo_llm_member(holder, "stop_reason");
    if (HIPPO_LLM_IS(reason, "max_tokens") || HIPPO_LLM_IS(reason, "model_context_window_exceeded")) {
        decoder->finish = HIPPO_LLM_LENGTH;
    } else if (HIPPO_LLM_IS(reason, "refusal")) {
        decoder->finish = HIPPO_LLM_REFUSAL;
    }
}

/* Argument fragments of a call that the limit cut are never whole JSON, but a whole reply holds what had been parsed.
 */
static void take_whole(hippo_llm_decoder *decoder, hippo_str message) {
    hippo_llm_each(decoder, hippo_llm_member(message, "content"), take_whole_block);
    take_stop(decoder, message);
    hippo_llm_part *last = decoder->part_count ? &decoder->parts[decoder->part_count - 1] : NULL;
    if (last && last->kind == HIPPO_LLM_CALL && decoder->finish == HIPPO_LLM_LENGTH) last->text.len = 0;
    decoder->ended = true;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    enum { TYPE, INDEX, DELTA, BLOCK, MESSAGE, USAGE, ERROR };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("type"),          HIPPO_LLM_KEY("index"),   HIPPO_LLM_KEY("delta"),
                                     HIPPO_LLM_KEY("content_block"), HIPPO_LLM_KEY("message"), HIPPO_LLM_KEY("usage"),
                                     HIPPO_LLM_KEY("error")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    int64_t index = 0;
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return false;
    hippo_llm_count(v[INDEX], &index);
    if (HIPPO_LLM_IS(v[TYPE], "content_block_delta")) {
        take_delta(decoder, v[DELTA], index);
    } else if (HIPPO_LLM_IS(v[TYPE], "content_block_start")) {
        take_block(decoder, v[BLOCK], index);
    } else if (HIPPO_LLM_IS(v[TYPE], "message_start")) {
        take_usage(decoder, hippo_llm_member(v[MESSAGE], "usage"));
    } else if (HIPPO_LLM_IS(v[TYPE], "message_delta")) {
        take_stop(decoder, v[DELTA]);
        take_usage(decoder, v[USAGE]);
    } else if (HIPPO_LLM_IS(v[TYPE], "message_stop")) {
        decoder->ended = true;
    } else if (HIPPO_LLM_IS(v[TYPE], "message")) {
        take_whole(decoder, json);
        take_usage(decoder, v[USAGE]);
    } else if (v[ERROR].len > 0) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    }
    return true;
}

const hippo_llm_dialect hippo_llm_anthropic = {.name = "anthropic", .take = take};
