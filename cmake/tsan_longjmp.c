/* Linked into builds with ThreadSanitizer. Debian's Lua yields through __longjmp_chk, which GCC's runtime does not
 * intercept. Its record of the call stack then grows with every yield, until a long test runs out of memory. */
#undef _FORTIFY_SOURCE
#include <setjmp.h>

void __longjmp_chk(jmp_buf place, int value); /* NOLINT(bugprone-reserved-identifier) */

void __longjmp_chk(jmp_buf place, int value) {
    longjmp(place, value);
}
