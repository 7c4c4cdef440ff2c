/* Spreading activation. Each hop leaves only the strongest concepts by their strongest edges, so its cost depends on
 * the number of results and not on the size of the fabric or of its hubs. */
#include "memory/embedded/thought.h"

#include "memory/embedded/concepts.h"
#include "memory/retrieval/dates.h"

enum { BREADTH = 32, MOST_HOPS = 32 };

static const float decay = 0.8F;
static const float second_seed_share = 0.5F; /* of the activation that comes from another seed than the best */
static const float tag_boost = 0.3F;

hippo_thought hippo_thought_of(hippo_txn *t, const hippo_json *args, const char *about_key, int64_t hops,
                               int64_t limit) {
    hippo_thought thought = {
        .about = hippo_arg_prose(t, args, about_key),
        .plan = {.seeds = HIPPO_SEED_EXACT | HIPPO_SEED_LEXICAL | HIPPO_SEED_TEMPORAL, .hops = hops, .limit = limit},
        .types = hippo_arg_list(t, args, "types", HIPPO_JSON_STRING),
        .excluded_types = hippo_arg_list(t, args, "excludeTypes", HIPPO_JSON_STRING),
        .as_of = hippo_arg_time(t, args, "asOf", HIPPO_PRESENT),
        .is_message = hippo_arg_bool(t, args, "isMessage", false),
        .offset_ms = (int64_t)(1000 * fmax(fmin(hippo_arg_number(t, args, "utcOffset", 0), 86400), -86400)),
        .min_activation = (float)hippo_arg_fraction(t, args, "minActivation", 0.1),
        .embedding = hippo_embedding_of(t, args),
    };
    thought.today = hippo_day_of(hippo_arg_time(t, args, "now", t->now) + thought.offset_ms);
    if (!thought.about.data) {
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "%s is required", about_key);
        thought.about = HIPPO_STR("");
    }
    if (thought.embedding.len) thought.plan.seeds |= HIPPO_SEED_SEMANTIC;
    return thought;
}

/* Records a way to a concept, and puts the concept in `frontier` if the way is its best. */
static void arrive(hippo_thought *thought, hippo_way way, hippo_scores *frontier) {
    hippo_score *item = hippo_scores_at(&thought->reached, way.concept);
    if (item->score > 0 && hippo_thought_way(thought, item->note)->seed != way.seed) {
        item->part = fmaxf(item->part, fminf(item->score, way.activation));
    }
    if (way.activation <= item->score || !hippo_buf_reserve(&thought->ways, sizeof way)) return;
    item->score = way.activation;
    item->note = (int64_t)(thought->ways.len / sizeof way);
    hippo_buf_add(&thought->ways, &way, sizeof way);
    *hippo_scores_at(frontier, way.concept) = *item;
}

/* Follows rows of target and weight, strongest first. */
static void follow(hippo_txn *t, hippo_thought *thought, int32_t from, sqlite3_stmt *edges, hippo_scores *frontier) {
    hippo_way parent = *hippo_thought_way(thought, from);
    for (int64_t left = thought->plan.limit + BREADTH; left > 0 && hippo_sql_next(t, edges); left--) {
        float activation = parent.activation * decay * (float)sqlite3_column_double(edges, 1);
        if (activation < thought->min_activation || activation <= 0) break;
        hippo_way way = {sqlite3_column_int64(edges, 0), parent.seed, from, parent.depth + 1, activation};
        arrive(thought, way, frontier);
        t->fabric->traversals++;
    }
}

static void leave(hippo_txn *t, hippo_thought *thought, const hippo_score *from, hippo_scores *frontier) {
    if (from->score * decay < thought->min_activation) return;
    follow(t, thought, (int32_t)from->note,
           HIPPO_QUERY(t,
                       "SELECT target, weight FROM edge WHERE source = ?1 AND written <= ?2 AND (retired IS NULL OR"
                       " retired > ?2) AND type <> ?3 ORDER BY weight DESC",
                       from->doc, thought->as_of, thought->backward ? HIPPO_EDGE_PRECEDES : -1),
           frontier);
    if (!thought->backward) return;
    follow(t, thought, (int32_t)from->note,
           HIPPO_QUERY(t,
                       "SELECT source, weight FROM edge WHERE target = ?1 AND type = ?3 AND written <= ?2 AND (retired"
                       " IS NULL OR retired > ?2) ORDER BY weight DESC",
                       from->doc, thought->as_of, HIPPO_EDGE_PRECEDES),
           frontier);
}

static void spread(hippo_txn *t, hippo_thought *thought) {
    hippo_scores seeds = {0}, frontier = {0};
    hippo_thought_seed(t, thought, &seeds);
    HIPPO_SCORES_EACH(seed, &seeds) {
        int64_t concept = hippo_concept_as_of(t, seed->doc, thought->as_of);
        if (concept && seed->score > 0) arrive(thought, (hippo_way){concept, concept, -1, 0, seed->score}, &frontier);
    }
    hippo_txn_release_scores(t, &seeds);
    for (int hop = 0; hop < thought->plan.hops && hop < MOST_HOPS && frontier.count; hop++) {
        hippo_scores next = {0};
        hippo_scores_keep_best(&frontier, (size_t)thought->plan.limit + BREADTH);
        HIPPO_SCORES_EACH(from, &frontier) leave(t, thought, from, &next);
        hippo_txn_release_scores(t, &frontier);
        frontier = next;
    }
    hippo_txn_release_scores(t, &frontier);
}

/* A boost never lifts a concept to the level of one that was asked for by name. */
static void boost(hippo_score *item, float amount) {
    item->score += (1 - item->score) * amount;
}

static void rank(hippo_txn *t, hippo_thought *thought) {
    HIPPO_SCORES_EACH(item, &thought->reached) boost(item, second_seed_share * item->part);
    hippo_scores_keep_best(&thought->reached, thought->types ? SIZE_MAX : 8 * ((size_t)thought->plan.limit + BREADTH));
    if (!thought->tags) return;
    HIPPO_SCORES_EACH(item, &thought->reached) {
        bool tagged = HIPPO_RUN(t,
                                "SELECT 1 FROM concept c, json_each(c.tags) WHERE c.id = ? AND c.tags <> '[]' AND"
                                " fold(value) IN (SELECT fold(value) FROM json_each(?)) LIMIT 1",
                                item->doc, thought->tags);
        if (tagged) boost(item, tag_boost);
    }
    hippo_scores_keep_best(&thought->reached, SIZE_MAX);
}

static bool has_wanted_type(hippo_txn *t, const hippo_thought *thought, const hippo_way *way) {
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT type FROM concept WHERE id = ?", way->concept);
    if (!hippo_sql_next(t, row)) return false;
    const char *type = hippo_sql_text(row, 0);
    if (thought->types) return hippo_list_has(thought->types, type);
    if (strcmp(type, HIPPO_HUB_TYPE) == 0 && (thought->without_hubs || way->depth > 0)) return false;
    return !hippo_list_has(thought->excluded_types, type);
}

static bool repeats_a_result(hippo_txn *t, const hippo_thought *thought, int64_t concept) {
    sqlite3_stmt *twins =
        HIPPO_QUERY(t, "SELECT a + b - ?1 FROM conflict WHERE (a = ?1 OR b = ?1) AND status = 'PENDING'", concept);
    while (hippo_sql_next(t, twins)) {
        if (hippo_scores_find(&thought->results, sqlite3_column_int64(twins, 0))) return true;
    }
    return false;
}

/* Takes the best that are at least `depth` hops out, until there are `count` results. */
static void pick(hippo_txn *t, hippo_thought *thought, int depth, double count, hippo_scores *per_seed) {
    HIPPO_SCORES_EACH(item, &thought->reached) {
        if ((double)thought->results.count >= count || item->score < thought->min_activation || item->score <= 0) break;
        const hippo_way *way = hippo_thought_way(thought, item->note);
        if (way->depth < depth || hippo_scores_find(&thought->results, item->doc)) continue;
        hippo_score *taken = hippo_scores_at(per_seed, way->seed);
        if (thought->plan.per_seed && taken->note >= thought->plan.per_seed) continue;
        if (!has_wanted_type(t, thought, way)) continue;
        if (thought->plan.collapse && repeats_a_result(t, thought, item->doc)) continue;
        taken->note++;
        *hippo_scores_at(&thought->results, item->doc) = *item;
    }
}

void hippo_thought_run(hippo_txn *t, hippo_thought *thought) {
    if (t->fabric->meta.concepts.docs == 0) return;
    spread(t, thought);
    rank(t, thought);
    double limit = (double)thought->plan.limit;
    hippo_scores per_seed = {0};
    pick(t, thought, 2, round(limit * thought->plan.deep_share), &per_seed);
    pick(t, thought, 1, round(limit * thought->plan.spread_share), &per_seed);
    pick(t, thought, 0, limit, &per_seed);
    hippo_txn_release_scores(t, &per_seed);
    hippo_scores_keep_best(&thought->results, SIZE_MAX);
}

void hippo_thought_free(hippo_txn *t, hippo_thought *thought) {
    hippo_txn_release_buf(t, &thought->ways);
    hippo_txn_release_scores(t, &thought->reached);
    hippo_txn_release_scores(t, &thought->results);
}
