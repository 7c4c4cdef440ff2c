#include "base/text.h"
#include "bindings/support.h"
#include "engine/request.h"
#include "llm/exchange.h"

#include "net/curl_library.h"

/* The most that is kept of a reply that did not end. It is copied, masked and stored, so a runaway must not be whole.
 */
enum { MAX_PARTIAL_BYTES = 256 << 10 };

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

static void on_sorted(bool thinking, hippo_str text, void *data) {
    on_delta(thinking ? HIPPO_LLM_THINKING : HIPPO_LLM_TEXT, text, data);
}

static void on_done(hippo_llm_exchange *exchange) {
    box *b = HIPPO_CONTAINER(exchange, box, exchange);
    const hippo_markup *markup = &exchange->decoder.markup;
    bool more = !exchange->broken && !exchange->decoder.failure && (markup->pending.len > 0 || markup->retracted);
    if (b->filter && !more) show_filtered(b, HIPPO_STR(""), true);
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
    b->exchange.decoder.markup.show = on_sorted;
    b->exchange.decoder.data = b->exchange.decoder.markup.data = b;
}

static void start_markup(lua_State *L, hippo_markup *markup, int index) {
    hippo_str openers = hippo_lua_field_str(L, index, "openers");
    hippo_buf_add(&markup->openers, openers.data, openers.len);
    markup->expects = hippo_lua_field_bool(L, index, "expects", false);
    markup->unknown = hippo_lua_field_bool(L, index, "unknown", false);
    markup->state = HIPPO_MARKUP_START;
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
    lua_settop(L, 4);
    hippo_buf *pieces = hippo_lua_scratch(L);
    gather(L, 2, pieces);
    hippo_http_request request = {
        .url = hippo_lua_field_str(L, 1, "url").data,
        .headers = hippo_lua_field_str(L, 1, "headers"),
        .body = (const hippo_str *)(void *)pieces->data,
        .body_count = pieces->len / sizeof(hippo_str),
        .proxy = hippo_lua_field_str(L, 1, "proxy").data,
        .ca_file = hippo_lua_field_str(L, 1, "ca_file").data,
        .aws_scope = hippo_lua_field_str(L, 1, "aws_scope").data,
        .aws_keys = hippo_lua_field_str(L, 1, "aws_keys").data,
        .first_byte_timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "first_byte_timeout_ms", 0),
        .idle_timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "idle_timeout_ms", 0),
        .timeout_ms = (uint64_t)hippo_lua_field_int(L, 1, "timeout_ms", 0),
    };
    luaL_argcheck(L, request.url, 1, "url: expected string");
    box *b = push_box(L, hippo_lua_field_str(L, 1, "dialect").data, hippo_lua_field_bool(L, 1, "streamed", false));
    if (lua_istable(L, 3)) connect_stream(L, b, 3);
    if (lua_istable(L, 4)) start_markup(L, &b->exchange.decoder.markup, 4);
    request.lends_body = request.body_count == 1;
    hippo_str lent = {0};
    if (request.lends_body) {
        lua_rawgeti(L, 2, 1);
        lent = hippo_lua_keep_alive(L, -2);
        request.body = &lent;
    }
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

static void set_flag(lua_State *L, const char *field, bool value) {
    if (!value) return;
    lua_pushboolean(L, true);
    lua_setfield(L, -2, field);
}

/* Pushes the reply's text or its thinking, cut to `room` bytes. */
static void push_joined(lua_State *L, const hippo_llm_decoder *decoder, hippo_llm_kind kind, size_t room) {
    luaL_Buffer joined;
    luaL_buffinit(L, &joined);
    const hippo_buf *sorted = kind == HIPPO_LLM_TEXT ? &decoder->markup.answer : &decoder->markup.thinking;
    for (size_t i = 0; i <= decoder->part_count; i++) {
        if (i < decoder->part_count && decoder->parts[i].kind != kind) continue;
        hippo_str text = hippo_buf_str(i < decoder->part_count ? &decoder->parts[i].text : sorted);
        luaL_addlstring(&joined, text.data, hippo_utf8_prefix(text, room));
        room -= text.len < room ? text.len : room;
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
        set_flag(L, "cut", !hippo_llm_call_arguments(decoder, call, &arguments));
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

static void set_usage(lua_State *L, const char *field, const hippo_llm_usage *usage) {
    lua_createtable(L, 0, 4);
    set_count(L, "input", usage->input);
    set_count(L, "output", usage->output);
    set_count(L, "cached", usage->cached);
    set_count(L, "cache_write", usage->cache_write);
    lua_setfield(L, -2, field);
}

static int push_reply(lua_State *L, const hippo_llm_decoder *decoder) {
    static const char *const FINISHES[] = {"stop", "length", "refusal"};
    lua_createtable(L, 0, 8);
    push_joined(L, decoder, HIPPO_LLM_TEXT, SIZE_MAX);
    lua_setfield(L, -2, "text");
    push_joined(L, decoder, HIPPO_LLM_THINKING, SIZE_MAX);
    lua_setfield(L, -2, "thinking");
    bool calls = push_calls(L, decoder) > 0 && decoder->finish == HIPPO_LLM_STOP;
    lua_setfield(L, -2, "calls");
    set_text(L, "finish", hippo_str_of(calls ? "tool_calls" : FINISHES[decoder->finish]));
    set_usage(L, "usage", &decoder->usage);
    if (decoder->billed.input + decoder->billed.output > 0) set_usage(L, "billed", &decoder->billed);
    set_if_any(L, "held", &decoder->markup.pending);
    set_flag(L, "unopened", decoder->markup.unopened);
    set_flag(L, "retracted", decoder->markup.retracted);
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
    push_joined(L, &b->exchange.decoder, HIPPO_LLM_TEXT, MAX_PARTIAL_BYTES);
    push_joined(L, &b->exchange.decoder, HIPPO_LLM_THINKING, MAX_PARTIAL_BYTES);
    return 2;
}

static int l_show(lua_State *L) {
    box *b = hippo_lua_check(L, 1, &EXCHANGE);
    hippo_str text, thinking;
    text.data = luaL_checklstring(L, 2, &text.len);
    thinking.data = luaL_optlstring(L, 3, "", &thinking.len);
    if (!b->sink || !b->exchange.decoder.dialect) return 0;
    /* What the filter still holds was taken back with the rest. */
    if (b->filter && lua_isstring(L, 3)) b->filter->apply(b->filter, HIPPO_STR(""), true, &b->filtered);
    on_delta(HIPPO_LLM_THINKING, thinking, b);
    b->filter ? show_filtered(b, text, true) : on_delta(HIPPO_LLM_TEXT, text, b);
    return 0;
}

static int l_feed(lua_State *L) {
    box *b = hippo_lua_check(L, 1, &EXCHANGE);
    luaL_argcheck(L, !b->exchange.done && !b->exchange.loop, 1, "it takes no bytes");
    hippo_llm_decoder_feed(&b->exchange.decoder, hippo_lua_check_str(L, 2));
    lua_pushboolean(L, !b->exchange.decoder.ended);
    return 1;
}

static int l_finish(lua_State *L) {
    box *b = hippo_lua_check(L, 1, &EXCHANGE);
    luaL_argcheck(L, !b->exchange.done && !b->exchange.loop, 1, "it takes no bytes");
    hippo_llm_decoder_finish(&b->exchange.decoder);
    b->exchange.done = true;
    on_done(&b->exchange);
    return push_outcome(L, &b->exchange);
}

static const luaL_Reg METHODS[] = {{"wait", l_wait},     {"feed", l_feed}, {"finish", l_finish},
                                   {"so_far", l_so_far}, {"show", l_show}, {NULL, NULL}};
static const hippo_lua_class EXCHANGE = {"hippo.ModelExchange", METHODS, close_box};

static int l_receive(lua_State *L) {
    lua_settop(L, 3);
    box *b = push_box(L, luaL_checkstring(L, 1), true);
    if (lua_istable(L, 2)) connect_stream(L, b, 2);
    if (lua_istable(L, 3)) start_markup(L, &b->exchange.decoder.markup, 3);
    return 1;
}

static int l_decode(lua_State *L) {
    const char *dialect = luaL_checkstring(L, 1);
    bool streamed = lua_toboolean(L, 2);
    lua_settop(L, 4);
    hippo_buf *pieces = hippo_lua_scratch(L);
    gather(L, 3, pieces);
    box *b = push_box(L, dialect, streamed);
    lua_toclose(L, -1);
    if (lua_istable(L, 4)) start_markup(L, &b->exchange.decoder.markup, 4);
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
    static const luaL_Reg FUNCTIONS[] = {{"start", l_start},         {"receive", l_receive},
                                         {"decode", l_decode},       {"header_lines", l_header_lines},
                                         {"http_date", l_http_date}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
