/* What the analyser knows of English beyond the stemmer. Words are in lower case. */
#ifndef HIPPO_ENGLISH_H
#define HIPPO_ENGLISH_H

#include "base/buf.h"

bool hippo_english_is_stop_word(hippo_str word);

/* "go" for "went", "child" for "children"; a regular word is returned as it is. */
hippo_str hippo_english_base_form(hippo_str word);

/* These take a term: "my", and "yesterday" or "week". */
bool hippo_english_is_first_person(hippo_str term);
bool hippo_english_tells_time(hippo_str term);

#endif
