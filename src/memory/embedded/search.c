/* BM25 within a budget of postings, so that common words cost the same in a fabric of any size. A word that outruns
 * its share is read for the newest documents, and looked up for the best of the older ones that other words found. */
#include "memory/embedded/index.h"
#include "memory/embedded/sql.h"

#include <stdlib.h>

enum { BUDGET = 49152, LOOKUPS = 256, FAMILY_BUDGET = 256 };
enum { WINDOW = 512 };      /* the postings that are added up at a time */
enum { PRIOR_DOCS = 1000 }; /* in a fabric of three texts, a word that one has is not therefore common */

static const float length_effect = 0.75F;
static const float family_weight = 0.4F; /* "photographer" for "photography" */

static const float talk_weight = 0.2F; /* "What did I say about the boiler?" is not about saying */

typedef struct {
    hippo_scores terms; /* each with its weight, and its related words as the note */
    hippo_term_space space;
    unsigned skipped;
} query_words;

static void on_query_word(void *data, hippo_term term) {
    query_words *words = data;
    if (term.stop || (term.marks & words->skipped)) return;
    hippo_score *item = hippo_scores_at(&words->terms, hippo_term_of(words->space, term.text));
    item->part = term.marks & (HIPPO_WORD_TALK | HIPPO_WORD_VAGUE) ? 1 : 0;
    item->note = (intptr_t)term.related;
}

void hippo_search_start(hippo_txn *t, hippo_search *search, hippo_term_space space, hippo_str text, bool message) {
    query_words words = {.space = space, .skipped = message ? HIPPO_WORD_CHATTER | HIPPO_WORD_YESTERDAY : 0};
    hippo_scores *terms = &words.terms;
    hippo_txn_check_memory(t, hippo_analyze_query(t->analyzer, text, on_query_word, &words));
    /* A concept may be named by function words alone, as The Who are. */
    if (terms->count == 0 && space == HIPPO_CONCEPT_WORD && !message) hippo_terms_add(t, terms, space, text, 1, true);
    search->count = terms->count < HIPPO_SEARCH_WORDS ? terms->count : HIPPO_SEARCH_WORDS;
    search->skip_first = search->skip_last = -1;
    for (size_t i = 0; i < search->count; i++) {
        const hippo_score *item = &terms->items[i < HIPPO_SEARCH_WORDS / 2 ? i : terms->count - search->count + i];
        search->words[i] = (hippo_search_word){
            .term = item->doc,
            .weight = item->part > 0 ? talk_weight : 1,
            .related = (const char *)(intptr_t)item->note, /* NOLINT(performance-no-int-to-ptr) */
        };
    }
    hippo_txn_release_scores(t, terms);
}

static size_t count_of(const hippo_buf *postings) {
    return postings->len / sizeof(hippo_posting);
}

static hippo_posting *items_of(const hippo_buf *postings) {
    return (hippo_posting *)(void *)postings->data;
}

static int compare_newest_first(const void *left, const void *right) {
    const hippo_posting *a = left, *b = right;
    return (a->doc < b->doc) - (a->doc > b->doc);
}

/* Most of a long list is one term's rows, which are in order. So only the rest is sorted, and then merged in. */
static void sort_newest_first(hippo_txn *t, hippo_buf *postings) {
    hippo_posting *items = items_of(postings);
    size_t count = count_of(postings), run_start = 0, run_length = 0;
    for (size_t start = 0, end = 1; start < count; start = end++) {
        while (end < count && items[end].doc <= items[end - 1].doc) end++;
        if (end - start <= run_length) continue;
        run_start = start;
        run_length = end - start;
    }
    if (run_length == count) return;
    size_t others = count - run_length;
    hippo_buf rest = {0};
    hippo_buf_add(&rest, items, run_start * sizeof *items);
    hippo_buf_add(&rest, items + run_start + run_length, (others - run_start) * sizeof *items);
    if (rest.failed) {
        hippo_buf_clear(postings);
    } else {
        qsort(rest.data, others, sizeof *items, compare_newest_first);
        const hippo_posting *run = memmove(items + others, items + run_start, run_length * sizeof *items);
        for (const hippo_posting *other = items_of(&rest), *end = items + count; items < run;) {
            *items++ = run < end && run->doc >= other->doc ? *run++ : *other++;
        }
    }
    hippo_txn_release_buf(t, &rest);
}

/* The share of all documents that are no older than `doc`, for estimating how many hold a word. */
static double newer_share(hippo_txn *t, int64_t term, int64_t doc) {
    bool turns = hippo_term_space_of(term) == HIPPO_TURN_WORD;
    int64_t id = turns ? HIPPO_RUN(t, "SELECT id FROM turn WHERE place = ?", doc) : doc;
    int64_t last = turns ? t->fabric->tail_turn : HIPPO_RUN(t, "SELECT max(id) FROM concept");
    return last >= id ? (double)(last - id + 1) / (double)last : 1;
}

static void earn(hippo_posting *posting, float worth, float weight, float mean_length) {
    float count = weight * (float)posting->count;
    posting->earned = worth * hippo_bm25_presence(count, (float)posting->length / mean_length, length_effect);
}

static void read_related(hippo_txn *t, hippo_search_word *word) {
    hippo_scores related = {0};
    hippo_terms_add(t, &related, hippo_term_space_of(word->term), hippo_str_of(word->related), 1, false);
    HIPPO_SCORES_EACH(other, &related) {
        if (other->doc != word->term) hippo_index_read(t, other->doc, other->doc, -1, FAMILY_BUDGET, &word->postings);
    }
    hippo_txn_release_scores(t, &related);
}

static void read_word(hippo_txn *t, hippo_search_word *word, hippo_corpus corpus, size_t budget) {
    hippo_buf *postings = &word->postings;
    bool whole = hippo_index_read(t, word->term, word->term, -1, budget, postings);
    size_t exact = count_of(postings);
    double holders = (double)exact;
    if (!whole && exact) {
        word->unread_below = items_of(postings)[exact - 1].doc;
        holders /= newer_share(t, word->term, word->unread_below);
    } else if (hippo_term_space_of(word->term) == HIPPO_TURN_WORD) {
        int64_t family = word->term & ~(int64_t)HIPPO_TERM_ENDING;
        hippo_index_read(t, family, family | HIPPO_TERM_ENDING, word->term, FAMILY_BUDGET, postings);
    }
    if (word->related) read_related(t, word);
    holders += family_weight * (double)(count_of(postings) - exact);
    word->need = word->weight < 1 ? 0 : hippo_bm25_rarity((double)corpus.docs + PRIOR_DOCS, holders);
    word->worth = word->weight * hippo_bm25_rarity((double)corpus.docs, holders);
    float mean_length = fmaxf((float)corpus.length / (float)corpus.docs, 1);
    size_t seen = 0;
    HIPPO_POSTINGS_EACH(posting, postings) earn(posting, word->worth, seen++ < exact ? 1 : family_weight, mean_length);
    sort_newest_first(t, postings);
}

static void add(const hippo_search *search, const hippo_search_word *word, const hippo_posting *posting,
                hippo_scores *scores) {
    if (posting->doc >= search->skip_first && posting->doc <= search->skip_last) return;
    hippo_score *item = hippo_scores_at(scores, posting->doc);
    item->score += posting->earned;
    item->part += word->need;
    item->note++;
}

/* It goes through the words' postings side by side, a window of documents at a time, and drops all but the best as it
 * goes. So its table stays small however many documents match. */
void hippo_search_sum(const hippo_search *search, size_t limit, hippo_scores *scores) {
    size_t taken[HIPPO_SEARCH_WORDS] = {0};
    for (int64_t oldest = 0; oldest != INT64_MIN;) {
        oldest = INT64_MIN;
        for (size_t i = 0; i < search->count; i++) {
            const hippo_buf *postings = &search->words[i].postings;
            size_t ahead = taken[i] + WINDOW / search->count;
            if (ahead < count_of(postings) && items_of(postings)[ahead].doc > oldest)
                oldest = items_of(postings)[ahead].doc;
        }
        for (size_t i = 0; i < search->count; i++) {
            const hippo_search_word *word = &search->words[i];
            const hippo_posting *items = items_of(&word->postings);
            while (taken[i] < count_of(&word->postings) && items[taken[i]].doc >= oldest) {
                add(search, word, &items[taken[i]++], scores);
            }
        }
        if (oldest == INT64_MIN || scores->count > 2 * limit + WINDOW) hippo_scores_keep_best(scores, limit);
    }
}

void hippo_search_run(hippo_txn *t, hippo_search *search, hippo_corpus corpus, size_t limit, hippo_scores *scores) {
    if (corpus.docs <= 0) return;
    size_t budget = BUDGET, cut_words = 0;
    float needed = 0;
    for (size_t i = 0; i < search->count; i++) {
        hippo_search_word *word = &search->words[i];
        size_t share = budget / (search->count - i);
        read_word(t, word, corpus, share);
        budget -= count_of(&word->postings) < share ? count_of(&word->postings) : share;
        cut_words += word->unread_below != 0;
        needed += word->need;
    }
    for (size_t i = 0; i < search->count && needed > 0; i++) search->words[i].need /= needed;
    size_t checked = cut_words ? LOOKUPS / cut_words : 0;
    hippo_search_sum(search, checked > limit ? checked : limit, scores);
    if (!cut_words) return;
    float mean_length = fmaxf((float)corpus.length / (float)corpus.docs, 1);
    for (hippo_search_word *word = search->words; word < search->words + search->count; word++) {
        for (size_t i = 0; i < scores->count && i < checked; i++) {
            hippo_posting posting;
            int64_t doc = scores->items[i].doc;
            if (doc >= word->unread_below || !hippo_index_find(t, word->term, doc, &posting)) continue;
            earn(&posting, word->worth, 1, mean_length);
            add(search, word, &posting, scores);
            hippo_buf_add(&word->postings, &posting, sizeof posting);
        }
    }
    hippo_scores_keep_best(scores, limit);
}

float hippo_search_confidence(const hippo_search *search, int64_t matched) {
    return 0.5F + 0.4F * fminf((float)matched / fmaxf((float)search->count, 1), 1);
}

void hippo_search_free(hippo_txn *t, hippo_search *search) {
    for (size_t i = 0; i < search->count; i++) hippo_txn_release_buf(t, &search->words[i].postings);
}
