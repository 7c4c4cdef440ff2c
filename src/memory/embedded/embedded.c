/* The scheduler, on the loop's thread. Each fabric has a worker, so one thread at a time uses a connection, the calls
 * that wait together commit together, and a slow fabric holds up no other. */
#include "memory/embedded/embedded.h"

#include "base/files.h"
#include "base/map.h"
#include "memory/embedded/fabric.h"
#include "memory/embedded/runner.h"
#include "net/worker.h"

#include <stdlib.h>
#include <unistd.h>

enum { FILES_PER_FABRIC = 3, FIRST_SWEEP = 256 };

typedef struct {
    hippo_memory memory;
    hippo_loop *loop;
    char *dir;
    hippo_map entries;
    hippo_list all;
    size_t next_sweep; /* the count of entries at which the unused ones are dropped */
    hippo_work close;
} store;

typedef struct {
    hippo_map_node node;
    hippo_list link;
    store *store;
    hippo_worker *worker;
    hippo_job close;
    hippo_fabric *fabric; /* the worker's */
    atomic_bool is_open;
    char name[];
} entry;

typedef struct {
    hippo_job job;
    hippo_queued_call queued;
    store *store;
} call_job;

static _Thread_local hippo_runner runner;

static void free_runner(void) {
    hippo_runner_free(&runner);
}

static void run_calls(void *data, hippo_list *batch) {
    entry *e = data;
    hippo_list calls;
    hippo_list_init(&calls);
    HIPPO_LIST_EACH(link, batch) hippo_list_push(&calls, &HIPPO_CONTAINER(link, call_job, job.link)->queued.link);
    hippo_thread_at_end(free_runner);
    runner.dir = e->store->dir;
    hippo_runner_run(&runner, e->name, &e->fabric, &calls);
    e->is_open = e->fabric != NULL;
}

static void close_fabric(void *data) {
    entry *e = data;
    hippo_fabric_close(e->fabric);
    e->fabric = NULL;
    e->is_open = false;
}

/* Only the scheduler knows the fabrics that have no file. */
static void list_fabrics_in_memory(store *s, hippo_memory_call *call) {
    hippo_txn t = {.call = call};
    hippo_reply_open(&t, NULL, '{');
    hippo_reply_open(&t, "fabrics", '[');
    for (hippo_map_node *node = NULL; (node = hippo_map_next(&s->entries, node));) {
        const entry *e = HIPPO_CONTAINER(node, entry, node);
        if (!e->is_open) continue;
        hippo_reply_open(&t, NULL, '{');
        hippo_reply_text(&t, "name", e->name);
        hippo_reply_close(&t, '}');
    }
    hippo_reply_close(&t, ']');
    hippo_runner_answer(&t);
}

static void on_call_done(hippo_job *job) {
    call_job *finished = HIPPO_CONTAINER(job, call_job, job);
    hippo_memory_call *call = finished->queued.call;
    store *s = finished->store;
    free(finished);
    call->backend = NULL;
    if (call->op == HIPPO_MEMORY_OP_LIST_FABRICS && !s->dir) list_fabrics_in_memory(s, call);
    call->done(call);
}

static void drop(entry *e) {
    hippo_map_remove(&e->store->entries, &e->node);
    hippo_list_remove(&e->link);
    free(e);
}

static void sweep(store *s) {
    for (hippo_list *link = s->all.next, *next; link != &s->all; link = next) {
        next = link->next;
        entry *e = HIPPO_CONTAINER(link, entry, link);
        if (!hippo_worker_is_idle(e->worker) || e->is_open) continue;
        hippo_worker_close(e->worker);
        drop(e);
    }
    s->next_sweep = s->entries.count * 2 + FIRST_SWEEP;
}

static entry *entry_named(store *s, hippo_str name) {
    hippo_map_node *node = hippo_map_get(&s->entries, name);
    if (node) return HIPPO_CONTAINER(node, entry, node);
    if (s->entries.count >= s->next_sweep) sweep(s);
    entry *e = calloc(1, sizeof *e + name.len + 1);
    if (!e) return NULL;
    e->store = s;
    memcpy(e->name, name.data, name.len);
    if (hippo_worker_open(s->loop, run_calls, e, &e->worker, NULL) != HIPPO_OK ||
        !hippo_map_add(&s->entries, &e->node, (hippo_str){e->name, name.len})) {
        hippo_worker_close(e->worker);
        free(e);
        return NULL;
    }
    if (s->dir) hippo_worker_keep_files(e->worker, FILES_PER_FABRIC, close_fabric);
    hippo_list_push(&s->all, &e->link);
    return e;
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
    call_job *started = calloc(1, sizeof *started);
    const entry *e = started ? entry_of(s, call) : NULL;
    if (!e) {
        free(started);
        return false;
    }
    /* Writes count as slow, so that reads need not wait while other fabrics wait for the disk. */
    started->job = (hippo_job){.done = on_call_done, .slow = hippo_memory_writes(call->op)};
    started->queued.call = call;
    started->store = s;
    call->backend = &started->queued;
    hippo_worker_submit(e->worker, &started->job);
    return true;
}

static void cancel(hippo_memory *memory, hippo_memory_call *call) {
    (void)memory;
    hippo_queued_call *queued = call->backend;
    if (queued) queued->cancelled = true;
}

static void free_if_empty(store *s) {
    if (s->entries.count > 0) return;
    hippo_map_free(&s->entries);
    if (s->memory.closed) s->memory.closed(s->memory.userdata);
    free(s->dir);
    free(s);
}

static void run_close(hippo_job *job) {
    close_fabric(HIPPO_CONTAINER(job, entry, close));
}

static void on_fabric_closed(hippo_job *job) {
    entry *e = HIPPO_CONTAINER(job, entry, close);
    store *s = e->store;
    drop(e);
    free_if_empty(s);
}

static void on_close(hippo_work *work) {
    store *s = HIPPO_CONTAINER(work, store, close);
    HIPPO_LIST_EACH(link, &s->all) {
        entry *e = HIPPO_CONTAINER(link, entry, link);
        e->close = (hippo_job){.run = run_close, .done = on_fabric_closed};
        hippo_worker_close_after(e->worker, &e->close);
    }
    free_if_empty(s);
}

static void close_store(hippo_memory *memory) {
    store *s = HIPPO_CONTAINER(memory, store, memory);
    hippo_defer(s->loop, &s->close);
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
    *s = (store){.memory.backend = &backend, .loop = loop, .next_sweep = FIRST_SWEEP, .close.run = on_close};
    if (dir && !(s->dir = absolute_path(dir, error))) {
        free(s);
        return HIPPO_IO;
    }
    hippo_list_init(&s->all);
    *out = &s->memory;
    return HIPPO_OK;
}
