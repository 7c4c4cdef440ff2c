/* The layout of a page is that of https://sqlite.org/fileformat2.html#b_tree_pages */
#include "base/page_wipe.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { PAGE_BYTES = 2048, INTERIOR_INDEX = 2, INTERIOR_TABLE = 5, LEAF_INDEX = 10, LEAF_TABLE = 13 };

/* Every other kind of page starts with the number of a page. Below 2^25 pages its first byte is 0 or 1, so it cannot
 * be taken for the type of a tree's page. */
#define MAX_PAGES "33554431"

static size_t read_u16(const unsigned char *at) {
    return (size_t)at[0] << 8 | at[1];
}

static int write_wiped(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset) {
    const sqlite3_io_methods *inner = ((const hippo_page_wipe *)file->pMethods)->inner;
    const unsigned char *given = data;
    if (size != PAGE_BYTES) return inner->xWrite(file, data, size, offset);
    bool is_leaf = *given == LEAF_INDEX || *given == LEAF_TABLE;
    bool is_tree = is_leaf || *given == INTERIOR_INDEX || *given == INTERIOR_TABLE;
    size_t from = (is_leaf ? 8 : 12) + 2 * read_u16(given + 3), to = read_u16(given + 5);
    if (!is_tree || from >= to || to > PAGE_BYTES) return inner->xWrite(file, data, size, offset);
    unsigned char page[PAGE_BYTES];
    memcpy(page, given, sizeof page);
    memset(page + from, 0, to - from);
    return inner->xWrite(file, page, size, offset);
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
