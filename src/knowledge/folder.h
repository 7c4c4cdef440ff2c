/* The documents in a folder. Any thread may call these. */
#ifndef HIPPO_KNOWLEDGE_FOLDER_H
#define HIPPO_KNOWLEDGE_FOLDER_H

#include "base/buf.h"

#include <stdatomic.h>

/* Appends "SOURCE\0STAMP\0" for each file beneath `root` whose ending is among `endings`, each of which has a space on
 * both sides. SOURCE is relative to `root`, and STAMP starts with the size. What is hidden is left out, and so is the
 * folder `left_out`. For what cannot be read, such as a link that leads outside, STAMP is "!" and the reason. */
hippo_status hippo_list_documents(const char *root, const char *endings, const char *left_out,
                                  const atomic_bool *cancelled, hippo_buf *out, hippo_error *error);

/* Appends the bytes of a regular file beneath `root`, of at most HIPPO_MAX_DOCUMENT_BYTES. An error's message calls it
 * "it". */
hippo_status hippo_load_document(const char *root, const char *source, hippo_buf *out, hippo_error *error);

#endif
