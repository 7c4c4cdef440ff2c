/* The host's locale must not change how we read and write text: under tr_TR, "i" has another capital and 1.5 is written
 * "1,5". So our code, Lua included, runs with the thread switched to the C locale. */
#ifndef HIPPO_LOCALE_H
#define HIPPO_LOCALE_H

#include <locale.h>
#ifdef __APPLE__
#include <stdlib.h> /* before xlocale.h, which then declares strtod_l */

#include <xlocale.h>
#endif

/* Switches this thread to the C locale. Returns the one before, to give to uselocale() afterwards. */
locale_t hippo_locale_enter(void);

/* For a call back into the host: switches to the locale that the host had. Returns ours, to give to uselocale(). */
locale_t hippo_locale_leave(void);

#define HIPPO_CALL_HOST(statement)                                                                                     \
    do {                                                                                                               \
        locale_t our_locale = hippo_locale_leave();                                                                    \
        statement;                                                                                                     \
        uselocale(our_locale);                                                                                         \
    } while (0)

#endif
