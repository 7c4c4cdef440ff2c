/* What the public calls on agents share. */
#ifndef HIPPO_API_H
#define HIPPO_API_H

#include "engine/agent.h"
#include "engine/request.h"

/* Where a call on the agent leaves its error; NULL if its engine has closed. */
hippo_error *hippo_api_error(const hippo_agent *agent);
hippo_status hippo_api_misuse(const hippo_agent *agent, const char *needed);

/* Begins a call on an agent, and reads its options. */
hippo_status hippo_api_read(const hippo_agent *agent, void *ours, size_t size, const void *theirs);

/* A JSON object under construction, and the first thing that went wrong with it. */
typedef struct {
    hippo_buf json;
    hippo_status status;
    hippo_error *error;
    bool is_message;              /* the large `data` of the images and files among its members goes to `enclosures` */
    hippo_enclosures *enclosures; /* NULL until there is one; the caller frees them */
} hippo_object;

hippo_object hippo_object_begin(hippo_error *error);
/* Adds nothing for NULL. */
void hippo_object_text(hippo_object *o, const char *key, const char *text);
void hippo_object_bool(hippo_object *o, const char *key, bool value);
/* Adds the caller's JSON object under `key`, or with a NULL key adds its members. Errors name it as `field`. */
void hippo_object_json(hippo_object *o, const char *key, const char *json, const char *field);
hippo_status hippo_object_end(hippo_object *o);

#endif
