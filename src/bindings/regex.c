/* hippodb_agent.core.regex: PCRE2, with limits on the steps, memory and time of every search. */
#include "bindings/support.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdbool.h>
#include <uv.h>

enum {
    MATCH_STEPS = 1000000,
    HEAP_KIB = 32 * 1024,
    /* PCRE2 counts steps afresh at each starting position. So a search tries this many, then looks at the clock. */
    STARTS_PER_CALL = 128,
    SEARCH_NS = 1000 * 1000 * 1000,
};

typedef struct {
    pcre2_code *code;
    pcre2_match_context *context;
    pcre2_match_data *match;
    uint32_t options;
    bool jit_tried;
} regex;

static const hippo_lua_class regex_class;

static int push_failure(lua_State *L, int code) {
    PCRE2_UCHAR text[256];
    lua_pushnil(L);
    if (code == PCRE2_ERROR_MATCHLIMIT || code == PCRE2_ERROR_HEAPLIMIT || code == PCRE2_ERROR_DEPTHLIMIT) {
        lua_pushliteral(L, "matching this text takes too much work");
    } else {
        pcre2_get_error_message(code, text, sizeof text);
        lua_pushstring(L, (const char *)text);
    }
    return 2;
}

static uint32_t check_flags(lua_State *L, int index) {
    uint32_t options = PCRE2_UTF | PCRE2_NEVER_BACKSLASH_C | PCRE2_USE_OFFSET_LIMIT;
    for (const char *flag = luaL_optstring(L, index, ""); *flag; flag++) {
        switch (*flag) {
        case 'i': options |= PCRE2_CASELESS; break;
        case 'm': options |= PCRE2_MULTILINE; break;
        case 's': options |= PCRE2_DOTALL; break;
        case 'x': options |= PCRE2_EXTENDED; break;
        case 'u': options |= PCRE2_UCP; break;
        case 'b': options &= ~PCRE2_UTF; break;
        case 'e':
            options |= PCRE2_ALT_BSUX | PCRE2_DOLLAR_ENDONLY | PCRE2_ALLOW_EMPTY_CLASS | PCRE2_MATCH_UNSET_BACKREF;
            break;
        default: luaL_argerror(L, index, lua_pushfstring(L, "unknown flag '%c'", *flag));
        }
    }
    return options;
}

static int l_compile(lua_State *L) {
    size_t length = 0;
    const char *pattern = luaL_checklstring(L, 1, &length);
    uint32_t options = check_flags(L, 2);
    regex *re = hippo_lua_new(L, sizeof *re, &regex_class);

    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (!context) return luaL_error(L, "not enough memory");
    if (options & PCRE2_ALT_BSUX) {
        pcre2_set_compile_extra_options(context, PCRE2_EXTRA_ALT_BSUX | PCRE2_EXTRA_ALLOW_SURROGATE_ESCAPES);
    }
    int code = 0;
    PCRE2_SIZE offset = 0;
    re->code = pcre2_compile((PCRE2_SPTR)pattern, length, options, &code, &offset, context);
    pcre2_compile_context_free(context);
    if (!re->code) {
        push_failure(L, code);
        lua_pushfstring(L, " at offset %I", (lua_Integer)offset);
        lua_concat(L, 2);
        return 2;
    }
    re->context = pcre2_match_context_create(NULL);
    re->match = pcre2_match_data_create_from_pattern(re->code, NULL);
    if (!re->context || !re->match) return luaL_error(L, "not enough memory");
    pcre2_set_match_limit(re->context, MATCH_STEPS);
    pcre2_set_heap_limit(re->context, HEAP_KIB);
    pcre2_pattern_info(re->code, PCRE2_INFO_ALLOPTIONS, &re->options);
    return 1;
}

/* Returns what pcre2_match does. */
static int search(regex *re, const char *text, size_t length, size_t start) {
    if (!re->jit_tried) pcre2_jit_compile(re->code, PCRE2_JIT_COMPLETE); /* where it fails, PCRE2 interprets */
    re->jit_tried = true;
    uint64_t deadline = length - start > STARTS_PER_CALL ? uv_hrtime() + SEARCH_NS : 0;
    uint32_t options = 0;
    for (;;) {
        size_t next = start + STARTS_PER_CALL;
        while (next < length && (re->options & PCRE2_UTF) && (text[next] & 0xC0) == 0x80) next++;
        bool last = next >= length || (re->options & PCRE2_ANCHORED);
        pcre2_set_offset_limit(re->context, last ? PCRE2_UNSET : next - 1);
        int rc = pcre2_match(re->code, (PCRE2_SPTR)text, length, start, options, re->match, re->context);
        if (rc == PCRE2_ERROR_JIT_STACKLIMIT) {
            options |= PCRE2_NO_JIT; /* the interpreter backtracks on the heap */
            continue;
        }
        if (rc != PCRE2_ERROR_NOMATCH || last) return rc;
        if (uv_hrtime() > deadline) return PCRE2_ERROR_MATCHLIMIT;
        options |= PCRE2_NO_UTF_CHECK;
        start = next;
    }
}

static regex *check_regex(lua_State *L) {
    regex *re = hippo_lua_check(L, 1, &regex_class);
    luaL_argcheck(L, re->match, 1, "regex is closed");
    return re;
}

static int l_test(lua_State *L) {
    regex *re = check_regex(L);
    size_t length = 0;
    const char *text = luaL_checklstring(L, 2, &length);
    int rc = search(re, text, length, 0);
    if (rc < 0 && rc != PCRE2_ERROR_NOMATCH) return push_failure(L, rc);
    lua_pushboolean(L, rc >= 0);
    return 1;
}

static int l_find(lua_State *L) {
    regex *re = check_regex(L);
    size_t length = 0;
    const char *text = luaL_checklstring(L, 2, &length);
    lua_Integer init = luaL_optinteger(L, 3, 1);
    luaL_argcheck(L, init >= 1, 3, "must be 1 or more");
    int rc = (lua_Unsigned)init - 1 > length ? PCRE2_ERROR_NOMATCH : search(re, text, length, (size_t)init - 1);
    if (rc == PCRE2_ERROR_NOMATCH) {
        lua_pushnil(L);
        return 1;
    }
    if (rc < 0) return push_failure(L, rc);
    const PCRE2_SIZE *spans = pcre2_get_ovector_pointer(re->match);
    int groups = (int)pcre2_get_ovector_count(re->match);
    luaL_checkstack(L, groups + 1, "too many captures");
    lua_pushinteger(L, (lua_Integer)spans[0] + 1);
    lua_pushinteger(L, (lua_Integer)spans[1]);
    for (int i = 1; i < groups; i++) {
        const PCRE2_SIZE *span = spans + (size_t)i * 2;
        if (i < rc && span[0] <= span[1] && span[1] <= length) {
            lua_pushlstring(L, text + span[0], span[1] - span[0]);
        } else {
            lua_pushboolean(L, 0);
        }
    }
    return groups + 1;
}

static void close_regex(void *object) {
    regex *re = object;
    pcre2_match_data_free(re->match);
    pcre2_match_context_free(re->context);
    pcre2_code_free(re->code);
    *re = (regex){0};
}

static const luaL_Reg methods[] = {{"test", l_test}, {"find", l_find}, {NULL, NULL}};
static const hippo_lua_class regex_class = {"hippo.Regex", methods, close_regex};

HIPPO_BINDING(regex) {
    static const luaL_Reg functions[] = {{"compile", l_compile}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
