#include "gateway/restore.h"

#include "gateway/scan.h"

enum { LABEL_BYTE = HIPPO_CH_UPPER | HIPPO_CH_DIGIT | HIPPO_CH_UNDERSCORE, NUMBER_DIGITS = 7 };

/* By hippo_written, in lower case. */
static const char *const BRACKETS[][2] = {
    {"\\<", "\\>"}, {"<", ">"}, {"&lt;", "&gt;"}, {"%3c", "%3e"}, {"\\u003c", "\\u003e"},
};

/* Reads the name whose number lies between the underscore at `mark` and `end`. It may not start before `floor`. */
static bool read_mention(const hippo_scan *scan, size_t floor, size_t mark, size_t end, hippo_mention *mention) {
    hippo_written form = 0;
    while (form < HIPPO_WRITTEN_BARE && !scan_has(scan, end, BRACKETS[form][1])) form++;
    size_t start = mark, opener = form < HIPPO_WRITTEN_BARE ? strlen(BRACKETS[form][0]) : 0;
    for (; !opener || start < floor + opener || !scan_has(scan, start - opener, BRACKETS[form][0]); start--) {
        bool escapes = scan_byte(scan, start - 1) == '\\' && scan->text[start] == '_';
        if (start > floor && mark - start < HIPPO_NAME_MAX && (escapes || scan_is(scan, start - 1, LABEL_BYTE)))
            continue;
        if (scan_is(scan, start - 1, HIPPO_CH_WORD) || scan_is(scan, end, HIPPO_CH_WORD)) return false;
        form = HIPPO_WRITTEN_BARE;
        opener = 0;
        break;
    }
    size_t length = 1;
    for (size_t at = start; at < end; at++) {
        if (length == HIPPO_NAME_MAX - 1) return false;
        if (scan->text[at] != '\\') mention->name[length++] = (char)scan->text[at];
    }
    mention->name[0] = '<';
    mention->name[length] = '>';
    mention->name_length = length + 1;
    mention->label_length = length - 1 - (end - mark);
    if (!hippo_label_valid(hippo_mention_label(mention))) return false;
    mention->form = form;
    mention->start = start - opener;
    mention->end = end + (opener ? strlen(BRACKETS[form][1]) : 0);
    return true;
}

bool hippo_next_mention(hippo_str text, hippo_mention *mention) {
    hippo_scan scan = {.text = (const unsigned char *)text.data, .length = text.len};
    const char *found;
    for (size_t at = mention->end; at < text.len && (found = memchr(text.data + at, '_', text.len - at));) {
        size_t mark = (size_t)(found - text.data);
        at = scan_skip(&scan, mark + 1, HIPPO_CH_DIGIT);
        if (at > mark + 1 && at - mark <= NUMBER_DIGITS && read_mention(&scan, mention->end, mark, at, mention))
            return true;
    }
    return false;
}

hippo_placeholder *hippo_vault_find_mention(const hippo_vault *vault, const hippo_mention *mention) {
    hippo_str word = {mention->name + 1, mention->name_length - 2};
    if (mention->form == HIPPO_WRITTEN_BARE && hippo_vault_find_value(vault, word, HIPPO_VALUE_NOTE)) return NULL;
    hippo_placeholder *entry = hippo_vault_find_name(vault, (hippo_str){mention->name, mention->name_length});
    return entry && !(entry->flags & HIPPO_VALUE_NOTE) ? entry : NULL;
}

/* Enough for a person to recognise a value that they know, and too little to use one that they do not. */
static void write_partial(hippo_buf *out, hippo_str label, hippo_str value) {
    const char *end = value.data + value.len;
    const char *tail = end;
    size_t head = 0;
    if (hippo_str_is(label, "PHONE") || hippo_str_is(label, "IBAN") || hippo_str_is(label, "CARD")) {
        if (value.len >= 8) tail = value.data + hippo_utf8_prefix(value, value.len - 4);
    } else if (value.len > 2) {
        head = hippo_utf8_length(value.data, end);
        const char *at_sign = memchr(value.data + 1, '@', value.len - 1);
        if (at_sign && hippo_str_is(label, "EMAIL")) tail = at_sign;
        if (tail == value.data + head) head = 0;
    }
    hippo_buf_add(out, value.data, head);
    hippo_buf_add_text(out, "***");
    hippo_buf_add(out, tail, (size_t)(end - tail));
}

/* Where the brackets were escaped for a page or a URL, the value is escaped in the same way. */
static void write_whole(hippo_buf *out, hippo_str value, hippo_written form) {
    for (size_t i = 0; i < value.len; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (form == HIPPO_WRITTEN_URL && !(hippo_char_class[byte] & HIPPO_CH_WORD) && !strchr("-.~", byte))
            hippo_buf_printf(out, "%%%02X", byte);
        else if (form == HIPPO_WRITTEN_HTML && strchr("&<>\"", byte))
            hippo_buf_printf(out, "&#%u;", byte);
        else
            hippo_buf_add_char(out, (char)byte);
    }
}

static bool is_whole(unsigned flags, hippo_restore mode) {
    if (flags & HIPPO_VALUE_GONE) return false;
    if (mode == HIPPO_RESTORE_EXACT || (flags & HIPPO_VALUE_SUSPECT) == HIPPO_VALUE_SUSPECT) return true;
    if (flags & HIPPO_VALUE_SECRET) return false;
    if (mode == HIPPO_RESTORE_ALL || flags & HIPPO_VALUE_PUBLISHED) return true;
    if (flags & HIPPO_VALUE_SENSITIVE) return mode == HIPPO_RESTORE_PARTIAL && flags & HIPPO_VALUE_OWN;
    return mode == HIPPO_RESTORE_CONTACTS || flags & HIPPO_VALUE_OWN;
}

static bool is_partial(unsigned flags, hippo_restore mode) {
    if (flags & HIPPO_VALUE_GONE || (mode != HIPPO_RESTORE_PARTIAL && mode != HIPPO_RESTORE_ALL)) return false;
    return flags & HIPPO_VALUE_DOUBTFUL || !(flags & (HIPPO_VALUE_SECRET | HIPPO_VALUE_SENSITIVE));
}

/* The first `copied` bytes are only read, not written. */
static void restore(const hippo_vault *vault, hippo_str text, size_t copied, hippo_restore mode, hippo_buf *out) {
    for (hippo_mention mention = {.end = copied}; hippo_next_mention(text, &mention);) {
        const hippo_placeholder *entry = hippo_vault_find_mention(vault, &mention);
        hippo_str label = hippo_mention_label(&mention);
        bool labels_unknown = mode == HIPPO_RESTORE_LABEL && mention.form != HIPPO_WRITTEN_BARE;
        if (!entry && !(labels_unknown && hippo_vault_has_label(vault, label))) continue;
        hippo_buf_add(out, text.data + copied, mention.start - copied);
        copied = mention.end;
        if (entry && is_whole(entry->flags, mode))
            write_whole(out, entry->by_value.key, mention.form);
        else if (entry && is_partial(entry->flags, mode))
            write_partial(out, label, entry->by_value.key);
        else
            hippo_buf_printf(out, "[%.*s]", (int)label.len, label.data);
    }
    if (copied < text.len) hippo_buf_add(out, text.data + copied, text.len - copied);
}

void hippo_vault_restore(const hippo_vault *vault, hippo_str text, hippo_restore mode, hippo_buf *out) {
    restore(vault, text, 0, mode, out);
}

static void release_held(hippo_vault_stream *stream, hippo_buf *out) {
    restore(stream->vault, (hippo_str){stream->held, stream->held_length}, stream->sent_first, stream->mode, out);
    stream->held_length = 0;
    stream->sent_first = false;
}

/* Holds back a run of the bytes that a placeholder can be written with, from the first that could start one. */
static void apply_stream(hippo_text_filter *filter, hippo_str text, bool last, hippo_buf *out) {
    hippo_vault_stream *stream = (hippo_vault_stream *)filter;
    if (!stream->vault->count) {
        hippo_buf_add(out, text.data, text.len);
        return;
    }
    for (size_t at = 0; at < text.len; at++) {
        char byte = text.data[at];
        unsigned classes = hippo_char_class[(unsigned char)byte];
        bool opens = byte == '<' || byte == '&' || byte == '%' || byte == '\\';
        bool extends = opens || classes & HIPPO_CH_WORD || byte == '>' || byte == ';';
        bool holding = stream->held_length > stream->sent_first;
        size_t room = sizeof stream->held - stream->held_length;
        if (holding && (!extends || !room || (byte == '<' && room < HIPPO_NAME_MAX))) {
            release_held(stream, out);
            holding = false;
        }
        if (holding || opens || classes & HIPPO_CH_UPPER) {
            stream->held[stream->held_length++] = byte;
            if (byte == '>') release_held(stream, out);
        } else {
            hippo_buf_add_char(out, byte);
            stream->held[0] = byte;
            stream->held_length = 1;
            stream->sent_first = true;
        }
    }
    if (last) release_held(stream, out);
}

void hippo_vault_stream_init(hippo_vault_stream *stream, const hippo_vault *vault, hippo_restore mode) {
    *stream = (hippo_vault_stream){.filter = {apply_stream}, .vault = vault, .mode = mode};
}
