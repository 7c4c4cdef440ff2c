/* A server with no parser for its model leaves thinking tags and tool calls in a reply's text. This sorts that text as
 * it arrives: thinking is set apart, and everything from the start of a possible call is held back from the user. */
#ifndef HIPPO_LLM_MARKUP_H
#define HIPPO_LLM_MARKUP_H

#include "base/buf.h"

typedef enum {
    HIPPO_MARKUP_OFF,
    HIPPO_MARKUP_START,    /* nothing but white space has come */
    HIPPO_MARKUP_UNSURE,   /* this is thinking only if a closing tag follows, so none of it is shown yet */
    HIPPO_MARKUP_THINKING, /* after an opening tag */
    HIPPO_MARKUP_RESUMING, /* after a closing tag, until the answer's first word */
    HIPPO_MARKUP_ANSWER,
    HIPPO_MARKUP_HELD, /* after the start of a possible call */
} hippo_markup_state;

/* To use it, zero it and set `state` to HIPPO_MARKUP_START. */
typedef struct {
    hippo_markup_state state;
    hippo_buf openers; /* the texts that may start a call, each beginning with '<' or '[' and ending in a newline */
    bool expects;      /* the model's template is known to open the thinking tag itself */
    bool unknown;      /* it may do so, for no reply of the model's has been seen yet */
    bool parsed;       /* the server has sent thinking in a field of its own */
    void (*show)(bool thinking, hippo_str text, void *data); /* optional */
    void *data;

    hippo_buf answer, thinking;
    hippo_buf pending; /* not yet sorted; at the end, what was held back */
    bool unopened;     /* a closing tag came with no opening one */
    bool retracted;    /* and text before it had been shown as the answer; nothing was shown after it */

    bool tagged;            /* a thinking tag has been seen, so a later closing one is just text */
    bool withheld;          /* the answer began as thinking does, so it is shown only if no closing tag comes */
    int ticks, quote_ticks; /* the backticks just read, and how many opened the code that the answer is inside */
} hippo_markup;

/* Takes whole UTF-8 characters; `last` says that no more will come. False if memory ran out. */
bool hippo_markup_feed(hippo_markup *markup, hippo_str text, bool last);

void hippo_markup_free(hippo_markup *markup);

#endif
