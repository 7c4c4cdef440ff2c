#include "base/buf.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_CAPACITY = 64 };

char *hippo_str_copy(hippo_str text) {
    char *copy = malloc(text.len + 1);
    if (!copy) return NULL;
    if (text.len) memcpy(copy, text.data, text.len);
    copy[text.len] = '\0';
    return copy;
}

bool hippo_buf_grow(hippo_buf *buf, size_t more) {
    if (buf->failed || more > SIZE_MAX / 4 || buf->cap > SIZE_MAX / 4) {
        buf->failed = true;
        return false;
    }
    size_t cap = buf->cap ? buf->cap * 2 : FIRST_CAPACITY;
    if (cap <= buf->len + more) cap = buf->len + more + 1;
    char *data = realloc(buf->data, cap);
    if (!data) {
        buf->failed = true;
        return false;
    }
    buf->data = data;
    buf->cap = cap;
    return true;
}

void hippo_buf_printf(hippo_buf *buf, const char *format, ...) {
    for (size_t wanted = 32; hippo_buf_reserve(buf, wanted);) {
        va_list args;
        va_start(args, format);
        size_t room = buf->cap - buf->len;
        int written = vsnprintf(buf->data + buf->len, room, format, args);
        va_end(args);
        if (written < 0) break;
        if ((size_t)written < room) {
            buf->len += (size_t)written;
            return;
        }
        wanted = (size_t)written;
    }
    buf->failed = true;
}

const char *hippo_buf_text(hippo_buf *buf) {
    if (!buf->data) return "";
    buf->data[buf->len] = '\0';
    return buf->data;
}

void hippo_buf_consume(hippo_buf *buf, size_t len) {
    if (len == 0) return;
    buf->len -= len;
    memmove(buf->data, buf->data + len, buf->len);
}

void hippo_buf_free(hippo_buf *buf) {
    free(buf->data);
    *buf = (hippo_buf){0};
}
