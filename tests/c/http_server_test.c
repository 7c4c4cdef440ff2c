/* Clients that behave badly, on raw sockets. */
#include "base/time.h"
#include "net/http_server.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <unistd.h>

#include <cmocka.h>

#define GET "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"

enum { PATIENCE_US = 20 * 1000 * 1000, LONG_MS = 60000 };

static hippo_loop loop;
static hippo_http_server *server;

static void on_arrival(void *data) {
    (void)data;
}

static void start(size_t max_connections, size_t request_timeout_ms, size_t idle_timeout_ms) {
    hippo_http_server_options options = {
        .host = "127.0.0.1",
        .max_connections = max_connections,
        .max_body_bytes = 1 << 20,
        .max_upload_bytes = 1 << 20,
        .max_queued_bytes = 1 << 20,
        .request_timeout_ms = request_timeout_ms,
        .idle_timeout_ms = idle_timeout_ms,
        .on_arrival = on_arrival,
    };
    assert_int_equal(hippo_loop_init(&loop, 0, 0, NULL), HIPPO_OK);
    assert_int_equal(hippo_http_server_open(&loop, &options, &server, NULL), HIPPO_OK);
}

static int finish(void **state) {
    (void)state;
    hippo_http_server_close(server);
    return hippo_loop_close(&loop) ? 0 : -1;
}

/* Runs the loop for a moment; fails the test once it has waited too long since `since`. */
static void tick(int64_t since) {
    assert_true(hippo_time_monotonic_us() - since < PATIENCE_US);
    hippo_loop_step(&loop, false);
    usleep(200);
}

static void say(int fd, const char *text) {
    send(fd, text, strlen(text), MSG_NOSIGNAL | MSG_DONTWAIT);
}

static int connect_and_say(const char *text) {
    struct sockaddr_in address;
    uv_ip4_addr("127.0.0.1", hippo_http_server_describe(server)->port, &address);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    assert_true(fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0);
    say(fd, text);
    return fd;
}

/* The first bytes that the server sends, or "" if it closes without any. Meanwhile it sends `dribble`, if given. */
static const char *hear(int fd, const char *dribble) {
    static char heard[4096];
    ssize_t len;
    int64_t since = hippo_time_monotonic_us();
    for (int i = 0; (len = recv(fd, heard, sizeof heard - 1, MSG_DONTWAIT)) < 0 && errno == EAGAIN; i++) {
        if (dribble && i % 10 == 0) say(fd, dribble);
        tick(since);
    }
    heard[len < 0 ? 0 : len] = '\0';
    close(fd);
    return heard;
}

static hippo_exchange *take(void) {
    hippo_exchange *exchange;
    for (int64_t since = hippo_time_monotonic_us(); !(exchange = hippo_http_server_take(server));) tick(since);
    return exchange;
}

static void assert_serves_another(void) {
    int fd = connect_and_say(GET);
    hippo_exchange *exchange = take();
    hippo_exchange_respond(exchange, 200, HIPPO_STR(""), &HIPPO_STR("ok"));
    hippo_exchange_release(exchange);
    assert_memory_equal(hear(fd, NULL), "HTTP/1.1 200", 12);
}

static void drops_a_request_that_is_never_finished(void **state) {
    (void)state;
    start(100, 50, LONG_MS);
    assert_string_equal(hear(connect_and_say(""), NULL), "");
    assert_string_equal(hear(connect_and_say("GET /"), "a"), "");
    assert_string_equal(hear(connect_and_say("GET / HTTP/1.1\r\nX: "), "a"), "");
    assert_string_equal(hear(connect_and_say("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 900000\r\n\r\n"), "a"), "");
    assert_null(hippo_http_server_take(server));
}

static void refuses_malformed_and_oversized_requests(void **state) {
    (void)state;
    start(100, LONG_MS, LONG_MS);
    static char long_header[40000] = "GET / HTTP/1.1\r\nX: ";
    memset(long_header + strlen(long_header), 'a', sizeof long_header - strlen(long_header) - 1);
    const char *requests[] = {
        "\x16\x03\x01nonsense\r\n\r\n",
        "GET / HTTP/1.1\r\nno colon\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: -1\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 99999999999999999999999\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        /* A proxy in front might take these to end somewhere else than we do. */
        "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab",
        "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: gzip\r\n\r\n",
        long_header,
    };
    for (size_t i = 0; i < HIPPO_COUNT(requests); i++) {
        const char *heard = hear(connect_and_say(requests[i]), NULL);
        assert_true(heard[0] == '\0' || strncmp(heard, "HTTP/1.1 4", 10) == 0);
    }
    const char *unsent = "POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2000000\r\n\r\n";
    assert_memory_equal(hear(connect_and_say(unsent), NULL), "HTTP/1.1 413", 12);
    assert_null(hippo_http_server_take(server));
    assert_serves_another();
}

static void tells_a_client_why_even_if_it_sends_all_before_reading(void **state) {
    (void)state;
    start(100, LONG_MS, LONG_MS);
    static const char block[64 * 1024];
    int fd = connect_and_say("POST / HTTP/1.1\r\nHost: h\r\nContent-Length: 2000000\r\n\r\n");
    int64_t since = hippo_time_monotonic_us();
    for (int i = 0; i < 20; i++) {
        assert_true(send(fd, block, sizeof block, MSG_NOSIGNAL | MSG_DONTWAIT) > 0 || errno == EAGAIN);
        tick(since);
    }
    assert_memory_equal(hear(fd, NULL), "HTTP/1.1 413", 12);
}

static void idle_connections_give_way_to_a_request_but_a_stream_does_not(void **state) {
    (void)state;
    start(8, LONG_MS, LONG_MS);
    int streaming = connect_and_say(GET), idle[40];
    hippo_exchange *stream = take();
    for (size_t i = 0; i < HIPPO_COUNT(idle); i++) idle[i] = connect_and_say("GET / HT");
    assert_serves_another();
    assert_string_equal(hear(idle[0], NULL), "");
    assert_false(hippo_exchange_closed(stream));
    hippo_exchange_release(stream);
    close(streaming);
    for (size_t i = 1; i < HIPPO_COUNT(idle); i++) close(idle[i]);
}

static void drops_a_client_that_falls_too_far_behind(void **state) {
    (void)state;
    start(100, LONG_MS, LONG_MS);
    static const char block[64 * 1024];
    int fd = connect_and_say(GET), blocks = 0;
    hippo_exchange *stream = take();
    hippo_exchange_respond(stream, 200, HIPPO_STR(""), NULL);
    for (; hippo_exchange_write(stream, (hippo_str){block, sizeof block}); blocks++) {
        assert_in_range(blocks, 0, 1000);
        assert_serves_another();
    }
    assert_true(blocks >= 16 && hippo_exchange_closed(stream));
    hippo_exchange_release(stream);
    close(fd);
}

static void drops_a_client_that_never_reads_a_whole_response(void **state) {
    (void)state;
    start(100, LONG_MS, 1000);
    static char body[32 << 20];
    int fd = connect_and_say(GET);
    hippo_exchange *exchange = take();
    hippo_exchange_respond(exchange, 200, HIPPO_STR(""), &(hippo_str){body, sizeof body});
    for (int64_t since = hippo_time_monotonic_us(); !hippo_exchange_closed(exchange);) tick(since);
    hippo_exchange_release(exchange);
    close(fd);
}

static void drops_a_stream_that_is_not_read(void **state) {
    (void)state;
    start(100, LONG_MS, 200);
    static char block[32 << 20];
    int fd = connect_and_say(GET);
    hippo_exchange *stream = take();
    hippo_exchange_respond(stream, 200, HIPPO_STR(""), NULL);
    assert_true(hippo_exchange_write(stream, (hippo_str){block, sizeof block}));
    for (int64_t since = hippo_time_monotonic_us(); !hippo_exchange_closed(stream);) tick(since);
    hippo_exchange_release(stream);
    close(fd);
}

/* The body, as it is on the wire, of a stream whose pieces are flushed one by one. */
static const char *streamed_body(const char *request) {
    int fd = connect_and_say(request);
    hippo_exchange *stream = take();
    hippo_exchange_respond(stream, 200, HIPPO_STR(""), NULL);
    const char *pieces[] = {"one", "", "two and three"};
    int64_t since = hippo_time_monotonic_us();
    for (size_t i = 0; i < HIPPO_COUNT(pieces); i++) {
        assert_true(hippo_exchange_write(stream, hippo_str_of(pieces[i])));
        while (!hippo_exchange_flushed(stream)) tick(since);
    }
    hippo_exchange_finish(stream);
    while (!hippo_exchange_closed(stream)) tick(since);
    hippo_exchange_release(stream);
    return strstr(hear(fd, NULL), "\r\n\r\n");
}

static void frames_a_stream_as_its_client_expects(void **state) {
    (void)state;
    start(100, LONG_MS, LONG_MS);
    const char *chunks = "\r\n\r\n3\r\none\r\nd\r\ntwo and three\r\n0\r\n\r\n";
    assert_string_equal(streamed_body(GET), chunks);
    assert_string_equal(streamed_body("GET / HTTP/1.1\r\nHost: h\r\nConnection: close\r\n\r\n"), chunks);
    assert_string_equal(streamed_body("GET / HTTP/1.0\r\n\r\n"), "\r\n\r\nonetwo and three");
    assert_string_equal(streamed_body("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"), "\r\n\r\nonetwo and three");
}

static void answers_pipelined_requests_in_order(void **state) {
    (void)state;
    start(100, LONG_MS, LONG_MS);
    int fd = connect_and_say("GET /1 HTTP/1.1\r\nHost: h\r\n\r\nGET /2 HTTP/1.1\r\nHost: h\r\n\r\n");
    for (int i = 0; i < 2; i++) {
        hippo_exchange *exchange = take();
        assert_true(hippo_str_is(hippo_exchange_request(exchange).target, i ? "/2" : "/1"));
        hippo_exchange_respond(exchange, 204, HIPPO_STR(""), &HIPPO_STR(""));
        hippo_exchange_release(exchange);
    }
    close(fd);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(drops_a_request_that_is_never_finished, finish),
        cmocka_unit_test_teardown(refuses_malformed_and_oversized_requests, finish),
        cmocka_unit_test_teardown(tells_a_client_why_even_if_it_sends_all_before_reading, finish),
        cmocka_unit_test_teardown(idle_connections_give_way_to_a_request_but_a_stream_does_not, finish),
        cmocka_unit_test_teardown(drops_a_client_that_falls_too_far_behind, finish),
        cmocka_unit_test_teardown(drops_a_client_that_never_reads_a_whole_response, finish),
        cmocka_unit_test_teardown(drops_a_stream_that_is_not_read, finish),
        cmocka_unit_test_teardown(frames_a_stream_as_its_client_expects, finish),
        cmocka_unit_test_teardown(answers_pipelined_requests_in_order, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
