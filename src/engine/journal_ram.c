/* The journal in memory, for JOURNAL=false. SQLite could serve here too, at a millisecond more for every start. */
#include "engine/journal_store.h"

#include <stdlib.h>

enum { MAX_BYTES = 64 << 20 };

/* An entry, or with a name a slot. The name and then the body follow. */
typedef struct {
    hippo_list link;
    int64_t turn;
    size_t name_len, body_len;
    char bytes[];
} item;

typedef struct {
    hippo_map_node node;
    hippo_list in_ram, entries, slots;
    int64_t revision;
    size_t user_len;
    char key[]; /* the user, a NUL and the conversation */
} conversation;

static item *item_of(const hippo_list *link) {
    return HIPPO_CONTAINER(link, item, link);
}

static hippo_str name_of(const item *it) {
    return (hippo_str){it->name_len ? it->bytes : NULL, it->name_len};
}

static hippo_str body_of(const item *it) {
    return (hippo_str){it->bytes + it->name_len, it->body_len};
}

static hippo_str user_of(const conversation *c) {
    return (hippo_str){c->key, c->user_len};
}

static void free_items(hippo_journal_ram *ram, hippo_list *items) {
    for (hippo_list *link; (link = hippo_list_pop(items));) {
        ram->bytes -= sizeof(item) + item_of(link)->name_len + item_of(link)->body_len;
        free(item_of(link));
    }
}

/* A turn's entries stand together. `entries` must not be empty. */
static void take_oldest_turn(hippo_list *entries, hippo_list *to) {
    int64_t turn = item_of(entries->next)->turn;
    while (!hippo_list_empty(entries) && item_of(entries->next)->turn == turn) {
        hippo_list_push(to, hippo_list_pop(entries));
    }
}

/* Moves the slot of that name to `doomed`. */
static void take(hippo_list *items, hippo_str name, hippo_list *doomed) {
    for (hippo_list *link = items->next, *next; link != items; link = next) {
        next = link->next;
        if (!hippo_str_equal(name_of(item_of(link)), name)) continue;
        hippo_list_remove(link);
        hippo_list_push(doomed, link);
    }
}

static void drop(hippo_journal_ram *ram, conversation *c) {
    free_items(ram, &c->entries);
    free_items(ram, &c->slots);
    ram->bytes -= sizeof *c + c->node.key.len;
    hippo_map_remove(&ram->conversations, &c->node);
    hippo_list_remove(&c->in_ram);
    free(c);
}

/* With `make`, a new one has revision 0. NULL if there is none, or on failure. */
static conversation *look_up(hippo_journal_ram *ram, hippo_journal_op *op, bool make) {
    size_t len = op->user.len + 1 + op->conversation.len;
    conversation *c = calloc(1, sizeof *c + len);
    if (!c) {
        hippo_fail_no_memory(&op->error);
        return NULL;
    }
    memcpy(c->key, op->user.data, op->user.len);
    memcpy(c->key + op->user.len + 1, op->conversation.data, op->conversation.len);
    hippo_map_node *node = hippo_map_get(&ram->conversations, (hippo_str){c->key, len});
    if (node || !make || !hippo_map_add(&ram->conversations, &c->node, (hippo_str){c->key, len})) {
        if (!node && make) hippo_fail_no_memory(&op->error);
        free(c);
        return node ? HIPPO_CONTAINER(node, conversation, node) : NULL;
    }
    c->user_len = op->user.len;
    hippo_list_init(&c->entries);
    hippo_list_init(&c->slots);
    hippo_list_push(&ram->oldest_first, &c->in_ram);
    ram->bytes += sizeof *c + len;
    return c;
}

static hippo_str copy(hippo_journal_op *op, hippo_str text) {
    hippo_str kept = {text.data ? hippo_arena_copy(&op->arena, text) : NULL, text.len};
    if (text.data && !kept.data) hippo_fail_no_memory(&op->error);
    return kept;
}

/* Either of `c` and `it` may be NULL. */
static void give(hippo_journal_op *op, const conversation *c, const item *it) {
    hippo_journal_row *row = hippo_journal_add_row(op);
    if (!row) {
        hippo_fail_no_memory(&op->error);
        return;
    }
    if (c) {
        row->number = c->revision;
        row->user = copy(op, user_of(c));
        row->conversation = copy(op, (hippo_str){c->key + c->user_len + 1, c->node.key.len - c->user_len - 1});
    }
    if (it) {
        row->number = it->turn;
        row->name = copy(op, name_of(it));
        row->body = copy(op, body_of(it));
    }
}

static void load(hippo_journal_ram *ram, hippo_journal_op *op) {
    const conversation *c = look_up(ram, op, false);
    int64_t revision = c ? c->revision : 0, turns = 0;
    op->unchanged = revision == op->revision;
    op->revision = revision;
    if (op->unchanged || !c) return;
    const hippo_list *from = &c->entries;
    for (; from->prev != &c->entries; from = from->prev) {
        turns += from == &c->entries || item_of(from->prev)->turn != item_of(from)->turn;
        if (turns > op->turns) break;
    }
    for (; from != &c->entries; from = from->next) give(op, NULL, item_of(from));
    HIPPO_LIST_EACH(link, &c->slots) give(op, NULL, item_of(link));
}

/* Whole conversations give way, the longest unwritten first; the one just written only loses its oldest turns. */
static void make_room(hippo_journal_ram *ram, conversation *latest) {
    while (ram->bytes > MAX_BYTES && ram->oldest_first.next != &latest->in_ram) {
        drop(ram, HIPPO_CONTAINER(hippo_list_pop(&ram->oldest_first), conversation, in_ram));
    }
    hippo_list *entries = &latest->entries, doomed;
    hippo_list_init(&doomed);
    while (ram->bytes > MAX_BYTES && !hippo_list_empty(entries) &&
           item_of(entries->next)->turn != item_of(entries->prev)->turn) {
        take_oldest_turn(entries, &doomed);
        free_items(ram, &doomed);
    }
}

/* All is allocated first, so that a failure changes nothing. A slot to delete is an item with no body. */
static bool copy_rows(hippo_journal_ram *ram, const hippo_journal_op *op, hippo_list *items) {
    for (const hippo_journal_row *row = op->rows; row; row = row->next) {
        size_t size = sizeof(item) + row->name.len + row->body.len;
        item *it = malloc(size);
        if (!it) return false;
        *it = (item){.turn = row->number, .name_len = row->name.len, .body_len = row->body.len};
        if (it->name_len) memcpy(it->bytes, row->name.data, it->name_len);
        if (it->body_len) memcpy(it->bytes + it->name_len, row->body.data, it->body_len);
        hippo_list_push(items, &it->link);
        ram->bytes += size;
    }
    return true;
}

static void append(hippo_journal_ram *ram, hippo_journal_op *op) {
    hippo_list fresh, doomed;
    hippo_list_init(&fresh);
    hippo_list_init(&doomed);
    if (!copy_rows(ram, op, &fresh)) hippo_fail_no_memory(&op->error);
    conversation *c = op->error.status == HIPPO_OK ? look_up(ram, op, op->revision == 0) : NULL;
    if (!c || c->revision != op->revision) {
        if (op->error.status == HIPPO_OK) hippo_fail(&op->error, HIPPO_CONFLICT, HIPPO_JOURNAL_CONFLICT);
        free_items(ram, &fresh);
        return;
    }
    if (op->clear) {
        hippo_list_move(&doomed, &c->entries);
        hippo_list_move(&doomed, &c->slots);
    }
    for (hippo_list *link; (link = hippo_list_pop(&fresh));) {
        const item *it = item_of(link);
        if (it->name_len) take(&c->slots, name_of(it), &doomed);
        hippo_list_push(!it->body_len ? &doomed : it->name_len ? &c->slots : &c->entries, link);
    }
    free_items(ram, &doomed);
    op->revision = c->revision = ram->revision = hippo_journal_next_revision(ram->revision);
    hippo_list_remove(&c->in_ram);
    hippo_list_push(&ram->oldest_first, &c->in_ram);
    make_room(ram, c);
}

static bool any_holds(const hippo_list *items, const char *folded) {
    HIPPO_LIST_EACH(link, items) {
        if (hippo_journal_holds(body_of(item_of(link)), folded)) return true;
    }
    return false;
}

static void take_turns_holding(hippo_list *entries, const char *folded, hippo_list *doomed) {
    hippo_list kept;
    hippo_list_init(&kept);
    while (!hippo_list_empty(entries)) {
        hippo_list of_turn;
        hippo_list_init(&of_turn);
        take_oldest_turn(entries, &of_turn);
        hippo_list_move(any_holds(&of_turn, folded) ? doomed : &kept, &of_turn);
    }
    hippo_list_move(entries, &kept);
}

static bool erase_from(hippo_journal_ram *ram, conversation *c, const char *folded) {
    hippo_list doomed;
    hippo_list_init(&doomed);
    if (folded) take_turns_holding(&c->entries, folded, &doomed);
    bool changed = !folded || !hippo_list_empty(&doomed) || any_holds(&c->slots, folded);
    if (!changed) return false;
    take(&c->slots, HIPPO_STR("system"), &doomed);
    take(&c->slots, HIPPO_STR("summary"), &doomed);
    free_items(ram, &doomed);
    c->revision = ram->revision = hippo_journal_next_revision(ram->revision);
    if (!folded || any_holds(&c->slots, folded)) drop(ram, c);
    return true;
}

static void find(hippo_journal_op *op, const conversation *c) {
    HIPPO_LIST_EACH(link, &c->slots) {
        const item *it = item_of(link);
        if (it->name_len >= op->text.len && memcmp(it->bytes, op->text.data, op->text.len) == 0) give(op, c, it);
    }
}

/* The operations that look at every conversation, the latest first. */
static void visit_all(hippo_journal_ram *ram, hippo_journal_op *op) {
    bool erases_text = op->verb == HIPPO_JOURNAL_ERASE && op->text.data;
    char *folded = erases_text ? hippo_journal_fold(op->text) : NULL;
    if (erases_text && !folded) {
        hippo_fail_no_memory(&op->error);
        return;
    }
    for (hippo_list *link = ram->oldest_first.prev, *older; link != &ram->oldest_first; link = older) {
        older = link->prev;
        conversation *c = HIPPO_CONTAINER(link, conversation, in_ram);
        bool is_wanted = op->everyone || hippo_str_equal(user_of(c), op->user);
        if (op->verb == HIPPO_JOURNAL_FIND) find(op, c);
        if (op->verb == HIPPO_JOURNAL_LIST && is_wanted) give(op, c, NULL);
        if (op->verb == HIPPO_JOURNAL_ERASE && is_wanted) op->erased += erase_from(ram, c, folded);
    }
    free(folded);
}

void hippo_journal_ram_run(hippo_journal_ram *ram, hippo_journal_op *op) {
    switch (op->verb) {
    case HIPPO_JOURNAL_LOAD: load(ram, op); break;
    case HIPPO_JOURNAL_APPEND: append(ram, op); break;
    default: visit_all(ram, op); break;
    }
}

void hippo_journal_ram_free(hippo_journal_ram *ram) {
    for (hippo_list *link; (link = hippo_list_pop(&ram->oldest_first));) {
        drop(ram, HIPPO_CONTAINER(link, conversation, in_ram));
    }
    hippo_map_free(&ram->conversations);
}
