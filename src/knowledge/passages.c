/* The third step of a search: see search.h. */
#include "base/json.h"
#include "knowledge/outline.h"
#include "knowledge/search.h"

#include <inttypes.h>

/* A passage grows by steps of at most STEP_BYTES, up to MOST_BYTES. KEPT_BYTES of room are reserved for each passage
 * that is still to be chosen. */
enum { STEP_BYTES = 1000, KEPT_BYTES = 400, MOST_BYTES = 3 * HIPPO_PASSAGE_BYTES };

/* A run of sentences has its odds multiplied by CUTTING for each paragraph that it cuts in two, and by CROSSING for
 * each further section that it reaches into. */
static const double CUTTING = 0.85, CROSSING = 0.85;
/* Once there are enough passages, they grow only by runs that have this share of the best one's odds. */
static const double LEAST_ODDS = 1e-6;

typedef struct {
    size_t first, end; /* sentences */
    double odds;
} run;

typedef struct {
    hippo_sentence *all;
    size_t count;
    run passages[HIPPO_MAX_PASSAGES];
    size_t passage_count;
} cutting;

static size_t bytes_of(const cutting *c, run each) {
    return c->all[each.end - 1].at + c->all[each.end - 1].len - c->all[each.first].at;
}

/* The passage that a run would go on from, or lead into. */
static run *passage_beside(cutting *c, run each) {
    bool after = each.first && c->all[each.first].joins && c->all[each.first - 1].is_taken;
    bool before = each.end < c->count && c->all[each.end].joins && c->all[each.end].is_taken;
    for (run *p = c->passages; (after || before) && p < c->passages + c->passage_count; p++) {
        bool touches = (after && p->end == each.first) || (before && p->first == each.end);
        if (touches && bytes_of(c, *p) + bytes_of(c, each) <= MOST_BYTES) return p;
    }
    return NULL;
}

static bool cuts_paragraph(const cutting *c, size_t at) {
    return at < c->count && !c->all[at].opens && !c->all[at].is_taken && !c->all[at - 1].is_taken;
}

static run best_run(cutting *c, size_t room, bool must_extend) {
    run best = {0};
    for (size_t first = 0; first < c->count; first++) {
        double odds = 0, share = cuts_paragraph(c, first) ? CUTTING : 1;
        for (size_t at = first; at < c->count && !c->all[at].is_taken && (at == first || c->all[at].follows); at++) {
            if (at > first && !c->all[at].joins) share *= CROSSING;
            odds += c->all[at].odds;
            run each = {first, at + 1, odds * share * (cuts_paragraph(c, at + 1) ? CUTTING : 1)};
            if (bytes_of(c, each) > room) break;
            if (each.odds > best.odds && (!must_extend || passage_beside(c, each))) best = each;
        }
    }
    return best;
}

/* The passages share their room: one may be long, if the others are short. */
static void choose(cutting *c, size_t limit) {
    size_t room = limit * HIPPO_PASSAGE_BYTES;
    for (size_t step = 0; step < 3 * limit; step++) {
        bool is_full = c->passage_count == limit;
        size_t kept = is_full ? 0 : (limit - c->passage_count - 1) * KEPT_BYTES,
               spare = room > kept ? room - kept : room;
        run next = best_run(c, spare < STEP_BYTES ? spare : STEP_BYTES, is_full);
        if (next.end == 0 || (is_full && next.odds < c->passages[0].odds * LEAST_ODDS)) break;
        run *beside = passage_beside(c, next);
        if (!beside) {
            c->passages[c->passage_count++] = next;
        } else if (beside->end == next.first) {
            beside->end = next.end;
        } else {
            beside->first = next.first;
        }
        for (size_t i = next.first; i < next.end; i++) c->all[i].is_taken = true;
        room -= bytes_of(c, next);
    }
}

/* The percentage of the query's worth that stands in a passage or its headings. */
static int coverage_of(const hippo_search *search, const cutting *c, run passage) {
    uint32_t held = 0;
    for (size_t i = passage.first; i < passage.end; i++) {
        held |= c->all[i].hits.exact | HIPPO_ITEMS(hippo_piece, search->pieces)[c->all[i].piece].in_heading;
    }
    float worth = 0;
    for (size_t term = 0; term < search->term_count; term++) {
        if (held >> term & 1 && !search->terms[term].is_chatter) worth += search->terms[term].worth;
    }
    return (int)(100 * worth / fmaxf(search->total_worth, 1e-6F));
}

/* Its heading and page are those of its best sentence. */
static void write_passage(const hippo_search *search, const cutting *c, run passage, hippo_buf *out) {
    const hippo_sentence *first = &c->all[passage.first], *last = &c->all[passage.end - 1], *best = first;
    for (const hippo_sentence *s = first; s <= last; s++) best = s->odds > best->odds ? s : best;
    const hippo_piece *pieces = HIPPO_ITEMS(hippo_piece, search->pieces);
    const hippo_piece *opening = &pieces[first->piece], *closing = &pieces[last->piece], *centre = &pieces[best->piece];
    hippo_str text = hippo_trim((hippo_str){search->text.data + first->at, bytes_of(c, passage)});
    hippo_str skipped = {search->text.data + opening->text_at,
                         (size_t)(text.data - search->text.data) - opening->text_at};
    int64_t line = opening->line + (opening->flags & HIPPO_SECTION_VERBATIM ? hippo_count_lines(skipped) : 0);
    bool ends_file = closing->id == closing->file->id + closing->file->count &&
                     (passage.end == c->count || last[1].piece != last->piece);
    int64_t next = ends_file ? 0 : closing->start + (int64_t)(last->at + last->len - closing->text_at);
    hippo_buf_add_char(out, '{');
    hippo_store_describe(search->store, opening->file->id, out);
    hippo_buf_printf(out, ",\"page\":%" PRId64 ",\"line\":%" PRId64 ",\"next\":%" PRId64, centre->page, line, next);
    hippo_buf_printf(out, ",\"score\":%d,\"coverage\":%d,\"heading\":", (int)(100 * best->score),
                     coverage_of(search, c, passage));
    hippo_json_write_string(
        out, (hippo_str){hippo_buf_str(&search->headings).data + centre->heading_at, centre->heading_len});
    hippo_buf_add_text(out, ",\"text\":");
    hippo_json_write_string(out, text);
    hippo_buf_add_char(out, '}');
}

void hippo_search_cut(hippo_search *search, hippo_buf *out) {
    cutting c = {.all = HIPPO_ITEMS(hippo_sentence, search->sentences),
                 .count = HIPPO_ITEM_COUNT(hippo_sentence, search->sentences)};
    choose(&c, search->query->limit);
    hippo_buf_add_char(out, '[');
    for (size_t i = 0; i < c.passage_count; i++) {
        if (i) hippo_buf_add_char(out, ',');
        write_passage(search, &c, c.passages[i], out);
    }
    hippo_buf_add_char(out, ']');
}
