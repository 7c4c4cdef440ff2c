/* hippodb_agent.core.gateway: vaults, maskers and the detectors. See lua/meta/gateway.lua. */
#include "bindings/support.h"
#include "gateway/mask.h"

typedef struct {
    hippo_fields fields;
    hippo_stems stems;
    unsigned types;
    bool classifies, exact_names, has_stems, busy;
} masker;

static const char *const RESTORE_MODES[] = {"all", "partial", "label", NULL};
static const char *const STRATEGIES[] = {"detect",    "allow",  "contact", "pseudonymize", "keep_last_4", "hash",
                                         "type_only", "redact", NULL};

static hippo_vault *check_vault(lua_State *L, int index) {
    return luaL_checkudata(L, index, "hippo.Vault");
}

static int l_vault_add(lua_State *L) {
    hippo_vault *vault = check_vault(L, 1);
    hippo_str label = hippo_lua_check_str(L, 2);
    luaL_argcheck(L, hippo_label_valid(label), 2, "a label is up to 32 capitals, digits and underscores");
    hippo_placeholder *entry = hippo_vault_add(vault, label, hippo_lua_check_str(L, 3), lua_toboolean(L, 4));
    if (!entry || (lua_toboolean(L, 5) && !hippo_vault_make_literal(vault, entry)))
        return luaL_error(L, "the conversation has no room for more placeholders");
    hippo_lua_push_str(L, entry->by_name.key);
    return 1;
}

static int l_vault_entry(lua_State *L) {
    const hippo_vault *vault = check_vault(L, 1);
    lua_Integer index = luaL_checkinteger(L, 2);
    luaL_argcheck(L, index >= 1 && (size_t)index <= vault->count, 2, "out of range");
    const hippo_placeholder *entry = vault->entries[index - 1];
    lua_pushlstring(L, entry->by_name.key.data + 1, entry->label_length);
    hippo_lua_push_str(L, entry->by_value.key);
    lua_pushboolean(L, entry->from_user);
    lua_pushboolean(L, entry->literal);
    return 4;
}

static int l_vault_has(lua_State *L) {
    lua_pushboolean(L, hippo_vault_find_name(check_vault(L, 1), hippo_lua_check_str(L, 2)) != NULL);
    return 1;
}

static int l_vault_changes(lua_State *L) {
    hippo_vault *vault = check_vault(L, 1);
    if (vault->saved == vault->count) return 0;
    lua_pushinteger(L, (lua_Integer)vault->saved + 1);
    lua_pushinteger(L, (lua_Integer)vault->count);
    vault->saved = vault->count;
    return 2;
}

static void push_optional(lua_State *L, hippo_str text) {
    if (text.len)
        hippo_lua_push_str(L, text);
    else
        lua_pushnil(L);
}

static int l_vault_restore(lua_State *L) {
    const hippo_vault *vault = check_vault(L, 1);
    hippo_str text = hippo_lua_check_str(L, 2);
    hippo_restore mode = (hippo_restore)luaL_checkoption(L, 3, NULL, RESTORE_MODES);
    lua_settop(L, 2);
    if (!memchr(text.data, '<', text.len)) return 1;
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_restore_report report = {0};
    hippo_vault_restore(vault, text, mode, out, &report);
    hippo_lua_push_buf(L, out);
    push_optional(L, report.unknown);
    push_optional(L, report.withheld);
    return 3;
}

static int l_filter_apply(lua_State *L) {
    hippo_text_filter *filter = luaL_checkudata(L, 1, "hippo.TextFilter");
    hippo_str text = hippo_lua_check_str(L, 2);
    bool last = lua_toboolean(L, 3);
    hippo_buf *out = hippo_lua_scratch(L);
    filter->apply(filter, text, last, out);
    hippo_lua_push_buf(L, out);
    return 1;
}

static int l_vault_filter(lua_State *L) {
    static const luaL_Reg methods[] = {{"apply", l_filter_apply}, {NULL, NULL}};
    static const hippo_lua_class type = {"hippo.TextFilter", methods, NULL};
    const hippo_vault *vault = check_vault(L, 1);
    hippo_restore mode = (hippo_restore)luaL_checkoption(L, 2, NULL, RESTORE_MODES);
    hippo_vault_stream_init(hippo_lua_new(L, sizeof(hippo_vault_stream), &type), vault, mode);
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    return 1;
}

static void close_vault(void *object) {
    hippo_vault_free(object);
}

static int l_vault(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"add", l_vault_add},         {"entry", l_vault_entry},   {"has", l_vault_has}, {"changes", l_vault_changes},
        {"restore", l_vault_restore}, {"filter", l_vault_filter}, {NULL, NULL},
    };
    static const hippo_lua_class type = {"hippo.Vault", methods, close_vault};
    hippo_lua_new(L, sizeof(hippo_vault), &type);
    return 1;
}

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
        if (!hippo_pii_describe(what)->reversible) strategy = HIPPO_STRATEGY_REDACT;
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

static int l_masker_mask(lua_State *L) {
    masker *self = luaL_checkudata(L, 1, "hippo.Masker");
    hippo_mask_options options = {
        .vault = check_vault(L, 2),
        .fields = &self->fields,
        .classify = self->classifies ? classify : NULL,
        .context = L,
        .stems = self->has_stems ? &self->stems : NULL,
        .types = self->types,
        .exact_names = self->exact_names,
        .from_user = lua_toboolean(L, 4),
    };
    hippo_str text = hippo_lua_check_str(L, 3);
    if (self->busy) return luaL_error(L, "a classifier cannot mask");
    lua_settop(L, 3);
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_mask_result result;
    self->busy = true;
    bool masked = hippo_mask(&options, text, out, &result);
    self->busy = false;
    if (!masked) return lua_gettop(L) > 4 ? lua_error(L) : luaL_error(L, "not enough memory");
    if (result.changed)
        hippo_lua_push_buf(L, out);
    else
        lua_pushvalue(L, 3);
    if (result.changed)
        push_findings(L, &self->fields);
    else
        lua_pushnil(L);
    lua_pushinteger(L, (lua_Integer)result.longest_list);
    return 3;
}

static void close_masker(void *object) {
    hippo_fields_free(&((masker *)object)->fields);
}

static int l_masker(lua_State *L) {
    static const luaL_Reg methods[] = {{"mask", l_masker_mask}, {NULL, NULL}};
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

HIPPO_BINDING(gateway) {
    static const luaL_Reg functions[] = {{"vault", l_vault}, {"masker", l_masker}, {"spans", l_spans}, {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_newtable(L);
    for (hippo_pii type = 0; type < HIPPO_PII_COUNT; type++)
        set_text(L, hippo_pii_describe(type)->name, hippo_str_of(hippo_pii_describe(type)->label));
    lua_setfield(L, -2, "labels");
    return 1;
}
