/* The first two bytes choose a dialect and the size of a read. However the rest is cut, the reply must be the same. */
#include "base/text.h"
#include "llm/decoder.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void on_delta(hippo_llm_kind kind, hippo_str text, void *data) {
    (void)kind, (void)data;
    if (!hippo_utf8_valid(text)) abort();
}

static void decode(hippo_llm_decoder *decoder, uint8_t choice, hippo_str body, size_t step) {
    static const char *const NAMES[] = {"chat", "anthropic", "responses", "gemini", "cohere", "ollama"};
    hippo_llm_decoder_init(decoder, hippo_llm_dialect_named(NAMES[choice % HIPPO_COUNT(NAMES)]), choice < 128);
    decoder->on_delta = on_delta;
    for (size_t at = 0; at < body.len; at += step) {
        hippo_llm_decoder_feed(decoder, (hippo_str){body.data + at, body.len - at < step ? body.len - at : step});
    }
    hippo_llm_decoder_finish(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < 3) return 0;
    hippo_str body = {(const char *)data + 2, size - 2}, arguments;
    hippo_llm_decoder whole, cut;
    decode(&whole, data[0], body, body.len);
    decode(&cut, data[0], body, (size_t)data[1] + 1);
    if (whole.failure != cut.failure || whole.part_count != cut.part_count) abort();
    for (size_t i = 0; i < whole.part_count; i++) {
        if (!hippo_str_equal(hippo_buf_str(&whole.parts[i].text), hippo_buf_str(&cut.parts[i].text))) abort();
        hippo_llm_call_arguments(&whole, &whole.parts[i], &arguments);
        if (!hippo_utf8_valid(arguments)) abort();
    }
    hippo_llm_decoder_free(&whole);
    hippo_llm_decoder_free(&cut);
    return 0;
}
