/* hippodb_agent.core.vault: a conversation's placeholders, and fingerprints of values. See lua/meta/vault.lua. */
#include "bindings/support.h"
#include "gateway/mask.h"

static const char *const RESTORE_MODES[] = {"exact", "all", "contacts", "partial", "label", NULL};

static hippo_vault *check_vault(lua_State *L, int index) {
    return luaL_checkudata(L, index, "hippo.Vault");
}

static hippo_placeholder *check_entry(lua_State *L) {
    const hippo_vault *vault = check_vault(L, 1);
    lua_Integer index = luaL_checkinteger(L, 2);
    luaL_argcheck(L, index >= 1 && (size_t)index <= vault->count, 2, "out of range");
    return hippo_placeholder_at(&vault->entries, (size_t)index - 1);
}

static hippo_str check_label(lua_State *L, int index) {
    hippo_str label = hippo_lua_check_str(L, index);
    luaL_argcheck(L, hippo_label_valid(label), index, "a label is up to 32 capitals, digits and underscores");
    return label;
}

static int l_vault_add(lua_State *L) {
    hippo_vault *vault = check_vault(L, 1);
    hippo_placeholder *entry =
        hippo_vault_add(vault, check_label(L, 2), hippo_lua_check_str(L, 3), (unsigned)luaL_optinteger(L, 4, 0));
    if (!entry) return luaL_error(L, "the conversation has no room for more placeholders");
    for (lua_Integer i = 1; lua_istable(L, 5) && lua_rawgeti(L, 5, i) != LUA_TNIL; i++) {
        const hippo_home *home = hippo_vault_home(vault, hippo_lua_check_str(L, -1));
        if (!home || !hippo_vault_add_home(vault, entry, home)) return luaL_error(L, "not enough memory");
        lua_pop(L, 1);
    }
    hippo_lua_push_str(L, entry->by_name.key);
    return 1;
}

static int l_vault_entry(lua_State *L) {
    const hippo_placeholder *entry = check_entry(L);
    hippo_lua_push_str(L, hippo_placeholder_label(entry));
    hippo_lua_push_str(L, entry->by_value.key);
    lua_pushinteger(L, entry->flags);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const hippo_home_link *link = entry->homes; link; link = link->next) {
        hippo_lua_push_str(L, link->home->key);
        lua_rawseti(L, -2, ++count);
    }
    hippo_lua_push_str(L, entry->by_name.key);
    return 5;
}

static int l_vault_count(lua_State *L) {
    const hippo_vault *vault = check_vault(L, 1);
    lua_pushinteger(L, (lua_Integer)vault->count);
    lua_pushinteger(L, (lua_Integer)vault->notes.count);
    return 2;
}

static int l_vault_noted(lua_State *L) {
    const hippo_placeholder *note =
        hippo_vault_find_value(check_vault(L, 1), hippo_lua_check_str(L, 2), HIPPO_VALUE_NOTE);
    if (note) hippo_lua_push_str(L, hippo_placeholder_label(note));
    return note != NULL;
}

static int l_vault_has_label(lua_State *L) {
    lua_pushboolean(L, hippo_vault_has_label(check_vault(L, 1), hippo_lua_check_str(L, 2)));
    return 1;
}

static int l_vault_changes(lua_State *L) {
    hippo_vault *vault = check_vault(L, 1);
    size_t count = vault->changed.len / sizeof(hippo_placeholder *);
    if (!count) return 0;
    lua_createtable(L, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        hippo_placeholder *entry = hippo_placeholder_at(&vault->changed, i);
        entry->changed = false;
        lua_pushinteger(L, (lua_Integer)entry->index + 1);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    hippo_buf_clear(&vault->changed);
    return 1;
}

static void set_integer(lua_State *L, const char *key, size_t value) {
    lua_pushinteger(L, (lua_Integer)value);
    lua_setfield(L, -2, key);
}

static int l_vault_mentions(lua_State *L) {
    const hippo_vault *vault = check_vault(L, 1);
    hippo_str text = hippo_lua_check_str(L, 2);
    lua_newtable(L);
    lua_Integer count = 0;
    for (hippo_mention mention = {.end = 0}; hippo_next_mention(text, &mention);) {
        const hippo_placeholder *entry = hippo_vault_find_mention(vault, &mention);
        bool bare = mention.form == HIPPO_WRITTEN_BARE;
        if (!entry && (bare || !hippo_vault_has_label(vault, hippo_mention_label(&mention)))) continue;
        lua_createtable(L, 0, 4);
        lua_pushlstring(L, mention.name, mention.name_length);
        lua_setfield(L, -2, "name");
        set_integer(L, "first", mention.start + 1);
        set_integer(L, "last", mention.end);
        if (entry) set_integer(L, "index", entry->index + 1);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int l_vault_restore(lua_State *L) {
    const hippo_vault *vault = check_vault(L, 1);
    hippo_str text = hippo_lua_check_str(L, 2);
    hippo_restore mode = (hippo_restore)luaL_checkoption(L, 3, NULL, RESTORE_MODES);
    lua_settop(L, 2);
    if (!memchr(text.data, '_', text.len)) return 1;
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_vault_restore(vault, text, mode, out);
    hippo_lua_push_buf(L, out);
    return 1;
}

static int l_vault_unmask(lua_State *L) {
    hippo_vault *vault = check_vault(L, 1);
    hippo_str text = hippo_lua_check_str(L, 2);
    hippo_restore mode = (hippo_restore)luaL_checkoption(L, 3, NULL, RESTORE_MODES);
    hippo_buf *out = hippo_lua_scratch(L);
    hippo_mask_result result = {0};
    bool done = hippo_unmask(vault, text, mode, &result);
    hippo_buf_free(out); /* a reused scratch buffer has memory of its own */
    *out = result.text;
    if (!done) return luaL_error(L, "not enough memory");
    if (result.changed)
        hippo_lua_push_buf(L, out);
    else
        lua_pushvalue(L, 2);
    return 1;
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

static int l_new(lua_State *L) {
    static const luaL_Reg methods[] = {
        {"add", l_vault_add},
        {"entry", l_vault_entry},
        {"count", l_vault_count},
        {"noted", l_vault_noted},
        {"has_label", l_vault_has_label},
        {"changes", l_vault_changes},
        {"restore", l_vault_restore},
        {"unmask", l_vault_unmask},
        {"mentions", l_vault_mentions},
        {"filter", l_vault_filter},
        {NULL, NULL},
    };
    static const hippo_lua_class type = {"hippo.Vault", methods, close_vault};
    hippo_lua_new(L, sizeof(hippo_vault), &type);
    return 1;
}

static int l_fingerprint(lua_State *L) {
    hippo_str label = check_label(L, 1), value = hippo_lua_check_str(L, 2);
    unsigned flags = (unsigned)luaL_checkinteger(L, 3);
    static const char *const kinds[] = {"text", "number", "outline", NULL}; /* by hippo_likeness */
    int kind = luaL_checkoption(L, 4, "text", kinds);
    if (kind == HIPPO_LIKE_NUMBER && !hippo_label_is_numbered(label)) return 0;
    hippo_buf *out = hippo_lua_scratch(L);
    if (!kind)
        hippo_fingerprint_write(out, label, value, flags);
    else if (!hippo_likeness_write(out, (hippo_likeness)kind, label, value, flags))
        return 0;
    hippo_lua_push_buf(L, out);
    return 1;
}

static int l_known_add(lua_State *L) {
    int added = hippo_known_add(luaL_checkudata(L, 1, "hippo.Known"), luaL_checkstring(L, 2));
    if (added < 0) return luaL_error(L, "a fingerprint is damaged, or memory is short");
    lua_pushboolean(L, added);
    return 1;
}

static void close_known(void *object) {
    hippo_known_free(object);
}

static int l_known(lua_State *L) {
    static const luaL_Reg methods[] = {{"add", l_known_add}, {NULL, NULL}};
    static const hippo_lua_class type = {"hippo.Known", methods, close_known};
    hippo_lua_new(L, sizeof(hippo_known), &type);
    return 1;
}

HIPPO_BINDING(vault) {
    static const luaL_Reg functions[] = {
        {"new", l_new}, {"fingerprint", l_fingerprint}, {"known", l_known}, {NULL, NULL}};
    luaL_newlib(L, functions);
    set_integer(L, "SUSPECT", HIPPO_VALUE_SUSPECT);
    set_integer(L, "OWN", HIPPO_VALUE_OWN);
    set_integer(L, "LITERAL", HIPPO_VALUE_LITERAL);
    set_integer(L, "SECRET", HIPPO_VALUE_SECRET);
    set_integer(L, "SENSITIVE", HIPPO_VALUE_SENSITIVE);
    set_integer(L, "DOUBTFUL", HIPPO_VALUE_DOUBTFUL);
    set_integer(L, "PUBLISHED", HIPPO_VALUE_PUBLISHED);
    set_integer(L, "NUMBER", HIPPO_VALUE_NUMBER);
    set_integer(L, "NOTE", HIPPO_VALUE_NOTE);
    set_integer(L, "GONE", HIPPO_VALUE_GONE);
    return 1;
}
