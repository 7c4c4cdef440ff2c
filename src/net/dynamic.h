/* System libraries that are opened on first use instead of being linked. libcurl and libmicrohttpd bring in some thirty
 * others, whose loading would be half of every start, and libnats starts threads. A library stays open for good, and
 * its table of functions is written once.
 *
 *     #define FUNCTIONS(X) X(el_init) X(el_end)
 *     static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } libedit;
 *     hippo_dynamic_open("libedit.so.2", FUNCTIONS(HIPPO_DYNAMIC_NAME), &libedit, &error);
 */
#ifndef HIPPO_DYNAMIC_H
#define HIPPO_DYNAMIC_H

#include "base/error.h"

#define HIPPO_DYNAMIC_MEMBER(name) __typeof__(name) *(name);
#define HIPPO_DYNAMIC_NAME(name) #name "\0"

/* Fills `table` with the functions in `names`, each of which ends in NUL. Call it under pthread_once. */
hippo_status hippo_dynamic_open(const char *soname, const char *names, void *table, hippo_error *error);

#endif
