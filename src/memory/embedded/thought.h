/* Thinking: choose seed concepts, spread activation along edges, and pick the results. */
#ifndef HIPPO_THOUGHT_H
#define HIPPO_THOUGHT_H

#include "memory/embedded/sql.h"

enum {
    HIPPO_SEED_EXACT = 1,
    HIPPO_SEED_LEXICAL = 2,
    HIPPO_SEED_SEMANTIC = 4,
    HIPPO_SEED_TEMPORAL = 8,
    HIPPO_SEED_TAG = 16,
};

typedef struct {
    unsigned seeds;
    int64_t hops, limit, per_seed; /* a `per_seed` of 0 is no limit */
    bool collapse;
    double spread_share, deep_share; /* of the results, kept for those at least one and two hops out */
} hippo_plan;

/* One way to a concept. The ways are never changed, so a path can be read back through `parent`. */
typedef struct {
    int64_t concept, seed;
    int32_t parent; /* -1 for a seed */
    int32_t depth;
    float activation;
} hippo_way;

typedef struct {
    /* What is asked. */
    hippo_str about;
    hippo_plan plan;
    bool planned; /* by the caller, who then gets exactly the seeds asked for */
    const hippo_json *context, *types, *excluded_types, *tags;
    bool without_hubs, backward;
    bool is_message; /* `about` is what a user said to an agent, and only what bears on it is wanted */
    int64_t as_of;
    int64_t offset_ms, today; /* of the asker's clock */
    float min_activation;
    hippo_blob embedding;

    /* What is found. In both maps the note is the index of the concept's best way. */
    hippo_buf ways;
    hippo_scores reached;
    hippo_scores results; /* best first */
} hippo_thought;

/* Reads a plan such as "exact > spread(2)" over the defaults in `plan`. Returns it in its output names. */
const char *hippo_plan_parse(hippo_txn *t, const char *text, hippo_plan *plan);
const char *hippo_plan_describe(hippo_txn *t, const hippo_plan *plan);

/* Reads what think, recall, search and query have in common, and sets a plan with `hops` and `limit`. */
hippo_thought hippo_thought_of(hippo_txn *t, const hippo_json *args, const char *about_key, int64_t hops,
                               int64_t limit);

void hippo_thought_run(hippo_txn *t, hippo_thought *thought);
void hippo_thought_free(hippo_txn *t, hippo_thought *thought);

static inline const hippo_way *hippo_thought_way(const hippo_thought *thought, int64_t index) {
    return (const hippo_way *)(void *)thought->ways.data + index;
}

/* In think.c: adds what `asOf` restores, unless it is the present. */
void hippo_thought_reply_as_of(hippo_txn *t, int64_t as_of);

/* In seeds.c: scores the seeds, which may be concepts that were merged or did not exist yet. */
void hippo_thought_seed(hippo_txn *t, const hippo_thought *thought, hippo_scores *seeds);

/* In embeddings.c. The embedding in `args`, packed; empty if there is none, or the fabric has no vectors. */
hippo_blob hippo_embedding_of(hippo_txn *t, const hippo_json *args);

/* Gives `similar` the closest concepts with their cosines, or the closest turns scaled from 0 to 1, on which the best
 * is 1; a turn's `part` is on the scale on which the query itself is. */
void hippo_embedding_search(hippo_txn *t, hippo_blob embedding, bool turns, size_t limit, hippo_scores *similar);

/* Notes that a concept, or a turn by minus its place, has no vector yet; and that it no longer has or needs one. */
void hippo_embedding_want(hippo_txn *t, int64_t id);
void hippo_embedding_drop(hippo_txn *t, int64_t id);

#endif
