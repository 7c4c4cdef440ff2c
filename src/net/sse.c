#include "net/sse.h"

/* Moves a value that is still borrowed into the parser's own buffer. */
static void own(hippo_str *value, hippo_buf *buf) {
    if (value->len > 0 && value->data == buf->data) return;
    buf->len = 0;
    hippo_buf_add(buf, value->data, value->len);
    *value = hippo_buf_str(buf);
}

static void own_event(hippo_sse *sse) {
    own(&sse->event.name, &sse->name);
    own(&sse->event.data, &sse->text);
}

static void add_data(hippo_sse *sse, hippo_str value) {
    if (sse->has_data) {
        own(&sse->event.data, &sse->text);
        hippo_buf_add_char(&sse->text, '\n');
        hippo_buf_add(&sse->text, value.data, value.len);
        value = hippo_buf_str(&sse->text);
    }
    sse->event.data = value;
    sse->has_data = true;
}

static void set_retry(hippo_sse *sse, hippo_str value) {
    int64_t ms = 0;
    if (value.len == 0 || value.len > 15) return;
    for (size_t i = 0; i < value.len; i++) {
        if (value.data[i] < '0' || value.data[i] > '9') return;
        ms = ms * 10 + (value.data[i] - '0');
    }
    sse->event.retry_ms = ms;
}

static void take_field(hippo_sse *sse, hippo_str line) {
    const char *colon = memchr(line.data, ':', line.len), *end = line.data + line.len;
    const char *from = colon ? colon + 1 : end;
    if (from < end && *from == ' ') from++;
    hippo_str field = {line.data, (size_t)((colon ? colon : end) - line.data)}, value = {from, (size_t)(end - from)};
    if (hippo_str_is(field, "data")) {
        add_data(sse, value);
    } else if (hippo_str_is(field, "event")) {
        sse->event.name = value;
    } else if (hippo_str_is(field, "id") && !memchr(value.data, 0, value.len)) {
        sse->event.id = value;
        own(&sse->event.id, &sse->id);
    } else if (hippo_str_is(field, "retry")) {
        set_retry(sse, value);
    }
}

static bool out_of_memory(const hippo_sse *sse) {
    return sse->line.failed || sse->name.failed || sse->text.failed || sse->id.failed;
}

static void take_line(hippo_sse *sse, hippo_str line) {
    if (!sse->started && line.len >= 3 && memcmp(line.data, "\xEF\xBB\xBF", 3) == 0) {
        line = (hippo_str){line.data + 3, line.len - 3};
    }
    sse->started = true;
    if (line.len > 0) {
        take_field(sse, line);
        return;
    }
    if (sse->has_data && !out_of_memory(sse)) sse->on_event(&sse->event, sse->data);
    sse->event.name = sse->event.data = HIPPO_STR("");
    sse->has_data = false;
}

static const char *find(const char *at, const char *end, char byte) {
    const char *found = memchr(at, byte, (size_t)(end - at));
    return found ? found : end;
}

hippo_status hippo_sse_feed(hippo_sse *sse, hippo_str bytes, hippo_error *error) {
    const char *at = bytes.data, *end = at + bytes.len;
    const char *cr = NULL, *lf = NULL; /* the next of each, remembered so that no byte is searched twice */
    while (at < end) {
        if (sse->after_cr && *at == '\n') at++;
        if (!cr || cr < at) cr = find(at, end, '\r');
        if (!lf || lf < at) lf = find(at, end, '\n');
        const char *stop = cr < lf ? cr : lf;
        hippo_str piece = {at, (size_t)(stop - at)};
        if (piece.len + sse->line.len + sse->event.data.len > sse->max_bytes) {
            return hippo_fail(error, HIPPO_TOO_LARGE, "an event is larger than %zu bytes", sse->max_bytes);
        }
        sse->after_cr = stop < end && *stop == '\r';
        if (stop == end) {
            hippo_buf_add(&sse->line, piece.data, piece.len);
            break;
        }
        if (sse->line.len == 0) {
            take_line(sse, piece);
        } else {
            hippo_buf_add(&sse->line, piece.data, piece.len);
            take_line(sse, hippo_buf_str(&sse->line));
            own_event(sse);
            sse->line.len = 0;
        }
        at = stop + 1;
    }
    own_event(sse);
    return out_of_memory(sse) ? hippo_fail_no_memory(error) : HIPPO_OK;
}

void hippo_sse_free(hippo_sse *sse) {
    hippo_buf_free(&sse->line);
    hippo_buf_free(&sse->name);
    hippo_buf_free(&sse->text);
    hippo_buf_free(&sse->id);
}
