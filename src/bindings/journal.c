#include "engine/journal.h"
#include "bindings/room.h"

#include <stdlib.h>

static const hippo_lua_class JOURNAL;

/* A large entry, such as one with a picture, is left in its Lua string for the journal's thread to copy. */
typedef struct loan {
    struct loan *next;
    hippo_journal_row *row;
    char copy[];
} loan;

enum { LENT_BYTES = 1 << 20 };

/* An operation outlives its userdata if the task that waits for it is cancelled. */
typedef struct {
    hippo_journal_op op;
    hippo_signal finished;
    bool running, abandoned;
    loan *loans;
    pthread_mutex_t copying; /* these two are set with the first loan */
    bool is_copied;
} operation;

/* The thread calls this. So does the loop if the operation is abandoned, since its strings may then be collected. */
static void copy_loans(hippo_job *job) {
    operation *o = HIPPO_CONTAINER(job, operation, op.job);
    pthread_mutex_lock(&o->copying);
    for (loan *each = o->is_copied ? NULL : o->loans; each; each = each->next) {
        each->row->body.data = memcpy(each->copy, each->row->body.data, each->row->body.len + 1);
    }
    o->is_copied = true;
    pthread_mutex_unlock(&o->copying);
}

static void free_operation(operation *o) {
    if (o->loans) pthread_mutex_destroy(&o->copying);
    for (loan *each = o->loans, *next; each; each = next) {
        next = each->next;
        free(each);
    }
    hippo_arena_free(&o->op.arena);
    free(o);
}

static void on_done(hippo_journal_op *op) {
    operation *o = HIPPO_CONTAINER(op, operation, op);
    o->running = false;
    hippo_signal_notify(&o->finished);
    if (o->abandoned) free_operation(o);
}

static void close_operation(void *object) {
    operation **box = object, *o = *box;
    *box = NULL;
    if (o) o->abandoned = true;
    if (o && o->running && o->loans) copy_loans(&o->op.job);
    if (o && !o->running) free_operation(o);
}

static hippo_str keep(lua_State *L, hippo_journal_op *op, hippo_str text) {
    if (!text.data) return text;
    text.data = hippo_arena_copy(&op->arena, text);
    if (!text.data) luaL_error(L, "not enough memory");
    return text;
}

static hippo_str keep_user(lua_State *L, hippo_journal_op *op, int index) {
    return keep(L, op, lua_isnil(L, index) ? HIPPO_STR("") : hippo_lua_check_str(L, index));
}

/* Places on the stack: the operation, its result, and the list in the result that takes its rows. */
enum { BOX_AT = 6, RESULT_AT, LIST_AT };
enum { ROWS_PER_SLICE = 256 };

static hippo_journal_op *new_operation(lua_State *L, hippo_journal_verb verb) {
    static const hippo_lua_class OPERATION = {"hippo.JournalOperation", NULL, close_operation};
    lua_settop(L, BOX_AT - 1);
    operation **box = hippo_lua_new(L, sizeof(operation *), &OPERATION);
    lua_toclose(L, BOX_AT);
    *box = calloc(1, sizeof **box);
    if (!*box) luaL_error(L, "not enough memory");
    (*box)->op.verb = verb; /* NOLINT(clang-analyzer-core.NullDereference): luaL_error does not return */
    (*box)->op.done = on_done;
    return &(*box)->op;
}

static void set_text(lua_State *L, const char *name, hippo_str text) {
    if (!text.len) return;
    hippo_lua_push_str(L, text);
    lua_setfield(L, -2, name);
}

static void set_integer(lua_State *L, const char *name, int64_t number) {
    lua_pushinteger(L, number);
    lua_setfield(L, -2, name);
}

static void set_time(lua_State *L, const char *name, int64_t microseconds) {
    lua_pushnumber(L, (double)microseconds / 1e6);
    lua_setfield(L, -2, name);
}

static void add_to_conversation(lua_State *L, const hippo_journal_row *row, lua_Integer *count) {
    if (row->name.data) {
        lua_getfield(L, RESULT_AT, "slots");
        set_text(L, row->name.data, row->body);
        if (row->number && lua_getfield(L, RESULT_AT, "slot_turns") == LUA_TTABLE) {
            set_integer(L, row->name.data, row->number);
        }
        lua_settop(L, LIST_AT);
        return;
    }
    lua_createtable(L, 0, 2);
    set_integer(L, "turn", row->number);
    set_text(L, "body", row->body);
    lua_rawseti(L, LIST_AT, ++*count);
}

static void add_to_list(lua_State *L, hippo_journal_verb verb, const hippo_journal_row *row, lua_Integer *count) {
    lua_createtable(L, 0, verb == HIPPO_JOURNAL_LIST ? 6 : 4);
    set_text(L, "user", row->user);
    set_text(L, "conversation", row->conversation);
    set_text(L, "name", row->name);
    set_text(L, verb == HIPPO_JOURNAL_LIST ? "title" : "body", row->body);
    if (verb == HIPPO_JOURNAL_LIST) {
        set_integer(L, "last_turn", row->number);
        set_time(L, "updated", row->updated);
        set_time(L, "created", row->created);
    }
    lua_rawseti(L, LIST_AT, ++*count);
}

static int take_rows(lua_State *L, int status, lua_KContext taken);

static int push_body(lua_State *L) {
    hippo_lua_push_str(L, ((const hippo_journal_row *)lua_touserdata(L, 1))->body);
    return 1;
}

static int l_copy_body(lua_State *L) {
    return hippo_lua_with_room(L, ((const hippo_journal_row *)lua_touserdata(L, 1))->body.len, push_body);
}

/* Adds the entry whose body is on top, and goes on with the rows after it. */
static int add_large_entry(lua_State *L, int status, lua_KContext taken) {
    hippo_journal_op *op = &(*(operation **)lua_touserdata(L, BOX_AT))->op;
    lua_createtable(L, 0, 2);
    lua_insert(L, -2);
    lua_setfield(L, -2, "body");
    set_integer(L, "turn", op->rows->number);
    lua_rawseti(L, LIST_AT, taken + 1);
    op->rows = op->rows->next;
    return take_rows(L, status, taken + 1);
}

/* Moves the operation's rows into the result, and lets other tasks run between slices of them. */
static int take_rows(lua_State *L, int status, lua_KContext taken) {
    (void)status;
    hippo_journal_op *op = &(*(operation **)lua_touserdata(L, BOX_AT))->op;
    lua_Integer count = taken;
    for (int left = ROWS_PER_SLICE; op->rows; op->rows = op->rows->next, left--) {
        if (!left) return hippo_await(L, NULL, 0, (lua_KContext)count, take_rows);
        if (op->verb == HIPPO_JOURNAL_LOAD && !op->rows->name.data && op->rows->body.len >= HIPPO_LARGE_STRING_BYTES) {
            lua_pushcfunction(L, l_copy_body);
            lua_pushlightuserdata(L, op->rows);
            lua_callk(L, 1, 1, (lua_KContext)count, add_large_entry);
            return add_large_entry(L, LUA_OK, (lua_KContext)count);
        }
        if (op->verb == HIPPO_JOURNAL_LOAD) {
            add_to_conversation(L, op->rows, &count);
        } else {
            add_to_list(L, op->verb, op->rows, &count);
        }
    }
    lua_settop(L, RESULT_AT);
    return 1;
}

static int give_conversation(lua_State *L, const hippo_journal_op *op) {
    lua_createtable(L, 0, 2);
    set_integer(L, "revision", op->revision);
    set_integer(L, "fence", op->fence);
    if (op->unchanged) return 1;
    set_integer(L, "last_turn", op->last_turn);
    if (op->limit < 0) {
        lua_newtable(L);
        lua_setfield(L, RESULT_AT, "slot_turns");
    }
    lua_newtable(L);
    lua_setfield(L, RESULT_AT, "slots");
    lua_newtable(L);
    lua_pushvalue(L, LIST_AT);
    lua_setfield(L, RESULT_AT, "entries");
    return take_rows(L, LUA_OK, 0);
}

static int give_list(lua_State *L) {
    hippo_lua_json_new_array(L, 0);
    lua_pushvalue(L, RESULT_AT);
    return take_rows(L, LUA_OK, 0);
}

static int finish(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    operation *o = *(operation **)lua_touserdata(L, BOX_AT);
    if (o->running) return hippo_await(L, &o->finished, HIPPO_FOREVER, unused, finish);
    if (o->op.error.status != HIPPO_OK) {
        int count = hippo_lua_fail(L, &o->op.error);
        if (!o->op.fenced) return count;
        lua_pushboolean(L, true);
        lua_setfield(L, -2, "fenced");
        return count;
    }
    lua_settop(L, BOX_AT);
    switch (o->op.verb) {
    case HIPPO_JOURNAL_LOAD: return give_conversation(L, &o->op);
    case HIPPO_JOURNAL_APPEND: lua_pushinteger(L, o->op.revision); break;
    case HIPPO_JOURNAL_FENCE: lua_pushinteger(L, o->op.fence); break;
    case HIPPO_JOURNAL_FIND:
    case HIPPO_JOURNAL_LIST: return give_list(L);
    default: lua_pushboolean(L, true); break;
    }
    return 1;
}

static int submit(lua_State *L, hippo_journal_op *op) {
    hippo_journal *journal = *(hippo_journal **)hippo_lua_check(L, 1, &JOURNAL);
    if (!journal) return hippo_lua_fail(L, &(hippo_error){HIPPO_CANCELLED, "the journal is closed"});
    HIPPO_CONTAINER(op, operation, op)->running = true;
    hippo_journal_submit(journal, op);
    return finish(L, LUA_OK, 0);
}

static int l_load(lua_State *L) {
    hippo_journal_op *op = new_operation(L, HIPPO_JOURNAL_LOAD);
    op->user = keep_user(L, op, 2);
    op->conversation = keep(L, op, hippo_lua_check_str(L, 3));
    op->limit = luaL_checkinteger(L, 4);
    op->revision = luaL_optinteger(L, 5, -1);
    return submit(L, op);
}

static hippo_journal_row *add_row(lua_State *L, hippo_journal_op *op) {
    hippo_journal_row *row = hippo_journal_add_row(op);
    if (!row) luaL_error(L, "not enough memory");
    return row;
}

/* Gives the row the body of the entry on top. The operation's userdata keeps a lent one alive. */
static void take_body(lua_State *L, hippo_journal_op *op, hippo_journal_row *row) {
    hippo_str body = hippo_lua_field_str(L, -1, "body");
    if (body.len < LENT_BYTES) {
        row->body = keep(L, op, body);
        return;
    }
    lua_getfield(L, -1, "body");
    row->body = hippo_lua_keep_alive(L, BOX_AT);
    operation *o = HIPPO_CONTAINER(op, operation, op);
    loan *added = malloc(sizeof *added + row->body.len + 1);
    if (!added) {
        luaL_error(L, "not enough memory");
        return;
    }
    if (!o->loans) o->copying = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    *added = (loan){.next = o->loans, .row = row};
    o->loans = added;
    op->prepare = copy_loans;
}

static int l_append(lua_State *L) {
    hippo_journal_op *op = new_operation(L, HIPPO_JOURNAL_APPEND);
    op->user = keep_user(L, op, 2);
    op->conversation = keep(L, op, hippo_lua_check_str(L, 3));
    op->revision = luaL_checkinteger(L, 4);
    luaL_checktype(L, 5, LUA_TTABLE);
    op->clear = hippo_lua_field_bool(L, 5, "clear", false);
    op->sync = hippo_lua_field_bool(L, 5, "sync", false);
    op->fence = hippo_lua_field_int(L, 5, "fence", -1);
    op->last_turn = hippo_lua_field_int(L, 5, "last_turn", 0);
    op->is_edit = lua_getfield(L, 5, "drop") == LUA_TTABLE;
    for (lua_Integer i = 1; op->is_edit && lua_rawgeti(L, BOX_AT + 1, i) == LUA_TNUMBER; i++, lua_pop(L, 1)) {
        add_row(L, op)->number = lua_tointeger(L, -1);
    }
    if (lua_getfield(L, 5, "entries") == LUA_TTABLE) {
        for (lua_Integer i = 1; lua_rawgeti(L, -1, i) == LUA_TTABLE; i++, lua_pop(L, 1)) {
            hippo_journal_row *row = add_row(L, op);
            row->number = hippo_lua_field_int(L, -1, "turn", 0);
            take_body(L, op, row);
        }
    }
    if (lua_getfield(L, 5, "slots") == LUA_TTABLE) {
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
            hippo_journal_row *row = add_row(L, op);
            luaL_checktype(L, -2, LUA_TSTRING);
            row->name = keep(L, op, hippo_lua_check_str(L, -2));
            if (lua_toboolean(L, -1)) row->body = keep(L, op, hippo_lua_check_str(L, -1));
        }
    }
    return submit(L, op);
}

static int l_find(lua_State *L) {
    hippo_journal_op *op = new_operation(L, HIPPO_JOURNAL_FIND);
    op->text = keep(L, op, hippo_lua_check_str(L, 2));
    op->limit = luaL_optinteger(L, 3, -1);
    return submit(L, op);
}

static int l_list(lua_State *L) {
    hippo_journal_op *op = new_operation(L, HIPPO_JOURNAL_LIST);
    op->user = keep_user(L, op, 2);
    op->limit = -1;
    if (lua_isnil(L, 3)) return submit(L, op);
    luaL_checktype(L, 3, LUA_TTABLE);
    op->text = keep(L, op, hippo_lua_field_str(L, 3, "containing"));
    op->limit = hippo_lua_field_int(L, 3, "limit", -1);
    op->offset = hippo_lua_field_int(L, 3, "offset", 0);
    op->hidden = hippo_lua_field_bool(L, 3, "hidden", false);
    op->everyone = hippo_lua_field_bool(L, 3, "everyone", false);
    return submit(L, op);
}

static int l_remove(lua_State *L) {
    hippo_journal_op *op = new_operation(L, HIPPO_JOURNAL_REMOVE);
    op->user = keep_user(L, op, 2);
    op->conversation = keep(L, op, hippo_lua_check_str(L, 3));
    op->revision = luaL_optinteger(L, 4, -1);
    return submit(L, op);
}

static int l_fence(lua_State *L) {
    hippo_journal_op *op = new_operation(L, HIPPO_JOURNAL_FENCE);
    op->user = keep_user(L, op, 2);
    return submit(L, op);
}

static int l_scrub(lua_State *L) {
    return submit(L, new_operation(L, HIPPO_JOURNAL_SCRUB));
}

static void close_journal(void *object) {
    hippo_journal **box = object, *journal = *box;
    *box = NULL;
    hippo_journal_release(journal);
}

static const luaL_Reg METHODS[] = {
    {"load", l_load},     {"append", l_append}, {"find", l_find},   {"list", l_list},
    {"remove", l_remove}, {"fence", l_fence},   {"scrub", l_scrub}, {NULL, NULL},
};
static const hippo_lua_class JOURNAL = {"hippo.Journal", METHODS, close_journal};

static int l_open(lua_State *L) {
    const char *path = luaL_optstring(L, 1, NULL), *name = luaL_optstring(L, 2, "");
    hippo_journal **box = hippo_lua_new(L, sizeof(hippo_journal *), &JOURNAL);
    *box = hippo_journal_open(hippo_vm_of(L)->engine, path, name);
    return *box ? 1 : luaL_error(L, "not enough memory");
}

HIPPO_BINDING(journal) {
    static const luaL_Reg FUNCTIONS[] = {{"open", l_open}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
