/* Any bytes can be read as a question, and the words of its date lie within it. */
#include "memory/retrieval/question.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static hippo_analyzer *analyzer;
    if (!analyzer && !(analyzer = hippo_analyzer_new())) abort();
    hippo_str text = {(const char *)data, size};
    hippo_question question;
    if (!hippo_question_read(analyzer, text, 20500, &question)) abort();
    hippo_str words = question.date_words;
    if (words.len && (words.data < text.data || words.data + words.len > text.data + size)) abort();
    (void)hippo_only_asks(text);
    return 0;
}
