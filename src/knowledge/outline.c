#include "knowledge/outline.h"

#include "base/text.h"

#include <inttypes.h>

enum { SECTION = 0x1E, FIELD = 0x1F, MAX_NAME_BYTES = 200 };

/* Takes the text up to `end`, and `end` itself. */
static hippo_str take(hippo_str *text, char end) {
    const char *found = memchr(text->data, end, text->len);
    hippo_str part = {text->data, found ? (size_t)(found - text->data) : text->len};
    size_t taken = part.len + (found != NULL);
    *text = (hippo_str){text->data + taken, text->len - taken};
    return part;
}

static int64_t take_number(hippo_str *text) {
    hippo_str digits = take(text, FIELD);
    int64_t number = 0;
    for (size_t i = 0; i < digits.len && i < 12; i++) number = number * 10 + (digits.data[i] & 0xF);
    return number;
}

hippo_str hippo_outline_title(hippo_str *outline) {
    return take(outline, SECTION);
}

bool hippo_outline_next(hippo_str *outline, hippo_section *out) {
    if (outline->len == 0) return false;
    hippo_str rest = take(outline, SECTION);
    out->page = take_number(&rest);
    out->line = take_number(&rest);
    out->flags = (int)(take_number(&rest) & (HIPPO_SECTION_JOINS | HIPPO_SECTION_VERBATIM));
    out->heading = take(&rest, FIELD);
    out->text = rest;
    return true;
}

hippo_str hippo_trim(hippo_str text) {
    while (text.len && hippo_is_blank(text.data[0])) text = (hippo_str){text.data + 1, text.len - 1};
    while (text.len && hippo_is_blank(text.data[text.len - 1])) text.len--;
    return text;
}

void hippo_add_collapsed(hippo_buf *out, hippo_str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (!hippo_is_blank(text.data[i])) {
            hippo_buf_add_char(out, text.data[i]);
        } else if (out->len && !hippo_is_blank(out->data[out->len - 1])) {
            hippo_buf_add_char(out, ' ');
        }
    }
}

int64_t hippo_count_lines(hippo_str text) {
    int64_t count = 0;
    for (const char *at = text.data, *end = at + text.len; at < end && (at = memchr(at, '\n', (size_t)(end - at)));
         at++) {
        count++;
    }
    return count;
}

static void set_name(hippo_buf *name, hippo_str text) {
    text = hippo_trim(text);
    name->len = 0;
    hippo_add_collapsed(name, (hippo_str){text.data, hippo_utf8_prefix(text, MAX_NAME_BYTES)});
}

void hippo_outliner_title(hippo_outliner *outliner, hippo_str title) {
    if (outliner->title.len == 0) set_name(&outliner->title, title);
}

void hippo_outliner_heading(hippo_outliner *outliner, int level, hippo_str heading) {
    if (level > HIPPO_HEADING_LEVELS) level = HIPPO_HEADING_LEVELS;
    for (int below = level; below < HIPPO_HEADING_LEVELS; below++) outliner->headings[below].len = 0;
    set_name(&outliner->headings[level - 1], heading);
}

void hippo_outliner_break(hippo_outliner *outliner, int64_t line, int flags) {
    bool is_waiting = outliner->section_bytes == 0 && !(outliner->flags & HIPPO_SECTION_JOINS);
    outliner->flags = is_waiting ? flags & ~HIPPO_SECTION_JOINS : flags;
    outliner->line = line;
    outliner->section_bytes = 0;
}

static void begin_section(hippo_outliner *outliner) {
    hippo_buf *out = &outliner->sections;
    if (out->len && out->data[out->len - 1] != '\n') hippo_buf_add_char(out, '\n'); /* a passage may run on */
    hippo_buf_printf(out, "%c%" PRId64 "%c%" PRId64 "%c%d%c", SECTION, outliner->page, FIELD, outliner->line, FIELD,
                     outliner->flags, FIELD);
    size_t start = out->len;
    for (int level = 0; level < HIPPO_HEADING_LEVELS; level++) {
        hippo_str heading = hippo_buf_str(&outliner->headings[level]);
        if (heading.len == 0 || hippo_str_equal(heading, hippo_buf_str(&outliner->title))) continue;
        if (out->len > start) hippo_buf_add_text(out, " > ");
        hippo_buf_add(out, heading.data, heading.len);
    }
    hippo_buf_add_char(out, FIELD);
}

void hippo_outliner_text(hippo_outliner *outliner, hippo_str text) {
    if (outliner->section_bytes == 0) {
        hippo_str trimmed = hippo_trim(text);
        if (trimmed.len == 0) return;
        hippo_str blank = {text.data, (size_t)(trimmed.data - text.data)};
        if (outliner->flags & HIPPO_SECTION_VERBATIM) outliner->line += hippo_count_lines(blank);
        text = (hippo_str){trimmed.data, text.len - blank.len};
        begin_section(outliner);
    }
    hippo_buf *out = &outliner->sections;
    size_t start = out->len;
    hippo_buf_add(out, text.data, text.len);
    for (size_t i = start; i < out->len; i++) {
        if (hippo_is_blank(out->data[i]) && out->data[i] != '\n' && out->data[i] != '\t') out->data[i] = ' ';
    }
    outliner->section_bytes += text.len;
}

static void move_into(hippo_buf *out, hippo_buf *part, bool is_wanted) {
    if (is_wanted) hippo_buf_add(out, part->data, part->len);
    out->failed |= part->failed;
    hippo_buf_free(part);
}

void hippo_outliner_finish(hippo_outliner *outliner, hippo_buf *out) {
    move_into(out, &outliner->title, true);
    move_into(out, &outliner->sections, true);
    for (int level = 0; level < HIPPO_HEADING_LEVELS; level++) move_into(out, &outliner->headings[level], false);
}
