/* Ranks the turns of past conversations. What answers a question often shares no word with it, but stands next to a
 * turn that does, in a session about the subject, on the day or from the speaker that the question names. */
#include "memory/embedded/index.h"
#include "memory/embedded/turns.h"
#include "memory/retrieval/question.h"

enum {
    SEEDS_PER_RESULT = 12,
    CANDIDATES_PER_RESULT = 4,
    DATED_TURNS = 4096,
    DAYS_TO_TELL = 7, /* what happened is often told in the week after */
    MOST_NAMES = 8,
    MOST_CHANGES = 2,
    FOR_A_REMARK = 3,
    OPENING_TURNS = 2,
    SHORT_WORDS = 6, /* a message with no more is about each of them, and about its date */
};

/* Each weight was tried without, on conversations that it was not chosen on; docs/speed.md has the method. */

/* The share of its score that a turn gives to each turn from two before it to two after it. */
static const float nearby[] = {0.3F, 0.2F, 1, 0.2F, 0.5F};
static const float answer_share = 0.65F; /* to the next turn, from one that asks */
static const float repeat_share = 0.3F;  /* of a word that a turn has already been credited with */
static const float session_weight = 0.4F, date_weight = 0.7F, told_after_weight = 0.6F, meaning_weight = 1;
static const float name_weight = 0.1F; /* people seldom say their own name */
static const float speaker_boost = 1.7F, first_person_boost = 1.3F, length_boost = 0.15F;
static const float time_boost = 1.15F, when_boost = 1.2F; /* for telling a time; and more, to a question of when */
static const float opening_boost = 1.3F;                  /* people begin a conversation with their news */
/* Tie-breakers between similar turns: for the one on the day that was asked about, and otherwise for the later one. */
static const float day_boost = 1.05F, later_boost = 0.03F;
static const float change_share = 0.6F; /* of the best turn's score */

/* The share of a message's words that a turn must hold to be recalled. question_part is for a question that stands
 * alone or is about the user, mixed_part for another question among remarks, personal_part for a short remark about the
 * user, and remark_part for any other remark. */
static const float question_part = 0.1F, mixed_part = 0.8F, personal_part = 0.3F, remark_part = 0.7F;

typedef struct {
    const hippo_turn_query *query;
    hippo_corpus corpus;
    hippo_search search;
    hippo_scores seeds, activation;
    hippo_scores sessions; /* scored by words, with how close their closest turn is in meaning as the part */
    int64_t names[MOST_NAMES];
    size_t name_count;
    hippo_question question;
    const char *role; /* "user" or "assistant", if the question is about one of them */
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

static void exclude(hippo_txn *t, ranking *r) {
    int64_t first = 0;
    if (r->query->excluded_session.type != SQLITE_NULL) {
        first = HIPPO_RUN(t, "SELECT id FROM session WHERE name = ?", r->query->excluded_session)
                << HIPPO_SESSION_SHIFT;
    } else if (r->query->excluded_from) {
        first = HIPPO_RUN(t, "SELECT place FROM turn WHERE uid = ?", r->query->excluded_from);
    }
    if (!first) return;
    r->search.skip_first = first;
    r->search.skip_last = first | UINT32_MAX;
}

static bool is_excluded(const ranking *r, int64_t place) {
    return place >= r->search.skip_first && place <= r->search.skip_last;
}

/* Adds a turn's score to its neighbours'. If one source reaches a turn several times, its best share counts in full,
 * and the others only by `repeat`. */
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

static void activate_by_words(hippo_txn *t, ranking *r) {
    hippo_search_run(t, &r->search, r->corpus, SEEDS_PER_RESULT * r->query->limit, &r->seeds);
    float best = hippo_scores_best(&r->seeds);
    if (best <= 0) return;
    for (size_t i = 0; i < r->search.count; i++) {
        HIPPO_POSTINGS_EACH(posting, &r->search.words[i].postings) {
            if (!hippo_scores_find(&r->seeds, posting->doc)) continue;
            spread(r, posting->doc, posting->earned / best, posting->asks, (int64_t)i + 1, repeat_share);
        }
    }
}

static void activate_by_meaning(ranking *r) {
    HIPPO_SCORES_EACH(item, r->query->similar) {
        spread(r, item->doc, meaning_weight * item->score, false, -1, 0);
        hippo_score *session = hippo_scores_at(&r->sessions, item->doc >> HIPPO_SESSION_SHIFT);
        session->part = fmaxf(session->part, item->score * item->score);
    }
}

static void activate_days(hippo_txn *t, ranking *r, int64_t first, int64_t last, float weight) {
    hippo_buf postings = {0};
    hippo_index_read(t, hippo_term_of_day(first), hippo_term_of_day(last), -1, DATED_TURNS, &postings);
    HIPPO_POSTINGS_EACH(posting, &postings) hippo_scores_at(&r->activation, posting->doc)->score += weight;
    hippo_txn_release_buf(t, &postings);
}

/* The index has days in UTC, so this takes those that overlap the asker's. */
static void activate_by_date(hippo_txn *t, ranking *r) {
    if (!r->question.is_dated) return;
    int64_t first = hippo_day_of(r->question.days.first * HIPPO_DAY_MS - r->query->offset_ms);
    int64_t last = hippo_day_of((r->question.days.last + 1) * HIPPO_DAY_MS - 1 - r->query->offset_ms);
    activate_days(t, r, first, last, date_weight);
    activate_days(t, r, last + 1, last + DAYS_TO_TELL, told_after_weight);
}

/* Turns a word's postings into those of sessions, for BM25 with each session as one document. A word that was not read
 * whole is left with none. */
static void fold_into_sessions(hippo_search_word *word, double session_count) {
    hippo_posting *sessions = (hippo_posting *)(void *)word->postings.data;
    size_t count = 0;
    if (word->unread_below) hippo_buf_clear(&word->postings);
    HIPPO_POSTINGS_EACH(posting, &word->postings) {
        hippo_posting folded = {.doc = posting->doc >> HIPPO_SESSION_SHIFT, .earned = posting->count};
        if (count && sessions[count - 1].doc == folded.doc) folded.earned += sessions[--count].earned;
        sessions[count++] = folded;
    }
    word->postings.len = count * sizeof *sessions;
    float worth = word->weight * hippo_bm25_rarity(session_count, (double)count);
    HIPPO_POSTINGS_EACH(session, &word->postings) session->earned = worth * hippo_bm25_presence(session->earned, 1, 0);
}

/* Scores the sessions of the activated turns by their words. Returns the best score of any session. */
static float score_sessions(hippo_txn *t, ranking *r) {
    if (hippo_scores_best(&r->seeds) <= 0) return 0;
    double session_count = (double)HIPPO_RUN(t, "SELECT max(id) FROM session");
    HIPPO_SCORES_EACH(item, &r->activation) hippo_scores_at(&r->sessions, item->doc >> HIPPO_SESSION_SHIFT);
    for (size_t i = 0; i < r->search.count; i++) {
        fold_into_sessions(&r->search.words[i], session_count);
        HIPPO_POSTINGS_EACH(posting, &r->search.words[i].postings) {
            hippo_score *session = hippo_scores_find(&r->sessions, posting->doc);
            if (session) session->score += posting->earned;
        }
    }
    hippo_scores top = {0};
    hippo_search_sum(&r->search, 1, &top); /* no session's number is among the places that the search skips */
    float best = hippo_scores_best(&top);
    hippo_txn_release_scores(t, &top);
    return best;
}

static void activate_by_session(hippo_txn *t, ranking *r) {
    float best = score_sessions(t, r);
    HIPPO_SCORES_EACH(item, &r->activation) {
        const hippo_score *session = hippo_scores_find(&r->sessions, item->doc >> HIPPO_SESSION_SHIFT);
        if (session && best > 0) item->score += session_weight * session->score / best;
        if (session) item->score += session_weight / 2 * session->part;
        if (is_excluded(r, item->doc) || (uint32_t)item->doc == 0) item->score = 0;
    }
}

static bool is_named(hippo_txn *t, const ranking *r, hippo_str speaker) {
    hippo_terms_add(t, &t->terms, HIPPO_TURN_SPEAKER, speaker, 1, false);
    bool named = false;
    for (size_t i = 0; i < r->name_count; i++) named |= hippo_scores_find(&t->terms, r->names[i]) != NULL;
    hippo_scores_clear(&t->terms);
    return named;
}

/* The factor by which a turn's own traits, such as its length and age, scale its score. It is 0 if the turn does not
 * exist or the query excludes it. */
static float merit(hippo_txn *t, const ranking *r, int64_t place) {
    sqlite3_stmt *row = HIPPO_QUERY(
        t, "SELECT length, traits, speaker, written, coalesce(happened, written), id FROM turn WHERE place = ?", place);
    if (!hippo_sql_next(t, row) || sqlite3_column_int64(row, 3) > r->query->as_of) return 0;
    if (r->query->speaker && sqlite3_stricmp(r->query->speaker, hippo_sql_text(row, 2)) != 0) return 0;
    int traits = sqlite3_column_int(row, 1);
    float mean_length = (float)r->corpus.length / (float)r->corpus.docs;
    float factor = 1 + length_boost * logf(((float)sqlite3_column_int(row, 0) + 3) / (mean_length + 3));
    factor = fminf(fmaxf(factor, 0.5F), 1.3F);
    factor *= 1 + later_boost * (float)sqlite3_column_int64(row, 5) / (float)t->fabric->tail_turn;
    if (traits & HIPPO_TURN_FIRST_PERSON) factor *= first_person_boost;
    if ((uint32_t)place <= OPENING_TURNS) factor *= opening_boost;
    if (traits & HIPPO_TURN_TELLS_TIME) factor *= time_boost;
    if (r->question.asks_when && (traits & HIPPO_TURN_TELLS_TIME)) factor *= when_boost;
    int64_t day = hippo_day_of(sqlite3_column_int64(row, 4) + r->query->offset_ms);
    if (r->question.is_dated && day >= r->question.days.first && day <= r->question.days.last) factor *= day_boost;
    bool is_subject = traits & HIPPO_TURN_LOGGED ? r->role && strcmp(r->role, hippo_sql_text(row, 2)) == 0
                                                 : r->name_count && is_named(t, r, hippo_sql_str(row, 2));
    return is_subject ? factor * speaker_boost : factor;
}

static void choose(hippo_txn *t, ranking *r, hippo_scores *found) {
    size_t limit = r->query->limit, wanted = CANDIDATES_PER_RESULT * limit * (r->name_count || r->role ? 2 : 1);
    bool filtered = r->query->speaker || r->query->as_of != HIPPO_PRESENT;
    hippo_scores_keep_best(&r->activation, (filtered ? 16 : 2) * wanted);
    HIPPO_SCORES_EACH(item, &r->activation) {
        if (item->score <= 0 || found->count >= wanted) break;
        float factor = merit(t, r, item->doc);
        if (factor > 0) hippo_scores_at(found, item->doc)->score = item->score * factor;
    }
    hippo_scores_keep_best(found, limit);
}

/* The best match may be out of date, and its correction may share no word with it: "I drive a Golf", and then "I bought
 * a Tesla". So for a question about the user's present, their later messages that tell of a change are added. */
static void add_later_changes(hippo_txn *t, const ranking *r, hippo_scores *found) {
    if (!found->count || r->question.subject != HIPPO_WORD_FIRST || r->question.of_the_past) return;
    float score = found->items[0].score * change_share;
    sqlite3_stmt *rows =
        HIPPO_QUERY(t,
                    "SELECT place FROM turn INDEXED BY turn_change WHERE traits & 8 AND id > (SELECT id"
                    " FROM turn WHERE place = ?) AND speaker = 'user' ORDER BY id DESC LIMIT ?",
                    found->items[0].doc, MOST_CHANGES);
    while (hippo_sql_next(t, rows)) {
        int64_t place = sqlite3_column_int64(rows, 0);
        if (is_excluded(r, place) || merit(t, r, place) <= 0) continue;
        hippo_score *item = hippo_scores_at(found, place);
        item->score = fmaxf(item->score, score);
    }
    hippo_scores_keep_best(found, r->query->limit);
}

/* How much of what a message is about the turn has, by its words or its meaning: from 0 to 1. */
static float bearing(const ranking *r, int64_t place) {
    const hippo_score *seed = hippo_scores_find(&r->seeds, place),
                      *similar = hippo_scores_find(r->query->similar, place);
    return fmaxf(seed ? seed->part : 0, similar && !is_excluded(r, place) ? similar->part : 0);
}

/* Whether a message asks for something that the turns may hold. */
static bool is_answerable(const ranking *r) {
    const hippo_question *q = &r->question;
    if (!q->asks) return false;
    if (q->is_dated && q->of_the_talk && r->search.count <= SHORT_WORDS) return true;
    float best = 0;
    HIPPO_SCORES_EACH(seed, &r->seeds) best = fmaxf(best, bearing(r, seed->doc));
    HIPPO_SCORES_EACH(near, r->query->similar) best = fmaxf(best, bearing(r, near->doc));
    return best >= (q->only_asks || q->of_the_talk ? question_part : mixed_part);
}

/* A remark brings back only a few turns that are plainly about the same thing. One shared word shows that only if it is
 * all that was said. */
static void keep_the_same_subject(ranking *r) {
    bool is_personal = r->question.subject == HIPPO_WORD_FIRST && r->search.count <= SHORT_WORDS;
    HIPPO_SCORES_EACH(item, &r->activation) {
        const hippo_score *seed = hippo_scores_find(&r->seeds, item->doc);
        bool is_chance = seed && seed->note < 2 && r->question.words > 1;
        if (is_chance || bearing(r, item->doc) < (is_personal ? personal_part : remark_part)) item->score = 0;
    }
    hippo_scores_keep_best(&r->activation, FOR_A_REMARK);
}

/* The date is searched for as a date: a turn that says "yesterday" is not one of yesterday. */
static hippo_str without_date(hippo_txn *t, hippo_str text, hippo_str date) {
    char *copy = date.len ? hippo_arena_copy(&t->arena, text) : NULL;
    if (!copy) return text;
    memset(copy + (date.data - text.data), ' ', date.len);
    return (hippo_str){copy, text.len};
}

void hippo_turns_search(hippo_txn *t, const hippo_turn_query *query, hippo_scores *found) {
    hippo_turns_load_tail(t);
    const hippo_fabric *fabric = t->fabric;
    hippo_corpus corpus = {fabric->meta.turns.docs + fabric->tail_size.docs,
                           fabric->meta.turns.length + fabric->tail_size.length};
    if (corpus.docs == 0) return;
    ranking r = {.query = query, .corpus = corpus};
    hippo_txn_check_memory(t, hippo_question_read(t->analyzer, query->text, query->today, &r.question));
    r.role = !r.question.subject ? NULL : r.question.subject == HIPPO_WORD_FIRST ? "user" : "assistant";
    hippo_str words = without_date(t, query->text, r.question.date_words);
    hippo_search_start(t, &r.search, HIPPO_TURN_WORD, words, query->is_message);
    exclude(t, &r);
    find_names(t, &r);
    activate_by_words(t, &r);
    activate_by_meaning(&r);
    activate_by_date(t, &r);
    activate_by_session(t, &r);
    if (query->is_message && !is_answerable(&r)) keep_the_same_subject(&r);
    choose(t, &r, found);
    add_later_changes(t, &r, found);
    float confidence = hippo_search_confidence(&r.search, r.seeds.count ? r.seeds.items[0].note : 0);
    float best = hippo_scores_best(found);
    HIPPO_SCORES_EACH(item, found) item->score *= confidence / best;
    hippo_search_free(t, &r.search);
    hippo_txn_release_scores(t, &r.seeds);
    hippo_txn_release_scores(t, &r.activation);
    hippo_txn_release_scores(t, &r.sessions);
}
