#include "memory/retrieval/scores.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT_SLOTS = 8192 }; /* so that one large use does not slow every later clearing */

/* The slot that holds `doc`, or the empty one where it belongs. A slot is an index into `items`, plus one. */
static uint32_t *slot_of(const hippo_scores *scores, int64_t doc) {
    uint64_t hash = ((uint64_t)doc ^ ((uint64_t)doc >> 21)) * 0x9E3779B97F4A7C15U;
    for (size_t at = (size_t)(hash >> 32);; at++) {
        uint32_t *slot = &scores->slots[at & (scores->slot_count - 1)];
        if (*slot == 0 || scores->items[*slot - 1].doc == doc) return slot;
    }
}

static void fill_slots(hippo_scores *scores) {
    memset(scores->slots, 0, scores->slot_count * sizeof *scores->slots);
    for (size_t i = 0; i < scores->count; i++) *slot_of(scores, scores->items[i].doc) = (uint32_t)i + 1;
}

static bool grow(hippo_scores *scores) {
    /* Large tables grow gently, since each thread's allocator keeps the most that it ever held. */
    size_t slot_count = scores->slot_count ? scores->slot_count * (scores->slot_count < KEPT_SLOTS ? 4 : 2) : 128;
    hippo_score *items = realloc(scores->items, slot_count / 2 * sizeof *items);
    if (!items) return false;
    scores->items = items;
    uint32_t *slots = realloc(scores->slots, slot_count * sizeof *slots);
    if (!slots) return false;
    scores->slots = slots;
    scores->slot_count = slot_count;
    fill_slots(scores);
    return true;
}

hippo_score *hippo_scores_at(hippo_scores *scores, int64_t doc) {
    if (scores->count == scores->slot_count / 2 && !grow(scores)) {
        scores->failed = true;
        scores->spare = (hippo_score){.doc = doc};
        return &scores->spare;
    }
    uint32_t *slot = slot_of(scores, doc);
    if (*slot == 0) {
        scores->items[scores->count++] = (hippo_score){.doc = doc};
        *slot = (uint32_t)scores->count;
    }
    return &scores->items[*slot - 1];
}

hippo_score *hippo_scores_find(const hippo_scores *scores, int64_t doc) {
    uint32_t slot = scores->count ? *slot_of(scores, doc) : 0;
    return slot ? &scores->items[slot - 1] : NULL;
}

float hippo_scores_best(const hippo_scores *scores) {
    float best = 0;
    for (size_t i = 0; i < scores->count; i++) {
        if (scores->items[i].score > best) best = scores->items[i].score;
    }
    return best;
}

static bool worse(const hippo_score *a, const hippo_score *b) {
    return a->score != b->score ? a->score < b->score : a->doc < b->doc;
}

/* Puts `item` at or below `at` in a heap that has its worst on top. */
static void sink(hippo_score *heap, size_t count, size_t at, hippo_score item) {
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        if (child + 1 < count && worse(&heap[child + 1], &heap[child])) child++;
        if (!worse(&heap[child], &item)) break;
        heap[at] = heap[child];
    }
    heap[at] = item;
}

void hippo_scores_keep_best(hippo_scores *scores, size_t limit) {
    if (scores->count == 0) return;
    hippo_score *items = scores->items;
    size_t kept = limit < scores->count ? limit : scores->count;
    for (size_t i = kept / 2; i-- > 0;) sink(items, kept, i, items[i]);
    for (size_t i = kept; kept > 0 && i < scores->count; i++) {
        if (worse(&items[0], &items[i])) sink(items, kept, 0, items[i]);
    }
    for (size_t left = kept; left-- > 1;) {
        hippo_score last = items[left];
        items[left] = items[0];
        sink(items, left, 0, last);
    }
    scores->count = kept;
    fill_slots(scores);
}

void hippo_scores_clear(hippo_scores *scores) {
    if (scores->slot_count > KEPT_SLOTS || scores->failed) {
        hippo_scores_free(scores);
    } else if (scores->count) {
        scores->count = 0;
        fill_slots(scores);
    }
}

void hippo_scores_free(hippo_scores *scores) {
    free(scores->items);
    free(scores->slots);
    *scores = (hippo_scores){0};
}
