/* What the analyser knows of each language beyond its stemmer. Words are case folded, and keep their accents. */
#ifndef HIPPO_LANGUAGES_H
#define HIPPO_LANGUAGES_H

#include "base/buf.h"

/* An index into the list of languages. English is 0. */
typedef uint8_t hippo_language;

enum { HIPPO_ENGLISH = 0, HIPPO_LANGUAGE_LIMIT = 32 };

typedef enum {
    HIPPO_WORD_FUNCTION = 1 << 0,  /* too common to tell texts apart */
    HIPPO_WORD_DOUBTFUL = 1 << 1,  /* a function word that is also an English word or name, such as German "die" */
    HIPPO_WORD_FIRST = 1 << 2,     /* I, my */
    HIPPO_WORD_SECOND = 1 << 3,    /* you, your */
    HIPPO_WORD_BOTH = 1 << 4,      /* we, our */
    HIPPO_WORD_TIME = 1 << 5,      /* tells when something happened */
    HIPPO_WORD_YESTERDAY = 1 << 6, /* in a language whose dates are not otherwise read */
    HIPPO_WORD_CHANGE = 1 << 7,    /* says that something is no longer as it was */
    HIPPO_WORD_CHATTER = 1 << 8,   /* greetings, thanks and praise */
    HIPPO_WORD_TALK = 1 << 9,      /* is about the conversation itself: say, mention */
    HIPPO_WORD_ASKS = 1 << 10,     /* makes a question or a request of a text that starts with it */
    HIPPO_WORD_VAGUE = 1 << 11,    /* frames a question without saying what it is about: kind, thing */
} hippo_word_mark;

typedef struct {
    hippo_str word;
    hippo_str base;      /* "go" for "went", "child" for "children"; a regular word is its own */
    const char *related; /* words that speak of the same part of a life, such as "move" for "live"; or NULL */
    uint16_t marks;
    hippo_language language;
} hippo_word;

/* Finds a language by the name of its Snowball stemmer, ignoring case. */
bool hippo_language_named(const char *name, hippo_language *out);

/* NULL past the last. */
const char *hippo_language_name(hippo_language language);

/* The language of a word that starts with `point`: `chosen` if it is written in that script, and otherwise the script's
 * usual one. */
hippo_language hippo_language_of(int32_t point, hippo_language chosen);

/* The next language's entry for `word` after `previous`, which is NULL at first. NULL when there are no more. */
const hippo_word *hippo_word_next(hippo_str word, const hippo_word *previous);

/* What `language` has for `word`, which may be nothing but the word itself. */
hippo_word hippo_word_in(hippo_language language, hippo_str word);

#endif
