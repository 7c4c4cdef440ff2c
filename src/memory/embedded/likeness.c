/* What the store notices by itself: concepts that may be the same, and concepts that share facts. It never merges. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/index.h"
#include "memory/embedded/sql.h"

#define MOST_RECENT "200"

enum {
    HOLDERS = 32, /* a word or fact that more concepts have says nothing about any two of them */
    CANDIDATES = 3,
    HOUR_MS = 3600000,
};

static const float alike = 0.75F, somewhat_alike = 0.5F;

/* Adds a point for each other concept that has `term`, if few do. Returns whether few do. */
static bool count_holders(hippo_txn *t, int64_t term, int64_t concept, hippo_scores *others) {
    hippo_buf postings = {0};
    bool rare =
        hippo_index_read(t, term, term, -1, HOLDERS, &postings) && postings.len <= HOLDERS * sizeof(hippo_posting);
    HIPPO_POSTINGS_EACH(posting, &postings) {
        if (!rare || posting->doc == concept) continue;
        hippo_score *other = hippo_scores_at(others, posting->doc);
        other->score++;
        other->note = posting->length;
    }
    hippo_txn_release_buf(t, &postings);
    return rare;
}

static int64_t shared_facts(hippo_txn *t, int64_t a, int64_t b) {
    return HIPPO_RUN(t,
                     "SELECT count(*) FROM fact f CROSS JOIN fact g ON g.concept = ? AND g.key = f.key AND g.retired IS"
                     " NULL WHERE f.concept = ? AND f.retired IS NULL AND fold(f.value) = fold(g.value)",
                     b, a);
}

/* Whether two concepts could be duplicates. Tools, rules and the like never are, since their authors named them, and
 * nor are events, which recur. */
static bool may_be_one(hippo_txn *t, int64_t a, int64_t b) {
    return HIPPO_RUN(
        t,
        "SELECT count(*) = 2 AND count(DISTINCT nullif(upper(type), 'CONCEPT')) <= 1 AND NOT EXISTS(SELECT 1 FROM"
        " conflict WHERE a = ?1 AND +b = ?2) FROM concept WHERE id IN (?1, ?2) AND merged_into IS NULL AND upper(type)"
        " NOT IN ('TOOL', 'INTENT', 'WORKFLOW', 'RULE', 'SAFETY', 'EVENT', '" HIPPO_HUB_TYPE "')",
        a, b);
}

static void file_conflict(hippo_txn *t, int64_t older, int64_t newer, float confidence, const char *reasoning) {
    if (!may_be_one(t, older, newer)) return;
    HIPPO_RUN(t, "INSERT INTO conflict VALUES(NULL, ?, ?, 'PENDING', round(?, 2), ?, ?, NULL, NULL, NULL)", older,
              newer, (double)confidence, reasoning, t->now);
    HIPPO_RUN(t, "INSERT INTO decision VALUES(NULL, ?, 'NEEDS_USER_CONFIRMATION', ?, ?, NULL)", hippo_sql_last_id(t),
              older, t->now);
}

/* Pump 210 is not pump 212, however alike the rest. */
static bool numbers_differ(const char *a, const char *b) {
    const char *digits = "0123456789";
    if (!strpbrk(a, digits) || !strpbrk(b, digits)) return false;
    for (;; a++, b++) {
        a += strcspn(a, digits);
        b += strcspn(b, digits);
        if (*a != *b) return true;
        if (!*a) return false;
    }
}

static void compare_labels(hippo_txn *t, int64_t other, int64_t concept, const char *label, const hippo_scores *words) {
    const char *other_label = hippo_concept_label(t, other);
    if (numbers_differ(label, other_label)) return;
    hippo_scores other_words = {0};
    hippo_terms_add(t, &other_words, HIPPO_CONCEPT_LABEL, hippo_str_of(other_label), 1, true);
    float shared = 0;
    HIPPO_SCORES_EACH(word, &other_words) shared += hippo_scores_find(words, word->doc) ? 1.0F : 0;
    float likeness = 2 * shared / (float)(words->count + other_words.count);
    hippo_txn_release_scores(t, &other_words);
    if (likeness >= alike) {
        file_conflict(t, other, concept, 0.85F * likeness, "their labels are alike");
    } else if (likeness >= somewhat_alike && shared_facts(t, concept, other) >= 2) {
        file_conflict(t, other, concept, likeness, "their labels overlap and they share facts");
    }
}

void hippo_likeness_file_conflicts(hippo_txn *t, int64_t concept) {
    const char *label = hippo_concept_label(t, concept);
    int64_t namesake = HIPPO_RUN(t, "SELECT max(concept) FROM name WHERE key = ? AND is_alias = 0 AND concept < ?",
                                 hippo_txn_fold(t, label), concept);
    if (namesake) file_conflict(t, namesake, concept, 0.9F, "they have the same label");
    hippo_scores words = {0}, others = {0};
    hippo_terms_add(t, &words, HIPPO_CONCEPT_LABEL, hippo_str_of(label), 1, true);
    float common = 0;
    HIPPO_SCORES_EACH(word, &words) common += count_holders(t, word->doc, concept, &others) ? 0 : 1.0F;
    HIPPO_SCORES_EACH(other, &others) { /* the most that their likeness can be */
        other->score =
            other->doc < concept ? 2 * (other->score + common) / (float)((int64_t)words.count + other->note) : 0;
    }
    hippo_scores_keep_best(&others, CANDIDATES);
    HIPPO_SCORES_EACH(other, &others) {
        if (other->score >= somewhat_alike) compare_labels(t, other->doc, concept, label, &words);
    }
    hippo_txn_release_scores(t, &words);
    hippo_txn_release_scores(t, &others);
}

/* Links two concepts both ways, unless they are linked already or someone deleted their link. */
static void link_by_rule(hippo_txn *t, int64_t a, int64_t b, hippo_edge_type type, double weight) {
    if (a == b || hippo_concept_as_of(t, b, HIPPO_PRESENT) != b) return;
    if (HIPPO_RUN(t,
                  "SELECT 1 FROM edge INDEXED BY edge_target WHERE target IN (?1, ?2) AND " HIPPO_SQL_ANY_EDGE_TYPE
                  " AND source IN (?1, ?2) AND source <> target AND retired_by IS NULL"
                  " AND NOT (made_by IS 0 AND retired IS NULL AND type < ?3) LIMIT 1",
                  a, b, type)) {
        return;
    }
    hippo_edge_add(t, (hippo_edge){a, b, type, weight, "rule:fact_similarity", true});
    hippo_edge_add(t, (hippo_edge){b, a, type, weight, "rule:fact_similarity", true});
}

static bool names(hippo_txn *t, int64_t a, int64_t b) {
    return HIPPO_RUN(t,
                     "SELECT 1 FROM fact f CROSS JOIN name n ON n.key = fold(f.value) WHERE f.concept = ? AND f.retired"
                     " IS NULL AND n.concept = ? LIMIT 1",
                     a, b);
}

static void retire_unfounded_links(hippo_txn *t, int64_t concept) {
    hippo_scores linked = {0};
    sqlite3_stmt *rows =
        HIPPO_QUERY(t, "SELECT target FROM edge WHERE source = ? AND made_by = 0 AND retired IS NULL", concept);
    while (hippo_sql_next(t, rows)) hippo_scores_at(&linked, sqlite3_column_int64(rows, 0));
    HIPPO_SCORES_EACH(other, &linked) {
        if (shared_facts(t, concept, other->doc) || names(t, other->doc, concept) || names(t, concept, other->doc))
            continue;
        HIPPO_RUN(t,
                  "UPDATE edge INDEXED BY edge_target SET retired = max(written, ?3), retired_by = 0 WHERE target IN"
                  " (?1, ?2) AND type IN (0, 1) AND source IN (?1, ?2) AND source <> target AND made_by = 0 AND "
                  "retired IS NULL",
                  concept, other->doc, t->now);
    }
    hippo_txn_release_scores(t, &linked);
}

void hippo_likeness_link_by_facts(hippo_txn *t, int64_t concept, bool is_new) {
    if (!is_new) retire_unfounded_links(t, concept);
    hippo_scores others = {0};
    int64_t facts = 0;
    sqlite3_stmt *rows = HIPPO_QUERY(t, "SELECT key, value FROM fact WHERE concept = ? AND retired IS NULL", concept);
    for (; hippo_sql_next(t, rows); facts++) {
        const char *value = hippo_sql_text(rows, 1);
        int64_t named = hippo_concept_named(t, value, false);
        if (named) link_by_rule(t, concept, named, HIPPO_EDGE_RELATED_TO, 0.5);
        count_holders(t, hippo_term_of_fact(t, hippo_sql_text(rows, 0), value), concept, &others);
    }
    hippo_scores_keep_best(&others, CANDIDATES);
    HIPPO_SCORES_EACH(other, &others) {
        int64_t shared = facts > 1 ? shared_facts(t, concept, other->doc) : 1;
        bool similar = shared >= 2 && 2 * shared >= facts;
        link_by_rule(t, concept, other->doc, similar ? HIPPO_EDGE_SIMILAR_TO : HIPPO_EDGE_RELATED_TO,
                     similar ? 0.5 : 0.25);
    }
    hippo_txn_release_scores(t, &others);
}

void hippo_likeness_reply_recent(hippo_txn *t, int64_t concept) {
    sqlite3_stmt *rows = HIPPO_QUERY(
        t,
        "WITH hub AS (SELECT target AS id, substr(label, length('" HIPPO_HUB_PREFIX "') + 1) AS name FROM edge CROSS"
        "  JOIN concept ON id = target WHERE source = ?1 AND retired IS NULL AND concept.type = '" HIPPO_HUB_TYPE "'),"
        " recent AS (SELECT id, label FROM concept WHERE updated > ?2 AND id <> ?1 AND merged_into IS NULL"
        "  ORDER BY updated DESC LIMIT " MOST_RECENT "),"
        " peer AS (SELECT r.id, label, min(name) AS hub FROM hub CROSS JOIN recent r CROSS JOIN edge INDEXED BY"
        "  edge_target ON target = hub.id AND type = 0 AND source = r.id AND retired IS NULL GROUP BY r.id)"
        "SELECT label, round(0.4 + (0.2 * count(DISTINCT f.key) + 0.4 * count(DISTINCT iif(fold(f.value) ="
        "  fold(g.value), f.key, NULL))) / (SELECT count(DISTINCT key) FROM fact WHERE concept IN (?1, peer.id) AND"
        "  retired IS NULL), 2) AS score, 'shares ' || hub || ', ' || replace(group_concat(DISTINCT f.attribute), ',',"
        "  ', ') AS reason FROM peer CROSS JOIN fact f ON f.concept = ?1 AND f.retired IS NULL CROSS JOIN fact g ON"
        "  g.concept = peer.id AND g.key = f.key AND g.retired IS NULL GROUP BY peer.id ORDER BY 2 DESC LIMIT 5",
        concept, t->now - HOUR_MS);
    while (hippo_sql_next(t, rows)) hippo_reply_object(t, rows);
}
