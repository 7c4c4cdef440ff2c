/* The layout of a page is that of https://sqlite.org/fileformat2.html#b_tree_pages */
#include "base/page_wipe.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { SMALLEST_PAGE = 512, LARGEST_PAGE = 65536 };
enum { INTERIOR_INDEX = 2, INTERIOR_TABLE = 5, LEAF_INDEX = 10, LEAF_TABLE = 13 };
enum { MAP_ENTRY_BYTES = 5, LAST_MAP_TYPE = 5 };

/* An overflow page and a trunk of the free list start with the number of a page. Below 2^25 pages its first byte is 0
 * or 1, so it cannot be taken for the type of a tree's page. */
#define MAX_PAGES "33554431"

static size_t read_u16(const unsigned char *at) {
    return (size_t)at[0] << 8 | at[1];
}

/* With auto_vacuum, which a build of SQLite or an administrator may turn on, the file also has pointer maps. One can
 * start like an interior page. Each of its entries starts with a small type, so a page that looks like one holds no
 * text to wipe. */
static bool may_be_pointer_map(const unsigned char *page, size_t len) {
    for (size_t at = 0; at < len; at += MAP_ENTRY_BYTES) {
        if (page[at] > LAST_MAP_TYPE) return false;
    }
    return true;
}

/* The log is another file, so its frames and their checksums stay as they are. A page is wiped at its checkpoint. */
static int write_wiped(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
    const sqlite3_io_methods *inner = ((const hippo_page_wipe *)file->pMethods)->inner;
    const unsigned char *given = data;
    bool is_page = size >= SMALLEST_PAGE && (size & (size - 1)) == 0 && offset % size == 0;
    if (!is_page) return inner->xWrite(file, data, size, offset);
    bool is_leaf = *given == LEAF_INDEX || *given == LEAF_TABLE;
    bool is_tree = is_leaf || *given == INTERIOR_INDEX || *given == INTERIOR_TABLE;
    size_t from = (is_leaf ? 8 : 12) + 2 * read_u16(given + 3), to = read_u16(given + 5);
    if (to == 0 && is_leaf) to = LARGEST_PAGE; /* only an empty leaf of that size says 0 */
    if (!is_tree || from >= to || to > (size_t)size || may_be_pointer_map(given, to)) {
        return inner->xWrite(file, data, size, offset);
    }
    unsigned char *page = sqlite3_malloc(size);
    if (!page) return SQLITE_IOERR_NOMEM;
    memcpy(page, given, (size_t)size);
    memset(page + from, 0, to - from);
    int rc = inner->xWrite(file, page, size, offset);
    sqlite3_free(page);
    return rc;
}

static int note_limit(void *is_limited, int count, char **values, char **names) {
    (void)names;
    *(bool *)is_limited = count == 1 && values[0] && strcmp(values[0], MAX_PAGES) == 0;
    return SQLITE_OK;
}

int hippo_page_wipe_install(hippo_page_wipe *wipe, sqlite3 *db) {
    sqlite3_file *file = NULL;
    int rc = sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    if (rc != SQLITE_OK || !file->pMethods) return rc;
    bool is_limited = false;
    rc = sqlite3_exec(db, "PRAGMA secure_delete = ON; PRAGMA max_page_count = " MAX_PAGES, note_limit, &is_limited,
                      NULL);
    if (rc != SQLITE_OK || !is_limited) return rc != SQLITE_OK ? rc : SQLITE_TOOBIG;
    *wipe = (hippo_page_wipe){*file->pMethods, file->pMethods};
    wipe->methods.xWrite = write_wiped;
    file->pMethods = &wipe->methods;
    return SQLITE_OK;
}

int hippo_page_wipe_flush(sqlite3 *db) {
    int rc = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    sqlite3_db_release_memory(db); /* a cached page was not wiped, and would go to the log again with its next change */
    return rc;
}
