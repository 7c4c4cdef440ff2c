#include "base/json.h"
#include "base/json_scan.h"
#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void hippo_json_write_comma(hippo_buf *out) {
    if (!out->len) return;
    char last = out->data[out->len - 1];
    if (last != '{' && last != '[' && last != ':' && last != ',') hippo_buf_add_char(out, ',');
}

void hippo_json_write_key(hippo_buf *out, const char *key) {
    hippo_json_write_comma(out);
    hippo_json_write_string(out, hippo_str_of(key));
    hippo_buf_add_char(out, ':');
}

static void write_escape(hippo_buf *out, char byte) {
    switch (byte) {
    case '"': hippo_buf_add_text(out, "\\\""); break;
    case '\\': hippo_buf_add_text(out, "\\\\"); break;
    case '\n': hippo_buf_add_text(out, "\\n"); break;
    case '\r': hippo_buf_add_text(out, "\\r"); break;
    case '\t': hippo_buf_add_text(out, "\\t"); break;
    default: hippo_buf_printf(out, "\\u%04x", (unsigned)byte); break;
    }
}

void hippo_json_write_escaped(hippo_buf *out, hippo_str text) {
    if (!text.len) return;
    const char *run = text.data, *at = run, *end = run + text.len;
    while ((at = hippo_json_scan_plain(at, end)) < end) {
        bool ascii = (unsigned char)*at < 0x80;
        size_t len = ascii ? 0 : hippo_utf8_length(at, end);
        if (len) {
            at += len;
            continue;
        }
        hippo_buf_add(out, run, (size_t)(at - run));
        if (ascii) {
            write_escape(out, *at);
        } else {
            hippo_buf_add_text(out, HIPPO_REPLACEMENT);
        }
        run = ++at;
    }
    hippo_buf_add(out, run, (size_t)(end - run));
}

void hippo_json_write_string(hippo_buf *out, hippo_str text) {
    hippo_buf_reserve(out, text.len + 2);
    hippo_buf_add_char(out, '"');
    hippo_json_write_escaped(out, text);
    hippo_buf_add_char(out, '"');
}

void hippo_json_write_int(hippo_buf *out, int64_t number) {
    char digits[20];
    size_t at = sizeof digits;
    uint64_t rest = number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
    do {
        digits[--at] = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0) hippo_buf_add_char(out, '-');
    hippo_buf_add(out, digits + at, sizeof digits - at);
}

void hippo_json_write_double(hippo_buf *out, double number) {
    if (!isfinite(number)) {
        hippo_buf_add_text(out, "null");
        return;
    }
    if (number == floor(number) && fabs(number) <= 0x1p53) {
        hippo_json_write_int(out, (int64_t)number);
        return;
    }
    char text[40];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number) break;
    }
    char *comma = strchr(text, ','); /* the host's locale */
    if (comma) *comma = '.';
    hippo_buf_add_text(out, text);
}

void hippo_json_write(hippo_buf *out, const hippo_json *value) {
    if (!value) {
        hippo_buf_add_text(out, "null");
    } else if (value->kind == HIPPO_JSON_STRING) {
        hippo_json_write_string(out, value->text);
    } else if (value->kind == HIPPO_JSON_OBJECT || value->kind == HIPPO_JSON_ARRAY) {
        bool is_object = value->kind == HIPPO_JSON_OBJECT;
        hippo_buf_add_char(out, is_object ? '{' : '[');
        HIPPO_JSON_EACH(item, value) {
            hippo_json_write_comma(out);
            if (is_object) {
                hippo_json_write_string(out, item->key);
                hippo_buf_add_char(out, ':');
            }
            hippo_json_write(out, item);
        }
        hippo_buf_add_char(out, is_object ? '}' : ']');
    } else {
        hippo_buf_add(out, value->text.data, value->text.len);
    }
}
