/* E-mail addresses, IPv6 addresses and URLs. */
#include "gateway/scan.h"

#include <arpa/inet.h>
#include <string.h>
#include <utf8proc.h>

enum { LOCAL_MAX = 128, DOMAIN_MAX = 255, USERINFO_MAX = 256 };

/* The length of the accented, Greek or Cyrillic letter at `at`, or 0. Scripts that are written without spaces are
 * left out, since an address in them cannot be told from its sentence. */
static size_t letter_at(const hippo_scan *scan, size_t at) {
    if (scan_byte(scan, at) < 0xC3) return 0;
    utf8proc_int32_t code;
    utf8proc_ssize_t length = utf8proc_iterate(scan->text + at, (utf8proc_ssize_t)(scan->length - at), &code);
    if (length < 0 || code >= 0x2000) return 0;
    utf8proc_category_t category = utf8proc_category(code);
    bool letter = category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LU;
    return letter || category == UTF8PROC_CATEGORY_MN ? (size_t)length : 0;
}

static size_t local_start(const hippo_scan *scan, size_t at_sign) {
    size_t at = at_sign;
    while (at > scan->escape_end && at_sign - at < LOCAL_MAX) {
        unsigned char c = scan->text[at - 1];
        bool inner = (c == '\'' || c == '.') && scan_byte(scan, at - 2) != c && scan_byte(scan, at - 2) > ' ';
        if ((hippo_char_class[c] & HIPPO_CH_WORD) || c == '-' || c == '+' || inner || scan_has(scan, at - 1, "%2b"))
            at--;
        else if (letter_at(scan, at - 2) == 2)
            at -= 2;
        else if (letter_at(scan, at - 3) == 3)
            at -= 3;
        else
            break;
    }
    if (scan_byte(scan, at - 1) == '\\' && at + 1 < at_sign && strchr("nrt", scan->text[at])) at++;
    if (scan_byte(scan, at - 1) == '%' && at + 2 < at_sign) at += 2;
    while (at < at_sign && strchr(".'-+", scan->text[at])) at++;
    return at;
}

/* "logo@2x.png" is a file. */
static bool is_top_level(const hippo_scan *scan, size_t start, size_t end) {
    static const char files[][5] = {"png", "jpg", "jpeg", "gif", "svg", "webp", "js", "css", "json", "tgz"};
    if (end - start < 2) return false;
    for (size_t i = 0; i < sizeof files / sizeof *files; i++)
        if (end - start == strlen(files[i]) && scan_has(scan, start, files[i])) return false;
    return true;
}

/* The end of the longest domain with a plausible last label, or 0. */
static size_t domain_end(const hippo_scan *scan, size_t start) {
    size_t end = 0;
    for (size_t at = start; at - start < DOMAIN_MAX; at++) {
        size_t label = at;
        size_t letters = at;
        while (at - start < DOMAIN_MAX) {
            size_t step = scan_is(scan, at, HIPPO_CH_LETTER) ? 1 : letter_at(scan, at);
            if (step && letters == at) letters += step;
            if (!step && !scan_is(scan, at, HIPPO_CH_WORD) && scan_byte(scan, at) != '-') break;
            at += step ? step : 1;
        }
        if (at == label) break;
        if (label > start && scan_has(scan, label, "xn--"))
            end = at;
        else if (label > start && is_top_level(scan, label, letters))
            end = letters;
        if (scan_byte(scan, at) != '.') break;
    }
    return end;
}

size_t hippo_scan_email(hippo_scan *scan, size_t at_sign, size_t sign_length) {
    size_t end = domain_end(scan, at_sign + sign_length);
    if (!end) return 0;
    size_t start = local_start(scan, at_sign);
    if (start == at_sign) return 0;
    if (at_sign - start == 3 && scan_has(scan, start, "git") && scan_byte(scan, end) == ':') return end;
    return hippo_scan_found(scan, start, end, HIPPO_PII_EMAIL);
}

size_t hippo_scan_ipv6(hippo_scan *scan, size_t start) {
    char address[INET6_ADDRSTRLEN];
    size_t length = 0;
    unsigned colons = 0;
    bool digit = false;
    for (; length < sizeof address - 1; length++) {
        unsigned char c = scan_lower(scan_byte(scan, start + length));
        bool decimal = c >= '0' && c <= '9';
        if (!decimal && c != ':' && c != '.' && (c < 'a' || c > 'f')) break;
        address[length] = (char)c;
        colons += c == ':';
        digit |= decimal;
    }
    if (colons < 2 || !digit || scan_is(scan, start + length, HIPPO_CH_WORD)) return 0;
    /* Every address in use starts with a group of three or four digits, which times and fingerprints do not. */
    if (length < 6 || address[1] == ':' || address[2] == ':') return 0;
    while (address[length - 1] == '.' || (address[length - 1] == ':' && address[length - 2] != ':')) length--;
    address[length] = 0;
    struct in6_addr parsed;
    if (inet_pton(AF_INET6, address, &parsed) != 1 || (colons == 2 && address[3] == ':')) return 0;
    return hippo_scan_found(scan, start, start + length, HIPPO_PII_IP);
}

static bool ends_url(unsigned char c) {
    return c <= ' ' || strchr("\"<>\\`", c);
}

size_t hippo_scan_url(hippo_scan *scan, size_t start, size_t host) {
    size_t colon = 0;
    size_t at_sign = 0;
    for (size_t at = host; at - host < USERINFO_MAX && host != start; at++) {
        unsigned char c = scan_byte(scan, at);
        if (ends_url(c) || strchr("/?#", c)) break;
        if (c == ':' && !colon) colon = at;
        if (c == '@') at_sign = at;
    }
    if (colon && colon + 1 < at_sign) {
        if (memchr(scan->text + host, '@', colon - host) || scan->text[host] == '%') colon = host - 1;
        return hippo_scan_found(scan, colon + 1, at_sign, HIPPO_PII_SECRET) + 1;
    }
    if (!(scan->types & HIPPO_PII_BIT(HIPPO_PII_URL))) return 0;
    size_t end = host;
    while (!ends_url(scan_byte(scan, end))) end++;
    while (end > host && strchr(".,;:!?)]'", scan->text[end - 1])) end--;
    return end > host + 4 ? hippo_scan_found(scan, start, end, HIPPO_PII_URL) : 0;
}
