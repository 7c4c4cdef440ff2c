#include "memory/retrieval/analysis.h"

#include "base/map.h"
#include "base/text.h"

#include <libstemmer.h>
#include <stdlib.h>
#include <utf8proc.h>

enum {
    FIRST_CACHE_SLOTS = 512, /* each thread has an analyzer, and most see few words */
    MOST_CACHE_SLOTS = 8192,
    CACHED_BYTES = 22,
    STEMMED_BYTES = 64, /* a longer word is an identifier, and is kept as it is */
    SURE_VOTES = 3,
    TERM_BYTES = 128,
    EXPANSION = 24, /* more than any character decomposes into */
};

typedef struct {
    char word[CACHED_BYTES], stem[CACHED_BYTES];
    uint8_t word_len, stem_len;
    hippo_language chosen;
    bool has_related;
    uint16_t marks;
} cached_stem;

struct hippo_analyzer {
    struct sb_stemmer *stemmers[HIPPO_LANGUAGE_LIMIT]; /* each made when first needed */
    hippo_language chosen;
    hippo_language guest; /* that of the query being read; otherwise `chosen` */
    int *votes;           /* by language, while a query's language is being found */
    hippo_buf folded, points, bare;
    hippo_on_term on_term;
    void *data;
    bool failed;
    cached_stem *cache;
    size_t cache_slots, cache_writes; /* the first is a power of two */
};

typedef enum { SEPARATOR, LETTER, IDEOGRAPH, HIRAGANA, UNSPACED } character_class;

static bool replace_cache(hippo_analyzer *analyzer, size_t slots) {
    cached_stem *cache = calloc(slots, sizeof *cache);
    if (!cache) return false;
    free(analyzer->cache);
    analyzer->cache = cache;
    analyzer->cache_slots = slots;
    return true;
}

hippo_analyzer *hippo_analyzer_new(void) {
    hippo_analyzer *analyzer = calloc(1, sizeof *analyzer);
    if (analyzer && replace_cache(analyzer, FIRST_CACHE_SLOTS)) return analyzer;
    free(analyzer);
    return NULL;
}

void hippo_analyzer_free(hippo_analyzer *analyzer) {
    if (!analyzer) return;
    for (size_t i = 0; i < HIPPO_COUNT(analyzer->stemmers); i++) sb_stemmer_delete(analyzer->stemmers[i]);
    hippo_buf_free(&analyzer->folded);
    hippo_buf_free(&analyzer->points);
    hippo_buf_free(&analyzer->bare);
    free(analyzer->cache);
    free(analyzer);
}

void hippo_analyzer_set_language(hippo_analyzer *analyzer, hippo_language language) {
    analyzer->chosen = analyzer->guest = language;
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
    if (point >= 0x3041 && point <= 0x309F) return HIRAGANA;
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

/* Folds all but ASCII, whose case still marks the parts of a word. Accents stay, since stemmers read them. */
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
        normalize(&analyzer->folded, &analyzer->points, (hippo_str){other, (size_t)(at - other)}, true);
    }
    analyzer->failed = analyzer->folded.failed;
    return hippo_buf_str(&analyzer->folded);
}

/* The result lasts until the next call. */
static hippo_str without_accents(hippo_analyzer *analyzer, hippo_str word) {
    if (skip_bytes(word.data, word.data + word.len, true) == word.data + word.len) return word;
    hippo_buf_clear(&analyzer->bare);
    normalize(&analyzer->bare, &analyzer->points, word, false);
    analyzer->failed |= analyzer->bare.failed;
    return hippo_buf_str(&analyzer->bare);
}

static hippo_str stem_of(hippo_analyzer *analyzer, hippo_language language, hippo_str word) {
    struct sb_stemmer **stemmer = &analyzer->stemmers[language];
    if (!*stemmer) *stemmer = sb_stemmer_new(hippo_language_name(language), NULL);
    const sb_symbol *stem = *stemmer ? sb_stemmer_stem(*stemmer, (const sb_symbol *)word.data, (int)word.len) : NULL;
    analyzer->failed |= !stem;
    return (hippo_str){(const char *)stem, stem ? (size_t)sb_stemmer_length(*stemmer) : 0};
}

static hippo_term term_of(hippo_analyzer *analyzer, hippo_str word) {
    int32_t first;
    read_point(word.data, word.data + word.len, &first);
    hippo_language language = hippo_language_of(first, analyzer->chosen);
    hippo_word known = hippo_word_in(language, word);
    hippo_term term = {known.base, known.marks & HIPPO_WORD_FUNCTION, known.marks, known.related};
    if (language == HIPPO_ENGLISH) term.text = without_accents(analyzer, term.text); /* its stemmer knows none */
    if (term.stop || term.text.len == 0 || term.text.len > STEMMED_BYTES) return term;
    hippo_str stem = stem_of(analyzer, language, term.text);
    if (stem.len) term.text = without_accents(analyzer, stem);
    return term;
}

static hippo_term cached_term_of(hippo_analyzer *analyzer, hippo_str word) {
    if (analyzer->cache_writes > analyzer->cache_slots && analyzer->cache_slots < MOST_CACHE_SLOTS) {
        analyzer->cache_writes = 0;
        replace_cache(analyzer, MOST_CACHE_SLOTS); /* the small one will do if this fails */
    }
    cached_stem *slot = &analyzer->cache[hippo_hash(word, 0) & (analyzer->cache_slots - 1)];
    if (slot->chosen == analyzer->chosen && hippo_str_equal(word, (hippo_str){slot->word, slot->word_len})) {
        const char *related = slot->has_related ? hippo_word_in(HIPPO_ENGLISH, word).related : NULL;
        return (hippo_term){{slot->stem, slot->stem_len}, slot->marks & HIPPO_WORD_FUNCTION, slot->marks, related};
    }
    hippo_term term = term_of(analyzer, word);
    if (analyzer->failed || word.len > CACHED_BYTES || term.text.len > CACHED_BYTES) return term;
    analyzer->cache_writes++;
    *slot = (cached_stem){.word_len = (uint8_t)word.len,
                          .stem_len = (uint8_t)term.text.len,
                          .chosen = analyzer->chosen,
                          .has_related = term.related != NULL,
                          .marks = term.marks};
    memcpy(slot->word, word.data, word.len);
    memcpy(slot->stem, term.text.data, term.text.len);
    return term;
}

/* Counts a word towards the languages in which it is a function word. One unambiguous word decides a query's language,
 * while doubtful ones must be several. */
static void vote(hippo_analyzer *analyzer, hippo_str word) {
    for (const hippo_word *known = NULL; (known = hippo_word_next(word, known));) {
        bool sure = known->language == analyzer->chosen || !(known->marks & HIPPO_WORD_DOUBTFUL);
        if (known->marks & HIPPO_WORD_FUNCTION) analyzer->votes[known->language] += sure ? SURE_VOTES : 1;
    }
}

static void report_word(hippo_analyzer *analyzer, const char *start, const char *end) {
    char lower[TERM_BYTES];
    hippo_str word = {lower, (size_t)(end - start)};
    if (word.len > TERM_BYTES) word.len = hippo_utf8_prefix((hippo_str){start, word.len}, TERM_BYTES);
    for (size_t i = 0; i < word.len; i++) lower[i] = to_lower(start[i]);
    if (analyzer->votes) {
        vote(analyzer, word);
        return;
    }
    hippo_term term = cached_term_of(analyzer, word);
    if (analyzer->guest != analyzer->chosen) {
        term.marks = hippo_word_in(analyzer->guest, word).marks;
        term.stop |= term.marks & HIPPO_WORD_FUNCTION;
    }
    if (!analyzer->failed && term.text.len) analyzer->on_term(analyzer->data, term);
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
    /* One letter before an apostrophe, as in French j'ai or l'an, is a word of its own. English "I'm" is not split. */
    bool elided = analyzer->guest != HIPPO_ENGLISH && at - start == 1 && to_lower(*start) != 'i';
    if (elided) after = at;
    bool negated = after - at == 2 && to_lower(at[1]) == 't';
    if (negated) {
        analyzer->on_term(analyzer->data, (hippo_term){HIPPO_STR("not"), .stop = true});
    } else {
        report_with_parts(analyzer, start, at);
    }
    return after;
}

static uint16_t marks_of(const char *start, const char *end) {
    return hippo_word_in(HIPPO_ENGLISH, (hippo_str){start, (size_t)(end - start)}).marks;
}

static void report_characters(hippo_analyzer *analyzer, const char *start, const char *end, uint16_t marks) {
    hippo_term term = {{start, (size_t)(end - start)}, marks & HIPPO_WORD_FUNCTION, marks, NULL};
    analyzer->on_term(analyzer->data, term);
}

/* Korean writes a particle straight after its noun. Returns where the noun ends. */
static const char *before_particle(const char *start, const char *end) {
    static const char particles[] = "은는이가을를의에도와과";
    for (const char *particle = particles; *particle && end - start > 3; particle += 3) {
        if (memcmp(end - 3, particle, 3) == 0) return end - 3;
    }
    return end;
}

/* Gives each pair of neighbours in a run of one script, and each character that can be a word alone. A pair with a
 * function word in it is mostly the end of one word and the start of the next. */
static const char *read_unspaced(hippo_analyzer *analyzer, character_class class, const char *start, const char *end) {
    const char *after = start, *next, *previous = NULL;
    while (after < end && classify(after, end, &next) == class) after = next;
    end = before_particle(start, after);
    uint16_t marks_before = 0;
    for (const char *at = start; at < end; previous = at, at = next) {
        classify(at, end, &next);
        uint16_t marks = class == IDEOGRAPH ? marks_of(at, next) : 0;
        uint16_t of_pair = class == HIRAGANA && previous ? marks_of(previous, next) : marks | marks_before;
        if (previous) report_characters(analyzer, previous, next, of_pair & HIPPO_WORD_FUNCTION);
        if (class == IDEOGRAPH) report_characters(analyzer, at, next, marks);
        marks_before = marks;
    }
    if (previous == start && class != IDEOGRAPH) {
        report_characters(analyzer, start, end, class == HIRAGANA ? HIPPO_WORD_FUNCTION : 0);
    }
    return after;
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
            next = read_unspaced(analyzer, class, at, end);
        }
    }
    return !analyzer->failed;
}

static void ignore_term(void *data, hippo_term term) {
    (void)data;
    (void)term;
}

bool hippo_analyze_query(hippo_analyzer *analyzer, hippo_str text, hippo_on_term on_term, void *data) {
    int votes[HIPPO_LANGUAGE_LIMIT] = {0};
    analyzer->votes = votes;
    bool done = hippo_analyze(analyzer, text, ignore_term, NULL);
    analyzer->votes = NULL;
    for (size_t i = 0; i < HIPPO_COUNT(votes); i++) {
        if (votes[i] >= SURE_VOTES && votes[i] > votes[analyzer->guest]) analyzer->guest = (hippo_language)i;
    }
    done = done && hippo_analyze(analyzer, text, on_term, data);
    analyzer->guest = analyzer->chosen;
    return done;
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
