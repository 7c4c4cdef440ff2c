#include "memory/retrieval/catalog.h"

#include "base/list.h"

static const float length_effect = 0.75F;

static hippo_catalog_term *find(const hippo_catalog *catalog, hippo_str text) {
    hippo_map_node *node = hippo_map_get(&catalog->terms, text);
    return node ? HIPPO_CONTAINER(node, hippo_catalog_term, node) : NULL;
}

static float *lengths(const hippo_catalog *catalog) {
    return (float *)(void *)catalog->lengths.data;
}

bool hippo_catalog_add_document(hippo_catalog *catalog) {
    hippo_buf_add(&catalog->lengths, &(float){0}, sizeof(float));
    if (catalog->lengths.failed) return false;
    catalog->docs++;
    return true;
}

static hippo_catalog_term *find_or_add(hippo_catalog *catalog, hippo_str text) {
    hippo_catalog_term *term = find(catalog, text);
    if (term) return term;
    term = hippo_arena_alloc(&catalog->arena, sizeof *term);
    text.data = hippo_arena_copy(&catalog->arena, text);
    return term && text.data && hippo_map_add(&catalog->terms, &term->node, text) ? term : NULL;
}

/* Most terms have one use or two, so their lists begin at that size, in the arena. */
static bool add_use(hippo_catalog *catalog, hippo_catalog_term *term) {
    size_t count = term->holders;
    if (!term->uses || (count & (count - 1)) == 0) {
        hippo_catalog_use *uses = hippo_arena_alloc(&catalog->arena, (count ? 2 * count : 1) * sizeof *uses);
        if (!uses) return false;
        if (term->uses) memcpy(uses, term->uses, count * sizeof *uses);
        term->uses = uses;
    }
    term->uses[term->holders++] = (hippo_catalog_use){(uint32_t)catalog->docs, catalog->weight};
    return true;
}

static void on_term(void *data, hippo_term found) {
    hippo_catalog *catalog = data;
    if (found.stop) return;
    hippo_catalog_term *term = find_or_add(catalog, found.text);
    if (!term) {
        catalog->failed = true;
        return;
    }
    hippo_catalog_use *last = term->holders ? &term->uses[term->holders - 1] : NULL;
    if (last && last->doc == catalog->docs) {
        last->count += catalog->weight;
    } else {
        catalog->failed |= !add_use(catalog, term);
    }
    lengths(catalog)[catalog->docs - 1] += catalog->weight;
    catalog->total_length += catalog->weight;
}

bool hippo_catalog_add_text(hippo_catalog *catalog, hippo_analyzer *analyzer, hippo_str text, float weight) {
    catalog->weight = weight;
    return hippo_analyze(analyzer, text, on_term, catalog) && !catalog->failed;
}

size_t hippo_catalog_frequency(const hippo_catalog *catalog, hippo_str term) {
    const hippo_catalog_term *found = find(catalog, term);
    return found ? found->holders : 0;
}

void hippo_catalog_score(const hippo_catalog *catalog, hippo_str term, float weight, int64_t group,
                         hippo_scores *scores) {
    const hippo_catalog_term *found = find(catalog, term);
    if (!found) return;
    const hippo_catalog_use *uses = found->uses;
    size_t holders = found->holders;
    float worth = weight * hippo_bm25_rarity((double)catalog->docs, (double)holders);
    float mean_length = (float)(catalog->total_length / (double)catalog->docs);
    for (size_t i = 0; i < holders; i++) {
        float relative_length = lengths(catalog)[uses[i].doc - 1] / mean_length;
        float earned = worth * hippo_bm25_presence(uses[i].count, relative_length, length_effect);
        hippo_score *item = hippo_scores_at(scores, uses[i].doc);
        float before = item->note == group ? item->part : 0;
        if (earned <= before) continue;
        item->score += earned - before;
        item->part = earned;
        item->note = group;
    }
}

void hippo_catalog_free(hippo_catalog *catalog) {
    hippo_map_free(&catalog->terms);
    hippo_arena_free(&catalog->arena);
    hippo_buf_free(&catalog->lengths);
    *catalog = (hippo_catalog){0};
}
