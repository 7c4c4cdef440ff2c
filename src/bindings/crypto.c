#include "base/map.h"
#include "bindings/support.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

enum { MAX_RANDOM_BYTES = 256 };

static int check_size(lua_State *L, hippo_str bytes) {
    if (bytes.len > INT32_MAX / 2) luaL_error(L, "the string is too long");
    return (int)bytes.len;
}

static const unsigned char *unsigned_bytes(hippo_str bytes) {
    return (const unsigned char *)bytes.data;
}

static int push_digest(lua_State *L, bool succeeded, const unsigned char *digest) {
    if (!succeeded) return luaL_error(L, "libcrypto failed");
    lua_pushlstring(L, (const char *)digest, SHA256_DIGEST_LENGTH);
    return 1;
}

static int l_sha256(lua_State *L) {
    hippo_str bytes = hippo_lua_check_str(L, 1);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    return push_digest(L, SHA256(unsigned_bytes(bytes), bytes.len, digest), digest);
}

static int l_hmac(lua_State *L) {
    hippo_str key = hippo_lua_check_str(L, 1), bytes = hippo_lua_check_str(L, 2);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool succeeded = HMAC(EVP_sha256(), key.data, check_size(L, key), unsigned_bytes(bytes), bytes.len, digest, NULL);
    return push_digest(L, succeeded, digest);
}

static int l_pbkdf2(lua_State *L) {
    hippo_str secret = hippo_lua_check_str(L, 1), salt = hippo_lua_check_str(L, 2);
    lua_Integer rounds = luaL_checkinteger(L, 3);
    luaL_argcheck(L, rounds > 0 && rounds <= 10000000, 3, "out of range");
    unsigned char digest[SHA256_DIGEST_LENGTH];
    bool succeeded = PKCS5_PBKDF2_HMAC(secret.data, check_size(L, secret), unsigned_bytes(salt), check_size(L, salt),
                                       (int)rounds, EVP_sha256(), sizeof digest, digest);
    return push_digest(L, succeeded, digest);
}

static int l_fingerprint(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)(hippo_hash(hippo_lua_check_str(L, 1), 0) >> 11));
    return 1;
}

static int l_random(lua_State *L) {
    lua_Integer count = luaL_checkinteger(L, 1);
    luaL_argcheck(L, count >= 0 && count <= MAX_RANDOM_BYTES, 1, "expected 0 to 256");
    char bytes[MAX_RANDOM_BYTES];
    int rc = uv_random(NULL, NULL, bytes, (size_t)count, 0, NULL);
    if (rc) return luaL_error(L, "no random bytes: %s", uv_strerror(rc));
    lua_pushlstring(L, bytes, (size_t)count);
    return 1;
}

static int l_equal(lua_State *L) {
    hippo_str a = hippo_lua_check_str(L, 1), b = hippo_lua_check_str(L, 2);
    lua_pushboolean(L, a.len == b.len && CRYPTO_memcmp(a.data, b.data, a.len) == 0);
    return 1;
}

static int l_hex(lua_State *L) {
    static const char DIGITS[] = "0123456789abcdef";
    hippo_str bytes = hippo_lua_check_str(L, 1);
    luaL_Buffer buffer;
    char *out = luaL_buffinitsize(L, &buffer, bytes.len * 2);
    for (size_t i = 0; i < bytes.len; i++) {
        out[2 * i] = DIGITS[unsigned_bytes(bytes)[i] >> 4];
        out[2 * i + 1] = DIGITS[unsigned_bytes(bytes)[i] & 15];
    }
    luaL_pushresultsize(&buffer, bytes.len * 2);
    return 1;
}

static int l_base64(lua_State *L) {
    hippo_str bytes = hippo_lua_check_str(L, 1);
    int size = check_size(L, bytes);
    luaL_Buffer buffer;
    char *out = luaL_buffinitsize(L, &buffer, bytes.len / 3 * 4 + 5);
    luaL_pushresultsize(&buffer, (size_t)EVP_EncodeBlock((unsigned char *)out, unsigned_bytes(bytes), size));
    return 1;
}

static int l_unbase64(lua_State *L) {
    hippo_str text = hippo_lua_check_str(L, 1);
    int size = check_size(L, text);
    luaL_Buffer buffer;
    char *out = luaL_buffinitsize(L, &buffer, text.len);
    int len = size % 4 ? -1 : EVP_DecodeBlock((unsigned char *)out, unsigned_bytes(text), size);
    if (len < 0) return 0;
    for (int i = 1; i <= 2 && len > 0 && text.data[size - i] == '='; i++) len--; /* padding decodes to zeros */
    luaL_pushresultsize(&buffer, (size_t)len);
    return 1;
}

HIPPO_BINDING(crypto) {
    static const luaL_Reg FUNCTIONS[] = {
        {"sha256", l_sha256},     {"hmac", l_hmac},   {"pbkdf2", l_pbkdf2}, {"fingerprint", l_fingerprint},
        {"random", l_random},     {"equal", l_equal}, {"hex", l_hex},       {"base64", l_base64},
        {"unbase64", l_unbase64}, {NULL, NULL},
    };
    luaL_newlib(L, FUNCTIONS);
    return 1;
}
