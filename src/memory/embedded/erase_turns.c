/* The turns that go with an erasure: those that wrote the thing, and those that repeat it. */
#include "memory/embedded/erase.h"
#include "memory/embedded/sources.h"
#include "memory/embedded/turns.h"

enum { DISTINCT_BYTES = 6, DISTINCT_WORDS_BYTES = 16, SHARED_DIGITS = 3 };

static void erase_one(hippo_txn *t, hippo_erasure *job, int64_t id) {
    job->turns +=
        hippo_erase_collect(t, &job->ids, HIPPO_QUERY(t, "SELECT " HIPPO_SQL_TURN_ID " FROM turn u WHERE id = ?", id));
    hippo_turn_delete(t, id);
}

void hippo_erase_turns(hippo_txn *t, hippo_erasure *job, hippo_scores ids) {
    for (size_t i = 0, count = ids.count; i < count; i++) {
        int64_t partner = HIPPO_RUN(
            t, "SELECT request + reply - ?1 FROM exchange WHERE request IN (?1, ?1 - 1) AND ?1 IN (request, reply)",
            ids.items[i].doc);
        if (partner) hippo_scores_at(&ids, partner);
    }
    HIPPO_SCORES_EACH(id, &ids) {
        job->exchanges += !HIPPO_RUN(t, "SELECT 1 FROM exchange WHERE request = ?1 - 1 AND reply = ?1", id->doc);
    }
    HIPPO_SCORES_EACH(id, &ids) erase_one(t, job, id->doc);
    hippo_txn_release_scores(t, &ids);
}

#define LOGGED_UNDER " FROM json_each(?) CROSS JOIN turn u WHERE " HIPPO_SQL_IS_UNDER("uid") " AND traits & 4"

void hippo_erase_exchanges(hippo_txn *t, hippo_erasure *job, hippo_str origins) {
    hippo_erase_turns(t, job, hippo_erase_ids_of(t, HIPPO_QUERY(t, "SELECT u.id" LOGGED_UNDER, origins)));
}

/* Whether a text is too particular to come up by chance, as an address, a code or a sentence is. */
static bool is_distinct(const char *text) {
    return strlen(text) >= (strpbrk(text, "0123456789@") ? DISTINCT_BYTES : DISTINCT_WORDS_BYTES);
}

static bool holds(hippo_str folded, const char *phrase) {
    return phrase && hippo_holds_phrase(folded, hippo_str_of(phrase));
}

static bool gives_context(hippo_str folded, const hippo_phrase *phrase) {
    return !phrase->label || holds(folded, phrase->label) || holds(folded, phrase->attribute);
}

typedef struct {
    hippo_str text, request; /* folded; `request` is empty unless this is a logged reply */
    int64_t written;
    bool has_origin, is_beside_writer;
} message;

typedef enum { STAYS, REPEATS, GOES } verdict;

/* agent/erasure/judge.lua applies the same rules to the journal. */
static verdict judge(const message *m, const hippo_phrase *phrase) {
    if (!holds(m->text, phrase->text)) return STAYS;
    if (phrase->is_given) return GOES;
    if (!gives_context(m->text, phrase) && !gives_context(m->request, phrase)) return STAYS;
    if (!m->has_origin) return phrase->is_unsourced ? GOES : STAYS;
    if (m->is_beside_writer) return REPEATS;
    if (m->written < phrase->written) return STAYS;
    bool is_from_memory = m->request.len && !holds(m->request, phrase->text);
    return is_from_memory || is_distinct(phrase->text) ? REPEATS : STAYS;
}

/* One pass serves all the phrases. Notes a verdict for each turn that does not stay. */
static hippo_scores judge_all(hippo_txn *t, const hippo_phrase *phrases, size_t count, const hippo_scores *sessions) {
    sqlite3_stmt *rows = HIPPO_QUERY(
        t, "SELECT id, text, written, uid NOT NULL AND traits & 4, place >> 32, (SELECT 1 FROM exchange WHERE request ="
           " u.id - 1 AND reply = u.id) FROM turn u UNION ALL SELECT id, caption, 0, 0, 0, 0 FROM turn WHERE caption"
           " NOT NULL UNION ALL SELECT id, speaker, 0, 0, 0, 0 FROM turn WHERE NOT traits & 4 AND speaker NOT NULL"
           " UNION ALL SELECT request, iif(typeof(key) = 'text', key, '') || ' ' || coalesce(atom, ''), 0, 0, 0, 0"
           " FROM exchange, json_tree(metadata)");
    hippo_scores verdicts = {0};
    hippo_buf folded[2] = {{0}}; /* this row's text and the last one's, which for a reply is its request */
    for (int now = 0; hippo_sql_next(t, rows); now = !now) {
        folded[now].len = 0;
        hippo_fold_name(&folded[now], hippo_sql_str(rows, 1));
        message m = {
            .text = hippo_buf_str(&folded[now]),
            .request = sqlite3_column_int(rows, 5) ? hippo_buf_str(&folded[!now]) : HIPPO_STR(""),
            .written = sqlite3_column_int64(rows, 2),
            .has_origin = sqlite3_column_int(rows, 3),
            .is_beside_writer = hippo_scores_find(sessions, sqlite3_column_int64(rows, 4)) != NULL,
        };
        verdict worst = STAYS;
        for (size_t i = 0; i < count && worst != GOES; i++) {
            verdict one = judge(&m, &phrases[i]);
            if (one > worst) worst = one;
        }
        if (worst != STAYS) hippo_scores_at(&verdicts, sqlite3_column_int64(rows, 0))->note |= worst;
    }
    hippo_txn_release_buf(t, &folded[0]);
    hippo_txn_release_buf(t, &folded[1]);
    return verdicts;
}

/* A reply that only repeats the thing goes without its request. */
static void erase_judged(hippo_txn *t, hippo_erasure *job, hippo_scores verdicts) {
    hippo_scores gone = {0}, repeating = {0};
    HIPPO_SCORES_EACH(turn, &verdicts) {
        bool is_reply = HIPPO_RUN(t, "SELECT 1 FROM exchange WHERE request = ?1 - 1 AND reply = ?1", turn->doc);
        if (turn->note & GOES || !is_reply) {
            hippo_scores_at(turn->note & GOES ? &gone : &repeating, turn->doc);
            continue;
        }
        hippo_erase_collect(t, &job->ids, HIPPO_QUERY(t, "SELECT uid FROM turn WHERE id = ?", turn->doc - 1));
        HIPPO_RUN(t, "UPDATE exchange SET replied = 0 WHERE request = ?", turn->doc - 1);
        erase_one(t, job, turn->doc);
    }
    hippo_erase_turns(t, job, gone);
    int64_t exchanges = job->exchanges; /* the agent's journal keeps the others, without the thing */
    hippo_erase_turns(t, job, repeating);
    job->exchanges = exchanges;
    hippo_txn_release_scores(t, &verdicts);
}

void hippo_erase_repeating(hippo_txn *t, hippo_erasure *job, hippo_str ids) {
    hippo_scores verdicts = hippo_erase_ids_of(
        t, HIPPO_QUERY(t, "SELECT u.id FROM json_each(?) CROSS JOIN turn u WHERE uid = value AND traits & 4", ids));
    HIPPO_SCORES_EACH(turn, &verdicts) turn->note = REPEATS;
    erase_judged(t, job, verdicts);
}

static bool has_digit(hippo_str word) {
    return strcspn(word.data, "0123456789") < word.len;
}

/* Whether the word has a run of three digits or more that is in `value` too. */
static bool shares_number(hippo_str word, const char *value) {
    for (size_t at = 0; at + SHARED_DIGITS <= word.len; at++) {
        bool is_number = strspn(word.data + at, "0123456789") >= SHARED_DIGITS;
        if (is_number && memmem(value, strlen(value), word.data + at, SHARED_DIGITS)) return true;
    }
    return false;
}

/* A model stores "1990-03-12" when it is told "12 March 1990", and later repeats either. So the writer's own spelling
 * is a phrase too: a run of words with digits, at most one other word apart, that shares a number with the value. */
static void add_spellings(hippo_txn *t, hippo_erasure *job, hippo_phrase phrase, const char *said) {
    const char *start = NULL, *end = NULL;
    bool is_related = false;
    for (int gap = 0; start || *said;) {
        said += strspn(said, " \t\r\n");
        hippo_str word = {said, strcspn(said, " \t\r\n")};
        said += word.len;
        if (has_digit(word)) {
            start = start ? start : word.data;
            for (end = said; strchr(".,;:!?)", end[-1]);) end--;
            is_related |= shares_number(word, phrase.text);
            gap = 0;
        } else if (start && ++gap > 1) {
            hippo_phrase spelling = {hippo_txn_copy(t, (hippo_str){start, (size_t)(end - start)}),
                                     .written = phrase.written};
            bool is_other = !strstr(spelling.text, phrase.text) && is_distinct(spelling.text);
            if (is_related && is_other) hippo_buf_add(&job->phrases, &spelling, sizeof spelling);
            start = NULL;
            is_related = false;
        }
    }
}

static void add_all_spellings(hippo_txn *t, hippo_erasure *job, hippo_str origins) {
    size_t count = job->phrases.len / sizeof(hippo_phrase);
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT text" LOGGED_UNDER " AND speaker = 'user'", origins);
    while (hippo_sql_next(t, rows)) {
        for (size_t i = 0; i < count && !job->phrases.failed; i++) {
            hippo_phrase phrase = ((const hippo_phrase *)(void *)job->phrases.data)[i];
            if (!phrase.is_given && !phrase.label) add_spellings(t, job, phrase, hippo_sql_text(rows, 0));
        }
    }
}

static void reply_phrases(hippo_txn *t, const hippo_phrase *phrases, size_t count) {
    hippo_reply_open(t, "texts", '[');
    for (size_t i = 0; i < count; i++) {
        if (!phrases[i].label) hippo_reply_text(t, NULL, phrases[i].text);
    }
    hippo_reply_close(t, ']');
    hippo_reply_open(t, "phrases", '[');
    for (const hippo_phrase *phrase = phrases; phrase < phrases + count; phrase++) {
        hippo_reply_open(t, NULL, '{');
        hippo_reply_text(t, "text", phrase->text);
        if (phrase->label) hippo_reply_text(t, "label", phrase->label);
        if (phrase->attribute) hippo_reply_text(t, "attribute", phrase->attribute);
        hippo_reply_bool(t, "given", phrase->is_given);
        hippo_reply_bool(t, "unsourced", phrase->is_unsourced);
        hippo_reply_bool(t, "distinct", is_distinct(phrase->text));
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
}

void hippo_erase_copies(hippo_txn *t, hippo_erasure *job) {
    hippo_buf list = {0};
    hippo_buf_printf(&list, "[%s]", hippo_buf_text(&job->origins));
    hippo_str origins = hippo_str_of(hippo_txn_keep(t, &list));
    add_all_spellings(t, job, origins);
    hippo_phrase none, *phrases = job->phrases.len ? (hippo_phrase *)(void *)job->phrases.data : &none;
    size_t count = job->phrases.len / sizeof *phrases;
    reply_phrases(t, phrases, count);
    if (count == 0) return;
    for (hippo_phrase *phrase = phrases; phrase < phrases + count; phrase++) {
        phrase->text = hippo_txn_fold(t, phrase->text);
        if (phrase->label) phrase->label = hippo_txn_fold(t, phrase->label);
        if (phrase->attribute) phrase->attribute = hippo_txn_fold(t, phrase->attribute);
    }
    hippo_scores sessions = hippo_erase_ids_of(t, HIPPO_QUERY(t, "SELECT place >> 32" LOGGED_UNDER, origins));
    hippo_erase_exchanges(t, job, origins);
    erase_judged(t, job, judge_all(t, phrases, count, &sessions));
    hippo_txn_release_scores(t, &sessions);
}
