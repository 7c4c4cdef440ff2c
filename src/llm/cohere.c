/* Cohere v2. Where a whole reply has lists of content and calls, an event has one of either. */
#include "llm/dialect.h"

static void take_content(hippo_llm_decoder *decoder, hippo_str content) {
    HIPPO_LLM_FIELDS(v, content, text, thinking);
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v.thinking);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v.text);
}

static void take_message(hippo_llm_decoder *decoder, hippo_str message, int64_t index) {
    HIPPO_LLM_FIELDS(v, message, content, tool_plan, tool_calls);
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v.tool_plan);
    if (v.content.data[0] == '[') {
        hippo_llm_each(decoder, v.content, take_content);
    } else {
        take_content(decoder, v.content);
    }
    if (v.tool_calls.data[0] == '[') {
        hippo_llm_each(decoder, v.tool_calls, hippo_llm_take_whole_call);
    } else if (v.tool_calls.len > 0) {
        hippo_llm_take_call(decoder, v.tool_calls, index);
    }
}

static void take_end(hippo_llm_decoder *decoder, hippo_str end, hippo_str reason) {
    hippo_str usage = hippo_llm_member(end, "usage"), tokens = hippo_llm_member(usage, "tokens");
    hippo_llm_count(hippo_llm_member(tokens, "input_tokens"), &decoder->usage.input);
    hippo_llm_count(hippo_llm_member(tokens, "output_tokens"), &decoder->usage.output);
    hippo_llm_count(hippo_llm_member(usage, "cached_tokens"), &decoder->usage.cached);
    HIPPO_LLM_FIELDS(billed, hippo_llm_member(usage, "billed_units"), input_tokens, output_tokens);
    hippo_llm_count(billed.input_tokens, &decoder->billed.input);
    hippo_llm_count(billed.output_tokens, &decoder->billed.output);
    if (HIPPO_LLM_IS(reason, "MAX_TOKENS")) decoder->finish = HIPPO_LLM_LENGTH;
    if (HIPPO_LLM_IS(reason, "ERROR") || HIPPO_LLM_IS(reason, "TIMEOUT")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, end);
    }
    decoder->ended = true;
}

static bool take_within(hippo_llm_decoder *decoder, hippo_str json, int64_t index, bool outermost) {
    HIPPO_LLM_FIELDS(v, json, index, delta, message, finish_reason);
    if (!v.sound) return false;
    hippo_llm_count(v.index, &index);
    if (outermost && v.delta.len > 0) take_within(decoder, v.delta, index, false);
    if (hippo_llm_has_text(v.message)) hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    take_message(decoder, v.message, index);
    if (v.finish_reason.len > 0) take_end(decoder, json, v.finish_reason);
    return true;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    return take_within(decoder, json, -1, true);
}

const hippo_llm_dialect hippo_llm_cohere = {.name = "cohere", .take = take, .done_marker = true};
