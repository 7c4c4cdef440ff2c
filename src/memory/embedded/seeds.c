/* Where a thought starts. */
#include "memory/embedded/concepts.h"
#include "memory/embedded/index.h"
#include "memory/embedded/thought.h"
#include "memory/retrieval/dates.h"

enum { FEWEST_SEEDS = 16, FILTERED_SEEDS = 256, TAG_HOLDERS = 1024 };

static const float context_activation = 0.6F, tag_activation = 0.6F, date_activation = 0.6F, self_activation = 0.5F;
static const float mention_activation = 0.45F; /* for what mentions a concept that was asked for by name */
static const float meaning_weight = 0.9F;
/* A concept is recalled for a chat message only if it holds this share of the message's words, or has one in its
 * name. */
static const float least_part = 0.15F;

/* Evidence adds up, and stays under 1. */
static void add(hippo_scores *seeds, int64_t concept, float activation) {
    hippo_score *seed = hippo_scores_at(seeds, concept);
    seed->score += (1 - seed->score) * activation;
}

static bool add_rows(hippo_txn *t, hippo_scores *seeds, sqlite3_stmt *rows, float activation) {
    bool any = false;
    for (; hippo_sql_next(t, rows); any = true) add(seeds, sqlite3_column_int64(rows, 0), activation);
    return any;
}

static bool seed_by_name(hippo_txn *t, hippo_scores *seeds, const char *name, int64_t limit, float activation) {
    const char *key = hippo_txn_fold(t, name);
    return add_rows(t, seeds,
                    HIPPO_QUERY(t,
                                "SELECT concept FROM name WHERE key = ? UNION ALL SELECT id FROM concept WHERE uid = ?"
                                " LIMIT ?",
                                key, name, limit),
                    activation);
}

static bool is_named_in(hippo_txn *t, const hippo_search *search, int64_t concept) {
    hippo_posting posting;
    for (size_t i = 0; i < search->count; i++) {
        if (hippo_index_find(t, hippo_term_in(HIPPO_CONCEPT_LABEL, search->words[i].term), concept, &posting))
            return true;
    }
    return false;
}

static void seed_by_words(hippo_txn *t, hippo_scores *seeds, hippo_str text, size_t limit, float ceiling,
                          bool all_words, bool is_message) {
    hippo_search search;
    hippo_scores found = {0};
    hippo_search_start(t, &search, HIPPO_CONCEPT_WORD, text, is_message);
    hippo_search_run(t, &search, t->fabric->meta.concepts, limit, &found);
    HIPPO_SCORES_EACH(item, &found) {
        if (all_words && (size_t)item->note < search.count) continue;
        if (is_message && item->part < least_part &&
            (item - found.items >= FEWEST_SEEDS || !is_named_in(t, &search, item->doc)))
            continue;
        float best = fminf(hippo_search_confidence(&search, found.items[0].note), ceiling);
        add(seeds, item->doc, best * item->score / found.items[0].score);
    }
    hippo_search_free(t, &search);
    hippo_txn_release_scores(t, &found);
}

static void seed_by_meaning(hippo_txn *t, hippo_scores *seeds, hippo_blob embedding, size_t limit) {
    hippo_scores similar = {0};
    hippo_embedding_search(t, embedding, false, limit, &similar);
    HIPPO_SCORES_EACH(item, &similar) add(seeds, item->doc, meaning_weight * item->score);
    hippo_txn_release_scores(t, &similar);
}

static void seed_by_date(hippo_txn *t, hippo_scores *seeds, const hippo_thought *thought, size_t limit) {
    hippo_days days;
    if (!hippo_date_find(thought->about, thought->today, &days).len) return;
    add_rows(t, seeds,
             HIPPO_QUERY(t,
                         "SELECT DISTINCT concept FROM event INDEXED BY event_date WHERE date BETWEEN date(? * 86400,"
                         " 'unixepoch') AND date(? * 86400, 'unixepoch') AND written <= ? LIMIT ?",
                         days.first, days.last, thought->as_of, limit),
             date_activation);
}

static void seed_by_tag(hippo_txn *t, hippo_scores *seeds, const char *tag) {
    int64_t term = hippo_term_of(HIPPO_CONCEPT_TAG, hippo_str_of(hippo_txn_fold(t, tag)));
    hippo_buf holders = {0};
    hippo_index_read(t, term, term, -1, TAG_HOLDERS, &holders);
    HIPPO_POSTINGS_EACH(holder, &holders) add(seeds, holder->doc, tag_activation);
    hippo_txn_release_buf(t, &holders);
}

/* A broad recall: the clusters, and what was written last. */
static void seed_self(hippo_txn *t, hippo_scores *seeds, size_t limit) {
    add_rows(t, seeds,
             HIPPO_QUERY(t, "SELECT concept FROM name WHERE key GLOB '" HIPPO_HUB_PREFIX "*' LIMIT ?", limit / 2),
             self_activation);
    add_rows(t, seeds, HIPPO_QUERY(t, "SELECT id FROM concept ORDER BY updated DESC LIMIT ?", limit / 2),
             self_activation);
}

void hippo_thought_seed(hippo_txn *t, const hippo_thought *thought, hippo_scores *seeds) {
    unsigned wanted = thought->plan.seeds;
    bool filtered = thought->types || thought->excluded_types || thought->as_of != HIPPO_PRESENT;
    size_t limit = (size_t)thought->plan.limit + (filtered ? FILTERED_SEEDS : FEWEST_SEEDS);
    const char *about = thought->about.data;
    bool named = (wanted & HIPPO_SEED_EXACT) && seed_by_name(t, seeds, about, (int64_t)limit, 1);
    bool is_hub = strncmp(about, HIPPO_HUB_PREFIX, strlen(HIPPO_HUB_PREFIX)) == 0;
    bool narrow = named && !thought->planned;
    if (strcmp(about, "_self") == 0) {
        seed_self(t, seeds, limit);
    } else if (!is_hub) {
        if (wanted & HIPPO_SEED_LEXICAL)
            seed_by_words(t, seeds, thought->about, limit, narrow ? mention_activation : 1, narrow,
                          thought->is_message);
        if ((wanted & HIPPO_SEED_SEMANTIC) && !narrow) seed_by_meaning(t, seeds, thought->embedding, limit);
        if (wanted & HIPPO_SEED_TEMPORAL) seed_by_date(t, seeds, thought, limit);
    }
    if (wanted & HIPPO_SEED_TAG) {
        if (!thought->tags) seed_by_tag(t, seeds, about);
        HIPPO_JSON_EACH(tag, thought->tags) seed_by_tag(t, seeds, tag->text.data);
    }
    HIPPO_JSON_EACH(name, thought->context) {
        if (seed_by_name(t, seeds, name->text.data, (int64_t)limit, context_activation)) continue;
        /* The protocol's clients also pass the text of events. */
        seed_by_words(t, seeds, name->text, 1, context_activation, true, false);
    }
    hippo_scores_keep_best(seeds, limit);
}
