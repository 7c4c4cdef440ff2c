/* Gemini generateContent. Each event is a whole response that holds only the new parts. */
#include "llm/dialect.h"

/* Text joins the part before it, unless either is signed: a signature goes back on the part that it came with. */
static hippo_llm_part *part_for_text(hippo_llm_decoder *decoder, hippo_llm_kind kind, bool is_signed) {
    hippo_llm_part *last = decoder->part_count ? &decoder->parts[decoder->part_count - 1] : NULL;
    if (last && last->kind == kind && last->tag.len == 0 && !is_signed) return last;
    return hippo_llm_add_part(decoder, kind, 0);
}

static void take_part(hippo_llm_decoder *decoder, hippo_str json) {
    HIPPO_LLM_FIELDS(v, json, text, thought, functionCall, thoughtSignature);
    hippo_llm_part *part = NULL;
    if (v.functionCall.len > 0) {
        part = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, 0);
        if (!part) return;
        hippo_str arguments = hippo_llm_member(v.functionCall, "args");
        hippo_llm_keep_text(decoder, &part->id, hippo_llm_member(v.functionCall, "id"));
        hippo_llm_keep_text(decoder, &part->name, hippo_llm_member(v.functionCall, "name"));
        hippo_llm_keep_json(decoder, &part->text, arguments.len > 0 ? arguments : HIPPO_STR("{}"));
    } else if (hippo_llm_has_text(v.text) || v.thoughtSignature.len > 0) {
        bool thought = hippo_str_is(v.thought, "true");
        part = part_for_text(decoder, thought ? HIPPO_LLM_THINKING : HIPPO_LLM_TEXT, v.thoughtSignature.len > 0);
        hippo_llm_append(decoder, part, v.text);
    }
    if (part) hippo_llm_keep_text(decoder, &part->tag, v.thoughtSignature);
}

static bool is_block(hippo_str reason) {
    return HIPPO_LLM_IS(reason, "SAFETY") || HIPPO_LLM_IS(reason, "RECITATION") || HIPPO_LLM_IS(reason, "BLOCKLIST") ||
           HIPPO_LLM_IS(reason, "PROHIBITED_CONTENT") || HIPPO_LLM_IS(reason, "SPII") ||
           HIPPO_LLM_IS(reason, "IMAGE_SAFETY") || HIPPO_LLM_IS(reason, "LANGUAGE") ||
           HIPPO_LLM_IS(reason, "MODEL_ARMOR");
}

static void take_candidate(hippo_llm_decoder *decoder, hippo_str candidate) {
    HIPPO_LLM_FIELDS(v, candidate, content, finishReason);
    hippo_llm_each(decoder, hippo_llm_member(v.content, "parts"), take_part);
    if (!hippo_llm_has_text(v.finishReason)) return;
    decoder->complete = true;
    if (HIPPO_LLM_IS(v.finishReason, "MAX_TOKENS") || HIPPO_LLM_IS(v.finishReason, "CONTINUATION")) {
        decoder->finish = HIPPO_LLM_LENGTH;
    } else if (is_block(v.finishReason)) {
        decoder->finish = HIPPO_LLM_REFUSAL;
    } else if (!HIPPO_LLM_IS(v.finishReason, "STOP")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, HIPPO_STR("the model stopped with "));
        hippo_buf_add(&decoder->problem, v.finishReason.data, v.finishReason.len);
    }
}

static void take_usage(hippo_llm_decoder *decoder, hippo_str counts) {
    HIPPO_LLM_FIELDS(v, counts, promptTokenCount, candidatesTokenCount, thoughtsTokenCount, cachedContentTokenCount);
    hippo_llm_count(v.promptTokenCount, &decoder->usage.input);
    hippo_llm_count(v.candidatesTokenCount, &decoder->answer);
    hippo_llm_count(v.thoughtsTokenCount, &decoder->usage.reasoning);
    hippo_llm_count(v.cachedContentTokenCount, &decoder->usage.cached);
    decoder->usage.output = decoder->answer + decoder->usage.reasoning;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    HIPPO_LLM_FIELDS(v, json, candidates, usageMetadata, promptFeedback, error);
    if (!v.sound) return false;
    if (v.error.len > 0) hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    hippo_llm_each(decoder, v.candidates, take_candidate);
    if (v.promptFeedback.len > 0 && hippo_llm_member(v.promptFeedback, "blockReason").len > 0) {
        decoder->finish = HIPPO_LLM_REFUSAL;
        decoder->complete = true;
    }
    /* The counts are running totals, so only those from the last event on matter. */
    if (decoder->complete || decoder->usage.input == 0) take_usage(decoder, v.usageMetadata);
    return true;
}

const hippo_llm_dialect hippo_llm_gemini = {.name = "gemini", .take = take};
