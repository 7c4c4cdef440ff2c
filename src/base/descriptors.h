/* libuv aborts the process where a library should fail: when it runs out of descriptors as it starts, and when it
 * closes one whose number is that of a standard stream. */
#ifndef HIPPO_DESCRIPTORS_H
#define HIPPO_DESCRIPTORS_H

#include "base/error.h"

/* Opens /dev/null for good in place of each standard stream that is closed, as SQLite does, and checks that `count`
 * more descriptors, at most 8, can be opened. */
hippo_status hippo_descriptors_check(int count, hippo_error *error);

#endif
