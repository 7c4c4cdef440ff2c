/* hippodb_agent.core.gateway: maskers and the detectors. See lua/meta/gateway.lua. */
#include "base/json.h"
#include "bindings/support.h"
#include "gateway/mask.h"

typedef struct {
    hippo_fields fields;
    hippo_stems stems;
    unsigned types;
    bool classifies, exact_names, has_stems;
    hippo_mask_options options; /* of the masking in progress */
    hippo_mask_result result;
    hippo_masking *masking;
} masker;

enum { SLICE_BYTES = 128 << 10 };

static const char *const STRATEGIES[] = {"detect",    "allow",  "contact", "pseudonymize", "keep_last_4", "hash",
                                         "type_only", "redact", NULL};

static unsigned check_types(lua_State *L, int index) {
    const char *names[HIPPO_PII_COUNT + 1] = {0};
    for (hippo_pii type = 0; type < HIPPO_PII_COUNT; type++) names[type] = hippo_pii_describe(type)->name;
    luaL_checktype(L, index, LUA_TTABLE);
    unsigned types = 0;
    for (lua_Integer i = 1; lua_rawgeti(L, index, i) != LUA_TNIL; i++) {
        types |= HIPPO_PII_BIT(luaL_checkoption(L, -1, NULL, names));
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return types;
}

/* Takes a masker, a field and its policy. The masker's user value holds the classifier at 0, and at 1 and up the
 * decisions that it has made, which keeps their strings alive. */
static int l_classify(lua_State *L) {
    const masker *self = lua_touserdata(L, 1);
    const hippo_field *field = lua_touserdata(L, 2);
    hippo_policy *policy = lua_touserdata(L, 3);
    lua_getiuservalue(L, 1, 1);
    lua_rawgeti(L, 4, 0);
    hippo_lua_push_str(L, field->name);
    if (field->parent->policy.state)
        lua_rawgeti(L, 4, (lua_Integer)field->parent->policy.state);
    else
        lua_pushnil(L);
    lua_call(L, 2, 1);
    luaL_checktype(L, 5, LUA_TTABLE);
    lua_getfield(L, 5, "strategy");
    policy->strategy = (hippo_strategy)luaL_checkoption(L, 6, "detect", STRATEGIES);
    policy->source = hippo_lua_field_str(L, 5, "source");
    policy->detail = hippo_lua_field_str(L, 5, "detail");
    policy->guessed = hippo_lua_field_bool(L, 5, "guessed", false);
    policy->or_contact = hippo_lua_field_bool(L, 5, "or_contact", false);
    policy->inherited = hippo_lua_field_bool(L, 5, "inherited", false);
    policy->flags = (unsigned)hippo_lua_field_int(L, 5, "flags", 0);
    bool labelled = policy->strategy == HIPPO_STRATEGY_CONTACT || policy->strategy == HIPPO_STRATEGY_PSEUDONYMIZE;
    if (labelled && !hippo_label_valid(policy->detail)) return luaL_error(L, "a placeholder needs a valid label");
    policy->state = self->fields.members.count + 1;
    lua_pushvalue(L, 5);
    lua_rawseti(L, 4, (lua_Integer)policy->state);
    return 0;
}

/* On failure the error stays on the stack. */
static bool classify(void *context, const hippo_field *field, hippo_policy *policy) {
    lua_State *L = context;
    lua_pushcfunction(L, l_classify);
    lua_pushvalue(L, 1);
    lua_pushlightuserdata(L, (void *)field);
    lua_pushlightuserdata(L, policy);
    return lua_pcall(L, 3, 0, 0) == LUA_OK;
}

static void add_path(luaL_Buffer *path, const hippo_field *field) {
    if (!field->parent) return;
    add_path(path, field->parent);
    bool item = field->parent->items == field;
    if (item || luaL_bufflen(path)) luaL_addstring(path, item ? "[]" : ".");
    if (!item) luaL_addlstring(path, field->name.data, field->name.len);
}

static void set_text(lua_State *L, const char *key, hippo_str text) {
    hippo_lua_push_str(L, text);
    lua_setfield(L, -2, key);
}

static void push_finding(lua_State *L, const hippo_field *field, unsigned what) {
    lua_createtable(L, 0, 5);
    luaL_Buffer path;
    luaL_buffinit(L, &path);
    add_path(&path, field);
    luaL_pushresult(&path);
    lua_setfield(L, -2, "path");
    lua_pushinteger(L, field->counts[what]);
    lua_setfield(L, -2, "count");
    hippo_strategy strategy = HIPPO_STRATEGY_PSEUDONYMIZE;
    hippo_str source = HIPPO_STR("known");
    hippo_str label = HIPPO_STR("VALUE");
    if (what == HIPPO_FOUND_BY_POLICY) {
        source = field->policy.source;
        if (field->policy.strategy > strategy) strategy = field->policy.strategy;
        label = strategy == HIPPO_STRATEGY_PSEUDONYMIZE ? field->policy.detail : HIPPO_STR("FIELD");
    } else if (what != HIPPO_FOUND_LITERAL) {
        source = HIPPO_STR("detector");
        label = hippo_str_of(hippo_pii_describe(what)->label);
    }
    set_text(L, "strategy", hippo_str_of(STRATEGIES[strategy]));
    set_text(L, "source", source);
    set_text(L, "type", label);
}

static void push_findings(lua_State *L, const hippo_fields *fields) {
    hippo_lua_json_new_array(L, 0);
    lua_Integer count = 0;
    for (const hippo_field *field = fields->masked; field; field = field->next_masked) {
        for (unsigned what = 0; what < HIPPO_FOUND_COUNT; what++) {
            if (!field->counts[what]) continue;
            push_finding(L, field, what);
            lua_rawseti(L, -2, ++count);
        }
    }
}

/* Takes a masker, a vault and a text. */
static int run_masking(lua_State *L, size_t budget) {
    masker *self = lua_touserdata(L, 1);
    int top = lua_gettop(L);
    self->options.context = L;
    hippo_masking_state state = hippo_masking_step(self->masking, budget);
    if (state == HIPPO_MASKING_PAUSED) return 0;
    hippo_masking_free(self->masking);
    self->masking = NULL;
    if (state == HIPPO_MASKING_FAILED) return lua_gettop(L) > top ? lua_error(L) : luaL_error(L, "not enough memory");
    if (self->result.changed) {
        hippo_lua_push_buf(L, &self->result.text);
        push_findings(L, &self->fields);
    } else {
        lua_pushvalue(L, 3);
        lua_pushnil(L);
    }
    hippo_buf_free(&self->result.text);
    lua_pushinteger(L, (lua_Integer)self->result.longest_list);
    return 3;
}

/* Takes a masker, a vault, a text and options. Leaves on the stack what it borrows from the options. */
static void begin_masking(lua_State *L) {
    masker *self = luaL_checkudata(L, 1, "hippo.Masker");
    if (self->masking) luaL_error(L, "the masker is in use; a classifier cannot mask");
    hippo_str text = hippo_lua_check_str(L, 3);
    self->options = (hippo_mask_options){
        .vault = luaL_checkudata(L, 2, "hippo.Vault"),
        .fields = &self->fields,
        .classify = self->classifies ? classify : NULL,
        .stems = self->has_stems ? &self->stems : NULL,
        .types = self->types,
        .exact_names = self->exact_names,
    };
    lua_settop(L, 4);
    if (!lua_isnil(L, 4)) {
        self->options.flags = (unsigned)hippo_lua_field_int(L, 4, "flags", 0);
        self->options.origin = hippo_lua_field_str(L, 4, "origin");
        self->options.raw = hippo_lua_field_bool(L, 4, "raw", false);
        lua_getfield(L, 4, "known");
        self->options.known = luaL_testudata(L, -1, "hippo.Known");
        lua_getfield(L, 4, "origin");
    }
    hippo_buf_free(&self->result.text);
    self->masking = hippo_masking_new(&self->options, text, &self->result);
    if (!self->masking) luaL_error(L, "not enough memory");
}

static int l_masker_mask(lua_State *L) {
    begin_masking(L);
    return run_masking(L, SIZE_MAX);
}

/* Its upvalues keep alive all that the masking borrows. */
static int l_next_slice(lua_State *L) {
    lua_settop(L, 0);
    for (int i = 1; i <= 3; i++) lua_pushvalue(L, lua_upvalueindex(i));
    const masker *self = lua_touserdata(L, 1);
    return self->masking ? run_masking(L, SLICE_BYTES) : luaL_error(L, "the masking is over");
}

static int l_masker_slices(lua_State *L) {
    begin_masking(L);
    lua_pushcclosure(L, l_next_slice, lua_gettop(L));
    return 1;
}

static void close_masker(void *object) {
    masker *self = object;
    hippo_masking_free(self->masking);
    self->masking = NULL;
    hippo_buf_free(&self->result.text);
    hippo_fields_free(&self->fields);
}

static int l_masker(lua_State *L) {
    static const luaL_Reg methods[] = {{"mask", l_masker_mask}, {"slices", l_masker_slices}, {NULL, NULL}};
    static const hippo_lua_class type = {"hippo.Masker", methods, close_masker};
    unsigned types = check_types(L, 1);
    lua_settop(L, 4);
    masker *self = hippo_lua_new(L, sizeof *self, &type);
    self->types = types;
    self->exact_names = lua_toboolean(L, 3);
    self->classifies = !lua_isnil(L, 2);
    self->has_stems = lua_istable(L, 4);
    if (self->has_stems)
        for (lua_pushnil(L); lua_next(L, 4); lua_pop(L, 1)) hippo_stems_add(&self->stems, hippo_lua_check_str(L, -2));
    lua_newtable(L);
    lua_pushvalue(L, 2);
    lua_rawseti(L, -2, 0);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static void close_spans(void *object) {
    hippo_spans_free(object);
}

static int l_spans(lua_State *L) {
    static const hippo_lua_class type = {"hippo.Spans", NULL, close_spans};
    hippo_str text = hippo_lua_check_str(L, 1);
    unsigned types = check_types(L, 2);
    hippo_spans *spans = hippo_lua_new(L, sizeof *spans, &type);
    lua_toclose(L, -1);
    hippo_detect(text.data, text.len, types, (hippo_cue){0}, spans);
    if (spans->failed) return luaL_error(L, "not enough memory");
    hippo_lua_json_new_array(L, 0);
    for (size_t i = 0; i < spans->count; i++) {
        lua_createtable(L, 0, 3);
        set_text(L, "type", hippo_str_of(hippo_pii_describe(spans->items[i].type)->span_name));
        lua_pushinteger(L, (lua_Integer)spans->items[i].start);
        lua_setfield(L, -2, "start");
        lua_pushinteger(L, (lua_Integer)spans->items[i].end);
        lua_setfield(L, -2, "end");
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static int l_skip(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    size_t start = (size_t)luaL_checkinteger(L, 2) - 1, limit = (size_t)luaL_checkinteger(L, 3);
    luaL_argcheck(L, start <= text.len, 2, "out of range");
    bool whole = text.len - start <= limit;
    hippo_json_reader reader = hippo_json_reader_of((hippo_str){text.data + start, whole ? text.len - start : limit});
    hippo_json_skip(&reader);
    if (reader.problem || (!whole && reader.at == reader.end)) return 0;
    lua_pushinteger(L, reader.at - text.data);
    return 1;
}

HIPPO_BINDING(gateway) {
    static const luaL_Reg functions[] = {{"masker", l_masker}, {"spans", l_spans}, {"skip", l_skip}, {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_newtable(L);
    for (hippo_pii type = 0; type < HIPPO_PII_COUNT; type++)
        set_text(L, hippo_pii_describe(type)->name, hippo_str_of(hippo_pii_describe(type)->label));
    lua_setfield(L, -2, "labels");
    return 1;
}
