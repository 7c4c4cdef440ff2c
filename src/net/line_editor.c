#include "net/line_editor.h"

#include "net/dynamic.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

enum { HISTORY_LINES = 500, READ_BYTES = 4096, PASTE_GAP_MS = 10, QUOTE_NEXT = 0x16 /* Ctrl-V */ };

/* A terminal that is asked to puts these around what is pasted. */
#define MARK_PASTES "\033[?2004h"
#define STOP_MARKING "\033[?2004l"
static const char PASTE_START[] = "\033[200~", PASTE_END[] = "\033[201~";

bool hippo_read_stdin(int interrupt, hippo_buf *out, size_t max_bytes) {
    while (hippo_buf_reserve(out, max_bytes)) {
        struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = interrupt, .events = POLLIN}};
        int ready = poll(watched, HIPPO_COUNT(watched), -1);
        if (watched[1].revents) break;
        ssize_t count = ready < 0 ? -1 : read(STDIN_FILENO, out->data + out->len, max_bytes);
        if (count > 0) out->len += (size_t)count;
        if (count >= 0 || (errno != EINTR && errno != EAGAIN)) return count > 0;
    }
    return false;
}

#define FUNCTIONS(X) X(el_init) X(el_end) X(el_set) X(el_get) X(el_gets) X(history_init) X(history_end) X(history)

static struct { FUNCTIONS(HIPPO_DYNAMIC_MEMBER) } libedit;
static hippo_error load_failure;

static void load_library(void) {
    hippo_dynamic_open("libedit.so.2", FUNCTIONS(HIPPO_DYNAMIC_NAME), &libedit, &load_failure);
}

struct hippo_line_editor {
    EditLine *line;
    History *lines;
    locale_t locale; /* for the reading thread alone: the process's stays "C" */
    const char *prompt;
    int interrupt;
    hippo_buf typed;
    size_t next;    /* the first byte of `typed` that libedit has not had */
    wchar_t quoted; /* what follows the QUOTE_NEXT that it has just had */
    bool in_paste;
};

static hippo_line_editor *editor_of(EditLine *line) {
    void *editor = NULL;
    libedit.el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *on_prompt(EditLine *line) {
    return editor_of(line)->prompt;
}

/* Whether `count` bytes are at hand. Without `may_block` it waits only as long as the parts of a paste lie apart. */
static bool has_bytes(hippo_line_editor *e, size_t count, bool may_block) {
    if (e->next == e->typed.len) e->next = e->typed.len = 0;
    while (e->typed.len - e->next < count) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        if (!may_block && poll(&input, 1, PASTE_GAP_MS) <= 0) return false;
        if (!hippo_read_stdin(e->interrupt, &e->typed, READ_BYTES)) return false;
    }
    return true;
}

static bool skip(hippo_line_editor *e, const char *text) {
    size_t len = strlen(text);
    for (size_t i = 0; i < len; i++) {
        if (!has_bytes(e, i + 1, false) || e->typed.data[e->next + i] != text[i]) return false;
    }
    e->next += len;
    return true;
}

static bool read_character(hippo_line_editor *e, wchar_t *out) {
    mbstate_t state = {0};
    while (has_bytes(e, 1, true)) {
        if (skip(e, PASTE_START)) {
            e->in_paste = true;
        } else if (skip(e, PASTE_END)) {
            e->in_paste = false;
        } else {
            const char *byte = e->typed.data + e->next++;
            size_t used = mbrtowc(out, byte, 1, &state);
            if (used == (size_t)-1) { /* the byte that broke one sequence may begin the next */
                state = (mbstate_t){0};
                used = mbrtowc(out, byte, 1, &state);
            }
            if (used <= 1) return true;
            if (used == (size_t)-1) state = (mbstate_t){0};
        }
    }
    return false;
}

/* A pasted line end or tab is quoted, so that libedit inserts it. Where the terminal does not mark pastes, one is
 * taken as pasted if more follows it faster than anyone types. */
static int on_character(EditLine *line, wchar_t *out) {
    hippo_line_editor *e = editor_of(line);
    if (e->quoted) {
        *out = e->quoted;
        e->quoted = 0;
        return 1;
    }
    if (!read_character(e, out)) return 0;
    if (*out == '\n') skip(e, "\r"); /* CRLF, since libedit has the terminal swap the two */
    bool is_layout = *out == '\r' || *out == '\n' || *out == '\t';
    if (is_layout && (e->in_paste || has_bytes(e, 1, false))) {
        e->quoted = *out == '\t' ? '\t' : '\n';
        *out = QUOTE_NEXT;
    }
    return 1;
}

static void tell_terminal(const char *sequence) {
    const char *kind = getenv("TERM");
    if (kind && strcmp(kind, "dumb") != 0 && fputs(sequence, stdout) >= 0) (void)fflush(stdout);
}

hippo_status hippo_line_editor_open(int interrupt, hippo_line_editor **out, hippo_error *error) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    if (load_failure.status != HIPPO_OK) return hippo_fail(error, load_failure.status, "%s", load_failure.message);
    hippo_line_editor *e = *out = calloc(1, sizeof *e);
    if (!e) return hippo_fail_no_memory(error);
    e->interrupt = interrupt;
    e->locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!e->locale) return hippo_fail(error, HIPPO_UNSUPPORTED, "line editing needs the C.UTF-8 locale");
    locale_t previous = uselocale(e->locale);
    e->lines = libedit.history_init();
    e->line = e->lines ? libedit.el_init("hippo", stdin, stdout, stderr) : NULL;
    if (e->line) {
        HistEvent event;
        libedit.history(e->lines, &event, H_SETSIZE, HISTORY_LINES);
        libedit.el_set(e->line, EL_CLIENTDATA, e);
        libedit.el_set(e->line, EL_EDITOR, "emacs");
        libedit.el_set(e->line, EL_PROMPT, on_prompt);
        libedit.el_set(e->line, EL_GETCFN, on_character);
        libedit.el_set(e->line, EL_HIST, libedit.history, e->lines);
    }
    uselocale(previous);
    return e->line ? HIPPO_OK : hippo_fail_no_memory(error);
}

bool hippo_line_editor_read(hippo_line_editor *editor, const char *prompt, hippo_buf *out) {
    locale_t previous = uselocale(editor->locale);
    editor->prompt = prompt;
    int count = 0;
    /* libedit would show the prompt first, and the terminal would rewrite the line ends of a paste that came at once.
     */
    libedit.el_set(editor->line, EL_PREP_TERM, 1);
    tell_terminal(MARK_PASTES);
    const char *line = libedit.el_gets(editor->line, &count);
    tell_terminal(STOP_MARKING);
    bool got_line = line && count > 0;
    if (got_line) {
        HistEvent event;
        hippo_buf_add_text(out, line);
        if (line[0] != '\n') libedit.history(editor->lines, &event, H_ENTER, line);
    }
    uselocale(previous);
    return got_line;
}

void hippo_line_editor_close(hippo_line_editor *editor) {
    if (!editor) return;
    if (editor->line) libedit.el_end(editor->line);
    if (editor->lines) libedit.history_end(editor->lines);
    if (editor->locale) freelocale(editor->locale);
    hippo_buf_free(&editor->typed);
    free(editor);
}
