#include "memory/embedded/thought.h"

#include <strings.h>

static const char *const seed_names[] = {"exact", "lexical", "semantic", "temporal", "tag"}; /* by their bits */

static hippo_str trimmed(const char *start, const char *end) {
    while (start < end && *start == ' ') start++;
    while (start < end && end[-1] == ' ') end--;
    return (hippo_str){start, (size_t)(end - start)};
}

static bool is(hippo_str name, const char *expected) {
    return name.len == strlen(expected) && strncasecmp(name.data, expected, name.len) == 0;
}

static bool apply_bare(hippo_plan *plan, hippo_str name, hippo_buf *echo) {
    for (size_t i = 0; i < HIPPO_COUNT(seed_names); i++) {
        if (!is(name, seed_names[i])) continue;
        plan->seeds |= 1U << i;
        hippo_buf_printf(echo, "resolve_%s", seed_names[i]);
        return true;
    }
    hippo_buf_add_text(echo, "collapse_equivalents");
    plan->collapse = true;
    return is(name, "collapse");
}

static bool apply_numbered(hippo_plan *plan, hippo_str name, hippo_str text, hippo_buf *echo) {
    const struct {
        const char *name;
        int64_t *count;
        double *share;
    } steps[] = {
        {"spread", &plan->hops, NULL},          {"diversify", &plan->per_seed, NULL}, {"limit", &plan->limit, NULL},
        {"reserve", NULL, &plan->spread_share}, {"deep", NULL, &plan->deep_share},
    };
    hippo_json_reader reader = hippo_json_reader_of(text);
    if (!hippo_json_read_number(&reader, &text) || hippo_json_finish(&reader, NULL) != HIPPO_OK) return false;
    double number = hippo_json_to_double(text);
    for (size_t i = 0; i < HIPPO_COUNT(steps); i++) {
        if (!is(name, steps[i].name)) continue;
        if (number < 0 || (steps[i].share ? number > 1 : number != floor(number))) return false;
        if (steps[i].share) *steps[i].share = number;
        if (steps[i].count) *steps[i].count = (int64_t)fmin(number, INT32_MAX);
        hippo_buf_printf(echo, "%s(%.*s)", steps[i].name, (int)text.len, text.data);
        return true;
    }
    return false;
}

static bool apply(hippo_plan *plan, hippo_str step, hippo_buf *echo) {
    const char *open = memchr(step.data, '(', step.len), *end = step.data + step.len;
    if (!open) return apply_bare(plan, step, echo);
    return end[-1] == ')' && apply_numbered(plan, trimmed(step.data, open), trimmed(open + 1, end - 1), echo);
}

const char *hippo_plan_parse(hippo_txn *t, const char *text, hippo_plan *plan) {
    unsigned default_seeds = plan->seeds;
    plan->seeds = 0;
    plan->hops = 0;
    hippo_buf echo = {0};
    for (const char *at = text, *end = at; *end; at = end + 1) {
        end = at + strcspn(at, ">");
        if (at != text) hippo_buf_add_text(&echo, " > ");
        hippo_str step = trimmed(at, end);
        if (apply(plan, step, &echo)) continue;
        hippo_txn_fail(t, HIPPO_MEMORY_INVALID,
                       "plan: unknown step '%.*s'; the steps are exact, lexical, semantic, temporal, tag, spread(n),"
                       " collapse, reserve(0 to 1), deep(0 to 1), diversify(n) and limit(n)",
                       (int)(step.len < 60 ? step.len : 60), step.data);
    }
    if (!plan->seeds) plan->seeds = default_seeds;
    return hippo_txn_keep(t, &echo);
}

const char *hippo_plan_describe(hippo_txn *t, const hippo_plan *plan) {
    hippo_buf text = {0};
    for (size_t i = 0; i < HIPPO_COUNT(seed_names); i++) {
        if (plan->seeds & 1U << i) hippo_buf_printf(&text, "resolve_%s > ", seed_names[i]);
    }
    hippo_buf_printf(&text, "spread(%lld)", (long long)plan->hops);
    return hippo_txn_keep(t, &text);
}
