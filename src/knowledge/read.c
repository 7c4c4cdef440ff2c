#include "knowledge/read.h"

#include "base/text.h"
#include "net/dynamic.h"

#include <errno.h>
#include <iconv.h>
#include <pthread.h>
#include <stdio.h>
#include <uchardet/uchardet.h>

#define FUNCTIONS(X)                                                                                                   \
    X(uchardet_new) X(uchardet_handle_data) X(uchardet_data_end) X(uchardet_get_charset) X(uchardet_delete)

enum { SAMPLE_BYTES = 1 << 20, TELLING_LETTERS = 7 };

static const char WESTERN[] = "WINDOWS-1252";

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } uchardet;
static hippo_reader_library library = {.soname = "libuchardet.so.0",
                                       .package = "libuchardet0",
                                       .names = FUNCTIONS(HIPPO_DYNAMIC_NAME),
                                       .table = &uchardet};

hippo_status hippo_reader_library_open(hippo_reader_library *needed, hippo_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!needed->is_open && hippo_dynamic_open(needed->soname, needed->names, needed->table, NULL) == HIPPO_OK) {
        if (needed->prepare) needed->prepare();
        needed->is_open = true;
    }
    bool is_open = needed->is_open;
    pthread_mutex_unlock(&lock);
    if (is_open) return HIPPO_OK;
    return hippo_fail(error, HIPPO_UNSUPPORTED, "reading it needs %s: install the package %s", needed->soname,
                      needed->package);
}

static hippo_status convert(const char *charset, hippo_str bytes, hippo_buf *out, hippo_error *error) {
    iconv_t converter = iconv_open("UTF-8", charset);
    if (!*charset || (intptr_t)converter == -1) {
        if ((intptr_t)converter != -1) iconv_close(converter);
        return hippo_fail(error, HIPPO_INVALID, "it is not text in a known encoding: save it as UTF-8");
    }
    char *from = (char *)bytes.data;
    size_t left = bytes.len;
    bool is_sound = true;
    while (left && is_sound && hippo_buf_reserve(out, left + 16)) {
        char *to = out->data + out->len;
        size_t room = out->cap - out->len - 1;
        is_sound = iconv(converter, &from, &left, &to, &room) != (size_t)-1 || errno == E2BIG;
        out->len = (size_t)(to - out->data);
    }
    iconv_close(converter);
    is_sound = is_sound && hippo_utf8_valid(hippo_buf_str(out)); /* glibc passes code points beyond Unicode's last */
    return is_sound ? HIPPO_OK : hippo_fail(error, HIPPO_INVALID, "it is not valid %s: save it as UTF-8", charset);
}

/* How many different bytes of `text` mean something else in `charset` than in Windows-1252. */
static int count_differing(const char *charset, hippo_str text) {
    bool present[256] = {0};
    for (size_t i = 0; i < text.len; i++) present[(unsigned char)text.data[i]] = true;
    int count = 0;
    for (int value = 128; value < 256; value++) {
        if (!present[value]) continue;
        hippo_str byte = {&(char){(char)value}, 1};
        hippo_buf ours = {0}, western = {0};
        hippo_error ignored;
        convert(charset, byte, &ours, &ignored);
        convert(WESTERN, byte, &western, &ignored);
        count += ours.len != western.len || (ours.len && memcmp(ours.data, western.data, ours.len) != 0);
        hippo_buf_free(&ours);
        hippo_buf_free(&western);
    }
    return count;
}

static bool is_among(const char *charset, const char *spaced_names) {
    char spaced[40];
    snprintf(spaced, sizeof spaced, " %s ", charset);
    return strstr(spaced_names, spaced) != NULL;
}

/* Corrects uchardet's guess. It tells scripts apart well, but often takes Windows-1252 for another Latin encoding. So a
 * common Latin encoding is believed only if many of its own letters appear, and a rare one never. Returns NULL if the
 * encoding is unclear. */
static const char *settle_guess(const char *guess, hippo_str sample) {
    static const char USED[] = " WINDOWS-1250 ISO-8859-2 WINDOWS-1257 ";
    static const char RARE[] = " ISO-8859-3 ISO-8859-4 ISO-8859-10 ISO-8859-13 ISO-8859-16 IBM852 MAC-CENTRALEUROPE"
                               " VISCII WINDOWS-1258 ";
    if (is_among(guess, " ISO-8859-15 ") && memchr(sample.data, 0xA4, sample.len)) return guess; /* its euro sign */
    /* Windows has punctuation where these have only control codes. */
    if (is_among(guess, " ISO-8859-1 ISO-8859-15 ")) return WESTERN;
    if (is_among(guess, " ISO-8859-9 ")) return "WINDOWS-1254";
    bool is_used = is_among(guess, USED);
    if (!is_used && !is_among(guess, RARE)) return guess;
    int differing = count_differing(guess, sample);
    if (differing >= TELLING_LETTERS) return is_used ? guess : NULL;
    return is_used && differing ? NULL : WESTERN;
}

static hippo_status convert_detected(hippo_str bytes, hippo_buf *out, hippo_error *error) {
    hippo_status status = hippo_reader_library_open(&library, error);
    if (status != HIPPO_OK) return status;
    size_t first = hippo_ascii_skip(bytes, 0), from = first < SAMPLE_BYTES / 2 ? 0 : first - SAMPLE_BYTES / 2;
    uchardet_t detector = uchardet.uchardet_new();
    hippo_str sample = {bytes.data + from, bytes.len - from < SAMPLE_BYTES ? bytes.len - from : SAMPLE_BYTES};
    uchardet.uchardet_handle_data(detector, sample.data, sample.len);
    uchardet.uchardet_data_end(detector);
    const char *guess = uchardet.uchardet_get_charset(detector), *charset = settle_guess(guess, sample);
    status = charset ? convert(charset, bytes, out, error)
                     : hippo_fail(error, HIPPO_INVALID, "it could be in %s or %s: save it as UTF-8", WESTERN, guess);
    uchardet.uchardet_delete(detector);
    return status;
}

hippo_status hippo_decode_text(hippo_str bytes, hippo_buf *out, hippo_error *error) {
    if (hippo_utf8_valid(bytes)) {
        hippo_buf_add(out, bytes.data, bytes.len);
    } else {
        hippo_status status = convert_detected(bytes, out, error);
        if (status != HIPPO_OK) return status;
    }
    if (out->failed) return hippo_fail_no_memory(error);
    size_t kept = 0, nuls = 0;
    for (size_t at = out->len >= 3 && memcmp(out->data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0; at < out->len; at++) {
        char c = out->data[at];
        nuls += c == '\0';
        if (c == '\0') continue;
        if (c == '\r' && at + 1 < out->len && out->data[at + 1] == '\n') continue;
        out->data[kept++] = (char)(c == '\r' ? '\n' : c);
    }
    out->len = kept;
    if (nuls <= kept / 20) return HIPPO_OK; /* an export may pad a field with a few */
    return hippo_fail(error, HIPPO_INVALID, "it is not text in a known encoding: save it as UTF-8");
}

hippo_status hippo_read_document(const char *format, hippo_str bytes, hippo_buf *outline, hippo_error *error) {
    static const struct {
        const char *format;
        hippo_reader *read;
    } READERS[] = {{"text", hippo_read_text}, {"pages", hippo_read_pages}, {"markdown", hippo_read_markdown},
                   {"csv", hippo_read_csv},   {"html", hippo_read_html},   {"docx", hippo_read_docx}};
    hippo_reader *read = NULL;
    for (size_t i = 0; i < HIPPO_COUNT(READERS); i++) {
        if (strcmp(format, READERS[i].format) == 0) read = READERS[i].read;
    }
    if (!read) return hippo_fail(error, HIPPO_INVALID, "there is no reader for the format %s", format);
    if (bytes.len > HIPPO_MAX_DOCUMENT_BYTES) {
        return hippo_fail(error, HIPPO_TOO_LARGE, "it is larger than %d MiB", HIPPO_MAX_DOCUMENT_BYTES >> 20);
    }
    hippo_buf text = {0};
    hippo_outliner outliner = {0};
    hippo_status status = read == hippo_read_docx ? HIPPO_OK : hippo_decode_text(bytes, &text, error);
    if (status == HIPPO_OK) status = read(read == hippo_read_docx ? bytes : hippo_buf_str(&text), &outliner, error);
    hippo_buf_free(&text);
    hippo_outliner_finish(&outliner, outline);
    return status == HIPPO_OK && outline->failed ? hippo_fail_no_memory(error) : status;
}
