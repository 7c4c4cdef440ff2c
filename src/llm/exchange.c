#include "llm/exchange.h"

enum { MAX_PROBLEM_BYTES = 64 << 10, LINGER_MS = 50 };

static bool accepted(const hippo_llm_exchange *exchange) {
    return exchange->status / 100 == 2;
}

static void stop_lingering(hippo_llm_exchange *exchange) {
    hippo_defer_cancel(&exchange->linger);
    hippo_timer_free(exchange->timer);
    exchange->timer = NULL;
}

static void complete(hippo_llm_exchange *exchange) {
    stop_lingering(exchange);
    exchange->done = true;
    exchange->on_done(exchange);
}

static void abandon(void *data) {
    hippo_llm_exchange *exchange = data;
    hippo_http_free(exchange->http);
    exchange->http = NULL;
    hippo_llm_decoder_finish(&exchange->decoder);
    complete(exchange);
}

/* The body nearly always ends with the last event, and then the connection is kept. If not, it gets a moment more. */
static void linger(hippo_work *work) {
    hippo_llm_exchange *exchange = HIPPO_CONTAINER(work, hippo_llm_exchange, linger);
    exchange->timer = hippo_timer_new(exchange->loop, abandon, exchange);
    if (exchange->timer) {
        hippo_timer_start(exchange->timer, LINGER_MS);
    } else {
        abandon(exchange);
    }
}

static void on_data(hippo_http *http, hippo_str bytes, void *data) {
    hippo_llm_exchange *exchange = data;
    exchange->status = hippo_http_status(http);
    if (!accepted(exchange)) {
        size_t room = MAX_PROBLEM_BYTES - exchange->problem.len;
        hippo_buf_add(&exchange->problem, bytes.data, bytes.len < room ? bytes.len : room);
    } else if (!exchange->decoder.ended) {
        hippo_llm_decoder_feed(&exchange->decoder, bytes);
        if (exchange->decoder.ended) hippo_defer(exchange->loop, &exchange->linger);
    }
}

static void on_done(hippo_http *http, const hippo_error *error, void *data) {
    hippo_llm_exchange *exchange = data;
    exchange->status = hippo_http_status(http);
    if (accepted(exchange) && (!error || exchange->decoder.ended)) {
        hippo_llm_decoder_finish(&exchange->decoder);
    } else if (error && (accepted(exchange) || exchange->status == 0)) {
        exchange->broken = error->status;
        hippo_buf_add_text(&exchange->problem, error->message);
    }
    complete(exchange);
}

hippo_status hippo_llm_exchange_start(hippo_llm_exchange *exchange, hippo_loop *loop, hippo_http_request *request,
                                      hippo_error *error) {
    exchange->loop = loop;
    exchange->linger.run = linger;
    request->on_data = on_data;
    request->on_done = on_done;
    request->data = exchange;
    return hippo_http_start(loop, request, &exchange->http, error);
}

void hippo_llm_exchange_stop(hippo_llm_exchange *exchange) {
    stop_lingering(exchange);
    hippo_http_free(exchange->http);
    exchange->http = NULL;
    hippo_buf_free(&exchange->problem);
}
