#include "memory/embedded/index.h"

#include "memory/embedded/sql.h"

#include <stdlib.h>

enum {
    FAMILY_LETTERS = 5,
    ROW_BYTES = 400, /* so that a row never overflows its page */
    POSTING_BYTES = 16,
    MAX_COUNT = 127,
    DUE_BYTES = 32 << 20,
    LONG_LIST_BYTES = 4096,
};

typedef struct {
    int64_t term;
    size_t order;
    hippo_posting posting;
} change;

/* FNV-1a, then mixed. It is a part of the file format, which the process's own hash is not. */
static uint64_t stable_hash(hippo_str text) {
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t i = 0; i < text.len; i++) hash = (hash ^ (unsigned char)text.data[i]) * 0x100000001B3U;
    hash = (hash ^ (hash >> 32)) * 0x9E3779B97F4A7C15U;
    return hash >> 4;
}

int64_t hippo_term_of(hippo_term_space space, hippo_str text) {
    uint64_t hash = stable_hash(text);
    bool has_family = text.len >= FAMILY_LETTERS;
    for (size_t i = 0; has_family && i < text.len; i++) has_family = text.data[i] >= 'a' && text.data[i] <= 'z';
    if (has_family) {
        uint64_t family = stable_hash((hippo_str){text.data, FAMILY_LETTERS});
        hash = (family & ~(uint64_t)HIPPO_TERM_ENDING) | (hash & HIPPO_TERM_ENDING);
    }
    return hippo_term_in(space, (int64_t)hash);
}

int64_t hippo_term_of_day(int64_t day) {
    return hippo_term_in(HIPPO_TURN_DAY, day + INT32_MAX);
}

int64_t hippo_term_of_fact(hippo_txn *t, const char *key, const char *value) {
    hippo_buf pair = {0};
    hippo_buf_add(&pair, key, strlen(key) + 1);
    hippo_fold_name(&pair, hippo_str_of(value));
    int64_t term = hippo_term_of(HIPPO_CONCEPT_FACT, hippo_buf_str(&pair));
    hippo_txn_release_buf(t, &pair);
    return term;
}

typedef struct {
    hippo_scores *terms;
    hippo_term_space space;
    int weight;
    bool keep_stop_words;
    int64_t added;
} collector;

static void on_term(void *data, hippo_term term) {
    collector *c = data;
    if (term.stop && !c->keep_stop_words) return;
    hippo_scores_at(c->terms, hippo_term_of(c->space, term.text))->score += (float)c->weight;
    c->added += c->weight;
}

int64_t hippo_terms_add(hippo_txn *t, hippo_scores *terms, hippo_term_space space, hippo_str text, int weight,
                        bool keep_if_alone) {
    collector c = {terms, space, weight, false, 0};
    hippo_txn_check_memory(t, hippo_analyze(t->analyzer, text, on_term, &c));
    c.keep_stop_words = true;
    if (c.added == 0 && keep_if_alone) hippo_txn_check_memory(t, hippo_analyze(t->analyzer, text, on_term, &c));
    return c.added;
}

void hippo_index_stage(hippo_txn *t, hippo_buf *changes, hippo_posting pattern, bool remove) {
    HIPPO_SCORES_EACH(term, &t->terms) {
        pattern.count = remove ? 0 : (uint8_t)fminf(term->score, MAX_COUNT);
        hippo_buf_add(changes, &(change){term->doc, changes->len, pattern}, sizeof(change));
    }
    hippo_txn_check_memory(t, !t->terms.failed && !changes->failed);
    hippo_scores_clear(&t->terms);
}

bool hippo_index_is_due(const hippo_buf *changes) {
    return changes->len >= DUE_BYTES;
}

/* A row holds, for each posting: the step from the document before, twice the count plus `asks`, and the length. The
 * first and last are varints. */

static uint8_t *put_varint(uint8_t *at, uint64_t number) {
    for (; number >= 0x80; number >>= 7) *at++ = (uint8_t)(number | 0x80);
    *at++ = (uint8_t)number;
    return at;
}

static inline uint64_t take_varint(const uint8_t **at, const uint8_t *end) {
    uint64_t number = 0;
    for (int shift = 0; *at < end && shift < 64; shift += 7) {
        uint8_t byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) break;
    }
    return number;
}

typedef struct {
    hippo_posting items[(ROW_BYTES + POSTING_BYTES) / 3 + 1];
    size_t count;
} row_postings;

/* Reads a row whose first two columns are `first` and `docs`. */
static void decode(sqlite3_stmt *row, row_postings *out) {
    uint64_t doc = (uint64_t)sqlite3_column_int64(row, 0);
    const uint8_t *at = sqlite3_column_blob(row, 1);
    const uint8_t *end = at ? at + sqlite3_column_bytes(row, 1) : NULL;
    for (out->count = 0; at < end && out->count < HIPPO_COUNT(out->items);) {
        doc += take_varint(&at, end);
        uint8_t marks = at < end ? *at++ : 0;
        out->items[out->count++] =
            (hippo_posting){(int64_t)doc, (uint16_t)take_varint(&at, end), marks >> 1, marks & 1, 0};
    }
}

static bool load_row(hippo_txn *t, int64_t term, int64_t doc, row_postings *out) {
    sqlite3_stmt *row =
        HIPPO_QUERY(t, "SELECT first, docs FROM posting WHERE term = ? AND first <= ? ORDER BY first DESC", term, doc);
    out->count = 0;
    if (hippo_sql_next(t, row)) decode(row, out);
    sqlite3_reset(row);
    return out->count > 0;
}

bool hippo_index_find(hippo_txn *t, int64_t term, int64_t doc, hippo_posting *out) {
    row_postings row;
    load_row(t, term, doc, &row);
    for (size_t i = 0; i < row.count; i++) {
        if (row.items[i].doc != doc) continue;
        *out = row.items[i];
        return true;
    }
    return false;
}

typedef struct {
    int64_t term, first, last;
    size_t len;
    uint8_t bytes[ROW_BYTES + POSTING_BYTES];
} row_writer;

static void finish_row(hippo_txn *t, row_writer *row) {
    if (row->len == 0) return;
    hippo_blob docs = {row->bytes, row->len};
    HIPPO_RUN(t, "REPLACE INTO posting VALUES(?, ?, ?)", row->term, row->first, docs);
    row->len = 0;
}

static void put(hippo_txn *t, row_writer *row, const hippo_posting *posting) {
    if (posting->count == 0) return;
    if (row->len >= ROW_BYTES) finish_row(t, row);
    if (row->len == 0) row->first = row->last = posting->doc;
    uint8_t *at = put_varint(row->bytes + row->len, (uint64_t)(posting->doc - row->last));
    *at++ = (uint8_t)(posting->count << 1 | posting->asks);
    row->len = (size_t)(put_varint(at, posting->length) - row->bytes);
    row->last = posting->doc;
}

/* Applies the changes that fall into the same row as the first. Returns the next. */
static const change *rewrite_row(hippo_txn *t, const change *at, const change *end) {
    row_writer row = {.term = at->term};
    row_postings old;
    load_row(t, at->term, at->posting.doc, &old);
    int64_t next_row = 0;
    if (at + 1 < end && at[1].term == at->term) {
        next_row = HIPPO_RUN(t, "SELECT first FROM posting WHERE term = ? AND first > ? ORDER BY first LIMIT 1",
                             at->term, at->posting.doc);
    }
    if (old.count && old.items[0].doc == at->posting.doc) {
        HIPPO_RUN(t, "DELETE FROM posting WHERE term = ? AND first = ?", at->term, at->posting.doc);
    }
    size_t kept = 0;
    for (; at < end && at->term == row.term && (!next_row || at->posting.doc < next_row); at++) {
        if (at + 1 < end && at[1].term == at->term && at[1].posting.doc == at->posting.doc) continue;
        for (; kept < old.count && old.items[kept].doc <= at->posting.doc; kept++) {
            if (old.items[kept].doc != at->posting.doc) put(t, &row, &old.items[kept]);
        }
        put(t, &row, &at->posting);
    }
    for (; kept < old.count; kept++) put(t, &row, &old.items[kept]);
    finish_row(t, &row);
    return at;
}

static int compare_changes(const void *left, const void *right) {
    const change *a = left, *b = right;
    if (a->term != b->term) return a->term < b->term ? -1 : 1;
    if (a->posting.doc != b->posting.doc) return a->posting.doc < b->posting.doc ? -1 : 1;
    return a->order < b->order ? -1 : 1;
}

void hippo_index_write(hippo_txn *t, hippo_buf *changes) {
    size_t count = changes->len / sizeof(change);
    if (count == 0) return;
    qsort(changes->data, count, sizeof(change), compare_changes);
    const change *at = (const change *)(void *)changes->data, *end = at + count;
    while (at < end && hippo_txn_ok(t)) at = rewrite_row(t, at, end);
    hippo_buf_clear(changes);
}

bool hippo_index_read(hippo_txn *t, int64_t low, int64_t high, int64_t except, size_t limit, hippo_buf *postings) {
    size_t stop = postings->len + limit * sizeof(hippo_posting);
    if (hippo_term_space_of(low) >= HIPPO_TURN_WORD) {
        const change *tail = (const change *)(void *)t->fabric->tail.data;
        for (size_t i = t->fabric->tail.len / sizeof *tail; i-- > 0;) {
            if ((uint64_t)(tail[i].term - low) > (uint64_t)(high - low) || tail[i].term == except) continue;
            hippo_buf_add(postings, &tail[i].posting, sizeof(hippo_posting));
        }
        if (t->fabric->meta.turns.docs == 0) return true;
    }
    /* Reading on either side of `except` passes over its rows without visiting them. */
    int64_t ranges[2][2] = {{except < low ? low : except + 1, high}, {low, except - 1}};
    for (int side = 0; side < (except < low ? 1 : 2); side++) {
        sqlite3_stmt *rows =
            HIPPO_QUERY(t, "SELECT first, docs FROM posting WHERE term BETWEEN ? AND ? ORDER BY term DESC, first DESC",
                        ranges[side][0], ranges[side][1]);
        while (hippo_sql_next(t, rows)) {
            if (postings->len >= stop) {
                sqlite3_reset(rows);
                return false;
            }
            /* A long list takes all its room at once. Doubling would leave each thread's allocator holding blocks of
             * every size on the way, whereas room that is never written costs nothing. */
            if (postings->len > LONG_LIST_BYTES)
                hippo_buf_reserve(postings, stop - postings->len + sizeof(row_postings));
            row_postings row;
            decode(rows, &row);
            while (row.count) hippo_buf_add(postings, &row.items[--row.count], sizeof(hippo_posting));
        }
    }
    return true;
}
