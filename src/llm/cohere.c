/* Cohere v2. Where a whole reply has lists of content and calls, an event has one of either. */
#include "llm/dialect.h"

static void take_content(hippo_llm_decoder *decoder, hippo_str content) {
    enum { TEXT, THINKING };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("text"), HIPPO_LLM_KEY("thinking")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(content, KEYS, v)) return;
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v[THINKING]);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v[TEXT]);
}

static void take_message(hippo_llm_decoder *decoder, hippo_str message, int64_t index) {
    enum { CONTENT, PLAN, CALLS };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("content"), HIPPO_LLM_KEY("tool_plan"), HIPPO_LLM_KEY("tool_calls")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(message, KEYS, v)) return;
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v[PLAN]);
    if (v[CONTENT].data[0] == '[') {
        hippo_llm_each(decoder, v[CONTENT], take_content);
    } else {
        take_content(decoder, v[CONTENT]);
    }
    if (v[CALLS].data[0] == '[') {
        hippo_llm_each(decoder, v[CALLS], hippo_llm_take_whole_call);
    } else if (v[CALLS].len > 0) {
        hippo_llm_take_call(decoder, v[CALLS], index);
    }
}

static void take_end(hippo_llm_decoder *decoder, hippo_str end, hippo_str reason) {
    hippo_str usage = hippo_llm_member(end, "usage"), tokens = hippo_llm_member(usage, "tokens");
    hippo_llm_count(hippo_llm_member(tokens, "input_tokens"), &decoder->usage.input);
    hippo_llm_count(hippo_llm_member(tokens, "output_tokens"), &decoder->usage.output);
    hippo_llm_count(hippo_llm_member(usage, "cached_tokens"), &decoder->usage.cached);
    if (HIPPO_LLM_IS(reason, "MAX_TOKENS")) decoder->finish = HIPPO_LLM_LENGTH;
    if (HIPPO_LLM_IS(reason, "ERROR") || HIPPO_LLM_IS(reason, "TIMEOUT")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, end);
    }
    decoder->ended = true;
}

static bool take_within(hippo_llm_decoder *decoder, hippo_str json, int64_t index, bool outermost) {
    enum { INDEX, DELTA, MESSAGE, REASON };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("index"), HIPPO_LLM_KEY("delta"), HIPPO_LLM_KEY("message"),
                                     HIPPO_LLM_KEY("finish_reason")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return false;
    hippo_llm_count(v[INDEX], &index);
    if (outermost && v[DELTA].len > 0) take_within(decoder, v[DELTA], index, false);
    if (hippo_llm_has_text(v[MESSAGE])) hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    take_message(decoder, v[MESSAGE], index);
    if (v[REASON].len > 0) take_end(decoder, json, v[REASON]);
    return true;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    return take_within(decoder, json, -1, true);
}

const hippo_llm_dialect hippo_llm_cohere = {.name = "cohere", .take = take, .done_marker = true};
