/* libcurl parses a file of certificates inside a handshake, which for a whole bundle takes tens of milliseconds. So we
 * parse a large file on a thread, and hand the result to each handshake. From a folder of hashed names, OpenSSL reads
 * only the certificate that a server needs. */
#include "net/http_trust.h"

#include "net/worker.h"

#include <dirent.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>

enum { LARGE_BYTES = 8 << 10, MAX_SOURCES = 64, FRESH_MS = 24 * 3600 * 1000 /* as for libcurl's own copy */ };

/* What one value of `ca_file` names: a file, folders, or a file and then folders, with colons between them. Folders
 * that end in a colon are trusted beside the system's bundle. */
typedef struct {
    hippo_list link;
    char *name, *file;   /* `file` is NULL if there are only folders */
    const char *folders; /* within `name`, or NULL */
    bool is_large;

    hippo_worker *worker;
    hippo_job parse;
    bool is_parsing;
    X509_STORE *parsed; /* the job's */
    X509_STORE *store;  /* NULL before the first parse, and after one that failed */
    uint64_t stale_at_ms;
    hippo_list waiting;
} source;

/* libcurl's OpenSSL, which can take our certificates only if it is the one that we are linked to. */
static struct {
    HIPPO_DYNAMIC_MEMBER(SSL_CTX_set1_cert_store)
    HIPPO_DYNAMIC_MEMBER(X509_STORE_new)
} openssl;
static bool shares_openssl;
static pthread_once_t openssl_found = PTHREAD_ONCE_INIT;

static void find_openssl(void) {
    hippo_error ignored;
    const char *backend = hippo_curl.curl_version_info(CURLVERSION_NOW)->ssl_version;
    shares_openssl = backend && strncmp(backend, "OpenSSL/", 8) == 0 &&
                     hippo_dynamic_open("libcurl.so.4", "SSL_CTX_set1_cert_store\0X509_STORE_new\0", &openssl,
                                        &ignored) == HIPPO_OK &&
                     openssl.X509_STORE_new == X509_STORE_new;
}

static void run_parse(hippo_job *job) {
    source *s = HIPPO_CONTAINER(job, source, parse);
    s->parsed = X509_STORE_new();
    if (s->parsed && X509_STORE_load_locations(s->parsed, s->file, s->folders)) {
        X509_STORE_set_flags(s->parsed, X509_V_FLAG_TRUSTED_FIRST | X509_V_FLAG_PARTIAL_CHAIN); /* as libcurl does */
    } else {
        X509_STORE_free(s->parsed);
        s->parsed = NULL;
    }
    ERR_clear_error();
}

static void on_parsed(hippo_job *job) {
    source *s = HIPPO_CONTAINER(job, source, parse);
    X509_STORE_free(s->store);
    s->store = s->parsed;
    s->is_parsing = false;
    hippo_list waiting;
    hippo_list_init(&waiting);
    hippo_list_move(&waiting, &s->waiting);
    for (hippo_list *link; (link = hippo_list_pop(&waiting));) {
        hippo_trust_wait *wait = HIPPO_CONTAINER(link, hippo_trust_wait, link);
        wait->on_ready(wait);
    }
}

static CURLcode on_handshake(CURL *easy, void *context, void *data) {
    (void)easy;
    const source *s = data;
    if (!s->store) return CURLE_SSL_CACERT_BADFILE;
    openssl.SSL_CTX_set1_cert_store(context, s->store);
    return CURLE_OK;
}

/* libcurl also calls this for the handshake with an HTTPS proxy, for which the server's certificates must not vouch.
 * That handshake comes before the proxy has agreed to a tunnel. */
static CURLcode on_handshake_by_proxy(CURL *easy, void *context, void *data) {
    long status = 0;
    hippo_curl.curl_easy_getinfo(easy, CURLINFO_HTTP_CONNECTCODE, &status);
    return status / 100 == 2 ? on_handshake(easy, context, data) : CURLE_OK;
}

static bool has_tls_proxy(const hippo_http_request *request) {
    return request->proxy && strncasecmp(request->proxy, "https:", 6) == 0;
}

static bool use_parsed(hippo_loop *loop, source *s, CURL *easy, bool by_proxy, hippo_trust_wait *wait) {
    if (!s->is_parsing && (!s->store || uv_now(&loop->uv) >= s->stale_at_ms)) {
        if (!s->worker && hippo_worker_open(loop, NULL, NULL, &s->worker, NULL) != HIPPO_OK) return false;
        s->parse = (hippo_job){.run = run_parse, .done = on_parsed};
        s->is_parsing = true;
        s->stale_at_ms = uv_now(&loop->uv) + FRESH_MS;
        hippo_worker_submit(s->worker, &s->parse);
    }
    if (!s->store) hippo_list_push(&s->waiting, &wait->link);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, by_proxy ? on_handshake_by_proxy : on_handshake);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, s);
    hippo_curl.curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    /* libcurl reuses a connection only for the same value, so one that others trust is never taken for ours. */
    return hippo_curl.curl_easy_setopt(easy, CURLOPT_CAPATH, s->name) == CURLE_OK;
}

static bool use_directly(CURL *easy, const char *file, const char *folders) {
    CURLcode rc = hippo_curl.curl_easy_setopt(easy, CURLOPT_CAPATH, folders);
    return (rc == CURLE_OK || !folders) && hippo_curl.curl_easy_setopt(easy, CURLOPT_CAINFO, file) == CURLE_OK;
}

static void free_source(source *s) {
    hippo_worker_close(s->worker);
    X509_STORE_free(s->store);
    free(s->name);
    free(s->file);
    free(s);
}

/* NULL when out of memory. */
static source *new_source(const char *name, const char *system_bundle, bool *exists) {
    source *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    hippo_list_init(&s->waiting);
    s->name = strdup(name);
    bool adds_to_system = system_bundle && *name && name[strlen(name) - 1] == ':';
    s->file = strdup(adds_to_system ? system_bundle : name);
    if (!s->name || !s->file) {
        free_source(s);
        return NULL;
    }
    struct stat info;
    char *colon = strchr(s->file, ':');
    *exists = stat(s->file, &info) == 0;
    if (adds_to_system) {
        s->folders = s->name;
    } else if (!*exists && colon) {
        *colon = '\0';
        s->folders = s->name + (colon + 1 - s->file);
        *exists = stat(s->file, &info) == 0;
    }
    if (*exists && S_ISDIR(info.st_mode)) {
        free(s->file);
        s->file = NULL;
        s->folders = s->name;
    }
    s->is_large = *exists && s->file && info.st_size > LARGE_BYTES;
    if (s->is_large) pthread_once(&openssl_found, find_openssl);
    return s;
}

/* Whether the system's folder has certificates under their hashes. A small container often has only the bundle. */
static bool has_hashed_names(const char *folder) {
    static atomic_bool found;
    DIR *listing = found ? NULL : opendir(folder);
    if (!listing) return found;
    for (const struct dirent *entry; !found && (entry = readdir(listing));) { // NOLINT(concurrency-mt-unsafe)
        if (strlen(entry->d_name) == 10 && strcmp(entry->d_name + 8, ".0") == 0) found = true;
    }
    closedir(listing);
    return found;
}

/* The system's folder of hashed names, or NULL. */
static const char *system_folder_of(CURL *easy) {
    const char *folder = NULL;
#if LIBCURL_VERSION_NUM >= 0x075400
    hippo_curl.curl_easy_getinfo(easy, CURLINFO_CAPATH, &folder);
#else
    (void)easy;
#endif
    return folder && has_hashed_names(folder) ? folder : NULL;
}

void hippo_http_trust_proxy(CURL *easy, const hippo_http_request *request) {
    const char *folder = has_tls_proxy(request) ? system_folder_of(easy) : NULL;
    if (folder && hippo_curl.curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, folder) == CURLE_OK) {
        hippo_curl.curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, NULL);
    }
}

bool hippo_http_trust(hippo_loop *loop, hippo_list *sources, CURL *easy, const hippo_http_request *request,
                      hippo_trust_wait *wait) {
    const char *name = request->ca_file, *system_bundle = NULL;
    const char *system_folder = name ? NULL : system_folder_of(easy);
    if (system_folder) return use_directly(easy, NULL, system_folder);
#if LIBCURL_VERSION_NUM >= 0x075400
    hippo_curl.curl_easy_getinfo(easy, CURLINFO_CAINFO, &system_bundle);
#endif
    if (!name) name = system_bundle;
    if (!name) return true;
    source *s = NULL;
    int count = 0;
    HIPPO_LIST_EACH(link, sources) {
        source *known = HIPPO_CONTAINER(link, source, link);
        if (strcmp(known->name, name) == 0) s = known;
        count++;
    }
    bool is_kept = s != NULL;
    if (!s) {
        if (!(s = new_source(name, system_bundle, &is_kept))) return false;
        is_kept = is_kept && count < MAX_SOURCES;
        if (is_kept) hippo_list_push(sources, &s->link);
    }
    /* These variables can make libcurl bypass the proxy. The server's handshake would then pass for the proxy's. */
    bool by_proxy = has_tls_proxy(request), may_bypass = by_proxy && (getenv("no_proxy") || getenv("NO_PROXY"));
    if (is_kept && s->is_large && shares_openssl && !may_bypass) return use_parsed(loop, s, easy, by_proxy, wait);
    bool is_set = use_directly(easy, s->file, s->folders);
    if (!is_kept) free_source(s);
    return is_set;
}

void hippo_http_trust_free(hippo_list *sources) {
    for (hippo_list *link; (link = hippo_list_pop(sources));) free_source(HIPPO_CONTAINER(link, source, link));
}
