/* OpenAI Responses. Deltas fill the open part of their kind, until its item is done. */
#include "llm/dialect.h"

enum { OPEN, CLOSED }; /* a part's index */

static void take_summary(hippo_llm_decoder *decoder, hippo_str summary) {
    hippo_llm_say(decoder, HIPPO_LLM_THINKING, OPEN, hippo_llm_member(summary, "text"));
}

static void take_content(hippo_llm_decoder *decoder, hippo_str content) {
    hippo_str refusal = hippo_llm_member(content, "refusal");
    decoder->refused |= hippo_llm_has_text(refusal);
    hippo_llm_say(decoder, HIPPO_LLM_TEXT, OPEN, refusal.len ? refusal : hippo_llm_member(content, "text"));
}

/* The call with that item id. Where a server gives none, the last call that is still open. */
static hippo_llm_part *find_call(hippo_llm_decoder *decoder, hippo_str item_id) {
    for (size_t i = decoder->part_count; i-- > 0;) {
        hippo_llm_part *call = &decoder->parts[i];
        if (call->kind != HIPPO_LLM_CALL || call->index == CLOSED) continue;
        if (item_id.len == 0 || hippo_llm_same(item_id, &call->tag) || hippo_llm_same(item_id, &call->id)) return call;
    }
    return NULL;
}

static void take_call(hippo_llm_decoder *decoder, hippo_str item, bool done) {
    HIPPO_LLM_FIELDS(v, item, id, call_id, name, arguments);
    hippo_llm_part *call = done ? find_call(decoder, v.call_id) : NULL;
    if (!call) call = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, OPEN);
    if (!call) return;
    if (call->tag.len == 0) hippo_llm_keep_text(decoder, &call->tag, v.id);
    if (call->id.len == 0) hippo_llm_keep_text(decoder, &call->id, v.call_id);
    if (call->name.len == 0) hippo_llm_keep_text(decoder, &call->name, v.name);
    if (!done) return;
    call->index = CLOSED;
    if (hippo_llm_has_text(v.arguments)) call->text.len = 0;
    hippo_llm_keep_text(decoder, &call->text, v.arguments);
}

static void take_done_item(hippo_llm_decoder *decoder, hippo_str item) {
    HIPPO_LLM_FIELDS(v, item, type, id, phase, content, summary, encrypted_content);
    if (HIPPO_LLM_IS(v.type, "function_call")) {
        take_call(decoder, item, true);
    } else if (HIPPO_LLM_IS(v.type, "message")) {
        if (!hippo_llm_find_part(decoder, HIPPO_LLM_TEXT, OPEN)) hippo_llm_each(decoder, v.content, take_content);
        hippo_llm_part *part = hippo_llm_find_part(decoder, HIPPO_LLM_TEXT, OPEN);
        if (!part) return;
        part->index = CLOSED;
        hippo_llm_keep_text(decoder, &part->tag, v.id);
        hippo_llm_keep_text(decoder, &part->name, v.phase);
    } else if (HIPPO_LLM_IS(v.type, "reasoning")) {
        if (!hippo_llm_find_part(decoder, HIPPO_LLM_THINKING, OPEN)) {
            hippo_llm_each(decoder, v.summary, take_summary);
            hippo_llm_each(decoder, v.content, take_summary);
        }
        hippo_llm_part *part = hippo_llm_find_part(decoder, HIPPO_LLM_THINKING, OPEN);
        if (part) part->index = CLOSED;
        /* With nothing stored at the provider, an item that holds only its id cannot be sent back. */
        bool stands_alone = hippo_llm_has_text(v.encrypted_content) || v.content.len > strlen("[]");
        part = stands_alone ? hippo_llm_add_part(decoder, HIPPO_LLM_OPAQUE, CLOSED) : NULL;
        if (part) hippo_llm_keep_json(decoder, &part->text, item);
    }
}

static void take_response(hippo_llm_decoder *decoder, hippo_str response) {
    HIPPO_LLM_FIELDS(v, response, status, output, usage, error, incomplete_details);
    if (v.error.len > 0 || HIPPO_LLM_IS(v.status, "failed")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, v.error.len > 0 ? v.error : HIPPO_STR("the response failed"));
        return;
    }
    if (decoder->part_count == 0) hippo_llm_each(decoder, v.output, take_done_item);
    if (HIPPO_LLM_IS(v.status, "incomplete")) {
        bool filtered = HIPPO_LLM_IS(hippo_llm_member(v.incomplete_details, "reason"), "content_filter");
        decoder->finish = filtered ? HIPPO_LLM_REFUSAL : HIPPO_LLM_LENGTH;
    }
    hippo_str details = hippo_llm_member(v.usage, "input_tokens_details");
    hippo_llm_count(hippo_llm_member(v.usage, "input_tokens"), &decoder->usage.input);
    hippo_llm_count(hippo_llm_member(v.usage, "output_tokens"), &decoder->usage.output);
    hippo_llm_count(hippo_llm_member(details, "cached_tokens"), &decoder->usage.cached);
    hippo_llm_count(hippo_llm_member(details, "cache_write_tokens"), &decoder->usage.cache_write);
    decoder->ended = true;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    HIPPO_LLM_FIELDS(v, json, type, delta, item, item_id, response, output, error);
    if (!v.sound) return false;
    hippo_str type = v.type;
    if (HIPPO_LLM_IS(type, "response.output_text.delta")) {
        hippo_llm_say(decoder, HIPPO_LLM_TEXT, OPEN, v.delta);
    } else if (HIPPO_LLM_IS(type, "response.function_call_arguments.delta")) {
        hippo_llm_append(decoder, find_call(decoder, v.item_id), v.delta);
    } else if (HIPPO_LLM_IS(type, "response.reasoning_summary_text.delta") ||
               HIPPO_LLM_IS(type, "response.reasoning_text.delta")) {
        hippo_llm_say(decoder, HIPPO_LLM_THINKING, OPEN, v.delta);
    } else if (HIPPO_LLM_IS(type, "response.refusal.delta")) {
        decoder->refused = true;
        hippo_llm_say(decoder, HIPPO_LLM_TEXT, OPEN, v.delta);
    } else if (HIPPO_LLM_IS(type, "response.output_item.added")) {
        if (HIPPO_LLM_IS(hippo_llm_member(v.item, "type"), "function_call")) take_call(decoder, v.item, false);
    } else if (HIPPO_LLM_IS(type, "response.output_item.done")) {
        take_done_item(decoder, v.item);
    } else if (HIPPO_LLM_IS(type, "response.completed") || HIPPO_LLM_IS(type, "response.incomplete") ||
               HIPPO_LLM_IS(type, "response.failed")) {
        take_response(decoder, v.response);
    } else if (HIPPO_LLM_IS(type, "error") || v.error.len > 0) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    } else if (type.len == 0 && v.output.len > 0) {
        take_response(decoder, json);
    }
    return true;
}

const hippo_llm_dialect hippo_llm_responses = {.name = "responses", .take = take};
