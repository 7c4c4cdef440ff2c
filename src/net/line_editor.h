/* Blocking reads of standard input, which end early once the descriptor `interrupt` is readable. */
#ifndef HIPPO_LINE_EDITOR_H
#define HIPPO_LINE_EDITOR_H

#include "base/buf.h"

/* Appends up to `max_bytes`. False at the end of input, or when interrupted. */
bool hippo_read_stdin(int interrupt, hippo_buf *out, size_t max_bytes);

/* libedit, loaded only now, since loading it would slow every other start. */
typedef struct hippo_line_editor hippo_line_editor;

hippo_status hippo_line_editor_open(int interrupt, hippo_line_editor **out, hippo_error *error);

/* Appends one edited entry, with its line end; what was pasted may have several lines. False as above. */
bool hippo_line_editor_read(hippo_line_editor *editor, const char *prompt, hippo_buf *out);

/* Takes NULL. */
void hippo_line_editor_close(hippo_line_editor *editor);

#endif
