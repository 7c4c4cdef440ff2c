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
    enum { ID, CALL_ID, NAME, ARGUMENTS };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("id"), HIPPO_LLM_KEY("call_id"), HIPPO_LLM_KEY("name"),
                                     HIPPO_LLM_KEY("arguments")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    HIPPO_LLM_PICK(item, KEYS, v);
    hippo_llm_part *call = done ? find_call(decoder, v[CALL_ID]) : NULL;
    if (!call) call = hippo_llm_add_part(decoder, HIPPO_LLM_CALL, OPEN);
    if (!call) return;
    if (call->tag.len == 0) hippo_llm_keep_text(decoder, &call->tag, v[ID]);
    if (call->id.len == 0) hippo_llm_keep_text(decoder, &call->id, v[CALL_ID]);
    if (call->name.len == 0) hippo_llm_keep_text(decoder, &call->name, v[NAME]);
    if (!done) return;
    call->index = CLOSED;
    if (hippo_llm_has_text(v[ARGUMENTS])) call->text.len = 0;
    hippo_llm_keep_text(decoder, &call->text, v[ARGUMENTS]);
}

static void take_done_item(hippo_llm_decoder *decoder, hippo_str item) {
    enum { TYPE, ID, PHASE, CONTENT, SUMMARY, ENCRYPTED };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("type"),    HIPPO_LLM_KEY("id"),
                                     HIPPO_LLM_KEY("phase"),   HIPPO_LLM_KEY("content"),
                                     HIPPO_LLM_KEY("summary"), HIPPO_LLM_KEY("encrypted_content")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(item, KEYS, v)) return;
    if (HIPPO_LLM_IS(v[TYPE], "function_call")) {
        take_call(decoder, item, true);
    } else if (HIPPO_LLM_IS(v[TYPE], "message")) {
        if (!hippo_llm_find_part(decoder, HIPPO_LLM_TEXT, OPEN)) hippo_llm_each(decoder, v[CONTENT], take_content);
        hippo_llm_part *part = hippo_llm_find_part(decoder, HIPPO_LLM_TEXT, OPEN);
        if (!part) return;
        part->index = CLOSED;
        hippo_llm_keep_text(decoder, &part->tag, v[ID]);
        hippo_llm_keep_text(decoder, &part->name, v[PHASE]);
    } else if (HIPPO_LLM_IS(v[TYPE], "reasoning")) {
        if (!hippo_llm_find_part(decoder, HIPPO_LLM_THINKING, OPEN)) {
            hippo_llm_each(decoder, v[SUMMARY], take_summary);
            hippo_llm_each(decoder, v[CONTENT], take_summary);
        }
        hippo_llm_part *part = hippo_llm_find_part(decoder, HIPPO_LLM_THINKING, OPEN);
        if (part) part->index = CLOSED;
        /* With nothing stored at the provider, an item that holds only its id cannot be sent back. */
        bool stands_alone = hippo_llm_has_text(v[ENCRYPTED]) || v[CONTENT].len > strlen("[]");
        part = stands_alone ? hippo_llm_add_part(decoder, HIPPO_LLM_OPAQUE, CLOSED) : NULL;
        if (part) hippo_llm_keep_json(decoder, &part->text, item);
    }
}

static void take_response(hippo_llm_decoder *decoder, hippo_str response) {
    enum { STATUS, OUTPUT, USAGE, ERROR, INCOMPLETE };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("status"), HIPPO_LLM_KEY("output"), HIPPO_LLM_KEY("usage"),
                                     HIPPO_LLM_KEY("error"), HIPPO_LLM_KEY("incomplete_details")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    HIPPO_LLM_PICK(response, KEYS, v);
    if (v[ERROR].len > 0 || HIPPO_LLM_IS(v[STATUS], "failed")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, v[ERROR].len > 0 ? v[ERROR] : HIPPO_STR("the response failed"));
        return;
    }
    if (decoder->part_count == 0) hippo_llm_each(decoder, v[OUTPUT], take_done_item);
    if (HIPPO_LLM_IS(v[STATUS], "incomplete")) {
        bool filtered = HIPPO_LLM_IS(hippo_llm_member(v[INCOMPLETE], "reason"), "content_filter");
        decoder->finish = filtered ? HIPPO_LLM_REFUSAL : HIPPO_LLM_LENGTH;
    }
    hippo_str details = hippo_llm_member(v[USAGE], "input_tokens_details");
    hippo_llm_count(hippo_llm_member(v[USAGE], "input_tokens"), &decoder->usage.input);
    hippo_llm_count(hippo_llm_member(v[USAGE], "output_tokens"), &decoder->usage.output);
    hippo_llm_count(hippo_llm_member(details, "cached_tokens"), &decoder->usage.cached);
    hippo_llm_count(hippo_llm_member(details, "cache_write_tokens"), &decoder->usage.cache_write);
    decoder->ended = true;
}

static bool take(hippo_llm_decoder *decoder, hippo_str json) {
    enum { TYPE, DELTA, ITEM, ITEM_ID, RESPONSE, OUTPUT, ERROR };
    static const hippo_str KEYS[] = {HIPPO_LLM_KEY("type"),    HIPPO_LLM_KEY("delta"),    HIPPO_LLM_KEY("item"),
                                     HIPPO_LLM_KEY("item_id"), HIPPO_LLM_KEY("response"), HIPPO_LLM_KEY("output"),
                                     HIPPO_LLM_KEY("error")};
    hippo_str v[HIPPO_COUNT(KEYS)];
    if (!HIPPO_LLM_PICK(json, KEYS, v)) return false;
    hippo_str type = v[TYPE];
    if (HIPPO_LLM_IS(type, "response.output_text.delta")) {
        hippo_llm_say(decoder, HIPPO_LLM_TEXT, OPEN, v[DELTA]);
    } else if (HIPPO_LLM_IS(type, "response.function_call_arguments.delta")) {
        hippo_llm_append(decoder, find_call(decoder, v[ITEM_ID]), v[DELTA]);
    } else if (HIPPO_LLM_IS(type, "response.reasoning_summary_text.delta") ||
               HIPPO_LLM_IS(type, "response.reasoning_text.delta")) {
        hippo_llm_say(decoder, HIPPO_LLM_THINKING, OPEN, v[DELTA]);
    } else if (HIPPO_LLM_IS(type, "response.refusal.delta")) {
        decoder->refused = true;
        hippo_llm_say(decoder, HIPPO_LLM_TEXT, OPEN, v[DELTA]);
    } else if (HIPPO_LLM_IS(type, "response.output_item.added")) {
        if (HIPPO_LLM_IS(hippo_llm_member(v[ITEM], "type"), "function_call")) take_call(decoder, v[ITEM], false);
    } else if (HIPPO_LLM_IS(type, "response.output_item.done")) {
        take_done_item(decoder, v[ITEM]);
    } else if (HIPPO_LLM_IS(type, "response.completed") || HIPPO_LLM_IS(type, "response.incomplete") ||
               HIPPO_LLM_IS(type, "response.failed")) {
        take_response(decoder, v[RESPONSE]);
    } else if (HIPPO_LLM_IS(type, "error") || v[ERROR].len > 0) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, json);
    } else if (type.len == 0 && v[OUTPUT].len > 0) {
        take_response(decoder, json);
    }
    return true;
}

const hippo_llm_dialect hippo_llm_responses = {.name = "responses", .take = take};
