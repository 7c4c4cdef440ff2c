#include "base/time.h"
#include "bindings/support.h"

#include <math.h>

static int l_now(lua_State *L) {
    lua_pushnumber(L, (double)hippo_time_now_us() / 1e6);
    return 1;
}

static int l_monotonic_ms(lua_State *L) {
    lua_pushnumber(L, (double)hippo_time_monotonic_us() / 1e3);
    return 1;
}

static int l_parse(lua_State *L) {
    int64_t us;
    if (!hippo_time_parse(hippo_lua_check_str(L, 1), &us)) return 0;
    lua_pushnumber(L, (double)us / 1e6);
    return 1;
}

static int l_format(lua_State *L) {
    double seconds = luaL_optnumber(L, 1, (double)hippo_time_now_us() / 1e6);
    lua_Integer digits = luaL_optinteger(L, 2, 0);
    luaL_argcheck(L, fabs(seconds) < 1e12, 1, "out of range");
    luaL_argcheck(L, digits >= 0 && digits <= 6, 2, "expected 0 to 6");
    char text[HIPPO_TIME_TEXT_SIZE];
    lua_pushlstring(L, text, hippo_time_format(llround(seconds * 1e6), (int)digits, text));
    return 1;
}

static struct tm check_instant(lua_State *L, int arg) {
    lua_Integer seconds = luaL_checkinteger(L, arg);
    luaL_argcheck(L, fabs((double)seconds) < 1e15, arg, "out of range");
    return hippo_time_split(seconds);
}

static int l_date(lua_State *L) {
    struct tm t = check_instant(L, 1);
    const int parts[] = {t.tm_year + 1900, t.tm_mon + 1, t.tm_mday, t.tm_wday};
    for (size_t i = 0; i < HIPPO_COUNT(parts); i++) lua_pushinteger(L, parts[i]);
    return HIPPO_COUNT(parts);
}

static int l_field(lua_State *L) {
    const char *letter = luaL_checkstring(L, 1);
    struct tm t = check_instant(L, 2);
    if (strlen(letter) != 1 || !strchr("aAbBcCdDeFgGhHIjmMnprRStTuUVwWxXyY%", *letter)) return 0;
    char text[64];
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" /* it is one of those conversions */
    lua_pushlstring(L, text, strftime(text, sizeof text, (const char[]){'%', *letter, '\0'}, &t));
#pragma GCC diagnostic pop
    return 1;
}

HIPPO_BINDING(time) {
    static const luaL_Reg FUNCTIONS[] = {
        {"now", l_now},     {"monotonic_ms", l_monotonic_ms},
        {"parse", l_parse}, {"format", l_format},
        {"date", l_date},   {"field", l_field},
        {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
