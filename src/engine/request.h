#ifndef HIPPO_REQUEST_H
#define HIPPO_REQUEST_H

#include "engine/vm.h"

typedef struct hippo_request hippo_request;

/* The request behind the userdata that a method was given, or NULL once it is done. Raises on any other value.
 * It stays valid while the method runs. */
hippo_request *hippo_request_check(lua_State *L, int index);

/* Hands the host a "text_delta", or a "thinking_delta", of whole UTF-8. Not from inside libcurl. The host's callback
 * runs now, but a stop that it asks for comes later, from the loop. */
void hippo_request_delta(hippo_request *request, bool thinking, int round, hippo_str text);

#endif
