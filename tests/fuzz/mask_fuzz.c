/* Masks any bytes. Spans must be in order and in bounds, and JSON must stay JSON. */
#include "base/json.h"
#include "gateway/mask.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* A key's first byte picks its strategy. */
static bool classify(void *context, const hippo_field *field, hippo_policy *policy) {
    (void)context;
    unsigned pick = field->name.len ? (unsigned char)field->name.data[0] % 12 : 0;
    policy->strategy = pick <= HIPPO_STRATEGY_REDACT ? (hippo_strategy)pick : HIPPO_STRATEGY_DETECT;
    policy->detail = HIPPO_STR("PHONE");
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hippo_str text = {(const char *)data, size};
    unsigned types = HIPPO_PII_BIT(HIPPO_PII_COUNT) - 1;
    hippo_spans spans = {0};
    hippo_detect(text.data, size, types, (hippo_cue){0}, &spans);
    for (size_t i = 0; i < spans.count; i++) {
        hippo_span span = spans.items[i];
        if (span.start >= span.end || span.end > size || (i && span.start < spans.items[i - 1].end)) abort();
    }
    hippo_spans_free(&spans);

    hippo_vault vault = {0};
    hippo_fields fields = {0};
    hippo_buf restored = {0};
    hippo_mask_result result = {0}, unmasked = {0};
    hippo_mask_options options = {.vault = &vault,
                                  .fields = &fields,
                                  .classify = classify,
                                  .types = types,
                                  .exact_names = size % 2,
                                  .origin = HIPPO_STR("o"),
                                  .raw = true};
    hippo_masking *masking = hippo_masking_new(&options, text, &result);
    hippo_masking_state state = HIPPO_MASKING_PAUSED;
    while (masking && state == HIPPO_MASKING_PAUSED) state = hippo_masking_step(masking, size % 64);
    hippo_masking_free(masking);
    if (state != HIPPO_MASKING_DONE) abort();
    hippo_buf masked = result.text;
    if (!hippo_unmask(&vault, hippo_buf_str(&masked), HIPPO_RESTORE_EXACT, &unmasked)) abort();
    hippo_buf_free(&unmasked.text);
    bool container = size && (data[0] == '{' || data[0] == '[');
    if (result.changed && container && hippo_json_valid(text) && !hippo_json_valid(hippo_buf_str(&masked))) abort();

    hippo_vault_stream stream;
    hippo_vault_stream_init(&stream, &vault, HIPPO_RESTORE_PARTIAL);
    stream.filter.apply(&stream.filter, hippo_buf_str(&masked), true, &restored);
    hippo_buf_free(&masked);
    hippo_buf_free(&restored);
    hippo_fields_free(&fields);
    hippo_vault_free(&vault);
    return 0;
}
