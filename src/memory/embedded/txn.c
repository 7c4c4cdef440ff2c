#include "memory/embedded/txn.h"

#include "base/time.h"

#include <stdarg.h>
#include <stdio.h>

void hippo_txn_fail(hippo_txn *t, hippo_memory_status status, const char *format, ...) {
    if (!hippo_txn_ok(t)) return;
    t->status = status;
    char message[1024];
    size_t len = t->part ? (size_t)snprintf(message, sizeof message, "%s %zu: ", t->part, t->part_number) : 0;
    va_list values;
    va_start(values, format);
    vsnprintf(message + len, sizeof message - len, format, values);
    va_end(values);
    hippo_buf_add_text(&t->problem, "{\"error\":");
    hippo_json_write_string(&t->problem, hippo_str_of(message));
}

void hippo_txn_check_memory(hippo_txn *t, bool ok) {
    if (!ok) hippo_txn_fail(t, HIPPO_MEMORY_FAILED, "out of memory");
}

bool hippo_txn_advance(hippo_txn *t) {
    atomic_fetch_add_explicit(&t->call->progress, 1, memory_order_relaxed);
    if (*t->cancelled) hippo_txn_fail(t, HIPPO_MEMORY_CANCELLED, "cancelled");
    return hippo_txn_ok(t);
}

const char *hippo_txn_copy(hippo_txn *t, hippo_str text) {
    const char *copy = hippo_arena_copy(&t->arena, text);
    hippo_txn_check_memory(t, copy != NULL);
    return copy ? copy : "";
}

const char *hippo_txn_keep(hippo_txn *t, hippo_buf *buf) {
    const char *copy = hippo_txn_copy(t, hippo_buf_str(buf));
    hippo_txn_release_buf(t, buf);
    return copy;
}

const char *hippo_txn_fold(hippo_txn *t, const char *name) {
    hippo_buf folded = {0};
    hippo_fold_name(&folded, hippo_str_of(name));
    return hippo_txn_keep(t, &folded);
}

const hippo_json *hippo_txn_parse(hippo_txn *t, const char *text) {
    hippo_error error;
    const hippo_json *tree = hippo_json_parse(&t->arena, hippo_str_of(text), &error);
    if (!tree) hippo_txn_fail(t, HIPPO_MEMORY_FAILED, "cannot read stored JSON: %s", error.message);
    return tree;
}

void hippo_txn_release_scores(hippo_txn *t, hippo_scores *scores) {
    hippo_txn_check_memory(t, !scores->failed);
    hippo_scores_free(scores);
}

void hippo_txn_release_buf(hippo_txn *t, hippo_buf *buf) {
    hippo_txn_check_memory(t, !buf->failed);
    hippo_buf_free(buf);
}

void hippo_txn_free(hippo_txn *t) {
    hippo_arena_free(&t->arena);
    hippo_buf_free(&t->out);
    hippo_buf_free(&t->problem);
    hippo_buf_free(&t->changes);
    hippo_scores_free(&t->terms);
    hippo_scores_free(&t->touched);
}

static hippo_buf *member(hippo_txn *t, const char *key) {
    if (key) {
        hippo_json_write_key(&t->out, key);
    } else {
        hippo_json_write_comma(&t->out);
    }
    return &t->out;
}

void hippo_reply_open(hippo_txn *t, const char *key, char bracket) {
    hippo_buf_add_char(member(t, key), bracket);
}

void hippo_reply_close(hippo_txn *t, char bracket) {
    hippo_buf_add_char(&t->out, bracket);
}

void hippo_reply_text(hippo_txn *t, const char *key, const char *text) {
    if (text) {
        hippo_json_write_string(member(t, key), hippo_str_of(text));
    } else {
        hippo_reply_json(t, key, HIPPO_STR("null"));
    }
}

void hippo_reply_int(hippo_txn *t, const char *key, int64_t number) {
    hippo_json_write_int(member(t, key), number);
}

void hippo_reply_bool(hippo_txn *t, const char *key, bool value) {
    hippo_buf_add_text(member(t, key), value ? "true" : "false");
}

void hippo_reply_score(hippo_txn *t, const char *key, float score) {
    long parts = lroundf(score * 10000);
    hippo_buf_printf(member(t, key), "%ld.%04ld", parts / 10000, parts % 10000);
}

void hippo_reply_time(hippo_txn *t, const char *key, int64_t ms) {
    char text[HIPPO_TIME_TEXT_SIZE];
    hippo_time_format(ms * 1000, ms % 1000 ? 3 : 0, text);
    hippo_reply_text(t, key, text);
}

void hippo_reply_json(hippo_txn *t, const char *key, hippo_str json) {
    hippo_buf_add(member(t, key), json.data, json.len);
}
