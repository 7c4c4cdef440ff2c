/* The operations that rank: think, search and recall. */
#include "base/map.h"
#include "memory/embedded/concepts.h"
#include "memory/embedded/operations.h"
#include "memory/embedded/thought.h"
#include "memory/embedded/turns.h"

enum { RECALL_HOPS = 2, SIMILAR_PER_RESULT = 12 };

/* Adds the labels from the seed to this way's concept, and notes each concept in `shown`. */
static void reply_path(hippo_txn *t, const hippo_thought *thought, const hippo_way *way, hippo_scores *shown) {
    hippo_scores_at(shown, way->concept);
    if (way->parent >= 0) reply_path(t, thought, hippo_thought_way(thought, way->parent), shown);
    hippo_reply_text(t, NULL, hippo_concept_label(t, way->concept));
}

static void reply_thought(hippo_txn *t, const hippo_thought *thought) {
    hippo_scores shown = {0};
    HIPPO_SCORES_EACH(result, &thought->results) hippo_scores_at(&shown, result->doc);
    hippo_reply_open(t, "paths", '[');
    HIPPO_SCORES_EACH(result, &thought->results) {
        hippo_reply_open(t, NULL, '{');
        hippo_reply_open(t, "concepts", '[');
        reply_path(t, thought, hippo_thought_way(thought, result->note), &shown);
        hippo_reply_close(t, ']');
        hippo_reply_score(t, "activation", result->score);
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');

    hippo_buf prose = {0};
    hippo_reply_open(t, "concepts", '[');
    HIPPO_SCORES_EACH(item, &shown) {
        const hippo_score *result = hippo_scores_find(&thought->results, item->doc);
        if (result && prose.len) hippo_buf_add_char(&prose, '\n');
        hippo_reply_open(t, NULL, '{');
        hippo_concept_reply_card(t, item->doc, thought->as_of, result ? &prose : NULL);
        hippo_reply_close(t, '}');
        int32_t parent = result ? hippo_thought_way(thought, result->note)->parent : -1;
        if (parent < 0) continue;
        hippo_buf_printf(&prose, " (linked from %s)",
                         hippo_concept_label(t, hippo_thought_way(thought, parent)->concept));
    }
    hippo_reply_close(t, ']');
    hippo_reply_text(t, "prompt", hippo_buf_text(&prose));
    hippo_txn_release_buf(t, &prose);
    hippo_txn_release_scores(t, &shown);
}

void hippo_thought_reply_as_of(hippo_txn *t, int64_t as_of) {
    if (as_of == HIPPO_PRESENT) return;
    hippo_reply_open(t, "asOf", '{');
    hippo_reply_time(t, "instant", as_of);
    hippo_reply_text(t, "reconstructs", "concepts, edges, facts, timeline events");
    hippo_reply_text(t, "doesNotReconstruct", "descriptions, tags, properties");
    hippo_reply_text(t, "caveat", "This is what had been written by then, not what had happened by then.");
    hippo_reply_close(t, '}');
}

void hippo_op_think(hippo_txn *t, const hippo_json *args) {
    static const char *const directions[] = {"FORWARD", "BACKWARD", NULL};
    hippo_thought thought = hippo_thought_of(t, args, "about", hippo_arg_count(t, args, "steps", 3),
                                             hippo_arg_count(t, args, "maxResults", 10));
    thought.context = hippo_arg_list(t, args, "context", HIPPO_JSON_STRING);
    thought.tags = hippo_arg_list(t, args, "tags", HIPPO_JSON_STRING);
    thought.backward = hippo_arg_choice(t, args, "temporalDirection", directions, 0);
    const char *plan = hippo_arg_text(t, args, "plan", "");
    thought.planned = *plan;
    if (thought.planned) plan = hippo_plan_parse(t, plan, &thought.plan);
    if (hippo_arg_bool(t, args, "tagSeed", false) && thought.tags) thought.plan.seeds |= HIPPO_SEED_TAG;
    hippo_thought_run(t, &thought);

    hippo_reply_text(t, "start", thought.about.data);
    hippo_reply_json(t, "context", thought.context ? thought.context->text : HIPPO_STR("[]"));
    hippo_reply_text(t, "plan", thought.planned ? plan : hippo_plan_describe(t, &thought.plan));
    reply_thought(t, &thought);
    hippo_thought_reply_as_of(t, thought.as_of);
    hippo_thought_free(t, &thought);
}

void hippo_op_search(hippo_txn *t, const hippo_json *args) {
    hippo_thought thought = hippo_thought_of(t, args, "query", 0, hippo_arg_count(t, args, "topK", 10));
    thought.planned = thought.without_hubs = true;
    thought.min_activation = 0;
    hippo_thought_run(t, &thought);
    hippo_reply_bool(t, "semantic", thought.embedding.len > 0);
    hippo_reply_open(t, "results", '[');
    HIPPO_SCORES_EACH(result, &thought.results) {
        hippo_reply_open(t, NULL, '{');
        sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT uid AS conceptId FROM concept WHERE id = ?", result->doc);
        while (hippo_sql_next(t, row)) hippo_reply_columns(t, row);
        hippo_concept_reply_row(t, result->doc);
        hippo_reply_score(t, "score", result->score);
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    hippo_thought_free(t, &thought);
}

static void recall_turns(hippo_txn *t, const hippo_json *args, const hippo_thought *thought, hippo_scores *found) {
    hippo_scores similar = {0};
    hippo_turn_query query = {
        .text = thought->about,
        .similar = &similar,
        .speaker = hippo_arg_text(t, args, "speaker", NULL),
        .excluded_session = hippo_turn_name(t, args, "excludeSession"),
        .excluded_from = hippo_arg_text(t, args, "excludeFrom", NULL),
        .is_message = thought->is_message,
        .as_of = thought->as_of,
        .offset_ms = thought->offset_ms,
        .today = thought->today,
        .limit = (size_t)thought->plan.limit,
    };
    hippo_embedding_search(t, thought->embedding, true, SIMILAR_PER_RESULT * query.limit, &similar);
    hippo_turns_search(t, &query, found);
    hippo_txn_release_scores(t, &similar);
}

static bool is_repeat(hippo_txn *t, int64_t place, hippo_scores *said) {
    sqlite3_stmt *row = HIPPO_QUERY(t, "SELECT text FROM turn WHERE place = ?", place);
    return hippo_sql_next(t, row) && hippo_scores_at(said, (int64_t)hippo_hash(hippo_sql_str(row, 0), 0))->note++ > 0;
}

void hippo_op_recall(hippo_txn *t, const hippo_json *args) {
    hippo_thought thought = hippo_thought_of(t, args, "query", hippo_arg_count(t, args, "steps", RECALL_HOPS),
                                             hippo_arg_count(t, args, "limit", 10));
    thought.without_hubs = true;
    const hippo_json *kinds = hippo_arg_list(t, args, "kinds", HIPPO_JSON_STRING);
    HIPPO_JSON_EACH(kind, kinds) {
        if (hippo_str_is(kind->text, "concept") || hippo_str_is(kind->text, "turn")) continue;
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID, "kinds: expected concept or turn, got \"%.60s\"", kind->text.data);
    }
    if (!kinds || hippo_list_has(kinds, "concept")) hippo_thought_run(t, &thought);
    hippo_scores found = {0}; /* turns by their place, concepts by minus their id */
    if (!kinds || hippo_list_has(kinds, "turn")) recall_turns(t, args, &thought, &found);
    HIPPO_SCORES_EACH(result, &thought.results) {
        hippo_scores_at(&found, -result->doc)->score = nextafterf(result->score, 1); /* it wins a tie */
    }
    hippo_scores_keep_best(&found, (size_t)thought.plan.limit);

    hippo_reply_open(t, "results", '[');
    bool distinct = hippo_arg_bool(t, args, "distinct", false);
    hippo_scores said = {0};
    HIPPO_SCORES_EACH(item, &found) {
        if (distinct && item->doc >= 0 && is_repeat(t, item->doc, &said)) continue;
        hippo_reply_open(t, NULL, '{');
        hippo_reply_text(t, "kind", item->doc < 0 ? "concept" : "turn");
        if (item->doc < 0) {
            hippo_concept_reply_card(t, -item->doc, thought.as_of, NULL);
            if (thought.as_of == HIPPO_PRESENT) hippo_concept_reply_fact_times(t, -item->doc);
        } else {
            hippo_turn_reply(t, item->doc);
            hippo_reply_int(t, "position", (uint32_t)item->doc);
        }
        hippo_reply_score(t, "score", item->score);
        hippo_reply_close(t, '}');
    }
    hippo_reply_close(t, ']');
    if (hippo_arg_given(args, "profile")) hippo_profile_reply(t, args);
    hippo_thought_reply_as_of(t, thought.as_of);
    hippo_txn_release_scores(t, &said);
    hippo_txn_release_scores(t, &found);
    hippo_thought_free(t, &thought);
}
