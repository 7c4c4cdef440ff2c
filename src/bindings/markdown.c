/* hippodb_agent.core.markdown: md4c's events, for the command line to render. The library is opened on first use. */
#include "bindings/support.h"
#include "net/dynamic.h"

#include <limits.h>
#include <md4c.h>
#include <pthread.h>
#include <utf8proc.h>

#define FUNCTIONS(X) X(md_parse)

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } md4c;
static hippo_error load_failure;

static void load_library(void) {
    hippo_dynamic_open("libmd4c.so.0", FUNCTIONS(HIPPO_DYNAMIC_NAME), &md4c, &load_failure);
}

static const char *const BLOCKS[] = {
    [MD_BLOCK_QUOTE] = "quote", [MD_BLOCK_UL] = "list",   [MD_BLOCK_OL] = "list",    [MD_BLOCK_LI] = "item",
    [MD_BLOCK_HR] = "rule",     [MD_BLOCK_H] = "heading", [MD_BLOCK_CODE] = "fence", [MD_BLOCK_P] = "paragraph",
    [MD_BLOCK_TABLE] = "table", [MD_BLOCK_TR] = "row",    [MD_BLOCK_TH] = "head",    [MD_BLOCK_TD] = "cell",
};
static const char *const SPANS[] = {
    [MD_SPAN_EM] = "emphasis", [MD_SPAN_STRONG] = "strong", [MD_SPAN_A] = "link",
    [MD_SPAN_IMG] = "link",    [MD_SPAN_CODE] = "code",     [MD_SPAN_DEL] = "struck",
};

/* Events wait in a buffer, since Lua may not raise through the parser. */
static int add_event(hippo_buf *events, char kind, const char *name, hippo_str detail) {
    hippo_buf_add_char(events, kind);
    hippo_buf_add_text(events, name ? name : "");
    hippo_buf_add_char(events, '\0');
    hippo_buf_add(events, &detail.len, sizeof detail.len);
    hippo_buf_add(events, detail.data, detail.len);
    return events->failed;
}

#define NAME_IN(names, type) ((size_t)(type) < HIPPO_COUNT(names) ? (names)[type] : NULL)

static int on_block(MD_BLOCKTYPE type, void *detail, void *events) {
    char start[16] = "";
    if (type == MD_BLOCK_OL) (void)snprintf(start, sizeof start, "%u", ((MD_BLOCK_OL_DETAIL *)detail)->start);
    return add_event(events, '<', NAME_IN(BLOCKS, type), hippo_str_of(start));
}

static int on_block_end(MD_BLOCKTYPE type, void *detail, void *events) {
    (void)detail;
    return add_event(events, '>', NAME_IN(BLOCKS, type), HIPPO_STR(""));
}

static int on_span(MD_SPANTYPE type, void *detail, void *events) {
    const MD_ATTRIBUTE *address = type == MD_SPAN_A     ? &((MD_SPAN_A_DETAIL *)detail)->href
                                  : type == MD_SPAN_IMG ? &((MD_SPAN_IMG_DETAIL *)detail)->src
                                                        : NULL;
    bool has_address = address && address->size;
    return add_event(events, '<', NAME_IN(SPANS, type),
                     has_address ? (hippo_str){address->text, address->size} : HIPPO_STR(""));
}

static int on_span_end(MD_SPANTYPE type, void *detail, void *events) {
    (void)detail;
    return add_event(events, '>', NAME_IN(SPANS, type), HIPPO_STR(""));
}

static int on_text(MD_TEXTTYPE type, const MD_CHAR *text, MD_SIZE size, void *events) {
    (void)type;
    return add_event(events, '=', NULL, (hippo_str){text, size});
}

static int l_parse(lua_State *L) {
    static const MD_PARSER PARSER = {
        .flags = MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH | MD_FLAG_NOHTML | MD_FLAG_NOINDENTEDCODEBLOCKS,
        .enter_block = on_block,
        .leave_block = on_block_end,
        .enter_span = on_span,
        .leave_span = on_span_end,
        .text = on_text,
    };
    hippo_str text = hippo_lua_check_str(L, 1);
    luaL_argcheck(L, text.len <= INT_MAX, 1, "too long");
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (load_failure.status != HIPPO_OK) return hippo_lua_fail(L, &load_failure);
    hippo_buf *events = hippo_lua_scratch(L);
    if (md4c.md_parse(text.data, (MD_SIZE)text.len, &PARSER, events) != 0) return luaL_error(L, "not enough memory");
    hippo_lua_push_buf(L, events);
    return 1;
}

/* The columns that a text takes on a terminal. */
static int l_width(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    lua_Integer width = 0;
    for (size_t at = 0; at < text.len;) {
        int32_t point;
        utf8proc_ssize_t len =
            utf8proc_iterate((const uint8_t *)text.data + at, (utf8proc_ssize_t)(text.len - at), &point);
        width += len > 0 ? utf8proc_charwidth(point) : 1;
        at += len > 0 ? (size_t)len : 1;
    }
    lua_pushinteger(L, width);
    return 1;
}

HIPPO_BINDING(markdown) {
    static const luaL_Reg functions[] = {{"parse", l_parse}, {"width", l_width}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
