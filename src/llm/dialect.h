/* What the dialects share. A JSON value is passed as its text; an absent or null one has length 0, and every helper
 * takes a value of any kind. So the order of keys never matters, and null may stand for any field. */
#ifndef HIPPO_LLM_DIALECT_H
#define HIPPO_LLM_DIALECT_H

#include "base/json.h"
#include "llm/decoder.h"

struct hippo_llm_dialect {
    const char *name;
    /* Takes one event of a stream, or a whole reply. False if that is not a JSON object. */
    bool (*take)(hippo_llm_decoder *decoder, hippo_str json);
    bool done_marker; /* "[DONE]" ends its streams */
    bool lines;       /* it streams an object a line */
};

extern const hippo_llm_dialect hippo_llm_chat, hippo_llm_anthropic, hippo_llm_responses, hippo_llm_gemini,
    hippo_llm_cohere, hippo_llm_ollama;

/* Finds the members named by `keys` in one pass. False if `object` is not a sound object. */
bool hippo_llm_pick(hippo_str object, const hippo_str *keys, hippo_str *values, size_t count);

/* Declares `v`, with up to eight named members of `object` as its fields, and `v.sound` as hippo_llm_pick() returns. */
#define HIPPO_LLM_FIELDS(v, object, ...)                                                                               \
    static const hippo_str v##_keys[] = {HIPPO_LLM_KEYS(__VA_ARGS__, , , , , , , , )};                                 \
    union v##_fields {                                                                                                 \
        struct {                                                                                                       \
            hippo_str __VA_ARGS__;                                                                                     \
            bool sound;                                                                                                \
        };                                                                                                             \
        hippo_str all[8];                                                                                              \
    } v;                                                                                                               \
    (v).sound = hippo_llm_pick(object, v##_keys, (v).all, offsetof(union v##_fields, sound) / sizeof(hippo_str))
#define HIPPO_LLM_KEY(name) {#name, sizeof(#name) - 1},
#define HIPPO_LLM_KEYS(a, b, c, d, e, f, g, h, ...)                                                                    \
    HIPPO_LLM_KEY(a)                                                                                                   \
    HIPPO_LLM_KEY(b)                                                                                                   \
    HIPPO_LLM_KEY(c) HIPPO_LLM_KEY(d) HIPPO_LLM_KEY(e) HIPPO_LLM_KEY(f) HIPPO_LLM_KEY(g) HIPPO_LLM_KEY(h)

hippo_str hippo_llm_member(hippo_str object, const char *key);

/* Calls `take` with each item of an array. */
void hippo_llm_each(hippo_llm_decoder *decoder, hippo_str array, void (*take)(hippo_llm_decoder *, hippo_str item));

/* Whether `value` is the string `literal`. */
#define HIPPO_LLM_IS(value, literal) hippo_str_equal(value, HIPPO_STR("\"" literal "\""))

/* Whether `value` is a string with something in it. */
static inline bool hippo_llm_has_text(hippo_str value) {
    return value.len > 2 && value.data[0] == '"';
}

/* Whether a string value says what `buf` holds. */
bool hippo_llm_same(hippo_str value, const hippo_buf *buf);

/* Leaves *out alone unless `value` is a count. */
void hippo_llm_count(hippo_str value, int64_t *out);

/* These return NULL when there is no such part, or no room for it. A part moves when the next is added. */
hippo_llm_part *hippo_llm_add_part(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index);
hippo_llm_part *hippo_llm_find_part(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index);
hippo_llm_part *hippo_llm_find_or_add_part(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index);

/* Appends a string's value to a part, which may be NULL, and reports text and thinking as a delta. */
void hippo_llm_append(hippo_llm_decoder *decoder, hippo_llm_part *part, hippo_str value);

/* The same for the part of that kind and index, which is added only if there is something to say. */
void hippo_llm_say(hippo_llm_decoder *decoder, hippo_llm_kind kind, int64_t index, hippo_str value);

/* Append to one of a part's buffers: a string's value; or JSON as it is written. */
void hippo_llm_keep_text(hippo_llm_decoder *decoder, hippo_buf *buf, hippo_str value);
void hippo_llm_keep_json(hippo_llm_decoder *decoder, hippo_buf *buf, hippo_str json);

/* Takes a call, or a fragment of one, in the form of Chat Completions. `index` stands in for one of its own. */
void hippo_llm_take_call(hippo_llm_decoder *decoder, hippo_str call, int64_t index);

/* Takes a whole call in that form. */
void hippo_llm_take_whole_call(hippo_llm_decoder *decoder, hippo_str call);

/* Ends the reply. The first failure stands. */
void hippo_llm_fail(hippo_llm_decoder *decoder, hippo_llm_failure failure, hippo_str problem);
void hippo_llm_too_large(hippo_llm_decoder *decoder);

#endif
