/* Finds the stored turns that hold a text which is to be erased. */
#include "base/json.h"
#include "base/text.h"
#include "engine/journal.h"

#include <stdlib.h>
#include <utf8proc.h>

char *hippo_journal_fold(hippo_str text) {
    hippo_buf clean = {0};
    hippo_utf8_repair(&clean, text);
    for (size_t i = 0; i < clean.len; i++) {
        if ((unsigned char)clean.data[i] < ' ') clean.data[i] = ' ';
    }
    const utf8proc_uint8_t *bytes = (const utf8proc_uint8_t *)hippo_buf_text(&clean);
    char *folded = clean.failed ? NULL : (char *)utf8proc_NFKC_Casefold(bytes);
    hippo_buf_free(&clean);
    return folded;
}

static bool joins(char a, char b) {
    const char *word = "abcdefghijklmnopqrstuvwxyz0123456789";
    return a && b && strchr(word, a) && strchr(word, b);
}

static bool text_holds(hippo_str text, const char *folded) {
    char *whole = hippo_journal_fold(text);
    bool found = !whole; /* without the memory to look, erasing is the safe side */
    size_t len = strlen(folded);
    for (const char *at = whole; !found && len && (at = strstr(at, folded)); at++) {
        found = (at == whole || !joins(at[-1], at[0])) && !joins(at[len - 1], at[len]);
    }
    free(whole);
    return found;
}

/* A string that is itself JSON, such as a call's arguments, is searched again with its escapes undone. */
static bool value_holds(hippo_json_reader *r, const char *folded, int nested) {
    hippo_json_kind kind = hippo_json_peek(r);
    hippo_json_string key;
    bool found = false;
    if (kind == HIPPO_JSON_OBJECT) {
        for (bool in = hippo_json_enter_object(r); in && !found && hippo_json_next_key(r, &key);) {
            found = (nested && text_holds(key.raw, folded)) || value_holds(r, folded, nested);
        }
    } else if (kind == HIPPO_JSON_ARRAY) {
        for (bool in = hippo_json_enter_array(r); in && !found && hippo_json_next_item(r);) {
            found = value_holds(r, folded, nested);
        }
    } else if (kind == HIPPO_JSON_STRING) {
        hippo_buf text = {0};
        hippo_json_read_text(r, &text);
        hippo_json_reader inner = hippo_json_reader_of(hippo_buf_str(&text));
        found =
            text.failed || text_holds(hippo_buf_str(&text), folded) ||
            (nested < 3 && text.len && memchr(text.data, '\\', text.len) && value_holds(&inner, folded, nested + 1));
        hippo_buf_free(&text);
    } else {
        hippo_json_skip(r);
    }
    return found;
}

bool hippo_journal_holds(hippo_str json, const char *folded) {
    hippo_json_reader reader = hippo_json_reader_of(json);
    return value_holds(&reader, folded, 0);
}
