#include "net/line_editor.h"

#include "net/dynamic.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

enum { HISTORY_LINES = 500 };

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
};

static hippo_line_editor *editor_of(EditLine *line) {
    void *editor = NULL;
    libedit.el_get(line, EL_CLIENTDATA, &editor);
    return editor;
}

static const char *on_prompt(EditLine *line) {
    return editor_of(line)->prompt;
}

static int on_character(EditLine *line, wchar_t *out) {
    hippo_line_editor *editor = editor_of(line);
    mbstate_t state = {0};
    for (;;) {
        editor->typed.len = 0;
        if (!hippo_read_stdin(editor->interrupt, &editor->typed, 1)) return 0;
        size_t used = mbrtowc(out, editor->typed.data, 1, &state);
        if (used == (size_t)-1) { /* the byte that broke one sequence may begin the next */
            state = (mbstate_t){0};
            used = mbrtowc(out, editor->typed.data, 1, &state);
        }
        if (used <= 1) return 1;
        if (used == (size_t)-1) state = (mbstate_t){0};
    }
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
    const char *line = libedit.el_gets(editor->line, &count);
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
