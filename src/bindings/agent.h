/* What the bindings of handles, hosts and requests share. All of it may raise. */
#ifndef HIPPO_BINDINGS_AGENT_H
#define HIPPO_BINDINGS_AGENT_H

#include "bindings/support.h"
#include "engine/request.h"

/* Delivers the event table at `index`, as JSON. */
void hippo_lua_emit(lua_State *L, int index, void (*on_event)(const hippo_event *, void *), void *data);

/* The method submit(self, method, args, on_event?, user?, conversation?, enclosures?). `agent` is NULL if closed. */
int hippo_lua_submit(lua_State *L, hippo_agent *agent);

/* The method signal(self, how, user?, conversation?). */
int hippo_lua_signal_agent(lua_State *L, hippo_agent *agent);

/* The method `take_enclosure` of a request. */
int hippo_lua_take_enclosure(lua_State *L);

#endif
