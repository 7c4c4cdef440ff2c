/* Lua's string patterns, metered. Lua's own matcher cannot be interrupted, and a pattern of twenty bytes can keep it
 * busy for years. A pattern is compiled to a list of steps, then matched by backtracking over that list. */
#include "engine/sandbox_private.h"

#include <ctype.h>

enum { STEPS_MAX = 200, CAPTURES_MAX = 32, WORK_PER_CHECK = 4096 };

typedef enum {
    STEP_BYTE,
    STEP_OPEN,
    STEP_CLOSE,
    STEP_HERE,
    STEP_AGAIN,
    STEP_BALANCED,
    STEP_FRONTIER,
    STEP_END
} step_kind;

typedef struct {
    step_kind kind;
    char repeat; /* '*', '+', '-', '?' or 0 */
    int capture;
    const char *from, *to; /* its text in the pattern: "a", "%d", "[a-z]", "()" of %b */
} step;

typedef struct {
    lua_State *L;
    const char *text, *end;
    bool anchored;
    int step_count, capture_count;
    size_t work;
    step steps[STEPS_MAX];
    struct {
        const char *from, *to; /* `to` is NULL for a position */
    } captures[CAPTURES_MAX];
} matcher;

/* The end of the one-byte class that starts at `at`. */
static const char *class_end(matcher *m, const char *at, const char *end) {
    bool set = *at == '[';
    if (set) at += at + 1 < end && at[1] == '^' ? 2 : 1;
    do at += at < end && *at == '%' ? 2 : 1;
    while (set && at < end && *at != ']');
    if (at + set > end) luaL_error(m->L, "malformed pattern (%s)", set ? "missing ']'" : "ends with '%'");
    return at + set;
}

static const char *compile_escape(matcher *m, step *next, const char *at, const char *end, uint32_t closed) {
    if (at[1] == 'b') {
        if (end - at < 4) luaL_error(m->L, "malformed pattern (missing arguments to '%%b')");
        *next = (step){.kind = STEP_BALANCED, .from = at + 2};
        return at + 4;
    }
    if (at[1] == 'f') {
        if (at + 2 == end || at[2] != '[') luaL_error(m->L, "missing '[' after '%%f' in pattern");
        *next = (step){.kind = STEP_FRONTIER, .from = at + 2, .to = class_end(m, at + 2, end)};
        return next->to;
    }
    *next = (step){.kind = STEP_AGAIN, .capture = at[1] - '1'};
    if (next->capture < 0 || !(closed >> next->capture & 1)) luaL_error(m->L, "invalid capture index in pattern");
    return at + 2;
}

static _Noreturn void refuse(const matcher *m, const char *problem) {
    luaL_error(m->L, "%s", problem);
    __builtin_unreachable();
}

static void compile(matcher *m, hippo_str pattern) {
    const char *end = pattern.data + pattern.len;
    int open[CAPTURES_MAX];
    int depth = 0;
    uint32_t closed = 0;
    for (const char *at = pattern.data + m->anchored; at < end;) {
        if (m->step_count == STEPS_MAX) refuse(m, "pattern too complex");
        step *next = &m->steps[m->step_count++];
        int following = at + 1 < end ? (unsigned char)at[1] : 0;
        if (*at == '(') {
            if (m->capture_count >= CAPTURES_MAX) refuse(m, "too many captures");
            *next = (step){.kind = following == ')' ? STEP_HERE : STEP_OPEN, .capture = m->capture_count++};
            if (following == ')')
                closed |= 1U << next->capture, at++;
            else
                open[depth++] = next->capture;
            at++;
        } else if (*at == ')') {
            if (!depth) refuse(m, "invalid pattern capture");
            *next = (step){.kind = STEP_CLOSE, .capture = open[--depth]};
            closed |= 1U << next->capture;
            at++;
        } else if (*at == '$' && at + 1 == end) {
            *next = (step){.kind = STEP_END};
            at++;
        } else if (*at == '%' && (following == 'b' || following == 'f' || isdigit(following))) {
            at = compile_escape(m, next, at, end, closed);
        } else {
            *next = (step){.kind = STEP_BYTE, .from = at, .to = class_end(m, at, end)};
            at = next->to;
            if (at < end && *at && strchr("*+-?", *at)) next->repeat = *at++;
        }
    }
    if (depth) refuse(m, "unfinished capture");
}

static void charge(matcher *m, size_t work) {
    m->work += work;
    if (m->work < WORK_PER_CHECK) return;
    m->work = 0;
    lua_Hook meter = lua_gethook(m->L);
    if (meter) meter(m->L, NULL);
}

/* Whether `byte` is in the class that follows a '%'. */
static bool in_named_class(unsigned char byte, unsigned char name) {
    static const char names[] = "acdglpsuwx";
    static int (*const tests[])(int) = {isalpha, iscntrl, isdigit, isgraph, islower,
                                        ispunct, isspace, isupper, isalnum, isxdigit};
    const char *known = isalpha(name) ? strchr(names, name | 0x20) : NULL;
    if (!known) return byte == name;
    return (tests[known - names](byte) != 0) == (name >= 'a');
}

static bool in_class(matcher *m, const step *class, char byte) {
    const unsigned char *at = (const unsigned char *)class->from;
    const unsigned char *last = (const unsigned char *)class->to - 1;
    unsigned char c = (unsigned char)byte;
    charge(m, (size_t)(last - at) + 1);
    if (at == last) return *at == '.' || *at == c;
    if (*at == '%') return in_named_class(c, *last);
    bool wanted = *++at != '^';
    for (at += !wanted; at < last; at++) {
        bool range = *at != '%' && at + 2 < last && at[1] == '-';
        if (range ? c >= at[0] && c <= at[2] : *at == '%' ? in_named_class(c, at[1]) : *at == c) return wanted;
        at += range ? 2 : *at == '%';
    }
    return !wanted;
}

static const char *after_balanced(matcher *m, const step *pair, const char *at) {
    if (at == m->end || *at != pair->from[0]) return NULL;
    for (size_t depth = 1; ++at < m->end; charge(m, 1)) {
        if (*at != pair->from[1])
            depth += *at == pair->from[0];
        else if (--depth == 0)
            return at + 1;
    }
    return NULL;
}

static const char *after_repeat_of(matcher *m, int capture, const char *at) {
    if (!m->captures[capture].to) return NULL;
    size_t length = (size_t)(m->captures[capture].to - m->captures[capture].from);
    charge(m, length / 8);
    return (size_t)(m->end - at) >= length && memcmp(at, m->captures[capture].from, length) == 0 ? at + length : NULL;
}

static const char *match_from(matcher *m, int index, const char *at);

static const char *match_repeated(matcher *m, int index, const char *at) {
    const step *class = &m->steps[index];
    const char *found;
    if (class->repeat == '-') {
        while (!(found = match_from(m, index + 1, at)) && at < m->end && in_class(m, class, *at)) at++;
        return found;
    }
    ptrdiff_t most = class->repeat == '?' && at < m->end ? 1 : m->end - at;
    ptrdiff_t taken = 0;
    while (taken < most && in_class(m, class, at[taken])) taken++;
    for (; taken >= (class->repeat == '+'); taken--)
        if ((found = match_from(m, index + 1, at + taken))) return found;
    return NULL;
}

/* The end of the match of the steps from `index` on, or NULL. It recurses once for each repeated step. */
static const char *match_from(matcher *m, int index, const char *at) {
    charge(m, 1);
    for (; at && index < m->step_count; index++) {
        const step *next = &m->steps[index];
        switch (next->kind) {
        case STEP_BYTE:
            if (next->repeat) return match_repeated(m, index, at);
            at = at < m->end && in_class(m, next, *at) ? at + 1 : NULL;
            break;
        case STEP_OPEN:
        case STEP_HERE:
            m->captures[next->capture].from = at;
            m->captures[next->capture].to = NULL;
            break;
        case STEP_CLOSE: m->captures[next->capture].to = at; break;
        case STEP_AGAIN: at = after_repeat_of(m, next->capture, at); break;
        case STEP_BALANCED: at = after_balanced(m, next, at); break;
        case STEP_FRONTIER: /* a Lua string ends in a NUL */
            if (in_class(m, next, (char)(at > m->text ? at[-1] : 0)) || !in_class(m, next, *at)) at = NULL;
            break;
        case STEP_END: at = at == m->end ? at : NULL; break;
        }
    }
    return at;
}

static hippo_str check_text(lua_State *L, int index) {
    hippo_str text;
    text.data = luaL_checklstring(L, index, &text.len);
    return text;
}

static void prepare(matcher *m, lua_State *L, hippo_str text, hippo_str pattern, bool may_anchor) {
    m->L = L;
    m->text = text.data;
    m->end = text.data + text.len;
    m->anchored = may_anchor && pattern.len && pattern.data[0] == '^';
    m->step_count = m->capture_count = 0;
    m->work = 0;
    compile(m, pattern);
}

/* Finds the first match from `*from` on that does not end at `previous`. Moves `*from` to its start. */
static const char *search(matcher *m, const char **from, const char *previous) {
    for (; *from <= m->end; ++*from) {
        const char *to = match_from(m, 0, *from);
        if (to && to != previous) return to;
        if (m->anchored) break;
    }
    return NULL;
}

static void push_capture(matcher *m, int index, const char *from, const char *to) {
    if (m->capture_count) from = m->captures[index].from, to = m->captures[index].to;
    if (to)
        lua_pushlstring(m->L, from, (size_t)(to - from));
    else
        lua_pushinteger(m->L, from - m->text + 1);
}

/* Pushes the captures, or the whole match if there are none. */
static int push_captures(matcher *m, const char *from, const char *to) {
    int count = m->capture_count ? m->capture_count : 1;
    luaL_checkstack(m->L, count, "too many captures");
    for (int i = 0; i < count; i++) push_capture(m, i, from, to);
    return count;
}

/* The offset that an optional position names; past the end, the length plus one. */
static size_t check_offset(lua_State *L, int index, size_t length) {
    lua_Integer position = luaL_optinteger(L, index, 1);
    if (position < 0) return position < -(lua_Integer)length ? 0 : length - (size_t)-position;
    return (lua_Unsigned)position > length + 1 ? length + 1 : (size_t)position - (position > 0);
}

static bool is_literal(hippo_str pattern) {
    for (size_t i = 0; i < pattern.len; i++)
        if (pattern.data[i] && strchr("^$*+?.([%-", pattern.data[i])) return false;
    return true;
}

static int find_or_match(lua_State *L, bool find) {
    hippo_str text = check_text(L, 1);
    hippo_str pattern = check_text(L, 2);
    size_t offset = check_offset(L, 3, text.len);
    const char *from = text.data + offset;
    const char *to = NULL;
    matcher m;
    m.capture_count = 0;
    if (offset <= text.len && find && (lua_toboolean(L, 4) || is_literal(pattern))) {
        from = memmem(from, text.len - offset, pattern.data, pattern.len); /* linear, unlike Lua's */
        to = from ? from + pattern.len : NULL;
    } else if (offset <= text.len) {
        prepare(&m, L, text, pattern, true);
        to = search(&m, &from, NULL);
    }
    if (!to) return luaL_pushfail(L), 1;
    if (!find) return push_captures(&m, from, to);
    lua_pushinteger(L, from - text.data + 1);
    lua_pushinteger(L, to - text.data);
    return 2 + (m.capture_count ? push_captures(&m, from, to) : 0);
}

static int l_find(lua_State *L) {
    return find_or_match(L, true);
}

static int l_match(lua_State *L) {
    return find_or_match(L, false);
}

/* Upvalues: the text, the pattern, the offset to go on from, and whether a match ended there. */
static int l_next_match(lua_State *L) {
    matcher m;
    prepare(&m, L, check_text(L, lua_upvalueindex(1)), check_text(L, lua_upvalueindex(2)), false);
    const char *from = m.text + lua_tointeger(L, lua_upvalueindex(3));
    const char *to = search(&m, &from, lua_toboolean(L, lua_upvalueindex(4)) ? from : NULL);
    if (!to) return 0;
    lua_pushinteger(L, to - m.text);
    lua_replace(L, lua_upvalueindex(3));
    lua_pushboolean(L, 1);
    lua_replace(L, lua_upvalueindex(4));
    return push_captures(&m, from, to);
}

static int l_gmatch(lua_State *L) {
    size_t offset = check_offset(L, 3, check_text(L, 1).len);
    check_text(L, 2);
    lua_settop(L, 2);
    lua_pushinteger(L, (lua_Integer)offset);
    lua_pushboolean(L, 0);
    lua_pushcclosure(L, l_next_match, 4);
    return 1;
}

static void add_template(matcher *m, luaL_Buffer *out, const char *from, const char *to) {
    hippo_str template = check_text(m->L, 3);
    charge(m, template.len);
    for (size_t i = 0; i < template.len; i++) {
        char byte = template.data[i];
        if (byte != '%' || (byte = template.data[++i]) == '%') {
            luaL_addchar(out, byte);
        } else if (byte == '0') {
            luaL_addlstring(out, from, (size_t)(to - from));
        } else if (byte == '1' || (byte > '1' && byte <= '9' && byte - '0' <= m->capture_count)) {
            push_capture(m, byte - '1', from, to);
            luaL_addvalue(out);
        } else {
            luaL_error(m->L, "invalid use of '%%' in replacement string");
        }
    }
}

static void add_replacement(matcher *m, luaL_Buffer *out, const char *from, const char *to) {
    lua_State *L = m->L;
    if (lua_isstring(L, 3)) {
        add_template(m, out, from, to);
        return;
    }
    if (lua_istable(L, 3)) {
        push_capture(m, 0, from, to);
        lua_gettable(L, 3);
    } else {
        lua_pushvalue(L, 3);
        lua_call(L, push_captures(m, from, to), 1);
    }
    if (!lua_toboolean(L, -1)) {
        lua_pop(L, 1);
        lua_pushlstring(L, from, (size_t)(to - from));
    }
    if (!lua_isstring(L, -1)) luaL_error(L, "invalid replacement value (a %s)", luaL_typename(L, -1));
    luaL_addvalue(out);
}

static int l_gsub(lua_State *L) {
    matcher m;
    prepare(&m, L, check_text(L, 1), check_text(L, 2), true);
    luaL_argexpected(L, lua_isstring(L, 3) || lua_istable(L, 3) || lua_isfunction(L, 3), 3, "string/function/table");
    lua_Integer most = luaL_optinteger(L, 4, LUA_MAXINTEGER);
    lua_Integer count = 0;
    luaL_Buffer out;
    luaL_buffinit(L, &out);
    const char *copied = m.text;
    for (; count < most && !(count && m.anchored); count++) {
        const char *from = copied;
        const char *to = search(&m, &from, count ? copied : NULL);
        if (!to) break;
        luaL_addlstring(&out, copied, (size_t)(from - copied));
        add_replacement(&m, &out, from, to);
        copied = to;
    }
    luaL_addlstring(&out, copied, (size_t)(m.end - copied));
    luaL_pushresult(&out);
    lua_pushinteger(L, count);
    return 2;
}

void hippo_sandbox_open_patterns(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"find", l_find}, {"match", l_match}, {"gmatch", l_gmatch}, {"gsub", l_gsub}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
