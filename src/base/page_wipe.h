/* Keeps deleted rows out of an SQLite file without VACUUM, which rewrites all of it.
 *
 * `secure_delete` zeroes a row where it stands. But when SQLite rebuilds a page to balance a tree, it leaves old copies
 * of rows in the page's unused middle. So a connection that has this wipe zeroes that space in each page that it writes
 * to the main file. Every connection that can write needs it, since the last one to close checkpoints the log. */
#ifndef HIPPO_PAGE_WIPE_H
#define HIPPO_PAGE_WIPE_H

#include <sqlite3.h>

typedef struct {
    sqlite3_io_methods methods;
    const sqlite3_io_methods *inner;
} hippo_page_wipe;

/* `wipe` must stay in its place until `db` is closed. Does nothing to a database in memory. Gives SQLite's code. */
int hippo_page_wipe_install(hippo_page_wipe *wipe, sqlite3 *db);

/* After a commit that deleted rows, takes their last copies out of the write-ahead log. Gives SQLite's code. */
int hippo_page_wipe_flush(sqlite3 *db);

#endif
