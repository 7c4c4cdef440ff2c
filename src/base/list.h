/* An intrusive circular list. One type is both the head and a member's link; a zeroed link is in no list. */
#ifndef HIPPO_LIST_H
#define HIPPO_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define HIPPO_CONTAINER(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

typedef struct hippo_list {
    struct hippo_list *next, *prev;
} hippo_list;

/* Visits each link. The body must not remove it. */
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare
#define HIPPO_LIST_EACH(link, head) for (hippo_list *link = (head)->next; (link) != (head); (link) = (link)->next)

static inline void hippo_list_init(hippo_list *head) {
    head->next = head->prev = head;
}

static inline bool hippo_list_empty(const hippo_list *head) {
    return head->next == head;
}

static inline bool hippo_list_linked(const hippo_list *link) {
    return link->next != NULL;
}

static inline void hippo_list_push(hippo_list *head, hippo_list *link) {
    link->next = head;
    link->prev = head->prev;
    head->prev->next = link;
    head->prev = link;
}

/* Does nothing to a link that is in no list. */
static inline void hippo_list_remove(hippo_list *link) {
    if (!link->next) return;
    link->prev->next = link->next;
    link->next->prev = link->prev;
    link->next = link->prev = NULL;
}

/* Removes and returns the first link, or NULL. */
static inline hippo_list *hippo_list_pop(hippo_list *head) {
    hippo_list *link = head->next;
    if (link == head) return NULL;
    head->next = link->next;
    link->next->prev = head;
    link->next = link->prev = NULL;
    return link;
}

/* Moves all of `from` to the end of `to`. */
static inline void hippo_list_move(hippo_list *to, hippo_list *from) {
    if (hippo_list_empty(from)) return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    hippo_list_init(from);
}

#endif
