#include "memory/retrieval/question.h"

typedef struct {
    hippo_question *question;
    int64_t today;
    bool after_request; /* the word before was "can" or the like, so a "you" is only politeness */
    bool after_you;     /* the subject was set by the word before */
    bool after_talk;    /* the word before was "tell" or the like, so a "me" is only the listener */
} reading;

static bool is_one_of(hippo_str word, const char *const *words) {
    while (*words && !hippo_str_is(word, *words)) words++;
    return *words != NULL;
}

/* The subject is the first "I" or "you" that is not a part of the asking: "Can you tell me where I live?" */
static void on_word(void *data, hippo_term term) {
    static const char *const requests[] = {"can", "could", "will", NULL};
    static const char *const knowing[] = {"rememb", "recal", "know", "remind", NULL};
    static const char *const past[] = {"did", "was", "were", "had", "when", NULL};
    reading *r = data;
    hippo_question *q = r->question;
    if (r->after_you && is_one_of(term.text, knowing)) q->subject = 0;
    unsigned person = term.marks & (HIPPO_WORD_FIRST | HIPPO_WORD_SECOND);
    bool is_frame = person == HIPPO_WORD_SECOND ? r->after_request && q->words == 1
                                                : r->after_talk && hippo_str_is(term.text, "me");
    r->after_you = !q->subject && !is_frame && person == HIPPO_WORD_SECOND;
    if (!q->subject && !is_frame) q->subject = person;
    r->after_request = is_one_of(term.text, requests);
    r->after_talk = term.marks & HIPPO_WORD_TALK;

    q->asks |= q->words++ == 0 && (term.marks & HIPPO_WORD_ASKS);
    q->asks_when |= hippo_str_is(term.text, "when") || hippo_str_is(term.text, "long");
    q->of_the_past |= is_one_of(term.text, past);
    q->of_the_talk |= (term.marks & (HIPPO_WORD_TALK | HIPPO_WORD_FIRST | HIPPO_WORD_BOTH)) != 0;
    if (!q->is_dated && (term.marks & HIPPO_WORD_YESTERDAY)) {
        q->is_dated = q->of_the_talk = true;
        q->days = (hippo_days){r->today - 1, r->today - 1};
    }
}

static bool starts_with_one(hippo_str text, const char *const *marks) {
    while (*marks && (text.len < strlen(*marks) || memcmp(text.data, *marks, strlen(*marks)) != 0)) marks++;
    return *marks != NULL;
}

typedef struct {
    int questions, statements;
    hippo_str asked; /* from the start of the first question to the end of the last */
} sentences;

/* A full stop after a short word, as in "Dr. Lee" or "Hi.", ends nothing worth counting. */
static sentences count_sentences(hippo_str text) {
    static const char *const question_marks[] = {"?", "？", "؟", NULL};
    static const char *const stops[] = {". ", "! ", "\n", "。", "！", NULL};
    enum { LEAST_BYTES = 12 };
    sentences count = {0};
    size_t start = 0;
    for (size_t at = 0; at < text.len; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (byte == ' ' || (byte >= 'A' && byte < 0xD8)) continue;
        hippo_str rest = {text.data + at, text.len - at};
        bool asks = starts_with_one(rest, question_marks);
        if (!asks && !starts_with_one(rest, stops)) continue;
        if (!asks && at - start < LEAST_BYTES) continue;
        if (asks && !count.questions++) count.asked.data = text.data + start;
        if (asks) count.asked.len = (size_t)(rest.data - count.asked.data);
        count.statements += !asks;
        start = at;
    }
    count.statements += text.len - start >= LEAST_BYTES;
    return count;
}

bool hippo_only_asks(hippo_str text) {
    sentences count = count_sentences(text);
    return count.questions && !count.statements;
}

bool hippo_question_read(hippo_analyzer *analyzer, hippo_str text, int64_t today, hippo_question *out) {
    sentences count = count_sentences(text);
    *out = (hippo_question){.asks = count.questions > 0};
    if (count.questions) text = count.asked;
    out->date_words = hippo_date_find(text, today, &out->days);
    out->is_dated = out->date_words.len > 0;
    reading r = {.question = out, .today = today};
    bool done = hippo_analyze_query(analyzer, text, on_word, &r);
    out->of_the_past |= out->is_dated && out->days.last < today;
    out->only_asks = out->asks && count.statements <= !count.questions;
    return done;
}
