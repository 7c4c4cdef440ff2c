/* hippodb_agent.core.knowledge: reading documents, and their index. All the work is done on the engine's threads. */
#include "base/list.h"
#include "bindings/offload.h"
#include "engine/shared.h"
#include "knowledge/folder.h"
#include "knowledge/read.h"
#include "knowledge/store.h"
#include "memory/retrieval/vector.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    hippo_shared shared;
    hippo_store *store;
} shared_store;

typedef struct {
    hippo_store_file file;
    const char *format; /* if it is yet to be read */
    hippo_buf outline;
    hippo_error error;
} new_file;

typedef struct job {
    hippo_offload base;
    hippo_status (*work)(struct job *j);
    bool gives_json;
    shared_store *owner;
    hippo_store *store;
    hippo_str texts[4];
    int64_t numbers[2];
    hippo_buf items, vectors, out;
    size_t file_count; /* when `items` are new_file */
    hippo_error error;
} job;

static const hippo_lua_class STORE;

static void run(hippo_offload *work) {
    job *j = (job *)work;
    if (j->work(j) == HIPPO_OK && j->out.failed) hippo_fail_no_memory(&j->error);
}

static int push(lua_State *L, hippo_offload *work) {
    job *j = (job *)work;
    if (j->error.status == HIPPO_OK && !j->gives_json) hippo_lua_push_buf(L, &j->out);
    if (j->error.status == HIPPO_OK && j->gives_json) hippo_lua_json_decode(L, hippo_buf_str(&j->out), &j->error);
    return j->error.status == HIPPO_OK ? 1 : hippo_lua_fail(L, &j->error);
}

static void release(hippo_offload *work) {
    job *j = (job *)work;
    for (size_t i = 0; i < j->file_count; i++) hippo_buf_free(&((new_file *)(void *)j->items.data)[i].outline);
    hippo_buf_free(&j->items);
    hippo_buf_free(&j->vectors);
    hippo_buf_free(&j->out);
    if (j->owner) hippo_shared_release(&j->owner->shared);
}

/* `types` has a letter for each argument: `S` the store, `s` a string, `o` a string or nil, `i` an integer, `t` a
 * table and `?` anything; those two are left to the caller. The job keeps the store, so that closing it need not wait.
 */
static job *new_job(lua_State *L, hippo_status (*work)(job *), const char *types, bool gives_json) {
    static const hippo_offload_class JOB = {run, push, release};
    lua_settop(L, (int)strlen(types));
    job *j = hippo_offload_new(L, sizeof *j, &JOB);
    j->work = work;
    j->gives_json = gives_json;
    for (int at = 1, texts = 0, numbers = 0; types[at - 1]; at++) {
        char type = types[at - 1];
        if (type == 't') luaL_checktype(L, at, LUA_TTABLE);
        if (type == 'i') j->numbers[numbers++] = luaL_checkinteger(L, at);
        if (type == 's' || (type == 'o' && !lua_isnil(L, at))) j->texts[texts] = hippo_lua_check_str(L, at);
        texts += type == 's' || type == 'o';
    }
    if (types[0] != 'S') return j;
    shared_store *owner = *(shared_store **)hippo_lua_check(L, 1, &STORE);
    if (!owner) {
        luaL_error(L, "the index is closed");
        return j;
    }
    owner->shared.refs++;
    j->owner = owner;
    j->store = owner->store;
    return j;
}

static int start(lua_State *L, job *j) {
    return j->items.failed || j->vectors.failed ? luaL_error(L, "not enough memory") : hippo_offload_start(L, &j->base);
}

/* Appends the vector on top of the stack, packed, and returns its size. */
static size_t add_vector(lua_State *L, job *j) {
    size_t dimensions = lua_istable(L, -1) ? lua_rawlen(L, -1) : 0;
    if (dimensions == 0 || dimensions > HIPPO_VECTOR_MAX_DIMENSIONS)
        luaL_error(L, "the embedder gave no usable vector");
    double *values = lua_newuserdatauv(L, dimensions * sizeof *values, 0);
    for (size_t i = 0; i < dimensions; i++) {
        lua_rawgeti(L, -2, (lua_Integer)i + 1);
        values[i] = isfinite(lua_tonumber(L, -1)) ? lua_tonumber(L, -1) : 0;
        lua_pop(L, 1);
    }
    if (hippo_buf_reserve(&j->vectors, dimensions)) {
        hippo_vector_pack(values, dimensions, (int8_t *)j->vectors.data + j->vectors.len);
        j->vectors.len += dimensions;
    }
    lua_pop(L, 2);
    return dimensions;
}

static hippo_status read_bytes(job *j) {
    return hippo_read_document(j->texts[0].data, j->texts[1], &j->out, &j->error);
}

static int l_read_bytes(lua_State *L) {
    return start(L, new_job(L, read_bytes, "ss", false));
}

static hippo_status compare(job *j) {
    hippo_status status = hippo_list_documents(j->texts[1].data, j->texts[2].data, j->texts[3].data, &j->base.cancelled,
                                               &j->items, &j->error);
    return status ? status : hippo_store_compare(j->store, j->texts[0], hippo_buf_str(&j->items), &j->out, &j->error);
}

static int l_compare(lua_State *L) {
    return start(L, new_job(L, compare, "Sssss", false));
}

static void read_file(const char *root, new_file *f) {
    hippo_buf bytes = {0};
    if (hippo_load_document(root, f->file.source.data, &bytes, &f->error) == HIPPO_OK &&
        hippo_read_document(f->format, hippo_buf_str(&bytes), &f->outline, &f->error) == HIPPO_OK) {
        f->file.outline = hippo_buf_str(&f->outline);
    } else {
        f->file.problem = hippo_str_of(f->error.message);
        /* The file is tried again, unchanged, if the fault was the machine's. */
        if (f->error.status != HIPPO_INVALID && f->error.status != HIPPO_TOO_LARGE) f->file.stamp = HIPPO_STR("");
    }
    hippo_buf_free(&bytes);
}

static hippo_status put(job *j) {
    hippo_buf files = {0};
    size_t count = 0;
    for (new_file *f = (void *)j->items.data; count < j->file_count && !j->base.cancelled; f++, count++) {
        if (f->format) read_file(j->texts[0].data, f);
        hippo_buf_add(&files, &f->file, sizeof f->file);
    }
    hippo_status status = files.failed ? hippo_fail_no_memory(&j->error)
                                       : hippo_store_put(j->store, (void *)files.data, count, &j->error);
    hippo_buf_free(&files);
    return status;
}

static int l_put(lua_State *L) {
    job *j = new_job(L, put, "Sto", false);
    for (lua_Integer i = 1; lua_rawgeti(L, 2, i) == LUA_TTABLE && !j->items.failed; i++, lua_pop(L, 1)) {
        int at = lua_gettop(L);
        new_file f = {.file = {hippo_lua_field_str(L, at, "folder"), hippo_lua_field_str(L, at, "source"),
                               hippo_lua_field_str(L, at, "stamp"), hippo_lua_field_str(L, at, "outline"),
                               hippo_lua_field_str(L, at, "problem")},
                      .format = hippo_lua_field_str(L, at, "format").data};
        luaL_argcheck(L, !f.format || (f.file.source.data && j->texts[0].data), 2, "a file needs a source and a root");
        if (!f.file.outline.data) f.file.outline = HIPPO_STR("");
        hippo_buf_add(&j->items, &f, sizeof f);
        j->file_count = j->items.len / sizeof f;
    }
    lua_pop(L, 1);
    return start(L, j);
}

static hippo_status settle(job *j) {
    return hippo_store_settle(j->store, j->numbers[0] == 0, &j->base.cancelled, &j->error);
}

static int l_settle(lua_State *L) {
    return start(L, new_job(L, settle, "Si", false));
}

static hippo_status keep_folders(job *j) {
    return hippo_store_keep_folders(j->store, j->texts[0], &j->error);
}

static int l_keep_folders(lua_State *L) {
    return start(L, new_job(L, keep_folders, "Ss", false));
}

static hippo_status search(job *j) {
    hippo_store_query query = {j->texts[0], j->texts[1], hippo_buf_str(&j->vectors), (size_t)j->numbers[0]};
    return hippo_store_search(j->store, &query, &j->out, &j->error);
}

static int l_search(lua_State *L) {
    job *j = new_job(L, search, "Ssio?", true);
    luaL_argcheck(L, j->numbers[0] >= 1 && j->numbers[0] <= HIPPO_MAX_PASSAGES, 3, "out of range");
    if (!lua_isnil(L, 5)) {
        lua_pushvalue(L, 5);
        add_vector(L, j);
    }
    return start(L, j);
}

static hippo_status read_on(job *j) {
    return hippo_store_read(j->store, j->texts[0], j->texts[1], j->numbers[0], (size_t)j->numbers[1], &j->out,
                            &j->error);
}

static int l_read_on(lua_State *L) {
    return start(L, new_job(L, read_on, "Sssii", true));
}

static hippo_status status(job *j) {
    return hippo_store_status(j->store, &j->out, &j->error);
}

static int l_status(lua_State *L) {
    return start(L, new_job(L, status, "S", true));
}

static hippo_status unembedded(job *j) {
    return hippo_store_unembedded(j->store, j->texts[0], j->numbers[0], (size_t)j->numbers[1], &j->out, &j->error);
}

static int l_unembedded(lua_State *L) {
    return start(L, new_job(L, unembedded, "Ssii", true));
}

static hippo_status embed(job *j) {
    size_t count = j->items.len / sizeof(int64_t);
    return count ? hippo_store_embed(j->store, (void *)j->items.data, count, j->vectors.data, j->vectors.len / count,
                                     &j->error)
                 : HIPPO_OK;
}

static int l_embed(lua_State *L) {
    job *j = new_job(L, embed, "Stt", false);
    for (size_t i = 1, first = 0; i <= lua_rawlen(L, 2); i++) {
        lua_rawgeti(L, 2, (lua_Integer)i);
        hippo_buf_add(&j->items, &(int64_t){lua_tointeger(L, -1)}, sizeof(int64_t));
        lua_pop(L, 1);
        lua_rawgeti(L, 3, (lua_Integer)i);
        size_t dimensions = add_vector(L, j);
        if (first && dimensions != first) return luaL_error(L, "the embedder gave vectors of different sizes");
        first = dimensions;
    }
    return start(L, j);
}

static void destroy(hippo_shared *shared) {
    shared_store *owner = HIPPO_CONTAINER(shared, shared_store, shared);
    hippo_store_free(owner->store);
    free(owner);
}

static void close_store(void *object) {
    shared_store **box = object;
    if (*box) hippo_shared_release(&(*box)->shared);
    *box = NULL;
}

static const luaL_Reg METHODS[] = {
    {"settle", l_settle}, {"keep_folders", l_keep_folders}, {"search", l_search}, {"read", l_read_on},
    {"status", l_status}, {"unembedded", l_unembedded},     {"embed", l_embed},   {NULL, NULL}};
static const hippo_lua_class STORE = {"hippo.DocumentStore", METHODS, close_store};

static int l_open(lua_State *L) {
    const char *language = luaL_checkstring(L, 1), *path = luaL_optstring(L, 2, NULL),
               *key = luaL_optstring(L, 3, NULL);
    if (key) key = lua_pushfstring(L, "knowledge:%s:%s:%s", key, language, path ? path : "");
    hippo_engine *engine = hippo_vm_of(L)->engine;
    shared_store **box = hippo_lua_new(L, sizeof(shared_store *), &STORE);
    hippo_shared *found = key ? hippo_shared_find(engine, key) : NULL;
    shared_store *owner = found ? HIPPO_CONTAINER(found, shared_store, shared) : calloc(1, sizeof *owner);
    if (!owner || (!found && !hippo_shared_add(engine, &owner->shared, key, destroy)))
        return luaL_error(L, "not enough memory");
    if (!found) owner->store = hippo_store_new(path, language);
    *box = owner;
    if (owner->store) return 1;
    close_store((void *)box);
    return luaL_error(L, "not enough memory");
}

/* What takes a path is a function and not a method, so that a sandbox can check it. */
HIPPO_BINDING(knowledge) {
    static const luaL_Reg FUNCTIONS[] = {
        {"read", l_read_bytes}, {"open", l_open}, {"compare", l_compare}, {"put", l_put}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
