/* The second step of a search: see search.h. */
#include "base/json.h"
#include "knowledge/outline.h"
#include "knowledge/search.h"
#include "knowledge/sentences.h"
#include "memory/retrieval/vector.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MARGIN_BYTES = 450, KIN_BYTES = 5 };

/* The query's terms in a text, a bit for each. */
typedef struct {
    uint32_t exact;
    uint32_t kin;    /* a word that begins alike, as "transmitted" does "transmission" */
    uint32_t paired; /* it follows the same word as in the query */
} hits;

typedef struct {
    int64_t id, start, page, line;
    int flags;
    size_t text_at, heading_at, heading_len;
    const hippo_indexed_file *file;
    uint32_t in_heading;
    float nearness; /* 1 for the nearest in meaning, and 0 for the average */
} piece;

typedef struct {
    size_t at, len; /* in `text` */
    size_t piece;
    bool joins, is_taken, has_number;
    hits hits;
    float score, odds;
} sentence;

typedef struct {
    hippo_search *search;
    hippo_buf pieces, sentences, text, headings;
    hits found;        /* in the text being analysed */
    uint32_t previous; /* the bit of its last term */
} reading;

#define ITEMS(type, buf) ((type *)(void *)(buf).data)
#define COUNT(type, buf) ((buf).len / sizeof(type))

static void on_term(void *data, hippo_term term) {
    reading *r = data;
    if (term.stop) return;
    uint32_t bit = 0;
    for (size_t i = 0; i < r->search->term_count; i++) {
        const hippo_query_term *wanted = &r->search->terms[i];
        if (wanted->text[0] != term.text.data[0]) continue;
        size_t shared = 1, shorter = wanted->len < term.text.len ? wanted->len : term.text.len;
        while (shared < shorter && wanted->text[shared] == term.text.data[shared]) shared++;
        if (shared == wanted->len && shared == term.text.len) {
            bit = 1U << i;
            if (wanted->follows & r->previous) r->found.paired |= bit;
        } else if (shared >= (size_t)5 && shared + 2 >= shorter && term.text.data[0] > '9') {
            r->found.kin |= 1U << i;
        }
    }
    r->found.exact |= r->previous = bit;
}

static hits find_hits(reading *r, hippo_str text) {
    r->found = (hits){0};
    r->previous = 0;
    hippo_store_allocated(r->search->store, hippo_analyze(r->search->store->analyzer, text, on_term, r));
    return r->found;
}

/* One that stands as a word, and not in a name such as "H1N1" or a reference such as "[12]". */
static bool has_number(hippo_str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] >= '0' && text.data[i] <= '9' && i && strchr(" ($\n", text.data[i - 1])) return true;
    }
    return false;
}

static float nearness_of(const hippo_search *search, hippo_str vector) {
    float spread = search->best_cosine - search->mean_cosine;
    if (vector.len == 0 || vector.len != search->query->vector.len || spread <= 0) return 0;
    float cosine =
        hippo_vector_cosine((const int8_t *)vector.data, (const int8_t *)search->query->vector.data, vector.len);
    return (cosine - search->mean_cosine) / spread;
}

static sqlite3_stmt *fetch(reading *r, int64_t id) {
    hippo_store *store = r->search->store;
    sqlite3_stmt *row =
        hippo_store_sql(store,
                        "SELECT start, page, line, flags, heading, text, CASE WHEN ?2 THEN (SELECT vector "
                        "FROM vectors WHERE key = pieces.key) END FROM pieces WHERE id = ?1",
                        "ii", id, (int64_t)r->search->query->vector.len);
    return hippo_store_next(store, row) ? row : NULL;
}

static void add_piece(reading *r, int64_t id, const hippo_indexed_file *file, sqlite3_stmt *row) {
    size_t count = COUNT(piece, r->pieces);
    hippo_str heading = hippo_store_column(row, 4), text = hippo_store_column(row, 5);
    piece added = {.id = id,
                   .start = sqlite3_column_int64(row, 0),
                   .page = sqlite3_column_int64(row, 1),
                   .line = sqlite3_column_int64(row, 2),
                   .flags = sqlite3_column_int(row, 3),
                   .text_at = r->text.len,
                   .heading_at = r->headings.len,
                   .heading_len = heading.len,
                   .file = file,
                   .in_heading = find_hits(r, heading).exact,
                   .nearness = nearness_of(r->search, hippo_store_column(row, 6))};
    bool joins = count && ITEMS(piece, r->pieces)[count - 1].id == id - 1 && (added.flags & HIPPO_SECTION_JOINS);
    for (size_t at = 0; at < text.len; joins = true) {
        hippo_str words = {text.data + at, hippo_sentence_length((hippo_str){text.data + at, text.len - at})};
        sentence s = {added.text_at + at,         words.len, count, joins, .has_number = has_number(words),
                      .hits = find_hits(r, words)};
        hippo_buf_add(&r->sentences, &s, sizeof s);
        at += words.len;
    }
    hippo_buf_add(&r->pieces, &added, sizeof added);
    hippo_buf_add(&r->headings, heading.data, heading.len);
    hippo_buf_add(&r->text, text.data, text.len);
}

static int by_id(const void *a, const void *b) {
    int64_t x = ((const hippo_score *)a)->doc, y = ((const hippo_score *)b)->doc;
    return (x > y) - (x < y);
}

/* Reads each candidate with a margin on both sides, as far as its section goes. */
static void read_candidates(reading *r) {
    hippo_scores *candidates = &r->search->candidates;
    if (candidates->count) qsort(candidates->items, candidates->count, sizeof *candidates->items, by_id);
    int64_t last_read = 0;
    HIPPO_SCORES_EACH(candidate, candidates) {
        const hippo_indexed_file *file = hippo_store_file_of(r->search->store, candidate->doc, NULL);
        sqlite3_stmt *row = fetch(r, candidate->doc);
        if (!file || !row) continue;
        int64_t id = candidate->doc, start = sqlite3_column_int64(row, 0);
        int64_t end = start + (int64_t)hippo_store_column(row, 5).len;
        while (row && id - 1 > last_read && id - 1 > file->id && (sqlite3_column_int(row, 3) & HIPPO_SECTION_JOINS) &&
               start - sqlite3_column_int64(row, 0) < MARGIN_BYTES) {
            row = fetch(r, --id);
        }
        for (id = id > last_read ? id : last_read + 1; id <= file->id + file->count && (row = fetch(r, id)); id++) {
            bool is_near =
                (sqlite3_column_int(row, 3) & HIPPO_SECTION_JOINS) && sqlite3_column_int64(row, 0) - end < MARGIN_BYTES;
            if (id > candidate->doc && !is_near) break;
            add_piece(r, last_read = id, file, row);
        }
    }
}

static float presence(const sentence *s, uint32_t bit) {
    return s->hits.exact & bit ? 1 : s->hits.kin & bit ? 0.4F : 0;
}

/* A term counts most in the sentence that has it, and fades with distance: slowly forwards, since a text names its
 * subject and then goes on about it. */
static void score_term(reading *r, size_t term, float *before) {
    sentence *all = ITEMS(sentence, r->sentences);
    size_t count = COUNT(sentence, r->sentences);
    uint32_t bit = 1U << term;
    float worth = powf(r->search->terms[term].worth, 1) * powf(4, 1 - 1), echo = 0;
    for (size_t i = 0; i < count; i++) {
        before[i] = echo = all[i].joins ? echo : 0;
        echo = echo / (1 + (float)all[i].len / 400) + presence(&all[i], bit);
    }
    echo = 0;
    for (size_t i = count; i-- > 0;) {
        sentence *s = &all[i];
        float own = presence(s, bit) / (1 - 0.2F + 0.2F * (float)s->len / 150);
        float uses = own + 0.25F * before[i] + 0.15F * echo;
        if (ITEMS(piece, r->pieces)[s->piece].in_heading & bit) uses += 0.5F;
        s->score += worth * uses * (1 + 0.6F) / (uses + 0.6F);
        if (s->hits.paired & bit) s->score += 1;
        echo = s->joins ? echo / (1 + (float)s->len / 300) + presence(s, bit) : 0;
    }
}

static void score_sentences(reading *r) {
    const hippo_search *search = r->search;
    sentence *all = ITEMS(sentence, r->sentences);
    size_t count = COUNT(sentence, r->sentences);
    float *before = calloc(count + 1, sizeof *before), best = 0;
    hippo_store_allocated(search->store, before);
    for (size_t term = 0; before && term < search->term_count; term++) score_term(r, term, before);
    free(before);
    for (size_t i = 0; i < count; i++) {
        const piece *p = &ITEMS(piece, r->pieces)[all[i].piece];
        all[i].score += 0.4F * search->file_scores[p->file - ITEMS(hippo_indexed_file, search->store->files)];
        all[i].score += 12 * p->nearness + (search->wants_number && all[i].has_number ? 2 : 0);
        best = fmaxf(best, all[i].score);
    }
    for (size_t i = 0; i < count; i++) {
        all[i].odds = expf(fmaxf((all[i].score - best) / 2, -60)) * powf((float)all[i].len, 0.5F);
    }
}

/* The run of free sentences that fits in a passage and has the best odds. Returns how many it holds. */
static size_t best_run(const reading *r, size_t *best_first) {
    const sentence *all = ITEMS(sentence, r->sentences);
    size_t count = COUNT(sentence, r->sentences), best_count = 0;
    double best = 0;
    for (size_t first = 0; first < count; first++) {
        double odds = 0;
        size_t end = first;
        for (; end < count && !all[end].is_taken && (end == first || all[end].joins); end++) {
            if (end > first && all[end].at + all[end].len - all[first].at > HIPPO_PASSAGE_BYTES) break;
            odds += all[end].odds;
        }
        if (odds <= best) continue;
        best = odds;
        *best_first = first;
        best_count = end - first;
    }
    return best_count;
}

static void write_passage(reading *r, sentence *run, size_t count, hippo_buf *out) {
    const hippo_search *search = r->search;
    const piece *pieces = ITEMS(piece, r->pieces), *first = &pieces[run->piece], *last = &pieces[run[count - 1].piece];
    const sentence *best = run;
    uint32_t held = 0;
    for (size_t i = 0; i < count; i++) {
        run[i].is_taken = true;
        held |= run[i].hits.exact | pieces[run[i].piece].in_heading;
        if (run[i].odds > best->odds) best = &run[i];
    }
    float worth = 0;
    for (size_t term = 0; term < search->term_count; term++) worth += held >> term & 1 ? search->terms[term].worth : 0;
    size_t end = run[count - 1].at + run[count - 1].len;
    hippo_str text = hippo_trim((hippo_str){r->text.data + run->at, end - run->at});
    hippo_str skipped = {r->text.data + first->text_at, (size_t)(text.data - r->text.data) - first->text_at};
    bool is_last = last->id == last->file->id + last->file->count &&
                   (run + count == ITEMS(sentence, r->sentences) + COUNT(sentence, r->sentences) ||
                    run[count].piece != run[count - 1].piece);
    const piece *centre = &pieces[best->piece];
    hippo_buf_add_char(out, '{');
    hippo_store_describe(search->store, first->file->id, out);
    hippo_buf_printf(out, ",\"page\":%" PRId64 ",\"line\":%" PRId64 ",\"next\":%" PRId64, centre->page,
                     first->line + (first->flags & HIPPO_SECTION_VERBATIM ? hippo_count_lines(skipped) : 0),
                     is_last ? 0 : last->start + (int64_t)(end - last->text_at));
    /* As whole numbers, which no locale changes. */
    hippo_buf_printf(out, ",\"score\":%d,\"coverage\":%d,\"heading\":", (int)(100 * best->score),
                     (int)(100 * worth / fmaxf(search->total_worth, 1e-6F)));
    hippo_json_write_string(out,
                            (hippo_str){hippo_buf_str(&r->headings).data + centre->heading_at, centre->heading_len});
    hippo_buf_add_text(out, ",\"text\":");
    hippo_json_write_string(out, text);
    hippo_buf_add_char(out, '}');
}

void hippo_search_passages(hippo_search *search, hippo_buf *out) {
    reading r = {.search = search};
    read_candidates(&r);
    bool is_read = !r.pieces.failed && !r.sentences.failed && !r.text.failed && !r.headings.failed;
    if (hippo_store_allocated(search->store, is_read)) score_sentences(&r);
    hippo_buf_add_char(out, '[');
    for (size_t given = 0, first = 0, count; hippo_store_is_well(search->store) && given < search->query->limit;
         given++) {
        if ((count = best_run(&r, &first)) == 0) break;
        if (given) hippo_buf_add_char(out, ',');
        write_passage(&r, ITEMS(sentence, r.sentences) + first, count, out);
    }
    hippo_buf_add_char(out, ']');
    hippo_buf_free(&r.pieces);
    hippo_buf_free(&r.sentences);
    hippo_buf_free(&r.text);
    hippo_buf_free(&r.headings);
}
