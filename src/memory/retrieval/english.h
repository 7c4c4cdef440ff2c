/* What the analyser knows of English beyond the stemmer. Words are in lower case. */
#ifndef HIPPO_ENGLISH_H
#define HIPPO_ENGLISH_H

#include "base/buf.h"

typedef struct {
    hippo_str word;
    hippo_str base; /* "go" for "went", "child" for "children"; a regular word is its own */
    bool stop, first_person, tells_time;
} hippo_english_word;

enum { HIPPO_ENGLISH_SLOTS = 1024 };

typedef struct {
    hippo_english_word slots[HIPPO_ENGLISH_SLOTS];
} hippo_english;

/* Fills a zeroed table. */
void hippo_english_init(hippo_english *english);

hippo_english_word hippo_english_look_up(const hippo_english *english, hippo_str word);

#endif
