#include "engine/quota.h"

#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

hippo_quota *hippo_quota_new(hippo_engine *engine) {
    hippo_quota *quota = malloc(sizeof *quota);
    if (quota) *quota = (hippo_quota){.engine = engine, .refs = 1, .id = ++engine->serial, .max_bytes = SIZE_MAX};
    return quota;
}

void hippo_quota_release(hippo_quota *quota) {
    if (!quota || --quota->refs > 0) return;
    hippo_buf_free(&quota->grants);
    free(quota);
}

/* A slab stays as long as one of its blocks does, so Lua that wanted to could hold many times its limit in slabs. */
static bool uses_slabs(const hippo_quota *quota) {
#ifdef HIPPO_SLABS
    return quota->max_bytes == SIZE_MAX;
#else
    (void)quota;
    return false;
#endif
}

void *hippo_quota_allocate(void *data, void *block, size_t old_size, size_t size) {
    hippo_quota *quota = data;
    const hippo_engine_options *options = &quota->engine->options;
    if (!block && !size) return NULL;
    if (!block) old_size = 0; /* Lua passes the kind of object there */
    hippo_offer *offer = quota->offer;
    if (offer && !block && size <= offer->size && offer->size - size <= HIPPO_OFFER_SLACK) {
        quota->offer = NULL;
        void *fitted = hippo_quota_allocate(quota, offer->block, offer->size, size);
        if (fitted) offer->block = NULL;
        return fitted;
    }
    if (size > old_size && size - old_size > quota->max_bytes - quota->used_bytes) return NULL;
    void *moved = NULL;
    if (options->allocate) {
        moved = options->allocate(options->userdata, block, old_size, size);
        if (!size) moved = NULL;
    } else if (uses_slabs(quota)) {
        moved = hippo_slabs_resize(&quota->engine->slabs, block, old_size, size);
    } else if (size) {
        moved = block ? realloc(block, size) : malloc(size);
    } else {
        free(block);
    }
    if (moved || !size) quota->used_bytes += size - old_size;
    return moved;
}

/* The real path of as much of `path` as exists, and then the rest. False if the rest could lead elsewhere. */
static bool resolve(const char *path, char out[PATH_MAX]) {
    char existing[PATH_MAX];
    size_t len = strlen(path);
    if (*path != '/' || len >= PATH_MAX) return false;
    memcpy(existing, path, len + 1);
    struct stat info;
    while (len > 0 && lstat(existing, &info) != 0) {
        len = (size_t)(strrchr(existing, '/') - existing);
        existing[len] = '\0';
    }
    if (!realpath(len ? existing : "/", out) || strstr(path + len, "/..")) return false;
    size_t real_len = out[1] ? strlen(out) : 0;
    return (size_t)snprintf(out + real_len, PATH_MAX - real_len, "%s", path + len) < PATH_MAX - real_len;
}

static bool lies_beneath(const char *target, const char *root, const char *separators) {
    size_t len = strlen(root);
    return strncmp(target, root, len) == 0 && strchr(separators, target[len]); /* which also finds the final NUL */
}

/* Whether a URL's path has a backslash, ".." or an escaped dot, any of which could lead above a granted prefix. */
static bool could_climb(const char *url) {
    for (const char *at = url; *at && *at != '?'; at++) {
        if (*at == '\\' || strncmp(at, "/..", 3) == 0 || strncasecmp(at, "%2e", 3) == 0) return true;
    }
    return false;
}

bool hippo_quota_allows(const hippo_quota *quota, hippo_grant kind, const char *target) {
    char real[PATH_MAX];
    bool is_path = kind == HIPPO_GRANT_READ || kind == HIPPO_GRANT_WRITE;
    if (is_path ? !resolve(target, real) : could_climb(target)) return false;
    hippo_str grants = hippo_buf_str(&quota->grants);
    for (const char *grant = grants.data; grant < grants.data + grants.len; grant += strlen(grant) + 1) {
        bool is_of_kind = *grant == (char)kind || (*grant == HIPPO_GRANT_WRITE && is_path);
        if (is_of_kind && lies_beneath(is_path ? real : target, grant + 1, is_path ? "/" : "/?")) return true;
    }
    return false;
}
