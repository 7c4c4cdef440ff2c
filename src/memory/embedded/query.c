/* Answers a question with the concepts that match it, their facts and their events. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/index.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/thought.h"
#include "memory/retrieval/dates.h"

#include <stdlib.h>

enum { HITS = 10, HOPS = 2, EVENTS = 20 };

typedef struct {
    hippo_thought thought;
    hippo_scores words; /* of the question */
    hippo_scores events;
    bool asks_time, asks_interval, asks_attribute;
} question;

static void on_question_word(void *data, hippo_term term) {
    question *q = data;
    q->asks_interval |=
        hippo_str_is(term.text, "between") || hippo_str_is(term.text, "long") || hippo_str_is(term.text, "day");
    q->asks_time |= hippo_str_is(term.text, "when") || hippo_str_is(term.text, "timelin");
}

static float shared_words(hippo_txn *t, const question *q, hippo_str text) {
    hippo_terms_add(t, &t->terms, HIPPO_CONCEPT_WORD, text, 1, false);
    float shared = 0;
    HIPPO_SCORES_EACH(word, &t->terms) shared += hippo_scores_find(&q->words, word->doc) ? 1.0F : 0;
    hippo_scores_clear(&t->terms);
    return shared;
}

static void reply_hits(hippo_txn *t, const question *q) {
    hippo_buf prose = {0};
    hippo_reply_open(t, "semanticHits", '[');
    HIPPO_SCORES_EACH(hit, &q->thought.results) {
        if (prose.len) hippo_buf_add_char(&prose, '\n');
        hippo_reply_open(t, NULL, '{');
        hippo_concept_reply_card(t, hit->doc, HIPPO_PRESENT, &prose);
        hippo_reply_score(t, "score", hit->score);
        hippo_reply_rows(t, "linked",
                         HIPPO_QUERY(t,
                                     "SELECT label FROM edge CROSS JOIN concept ON id = target WHERE source = ? AND"
                                     " retired IS NULL ORDER BY weight DESC LIMIT ?",
                                     hit->doc, HITS));
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    hippo_reply_text(t, "formatted", hippo_txn_keep(t, &prose));
}

static void reply_facts(hippo_txn *t, question *q) {
    hippo_reply_open(t, "facts", '[');
    HIPPO_SCORES_EACH(hit, &q->thought.results) {
        if (hippo_thought_way(&q->thought, hit->note)->depth > 0) continue;
        sqlite3_stmt *rows = HIPPO_QUERY(t,
                                         "SELECT uid AS conceptId, label AS concept, attribute, value FROM fact f JOIN"
                                         " concept c ON c.id = f.concept WHERE c.id = ? AND retired IS NULL",
                                         hit->doc);
        while (hippo_sql_next(t, rows)) {
            q->asks_attribute |= shared_words(t, q, hippo_sql_str(rows, 2)) > 0;
            hippo_reply_object(t, rows);
        }
    }
    hippo_reply_close(t, ']');
}

/* Those that share words with the question come first. */
static void reply_events(hippo_txn *t, question *q) {
    HIPPO_SCORES_EACH(hit, &q->thought.results) {
        if (hippo_thought_way(&q->thought, hit->note)->depth > 0) continue;
        sqlite3_stmt *rows =
            HIPPO_QUERY(t, "SELECT id, event, unixepoch(date) / 86400 FROM event WHERE concept = ?", hit->doc);
        while (hippo_sql_next(t, rows)) {
            hippo_score *event = hippo_scores_at(&q->events, sqlite3_column_int64(rows, 0));
            event->score = hit->score + shared_words(t, q, hippo_sql_str(rows, 1));
            event->note = sqlite3_column_int64(rows, 2);
        }
    }
    hippo_scores_keep_best(&q->events, EVENTS);
    hippo_reply_open(t, "timeline", '[');
    HIPPO_SCORES_EACH(event, &q->events) {
        sqlite3_stmt *row = HIPPO_QUERY(t,
                                        "SELECT date, event, detail, label AS concept FROM event e JOIN concept c ON"
                                        " c.id = e.concept WHERE e.id = ?",
                                        event->doc);
        while (hippo_sql_next(t, row)) hippo_reply_object(t, row);
    }
    hippo_reply_close(t, ']');
}

void hippo_op_query(hippo_txn *t, const hippo_json *args) {
    question q = {.thought = hippo_thought_of(t, args, "question", HOPS, HITS)};
    q.thought.without_hubs = true;
    hippo_days days;
    q.asks_time = hippo_date_find(q.thought.about, q.thought.today, &days).len > 0;
    hippo_txn_check_memory(t, hippo_analyze(t->analyzer, q.thought.about, on_question_word, &q));
    hippo_terms_add(t, &q.words, HIPPO_CONCEPT_WORD, q.thought.about, 1, false);
    hippo_thought_run(t, &q.thought);

    hippo_reply_text(t, "question", q.thought.about.data);
    hippo_reply_bool(t, "hasResults", q.thought.results.count > 0);
    hippo_reply_int(t, "thinkPaths", (int64_t)q.thought.results.count);
    reply_hits(t, &q);
    reply_facts(t, &q);
    reply_events(t, &q);
    bool about_time = (q.asks_time || q.asks_interval) && q.events.count > 0;
    hippo_reply_text(t, "queryType", about_time ? "timeline" : q.asks_attribute ? "fact" : "semantic");
    if (q.asks_interval && q.events.count >= 2) {
        hippo_reply_int(t, "daysBetween", llabs(q.events.items[0].note - q.events.items[1].note));
    } else {
        hippo_reply_text(t, "daysBetween", NULL);
    }
    hippo_txn_release_scores(t, &q.words);
    hippo_txn_release_scores(t, &q.events);
    hippo_thought_free(t, &q.thought);
}
