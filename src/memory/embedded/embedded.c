/* The scheduler, on the loop's thread. Each fabric has a queue of calls; a free lane takes a fabric with all that is
 * in its queue, so one thread at a time uses a connection and a slow fabric holds up no other. */
#include "memory/embedded/embedded.h"

#include "base/files.h"
#include "base/map.h"
#include "memory/embedded/fabric.h"
#include "memory/embedded/runner.h"
#include "net/worker.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LANES = 4,
    OPEN_FABRICS = 48, /* of three descriptors each */
    CALLS_PER_RUN = 256,
    LOOK_AHEAD = 64,
};

typedef struct {
    hippo_map_node node;
    hippo_list calls;
    hippo_list ready;  /* in the store's list while it has calls and no lane */
    hippo_list recent; /* in the store's list while it is open and has no lane */
    hippo_fabric *fabric;
    bool running;
    char name[];
} entry;

typedef struct store store;

typedef struct {
    hippo_job job;
    store *store;
    hippo_worker *worker;
    hippo_runner runner;
    bool busy, writing;
    entry *entry;
    hippo_list calls;
    hippo_fabric *to_close;
} lane;

struct store {
    hippo_memory memory;
    hippo_loop *loop;
    char *dir;
    hippo_map entries;
    hippo_list ready, recent;
    size_t recent_count;
    hippo_fabric *to_close;
    hippo_work dispatch;
    bool closing;
    lane lanes[LANES];
};

static void leave_recent(store *s, entry *e) {
    if (hippo_list_linked(&e->recent)) s->recent_count--;
    hippo_list_remove(&e->recent);
}

static void drop_if_unused(store *s, entry *e) {
    if (e->fabric || e->running || !hippo_list_empty(&e->calls)) return;
    hippo_map_remove(&s->entries, &e->node);
    free(e);
}

static void evict_oldest(store *s) {
    entry *e = HIPPO_CONTAINER(s->recent.next, entry, recent);
    assert(e->fabric);
    leave_recent(s, e);
    e->fabric->next = s->to_close;
    s->to_close = e->fabric;
    e->fabric = NULL;
    drop_if_unused(s, e);
}

static void run_lane(hippo_job *job) {
    lane *l = HIPPO_CONTAINER(job, lane, job);
    for (hippo_fabric *fabric; (fabric = l->to_close);) {
        l->to_close = fabric->next;
        hippo_fabric_close(fabric);
    }
    if (l->entry) hippo_runner_run(&l->runner, l->entry->name, &l->entry->fabric, &l->calls);
}

/* Only the scheduler knows the fabrics that have no file. */
static void list_fabrics_in_memory(store *s, hippo_memory_call *call) {
    hippo_txn t = {.call = call};
    hippo_reply_open(&t, NULL, '{');
    hippo_reply_open(&t, "fabrics", '[');
    for (hippo_map_node *node = NULL; (node = hippo_map_next(&s->entries, node));) {
        const entry *e = HIPPO_CONTAINER(node, entry, node);
        if (!hippo_list_linked(&e->recent) && !e->running) continue;
        hippo_reply_open(&t, NULL, '{');
        hippo_reply_text(&t, "name", e->name);
        hippo_reply_close(&t, '}');
    }
    hippo_reply_close(&t, ']');
    hippo_runner_answer(&t);
}

static void on_lane_done(hippo_job *job) {
    lane *l = HIPPO_CONTAINER(job, lane, job);
    store *s = l->store;
    entry *e = l->entry;
    if (e) {
        e->running = false;
        if (e->fabric) {
            hippo_list_push(&s->recent, &e->recent);
            s->recent_count++;
        }
        if (!hippo_list_empty(&e->calls)) hippo_list_push(&s->ready, &e->ready);
        drop_if_unused(s, e);
    }
    if (s->dir && s->recent_count > OPEN_FABRICS) evict_oldest(s);
    for (hippo_list *link; (link = hippo_list_pop(&l->calls));) {
        hippo_queued_call *queued = HIPPO_CONTAINER(link, hippo_queued_call, link);
        hippo_memory_call *call = queued->call;
        free(queued);
        call->backend = NULL;
        if (call->op == HIPPO_MEMORY_OP_LIST_FABRICS && !s->dir) list_fabrics_in_memory(s, call);
        call->done(call);
    }
    l->busy = false;
    hippo_defer(s->loop, &s->dispatch);
}

static bool writes(const hippo_list *link) {
    return hippo_memory_writes(HIPPO_CONTAINER(link, hippo_queued_call, link)->call->op);
}

/* The last lane is kept for reads, so that they need not wait while other fabrics wait for the disk. */
static bool may_write(const store *s) {
    int writing = 0;
    for (const lane *l = s->lanes; l < s->lanes + LANES; l++) writing += l->busy && l->writing;
    return writing < LANES - 1;
}

static entry *next_ready(const store *s, bool with_writes) {
    int passed = 0;
    HIPPO_LIST_EACH(link, &s->ready) {
        entry *e = HIPPO_CONTAINER(link, entry, ready);
        if (with_writes || !writes(e->calls.next)) return e;
        if (++passed == LOOK_AHEAD) break;
    }
    return NULL;
}

/* False if there is nothing that the lane may do. */
static bool load_lane(store *s, lane *l) {
    bool with_writes = may_write(s);
    entry *e = l->entry = next_ready(s, with_writes);
    l->to_close = s->to_close;
    s->to_close = NULL;
    l->writing = l->to_close != NULL;
    if (!e) return l->writing;
    e->running = true;
    hippo_list_remove(&e->ready);
    leave_recent(s, e);
    for (int n = 0; n < CALLS_PER_RUN && !hippo_list_empty(&e->calls) && (with_writes || !writes(e->calls.next)); n++) {
        l->writing |= writes(e->calls.next);
        hippo_list_push(&l->calls, hippo_list_pop(&e->calls));
    }
    return true;
}

static void start_lane(store *s, lane *l) {
    l->busy = true;
    if (l->worker || hippo_worker_open(s->loop, NULL, NULL, &l->worker, NULL) == HIPPO_OK) {
        hippo_worker_submit(l->worker, &l->job);
    } else { /* with no thread to be had, late is better than never */
        run_lane(&l->job);
        on_lane_done(&l->job);
    }
}

static void free_store(store *s) {
    for (lane *l = s->lanes; l < s->lanes + LANES; l++) {
        hippo_worker_close(l->worker);
        hippo_runner_free(&l->runner);
    }
    hippo_defer_cancel(&s->dispatch);
    hippo_map_free(&s->entries);
    if (s->memory.closed) s->memory.closed(s->memory.userdata);
    free(s->dir);
    free(s);
}

static void on_dispatch(hippo_work *work) {
    store *s = HIPPO_CONTAINER(work, store, dispatch);
    while (s->closing && hippo_list_empty(&s->ready) && !hippo_list_empty(&s->recent)) evict_oldest(s);
    bool idle = true;
    for (lane *l = s->lanes; l < s->lanes + LANES; l++) {
        bool wanted = !l->busy && load_lane(s, l);
        if (wanted) start_lane(s, l);
        if (wanted || l->busy) idle = false;
    }
    if (s->closing && idle) free_store(s);
}

static entry *entry_named(store *s, hippo_str name) {
    hippo_map_node *node = hippo_map_get(&s->entries, name);
    if (node) return HIPPO_CONTAINER(node, entry, node);
    entry *e = calloc(1, sizeof *e + name.len + 1);
    if (!e) return NULL;
    memcpy(e->name, name.data, name.len);
    hippo_list_init(&e->calls);
    if (hippo_map_add(&s->entries, &e->node, (hippo_str){e->name, name.len})) return e;
    free(e);
    return NULL;
}

/* Calls that name no fabric share the entry with an empty name. */
static entry *entry_of(store *s, const hippo_memory_call *call) {
    if (call->op == HIPPO_MEMORY_OP_HEALTH || call->op == HIPPO_MEMORY_OP_LIST_FABRICS) {
        return entry_named(s, HIPPO_STR(""));
    }
    if (call->op != HIPPO_MEMORY_OP_CREATE_FABRIC) return entry_named(s, hippo_str_of(call->fabric));
    hippo_arena arena = {0};
    const hippo_json *args =
        call->input_len ? hippo_json_parse(&arena, (hippo_str){call->input, call->input_len}, NULL) : NULL;
    const hippo_json *name = hippo_json_get(args, "name");
    bool usable = hippo_json_kind_of(name) == HIPPO_JSON_STRING && strlen(name->text.data) == name->text.len;
    entry *e = entry_named(s, usable ? name->text : HIPPO_STR(""));
    hippo_arena_free(&arena);
    return e;
}

static bool start(hippo_memory *memory, hippo_memory_call *call) {
    store *s = HIPPO_CONTAINER(memory, store, memory);
    hippo_queued_call *queued = calloc(1, sizeof *queued);
    entry *e = queued ? entry_of(s, call) : NULL;
    if (!e) {
        free(queued);
        return false;
    }
    queued->call = call;
    call->backend = queued;
    hippo_list_push(&e->calls, &queued->link);
    if (!e->running && !hippo_list_linked(&e->ready)) hippo_list_push(&s->ready, &e->ready);
    hippo_defer(s->loop, &s->dispatch);
    return true;
}

static void cancel(hippo_memory *memory, hippo_memory_call *call) {
    (void)memory;
    hippo_queued_call *queued = call->backend;
    if (queued) queued->cancelled = true;
}

static void close_store(hippo_memory *memory) {
    store *s = HIPPO_CONTAINER(memory, store, memory);
    s->closing = true;
    hippo_defer(s->loop, &s->dispatch);
}

/* The path stays right if the host changes its folder, and SQLite cannot take it for a URI. */
static char *absolute_path(const char *path, hippo_error *error) {
    char *base = *path == '/' ? NULL : getcwd(NULL, 0);
    if (*path != '/' && !base) {
        hippo_fail_errno(error, "find", path);
        return NULL;
    }
    hippo_buf whole = {0};
    hippo_buf_printf(&whole, "%s%s%s", base ? base : "", base ? "/" : "", path);
    free(base);
    if (!whole.failed) return (char *)hippo_buf_text(&whole);
    hippo_buf_free(&whole);
    hippo_fail_no_memory(error);
    return NULL;
}

hippo_status hippo_memory_embedded_open(hippo_loop *loop, const char *dir, hippo_memory **out, hippo_error *error) {
    static const hippo_memory_backend backend = {start, cancel, close_store};
    *out = NULL;
    store *s = malloc(sizeof *s);
    if (!s) return hippo_fail_no_memory(error);
    *s = (store){.memory.backend = &backend, .loop = loop, .dispatch.run = on_dispatch};
    if (dir && !(s->dir = absolute_path(dir, error))) {
        free(s);
        return HIPPO_IO;
    }
    hippo_list_init(&s->ready);
    hippo_list_init(&s->recent);
    for (lane *l = s->lanes; l < s->lanes + LANES; l++) {
        *l = (lane){.job = {.run = run_lane, .done = on_lane_done}, .store = s, .runner.dir = s->dir};
        hippo_list_init(&l->calls);
    }
    *out = &s->memory;
    return HIPPO_OK;
}
