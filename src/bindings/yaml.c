/* hippodb_agent.core.yaml: libyaml's events, one at a time. hippodb_agent.yaml builds values from them. */
#include "bindings/support.h"

#include <stdbool.h>
#include <yaml.h>

/* The event lives here, so that an error raised while it is being pushed cannot leak it. */
typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text; /* pinned as the user value */
    bool open;
} reader;

static const hippo_lua_class reader_class;

static lua_Integer line_at(const char *text, size_t offset) {
    lua_Integer line = 1;
    for (size_t i = 0; i < offset; i++) line += text[i] == '\n';
    return line;
}

static int push_error(lua_State *L, const reader *r) {
    const yaml_parser_t *parser = &r->parser;
    if (parser->error == YAML_MEMORY_ERROR) return luaL_error(L, "not enough memory");
    lua_pushliteral(L, "error");
    if (parser->error == YAML_READER_ERROR) {
        lua_pushinteger(L, line_at(r->text, parser->problem_offset));
    } else {
        lua_pushinteger(L, (lua_Integer)parser->problem_mark.line + 1);
    }
    if (parser->context) {
        lua_pushfstring(L, "%s, %s that starts on line %I", parser->problem, parser->context,
                        (lua_Integer)parser->context_mark.line + 1);
    } else {
        lua_pushstring(L, parser->problem);
    }
    return 3;
}

static int push_event(lua_State *L, const yaml_event_t *event, const char *name, const yaml_char_t *anchor) {
    lua_pushstring(L, name);
    lua_pushinteger(L, (lua_Integer)event->start_mark.line + 1);
    lua_pushstring(L, (const char *)anchor);
    return 3;
}

static int l_next(lua_State *L) {
    reader *r = hippo_lua_check(L, 1, &reader_class);
    luaL_argcheck(L, r->open, 1, "parser is closed");
    yaml_event_t *event = &r->event;
    do {
        yaml_event_delete(event);
        if (!yaml_parser_parse(&r->parser, event)) return push_error(L, r);
    } while (event->type == YAML_STREAM_START_EVENT || event->type == YAML_DOCUMENT_START_EVENT ||
             event->type == YAML_DOCUMENT_END_EVENT);
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        push_event(L, event, "scalar", event->data.scalar.anchor);
        lua_pushlstring(L, (const char *)event->data.scalar.value, event->data.scalar.length);
        lua_pushboolean(L, event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE);
        lua_pushstring(L, (const char *)event->data.scalar.tag);
        return 6;
    case YAML_ALIAS_EVENT: return push_event(L, event, "alias", event->data.alias.anchor);
    case YAML_SEQUENCE_START_EVENT: return push_event(L, event, "sequence", event->data.sequence_start.anchor);
    case YAML_MAPPING_START_EVENT: return push_event(L, event, "mapping", event->data.mapping_start.anchor);
    default: return push_event(L, event, "end", NULL);
    }
}

static void close_reader(void *object) {
    reader *r = object;
    if (r->open) {
        yaml_event_delete(&r->event);
        yaml_parser_delete(&r->parser);
    }
    r->open = false;
}

static const luaL_Reg methods[] = {{"next", l_next}, {NULL, NULL}};
static const hippo_lua_class reader_class = {"hippo.YamlParser", methods, close_reader};

static int l_parser(lua_State *L) {
    size_t length = 0;
    const char *text = luaL_checklstring(L, 1, &length);
    reader *r = hippo_lua_new(L, sizeof *r, &reader_class);
    r->text = text;
    lua_pushvalue(L, 1);
    lua_setiuservalue(L, -2, 1);
    if (!yaml_parser_initialize(&r->parser)) return luaL_error(L, "not enough memory");
    r->open = true;
    yaml_parser_set_input_string(&r->parser, (const unsigned char *)text, length);
    return 1;
}

HIPPO_BINDING(yaml) {
    static const luaL_Reg functions[] = {{"parser", l_parser}, {NULL, NULL}};
    luaL_newlib(L, functions);
    return 1;
}
