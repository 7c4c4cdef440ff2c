/* A fabric's file and its transactions. Each of these works on `t->fabric`, and a NULL `dir` means process memory. */
#ifndef HIPPO_FABRIC_H
#define HIPPO_FABRIC_H

#include "memory/embedded/txn.h"

/* Small, because dozens of fabrics are open and the kernel holds their pages too. */
#define HIPPO_FABRIC_USUAL_CACHE "PRAGMA cache_size = -128;"

/* Fails the call unless `name` can be a fabric's. */
void hippo_fabric_check_name(hippo_txn *t, const char *name);

/* Opens and migrates. Leaves `t->fabric` NULL on failure, and also if there is no such file. */
void hippo_fabric_open(hippo_txn *t, const char *dir, const char *name);
void hippo_fabric_open_in_memory(hippo_txn *t);
void hippo_fabric_close(hippo_fabric *fabric);

/* Writes the file as a copy of `blank`, unless another process just did. */
void hippo_fabric_create(hippo_txn *t, const char *dir, const char *name, hippo_fabric *blank);

/* Removes the files. Call it in a writing transaction, so that no other process is in the middle of one. */
void hippo_fabric_remove(hippo_txn *t, const char *dir, const char *name);

/* Adds `{name}` to the reply for each fabric. */
void hippo_fabric_list(hippo_txn *t, const char *dir);

typedef enum {
    HIPPO_FABRIC_READ,
    HIPPO_FABRIC_WRITE,        /* the commit survives the process */
    HIPPO_FABRIC_WRITE_SYNCED, /* and the machine */
} hippo_fabric_access;

/* False if the file was removed or replaced since it was opened: close the fabric and open it again. */
bool hippo_fabric_begin(hippo_txn *t, hippo_fabric_access access);
void hippo_fabric_commit(hippo_txn *t);
void hippo_fabric_rollback(hippo_fabric *fabric);

/* Makes `name` the fabric's language. If it had another, or none, everything is indexed again. In a write. */
void hippo_fabric_set_language(hippo_txn *t, const char *name);

/* Forgets the sketches of the vectors, which are made again when they are next needed. */
void hippo_fabric_drop_sketches(hippo_fabric *fabric);

/* Forgets the tail, which is read again when it is next needed. */
void hippo_fabric_drop_tail(hippo_fabric *fabric);

/* Takes the last traces of deleted rows out of the files. Not in a transaction. */
void hippo_fabric_scrub(hippo_txn *t);

/* Brings the file to this release's format, or refuses it unchanged. */
void hippo_fabric_migrate(hippo_txn *t);

/* Fails the call unless this release can read the format. Returns its version. */
int64_t hippo_fabric_check_format(hippo_txn *t);

#endif
