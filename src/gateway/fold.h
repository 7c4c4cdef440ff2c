/* The ASCII reading of text that was typed with a CJK or Arabic keyboard, or pasted with invisible marks in it. */
#ifndef HIPPO_GATEWAY_FOLD_H
#define HIPPO_GATEWAY_FOLD_H

#include "base/buf.h"
#include "gateway/detect.h"

/* Appends `text` with its full-width forms and digits as ASCII and without its format characters. Returns false, and
 * appends nothing, if that would change nothing. */
bool hippo_fold(hippo_str text, hippo_buf *out);

/* Turns ordered spans of the folded text into spans of `text`. */
void hippo_unfold_spans(hippo_str text, hippo_spans *spans);

#endif
