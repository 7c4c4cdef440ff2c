/* Exact integer arithmetic on decimal strings, by libcrypto. The caller bounds the sizes. */
#include "bindings/support.h"

#include <openssl/bn.h>

enum { ADD, SUBTRACT, MULTIPLY, DIVIDE, MODULO, POWER };

/* Division rounds down, so a remainder has the divisor's sign. */
static bool divide(BIGNUM *quotient, BIGNUM *remainder, const BIGNUM *a, const BIGNUM *b, BN_CTX *context) {
    if (!BN_div(quotient, remainder, a, b, context)) return false;
    if (BN_is_zero(remainder) || BN_is_negative(a) == BN_is_negative(b)) return true;
    return BN_sub_word(quotient, 1) && BN_add(remainder, remainder, b);
}

static bool compute(int operation, BIGNUM *out, BIGNUM *spare, const BIGNUM *a, const BIGNUM *b, BN_CTX *context) {
    switch (operation) {
    case ADD: return BN_add(out, a, b);
    case SUBTRACT: return BN_sub(out, a, b);
    case MULTIPLY: return BN_mul(out, a, b, context);
    case DIVIDE: return divide(out, spare, a, b, context);
    case MODULO: return divide(spare, out, a, b, context);
    default: return BN_exp(out, a, b, context);
    }
}

static int l_apply(lua_State *L) {
    static const char *const OPERATORS[] = {"+", "-", "*", "//", "%", "**", NULL};
    int operation = luaL_checkoption(L, 1, NULL, OPERATORS);
    const char *left = luaL_checkstring(L, 2), *right = luaL_checkstring(L, 3);
    hippo_buf *result = hippo_lua_scratch(L);

    BN_CTX *context = BN_CTX_new();
    BIGNUM *a = NULL, *b = NULL, *out = BN_new(), *spare = BN_new();
    bool ok = context && out && spare && BN_dec2bn(&a, left) && BN_dec2bn(&b, right) &&
              compute(operation, out, spare, a, b, context);
    char *digits = ok ? BN_bn2dec(out) : NULL;
    if (digits) hippo_buf_add_text(result, digits);
    OPENSSL_free(digits);
    BN_free(a);
    BN_free(b);
    BN_free(out);
    BN_free(spare);
    BN_CTX_free(context);

    if (result->len == 0) return luaL_error(L, "cannot compute with these integers");
    hippo_lua_push_buf(L, result);
    return 1;
}

HIPPO_BINDING(bignum) {
    static const luaL_Reg FUNCTIONS[] = {{"apply", l_apply}, {NULL, NULL}};
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
