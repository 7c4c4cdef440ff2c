/* What the walk over a text (mask.c) shares with the treatment of each value in it (mask_values.c). */
#ifndef HIPPO_GATEWAY_MASKING_H
#define HIPPO_GATEWAY_MASKING_H

#include "base/json.h"
#include "gateway/mask.h"

enum { HIPPO_NESTING_MAX = 3 }; /* of JSON in a string in JSON */

/* A text under revision. Nothing is written to `out` until the first change. */
typedef struct {
    hippo_str text;
    const char *copied; /* all before this is in `out`, if anything is */
    hippo_buf *out;
    bool changed;
} hippo_revision;

enum { HIPPO_COLUMNS_MAX = 128, HIPPO_MANY_FIELDS = 512 };

/* The latest table that was found in a text. */
typedef struct {
    char delimiter;                          /* 0 if there is none, or it has no column to mask */
    size_t count;                            /* of its columns */
    hippo_field *columns[HIPPO_COLUMNS_MAX]; /* NULL where the detectors decide */
    const char *searched, *last_line;        /* the next line to look at, and the one before it */
    const char *row;                         /* the next to mask, if one has been found */
    size_t column;                           /* at which that row goes on */
    bool is_interrupted;                     /* by JSON in one of its cells */
    bool is_unbroken;                        /* the last line was one of the table's */
} hippo_table;

/* The whole text, or a JSON string of the level above: stretches of prose and of JSON in turn. */
typedef struct {
    hippo_revision revision;
    hippo_buf decoded, revised;
    hippo_field *field;
    hippo_str token;          /* the string as it is written in the level above */
    unsigned flags;           /* HIPPO_VALUE_NUMBER if that token is no string */
    const char *prose, *json; /* where this stretch of prose starts, and where JSON follows it */
    size_t done;              /* bytes of that prose */
    const char *sound;        /* the JSON being read is well formed up to here */
    hippo_json_reader reader;
    size_t outer_frames; /* the bytes of `frames` that belong to the levels above */
    bool in_json;
    bool has_layout; /* it may hold tables and labelled values; `table` is set only if so */
    hippo_table table;
} hippo_level;

struct hippo_masking {
    const hippo_mask_options *options;
    hippo_mask_result *result;
    hippo_level levels[HIPPO_NESTING_MAX + 2];
    int nesting;
    hippo_buf frames; /* the objects and lists that are open */
    hippo_buf scratch;
    hippo_spans spans, inner_spans;
    size_t literal_count; /* the vault's, when the first pass began */
    size_t vault_limit;
    size_t work; /* bytes read in this step */
    hippo_restore mode;
    enum { HIPPO_FIRST_PASS, HIPPO_REVIEW, HIPPO_SECOND_PASS, HIPPO_FINISHED } stage;
    hippo_buf first_result;
    size_t reviewed;     /* bytes of the first pass's result */
    bool may_be_escaped; /* a new literal has a character that JSON escapes */
    bool unmasks, failed;
};

/* Drops [start, end) from the text. The caller appends what takes its place. */
static inline hippo_buf *hippo_revision_cut(hippo_revision *target, const char *start, const char *end) {
    hippo_buf_add(target->out, target->copied, (size_t)(start - target->copied));
    target->copied = end;
    target->changed = true;
    return target->out;
}

/* Masks what the detectors find in `prose` from `from` on: in all of it, or in the first part of a long one. Returns
 * how far it came. `flags` are for a value that is the whole of the target's text. */
size_t hippo_mask_prose(hippo_masking *m, hippo_revision *target, hippo_str prose, size_t from, hippo_field *field,
                        unsigned flags);

/* Masks the target's whole text, a field's value, if the field's name or policy asks for that. False leaves it to the
 * detectors. */
bool hippo_mask_by_name(hippo_masking *m, hippo_revision *target, hippo_field *field, unsigned flags);

/* The field that `name` names under `parent`, if its values are to be masked whole; otherwise NULL. */
hippo_field *hippo_mask_named_field(hippo_masking *m, hippo_field *parent, hippo_str name);

/* Whether a cell, which is not empty, can be what its built-in name suggests. "Pass" also heads counts of tests,
 * "Token" the words of a grammar, and "Address" URLs. */
bool hippo_mask_fits_name(const hippo_field *field, hippo_str cell);

/* Gives a placeholder for a part of the target's text, which is a value of such a field. */
void hippo_mask_cell(hippo_masking *m, hippo_revision *target, hippo_str cell, hippo_field *field);

/* The next object of JSON from `at` on, or `end`. */
const char *hippo_mask_find_object(const char *at, const char *end);

/* The next row of a table with a column to mask, from `from` on. NULL if the next part of the level's prose has none.
 */
const char *hippo_mask_find_row(hippo_masking *m, hippo_level *level, const char *from);

/* Masks the row at `at`, up to any JSON in it. Returns how far it came, and may move the level's `json` on. */
const char *hippo_mask_row(hippo_masking *m, hippo_level *level, const char *at);

/* The field of the next `value` that has a name to mask beside it, in the next part of `prose`; or NULL. */
hippo_field *hippo_mask_find_labelled(hippo_masking *m, hippo_field *parent, hippo_str prose, size_t from,
                                      hippo_str *value);

/* After the detectors have found nothing in a field's value: masks it if the field is named for a contact. */
void hippo_mask_contact(hippo_masking *m, hippo_revision *target, hippo_field *field, unsigned flags);

/* Whether a number, `true` or `false` needs a closer look. */
bool hippo_mask_suspects(const hippo_field *field, hippo_json_kind kind, hippo_str token);

#endif
