/* The file format. A release that changes it appends a migration, and a fixture in tests/fixtures/memory. */
#include "memory/embedded/fabric.h"
#include "memory/embedded/sql.h"

enum { APPLICATION_ID = 0x48697070 }; /* "Hipp" */

/* `written` and `retired` bound the time in which a row was true. `made_by` and `retired_by` name the merge that did
 * so, by its conflict; 0 is the rule that makes links from facts. */
static const char *const migrations[] = {
    "CREATE TABLE meta(concepts, concept_length, turns, turn_length, indexed_turn, last_edge, dimensions, model);"
    "INSERT INTO meta VALUES(0, 0, 0, 0, 0, 0, 0, NULL);"

    "CREATE TABLE concept(id INTEGER PRIMARY KEY, uid TEXT NOT NULL UNIQUE, label TEXT NOT NULL, type TEXT,"
    " written INT NOT NULL, updated INT NOT NULL, mentions INT NOT NULL, merged_into INT, merged INT,"
    " tags TEXT NOT NULL, aliases TEXT NOT NULL, properties TEXT NOT NULL, description TEXT NOT NULL);"
    "CREATE INDEX concept_updated ON concept(updated);"
    "CREATE INDEX concept_type ON concept(type COLLATE NOCASE);"
    "CREATE TABLE name(key TEXT, is_alias INT, concept INT, PRIMARY KEY(key, is_alias, concept)) WITHOUT ROWID;"

    "CREATE TABLE fact(id INTEGER PRIMARY KEY, concept INT NOT NULL, key TEXT NOT NULL, attribute TEXT NOT NULL,"
    " multi INT NOT NULL, happened INT, written INT NOT NULL, retired INT, made_by INT, value TEXT NOT NULL);"
    "CREATE INDEX fact_concept ON fact(concept, key, retired);"

    "CREATE TABLE event(id INTEGER PRIMARY KEY, concept INT NOT NULL, date TEXT NOT NULL, written INT NOT NULL,"
    " made_by INT, event TEXT NOT NULL, detail TEXT NOT NULL, tags TEXT NOT NULL);"
    "CREATE INDEX event_concept ON event(concept, date);"
    "CREATE INDEX event_date ON event(date);"

    /* In order of weight, so that leaving a hub costs no more than leaving any other concept. */
    "CREATE TABLE edge(source INT, weight REAL, serial INT, target INT NOT NULL, type INT NOT NULL,"
    " written INT NOT NULL, retired INT, made_by INT, retired_by INT, description TEXT,"
    " PRIMARY KEY(source, weight, serial)) WITHOUT ROWID;"
    "CREATE INDEX edge_target ON edge(target, type, source);"

    "CREATE TABLE conflict(id INTEGER PRIMARY KEY, a INT NOT NULL, b INT NOT NULL, status TEXT NOT NULL,"
    " confidence REAL NOT NULL, reasoning TEXT NOT NULL, written INT NOT NULL, resolved INT, kept INT, reason TEXT);"
    "CREATE INDEX conflict_a ON conflict(a);"
    "CREATE INDEX conflict_b ON conflict(b);"
    "CREATE TABLE decision(id INTEGER PRIMARY KEY, conflict INT NOT NULL, action TEXT NOT NULL, survivor INT NOT NULL,"
    " written INT NOT NULL, reason TEXT);"

    /* A turn's place is its session's id times 2^32, plus its position there. */
    "CREATE TABLE session(id INTEGER PRIMARY KEY, name);"
    "CREATE INDEX session_name ON session(name);"
    "CREATE TABLE turn(id INTEGER PRIMARY KEY, place INT NOT NULL UNIQUE, uid, speaker TEXT, happened INT,"
    " written INT NOT NULL, length INT NOT NULL, traits INT NOT NULL, text TEXT NOT NULL, caption TEXT);"
    "CREATE UNIQUE INDEX turn_uid ON turn(uid) WHERE uid IS NOT NULL;"
    "CREATE TABLE exchange(request INTEGER PRIMARY KEY, reply INT, score NUMERIC NOT NULL, replied INT NOT NULL,"
    " rounds INT NOT NULL, tools TEXT, metadata TEXT);"

    "CREATE TABLE posting(term INT, first INT, docs BLOB NOT NULL, PRIMARY KEY(term, first)) WITHOUT ROWID;"
    /* A concept's vector has its id, and a turn's has minus its place. */
    "CREATE TABLE vector(id INTEGER PRIMARY KEY, packed BLOB NOT NULL);",

    /* What a turn did to a concept: `made` or `named` it; wrote, `said` again or `retired` the `fact` whose id is
     * `item`; added an `event` or an `edge`; or changed the column `kind` from `was` to `item`. A logged turn's uid is
     * its origin. */
    "CREATE TABLE source(concept INT NOT NULL, kind TEXT NOT NULL, item, was TEXT, origin TEXT NOT NULL, session TEXT);"
    "CREATE INDEX source_item ON source(concept, kind, item);"
    "CREATE INDEX source_origin ON source(origin);"

    /* Without a `language`, the index was made by an older analysis, and is built again on opening. */
    "ALTER TABLE meta ADD language; UPDATE meta SET language = 'english' WHERE concepts = 0 AND NOT"
    " EXISTS(SELECT 1 FROM turn);"
    "ALTER TABLE meta ADD cleared DEFAULT 0;"
    "CREATE INDEX fact_age ON fact(concept, retired);"
    "CREATE INDEX turn_change ON turn(id) WHERE traits & 8;"
    /* Vectors are numbered as they are stored, so that a process can tell which are new to it. */
    "ALTER TABLE meta ADD last_vector DEFAULT 0; ALTER TABLE vector ADD serial INT;"
    "CREATE INDEX vector_serial ON vector(serial);"
    "CREATE TABLE unembedded(id INTEGER PRIMARY KEY);"
    "INSERT INTO unembedded SELECT id FROM (SELECT id FROM concept UNION ALL SELECT -place FROM turn) WHERE (SELECT"
    " dimensions FROM meta) AND id NOT IN (SELECT id FROM vector);",
};

int64_t hippo_fabric_check_format(hippo_txn *t) {
    int64_t version = HIPPO_RUN(t, "PRAGMA user_version");
    bool is_new = version == 0 && HIPPO_RUN(t, "PRAGMA schema_version") == 0;
    const char *path = sqlite3_db_filename(t->fabric->db, "main");
    if (!is_new && (version < 1 || HIPPO_RUN(t, "PRAGMA application_id") != APPLICATION_ID)) {
        hippo_txn_fail(t, HIPPO_MEMORY_FORMAT, "%s is not a memory fabric", path);
    } else if (version > (int64_t)HIPPO_COUNT(migrations)) {
        hippo_txn_fail(t, HIPPO_MEMORY_FORMAT,
                       "%s has format %lld, and this release reads up to %zu; upgrade to open it", path,
                       (long long)version, HIPPO_COUNT(migrations));
    }
    return version;
}

void hippo_fabric_migrate(hippo_txn *t) {
    int64_t found = hippo_fabric_check_format(t);
    if (found == HIPPO_COUNT(migrations)) return;
    if (found == 1) hippo_sql_script(t, "VACUUM"); /* format 1 left deleted rows in its free space */
    /* Small pages keep a user's fabric small, and each commit short. */
    hippo_sql_script(t, "PRAGMA page_size = 2048; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE");
    for (int64_t version = hippo_fabric_check_format(t);
         hippo_txn_ok(t) && version < (int64_t)HIPPO_COUNT(migrations);) {
        hippo_sql_script(t, migrations[version++]);
    }
    hippo_buf stamp = {0};
    hippo_buf_printf(&stamp, "PRAGMA application_id = %d; PRAGMA user_version = %zu; COMMIT", APPLICATION_ID,
                     HIPPO_COUNT(migrations));
    hippo_sql_script(t, hippo_txn_keep(t, &stamp));
}
