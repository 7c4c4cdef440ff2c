/* Anthropic Messages. */
#include "llm/dialect.h"

static void add_thinking(hippo_llm_decoder *decoder, int64_t index, hippo_str text, hippo_str signature) {
    hippo_llm_part *part = hippo_llm_find_or_add_part(decoder, HIPPO_LLM_THINKING, index);
    hippo_llm_append(decoder, part, text);
    if (part) hippo_llm_keep_text(decoder, &part->tag, signature);
}

static void take_block(hippo_llm_decoder *decoder, hippo_str block, int64_t index) {
    HIPPO_LLM_FIELDS(v, block, type, text, thinking, signature, id, name, input);
    if (HIPPO_LLM_IS(v.type, "text")) {
        hippo_llm_say(decoder, HIPPO_LLM_TEXT, index, v.text);
    } else if (HIPPO_LLM_IS(v.type, "thinking")) {
        add_thinking(decoder, index, v.thinking, v.signature);
    } else if (HIPPO_LLM_IS(v.type, "redacted_thinking")) {
        hippo_llm_part *part = hippo_llm_add_part(decoder, HIPPO_LLM_OPAQUE, index);
        if (part) hippo_llm_keep_json(decoder, &part->text, block);
    } else if (HIPPO_LLM_IS(v.type, "tool_use")) {
        hippo_llm_part *call = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, index);
        if (!call) return;
        hippo_llm_keep_text(decoder, &call->id, v.id);
        hippo_llm_keep_text(decoder, &call->name, v.name);
        /* In a stream, an empty input only stands in for the fragments to come. */
        hippo_json_reader reader = hippo_json_reader_of(v.input);
        hippo_json_string key;
        if (hippo_json_enter_object(&reader) && hippo_json_next_key(&reader, &key)) {
            hippo_llm_keep_json(decoder, &call->text, v.input);
        }
    }
}

static void take_whole_block(hippo_llm_decoder *decoder, hippo_str block) {
    take_block(decoder, block, (int64_t)decoder->part_count);
}

static void take_delta(hippo_llm_decoder *decoder, hippo_str delta, int64_t index) {
    HIPPO_LLM_FIELDS(v, delta, text, partial_json, thinking, signature);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, index, v.text);
    if (v.thinking.len > 0 || v.signature.len > 0) add_thinking(decoder, index, v.thinking, v.signature);
    if (v.partial_json.len > 0) {
        hippo_llm_append(decoder, hippo_llm_find_part(decoder, HIPPO_LLM_CALL, index), v.partial_json);
    }
}

static void take_usage(hippo_llm_decoder *decoder, hippo_str counts) {
    HIPPO_LLM_FIELDS(v, counts, input_tokens, output_tokens, cache_read_input_tokens, cache_creation_input_tokens);
    hippo_llm_usage *usage = &decoder->usage;
    hippo_llm_count(v.input_tokens, &decoder->uncached);
    hippo_llm_count(v.output_tokens, &usage->output);
    hippo_llm_count(v.cache_read_input_tokens, &usage->cached);
    hippo_llm_count(v.cache_creation_input_tokens, &usage->cache_write);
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

/* Takes a reply that was not streamed. If the output limit cut its last call, the arguments still look like whole JSON,
 * so they are dropped and the call does not run. */
static void take_whole(hippo_llm_decoder *decoder, hippo_str message) {
    hippo_llm_each(decoder, hippo_llm_member(message, "content"), take_whole_block);
    take_stop(decoder, message);
    hippo_llm_part *last = decoder->part_count ? &decoder->parts[decoder->part_count - 1] : NULL;
    if (last && last->kind == HIPPO_LLM_CALL && decoder->finish == HIPPO_LLM_LENGTH) last->text.len = 0;
    decoder->ended = true;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    HIPPO_LLM_FIELDS(v, json, type, index, delta, content_block, message, usage, error);
    int64_t index = 0;
    if (!v.sound) return false;
    hippo_llm_count(v.index, &index);
    if (HIPPO_LLM_IS(v.type, "content_block_delta")) {
        take_delta(decoder, v.delta, index);
    } else if (HIPPO_LLM_IS(v.type, "content_block_start")) {
        take_block(decoder, v.content_block, index);
    } else if (HIPPO_LLM_IS(v.type, "message_start")) {
        take_usage(decoder, hippo_llm_member(v.message, "usage"));
    } else if (HIPPO_LLM_IS(v.type, "message_delta")) {
        take_stop(decoder, v.delta);
        take_usage(decoder, v.usage);
    } else if (HIPPO_LLM_IS(v.type, "message_stop")) {
        decoder->ended = true;
    } else if (HIPPO_LLM_IS(v.type, "message")) {
        take_whole(decoder, json);
        take_usage(decoder, v.usage);
    } else if (v.error.len > 0) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    }
    return true;
}

const hippo_llm_dialect hippo_llm_anthropic = {.name = "anthropic", .take = take};
