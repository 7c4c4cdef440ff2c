/* For tests of the public API: a provider on a loopback port, and a record of what a request's callbacks heard. */
#ifndef HIPPO_TEST_HOST_H
#define HIPPO_TEST_HOST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <arpa/inet.h>
#include <cmocka.h>
#include <ftw.h>
#include <hippodb_agent.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The provider answers 429 to "overload", calls the tool `act` when the last message is the user's, and otherwise says
 * "All done". It allocates nothing. */
static struct {
    int listener;
    pthread_t thread;
    char settings[512], data_dir[64];
    char request[1 << 17];
} provider;

static inline const char *provider_reply(const char *request) {
#define STREAM "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
#define CHUNK(delta, finish) "data: {\"choices\":[{\"delta\":{" delta "},\"finish_reason\":" finish "}]}\n\n"
    if (strstr(request, "overload")) {
        return "HTTP/1.1 429 Slow\r\nRetry-After: 7\r\nConnection: close\r\n\r\n{\"error\":{\"message\":\"slow "
               "down\"}}";
    }
    const char *last_role = request;
    for (const char *at = request; (at = strstr(at + 1, "\"role\":\""));) last_role = at + strlen("\"role\":\"");
    if (strncmp(last_role, "user", 4) == 0) {
        return STREAM CHUNK(
            "\"tool_calls\":[{\"id\":\"c1\",\"function\":{\"name\":\"act\",\"arguments\":\"{\\\"n\\\":1}\"}}]",
            "\"tool_calls\"") "data: [DONE]\n\n";
    }
    return STREAM CHUNK("\"content\":\"All \"", "null") CHUNK("\"content\":\"done\"", "\"stop\"") "data: [DONE]\n\n";
}

static inline void *provider_serve(void *unused) {
    for (int client; (client = accept(provider.listener, NULL, NULL)) >= 0; close(client)) {
        size_t len = 0;
        for (ssize_t got; (got = read(client, provider.request + len, sizeof provider.request - 1 - len)) > 0;) {
            len += (size_t)got;
            provider.request[len] = '\0';
            const char *body = strstr(provider.request, "\r\n\r\n"),
                       *length = strstr(provider.request, "Content-Length:");
            if (!body || !length || strlen(body + 4) < strtoul(length + strlen("Content-Length:"), NULL, 10)) continue;
            const char *reply = provider_reply(body);
            send(client, reply, strlen(reply), MSG_NOSIGNAL);
            break;
        }
    }
    return unused;
}

static inline int provider_start(void **state) {
    (void)state;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    provider.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    snprintf(provider.data_dir, sizeof provider.data_dir, "/tmp/hippo-test-XXXXXX");
    if (provider.listener < 0 || bind(provider.listener, (struct sockaddr *)&address, size) ||
        listen(provider.listener, 64) || getsockname(provider.listener, (struct sockaddr *)&address, &size) ||
        !mkdtemp(provider.data_dir)) {
        return -1;
    }
    snprintf(provider.settings, sizeof provider.settings,
             "{\"model\":\"openai/test\",\"llm_api_key\":\"k\",\"llm_base_url\":\"http://127.0.0.1:%d/v1\","
             "\"llm_max_retries\":0,\"llm_call_timeout_s\":5,\"data_dir\":\"%s\"}",
             ntohs(address.sin_port), provider.data_dir);
    return pthread_create(&provider.thread, NULL, provider_serve, NULL);
}

static inline int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place) {
    (void)info, (void)type, (void)place;
    return remove(path);
}

static inline int provider_stop(void **state) {
    (void)state;
    shutdown(provider.listener, SHUT_RDWR);
    pthread_join(provider.thread, NULL);
    close(provider.listener);
    return nftw(provider.data_dir, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

typedef struct {
    int done, turn_ends;
    char streamed[64], last_event[512];
    hippo_result result; /* without its strings */
    char turn_status[16], text[64], message[512], approval_id[64], provider[32], json[4096];
} heard;

#define KEEP(to, from) snprintf(to, sizeof(to), "%s", from)

static inline void hear_event(const hippo_event *event, void *userdata) {
    heard *h = userdata;
    const char *json = hippo_event_json(event);
    if (event->delta && strlen(h->streamed) + event->delta_len < sizeof h->streamed) {
        strncat(h->streamed, event->delta, event->delta_len);
    }
    h->turn_ends += strcmp(event->type, "turn_end") == 0;
    KEEP(h->last_event, json ? json : "");
}

static inline void hear_done(const hippo_result *result, void *userdata) {
    heard *h = userdata;
    h->done++;
    h->result = *result;
    KEEP(h->turn_status, result->turn_status);
    KEEP(h->text, result->text);
    KEEP(h->message, result->message);
    KEEP(h->approval_id, result->approval_id);
    KEEP(h->provider, result->provider);
    KEEP(h->json, result->json);
}

#define HEAR(record) (&(hippo_callbacks){hear_event, hear_done, record})

static inline hippo_status say(hippo_agent *agent, const char *text, const hippo_callbacks *callbacks) {
    return hippo_turn_start(agent, &(hippo_turn_options){.size = sizeof(hippo_turn_options), .text = text}, callbacks);
}

#endif
