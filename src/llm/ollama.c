/* Ollama's /api/chat. A stream is a run of whole replies, a line each, of which the last is `done`. */
#include "llm/dialect.h"

static void take_message(hippo_llm_decoder *decoder, hippo_str message) {
    HIPPO_LLM_FIELDS(v, message, content, thinking, tool_calls);
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v.thinking);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v.content);
    hippo_llm_each(decoder, v.tool_calls, hippo_llm_take_whole_call);
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    HIPPO_LLM_FIELDS(v, json, message, done, done_reason, prompt_eval_count, eval_count, error);
    if (!v.sound) return false;
    if (v.error.len > 0) hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    take_message(decoder, v.message);
    if (!hippo_str_is(v.done, "true")) return true;
    hippo_llm_count(v.prompt_eval_count, &decoder->usage.input);
    hippo_llm_count(v.eval_count, &decoder->usage.output);
    if (HIPPO_LLM_IS(v.done_reason, "length")) decoder->finish = HIPPO_LLM_LENGTH;
    decoder->ended = true;
    return true;
}

const hippo_llm_dialect hippo_llm_ollama = {.name = "ollama", .take = take, .lines = true};
