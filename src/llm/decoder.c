/* Framing: cuts a body into the JSON texts that a dialect takes. */
#include "base/text.h"
#include "llm/dialect.h"

#include <stdlib.h>

enum { MAX_EVENT_BYTES = 32 << 20, QUOTED_BYTES = 200 };
enum { UNKNOWN, EVENTS, LINES, WHOLE };

const hippo_llm_dialect *hippo_llm_dialect_named(const char *name) {
    static const hippo_llm_dialect *const ALL[] = {&hippo_llm_chat,   &hippo_llm_anthropic, &hippo_llm_responses,
                                                   &hippo_llm_gemini, &hippo_llm_cohere,    &hippo_llm_ollama};
    for (size_t i = 0; i < HIPPO_COUNT(ALL); i++) {
        if (strcmp(ALL[i]->name, name) == 0) return ALL[i];
    }
    return NULL;
}

static bool is_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

static hippo_str trimmed(hippo_str text) {
    while (text.len > 0 && is_space(text.data[0])) text = (hippo_str){text.data + 1, text.len - 1};
    while (text.len > 0 && is_space(text.data[text.len - 1])) text.len--;
    return text;
}

static void unreadable(hippo_llm_decoder *decoder, hippo_str text) {
    if (decoder->failure) return;
    hippo_llm_fail(decoder, HIPPO_LLM_UNREADABLE, HIPPO_STR("the server's answer is not a model's reply: "));
    hippo_buf_add(&decoder->problem, text.data, hippo_utf8_prefix(text, QUOTED_BYTES));
}

static void take(hippo_llm_decoder *decoder, hippo_str json) {
    if (json.len > 0 && !decoder->ended && !decoder->dialect->take(decoder, json)) unreadable(decoder, json);
}

static void on_event(const hippo_sse_event *event, void *data) {
    hippo_llm_decoder *decoder = data;
    hippo_str text = trimmed(event->data);
    if (decoder->ended) return;
    if (hippo_str_is(event->name, "error")) {
        hippo_llm_fail(decoder, HIPPO_LLM_REPORTED, text);
    } else if (text.len > 0 && text.data[0] == '{') {
        take(decoder, text);
    } else if (decoder->dialect->done_marker && hippo_str_is(text, "[DONE]")) {
        decoder->ended = true;
    }
}

void hippo_llm_decoder_init(hippo_llm_decoder *decoder, const hippo_llm_dialect *dialect, bool streamed) {
    *decoder = (hippo_llm_decoder){.dialect = dialect, .streamed = streamed, .cost = -1};
    decoder->sse = (hippo_sse){.on_event = on_event, .data = decoder, .max_bytes = MAX_EVENT_BYTES};
}

static void hold(hippo_llm_decoder *decoder, hippo_str bytes) {
    bool fits = decoder->pending.len + bytes.len <= MAX_EVENT_BYTES;
    if (fits) hippo_buf_add(&decoder->pending, bytes.data, bytes.len);
    if (!fits || decoder->pending.failed) hippo_llm_too_large(decoder);
}

static void feed_lines(hippo_llm_decoder *decoder, hippo_str bytes) {
    for (const char *stop; !decoder->ended && (stop = memchr(bytes.data, '\n', bytes.len));) {
        hippo_str line = {bytes.data, (size_t)(stop - bytes.data)};
        bytes = (hippo_str){stop + 1, bytes.len - line.len - 1};
        if (decoder->pending.len > 0) {
            hold(decoder, line);
            line = hippo_buf_str(&decoder->pending);
        }
        take(decoder, trimmed(line));
        decoder->pending.len = 0;
    }
    if (!decoder->ended) hold(decoder, bytes);
}

/* A server may stream unasked, or answer a streaming request with plain JSON or a web page. */
static int framing_of(const hippo_llm_decoder *decoder, char first) {
    if (first == '{' && decoder->dialect->lines && decoder->streamed) return LINES;
    return first == '{' || first == '[' || first == '<' ? WHOLE : EVENTS;
}

void hippo_llm_decoder_feed(hippo_llm_decoder *decoder, hippo_str bytes) {
    hippo_error error;
    if (decoder->ended) return;
    if (decoder->framing == UNKNOWN) {
        hippo_str start = trimmed(bytes);
        if (start.len == 0) return;
        decoder->framing = framing_of(decoder, start.data[0]);
        /* Leading space goes whether or not it came in a read of its own. */
        bytes = (hippo_str){start.data, bytes.len - (size_t)(start.data - bytes.data)};
    }
    if (decoder->framing == WHOLE) {
        hold(decoder, bytes);
    } else if (decoder->framing == LINES) {
        feed_lines(decoder, bytes);
    } else if (hippo_sse_feed(&decoder->sse, bytes, &error) != HIPPO_OK && !decoder->ended) {
        hippo_llm_fail(decoder, HIPPO_LLM_UNREADABLE, hippo_str_of(error.message));
    }
}

static void finish_whole(hippo_llm_decoder *decoder, hippo_str body) {
    if (body.data[0] != '<' && !hippo_json_valid(body)) return; /* cut off */
    if (body.data[0] == '[') {
        hippo_llm_each(decoder, body, take);
    } else {
        take(decoder, body);
    }
    if (!decoder->complete && !decoder->ended) unreadable(decoder, body);
}

void hippo_llm_decoder_finish(hippo_llm_decoder *decoder) {
    hippo_str rest = trimmed(hippo_buf_str(&decoder->pending));
    if (decoder->framing == WHOLE && !decoder->ended) {
        finish_whole(decoder, rest);
    } else if (decoder->framing == LINES && hippo_json_valid(rest)) {
        take(decoder, rest);
    } else if (decoder->framing == EVENTS) {
        /* Some servers leave out the last blank line. An event that is not whole JSON was cut. */
        hippo_llm_decoder_feed(decoder, decoder->sse.line.len > 0 ? HIPPO_STR("\n") : HIPPO_STR(""));
        hippo_str last = trimmed(decoder->sse.event.data);
        if (hippo_str_is(last, "[DONE]") || (last.len > 0 && hippo_json_valid(last))) {
            on_event(&decoder->sse.event, decoder);
        }
    }
    if (!decoder->ended && !decoder->complete) {
        hippo_llm_fail(decoder, HIPPO_LLM_CUT_OFF, HIPPO_STR("the connection closed before the reply was complete"));
    }
    decoder->ended = true;
    if (decoder->markup.state == HIPPO_MARKUP_UNSURE && decoder->finish == HIPPO_LLM_LENGTH) {
        decoder->markup.state = HIPPO_MARKUP_THINKING; /* the limit came before the closing tag could */
    }
    if (decoder->markup.state && !decoder->failure && !hippo_markup_feed(&decoder->markup, HIPPO_STR(""), true)) {
        hippo_llm_too_large(decoder);
    }
    if (decoder->refused && decoder->finish == HIPPO_LLM_STOP) decoder->finish = HIPPO_LLM_REFUSAL;
}

void hippo_llm_decoder_free(hippo_llm_decoder *decoder) {
    for (size_t i = 0; i < decoder->part_count; i++) {
        hippo_llm_part *part = &decoder->parts[i];
        hippo_buf_free(&part->text);
        hippo_buf_free(&part->id);
        hippo_buf_free(&part->name);
        hippo_buf_free(&part->tag);
    }
    free(decoder->parts);
    hippo_markup_free(&decoder->markup);
    hippo_sse_free(&decoder->sse);
    hippo_buf_free(&decoder->pending);
    hippo_buf_free(&decoder->problem);
    *decoder = (hippo_llm_decoder){.ended = true};
}
