/* Gemini generateContent. Each event is a whole response that holds only the new parts. */
#include "llm/dialect.h"

/* Text joins the part before it, unless either is signed: a signature goes back on the part that it came with. */
static hippo_llm_part *part_for_text(hippo_llm_decoder *decoder, hippo_llm_kind kind, bool is_signed) {
    hippo_llm_part *last = decoder->part_count ? &decoder->parts[decoder->part_count - 1] : NULL;
    if (last && last->kind == kind && last->tag.len == 0 && !is_signed) return last;
    return hippo_llm_add_part(decoder, kind, 0);
}

static void take_part(hippo_llm_decoder *decoder, hippo_str json) {
    enum { TEXT, THOUGHT, CALL, SIGNATURE };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("text"), HIPPO_LLM_KEY("thought"), HIPPO_LLM_KEY("functionCall"),
                                     HIPPO_LLM_KEY("thoughtSignature")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    hippo_llm_part *part = NULL;
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return;
    if (v[CALL].len > 0) {
        part = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, 0);
        if (!part) return;
        hippo_str arguments = hippo_llm_member(v[CALL], "args");
        hippo_llm_keep_text(decoder, &part->id, hippo_llm_member(v[CALL], "id"));
        hippo_llm_keep_text(decoder, &part->name, hippo_llm_member(v[CALL], "name"));
        hippo_llm_keep_json(decoder, &part->text, arguments.len > 0 ? arguments : HIPPO_STR("{}"));
    } else if (hippo_llm_has_text(v[TEXT]) || v[SIGNATURE].len > 0) {
        bool thought = hippo_str_is(v[THOUGHT], "true");
        part = part_for_text(decoder, thought ? HIPPO_LLM_THINKING : HIPPO_LLM_TEXT, v[SIGNATURE].len > 0);
        hippo_llm_append(decoder, part, v[TEXT]);
    }
    if (part) hippo_llm_keep_text(decoder, &part->tag, v[SIGNATURE]);
}

static bool is_block(hippo_str reason) {
    return HIPPO_LLM_IS(reason, "SAFETY") || HIPPO_LLM_IS(reason, "RECITATION") || HIPPO_LLM_IS(reason, "BLOCKLIST") ||
           HIPPO_LLM_IS(reason, "PROHIBITED_CONTENT") || HIPPO_LLM_IS(reason, "SPII") ||
           HIPPO_LLM_IS(reason, "IMAGE_SAFETY") || HIPPO_LLM_IS(reason, "LANGUAGE");
}

static void take_candidate(hippo_llm_decoder *decoder, hippo_str candidate) {
    enum { CONTENT, REASON };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("content"), HIPPO_LLM_KEY("finishReason")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(candidate, KEYS, v)) return;
    hippo_llm_each(decoder, hippo_llm_member(v[CONTENT], "parts"), take_part);
    if (!hippo_llm_has_text(v[REASON])) return;
    decoder->complete = true;
    if (HIPPO_LLM_IS(v[REASON], "MAX_TOKENS")) {
        decoder->finish = HIPPO_LLM_LENGTH;
    } else if (is_block(v[REASON])) {
        decoder->finish = HIPPO_LLM_REFUSAL;
    } else if (!HIPPO_LLM_IS(v[REASON], "STOP")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, HIPPO_STR("the model stopped with "));
        hippo_buf_add(&decoder->problem, v[REASON].data, v[REASON].len);
    }
}

static void take_usage(hippo_llm_decoder *decoder, hippo_str counts) {
    enum { INPUT, ANSWER, THOUGHTS, CACHED };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("promptTokenCount"), HIPPO_LLM_KEY("candidatesTokenCount"),
                                     HIPPO_LLM_KEY("thoughtsTokenCount"), HIPPO_LLM_KEY("cachedContentTokenCount")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(counts, KEYS, v)) return;
    hippo_llm_count(v[INPUT], &decoder->usage.input);
    hippo_llm_count(v[ANSWER], &decoder->answer);
    hippo_llm_count(v[THOUGHTS], &decoder->usage.reasoning);
    hippo_llm_count(v[CACHED], &decoder->usage.cached);
    decoder->usage.output = decoder->answer + decoder->usage.reasoning;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    enum { CANDIDATES, USAGE, FEEDBACK, ERROR };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("candidates"), HIPPO_LLM_KEY("usageMetadata"),
                                     HIPPO_LLM_KEY("promptFeedback"), HIPPO_LLM_KEY("error")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return false;
    if (v[ERROR].len > 0) hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    hippo_llm_each(decoder, v[CANDIDATES], take_candidate);
    if (v[FEEDBACK].len > 0 && hippo_llm_member(v[FEEDBACK], "blockReason").len > 0) {
        decoder->finish = HIPPO_LLM_REFUSAL;
        decoder->complete = true;
    }
    /* The counts are running totals, so only those from the last event on matter. */
    if (decoder->complete || decoder->usage.input == 0) take_usage(decoder, v[USAGE]);
    return true;
}

const hippo_llm_dialect hippo_llm_gemini = {.name = "gemini", .take = take};
