#include "base/locale.h"

#include <pthread.h>

static locale_t plain;
static _Thread_local locale_t hosts; /* 0 until we are entered, which makes uselocale() change nothing */

static void make_plain(void) {
    plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

locale_t hippo_locale_enter(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_plain);
    locale_t previous = uselocale(plain);
    if (previous != plain) hosts = previous;
    return previous;
}

locale_t hippo_locale_leave(void) {
    return uselocale(hosts);
}
