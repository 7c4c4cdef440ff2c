/* OpenAI Chat Completions and its variants. */
#include "llm/dialect.h"

static void take_thinking_chunk(hippo_llm_decoder *decoder, hippo_str chunk) {
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, hippo_llm_member(chunk, "text"));
}

/* Mistral's content is a list while the model thinks. */
static void take_content_chunk(hippo_llm_decoder *decoder, hippo_str chunk) {
    hippo_llm_each(decoder, hippo_llm_member(chunk, "thinking"), take_thinking_chunk);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, hippo_llm_member(chunk, "text"));
}

/* OpenRouter's fragments are kept with commas between them, and merged when the reply is whole. */
static void take_detail(hippo_llm_decoder *decoder, hippo_str detail) {
    if (detail.len == 0 || detail.data[0] != '{') return;
    hippo_llm_part *part = hippo_llm_find_or_add_part(decoder, HIPPO_LLM_OPAQUE, 0);
    if (!part) return;
    hippo_json_write_comma(&part->text);
    hippo_llm_keep_json(decoder, &part->text, detail);
}

static void take_call_fragment(hippo_llm_decoder *decoder, hippo_str fragment) {
    hippo_llm_take_call(decoder, fragment, -1);
}

static void take_message(hippo_llm_decoder *decoder, hippo_str message, bool whole) {
    HIPPO_LLM_FIELDS(v, message, content, tool_calls, refusal, reasoning, reasoning_content, reasoning_details);
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, hippo_llm_has_text(v.reasoning) ? v.reasoning : v.reasoning_content);
    hippo_llm_each(decoder, v.reasoning_details, take_detail);
    if (v.content.data[0] == '[') hippo_llm_each(decoder, v.content, take_content_chunk);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v.content);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v.refusal);
    decoder->refused |= hippo_llm_has_text(v.refusal);
    hippo_llm_each(decoder, v.tool_calls, whole ? hippo_llm_take_whole_call : take_call_fragment);
}

static void take_choice(hippo_llm_decoder *decoder, hippo_str choice) {
    HIPPO_LLM_FIELDS(v, choice, delta, message, finish_reason, error);
    bool whole = v.delta.len == 0 && v.message.len > 0;
    take_message(decoder, whole ? v.message : v.delta, whole);
    hippo_str reason = v.finish_reason;
    decoder->complete |= whole || hippo_llm_has_text(reason);
    if (HIPPO_LLM_IS(reason, "length") || HIPPO_LLM_IS(reason, "model_length")) decoder->finish = HIPPO_LLM_LENGTH;
    if (HIPPO_LLM_IS(reason, "content_filter")) decoder->finish = HIPPO_LLM_REFUSAL;
    if (v.error.len > 0 || HIPPO_LLM_IS(reason, "error") || HIPPO_LLM_IS(reason, "insufficient_system_resource")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, choice);
    }
}

static void take_usage(hippo_llm_decoder *decoder, hippo_str usage) {
    HIPPO_LLM_FIELDS(v, usage, prompt_tokens, completion_tokens, prompt_tokens_details, completion_tokens_details,
                     cost);
    hippo_llm_count(v.prompt_tokens, &decoder->usage.input);
    hippo_llm_count(v.completion_tokens, &decoder->usage.output);
    hippo_llm_count(hippo_llm_member(v.prompt_tokens_details, "cached_tokens"), &decoder->usage.cached);
    hippo_llm_count(hippo_llm_member(v.prompt_tokens_details, "cache_write_tokens"), &decoder->usage.cache_write);
    hippo_llm_count(hippo_llm_member(v.completion_tokens_details, "reasoning_tokens"), &decoder->usage.reasoning);
    if (v.cost.data[0] >= '0' && v.cost.data[0] <= '9') decoder->cost = hippo_json_to_double(v.cost);
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    HIPPO_LLM_FIELDS(v, json, choices, usage, error, object, x_groq);
    if (!v.sound) return false;
    if (v.error.len > 0 || HIPPO_LLM_IS(v.object, "error")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
        return true;
    }
    hippo_llm_each(decoder, v.choices, take_choice);
    if (v.x_groq.len > 0) take_usage(decoder, hippo_llm_member(v.x_groq, "usage"));
    if (v.usage.len > 0) take_usage(decoder, v.usage);
    return true;
}

const hippo_llm_dialect hippo_llm_chat = {.name = "chat", .take = take, .done_marker = true};
