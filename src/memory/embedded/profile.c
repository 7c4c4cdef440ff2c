/* The concepts to give at the start of a conversation: those about the user, and then the latest of the rest. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/index.h"
#include "memory/embedded/sql.h"

enum { OTHER = 1, BY_WORDS, BY_TYPE, BY_NAME };

/* Models name what they store about the user in many ways, but mostly with one of these words. */
#define PERSONAL_WORDS "user preference prefer preferred favourite favorite allergy allergic intolerance diet dietary"

static void add_rows(hippo_txn *t, hippo_scores *found, sqlite3_stmt *rows, float standing) {
    while (hippo_sql_next(t, rows)) {
        hippo_score *item =
            hippo_scores_at(found, hippo_concept_as_of(t, sqlite3_column_int64(rows, 0), HIPPO_PRESENT));
        item->score = fmaxf(item->score, standing);
    }
}

static void add_by_words(hippo_txn *t, hippo_scores *found, size_t limit) {
    hippo_search search;
    hippo_search_start(t, &search, HIPPO_CONCEPT_WORD, HIPPO_STR(PERSONAL_WORDS), false);
    hippo_search_run(t, &search, t->fabric->meta.concepts, limit, found);
    hippo_search_free(t, &search);
    HIPPO_SCORES_EACH(item, found) item->score = BY_WORDS;
}

void hippo_profile_reply(hippo_txn *t, const hippo_json *args) {
    const hippo_json *excluded_types = hippo_arg_list(t, args, "excludeTypes", HIPPO_JSON_STRING);
    int64_t limit = hippo_arg_count(t, args, "profile", 0);
    hippo_scores found = {0};
    if (t->fabric->meta.concepts.docs > 0) {
        add_by_words(t, &found, (size_t)limit);
        add_rows(t, &found,
                 HIPPO_QUERY(
                     t, "SELECT concept FROM name WHERE key IN ('the user', 'me', 'myself', 'user profile', fold(?))",
                     hippo_arg_text(t, args, "userLabel", "user")),
                 BY_NAME);
        add_rows(t, &found,
                 HIPPO_QUERY(
                     t,
                     "SELECT id FROM concept WHERE type COLLATE NOCASE IN ('USER', 'PROFILE', 'PREFERENCE', 'ALLERGY')"
                     " LIMIT ?",
                     limit),
                 BY_TYPE);
        add_rows(t, &found, HIPPO_QUERY(t, "SELECT id FROM concept ORDER BY updated DESC LIMIT ?", limit), OTHER);
    }
    hippo_reply_bool(t, "isAll", t->fabric->meta.concepts.docs <= limit);
    hippo_scores_keep_best(&found, (size_t)limit);
    hippo_reply_open(t, "profile", '[');
    HIPPO_SCORES_EACH(item, &found) {
        sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT type FROM concept WHERE id = ? AND merged_into IS NULL", item->doc);
        if (!hippo_sql_next(t, row)) continue;
        const char *type = hippo_sql_text(row, 0);
        if (strcmp(type, HIPPO_HUB_TYPE) == 0 || hippo_list_has(excluded_types, type)) continue;
        hippo_reply_open(t, NULL, '{');
        hippo_concept_reply_card(t, item->doc, HIPPO_PRESENT, NULL);
        hippo_concept_reply_fact_times(t, item->doc);
        hippo_reply_bool(t, "isPersonal", item->score > OTHER);
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    hippo_txn_release_scores(t, &found);
}
