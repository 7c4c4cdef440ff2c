/* The first step of a search: see search.h. */
#include "knowledge/search.h"

#include "base/text.h"
#include "memory/retrieval/vector.h"

#include <stdlib.h>

enum { MOST_WORDS = 128, MAX_QUERY_BYTES = 4000, NEAREST = 150, NEAREST_KEPT = 16, LEAST_CANDIDATES = 16 };

/* BM25's length effect, for pieces and for files. */
static const float PIECE_LENGTH_EFFECT = 0.6F, FILE_LENGTH_EFFECT = 0.5F;
/* In a file's score, the weight of a word in its text and of one in its title. */
static const float TEXT_USE = 0.5F, TITLE_USE = 1.5F;
/* What a piece gains of its neighbours' scores, and of its file's. */
static const float NEIGHBOUR_SHARE = 0.3F, FILE_SHARE = 0.5F;

typedef struct {
    uint32_t place; /* among the ids of all files */
    uint32_t file;
    uint8_t count, length;
} use;

typedef struct {
    hippo_query_term term;
    size_t first_use, use_count;
    int before; /* the word that comes just before it, or -1 */
    int kept_at;
} word;

typedef struct {
    hippo_search *search;
    word words[MOST_WORDS];
    int count, last;
    bool after_how;
    hippo_buf uses;
    bool *is_open; /* by file: its folder is searched */
    float *scores; /* by place */
} ranking;

static const hippo_indexed_file *files_of(const hippo_store *store, size_t *count) {
    *count = store->files.len / sizeof(hippo_indexed_file);
    return (const void *)store->files.data;
}

static bool is_among(hippo_str term, const char *words) {
    const char *found = term.len ? memmem(words + 1, strlen(words) - 1, term.data, term.len) : NULL;
    return found && found[-1] == ' ' && found[term.len] == ' ';
}

static void on_term(void *data, hippo_term term) {
    ranking *r = data;
    r->search->wants_number |= (r->after_how && is_among(term.text, " many mani much long often old far larg big ")) ||
                               (r->count == 0 && hippo_str_is(term.text, "when")) ||
                               is_among(term.text, " percent percentag year ");
    r->after_how = hippo_str_is(term.text, "how");
    if (term.stop || term.text.len > HIPPO_QUERY_TERM_BYTES) return;
    int at = 0;
    while (at < r->count && !hippo_str_equal(term.text, (hippo_str){r->words[at].term.text, r->words[at].term.len}))
        at++;
    if (at == MOST_WORDS) return;
    if (at == r->count) {
        r->words[r->count++] = (word){.term.len = term.text.len, .before = r->last, .kept_at = -1};
        r->words[at].term.is_chatter = term.marks & HIPPO_WORD_CHATTER;
        memcpy(r->words[at].term.text, term.text.data, term.text.len);
    }
    r->last = at;
}

static void load_uses(ranking *r, word *w) {
    hippo_store *store = r->search->store;
    size_t file_count;
    const hippo_indexed_file *files = files_of(store, &file_count), *file = files;
    w->first_use = r->uses.len / sizeof(use);
    for (int64_t batch = 0; hippo_store_is_well(store); batch++) {
        int64_t first = batch * HIPPO_BATCH_IDS;
        while (file < files + file_count && file->id + file->count < first) file++;
        if (file == files + file_count) break;
        if (file->id / HIPPO_BATCH_IDS > batch) first = (batch = file->id / HIPPO_BATCH_IDS) * HIPPO_BATCH_IDS;
        sqlite3_stmt *row = hippo_store_sql(store, "SELECT list FROM postings WHERE batch = ? AND term = ?", "ib",
                                            batch, (hippo_str){w->term.text, w->term.len});
        hippo_str bytes = hippo_store_next(store, row) ? hippo_store_column(row, 0) : HIPPO_STR("");
        const hippo_posting *list = (const void *)bytes.data;
        for (size_t i = 0; i < bytes.len / sizeof *list; i++) {
            int64_t id = first + (list[i].high << 8 | list[i].low) % HIPPO_BATCH_IDS;
            while (file + 1 < files + file_count && file->id + file->count < id) file++;
            if (id < file->id || id > file->id + file->count || !r->is_open[file - files]) continue;
            use found = {(uint32_t)(file->base + (size_t)(id - file->id)), (uint32_t)(file - files), list[i].count,
                         list[i].length};
            hippo_buf_add(&r->uses, &found, sizeof found);
        }
    }
    w->use_count = r->uses.len / sizeof(use) - w->first_use;
}

/* Keeps the rarest words of a long query. */
static void choose_terms(ranking *r, double pieces) {
    hippo_search *search = r->search;
    for (int i = 0; i < r->count; i++) {
        word *w = &r->words[i];
        w->term.worth = hippo_bm25_rarity(pieces, (double)(w->use_count ? w->use_count : 1));
        if (!w->term.is_chatter) search->total_worth += w->term.worth;
    }
    while (search->term_count < HIPPO_QUERY_TERMS && search->term_count < (size_t)r->count) {
        word *best = NULL;
        for (word *w = r->words; w < r->words + r->count; w++) {
            if (w->kept_at < 0 && (!best || w->use_count - 1 < best->use_count - 1)) best = w; /* unused ones last */
        }
        if (!best) break;
        best->kept_at = (int)search->term_count;
        search->terms[search->term_count++] = best->term;
    }
    for (const word *w = r->words; w < r->words + r->count; w++) {
        int before = w->before < 0 ? -1 : r->words[w->before].kept_at;
        if (w->kept_at >= 0 && before >= 0) search->terms[w->kept_at].follows = 1U << before;
    }
}

/* BM25 twice: for each piece, and for each file as a whole, where a word of the title counts as several uses. */
static void score_word(ranking *r, const word *w, double open_files) {
    hippo_store *store = r->search->store;
    size_t file_count, holders = 0;
    const hippo_indexed_file *files = files_of(store, &file_count);
    const use *uses = (const use *)(void *)r->uses.data + w->first_use;
    double pieces = (double)(store->id_count - file_count);
    float per_length = (float)(HIPPO_LENGTH_UNIT * pieces / store->text_bytes),
          per_count = (float)((double)file_count / pieces);
    for (size_t i = 0; i < w->use_count; i++) holders += i == 0 || uses[i].file != uses[i - 1].file;
    float file_worth = hippo_bm25_rarity(open_files, (double)holders), in_file = 0;
    for (size_t i = 0; i < w->use_count; i++) {
        const hippo_indexed_file *file = &files[uses[i].file];
        bool is_title = uses[i].place == file->base;
        in_file += is_title ? TITLE_USE : TEXT_USE * (float)uses[i].count;
        float relative_length = is_title ? 1 : (float)uses[i].length * per_length;
        r->scores[uses[i].place + is_title] += /* a title counts for the first piece */
            w->term.worth *
            hippo_bm25_presence(is_title ? TEXT_USE : (float)uses[i].count, relative_length, PIECE_LENGTH_EFFECT);
        if (i + 1 < w->use_count && uses[i + 1].file == uses[i].file) continue;
        r->search->file_scores[uses[i].file] +=
            file_worth * hippo_bm25_presence(in_file, (float)file->count * per_count, FILE_LENGTH_EFFECT);
        in_file = 0;
    }
}

static void choose_candidates(ranking *r, size_t most) {
    hippo_search *search = r->search;
    size_t file_count;
    const hippo_indexed_file *files = files_of(search->store, &file_count);
    float least = 0;
    for (size_t f = 0; f < file_count; f++) {
        const float *scores = r->scores + files[f].base; /* the title's is 0, so each piece has two neighbours */
        for (int64_t i = 1; search->file_scores[f] > 0 && i <= files[f].count; i++) {
            if (scores[i] == 0) continue;
            float score =
                scores[i] + NEIGHBOUR_SHARE * (scores[i - 1] + scores[i + 1]) + FILE_SHARE * search->file_scores[f];
            if (score <= least) continue;
            hippo_scores_at(&search->candidates, files[f].id + i)->score = score;
            if (search->candidates.count < 4 * most) continue;
            hippo_scores_keep_best(&search->candidates, most);
            least = search->candidates.items[most - 1].score;
        }
    }
    hippo_scores_keep_best(&search->candidates, most);
}

static void add_nearest(ranking *r) {
    hippo_search *search = r->search;
    hippo_store *store = search->store;
    hippo_str vector = search->query->vector;
    hippo_buf ids = {0};
    hippo_scores nearest = {0};
    search->mean_cosine = hippo_store_nearest(store, vector, search->query->folders.data ? 4 * NEAREST : NEAREST, &ids);
    for (size_t i = 0; i < ids.len / sizeof(int64_t); i++) {
        int64_t id = ((int64_t *)(void *)ids.data)[i];
        const hippo_indexed_file *file = hippo_store_file_of(store, id);
        if (!file || !r->is_open[file - (const hippo_indexed_file *)(void *)store->files.data]) continue;
        sqlite3_stmt *row =
            hippo_store_sql(store, "SELECT vector FROM pieces JOIN vectors USING(key) WHERE id = ?", "i", id);
        if (!hippo_store_next(store, row) || hippo_store_column(row, 0).len != vector.len) continue;
        hippo_scores_at(&nearest, id)->score = hippo_vector_cosine(
            (const int8_t *)vector.data, (const int8_t *)hippo_store_column(row, 0).data, vector.len);
    }
    search->best_cosine = hippo_scores_best(&nearest);
    hippo_scores_keep_best(&nearest, NEAREST_KEPT);
    HIPPO_SCORES_EACH(item, &nearest) hippo_scores_at(&search->candidates, item->doc);
    hippo_store_allocated(store, !ids.failed && !nearest.failed);
    hippo_buf_free(&ids);
    hippo_scores_free(&nearest);
}

static void rank(ranking *r) {
    hippo_search *search = r->search;
    hippo_store *store = search->store;
    hippo_str text = search->query->text, folders = search->query->folders;
    size_t file_count;
    const hippo_indexed_file *files = files_of(store, &file_count);
    double pieces = 0, open_files = 0;
    for (size_t f = 0; f < file_count; f++) {
        const char *name = store->folder_names.data + files[f].folder_at;
        r->is_open[f] = !folders.data || memmem(folders.data, folders.len, name, strlen(name));
        pieces += r->is_open[f] ? (double)files[f].count : 0;
        open_files += r->is_open[f];
    }
    text.len = hippo_utf8_prefix(text, MAX_QUERY_BYTES);
    r->last = -1;
    hippo_store_allocated(store, hippo_analyze_query(store->analyzer, text, on_term, r));
    for (int i = 0; i < r->count; i++) load_uses(r, &r->words[i]);
    if (!hippo_store_allocated(store, !r->uses.failed)) return;
    choose_terms(r, pieces);
    for (int i = 0; i < r->count; i++) {
        if (r->words[i].kept_at >= 0 && r->words[i].use_count) score_word(r, &r->words[i], open_files);
    }
    choose_candidates(r, LEAST_CANDIDATES + 4 * search->query->limit);
    if (search->query->vector.len) add_nearest(r);
}

hippo_status hippo_store_search(hippo_store *store, const hippo_store_query *query, hippo_buf *out,
                                hippo_error *error) {
    hippo_store_begin(store, false);
    hippo_store_load_files(store);
    size_t file_count;
    files_of(store, &file_count);
    hippo_search search = {.store = store, .query = query, .file_scores = calloc(file_count + 1, sizeof(float))};
    ranking r = {.search = &search,
                 .is_open = calloc(file_count + 1, sizeof(bool)),
                 .scores = calloc(store->id_count + 1, sizeof(float))};
    bool is_allocated = search.file_scores && r.is_open && r.scores;
    if (hippo_store_allocated(store, is_allocated) && is_allocated && file_count) rank(&r);
    if (hippo_store_allocated(store, !search.candidates.failed)) hippo_search_weigh(&search);
    if (hippo_store_is_well(store)) hippo_search_cut(&search, out);
    hippo_buf_free(&search.pieces);
    hippo_buf_free(&search.sentences);
    hippo_buf_free(&search.text);
    hippo_buf_free(&search.headings);
    hippo_buf_free(&r.uses);
    hippo_scores_free(&search.candidates);
    free(search.file_scores);
    free(r.is_open);
    free(r.scores);
    return hippo_store_end(store, error);
}
