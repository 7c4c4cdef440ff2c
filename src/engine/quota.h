/* What an agent may use, together with the sub-agents and services that it opens: the memory of their Lua states and,
 * in a sandbox, CPU time, folders and addresses. */
#ifndef HIPPO_QUOTA_H
#define HIPPO_QUOTA_H

#include "engine/engine.h"

typedef enum {
    HIPPO_GRANT_READ = 'r',  /* a file, or a folder and all beneath it */
    HIPPO_GRANT_WRITE = 'w', /* the same, for reading too */
    HIPPO_GRANT_URL = 'u',   /* an address and all beneath it */
    HIPPO_GRANT_PROXY = 'p',
} hippo_grant;

/* A block from hippo_quota_allocate, for the next new object that nearly fills it. `block` is NULL once it is taken. */
typedef struct {
    void *block;
    size_t size;
} hippo_offer;

/* How much of an offered block an object may leave over. This is more than Lua adds to a string. */
enum { HIPPO_OFFER_SLACK = 128 };

typedef struct hippo_quota {
    hippo_engine *engine;
    size_t refs;
    uint64_t id;
    size_t used_bytes;
    size_t max_bytes; /* set before its first state opens, since it decides where blocks come from */
    hippo_offer *offer;
    bool is_agents; /* false for the command line's own state, whose agents each get their own */
    bool sandboxed;
    int watchdog_ms;  /* in a sandbox: the limit on all Lua that runs without waiting */
    hippo_buf grants; /* each is its kind, its real path or its address, and a NUL */
} hippo_quota;

/* One reference, and no limits. NULL when out of memory. */
hippo_quota *hippo_quota_new(hippo_engine *engine);
/* Takes NULL. */
void hippo_quota_release(hippo_quota *quota);

/* A lua_Alloc. */
void *hippo_quota_allocate(void *data, void *block, size_t old_size, size_t size);

/* Whether a sandbox may reach that path or address. A path must be absolute, and is judged by where its links lead. */
bool hippo_quota_allows(const hippo_quota *quota, hippo_grant kind, const char *target);

#endif
