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
    enum { CONTENT, CALLS, REFUSAL, REASONING, REASONING_CONTENT, DETAILS };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("content"),           HIPPO_LLM_KEY("tool_calls"),
                                     HIPPO_LLM_KEY("refusal"),           HIPPO_LLM_KEY("reasoning"),
                                     HIPPO_LLM_KEY("reasoning_content"), HIPPO_LLM_KEY("reasoning_details")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(message, KEYS, v)) return;
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v[hippo_llm_has_text(v[REASONING]) ? REASONING : REASONING_CONTENT]);
    hippo_llm_each(decoder, v[DETAILS], take_detail);
    if (v[CONTENT].data[0] == '[') hippo_llm_each(decoder, v[CONTENT], take_content_chunk);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v[CONTENT]);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v[REFUSAL]);
    decoder->refused |= hippo_llm_has_text(v[REFUSAL]);
    hippo_llm_each(decoder, v[CALLS], whole ? hippo_llm_take_whole_call : take_call_fragment);
}

static void take_choice(hippo_llm_decoder *decoder, hippo_str choice) {
    enum { DELTA, MESSAGE, REASON, ERROR };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("delta"), HIPPO_LLM_KEY("message"), HIPPO_LLM_KEY("finish_reason"),
                                     HIPPO_LLM_KEY("error")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(choice, KEYS, v)) return;
    bool whole = v[DELTA].len == 0 && v[MESSAGE].len > 0;
    take_message(decoder, v[whole ? MESSAGE : DELTA], whole);
    hippo_str reason = v[REASON];
    decoder->complete |= whole || hippo_llm_has_text(reason);
    if (HIPPO_LLM_IS(reason, "length") || HIPPO_LLM_IS(reason, "model_length")) decoder->finish = HIPPO_LLM_LENGTH;
    if (HIPPO_LLM_IS(reason, "content_filter")) decoder->finish = HIPPO_LLM_REFUSAL;
    if (v[ERROR].len > 0 || HIPPO_LLM_IS(reason, "error") || HIPPO_LLM_IS(reason, "insufficient_system_resource")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, choice);
    }
}

static void take_usage(hippo_llm_decoder *decoder, hippo_str usage) {
    enum { INPUT, OUTPUT, INPUT_DETAILS, OUTPUT_DETAILS, COST };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("prompt_tokens"), HIPPO_LLM_KEY("completion_tokens"),
                                     HIPPO_LLM_KEY("prompt_tokens_details"), HIPPO_LLM_KEY("completion_tokens_details"),
                                     HIPPO_LLM_KEY("cost")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(usage, KEYS, v)) return;
    hippo_llm_count(v[INPUT], &decoder->usage.input);
    hippo_llm_count(v[OUTPUT], &decoder->usage.output);
    hippo_llm_count(hippo_llm_member(v[INPUT_DETAILS], "cached_tokens"), &decoder->usage.cached);
    hippo_llm_count(hippo_llm_member(v[INPUT_DETAILS], "cache_write_tokens"), &decoder->usage.cache_write);
    hippo_llm_count(hippo_llm_member(v[OUTPUT_DETAILS], "reasoning_tokens"), &decoder->usage.reasoning);
    if (v[COST].data[0] >= '0' && v[COST].data[0] <= '9') decoder->cost = hippo_json_to_double(v[COST]);
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    enum { CHOICES, USAGE, ERROR, OBJECT, GROQ };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("choices"), HIPPO_LLM_KEY("usage"), HIPPO_LLM_KEY("error"),
                                     HIPPO_LLM_KEY("object"), HIPPO_LLM_KEY("x_groq")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return false;
    if (v[ERROR].len > 0 || HIPPO_LLM_IS(v[OBJECT], "error")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
        return true;
    }
    hippo_llm_each(decoder, v[CHOICES], take_choice);
    if (v[GROQ].len > 0) take_usage(decoder, hippo_llm_member(v[GROQ], "usage"));
    if (v[USAGE].len > 0) take_usage(decoder, v[USAGE]);
    return true;
}

const hippo_llm_dialect hippo_llm_chat = {.name = "chat", .take = take, .done_marker = true};
