/* Ranks the turns of past conversations. What answers a question often shares no word with it, but stands next to a
 * turn that does, in a session about the subject, on the day or from the speaker that the question names. */
#include "memory/embedded/index.h"
#include "memory/embedded/turns.h"
#include "memory/retrieval/dates.h"

enum {
    SEEDS_PER_RESULT = 12,
    CANDIDATES_PER_RESULT = 4,
    DATED_TURNS = 4096,
    DAYS_TO_TELL = 7, /* what happened is often told in the week after */
    MOST_NAMES = 8,
};

/* What a turn passes to those from two before it to two after it. */
static const float nearby[] = {0.3F, 0.2F, 1, 0.35F, 0.5F};
static const float answer_share = 0.65F; /* to the next turn, from one that asks */
static const float repeat_share = 0.3F;  /* of a word that a turn has already been credited with */
static const float session_weight = 0.4F, date_weight = 0.7F, meaning_weight = 1;
static const float name_weight = 0.1F; /* people seldom say their own name */
static const float speaker_boost = 1.7F, trait_boost = 1.3F, length_boost = 0.15F;

typedef struct {
    const hippo_turn_query *query;
    hippo_corpus corpus;
    hippo_search search;
    hippo_scores seeds, activation;
    hippo_scores sessions; /* scored by words, with how close their closest turn is in meaning as the part */
    int64_t names[MOST_NAMES];
    size_t name_count;
    bool asks_when;
} ranking;

static bool names_a_speaker(hippo_txn *t, int64_t term) {
    hippo_buf postings = {0};
    hippo_index_read(t, term, term, -1, 1, &postings);
    bool found = postings.len > 0;
    hippo_txn_release_buf(t, &postings);
    return found;
}

const char *hippo_turns_without_speakers(hippo_txn *t, const char *text) {
    hippo_turns_load_tail(t);
    hippo_buf kept = {0};
    for (hippo_str word = {text, 0}; *(word.data += word.len);) {
        word.len = strcspn(word.data, " ");
        word.len += strspn(word.data + word.len, " ");
        hippo_terms_add(t, &t->terms, HIPPO_TURN_SPEAKER, word, 1, false);
        if (t->terms.count != 1 || !names_a_speaker(t, t->terms.items[0].doc))
            hippo_buf_add(&kept, word.data, word.len);
        hippo_scores_clear(&t->terms);
    }
    const char *rest = hippo_txn_keep(t, &kept);
    return rest[strspn(rest, " ")] ? rest : text;
}

static void find_names(hippo_txn *t, ranking *r) {
    for (size_t i = 0; i < r->search.count && r->name_count < MOST_NAMES; i++) {
        int64_t term = hippo_term_in(HIPPO_TURN_SPEAKER, r->search.words[i].term);
        if (!names_a_speaker(t, term)) continue;
        r->names[r->name_count++] = term;
        r->search.words[i].weight = name_weight;
    }
}

static void on_question_word(void *data, hippo_term term) {
    *(bool *)data |= hippo_str_is(term.text, "when") || hippo_str_is(term.text, "long");
}

/* Of the shares that one source passes to a turn, the best counts in full. */
static void spread(ranking *r, int64_t place, float amount, bool asks, int64_t source, float repeat) {
    for (int step = -2; step <= 2; step++) {
        float share = amount * (step == 1 && asks ? answer_share : nearby[step + 2]);
        hippo_score *item = hippo_scores_at(&r->activation, place + step);
        float before = item->note == source ? item->part : 0;
        item->score += repeat * share + (1 - repeat) * fmaxf(share - before, 0);
        item->part = fmaxf(share, before);
        item->note = source;
    }
}

/* BM25 with each session as one document. */
static void score_sessions(hippo_txn *t, ranking *r, const hippo_search_word *word, double session_count) {
    hippo_scores counts = {0};
    HIPPO_POSTINGS_EACH(posting, &word->postings) {
        hippo_scores_at(&counts, posting->doc >> HIPPO_SESSION_SHIFT)->score += (float)posting->count;
    }
    float worth = word->weight * hippo_bm25_rarity(session_count, (double)counts.count);
    HIPPO_SCORES_EACH(session, &counts) {
        hippo_scores_at(&r->sessions, session->doc)->score += worth * hippo_bm25_presence(session->score, 1, 0);
    }
    hippo_txn_release_scores(t, &counts);
}

static void activate_by_words(hippo_txn *t, ranking *r) {
    hippo_search_run(t, &r->search, r->corpus, SEEDS_PER_RESULT * r->query->limit, &r->seeds);
    float best = hippo_scores_best(&r->seeds);
    if (best <= 0) return;
    double session_count = (double)HIPPO_RUN(t, "SELECT max(id) FROM session");
    for (size_t i = 0; i < r->search.count; i++) {
        HIPPO_POSTINGS_EACH(posting, &r->search.words[i].postings) {
            if (!hippo_scores_find(&r->seeds, posting->doc)) continue;
            spread(r, posting->doc, posting->earned / best, posting->asks, (int64_t)i + 1, repeat_share);
        }
        if (!r->search.words[i].unread_below) score_sessions(t, r, &r->search.words[i], session_count);
    }
}

static void activate_by_meaning(ranking *r) {
    HIPPO_SCORES_EACH(item, r->query->similar) {
        spread(r, item->doc, meaning_weight * item->score, false, -1, 0);
        hippo_score *session = hippo_scores_at(&r->sessions, item->doc >> HIPPO_SESSION_SHIFT);
        session->part = fmaxf(session->part, item->score * item->score);
    }
}

static void activate_by_date(hippo_txn *t, ranking *r) {
    hippo_days days;
    if (!hippo_date_find(r->query->text, hippo_day_of(t->now), &days)) return;
    hippo_buf postings = {0};
    hippo_index_read(t, hippo_term_of_day(days.first - 1), hippo_term_of_day(days.last + DAYS_TO_TELL), -1, DATED_TURNS,
                     &postings);
    HIPPO_POSTINGS_EACH(posting, &postings) hippo_scores_at(&r->activation, posting->doc)->score += date_weight;
    hippo_txn_release_buf(t, &postings);
}

static void activate_by_session(hippo_txn *t, ranking *r) {
    hippo_sql_value name = r->query->excluded_session;
    int64_t excluded = name.type == SQLITE_NULL ? 0 : HIPPO_RUN(t, "SELECT id FROM session WHERE name = ?", name);
    float best = hippo_scores_best(&r->sessions);
    HIPPO_SCORES_EACH(item, &r->activation) {
        const hippo_score *session = hippo_scores_find(&r->sessions, item->doc >> HIPPO_SESSION_SHIFT);
        if (session && best > 0) item->score += session_weight * session->score / best;
        if (session) item->score += session_weight / 2 * session->part;
        if (item->doc >> HIPPO_SESSION_SHIFT == excluded || (uint32_t)item->doc == 0) item->score = 0;
    }
}

static bool is_named(hippo_txn *t, const ranking *r, hippo_str speaker) {
    hippo_terms_add(t, &t->terms, HIPPO_TURN_SPEAKER, speaker, 1, false);
    bool named = false;
    for (size_t i = 0; i < r->name_count; i++) named |= hippo_scores_find(&t->terms, r->names[i]) != NULL;
    hippo_scores_clear(&t->terms);
    return named;
}

/* What the turn itself says for it: 0 if it does not exist or is not wanted. */
static float merit(hippo_txn *t, const ranking *r, int64_t place) {
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT length, traits, speaker, written FROM turn WHERE place = ?", place);
    if (!hippo_sql_next(t, row) || sqlite3_column_int64(row, 3) > r->query->as_of) return 0;
    if (r->query->speaker && sqlite3_stricmp(r->query->speaker, hippo_sql_text(row, 2)) != 0) return 0;
    int traits = sqlite3_column_int(row, 1);
    float mean_length = (float)r->corpus.length / (float)r->corpus.docs;
    float factor = 1 + length_boost * logf(((float)sqlite3_column_int(row, 0) + 3) / (mean_length + 3));
    factor = fminf(fmaxf(factor, 0.5F), 1.3F);
    if (traits & HIPPO_TURN_FIRST_PERSON) factor *= trait_boost;
    if (r->asks_when && (traits & HIPPO_TURN_TELLS_TIME)) factor *= trait_boost;
    return r->name_count && is_named(t, r, hippo_sql_str(row, 2)) ? factor * speaker_boost : factor;
}

static void choose(hippo_txn *t, ranking *r, hippo_scores *found) {
    size_t limit = r->query->limit, wanted = CANDIDATES_PER_RESULT * limit * (r->name_count ? 2 : 1);
    bool filtered = r->query->speaker || r->query->as_of != HIPPO_PRESENT;
    hippo_scores_keep_best(&r->activation, (filtered ? 16 : 2) * wanted);
    HIPPO_SCORES_EACH(item, &r->activation) {
        if (item->score <= 0 || found->count >= wanted) break;
        float factor = merit(t, r, item->doc);
        if (factor > 0) hippo_scores_at(found, item->doc)->score = item->score * factor;
    }
    hippo_scores_keep_best(found, limit);
    float confidence = hippo_search_confidence(&r->search, r->seeds.count ? r->seeds.items[0].note : 0);
    float best = hippo_scores_best(found);
    HIPPO_SCORES_EACH(item, found) item->score *= confidence / best;
}

void hippo_turns_search(hippo_txn *t, const hippo_turn_query *query, hippo_scores *found) {
    hippo_turns_load_tail(t);
    const hippo_fabric *fabric = t->fabric;
    hippo_corpus corpus = {fabric->meta.turns.docs + fabric->tail_size.docs,
                           fabric->meta.turns.length + fabric->tail_size.length};
    if (corpus.docs == 0) return;
    ranking r = {.query = query, .corpus = corpus};
    hippo_search_start(t, &r.search, HIPPO_TURN_WORD, query->text);
    hippo_txn_check_memory(t, hippo_analyze(t->analyzer, query->text, on_question_word, &r.asks_when));
    find_names(t, &r);
    activate_by_words(t, &r);
    activate_by_meaning(&r);
    activate_by_date(t, &r);
    activate_by_session(t, &r);
    choose(t, &r, found);
    hippo_search_free(t, &r.search);
    hippo_txn_release_scores(t, &r.seeds);
    hippo_txn_release_scores(t, &r.activation);
    hippo_txn_release_scores(t, &r.sessions);
}
