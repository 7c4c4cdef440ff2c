/* Ollama's /api/chat. A stream is a run of whole replies, a line each, of which the last is `done`. */
#include "llm/dialect.h"

static void take_message(hippo_llm_decoder *decoder, hippo_str message) {
    enum { CONTENT, THINKING, CALLS };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("content"), HIPPO_LLM_KEY("thinking"), HIPPO_LLM_KEY("tool_calls")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(message, KEYS, v)) return;
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, 0, v[THINKING]);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, 0, v[CONTENT]);
    hippo_llm_each(decoder, v[CALLS], hippo_llm_take_whole_call);
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    enum { MESSAGE, DONE, REASON, INPUT, OUTPUT, ERROR };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("message"),     HIPPO_LLM_KEY("done"),
                                     HIPPO_LLM_KEY("done_reason"), HIPPO_LLM_KEY("prompt_eval_count"),
                                     HIPPO_LLM_KEY("eval_count"),  HIPPO_LLM_KEY("error")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return false;
    if (v[ERROR].len > 0) hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    take_message(decoder, v[MESSAGE]);
    if (!hippo_str_is(v[DONE], "true")) return true;
    hippo_llm_count(v[INPUT], &decoder->usage.input);
    hippo_llm_count(v[OUTPUT], &decoder->usage.output);
    if (HIPPO_LLM_IS(v[REASON], "length")) decoder->finish = HIPPO_LLM_LENGTH;
    decoder->ended = true;
    return true;
}

const hippo_llm_dialect hippo_llm_ollama = {.name = "ollama", .take = take, .lines = true};
