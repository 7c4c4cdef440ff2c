/* Finds placeholders in a text, in the ways that models write them, and turns them back. */
#ifndef HIPPO_GATEWAY_RESTORE_H
#define HIPPO_GATEWAY_RESTORE_H

#include "base/text.h"
#include "gateway/vault.h"

typedef enum {
    HIPPO_WRITTEN_MARKDOWN, /* \<EMAIL\_1\> */
    HIPPO_WRITTEN_EXACTLY,  /* <EMAIL_1> */
    HIPPO_WRITTEN_HTML,     /* &lt;EMAIL_1&gt; */
    HIPPO_WRITTEN_URL,      /* %3CEMAIL_1%3E */
    HIPPO_WRITTEN_JSON,     /* with Unicode escapes for its brackets */
    HIPPO_WRITTEN_BARE      /* EMAIL_1 */
} hippo_written;

/* Text that is shaped like a placeholder. */
typedef struct {
    size_t start, end;
    hippo_written form;
    size_t name_length, label_length;
    char name[HIPPO_NAME_MAX]; /* as it would be written exactly */
} hippo_mention;

/* Finds the first one at or after `mention->end`, which starts as 0. */
bool hippo_next_mention(hippo_str text, hippo_mention *mention);

static inline hippo_str hippo_mention_label(const hippo_mention *mention) {
    return (hippo_str){mention->name + 1, mention->label_length};
}

/* The entry that a mention stands for, or NULL. A bare name that a source has used as a word of its own is none. */
hippo_placeholder *hippo_vault_find_mention(const hippo_vault *vault, const hippo_mention *mention);

/* What becomes of a value. Only HIPPO_RESTORE_EXACT gives a secret back; the others write its label, as in [CARD]. */
typedef enum {
    HIPPO_RESTORE_EXACT,
    HIPPO_RESTORE_ALL,
    HIPPO_RESTORE_CONTACTS, /* all but sensitive values */
    HIPPO_RESTORE_PARTIAL,  /* the user's own, and of a tool's contacts a part: p***@example.com */
    HIPPO_RESTORE_LABEL,    /* the user's own contacts; unknown placeholders become labels too */
} hippo_restore;

/* Appends `text` with its placeholders turned back. */
void hippo_vault_restore(const hippo_vault *vault, hippo_str text, hippo_restore mode, hippo_buf *out);

/* Restores a stream in which a placeholder may be split. It borrows the vault and owns no memory. */
typedef struct {
    hippo_text_filter filter;
    const hippo_vault *vault;
    hippo_restore mode;
    size_t held_length;
    bool sent_first; /* held[0] has been sent, and is kept only to tell where a word starts */
    char held[4 * HIPPO_NAME_MAX];
} hippo_vault_stream;

void hippo_vault_stream_init(hippo_vault_stream *stream, const hippo_vault *vault, hippo_restore mode);

#endif
