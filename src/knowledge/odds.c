/* The second step of a search: see search.h. */
#include "knowledge/outline.h"
#include "knowledge/search.h"
#include "knowledge/sentences.h"
#include "memory/retrieval/vector.h"

#include <stdlib.h>

enum { MARGIN_BYTES = 450, KIN_BYTES = 5 };

/* A term in the sentence itself counts 1. These are the weights of a related word, and of the term in the heading or in
 * an earlier or later sentence, where it fades with distance. */
static const float KIN_USE = 0.4F, HEADING_USE = 0.5F, EARLIER_USE = 0.25F, LATER_USE = 0.22F, FADING_BYTES = 300;
static const float SATURATION = 0.45F, LENGTH_EFFECT = 0.35F, USUAL_BYTES = 150;
/* What adds to a sentence's score, in which a fairly rare word is worth about 4. */
static const float PAIR = 1.5F, NUMBER = 2, OPENING = 0.4F, NEAREST = 5, FILE_SHARE = 0.35F;
static const float LEAD = 0.7F, LEAD_BYTES = 3000; /* a document says the main things first */
static const float TEMPERATURE = 1.2F;             /* the lead in score that makes a sentence e times as likely */

typedef struct {
    const hippo_search *search;
    hippo_hits found;
    uint32_t previous; /* the bit of the last term */
} matching;

static void on_term(void *data, hippo_term term) {
    matching *m = data;
    if (term.stop) return;
    uint32_t bit = 0;
    for (size_t i = 0; i < m->search->term_count; i++) {
        const hippo_query_term *wanted = &m->search->terms[i];
        if (wanted->text[0] != term.text.data[0]) continue;
        size_t shared = 1, shorter = wanted->len < term.text.len ? wanted->len : term.text.len;
        while (shared < shorter && wanted->text[shared] == term.text.data[shared]) shared++;
        if (shared == wanted->len && shared == term.text.len) {
            bit = 1U << i;
            if (wanted->follows & m->previous) m->found.paired |= bit;
        } else if (shared >= KIN_BYTES && shared + 2 >= shorter && wanted->text[0] >= 'a' && wanted->text[0] <= 'z' &&
                   term.text.data[term.text.len - 1] > '9') { /* "model15" is no kin of "model16" */
            m->found.kin |= 1U << i;
        }
    }
    m->found.exact |= m->previous = bit;
}

static hippo_hits find_hits(const hippo_search *search, hippo_str text) {
    matching m = {.search = search};
    hippo_store_allocated(search->store, hippo_analyze(search->store->analyzer, text, on_term, &m));
    return m.found;
}

/* One that stands as a word, and not in a name such as "H1N1" or a reference such as "[12]". */
static bool has_number(hippo_str text) {
    for (size_t i = 1; i < text.len; i++) {
        if (text.data[i] >= '0' && text.data[i] <= '9' && strchr(" ($\n", text.data[i - 1])) return true;
    }
    return false;
}

static float nearness_of(const hippo_search *search, hippo_str vector) {
    hippo_str asked = search->query->vector;
    float spread = search->best_cosine - search->mean_cosine;
    if (vector.len == 0 || vector.len != asked.len || spread <= 0) return 0;
    float cosine = hippo_vector_cosine((const int8_t *)vector.data, (const int8_t *)asked.data, vector.len);
    return (cosine - search->mean_cosine) / spread;
}

enum { START, PAGE, LINE, FLAGS, HEADING, TEXT, VECTOR, NAMES };

/* A file's name and title serve as a heading for its first piece. */
static sqlite3_stmt *fetch(const hippo_search *search, const hippo_indexed_file *file, int64_t id) {
    sqlite3_stmt *row = hippo_store_sql(search->store,
                                        "SELECT start, page, line, flags, heading, text,"
                                        "  CASE WHEN ?2 THEN (SELECT vector FROM vectors WHERE key = pieces.key) END,"
                                        "  CASE WHEN ?3 THEN (SELECT source || ' ' || title FROM files WHERE id = ?1 - "
                                        "1) END FROM pieces WHERE id = ?1",
                                        "iii", id, (int64_t)search->query->vector.len, (int64_t)(id == file->id + 1));
    return hippo_store_next(search->store, row) ? row : NULL;
}

static void add_piece(hippo_search *search, int64_t id, const hippo_indexed_file *file, sqlite3_stmt *row) {
    size_t count = HIPPO_ITEM_COUNT(hippo_piece, search->pieces);
    hippo_str heading = hippo_store_column(row, HEADING), text = hippo_store_column(row, TEXT);
    hippo_piece piece = {
        .id = id,
        .start = sqlite3_column_int64(row, START),
        .page = sqlite3_column_int64(row, PAGE),
        .line = sqlite3_column_int64(row, LINE),
        .flags = sqlite3_column_int(row, FLAGS),
        .text_at = search->text.len,
        .heading_at = search->headings.len,
        .heading_len = heading.len,
        .file = file,
        .in_heading = find_hits(search, heading).exact | find_hits(search, hippo_store_column(row, NAMES)).exact,
        .nearness = nearness_of(search, hippo_store_column(row, VECTOR)),
    };
    hippo_buf_add(&search->text, text.data, text.len);
    hippo_sentence s = {.at = piece.text_at, .piece = count};
    s.follows = count && HIPPO_ITEMS(hippo_piece, search->pieces)[count - 1].id == id - 1;
    s.joins = s.follows && (piece.flags & HIPPO_SECTION_JOINS);
    for (; s.at < search->text.len; s.at += s.len, s.follows = s.joins = true) {
        hippo_str words = {search->text.data + s.at, search->text.len - s.at};
        s.len = words.len = hippo_sentence_length(words);
        s.opens = !s.joins || (s.at >= 2 && words.data[-1] == '\n' && words.data[-2] == '\n');
        s.has_number = search->wants_number && has_number(words);
        s.hits = find_hits(search, words);
        hippo_buf_add(&search->sentences, &s, sizeof s);
    }
    hippo_buf_add(&search->pieces, &piece, sizeof piece);
    hippo_buf_add(&search->headings, heading.data, heading.len);
}

static int by_id(const void *a, const void *b) {
    int64_t x = ((const hippo_score *)a)->doc, y = ((const hippo_score *)b)->doc;
    return (x > y) - (x < y);
}

/* Reads each candidate with a margin on both sides. */
static void read_candidates(hippo_search *search) {
    hippo_scores *candidates = &search->candidates;
    if (candidates->count) qsort(candidates->items, candidates->count, sizeof *candidates->items, by_id);
    int64_t last_read = 0;
    HIPPO_SCORES_EACH(candidate, candidates) {
        int64_t id = candidate->doc;
        const hippo_indexed_file *file = hippo_store_file_of(search->store, id);
        sqlite3_stmt *row = file ? fetch(search, file, id) : NULL;
        if (!row) continue;
        int64_t from = sqlite3_column_int64(row, START) - MARGIN_BYTES;
        int64_t to = sqlite3_column_int64(row, START) + (int64_t)hippo_store_column(row, TEXT).len + MARGIN_BYTES;
        while (row && id - 1 > last_read && id - 1 > file->id && sqlite3_column_int64(row, START) > from) {
            row = fetch(search, file, --id);
        }
        if (id <= last_read) row = (id = last_read + 1) <= file->id + file->count ? fetch(search, file, id) : NULL;
        while (row && sqlite3_column_int64(row, START) < to) {
            add_piece(search, last_read = id, file, row);
            bool is_enough = sqlite3_column_int64(row, START) + (int64_t)hippo_store_column(row, TEXT).len >= to;
            row = is_enough || id == file->id + file->count ? NULL : fetch(search, file, ++id);
        }
    }
}

static float presence(const hippo_sentence *s, uint32_t bit) {
    return s->hits.exact & bit ? 1 : s->hits.kin & bit ? KIN_USE : 0;
}

static float echo_past(const hippo_sentence *s, uint32_t bit, float echo) {
    return echo / (1 + (float)s->len / FADING_BYTES) + presence(s, bit);
}

/* BM25 for each sentence, in which the uses of a term in the sentences around it and in its heading count a little. */
static void score_term(hippo_search *search, size_t term, float *earlier) {
    hippo_sentence *all = HIPPO_ITEMS(hippo_sentence, search->sentences);
    size_t count = HIPPO_ITEM_COUNT(hippo_sentence, search->sentences);
    uint32_t bit = 1U << term;
    /* Flatter than in the first step: among these candidates the rarest word no longer tells as much. */
    float worth = 4 * powf(search->terms[term].worth / 4, 0.75F), echo = 0;
    for (size_t i = 0; i < count; i++) {
        earlier[i] = all[i].joins ? echo : 0;
        echo = echo_past(&all[i], bit, earlier[i]);
    }
    echo = 0;
    for (size_t i = count; i-- > 0;) {
        hippo_sentence *s = &all[i];
        float uses = presence(s, bit) / (1 - LENGTH_EFFECT + LENGTH_EFFECT * (float)s->len / USUAL_BYTES);
        uses += EARLIER_USE * earlier[i] + LATER_USE * echo;
        if (HIPPO_ITEMS(hippo_piece, search->pieces)[s->piece].in_heading & bit) uses += HEADING_USE;
        s->score += worth * uses * (1 + SATURATION) / (uses + SATURATION) + (s->hits.paired & bit ? PAIR : 0);
        echo = s->joins ? echo_past(s, bit, echo) : 0;
    }
}

void hippo_search_weigh(hippo_search *search) {
    read_candidates(search);
    hippo_sentence *all = HIPPO_ITEMS(hippo_sentence, search->sentences);
    size_t count = HIPPO_ITEM_COUNT(hippo_sentence, search->sentences);
    float *earlier = calloc(count + 1, sizeof *earlier), best = 0;
    bool failed = search->pieces.failed || search->sentences.failed || search->text.failed || search->headings.failed;
    if (!hippo_store_allocated(search->store, earlier && !failed) || !earlier) count = search->term_count = 0;
    for (size_t term = 0; term < search->term_count; term++) score_term(search, term, earlier);
    free(earlier);
    for (size_t i = 0; i < count; i++) {
        hippo_sentence *s = &all[i];
        const hippo_piece *piece = &HIPPO_ITEMS(hippo_piece, search->pieces)[s->piece];
        s->odds = s->score > 0 || piece->nearness > 0 ? 1 : 0; /* nothing speaks for the others */
        s->score +=
            FILE_SHARE * search->file_scores[piece->file - HIPPO_ITEMS(hippo_indexed_file, search->store->files)];
        s->score += NEAREST * piece->nearness + (s->has_number ? NUMBER : 0) + (s->opens ? OPENING : 0);
        s->score += LEAD / (1 + ((float)piece->start + (float)(s->at - piece->text_at)) / LEAD_BYTES);
        best = fmaxf(best, s->score);
    }
    for (size_t i = 0; i < count; i++) {
        all[i].odds *= expf(fmaxf((all[i].score - best) / TEMPERATURE, -60)) * sqrtf(sqrtf((float)all[i].len));
    }
}
