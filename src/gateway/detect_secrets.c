/* Credentials: tokens that their issuer marks with a prefix, and values that follow a telling name. */
#include "gateway/scan.h"

#include <string.h>
#include <strings.h>

enum { VALUE_MAX = 4096, GAP_MAX = 40 };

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

/* The credentials in "Authorization: Token abc123", and all of a "Cookie: a=b; c=d". */
static size_t scan_header(hippo_scan *scan, size_t start, size_t end) {
    bool is_cookie = end - start == 6 && scan_has(scan, start, "cookie: ");
    if (!is_cookie && !(end - start == 13 && scan_has(scan, start, "authorization: "))) return 0;
    size_t first = end + 2, word_end = scan_skip(scan, first, HIPPO_CH_WORD), last;
    if (is_cookie ? scan_byte(scan, word_end) != '=' : scan_has(scan, first, "b")) return 0; /* Basic and Bearer */
    if (!is_cookie && scan_byte(scan, word_end) == ' ') first = word_end + 1;
    unsigned classes = 0;
    for (last = first; last - first < VALUE_MAX && scan_byte(scan, last) >= ' '; last++) {
        if (strchr(is_cookie ? "\"'\\<" : " \"'\\<$,", scan->text[last])) break;
        classes |= hippo_char_class[scan->text[last]];
    }
    return last - first >= 12 && classes & HIPPO_CH_DIGIT ? hippo_scan_found(scan, first, last, HIPPO_PII_SECRET) : 0;
}

/* The rest of a line that starts with "/unlock ": a safety key, which may be meant for a sub-agent. */
static size_t scan_unlock(hippo_scan *scan, size_t start) {
    if (scan_byte(scan, start - 2) >= ' ' || !scan_has(scan, start - 1, "/unlock ")) return 0;
    size_t first = start + 7, last = first;
    while (last - first < VALUE_MAX && scan_byte(scan, last) >= ' ') last++;
    return last > first && scan->text[first] != '<' ? hippo_scan_found(scan, first, last, HIPPO_PII_SECRET) : 0;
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
        "hasło",    "haslo",         "heslo",        "şifre",        "şifrem",     "Şifrem",      "Şifre",
        "sifre",    "parola",        "parolam",      "kata sandi",   "mật khẩu",   "ароль",       "パスワード",
        "暗証番号", "密码",          "密碼",         "비밀번호",     "المرور",     "كلمة السر",   "पासवर्ड",
        "รหัสผ่าน",   "סיסמה",
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (scan_ends_with(scan, end, names[i])) return true;
    return false;
}

/* DB_PASS, dbPwd and the like, but not "bypass", nor the shell's PWD=/home. */
static bool names_short_password(const hippo_scan *scan, size_t start, size_t end) {
    if (scan_ends_with(scan, end, "pwd")) return scan_byte(scan, end + 1) != '/';
    if (end - start < 4 || !scan_ends_with(scan, end, "pass")) return false;
    if (end - start == 4) { /* a key or a parameter, and not "the first pass: 12ms" */
        size_t at = start;
        while (start - at < GAP_MAX && scan_byte(scan, at - 1) == ' ') at--;
        return scan_byte(scan, end) == '=' || !(scan_is(scan, at - 1, HIPPO_CH_WORD) || scan_byte(scan, at - 1) == '-');
    }
    static const char owners[][12] = {"requirepass", "dbpass",   "smtppass", "mailpass", "ftppass",  "sshpass",
                                      "userpass",    "rootpass", "authpass", "wifipass", "adminpass"};
    for (size_t i = 0; i < sizeof owners / sizeof *owners; i++)
        if (suffix_at(scan, start, end, owners[i]) != SIZE_MAX) return true;
    return scan->text[end - 5] == '_' && scan->text[end - 1] == 'S';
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
    if (names_short_password(scan, start, end)) return NAME_PASSWORD;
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
    unsigned char quote; /* that closes the value, or 0 */
    bool tight;          /* name=value, as in a query or an environment */
    bool is_escaped;     /* its quotes are, as in a text that was never decoded */
    bool loose;          /* no sign joins it to its name, so only its own look can tell that it is a password */
} assignment;

static size_t skip_any(const hippo_scan *scan, size_t at, const char *bytes) {
    size_t limit = at + GAP_MAX;
    while (at < limit && scan_byte(scan, at) && strchr(bytes, scan->text[at])) at++;
    return at;
}

static bool open_value(const hippo_scan *scan, size_t at, assignment *out) {
    at += out->is_escaped = scan_byte(scan, at) == '\\';
    at += scan_has(scan, at, "n'") || scan_has(scan, at, "e'") ? scan_is(scan, at, HIPPO_CH_UPPER) : 0; /* SQL's N'x' */
    unsigned char c = scan_byte(scan, at);
    if (c == '"' || c == '\'' || c == '`') {
        out->quote = c;
        at += scan_byte(scan, at + 1) == c && scan_byte(scan, at + 2) == c ? 3 : 1;
    }
    out->start = at;
    return true;
}

/* The end of "is" or the colon in "password for the guest wifi is", or 0. */
static size_t skip_purpose(const hippo_scan *scan, size_t at) {
    if (!scan_has(scan, at, " for ")) return 0;
    at += 4;
    for (int words = 0; words < 4 && scan_byte(scan, at) == ' '; words++) {
        at = scan_skip(scan, at + 1, HIPPO_CH_WORD);
        if (scan_has(scan, at, " is ")) return at + 3;
        if (scan_has(scan, at, ": ")) return at + 1;
    }
    return 0;
}

/* In SQL a quoted word is the password after PASSWORD, PASSWORD( and PASSWORD FOR user =. After IDENTIFIED BY, which
 * may have WITH and a method in between, so is a bare one. */
static bool read_statement(const hippo_scan *scan, size_t start, size_t end, assignment *out) {
    *out = (assignment){0};
    size_t at = skip_any(scan, end, " ");
    bool is_upper = scan_is(scan, end - 1, HIPPO_CH_UPPER);
    if (end - start == 10 && scan_has(scan, start, "identified")) {
        if (scan_has(scan, at, "with "))
            at = skip_any(scan, scan_skip(scan, skip_any(scan, at + 4, " '"), HIPPO_CH_WORD), " '");
        else if (!scan_has(scan, at, "by "))
            return false;
        if ((!scan_has(scan, at, "by ") && !scan_has(scan, at, "as ")) || scan_has(scan, at + 2, " password "))
            return false;
        if (scan_has(scan, at + 2, " random password")) return false;
        open_value(scan, skip_any(scan, at + 2, " "), out);
        if (is_upper) return true;
        for (size_t back = start; back && start - back < 80; back--) /* and not "it is identified by 'id'" */
            if (scan_has(scan, back - 1, "user ") || scan_has(scan, back - 1, "grant ")) return out->quote != 0;
        return false;
    }
    if (end - start < 8 || !scan_ends_with(scan, end, "password")) return false;
    if (scan_has(scan, at, "for ") && scan_ends_with(scan, start, "set ")) {
        while (at - end < 80 && scan_byte(scan, at) >= ' ' && scan->text[at] != '=') at++;
        at = skip_any(scan, at, "= ");
    } else if (is_upper && scan_byte(scan, at) == '(') {
        at++;
    } else if (at == end) {
        return false;
    }
    open_value(scan, at, out);
    return out->quote && (is_upper || out->quote == '\'') && scan_byte(scan, out->start) != ')';
}

/* define('PASSWORD', 'x'), "password x" and "changed my password to x". */
static bool read_loose(const hippo_scan *scan, size_t at, bool is_quoted, assignment *out) {
    size_t link = skip_purpose(scan, at);
    if (link)
        at = link;
    else if (scan_has(scan, at, " to ") || scan_has(scan, at, " è "))
        at += 3;
    else if (is_quoted && scan_byte(scan, at) == ',')
        at++;
    else if (is_quoted || !strchr(" \t", scan_byte(scan, at)))
        return false;
    out->loose = true;
    return open_value(scan, skip_any(scan, at, " \t"), out) && (!is_quoted || out->quote);
}

/* Finds the value of the name in [start, end), in the syntax of a configuration file, of code or of a sentence. */
static bool read_assignment(const hippo_scan *scan, size_t start, size_t end, assignment *out) {
    *out = (assignment){0};
    if (scan_byte(scan, end) == '>') { /* an element of XML, but not its closing tag */
        size_t tag = start;
        while (start - tag < GAP_MAX && (scan_is(scan, tag - 1, HIPPO_CH_WORD) || scan_byte(scan, tag - 1) == '-' ||
                                         scan_byte(scan, tag - 1) == ':'))
            tag--;
        *out = (assignment){.start = end + 1, .quote = '<'};
        const unsigned char *close = memchr(scan->text + end, '<', scan->length - end < 256 ? scan->length - end : 256);
        return scan_byte(scan, tag - 1) == '<' && close && scan_byte(scan, (size_t)(close - scan->text) + 1) == '/';
    }
    size_t at = end + (scan_byte(scan, end) == '\\');
    bool is_quoted = scan_byte(scan, at) == '"' || scan_byte(scan, at) == '\'';
    at += is_quoted ? 1 : scan_has(scan, at, "**") ? 2 : 0;
    size_t paired = skip_any(scan, at, " \r\n"); /* key="Password" value="x", and the same on two lines of YAML */
    if (paired > at && (scan_has(scan, paired, "value=") || scan_has(scan, paired, "value:"))) at = paired + 5;
    if (scan_has(scan, at, " is ") || scan_has(scan, at, " is:"))
        return open_value(scan, skip_any(scan, at + 4, " "), out);
    size_t sign = skip_any(scan, at, " \t");
    if (scan_byte(scan, sign) != '=' && scan_byte(scan, sign) != ':') return read_loose(scan, at, is_quoted, out);
    at = sign + 1;
    if (scan_byte(scan, at) == '=' || scan_byte(scan, at) == ':') return false;
    at += scan_has(scan, sign, "=>") ? 1 : scan_has(scan, at, "** ") ? 2 : 0;
    at = skip_any(scan, at, " \t");
    out->tight = scan->text[sign] == '=' && at == end + 1;
    if (scan_byte(scan, at) == '>' || scan_byte(scan, at) == '|') { /* a block of YAML */
        size_t line_end = skip_any(scan, at + 1, "+-\r");
        if (scan_byte(scan, line_end) == '\n') at = skip_any(scan, line_end + 1, " ");
    }
    return open_value(scan, at, out);
}

/* Without a sign before it, a word is a password only if it has letters of both cases and a digit, or is in quotes. */
static bool passes_alone(const hippo_scan *scan, const assignment *value, size_t length, unsigned classes) {
    if (length < 8 || !(classes & HIPPO_CH_DIGIT) || !(classes & HIPPO_CH_LOWER)) return false;
    if (memchr(scan->text + value->start, '/', length) || memchr(scan->text + value->start, '.', length)) return false;
    return value->quote || classes & HIPPO_CH_UPPER;
}

static size_t value_end(const hippo_scan *scan, const assignment *value, bool in_query, unsigned *classes) {
    size_t at = value->start;
    for (unsigned char c; (c = scan_byte(scan, at)) >= ' ' && at - value->start < VALUE_MAX; at++) {
        bool is_quote_next = value->quote && value->quote != '<' && scan_byte(scan, at + 1) == value->quote;
        bool is_doubled = c == '\'' && scan_byte(scan, at + 2) != '\'' && scan_byte(scan, at + 2) > ' ';
        if (is_quote_next &&
            (is_doubled || (c == '\\' && !value->is_escaped && scan_is(scan, at + 2, HIPPO_CH_ALNUM)))) {
            at++; /* a quote within the value */
            continue;
        }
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
    bool is_format = scan_has(scan, at, "%(") || (scan_has(scan, at, "%s") && !scan_is(scan, at + 2, HIPPO_CH_WORD));
    return strchr("[*{<, ", scan_byte(scan, at)) || scan_has(scan, at, "${") || is_format;
}

/* Whether the value in [start, end) only refers to the secret whose name is in [name, name_end): "Password" as its
 * label, $DB_PASSWORD, @token, tokens[0], or self.token and api_key as arguments. */
static bool is_reference(const hippo_scan *scan, size_t name, size_t name_end, const assignment *value, size_t end) {
    size_t start = value->start, last_word = start + (strchr("$@:", scan->text[start]) != NULL), at;
    bool has_sigil = last_word > start;
    while ((at = scan_skip(scan, last_word, HIPPO_CH_LETTER | HIPPO_CH_UNDERSCORE)) < end && scan->text[at] == '.')
        last_word = at + 1;
    if (at == last_word) return false;
    if (at < end) return !value->quote && scan->text[at] == '[' && scan_byte(scan, end) == ']';
    const char *word = (const char *)scan->text + last_word;
    size_t length = end - last_word;
    if (length == name_end - name && strncasecmp(word, (const char *)scan->text + name, length) == 0) return true;
    if (has_sigil) return scan->text[start] == '$' && value->quote != '\'' && hippo_names_secret(word, length);
    bool is_argument = !value->quote && (scan_byte(scan, end) == ',' || scan_byte(scan, end) == ')');
    return is_argument && (last_word > start || memchr(word, '_', length)) && hippo_names_secret(word, length);
}

bool hippo_is_quantity(const char *name, size_t name_length, const char *value, size_t length) {
    static const char names[][14] = {
        "num_pass",    "n_pass",      "nb_pass",      "count_pass", "total_pass", "tests_pass", "cases_pass",
        "checks_pass", "pct_pass",    "percent_pass", "low_pass",   "high_pass",  "band_pass",  "num_token",
        "n_token",     "total_token", "max_token",    "min_token",  "per_token",
    };
    hippo_scan words = {.text = (const unsigned char *)name, .length = name_length};
    hippo_scan number = {.text = (const unsigned char *)value, .length = length};
    size_t end = scan_skip(&number, 0, HIPPO_CH_DIGIT);
    if (end && scan_byte(&number, end) == '.') end = scan_skip(&number, end + 1, HIPPO_CH_DIGIT);
    if (end != length || length > 9) return false;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (!scan_ends_with(&words, name_length, names[i])) continue;
        if (!scan_is(&words, name_length - strlen(names[i]) - 1, HIPPO_CH_ALNUM)) return true;
    }
    return false;
}

/* "PASS: test_login" and "pass=120 fail=0". */
static bool is_test_result(const hippo_scan *scan, size_t name, size_t name_end, size_t start, size_t end) {
    if (!scan_ends_with(scan, name_end, "pass")) return false;
    if (scan->text[name] == 'P' && scan_has(scan, name_end, ": test")) return scan->text[name_end - 1] == 'S';
    if (scan_skip(scan, start, HIPPO_CH_DIGIT) < end) return false;
    for (size_t at = name > GAP_MAX ? name - GAP_MAX : 0; at < end + GAP_MAX; at++)
        if (scan_has(scan, at, "fail") && strchr("=:", scan_byte(scan, at + 4))) return true;
    return false;
}

/* Whether a name and a word of letters are a whole line, as in a configuration file, and the word is no type, no state
 * and no variable named for a secret. */
static bool is_setting(const hippo_scan *scan, size_t name, size_t start, size_t end) {
    static const char words[][10] = {"required",  "optional", "string", "hidden",    "missing",  "invalid", "incorrect",
                                     "changed",   "expired",  "empty",  "unknown",   "disabled", "enabled", "redacted",
                                     "undefined", "boolean",  "number", "unchanged", "default",  "example"};
    size_t first = name;
    while (name - first < GAP_MAX && (scan_is(scan, first - 1, HIPPO_CH_WORD) || scan_byte(scan, first - 1) == '-'))
        first--;
    while (name - first < GAP_MAX && scan_byte(scan, first - 1) == ' ') first--;
    if (scan_byte(scan, first - 1) >= ' ' || scan_byte(scan, end) >= ' ' || end - start < 6) return false;
    if (scan_skip(scan, start, HIPPO_CH_LETTER) != end ||
        hippo_names_secret((const char *)scan->text + start, end - start))
        return false;
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (scan_ends_with(scan, end, words[i])) return false;
    return !scan_ends_with(scan, end, "str");
}

size_t hippo_scan_labelled(hippo_scan *scan, size_t start, size_t end) {
    size_t next = 0;
    if (scan->text[start] == 'B' && ((next = scan_scheme(scan, start, end)) || (next = scan_private_key(scan, start))))
        return next;
    if (scan_byte(scan, start - 1) == '/' && (next = scan_unlock(scan, start))) return next;
    if (scan_byte(scan, end) == ':' && (next = scan_header(scan, start, end))) return next;
    assignment value;
    unsigned classes = 0;
    if (start < scan->token_end) return 0;
    if (end - start >= 8 && read_statement(scan, start, end, &value) && !is_no_value(scan, value.start)) {
        size_t last = value_end(scan, &value, false, &classes);
        if (last > value.start && (classes & HIPPO_CH_ALNUM))
            return hippo_scan_found(scan, value.start, last, HIPPO_PII_SECRET);
    }
    if (!read_assignment(scan, start, end, &value)) return 0;
    if (value.loose && !strchr("dDsS", scan->text[end - 1])) return 0;
    name_kind kind = kind_of_name(scan, start, end);
    if (value.loose && kind != NAME_PASSWORD) return 0;
    bool in_query = scan_byte(scan, start - 1) == '?' || scan_byte(scan, start - 1) == '&';
    if (kind == NAME_NONE || (kind == NAME_KEY && !in_query)) return 0;
    if (is_no_value(scan, value.start)) return 0;

    size_t last = value_end(scan, &value, in_query || kind != NAME_PASSWORD, &classes);
    size_t length = last - value.start;
    bool call = !value.quote && memchr(scan->text + value.start, '(', length);
    bool secret;
    if (kind == NAME_KEY)
        secret = length >= 12 && looks_random(classes);
    else if (value.loose)
        secret = !call && passes_alone(scan, &value, length, classes);
    else if (value.quote || in_query)
        secret = length >= 4;
    else if (value.tight)
        secret = length >= 4 && !call;
    else
        secret = !call && length >= (kind == NAME_PASSWORD ? 4U : 8U) &&
                 (classes & HIPPO_CH_DIGIT || is_setting(scan, start, value.start, last));
    const char *text = (const char *)scan->text;
    secret = secret && !hippo_is_quantity(text + start, end - start, text + value.start, length);
    if (secret && !is_reference(scan, start, end, &value, last) && !is_test_result(scan, start, end, value.start, last))
        return hippo_scan_found(scan, value.start, last, HIPPO_PII_SECRET);
    if (length > 64) scan->token_end = last;
    return 0;
}

/* Other languages join a name to its value in ways of their own, so this starts from a word with a digit in it, and
 * looks back for the name. */
size_t hippo_scan_foreign_password(hippo_scan *scan, size_t start, unsigned classes) {
    static const char *const links[] = {" ist",  " lautet", " est", " es", " é", " è", " is", " to",
                                        " saya", " هي",     "は",   "是",  "为", "為", "는"};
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
