#include "knowledge/sentences.h"

#include "base/text.h"
#include "knowledge/outline.h"

enum { SHORTEST_BYTES = 20 }; /* so that "Fig. 2" and "1. Open" stay whole */

static size_t skip(hippo_str text, size_t at, const char *characters) {
    while (at < text.len && text.data[at] && strchr(characters, text.data[at])) at++;
    return at;
}

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

/* Wrapped prose goes on across a line end. An empty line, or a line that begins an item, does not. */
static bool begins_block(hippo_str text, size_t line_at) {
    size_t at = skip(text, line_at, " \t"), after_number = skip(text, at, "0123456789");
    if (at + 1 >= text.len || text.data[at] == '\n' || text.data[at] == '|' || text.data[at] == '#') return true;
    if (after_number > at)
        return after_number + 1 < text.len && skip(text, after_number, ".)") == after_number + 1 &&
               text.data[after_number + 1] == ' ';
    return skip(text, at, "-*+") == at + 1 && text.data[at + 1] == ' ';
}

/* An initial, or the end of "e.g.". */
static bool follows_letter(hippo_str text, size_t at) {
    return text.data[at] == '.' && text.data[at - 1] >= 'A' && (text.data[at - 2] == '.' || text.data[at - 2] == ' ');
}

static bool is_wide_stop(hippo_str text, size_t at) {
    static const char STOPS[] = "。！？।";
    for (const char *stop = STOPS; *stop && at + 3 <= text.len; stop += 3) {
        if (memcmp(text.data + at, stop, 3) == 0) return true;
    }
    return false;
}

size_t hippo_sentence_length(hippo_str text) {
    size_t most = hippo_utf8_prefix(text, HIPPO_MAX_SENTENCE_BYTES), pause = 0, space = 0;
    text.len = text.len < 2 * (size_t)HIPPO_MAX_SENTENCE_BYTES ? text.len : 2 * (size_t)HIPPO_MAX_SENTENCE_BYTES;
    for (size_t at = 0; at < most; at++) {
        char c = text.data[at];
        if (c >= 'A' && (unsigned char)c < 0xE0) continue;
        if (c == '\n' && begins_block(text, at + 1)) return skip(text, at, "\n");
        if (at < SHORTEST_BYTES) continue;
        if (c == ' ') space = at + 1;
        if (c == '\n' || (c == ' ' && (text.data[at - 1] == ';' || text.data[at - 1] == ','))) pause = at + 1;
        if ((unsigned char)c >= 0xE0 && is_wide_stop(text, at)) return skip(text, at + 3, " \n");
        if ((c != '.' && c != '?' && c != '!') || follows_letter(text, at)) continue;
        size_t end = skip(text, at + 1, "\"')]*_"), next = skip(text, end, " \t\n");
        if (next > end && (next == text.len || !is_lower(text.data[next]))) return next;
    }
    if (most == text.len) return most;
    return pause > most / 2 ? pause : space ? space : most ? most : 1;
}
