/* One request to a model, and its reply decoded as it arrives. */
#ifndef HIPPO_LLM_EXCHANGE_H
#define HIPPO_LLM_EXCHANGE_H

#include "llm/decoder.h"
#include "net/http_client.h"

/* Zero it, initialise `decoder` and set `on_done`. It must not move. */
typedef struct hippo_llm_exchange {
    hippo_llm_decoder decoder;
    /* Runs once, unless the exchange is stopped first. Look at `status`, then `broken`, then the decoder. */
    void (*on_done)(struct hippo_llm_exchange *exchange);

    bool done;
    int status;          /* of HTTP; 0 if no response began */
    hippo_status broken; /* why the transfer failed */
    hippo_buf problem;   /* the body that came with a status other than 2xx; else the message for `broken` */
    hippo_http *http;    /* for its headers, until the exchange is stopped; NULL if a 2xx reply was abandoned */

    hippo_loop *loop;
    hippo_work linger;
    hippo_timer *timer;
} hippo_llm_exchange;

/* Sends `request`, whose callbacks it sets. */
hippo_status hippo_llm_exchange_start(hippo_llm_exchange *exchange, hippo_loop *loop, hippo_http_request *request,
                                      hippo_error *error);

/* Ends the transfer if it still runs. The decoder stays, for its owner to read and free. May be called again. */
void hippo_llm_exchange_stop(hippo_llm_exchange *exchange);

#endif
