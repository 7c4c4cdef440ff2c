#include "base/text.h"
#include "bindings/support.h"
#include "engine/request.h"
#include "llm/exchange.h"

#include "net/curl_library.h"

typedef struct {
    hippo_llm_exchange exchange;
    hippo_signal finished;
    hippo_request *sink;
    hippo_text_filter *filter;
    hippo_buf filtered;
    int round;
} box;

static const hippo_lua_class EXCHANGE;

static void show_filtered(box *b, hippo_str text, bool last) {
    hippo_buf_clear(&b->filtered);
    b->filter->apply(b->filter, text, last, &b->filtered);
    if (b->filtered.len > 0) hippo_request_delta(b->sink, false, b->round, hippo_buf_str(&b->filtered));
}

static void on_delta(hippo_llm_kind kind, hippo_str text, void *data) {
    box *b = data;
    if (b->filter && kind == HIPPO_LLM_TEXT) {
        show_filtered(b, text, false);
    } else {
        hippo_request_delta(b->sink, kind == HIPPO_LLM_THINKING, b->round, text);
    }
}

static void on_done(hippo_llm_exchange *exchange) {
    box *b = HIPPO_CONTAINER(exchange, box, exchange);
    if (b->filter) show_filtered(b, HIPPO_STR(""), true);
    hippo_signal_notify(&b->finished);
}

static void close_box(void *object) {
    box *b = object;
    hippo_llm_exchange_stop(&b->exchange);
    hippo_llm_decoder_free(&b->exchange.decoder);
    hippo_buf_free(&b->filtered);
    b->exchange.done = true;
    hippo_signal_notify(&b->finished);
}

static box *push_box(lua_State *L, const char *dialect_name, bool streamed) {
    const hippo_llm_dialect *dialect = dialect_name ? hippo_llm_dialect_named(dialect_name) : NULL;
    if (!dialect) luaL_error(L, "dialect: there is no decoder of that name");
    box *b = hippo_lua_new(L, sizeof *b, &EXCHANGE);
    hippo_llm_decoder_init(&b->exchange.decoder, dialect, streamed);
    b->exchange.on_done = on_done;
    return b;
}

/* The box is on top, and keeps the table at `index` alive. */
static void connect_stream(lua_State *L, box *b, int index) {
    lua_pushvalue(L, index);
    lua_setiuservalue(L, -2, 1);
    b->round = (int)hippo_lua_field_int(L, index, "round", 0);
    if (lua_getfield(L, index, "sink") != LUA_TNIL) b->sink = hippo_request_check(L, -1);
    if (lua_getfield(L, index, "filter") != LUA_TNIL && b->sink) b->filter = luaL_checkudata(L, -1, "hippo.TextFilter");
    lua_pop(L, 2);
    if (!b->sink) return;
    b->exchange.decoder.on_delta = on_delta;
    b->exchange.decoder.data = b;
}

/* The pieces stay borrowed from the list at `index`. */
static void gather(lua_State *L, int index, hippo_buf *pieces) {
    luaL_checktype(L, index, LUA_TTABLE);
    lua_Integer count = (lua_Integer)lua_rawlen(L, index);
    hippo_buf_reserve(pieces, (size_t)count * sizeof(hippo_str));
    for (lua_Integer i = 1; i <= count; i++) {
        hippo_str piece;
        if (lua_rawgeti(L, index, i) != LUA_TSTRING) luaL_error(L, "pieces: expected strings");
        piece.data = lua_tolstring(L, -1, &piece.len);
        hippo_buf_add(pieces, &piece, sizeof piece);
        lua_pop(L, 1);
    }
    if (pieces->failed) luaL_error(L, "not enough memory");
}

static int l_start(lua_State *L) {
    luaL_checktype(L, 1, LUA_TTABLE);
    lua_settop(L, 3);
    hippo_buf *pieces = hippo_lua_scratch(L);
    gather(L, 2, pieces);
    hippo_http_request request = {
        .url = hippo_lua_field_str(L, 1, "url").data,
        .headers = hippo_lua_field_str(L, 1, "headers"),
        .body = (const hippo_str *)(void *)pieces->data,
        .body_count = pieces->len / sizeof(hippo_str),
        .proxy = hippo_lua_field_str(L, 1, "proxy").data,
        .ca_file = hippo_lua_field_str(L, 1, "ca_file").data,
        .first_byte_timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "first_byte_timeout_ms", 0),
        .idle_timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "idle_timeout_ms", 0),
        .timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "timeout_ms", 0),
    };
    luaL_argcheck(L, request.url, 1, "url: expected string");
    box *b = push_box(L, hippo_lua_field_str(L, 1, "dialect").data, hippo_lua_field_bool(L, 1, "streamed", false));
    if (lua_istable(L, 3)) connect_stream(L, b, 3);
    hippo_error error;
    if (hippo_llm_exchange_start(&b->exchange, hippo_loop_of(L), &request, &error) == HIPPO_OK) return 1;
    return hippo_lua_fail(L, &error);
}

/* Results */

static void set_text(lua_State *L, const char *field, hippo_str text) {
    hippo_lua_push_str(L, text);
    lua_setfield(L, -2, field);
}

static void set_if_any(lua_State *L, const char *field, const hippo_buf *buf) {
    if (buf->len > 0) set_text(L, field, hippo_buf_str(buf));
}

static void set_count(lua_State *L, const char *field, int64_t count) {
    lua_pushinteger(L, count);
    lua_setfield(L, -2, field);
}

static void push_joined(lua_State *L, const hippo_llm_decoder *decoder, hippo_llm_kind kind) {
    luaL_Buffer joined;
    size_t size = 0;
    const hippo_llm_part *parts = decoder->parts;
    for (size_t i = 0; i < decoder->part_count; i++) size += parts[i].kind == kind ? parts[i].text.len : 0;
    luaL_buffinitsize(L, &joined, size);
    for (size_t i = 0; i < decoder->part_count; i++) {
        if (parts[i].kind == kind) luaL_addlstring(&joined, parts[i].text.data, parts[i].text.len);
    }
    luaL_pushresult(&joined);
}

static lua_Integer push_calls(lua_State *L, const hippo_llm_decoder *decoder) {
    lua_Integer count = 0;
    hippo_lua_json_new_array(L, 0);
    for (size_t i = 0; i < decoder->part_count; i++) {
        const hippo_llm_part *call = &decoder->parts[i];
        hippo_str arguments;
        if (call->kind != HIPPO_LLM_CALL) continue;
        lua_createtable(L, 0, 3);
        set_text(L, "id", hippo_buf_str(&call->id));
        set_text(L, "name", hippo_buf_str(&call->name));
        if (!hippo_llm_call_arguments(decoder, call, &arguments)) {
            lua_pushboolean(L, true);
            lua_setfield(L, -2, "cut");
        }
        set_text(L, "arguments", arguments);
        lua_rawseti(L, -2, ++count);
    }
    return count;
}

/* Whether the reply holds more than its text and calls can say. */
static bool has_native(const hippo_llm_decoder *decoder) {
    for (size_t i = 0; i < decoder->part_count; i++) {
        const hippo_llm_part *part = &decoder->parts[i];
        if (part->kind == HIPPO_LLM_THINKING || part->kind == HIPPO_LLM_OPAQUE || part->tag.len > 0) return true;
    }
    return false;
}

static void push_parts(lua_State *L, const hippo_llm_decoder *decoder) {
    static const char *const KINDS[] = {"text", "thinking", "call", "opaque"};
    lua_createtable(L, (int)decoder->part_count, 0);
    for (size_t i = 0; i < decoder->part_count; i++) {
        const hippo_llm_part *part = &decoder->parts[i];
        lua_createtable(L, 0, 2);
        set_text(L, "kind", hippo_str_of(KINDS[part->kind]));
        set_if_any(L, "tag", &part->tag);
        if (part->kind != HIPPO_LLM_CALL) set_text(L, "text", hippo_buf_str(&part->text));
        if (part->kind == HIPPO_LLM_TEXT) set_if_any(L, "phase", &part->name);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
}

static int push_reply(lua_State *L, const hippo_llm_decoder *decoder) {
    static const char *const FINISHES[] = {"stop", "length", "refusal"};
    lua_createtable(L, 0, 8);
    push_joined(L, decoder, HIPPO_LLM_TEXT);
    lua_setfield(L, -2, "text");
    push_joined(L, decoder, HIPPO_LLM_THINKING);
    lua_setfield(L, -2, "thinking");
    bool calls = push_calls(L, decoder) > 0 && decoder->finish == HIPPO_LLM_STOP;
    lua_setfield(L, -2, "calls");
    set_text(L, "finish", hippo_str_of(calls ? "tool_calls" : FINISHES[decoder->finish]));
    lua_createtable(L, 0, 4);
    set_count(L, "input", decoder->usage.input);
    set_count(L, "output", decoder->usage.output);
    set_count(L, "cached", decoder->usage.cached);
    set_count(L, "cache_write", decoder->usage.cache_write);
    lua_setfield(L, -2, "usage");
    if (decoder->cost >= 0) {
        lua_pushnumber(L, decoder->cost);
        lua_setfield(L, -2, "cost");
    }
    has_native(decoder) ? push_parts(L, decoder) : lua_pushnil(L);
    lua_pushinteger(L, decoder->usage.reasoning);
    return 3;
}

static int push_failure(lua_State *L, const hippo_llm_exchange *exchange, const char *kind, const hippo_buf *problem) {
    lua_pushnil(L);
    lua_createtable(L, 0, 4);
    set_text(L, "kind", hippo_str_of(kind));
    set_text(L, "text", hippo_buf_str(problem));
    if (exchange->status) set_count(L, "status", exchange->status);
    lua_newtable(L);
    hippo_str rest = exchange->http ? hippo_http_headers(exchange->http) : HIPPO_STR("");
    for (hippo_str name, value; hippo_http_next_header(&rest, &name, &value);) {
        hippo_lua_push_str(L, name);
        hippo_lua_push_str(L, value);
        lua_rawset(L, -3);
    }
    lua_setfield(L, -2, "headers");
    return 2;
}

static int push_outcome(lua_State *L, const hippo_llm_exchange *exchange) {
    static const char *const KINDS[] = {
        [HIPPO_LLM_REPORTED] = "stream", [HIPPO_LLM_CUT_OFF] = "connection", [HIPPO_LLM_UNREADABLE] = "protocol"};
    const hippo_llm_decoder *decoder = &exchange->decoder;
    if (exchange->broken) {
        return push_failure(L, exchange, hippo_status_name(exchange->broken), &exchange->problem);
    }
    if (exchange->status >= 300) return push_failure(L, exchange, "http", &exchange->problem);
    if (decoder->failure) return push_failure(L, exchange, KINDS[decoder->failure], &decoder->problem);
    return push_reply(L, decoder);
}

static int await_done(lua_State *L, int status, lua_KContext unused) {
    (void)status;
    box *b = hippo_lua_check(L, 1, &EXCHANGE);
    if (!b->exchange.done) return hippo_await(L, &b->finished, HIPPO_FOREVER, unused, await_done);
    if (!b->exchange.decoder.dialect) return luaL_error(L, "wait: the exchange is closed");
    return push_outcome(L, &b->exchange);
}

static int l_wait(lua_State *L) {
    return await_done(L, LUA_OK, 0);
}

static int l_so_far(lua_State *L) {
    const box *b = hippo_lua_check(L, 1, &EXCHANGE);
    push_joined(L, &b->exchange.decoder, HIPPO_LLM_TEXT);
    push_joined(L, &b->exchange.decoder, HIPPO_LLM_THINKING);
    return 2;
}

static const luaL_Reg METHODS[] = {{"wait", l_wait}, {"so_far", l_so_far}, {NULL, NULL}};
static const hippo_lua_class EXCHANGE = {"hippo.ModelExchange", METHODS, close_box};

static int l_decode(lua_State *L) {
    const char *dialect = luaL_checkstring(L, 1);
    bool streamed = lua_toboolean(L, 2);
    hippo_buf *pieces = hippo_lua_scratch(L);
    gather(L, 3, pieces);
    box *b = push_box(L, dialect, streamed);
    lua_toclose(L, -1);
    for (size_t i = 0; i < pieces->len / sizeof(hippo_str); i++) {
        hippo_llm_decoder_feed(&b->exchange.decoder, ((const hippo_str *)(void *)pieces->data)[i]);
    }
    hippo_llm_decoder_finish(&b->exchange.decoder);
    return push_outcome(L, &b->exchange);
}

static int l_header_lines(lua_State *L) {
    hippo_error error;
    luaL_checktype(L, 1, LUA_TTABLE);
    hippo_buf *lines = hippo_lua_scratch(L);
    if (hippo_lua_add_headers(L, 1, lines, &error) != HIPPO_OK) return hippo_lua_fail(L, &error);
    hippo_lua_push_buf(L, lines);
    return 1;
}

static int l_http_date(lua_State *L) {
    time_t seconds = hippo_curl_open(NULL) == HIPPO_OK ? hippo_curl.curl_getdate(luaL_checkstring(L, 1), NULL) : -1;
    seconds < 0 ? lua_pushnil(L) : lua_pushinteger(L, seconds);
    return 1;
}

HIPPO_BINDING(llm) {
    static const luaL_Reg FUNCTIONS[] = {{"start", l_start},
                                         {"decode", l_decode},
                                         {"header_lines", l_header_lines},
                                         {"http_date", l_http_date},
                                         {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
