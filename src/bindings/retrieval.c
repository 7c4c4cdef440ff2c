/* hippodb_agent.core.retrieval: the store's text analysis and ranking, over documents held in process. */
#include "bindings/support.h"
#include "engine/shared.h"
#include "memory/retrieval/catalog.h"
#include "memory/retrieval/dates.h"
#include "memory/retrieval/vector.h"

#include <stdlib.h>

enum { SHARED_PREFIX = 5 };

/* One for each engine, since its cache of stems is large. */
typedef struct {
    hippo_shared shared;
    hippo_analyzer *analyzer;
} shared_analyzer;

/* One for each Lua state. It owns what a call needs, so that an error leaks nothing. */
typedef struct {
    shared_analyzer *text;
    hippo_buf bytes; /* terms, each ending in NUL, or a vector's numbers */
    hippo_scores scores;
} workspace;

typedef struct {
    hippo_buf packed;
    size_t dimensions, count;
} vectors;

static const hippo_lua_class INDEX, VECTORS;

static void check_memory(lua_State *L, bool ok) {
    if (!ok) luaL_error(L, "not enough memory");
}

static void free_analyzer(hippo_shared *shared) {
    shared_analyzer *text = HIPPO_CONTAINER(shared, shared_analyzer, shared);
    hippo_analyzer_free(text->analyzer);
    free(text);
}

/* NULL when out of memory. */
static shared_analyzer *analyzer_of(hippo_engine *engine) {
    static const char KEY[] = "analyzer:";
    hippo_shared *found = hippo_shared_find(engine, KEY);
    if (found) return HIPPO_CONTAINER(found, shared_analyzer, shared);
    shared_analyzer *text = calloc(1, sizeof *text);
    if (text) text->analyzer = hippo_analyzer_new();
    if (text && text->analyzer) return hippo_shared_add(engine, &text->shared, KEY, free_analyzer) ? text : NULL;
    free(text);
    return NULL;
}

static void close_workspace(void *object) {
    workspace *work = object;
    if (work->text) hippo_shared_release(&work->text->shared);
    work->text = NULL;
    hippo_buf_free(&work->bytes);
    hippo_scores_free(&work->scores);
}

static workspace *workspace_of(lua_State *L) {
    static const hippo_lua_class WORKSPACE = {"hippo.retrieval.Workspace", NULL, close_workspace};
    static const char instance_key = 0;
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &instance_key) == LUA_TNIL) {
        lua_pop(L, 1);
        hippo_lua_new(L, sizeof(workspace), &WORKSPACE);
        lua_pushvalue(L, -1);
        lua_rawsetp(L, LUA_REGISTRYINDEX, &instance_key);
    }
    workspace *work = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (!work->text) work->text = analyzer_of(hippo_vm_of(L)->engine);
    check_memory(L, work->text != NULL);
    return work;
}

static void collect_term(void *data, hippo_term term) {
    if (term.stop) return;
    hippo_buf_add(data, term.text.data, term.text.len);
    hippo_buf_add_char(data, '\0');
}

/* The terms of argument `arg`, each ending in NUL. */
static hippo_str analyze(lua_State *L, int arg) {
    workspace *work = workspace_of(L);
    hippo_str text = hippo_lua_check_str(L, arg);
    hippo_buf_clear(&work->bytes);
    check_memory(L, hippo_analyze(work->text->analyzer, text, collect_term, &work->bytes) && !work->bytes.failed);
    return hippo_buf_str(&work->bytes);
}

static int l_joined_terms(lua_State *L) {
    hippo_str terms = analyze(L, 1);
    luaL_Buffer joined;
    luaL_buffinit(L, &joined);
    for (size_t i = 0; i + 1 < terms.len; i++) luaL_addchar(&joined, terms.data[i] ? terms.data[i] : ' ');
    luaL_pushresult(&joined);
    return 1;
}

static int l_terms(lua_State *L) {
    hippo_str terms = analyze(L, 1);
    bool takes_all = lua_isnoneornil(L, 2);
    if (!takes_all) luaL_checktype(L, 2, LUA_TTABLE);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const char *term = terms.data; term < terms.data + terms.len; term += strlen(term) + 1) {
        if (!takes_all) {
            lua_pushstring(L, term);
            bool is_wanted = lua_rawget(L, 2) != LUA_TNIL;
            lua_pop(L, 1);
            if (!is_wanted) continue;
        }
        lua_pushstring(L, term);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static int l_day(lua_State *L) {
    int64_t ms, day;
    if (!hippo_date_parse(hippo_lua_check_str(L, 1), &ms, &day)) return 0;
    lua_pushinteger(L, day);
    return 1;
}

/* Returns the best documents and their scores. Arguments 3 and 4 are the limit and the mask. */
static int push_ranking(lua_State *L, hippo_scores *scores) {
    lua_Integer limit = luaL_optinteger(L, 3, LUA_MAXINTEGER);
    luaL_argcheck(L, limit >= 0, 3, "must not be negative");
    size_t mask_len;
    const char *mask = luaL_optlstring(L, 4, "", &mask_len);
    check_memory(L, !scores->failed);
    for (size_t i = 0; i < scores->count; i++) {
        size_t doc = (size_t)scores->items[i].doc;
        if (doc <= mask_len && mask[doc - 1] == 0) scores->items[i].score = -INFINITY;
    }
    hippo_scores_keep_best(scores, (size_t)limit);
    lua_createtable(L, (int)scores->count, 0);
    lua_createtable(L, (int)scores->count, 0);
    for (size_t i = 0; i < scores->count && isfinite(scores->items[i].score); i++) {
        lua_pushinteger(L, scores->items[i].doc);
        lua_rawseti(L, -3, (lua_Integer)i + 1);
        lua_pushnumber(L, scores->items[i].score);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 2;
}

static int l_index(lua_State *L) {
    hippo_lua_new(L, sizeof(hippo_catalog), &INDEX);
    return 1;
}

static int l_index_add(lua_State *L) {
    hippo_catalog *catalog = hippo_lua_check(L, 1, &INDEX);
    int top = lua_gettop(L);
    check_memory(L, hippo_catalog_add_document(catalog));
    for (int arg = 2; arg <= top; arg += 2) {
        hippo_str text = hippo_lua_check_str(L, arg);
        float weight = (float)luaL_optnumber(L, arg + 1, 1);
        if (weight > 0) check_memory(L, hippo_catalog_add_text(catalog, workspace_of(L)->text->analyzer, text, weight));
    }
    lua_pushinteger(L, (lua_Integer)catalog->docs);
    return 1;
}

/* Scores the map from term to weight on top of the stack. With `group` 0, each term counts for itself. */
static void score_terms(lua_State *L, const hippo_catalog *catalog, int64_t group) {
    luaL_argexpected(L, lua_istable(L, -1), 2, "a table of terms");
    int64_t count = 0;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1)) {
        luaL_argcheck(L, lua_type(L, -2) == LUA_TSTRING && lua_isnumber(L, -1), 2, "expected terms and their weights");
        hippo_catalog_score(catalog, hippo_lua_check_str(L, -2), (float)lua_tonumber(L, -1), group ? group : ++count,
                            &workspace_of(L)->scores);
    }
}

static int l_index_search(lua_State *L) {
    const hippo_catalog *catalog = hippo_lua_check(L, 1, &INDEX);
    hippo_scores *scores = &workspace_of(L)->scores;
    hippo_scores_clear(scores);
    lua_settop(L, 4);
    if (!lua_istable(L, 2)) {
        hippo_str terms = analyze(L, 2);
        for (const char *term = terms.data; term < terms.data + terms.len; term += strlen(term) + 1) {
            hippo_catalog_score(catalog, hippo_str_of(term), 1, term - terms.data + 1, scores);
        }
    } else if (lua_rawlen(L, 2) == 0) {
        lua_pushvalue(L, 2);
        score_terms(L, catalog, 0);
    } else {
        for (lua_Integer group = 1; lua_rawgeti(L, 2, group) != LUA_TNIL; group++, lua_pop(L, 1)) {
            score_terms(L, catalog, group);
        }
    }
    return push_ranking(L, scores);
}

static int l_index_frequency(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)hippo_catalog_frequency(hippo_lua_check(L, 1, &INDEX), hippo_lua_check_str(L, 2)));
    return 1;
}

static int l_index_containing(lua_State *L) {
    const hippo_catalog *catalog = hippo_lua_check(L, 1, &INDEX);
    hippo_str part = hippo_lua_check_str(L, 2);
    lua_newtable(L);
    lua_Integer count = 0;
    for (const hippo_map_node *node = NULL; (node = hippo_map_next(&catalog->terms, node));) {
        hippo_str term = node->key;
        bool same_start =
            part.len >= SHARED_PREFIX && term.len >= SHARED_PREFIX && memcmp(term.data, part.data, SHARED_PREFIX) == 0;
        if (!same_start && (term.len < part.len || !strstr(term.data, part.data))) continue;
        lua_pushlstring(L, term.data, term.len);
        lua_rawseti(L, -2, ++count);
    }
    return 1;
}

static void close_index(void *catalog) {
    hippo_catalog_free(catalog);
}

static int l_vectors(lua_State *L) {
    hippo_lua_new(L, sizeof(vectors), &VECTORS);
    return 1;
}

/* Packs argument 2 into the room after the set's last vector. */
static int8_t *pack_argument(lua_State *L, vectors *set) {
    luaL_checktype(L, 2, LUA_TTABLE);
    size_t dimensions = lua_rawlen(L, 2);
    if (dimensions == 0 || dimensions > HIPPO_VECTOR_MAX_DIMENSIONS || (set->count && dimensions != set->dimensions)) {
        luaL_error(L, "cannot use a vector of %d dimensions among ones of %d", (int)dimensions, (int)set->dimensions);
    }
    hippo_buf *numbers = &workspace_of(L)->bytes;
    hippo_buf_clear(numbers);
    for (size_t i = 1; i <= dimensions; i++, lua_pop(L, 1)) {
        bool is_number = lua_rawgeti(L, 2, (lua_Integer)i) == LUA_TNUMBER;
        double value = lua_tonumber(L, -1);
        luaL_argcheck(L, is_number && isfinite(value), 2, "expected finite numbers");
        hippo_buf_add(numbers, &value, sizeof value);
    }
    check_memory(L, !numbers->failed && hippo_buf_reserve(&set->packed, dimensions));
    set->dimensions = dimensions;
    int8_t *packed = (int8_t *)set->packed.data + set->packed.len;
    hippo_vector_pack((const double *)(void *)numbers->data, dimensions, packed);
    return packed;
}

static int l_vectors_add(lua_State *L) {
    vectors *set = hippo_lua_check(L, 1, &VECTORS);
    pack_argument(L, set);
    set->packed.len += set->dimensions;
    lua_pushinteger(L, (lua_Integer)++set->count);
    return 1;
}

static int l_vectors_search(lua_State *L) {
    vectors *set = hippo_lua_check(L, 1, &VECTORS);
    const int8_t *query = pack_argument(L, set);
    hippo_scores *scores = &workspace_of(L)->scores;
    hippo_scores_clear(scores);
    for (size_t i = 0; i < set->count; i++) {
        const int8_t *vector = (const int8_t *)set->packed.data + i * set->dimensions;
        hippo_scores_at(scores, (int64_t)i + 1)->score = hippo_vector_cosine(query, vector, set->dimensions);
    }
    return push_ranking(L, scores);
}

static void close_vectors(void *object) {
    vectors *set = object;
    hippo_buf_free(&set->packed);
    set->count = 0;
}

static const luaL_Reg index_methods[] = {
    {"add", l_index_add},
    {"search", l_index_search},
    {"frequency", l_index_frequency},
    {"containing", l_index_containing},
    {NULL, NULL},
};
static const luaL_Reg vectors_methods[] = {{"add", l_vectors_add}, {"search", l_vectors_search}, {NULL, NULL}};
static const hippo_lua_class INDEX = {"hippo.retrieval.Index", index_methods, close_index};
static const hippo_lua_class VECTORS = {"hippo.retrieval.Vectors", vectors_methods, close_vectors};

HIPPO_BINDING(retrieval) {
    static const luaL_Reg functions[] = {{"terms", l_terms}, {"joined_terms", l_joined_terms}, {"day", l_day},
                                         {"index", l_index}, {"vectors", l_vectors},           {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
