#ifndef HIPPO_KNOWLEDGE_SENTENCES_H
#define HIPPO_KNOWLEDGE_SENTENCES_H

#include "base/buf.h"

enum { HIPPO_MAX_SENTENCE_BYTES = 600 };

/* The length of the sentence, list item or table row that `text` starts with, and of the white space after it. */
size_t hippo_sentence_length(hippo_str text);

#endif
