#include "llm/markup.h"

#define OPENING_TAGS HIPPO_STR("<think>\n<thinking>\n<seed:think>\n[THINK]\n")
#define CLOSING_TAGS HIPPO_STR("</think>\n</thinking>\n</seed:think>\n[/THINK]\n")
/* How reasoning models begin to think. */
#define MUSINGS                                                                                                        \
    HIPPO_STR("Okay\nOk,\nOK,\nAlright\nHmm\nSo,\nWell,\nWait\nFirst,\nPerhaps\nMaybe\nLet me\nLet's\nI need to\n"     \
              "I should\nWe need\nWe are\nWe have\nThe user\nUser \nThinking\n嗯\n好的\n首先\n用户\n")

enum { FENCE_TICKS = 3, LONG_SPACE = 64 };
typedef enum { NO, MAYBE, YES } verdict;

static hippo_str after(hippo_str text, size_t len) {
    return (hippo_str){text.data + len, text.len - len};
}

static size_t space_at(hippo_str text) {
    size_t len = 0;
    while (len < text.len && text.data[len] && strchr(" \t\r\n", text.data[len])) len++;
    return len;
}

/* Whether `text` starts with one of the lines of `tags`, whose length then goes to *len. MAYBE needs more text. */
static verdict starts_with(hippo_str text, hippo_str tags, bool last, size_t *len) {
    verdict found = NO;
    for (const char *end; (end = memchr(tags.data, '\n', tags.len)); tags = after(tags, *len + 1)) {
        *len = (size_t)(end - tags.data);
        if (memcmp(text.data, tags.data, text.len < *len ? text.len : *len) != 0) continue;
        if (text.len >= *len) return YES;
        if (!last) found = MAYBE;
    }
    return found;
}

static void show(const hippo_markup *markup, bool thinking, hippo_str text) {
    if (markup->show && text.len > 0 && !markup->retracted) markup->show(thinking, text, markup->data);
}

static void add_answer(hippo_markup *markup, hippo_str text) {
    hippo_buf_add(&markup->answer, text.data, text.len);
    if (!markup->withheld) show(markup, false, text);
}

static void swap(hippo_buf *a, hippo_buf *b) {
    hippo_buf was = *a;
    *a = *b;
    *b = was;
}

/* Follows Markdown's backticks, since a tag inside code is being quoted. Only a fence outlasts its line. */
static bool in_code(hippo_markup *markup, char byte) {
    if (byte == '`') {
        if (markup->ticks < FENCE_TICKS) markup->ticks++;
        return true;
    }
    if (markup->ticks > 0 && markup->ticks >= markup->quote_ticks) {
        markup->quote_ticks = markup->quote_ticks ? 0 : markup->ticks;
    }
    markup->ticks = 0;
    if (byte == '\n' && markup->quote_ticks < FENCE_TICKS) markup->quote_ticks = 0;
    return markup->quote_ticks > 0;
}

/* Whether `text` starts a JSON object whose first key is "name", as a call without its wrapper does. */
static verdict starts_bare_call(hippo_str text, bool last) {
    size_t len = 0;
    if (text.len == 0 || text.data[0] != '{') return NO;
    size_t space = space_at(after(text, 1));
    return space > LONG_SPACE ? NO : starts_with(after(text, 1 + space), HIPPO_STR("\"name\"\n"), last, &len);
}

/* Each of the next three takes what it can from the start of `text`, and returns how many bytes that was. */

static size_t take_start(hippo_markup *markup, hippo_str text, bool last) {
    size_t space = space_at(text), len = 0;
    bool resuming = markup->state == HIPPO_MARKUP_RESUMING;
    verdict opens = starts_with(after(text, space), OPENING_TAGS, last, &len);
    if (opens == YES) {
        markup->state = HIPPO_MARKUP_THINKING;
        return space + len;
    }
    verdict calls = starts_with(after(text, space), hippo_buf_str(&markup->openers), last, &len);
    bool long_space = space > LONG_SPACE && space == text.len; /* not worth scanning again for each fragment */
    verdict muses = markup->unknown && !resuming ? starts_with(after(text, space), MUSINGS, last, &len) : NO;
    verdict bare = markup->openers.len > 0 ? starts_bare_call(after(text, space), last) : NO;
    if (opens == MAYBE || calls == MAYBE || muses == MAYBE || bare == MAYBE) return resuming || long_space ? space : 0;
    if (bare == YES) {
        markup->state = HIPPO_MARKUP_HELD;
        return space;
    }
    markup->withheld = muses == YES && !markup->expects;
    markup->state = markup->expects && !resuming ? HIPPO_MARKUP_UNSURE : HIPPO_MARKUP_ANSWER;
    return resuming || calls == YES ? space : 0;
}

static size_t take_thinking(hippo_markup *markup, hippo_str text, bool last) {
    size_t at = 0, len = 0;
    verdict closes = NO;
    for (; at < text.len; at++) {
        if (text.data[at] != '<' && text.data[at] != '[') continue;
        closes = starts_with(after(text, at), CLOSING_TAGS, last, &len);
        if (closes != NO) break;
    }
    size_t space = markup->thinking.len == 0 ? space_at((hippo_str){text.data, at}) : 0;
    hippo_str thought = {text.data + space, at - space};
    hippo_buf_add(&markup->thinking, thought.data, thought.len);
    if (markup->state == HIPPO_MARKUP_THINKING) show(markup, true, thought);
    if (closes != YES) return at;
    if (markup->state == HIPPO_MARKUP_UNSURE) {
        markup->unopened = true;
        show(markup, true, hippo_buf_str(&markup->thinking));
    }
    markup->tagged = true;
    markup->state = HIPPO_MARKUP_RESUMING;
    return at + len;
}

static size_t take_answer(hippo_markup *markup, hippo_str text, bool last) {
    size_t at = 0, len = 0;
    for (; at < text.len; at++) {
        char byte = text.data[at];
        if (in_code(markup, byte) || (byte != '<' && byte != '[')) continue;
        hippo_str rest = after(text, at);
        verdict closes = markup->tagged || markup->parsed ? NO : starts_with(rest, CLOSING_TAGS, last, &len);
        if (closes == YES) {
            markup->retracted = markup->show && markup->answer.len > 0 && !markup->withheld;
            markup->withheld = false;
            hippo_buf_add(&markup->answer, text.data, at);
            swap(&markup->answer, &markup->thinking);
            size_t space = space_at(hippo_buf_str(&markup->thinking));
            if (space > 0) hippo_buf_consume(&markup->thinking, space);
            markup->state = HIPPO_MARKUP_UNSURE;
            return at;
        }
        verdict opens = markup->tagged ? NO : starts_with(rest, OPENING_TAGS, last, &len);
        verdict calls = starts_with(rest, hippo_buf_str(&markup->openers), last, &len);
        if (opens == YES) markup->tagged = true;
        if (calls == YES) markup->state = HIPPO_MARKUP_HELD;
        if (calls != NO || closes == MAYBE || opens == MAYBE) break;
    }
    add_answer(markup, (hippo_str){text.data, at});
    return at;
}

static void sort_pending(hippo_markup *markup, bool last) {
    hippo_str text = hippo_buf_str(&markup->pending);
    for (hippo_markup_state was = HIPPO_MARKUP_OFF; was != markup->state && markup->state != HIPPO_MARKUP_HELD;) {
        was = markup->state;
        if (was == HIPPO_MARKUP_START || was == HIPPO_MARKUP_RESUMING) {
            text = after(text, take_start(markup, text, last));
        } else {
            text = after(text, (was == HIPPO_MARKUP_ANSWER ? take_answer : take_thinking)(markup, text, last));
        }
    }
    if (text.len < markup->pending.len) hippo_buf_consume(&markup->pending, markup->pending.len - text.len);
}

bool hippo_markup_feed(hippo_markup *markup, hippo_str text, bool last) {
    if (markup->parsed) markup->expects = markup->unknown = false;
    hippo_buf_add(&markup->pending, text.data, text.len);
    sort_pending(markup, last);
    if (markup->state == HIPPO_MARKUP_UNSURE && (last || markup->parsed)) {
        hippo_buf_add(&markup->thinking, markup->pending.data, markup->pending.len);
        markup->pending.len = 0;
        swap(&markup->thinking, &markup->pending);
        markup->tagged = true;
        markup->state = HIPPO_MARKUP_ANSWER;
        sort_pending(markup, last);
    }
    if (markup->withheld && (last || markup->parsed)) {
        markup->withheld = false;
        show(markup, false, hippo_buf_str(&markup->answer));
    }
    return !markup->answer.failed && !markup->thinking.failed && !markup->pending.failed && !markup->openers.failed;
}

void hippo_markup_free(hippo_markup *markup) {
    hippo_buf_free(&markup->openers);
    hippo_buf_free(&markup->answer);
    hippo_buf_free(&markup->thinking);
    hippo_buf_free(&markup->pending);
}
