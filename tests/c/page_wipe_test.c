#include "support/host.h"

#include "base/page_wipe.h"

#include <unistd.h>

/* Rows of many sizes, in an order that makes SQLite rebuild pages, with overflow pages and free ones among them. */
static const char CHURN[] =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; CREATE TABLE t(key TEXT PRIMARY KEY, body); BEGIN;"
    "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 6000)"
    " INSERT INTO t SELECT (i * 7919 % 6007) || iif(i % 3, 'kept', 'secret'), zeroblob(iif(i % 40, i % 90, 9000)) FROM "
    "n;"
    "COMMIT; DELETE FROM t WHERE key LIKE '%secret'";

static int keep_first(void *out, int count, char **values, char **names) {
    (void)count, (void)names;
    (void)snprintf(out, 64, "%s", values[0]);
    return SQLITE_OK;
}

static bool holds_secret(const char *path) {
    static char bytes[8 << 20];
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t len = fread(bytes, 1, sizeof bytes, file);
    assert_true(len > 0 && len < sizeof bytes && fclose(file) == 0);
    return memmem(bytes, len, "secret", 6) != NULL;
}

/* Checks that the file is sound afterwards, and says whether a deleted row is still in it. */
static bool leaves_traces(const char *layout, int reserved_bytes, bool wipes) {
    char path[] = "/tmp/hippo-wipe-XXXXXX", answer[64];
    assert_int_equal(close(mkstemp(path)), 0);
    sqlite3 *db;
    hippo_page_wipe wipe;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    if (wipes) assert_int_equal(hippo_page_wipe_install(&wipe, db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "PRAGMA secure_delete = ON", NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_file_control(db, "main", SQLITE_FCNTL_RESERVE_BYTES, &reserved_bytes), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, layout, NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, CHURN, NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(hippo_page_wipe_flush(db), SQLITE_OK);
    assert_int_equal(sqlite3_exec(db, "PRAGMA integrity_check(1)", keep_first, answer, NULL), SQLITE_OK);
    assert_string_equal(answer, "ok");
    assert_int_equal(sqlite3_exec(db, "SELECT count(*) FROM t", keep_first, answer, NULL), SQLITE_OK);
    assert_string_equal(answer, "4000");
    sqlite3_close(db);
    bool found = holds_secret(path);
    unlink(path);
    return found;
}

static void takes_out_what_secure_delete_leaves(void **state) {
    (void)state;
    assert_true(leaves_traces("PRAGMA page_size = 2048", 0, false));
    assert_false(leaves_traces("PRAGMA page_size = 2048", 0, true));
}

static void works_on_pages_of_any_size(void **state) {
    (void)state;
    assert_false(leaves_traces("PRAGMA page_size = 512", 0, true));
    assert_false(leaves_traces("PRAGMA page_size = 4096", 0, true));
    assert_false(leaves_traces("PRAGMA page_size = 65536", 0, true));
    assert_false(leaves_traces("PRAGMA page_size = 2048", 32, true));
}

static void spares_the_pointer_maps_of_auto_vacuum(void **state) {
    (void)state;
    assert_false(leaves_traces("PRAGMA page_size = 2048; PRAGMA auto_vacuum = FULL", 0, true));
    assert_false(leaves_traces("PRAGMA page_size = 2048; PRAGMA auto_vacuum = INCREMENTAL", 0, true));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_out_what_secure_delete_leaves),
        cmocka_unit_test(works_on_pages_of_any_size),
        cmocka_unit_test(spares_the_pointer_maps_of_auto_vacuum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
