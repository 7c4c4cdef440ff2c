/* Decodes a model's reply, streamed or whole, as its bytes arrive. No tree is built for an event. */
#ifndef HIPPO_LLM_DECODER_H
#define HIPPO_LLM_DECODER_H

#include "llm/markup.h"
#include "net/sse.h"

typedef struct hippo_llm_dialect hippo_llm_dialect;

/* "chat", "anthropic", "responses", "gemini", "cohere" or "ollama"; NULL for any other name. */
const hippo_llm_dialect *hippo_llm_dialect_named(const char *name);

typedef enum { HIPPO_LLM_TEXT, HIPPO_LLM_THINKING, HIPPO_LLM_CALL, HIPPO_LLM_OPAQUE } hippo_llm_kind;
typedef enum { HIPPO_LLM_STOP, HIPPO_LLM_LENGTH, HIPPO_LLM_REFUSAL } hippo_llm_finish;

typedef enum {
    HIPPO_LLM_FINE,
    HIPPO_LLM_REPORTED,   /* the provider sent an error, which `problem` holds as it came */
    HIPPO_LLM_CUT_OFF,    /* the body ended before the reply did */
    HIPPO_LLM_UNREADABLE, /* not this dialect, or too large */
} hippo_llm_failure;

/* One piece of a reply. */
typedef struct {
    hippo_llm_kind kind;
    int64_t index;  /* the provider's number for it */
    hippo_buf text; /* for a call, its arguments; for an opaque part, JSON to send back */
    hippo_buf id;
    hippo_buf name; /* of a call; for text, its phase */
    hippo_buf tag;  /* a signature, or an item's id */
    char held[6];   /* an escape for half a character, which the next fragment may complete */
} hippo_llm_part;

typedef struct {
    int64_t input, output, cached, cache_write, reasoning;
} hippo_llm_usage;

typedef struct hippo_llm_decoder {
    /* Optional. Gets each fragment of text or thinking, as whole UTF-8, borrowed. It must not free the decoder. */
    void (*on_delta)(hippo_llm_kind kind, hippo_str text, void *data);
    void *data;
    /* Optional. When it is on, text goes there, and the text parts stay empty. */
    hippo_markup markup;

    hippo_llm_part *parts;
    size_t part_count;
    hippo_llm_finish finish;
    hippo_llm_usage usage;  /* `input` includes the two cache counts */
    hippo_llm_usage billed; /* zero unless the provider charges for fewer tokens than it counts */
    double cost;            /* negative unless the provider states it */
    bool ended;             /* the stream's last event has come, or it has failed */
    hippo_llm_failure failure;
    hippo_buf problem;

    /* The rest is for the dialects. */
    const hippo_llm_dialect *dialect;
    int framing;
    bool streamed;
    bool complete; /* the body may end here */
    bool refused;
    int64_t uncached, answer; /* counts of which `usage` holds only sums */
    size_t kept_bytes;
    hippo_sse sse;
    hippo_buf pending;
} hippo_llm_decoder;

/* The decoder must not move afterwards. `streamed` says what was asked for; the bytes decide how they are read. */
void hippo_llm_decoder_init(hippo_llm_decoder *decoder, const hippo_llm_dialect *dialect, bool streamed);
void hippo_llm_decoder_feed(hippo_llm_decoder *decoder, hippo_str bytes);

/* The body has ended. Afterwards `failure` says whether the reply is whole. */
void hippo_llm_decoder_finish(hippo_llm_decoder *decoder);

/* May be called again. */
void hippo_llm_decoder_free(hippo_llm_decoder *decoder);

/* Gives a call's arguments as the model wrote them, or "{}" if it has none. False, also with "{}", if they were cut
 * off: such a call must not run. */
bool hippo_llm_call_arguments(const hippo_llm_decoder *decoder, const hippo_llm_part *call, hippo_str *out);

#endif
