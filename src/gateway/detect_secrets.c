/* Credentials: tokens that their issuer marks with a prefix, and values that follow a telling name. */
#include "gateway/scan.h"

#include <string.h>

enum { VALUE_MAX = 4096 };

static bool starts_with(const hippo_scan *scan, size_t at, const char *prefix) {
    size_t length = strlen(prefix);
    return at <= scan->length && length <= scan->length - at && memcmp(scan->text + at, prefix, length) == 0;
}

/* The end of a run of letters, digits and `extra` characters, without a full stop after it. */
static size_t token_end(const hippo_scan *scan, size_t start, const char *extra, unsigned *classes) {
    size_t at = start;
    for (unsigned char c; (c = scan_byte(scan, at)); at++) {
        if (!(hippo_char_class[c] & HIPPO_CH_WORD) && !strchr(extra, c)) break;
        *classes |= hippo_char_class[c];
    }
    while (at > start && scan->text[at - 1] == '.') at--;
    return at;
}

static bool looks_random(unsigned classes) {
    return (classes & HIPPO_CH_DIGIT) || (classes & HIPPO_CH_LETTER) == HIPPO_CH_LETTER;
}

size_t hippo_scan_token(hippo_scan *scan, size_t start) {
    static const struct {
        char prefix[12];
        unsigned char shortest;
        bool dotted;
    } issuers[] = {
        {"sk-", 20, false},    {"sk_live_", 16, false}, {"sk_test_", 16, false}, {"rk_live_", 16, false},
        {"whsec_", 20, false}, {"ghp_", 30, false},     {"gho_", 30, false},     {"ghs_", 30, false},
        {"ghu_", 30, false},   {"ghr_", 30, false},     {"glpat-", 20, false},   {"github_pat_", 30, false},
        {"xoxb-", 20, false},  {"xoxp-", 20, false},    {"xapp-", 20, false},    {"AKIA", 20, false},
        {"ASIA", 20, false},   {"AIza", 35, false},     {"ya29.", 30, true},     {"hf_", 30, false},
        {"npm_", 36, false},   {"gsk_", 30, false},     {"xai-", 40, false},     {"SG.", 40, true},
        {"shpat_", 30, false}, {"pypi-", 50, false},    {"eyJ", 30, true},
    };
    if (start < scan->token_end) return 0;
    for (size_t i = 0; i < sizeof issuers / sizeof *issuers; i++) {
        const char *prefix = issuers[i].prefix;
        if (scan->text[start] != (unsigned char)prefix[0] || !starts_with(scan, start, prefix)) continue;
        unsigned classes = 0;
        size_t end = token_end(scan, start + strlen(prefix), issuers[i].dotted ? "-." : "-", &classes);
        scan->token_end = end;
        if (end - start < issuers[i].shortest) return 0;
        /* Without its dots, base64 of JSON is a paging cursor and not a signed token. */
        if (prefix[0] == 'e' && !memchr(scan->text + start, '.', end - start)) return 0;
        bool access_key = prefix[0] == 'A' && end - start == 20 && !(classes & HIPPO_CH_UNDERSCORE);
        return access_key || looks_random(classes) ? hippo_scan_found(scan, start, end, HIPPO_PII_SECRET) : 0;
    }
    return 0;
}

/* "-----BEGIN RSA PRIVATE KEY-----" up to the end of its closing line, or of the text if that was cut off. */
static size_t scan_private_key(hippo_scan *scan, size_t start) {
    if (!starts_with(scan, start - 5, "-----BEGIN ")) return 0;
    size_t at = start;
    while (at - start < 24 && !starts_with(scan, at, "PRIVATE KEY")) at++;
    if (at - start == 24) return 0;
    while (at < scan->length && !(scan->text[at] == '-' && starts_with(scan, at, "-----END "))) at++;
    if (at < scan->length) at += 5;
    while (scan_is(scan, at, HIPPO_CH_UPPER) || scan_byte(scan, at) == ' ') at++;
    while (scan_byte(scan, at) == '-') at++;
    return hippo_scan_found(scan, start - 5, at, HIPPO_PII_SECRET);
}

/* "Bearer abc123", as in an Authorization header. */
static size_t scan_scheme(hippo_scan *scan, size_t start, size_t end) {
    bool basic = starts_with(scan, start, "Basic ");
    if (!basic && !starts_with(scan, start, "Bearer ")) return 0;
    unsigned classes = 0;
    size_t last = token_end(scan, end + 1, "-.~+/=", &classes);
    size_t length = last - end - 1;
    bool header = scan_byte(scan, start - 2) == ':' || scan_byte(scan, start - 1) == '"';
    if (basic ? !header || length < 12 || length % 4 : length < 8) return 0;
    if (!(classes & HIPPO_CH_DIGIT) && !header && length < 20) return 0;
    return hippo_scan_found(scan, end + 1, last, HIPPO_PII_SECRET);
}

/* The start of `suffix` if the name in [start, end) ends with it, ignoring case and separators; otherwise SIZE_MAX. */
static size_t suffix_at(const hippo_scan *scan, size_t start, size_t end, const char *suffix) {
    for (size_t left = strlen(suffix); left; end--) {
        if (end == start) return SIZE_MAX;
        unsigned char c = scan_lower(scan->text[end - 1]);
        if (c != '_' && c != '-' && c != ' ' && c != (unsigned char)suffix[--left]) return SIZE_MAX;
    }
    return end;
}

/* Whether the word for a password in another language ends at `end`. */
static bool ends_foreign_name(const hippo_scan *scan, size_t end) {
    static const char *const names[] = {
        "passwort", "kennwort",      "mot de passe", "mot_de_passe", "motdepasse", "contraseña",  "contrasena",
        "senha",    "palavra-passe", "wachtwoord",   "lösenord",     "passord",    "adgangskode", "salasana",
        "hasło",    "haslo",         "heslo",        "şifre",        "Şifre",      "sifre",       "kata sandi",
        "mật khẩu", "ароль",         "パスワード",   "暗証番号",     "密码",       "密碼",        "비밀번호",
        "المرور",   "كلمة السر",     "पासवर्ड",       "รหัสผ่าน",       "סיסמה",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (scan_ends_with(scan, end, names[i])) return true;
    return false;
}

typedef enum { NAME_NONE, NAME_KEY, NAME_SECRET, NAME_PASSWORD } name_kind;

static name_kind kind_of_name(const hippo_scan *scan, size_t start, size_t end) {
    static const struct {
        char suffix[14];
        name_kind kind;
    } names[] = {
        {"pagetoken", NAME_NONE},    {"nexttoken", NAME_NONE},
        {"pagingtoken", NAME_NONE},  {"ationtoken", NAME_KEY},
        {"synctoken", NAME_NONE},    {"cursortoken", NAME_NONE},
        {"password", NAME_PASSWORD}, {"passphrase", NAME_PASSWORD},
        {"passwd", NAME_PASSWORD},   {"secret", NAME_SECRET},
        {"token", NAME_SECRET},      {"apikey", NAME_SECRET},
        {"accesskey", NAME_SECRET},  {"secretkey", NAME_SECRET},
        {"privatekey", NAME_SECRET}, {"accountkey", NAME_SECRET},
        {"key", NAME_KEY},           {"signature", NAME_KEY},
        {"sig", NAME_KEY},
    };
    if (ends_foreign_name(scan, end)) return NAME_PASSWORD;
    if (!strchr("ndetyg", scan_lower(scan->text[end - 1]))) return NAME_NONE;
    size_t floor = start > 8 ? start - 8 : 0; /* "api-key" and "API key" are two words */
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        size_t at = suffix_at(scan, floor, end, names[i].suffix);
        if (at == SIZE_MAX) continue;
        if (names[i].suffix[1] == 't') /* continuation and pagination tokens only page; the others are secrets */
            return scan_has(scan, at - 2, "nu") || scan_has(scan, at - 2, "in") ? NAME_NONE : NAME_SECRET;
        return names[i].kind != NAME_KEY || at == start ? names[i].kind : NAME_NONE;
    }
    return NAME_NONE;
}

typedef struct {
    size_t start;
    unsigned char quote; /* that opens the value, or 0 */
    bool tight;          /* name=value, as in a query or an environment */
    bool spoken;         /* "the password is ..." */
} assignment;

static bool read_assignment(const hippo_scan *scan, size_t name_end, assignment *out) {
    size_t at = name_end + (scan_byte(scan, name_end) == '\\');
    if (scan_byte(scan, at) == '"' || scan_byte(scan, at) == '\'') at++;
    *out = (assignment){.spoken = scan_has(scan, at, " is ") || scan_has(scan, at, " is:")};
    if (out->spoken)
        at += 3;
    else
        at += scan_byte(scan, at) == ' ';
    unsigned char sign = scan_byte(scan, at++);
    if (sign != '=' && sign != ':' && !out->spoken) return false;
    if (scan_byte(scan, at) == '=' || scan_byte(scan, at) == ':') return false;
    at += scan_byte(scan, at) == ' ';
    out->tight = sign == '=' && at == name_end + 1;
    at += scan_byte(scan, at) == '\\';
    if (scan_byte(scan, at) == '"' || scan_byte(scan, at) == '\'') out->quote = scan->text[at++];
    out->start = at;
    return true;
}

static size_t value_end(const hippo_scan *scan, const assignment *value, bool in_query, unsigned *classes) {
    size_t at = value->start;
    for (unsigned char c; (c = scan_byte(scan, at)) >= ' ' && at - value->start < VALUE_MAX; at++) {
        if (value->quote ? c == value->quote : strchr(" \"'<>", c) || (in_query && c == '&')) break;
        *classes |= hippo_char_class[c];
    }
    while (at > value->start && strchr(value->quote ? "\\" : ".,;:)}]\\", scan->text[at - 1])) at--;
    return at;
}

/* A mask, a reference to a secret, a constant, or the code after a string that only ends in a name. */
static bool is_no_value(const hippo_scan *scan, size_t at) {
    static const char constants[][6] = {"none", "null", "true", "false"};
    for (size_t i = 0; i < sizeof constants / sizeof *constants; i++)
        if (scan_has(scan, at, constants[i]) && strchr(" ,;)&\r\n", scan_byte(scan, at + strlen(constants[i]))))
            return true;
    return strchr("[*{<, ", scan_byte(scan, at)) || scan_has(scan, at, "${");
}

size_t hippo_scan_labelled(hippo_scan *scan, size_t start, size_t end) {
    size_t next = 0;
    if (scan->text[start] == 'B' && ((next = scan_scheme(scan, start, end)) || (next = scan_private_key(scan, start))))
        return next;
    assignment value;
    if (start < scan->token_end || !read_assignment(scan, end, &value)) return 0;
    name_kind kind = kind_of_name(scan, start, end);
    bool in_query = scan_byte(scan, start - 1) == '?' || scan_byte(scan, start - 1) == '&';
    if (kind == NAME_NONE || (kind == NAME_KEY && !in_query)) return 0;
    if (is_no_value(scan, value.start)) return 0;

    unsigned classes = 0;
    size_t last = value_end(scan, &value, in_query || kind != NAME_PASSWORD, &classes);
    size_t length = last - value.start;
    bool call = !value.quote && memchr(scan->text + value.start, '(', length);
    bool secret;
    if (kind == NAME_KEY)
        secret = length >= 12 && looks_random(classes);
    else if (value.quote || in_query)
        secret = length >= 4;
    else if (value.tight)
        secret = length >= 4 && !call;
    else
        secret = (classes & HIPPO_CH_DIGIT) && !call && length >= (kind == NAME_PASSWORD ? 4U : 8U);
    if (secret) return hippo_scan_found(scan, value.start, last, HIPPO_PII_SECRET);
    if (length > 64) scan->token_end = last;
    return 0;
}

/* Other languages join a name to its value in ways of their own, so this starts from a word with a digit in it, and
 * looks back for the name. */
size_t hippo_scan_foreign_password(hippo_scan *scan, size_t start, unsigned classes) {
    static const char *const links[] = {" ist", " lautet", " est", " es", " é", " è",
                                        " is",  "は",      "是",   "为",  "為", "는"};
    enum { HEAD_MAX = 24 };
    size_t first = start;
    for (unsigned char c; start - first < HEAD_MAX && (c = scan_byte(scan, first - 1)) > ' ' && c < 0x7F; first--) {
        if (c == ':' || c == '=' || c == '"' || c == '\'') break;
        classes |= hippo_char_class[c];
    }
    assignment value = {.start = first};
    size_t at = first;
    if (scan_byte(scan, at - 1) == '"' || scan_byte(scan, at - 1) == '\'') value.quote = scan->text[--at];
    at -= scan_byte(scan, at - 1) == ' ';
    unsigned char sign = scan_byte(scan, at - 1);
    bool linked = sign == ':' || sign == '=';
    if (!at || !(linked || sign >= 0x80 || sign == 't' || sign == 's' || classes & HIPPO_CH_LETTER)) return 0;
    if (linked) at -= 1 + (scan_byte(scan, at - 2) == ' ');
    if (scan_is(scan, at - 1, HIPPO_CH_DIGIT)) return 0;
    for (size_t i = 0; i < sizeof links / sizeof *links; i++) {
        if (!scan_ends_with(scan, at, links[i])) continue;
        at -= strlen(links[i]);
        linked = true;
        break;
    }
    if (!(linked || classes & HIPPO_CH_LETTER) || !ends_foreign_name(scan, at) || is_no_value(scan, first)) return 0;
    size_t last = value_end(scan, &value, false, &classes);
    for (size_t i = first; !value.quote && i < last; i++) /* some scripts go on without a space */
        if (scan->text[i] >= 0xE0) last = i - (i > first && strchr(",.;", scan->text[i - 1]));
    return last - first >= 4 ? hippo_scan_found(scan, first, last, HIPPO_PII_SECRET) : 0;
}

bool hippo_names_secret(const char *name, size_t length) {
    hippo_scan scan = {.text = (const unsigned char *)name, .length = length};
    name_kind kind = length >= 3 ? kind_of_name(&scan, 0, length) : NAME_NONE;
    return kind == NAME_PASSWORD || kind == NAME_SECRET;
}

bool hippo_may_be_secret(const char *value, size_t length) {
    hippo_scan scan = {.text = (const unsigned char *)value, .length = length};
    return length >= 4 && !is_no_value(&scan, 0);
}
