/* A call to one of the host's functions, which the host and the loop both hold. */
#include "engine/host_function.h"

#include "base/json.h"
#include "base/locale.h"

#include <stdlib.h>

static void let_go(hippo_call *call) {
    pthread_mutex_lock(&call->lock);
    bool last = --call->holders == 0;
    pthread_mutex_unlock(&call->lock);
    if (!last) return;
    pthread_mutex_destroy(&call->lock);
    hippo_buf *buffers[] = {&call->result, &call->news.text, &call->news.thinking, &call->news.calls,
                            &call->news.vectors};
    for (size_t i = 0; i < HIPPO_COUNT(buffers); i++) hippo_buf_free(buffers[i]);
    free(call->arguments);
    free(call->context);
    free(call);
}

static void on_report(hippo_work *work) {
    hippo_call *call = HIPPO_CONTAINER(work, hippo_call, report);
    pthread_mutex_lock(&call->lock);
    call->report_posted = false;
    call->done = call->answered;
    pthread_mutex_unlock(&call->lock);
    hippo_signal_notify(&call->changed);
    let_go(call);
}

/* The host's side: any thread */

static void report_and_unlock(hippo_call *call) {
    if (call->loop && !call->report_posted) {
        call->report_posted = true;
        call->holders++;
        hippo_loop_post(call->loop, &call->report);
    }
    pthread_mutex_unlock(&call->lock);
}

static void answer(hippo_call *call, hippo_status status, hippo_str result) {
    pthread_mutex_lock(&call->lock);
    hippo_buf_add(&call->result, result.data, result.len);
    call->answered = true;
    call->status = status;
    report_and_unlock(call);
    let_go(call);
}

void hippo_call_finish(hippo_call *call, const char *result, size_t len) {
    answer(call, HIPPO_OK, (hippo_str){result, result ? len : 0});
}

void hippo_call_fail(hippo_call *call, const char *message) {
    answer(call, HIPPO_ERROR, hippo_str_of(message));
}

void hippo_model_fail(hippo_call *call, hippo_status status, const char *message) {
    answer(call, status == HIPPO_OK ? HIPPO_ERROR : status, hippo_str_of(message));
}

static void say(hippo_call *call, hippo_buf *to, const char *text, size_t len) {
    pthread_mutex_lock(&call->lock);
    if (call->loop && text) hippo_buf_add(to, text, len);
    report_and_unlock(call);
}

void hippo_model_text(hippo_call *call, const char *text, size_t len) {
    say(call, &call->news.text, text, len);
}

void hippo_model_thinking(hippo_call *call, const char *text, size_t len) {
    say(call, &call->news.thinking, text, len);
}

void hippo_model_call(hippo_call *call, const char *tool, const char *arguments_json) {
    hippo_buf *calls = &call->news.calls;
    pthread_mutex_lock(&call->lock);
    hippo_json_write_comma(calls);
    hippo_buf_add_text(calls, "{\"name\":");
    hippo_json_write_string(calls, hippo_str_of(tool));
    hippo_json_write_key(calls, "arguments");
    hippo_json_write_string(calls, hippo_str_of(arguments_json));
    hippo_buf_add_char(calls, '}');
    pthread_mutex_unlock(&call->lock);
}

void hippo_model_usage(hippo_call *call, int64_t input_tokens, int64_t output_tokens) {
    pthread_mutex_lock(&call->lock);
    call->news.input_tokens = input_tokens;
    call->news.output_tokens = output_tokens;
    pthread_mutex_unlock(&call->lock);
}

void hippo_model_vector(hippo_call *call, const float *values, size_t count) {
    hippo_buf *vectors = &call->news.vectors;
    locale_t locale = hippo_locale_enter();
    pthread_mutex_lock(&call->lock);
    hippo_json_write_comma(vectors);
    hippo_buf_add_char(vectors, '[');
    for (size_t i = 0; i < count; i++) hippo_buf_printf(vectors, i ? ",%.9g" : "%.9g", (double)values[i]);
    hippo_buf_add_char(vectors, ']');
    pthread_mutex_unlock(&call->lock);
    uselocale(locale);
}

const char *hippo_call_arguments(const hippo_call *call) {
    return call->arguments;
}

const char *hippo_call_context(const hippo_call *call) {
    return call->context;
}

bool hippo_call_is_cancelled(const hippo_call *call) {
    pthread_mutex_t *lock = (pthread_mutex_t *)&call->lock;
    pthread_mutex_lock(lock);
    bool cancelled = !call->loop;
    pthread_mutex_unlock(lock);
    return cancelled;
}

/* The loop's side */

hippo_call *hippo_call_start(hippo_loop *loop, hippo_host_function *function, hippo_str arguments, hippo_str context) {
    hippo_call *call = malloc(sizeof *call);
    if (!call) return NULL;
    *call = (hippo_call){
        .function = function,
        .arguments = hippo_str_copy(arguments),
        .context = hippo_str_copy(context),
        .report.run = on_report,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .holders = 1,
        .loop = loop,
    };
    if (!call->arguments || !call->context) {
        let_go(call);
        return NULL;
    }
    call->holders++;
    function->holders++;
    hippo_loop_hold(loop);
    HIPPO_CALL_HOST(function->run(call, function->userdata));
    return call;
}

/* A model's tokens may end in the middle of a character, whose first bytes then wait for the rest. */
static void move_text(hippo_buf *from, hippo_buf *to, bool all) {
    size_t len = from->len;
    for (size_t back = 1; !all && back <= 3 && back <= from->len; back++) {
        unsigned char byte = (unsigned char)from->data[from->len - back];
        if (byte >= (back == 1 ? 0xC0 : back == 2 ? 0xE0 : 0xF0)) len = from->len - back;
        if ((byte & 0xC0) != 0x80) break;
    }
    hippo_buf_add(to, from->data, len);
    to->failed = to->failed || from->failed;
    if (len) hippo_buf_consume(from, len);
}

void hippo_call_take_text(hippo_call *call, hippo_buf *text, hippo_buf *thinking) {
    pthread_mutex_lock(&call->lock);
    move_text(&call->news.text, text, call->done);
    move_text(&call->news.thinking, thinking, call->done);
    pthread_mutex_unlock(&call->lock);
}

void hippo_call_abandon(hippo_call *call) {
    pthread_mutex_lock(&call->lock);
    hippo_loop *loop = call->loop;
    call->loop = NULL;
    bool answered = call->answered;
    pthread_mutex_unlock(&call->lock);
    hippo_loop_release(loop);
    hippo_host_function *function = call->function;
    if (!answered && function->on_cancel) HIPPO_CALL_HOST(function->on_cancel(call, function->userdata));
    hippo_signal_notify(&call->changed);
    hippo_host_function_release(function);
    let_go(call);
}
