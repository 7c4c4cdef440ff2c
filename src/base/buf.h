/* A growing byte buffer. Zero is empty. A failed allocation sticks, so append freely and check `failed` once. */
#ifndef HIPPO_BUF_H
#define HIPPO_BUF_H

#include "base/error.h"

#include <string.h>

/* Borrowed bytes, with no final NUL promised. */
typedef struct {
    const char *data;
    size_t len;
} hippo_str;

#define HIPPO_STR(literal) ((hippo_str){"" literal, sizeof(literal) - 1})

static inline hippo_str hippo_str_of(const char *text) {
    return (hippo_str){text ? text : "", text ? strlen(text) : 0};
}

static inline bool hippo_str_equal(hippo_str a, hippo_str b) {
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool hippo_str_is(hippo_str a, const char *text) {
    return hippo_str_equal(a, (hippo_str){text, strlen(text)});
}

/* A NUL-terminated copy to free(), or NULL. */
char *hippo_str_copy(hippo_str text);

typedef struct {
    char *data;
    size_t len, cap;
    bool failed;
} hippo_buf;

bool hippo_buf_grow(hippo_buf *buf, size_t more);

/* Makes room for `more` bytes and a NUL. */
static inline bool hippo_buf_reserve(hippo_buf *buf, size_t more) {
    return buf->cap - buf->len > more || hippo_buf_grow(buf, more);
}

static inline void hippo_buf_add(hippo_buf *buf, const void *data, size_t len) {
    if (len == 0 || !hippo_buf_reserve(buf, len)) return;
    memcpy(buf->data + buf->len, data, len);
    buf->len += len;
}

static inline void hippo_buf_add_char(hippo_buf *buf, char byte) {
    if (hippo_buf_reserve(buf, 1)) buf->data[buf->len++] = byte;
}

static inline void hippo_buf_add_text(hippo_buf *buf, const char *text) {
    hippo_buf_add(buf, text, strlen(text));
}

static inline hippo_str hippo_buf_str(const hippo_buf *buf) {
    return (hippo_str){buf->data ? buf->data : "", buf->len};
}

/* Empties the buffer and forgets a failure, keeping the memory. */
static inline void hippo_buf_clear(hippo_buf *buf) {
    buf->len = 0;
    buf->failed = false;
}

void hippo_buf_printf(hippo_buf *buf, const char *format, ...) HIPPO_PRINTF(2);

/* The contents with a final NUL, borrowed until the next change. Never NULL. */
const char *hippo_buf_text(hippo_buf *buf);

/* Drops the first `len` bytes. */
void hippo_buf_consume(hippo_buf *buf, size_t len);

void hippo_buf_free(hippo_buf *buf);

#endif
