#include "memory/retrieval/analysis.h"

#include "base/map.h"
#include "base/text.h"
#include "memory/retrieval/english.h"

#include <libstemmer.h>
#include <stdlib.h>
#include <utf8proc.h>

enum {
    CACHE_SLOTS = 8192,
    STEMMED_BYTES = 22, /* a longer word is an identifier, and is kept as it is */
    TERM_BYTES = 128,
    EXPANSION = 24, /* more than any character decomposes into */
};

typedef struct {
    char word[STEMMED_BYTES], stem[STEMMED_BYTES];
    uint8_t word_len, stem_len;
    bool stop : 1, first_person : 1, tells_time : 1;
} cached_stem;

struct hippo_analyzer {
    struct sb_stemmer *stemmer;
    hippo_buf folded, points;
    hippo_on_term on_term;
    void *data;
    bool failed;
    hippo_english english;
    cached_stem cache[CACHE_SLOTS];
};

typedef enum { SEPARATOR, LETTER, IDEOGRAPH, UNSPACED } character_class;

hippo_analyzer *hippo_analyzer_new(void) {
    hippo_analyzer *analyzer = calloc(1, sizeof *analyzer);
    if (!analyzer) return NULL;
    hippo_english_init(&analyzer->english);
    analyzer->stemmer = sb_stemmer_new("english", NULL);
    if (analyzer->stemmer) return analyzer;
    free(analyzer);
    return NULL;
}

void hippo_analyzer_free(hippo_analyzer *analyzer) {
    if (!analyzer) return;
    sb_stemmer_delete(analyzer->stemmer);
    hippo_buf_free(&analyzer->folded);
    hippo_buf_free(&analyzer->points);
    free(analyzer);
}

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(char c) {
    return c >= 'a' && c <= 'z';
}

static char to_lower(char c) {
    return (char)(is_upper(c) ? c - 'A' + 'a' : c);
}

static bool is_ascii(char c) {
    return (unsigned char)c < 0x80;
}

/* Reads one character; a bad byte is a space. */
static const char *read_point(const char *at, const char *end, int32_t *point) {
    utf8proc_ssize_t len = utf8proc_iterate((const uint8_t *)at, end - at, point);
    if (len > 0) return at + len;
    *point = ' ';
    return at + 1;
}

static character_class classify_point(int32_t point) {
    if ((point >= 0x3400 && point <= 0x9FFF) || (point >= 0x20000 && point <= 0x323AF)) return IDEOGRAPH;
    utf8proc_category_t category = utf8proc_category(point);
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_NO) return SEPARATOR;
    bool kana = point >= 0x3005 && point <= 0x30FF;
    bool hangul = point >= 0xAC00 && point <= 0xD7A3;
    bool south_east_asian = (point >= 0x0E00 && point <= 0x0EFF) || (point >= 0x1000 && point <= 0x109F) ||
                            (point >= 0x1780 && point <= 0x17FF);
    return kana || hangul || south_east_asian ? UNSPACED : LETTER;
}

/* The class of the character at `at`, and in *next where it ends. */
static inline character_class classify(const char *at, const char *end, const char **next) {
    if (is_ascii(*at)) {
        *next = at + 1;
        return is_lower(*at) || is_upper(*at) || (*at >= '0' && *at <= '9') ? LETTER : SEPARATOR;
    }
    int32_t point;
    *next = read_point(at, end, &point);
    return classify_point(point);
}

/* Appends `text` in NFKC with its case folded. `points` is scratch space. */
static void normalize(hippo_buf *out, hippo_buf *points, hippo_str text, bool keep_accents) {
    const utf8proc_option_t options = UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE;
    hippo_buf_clear(points);
    for (const char *at = text.data, *end = at + text.len; at < end;) {
        int32_t point, parts[EXPANSION];
        at = read_point(at, end, &point);
        if (point == 0x2019) point = '\'';
        utf8proc_ssize_t count = utf8proc_decompose_char(point, parts, EXPANSION, options, NULL);
        for (utf8proc_ssize_t i = 0; i < count && i < EXPANSION; i++) {
            if (keep_accents || parts[i] < 0x300 || parts[i] > 0x36F) hippo_buf_add(points, &parts[i], sizeof point);
        }
    }
    if (!hippo_buf_reserve(points, 1) || points->failed) {
        out->failed = true;
        return;
    }
    utf8proc_ssize_t count = (utf8proc_ssize_t)(points->len / sizeof(int32_t));
    utf8proc_ssize_t len = utf8proc_reencode((int32_t *)(void *)points->data, count, options);
    if (len > 0) hippo_buf_add(out, points->data, (size_t)len);
}

static const char *skip_bytes(const char *at, const char *end, bool ascii) {
    while (at < end && is_ascii(*at) == ascii) at++;
    return at;
}

/* Folds all but ASCII, whose case still marks the parts of a word. */
static hippo_str fold_text(hippo_analyzer *analyzer, hippo_str text) {
    const char *at = text.data, *end = at + text.len;
    if (skip_bytes(at, end, true) == end) return text;
    hippo_buf_clear(&analyzer->folded);
    while (at < end) {
        const char *other = skip_bytes(at, end, true);
        hippo_buf_add(&analyzer->folded, at, (size_t)(other - at));
        if (other == end) break;
        /* The letters around it are folded too, or CAFÉS would seem to change its case. */
        for (at = other; at < end && (!is_ascii(*at) || is_upper(*at) || is_lower(*at));) at++;
        while (!analyzer->folded.failed && analyzer->folded.len && other > text.data && is_upper(other[-1])) {
            other--;
            analyzer->folded.len--;
        }
        normalize(&analyzer->folded, &analyzer->points, (hippo_str){other, (size_t)(at - other)}, false);
    }
    analyzer->failed = analyzer->folded.failed;
    return hippo_buf_str(&analyzer->folded);
}

static bool fill_slot(hippo_analyzer *analyzer, cached_stem *slot, hippo_str word) {
    hippo_str stem = word;
    hippo_english_word known = hippo_english_look_up(&analyzer->english, word);
    if (!known.stop) {
        hippo_str base = known.base;
        stem.data = (const char *)sb_stemmer_stem(analyzer->stemmer, (const sb_symbol *)base.data, (int)base.len);
        if (!stem.data) return false;
        stem.len = (size_t)sb_stemmer_length(analyzer->stemmer);
        if (stem.len > STEMMED_BYTES) stem = word;
    }
    *slot = (cached_stem){.word_len = (uint8_t)word.len,
                          .stem_len = (uint8_t)stem.len,
                          .stop = known.stop,
                          .first_person = known.first_person,
                          .tells_time = known.tells_time};
    memcpy(slot->word, word.data, word.len);
    memcpy(slot->stem, stem.data, stem.len);
    return true;
}

static void report_word(hippo_analyzer *analyzer, const char *start, const char *end) {
    char lower[TERM_BYTES];
    hippo_str word = {lower, (size_t)(end - start)};
    if (word.len > TERM_BYTES) word.len = hippo_utf8_prefix((hippo_str){start, word.len}, TERM_BYTES);
    for (size_t i = 0; i < word.len; i++) lower[i] = to_lower(start[i]);
    hippo_term term = {.text = word};
    if (word.len <= STEMMED_BYTES) {
        cached_stem *slot = &analyzer->cache[hippo_hash(word, 0) % CACHE_SLOTS];
        if (!hippo_str_equal(word, (hippo_str){slot->word, slot->word_len}) && !fill_slot(analyzer, slot, word)) {
            analyzer->failed = true;
            return;
        }
        term = (hippo_term){{slot->stem, slot->stem_len}, slot->stop, slot->first_person, slot->tells_time};
    }
    analyzer->on_term(analyzer->data, term);
}

static void report_with_parts(hippo_analyzer *analyzer, const char *start, const char *end) {
    const char *part = start;
    for (const char *at = start + 1; at < end; at++) {
        if (!is_upper(*at)) continue;
        /* HTTPServer has two parts, and URLs has one. */
        bool after_acronym = is_upper(at[-1]) && end - at > 2 && is_lower(at[1]) && is_lower(at[2]);
        if (!is_lower(at[-1]) && !after_acronym) continue;
        report_word(analyzer, part, at);
        part = at;
    }
    if (part != start) report_word(analyzer, part, end);
    report_word(analyzer, start, end);
}

static const char *skip_letters(const char *at, const char *end) {
    for (const char *next; at < end && classify(at, end, &next) == LETTER;) at = next;
    return at;
}

static const char *read_word(hippo_analyzer *analyzer, const char *start, const char *end) {
    const char *at = skip_letters(start, end);
    if (at - start == 1) { /* C++, F# */
        const char *marks = at;
        while (marks < end && marks - at < 2 && (*marks == '+' || *marks == '#')) marks++;
        if (skip_letters(marks, end) == marks) at = marks;
    }
    const char *after = at < end && *at == '\'' ? skip_letters(at + 1, end) : at;
    if (after - at < 2 || after - at > 3) after = at; /* what follows the apostrophe is not a clitic */
    bool negated = after - at == 2 && to_lower(at[1]) == 't';
    if (negated) {
        analyzer->on_term(analyzer->data, (hippo_term){HIPPO_STR("not"), .stop = true});
    } else {
        report_with_parts(analyzer, start, at);
    }
    return after;
}

static void report_characters(hippo_analyzer *analyzer, const char *start, const char *end) {
    analyzer->on_term(analyzer->data, (hippo_term){.text = {start, (size_t)(end - start)}});
}

/* Gives each pair of neighbours, and each character that can be a word alone. */
static const char *read_unspaced(hippo_analyzer *analyzer, const char *start, const char *end) {
    const char *previous = NULL, *at = start;
    character_class last = UNSPACED;
    for (const char *next; at < end; previous = at, at = next) {
        character_class class = classify(at, end, &next);
        if (class != IDEOGRAPH && class != UNSPACED) break;
        last = class;
        if (previous) report_characters(analyzer, previous, next);
        if (class == IDEOGRAPH) report_characters(analyzer, at, next);
    }
    if (previous == start && last == UNSPACED) report_characters(analyzer, start, at);
    return at;
}

bool hippo_analyze(hippo_analyzer *analyzer, hippo_str text, hippo_on_term on_term, void *data) {
    if (text.len == 0) return true;
    analyzer->on_term = on_term;
    analyzer->data = data;
    analyzer->failed = false;
    text = fold_text(analyzer, text);
    for (const char *at = text.data, *end = at + text.len, *next; at < end; at = next) {
        character_class class = classify(at, end, &next);
        if (class == LETTER) {
            next = read_word(analyzer, at, end);
        } else if (class != SEPARATOR) {
            next = read_unspaced(analyzer, at, end);
        }
    }
    return !analyzer->failed;
}

void hippo_fold_name(hippo_buf *out, hippo_str name) {
    if (name.len == 0) return;
    size_t start = out->len;
    if (skip_bytes(name.data, name.data + name.len, true) == name.data + name.len) {
        hippo_buf_add(out, name.data, name.len);
    } else {
        hippo_buf points = {0};
        normalize(out, &points, name, true);
        hippo_buf_free(&points);
    }
    size_t kept = start;
    for (size_t i = start; i < out->len; i++) {
        if ((unsigned char)out->data[i] > ' ') {
            out->data[kept++] = to_lower(out->data[i]);
        } else if (kept > start && out->data[kept - 1] != ' ') {
            out->data[kept++] = ' ';
        }
    }
    out->len = kept > start && out->data[kept - 1] == ' ' ? kept - 1 : kept;
}

/* Whether the characters on both sides of `at` belong to one word. */
static bool inside_word(hippo_str text, const char *at) {
    const char *end = text.data + text.len, *next;
    if (at == text.data || at == end) return false;
    const char *before = at - 1;
    while (before > text.data && ((unsigned char)*before & 0xC0) == 0x80) before--;
    return classify(before, end, &next) == LETTER && classify(at, end, &next) == LETTER;
}

bool hippo_holds_phrase(hippo_str text, hippo_str phrase) {
    if (phrase.len == 0) return false;
    const char *end = text.data + text.len;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), phrase.data, phrase.len)); at++) {
        if (!inside_word(text, at) && !inside_word(text, at + phrase.len)) return true;
    }
    return false;
}
