#include "net/http_origins.h"

#include <stdlib.h>

/* libcurl assumes that a new connection takes 100 streams until the server has said otherwise, and does not tell when
 * that is, nor that a request was refused for it. So until the connection's first answer, it has one request for as
 * long again as its handshake took, in which time the server has had its say, and then only a few for a little longer.
 */
enum { ASSUMED_STREAMS = 100, FEW_STREAMS = 8, LEAST_ALONE_MS = 100, SETTLE_MS = 150 };

/* It lasts while it has requests. */
typedef struct hippo_http_origin {
    hippo_loop *loop;
    hippo_list link, waiting;
    hippo_work advance;
    uint64_t key;
    size_t members;
    size_t sent; /* since the latest connection was opened, with the request that opened it */
    size_t room; /* how many that may be while it is settling */
    uint64_t admitted_ms;
    const hippo_http_place *connecting, *opener;
    hippo_timer *settle;
    bool shares, is_settling;
} origin;

static bool can_advance(const origin *o) {
    bool must_wait = o->connecting || (o->is_settling && o->sent >= o->room);
    return !hippo_list_empty(&o->waiting) && !(o->shares && must_wait);
}

static void wake(origin *o) {
    if (can_advance(o)) hippo_defer_first(o->loop, &o->advance);
}

static void on_advance(hippo_work *work) {
    origin *o = HIPPO_CONTAINER(work, origin, advance);
    if (!can_advance(o)) return;
    hippo_http_place *place = HIPPO_CONTAINER(hippo_list_pop(&o->waiting), hippo_http_place, in_waiting);
    o->connecting = place;
    o->admitted_ms = uv_now(&o->loop->uv);
    wake(o);
    place->admit(place); /* last, since it may leave */
}

static void on_settled(void *data) {
    origin *o = data;
    o->is_settling = o->is_settling && o->room < FEW_STREAMS;
    o->room = FEW_STREAMS;
    if (o->is_settling) hippo_timer_start(o->settle, SETTLE_MS);
    wake(o);
}

static origin *find_or_make(hippo_loop *loop, hippo_list *origins, uint64_t key) {
    HIPPO_LIST_EACH(link, origins) {
        if (HIPPO_CONTAINER(link, origin, link)->key == key) return HIPPO_CONTAINER(link, origin, link);
    }
    origin *o = malloc(sizeof *o);
    hippo_timer *settle = o ? hippo_timer_new(loop, on_settled, o) : NULL;
    if (!settle) {
        free(o);
        return NULL;
    }
    *o = (origin){.loop = loop, .advance.run = on_advance, .key = key, .settle = settle, .shares = true};
    hippo_list_init(&o->waiting);
    hippo_list_push(origins, &o->link);
    return o;
}

bool hippo_http_origin_join(hippo_loop *loop, hippo_list *origins, uint64_t key, hippo_http_place *place) {
    origin *o = place->origin = find_or_make(loop, origins, key);
    if (!o) return false;
    o->members++;
    hippo_list_push(&o->waiting, &place->in_waiting);
    wake(o);
    return true;
}

void hippo_http_origin_connected(hippo_http_place *place, bool is_new_connection) {
    origin *o = place->origin;
    if (!o || o->connecting != place) return;
    if (is_new_connection) {
        /* The first answer may be slow, but two new connections in a row already show that the first had no room. */
        if (o->opener && o->sent == 1) o->shares = false;
        o->is_settling = o->sent < ASSUMED_STREAMS;
        uint64_t handshake_ms = uv_now(&o->loop->uv) - o->admitted_ms;
        hippo_timer_start(o->settle, handshake_ms > LEAST_ALONE_MS ? handshake_ms : LEAST_ALONE_MS);
        o->room = 1;
        o->opener = place;
        o->sent = 0;
    }
    o->sent++;
    o->connecting = NULL;
    wake(o);
}

void hippo_http_origin_shares(hippo_http_place *place, bool shares) {
    origin *o = place->origin;
    if (!o) return;
    o->shares = shares;
    if (o->opener == place) o->is_settling = false;
    wake(o);
}

void hippo_http_origin_leave(hippo_http_place *place) {
    origin *o = place->origin;
    if (!o) return;
    place->origin = NULL;
    hippo_list_remove(&place->in_waiting);
    if (o->connecting == place) o->connecting = NULL;
    if (o->opener == place) o->opener = NULL;
    if (--o->members > 0) {
        wake(o);
        return;
    }
    hippo_defer_cancel(&o->advance);
    hippo_timer_free(o->settle);
    hippo_list_remove(&o->link);
    free(o);
}
