#include "engine/log.h"

#include "base/files.h"
#include "base/time.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_file(hippo_log *log) {
    if (log->fd < 0) return;
    close(log->fd);
    hippo_list_remove(&log->in_open);
    log->shared.engine->open_log_count--;
    log->fd = -1;
}

static void destroy(hippo_shared *shared) {
    hippo_log *log = HIPPO_CONTAINER(shared, hippo_log, shared);
    close_file(log);
    free(log);
}

hippo_log *hippo_log_open(hippo_engine *engine, const char *path, int64_t max_bytes, int backups) {
    char key[PATH_MAX + 8];
    snprintf(key, sizeof key, "log:%s", path);
    hippo_shared *shared = hippo_shared_find(engine, key);
    size_t size = strlen(path) + 1;
    hippo_log *log = shared ? HIPPO_CONTAINER(shared, hippo_log, shared) : malloc(sizeof *log + size);
    if (log && !shared) {
        *log = (hippo_log){.fd = -1};
        memcpy(log->path, path, size);
        if (!hippo_shared_add(engine, &log->shared, key, destroy)) return NULL;
    }
    if (!log) return NULL;
    log->max_bytes = max_bytes;
    log->backups = backups;
    return log;
}

static bool is_full(const hippo_log *log, int64_t size, size_t more) {
    return log->max_bytes > 0 && size > 0 && size + (int64_t)more > log->max_bytes;
}

static void rotate(hippo_log *log, size_t more) {
    close_file(log);
    struct stat info;
    if (stat(log->path, &info) != 0 || !is_full(log, info.st_size, more)) return; /* another process was first */
    char from[PATH_MAX + 16], to[PATH_MAX + 16];
    for (int n = log->backups; n >= 1; n--) {
        snprintf(from, sizeof from, "%s.%d", log->path, n - 1);
        snprintf(to, sizeof to, "%s.%d", log->path, n);
        rename(n > 1 ? from : log->path, to);
    }
    if (log->backups == 0) unlink(log->path);
}

/* Only the logs that were written last stay open. */
static hippo_status open_file(hippo_log *log, hippo_error *error) {
    hippo_engine *engine = log->shared.engine;
    if (log->fd < 0) {
        if (engine->open_log_count > 0 && engine->open_log_count >= engine->loop.limits.log_files) {
            close_file(HIPPO_CONTAINER(engine->open_logs.next, hippo_log, in_open));
        }
        log->fd = hippo_open_private(log->path, O_WRONLY | O_APPEND, error);
        if (log->fd < 0) return error->status;
        log->size = lseek(log->fd, 0, SEEK_END);
        engine->open_log_count++;
    }
    hippo_list_remove(&log->in_open);
    hippo_list_push(&engine->open_logs, &log->in_open);
    return HIPPO_OK;
}

static void format_line(hippo_buf *line, const char *level, hippo_str message) {
    char now[HIPPO_TIME_TEXT_SIZE];
    hippo_time_format(hippo_time_now_us(), 0, now);
    hippo_buf_reserve(line, message.len + 64);
    hippo_buf_printf(line, "%.10s %.8s [%-5s] ", now, now + 11, level);
    for (size_t i = 0; i < message.len; i++) {
        unsigned char byte = (unsigned char)message.data[i];
        if (byte == '\n') {
            hippo_buf_add_text(line, "\\n");
        } else if (byte < ' ' || byte == 0x7F) {
            hippo_buf_printf(line, "\\x%02x", byte);
        } else {
            hippo_buf_add_char(line, (char)byte);
        }
    }
    hippo_buf_add_char(line, '\n');
}

hippo_status hippo_log_write(hippo_log *log, const char *level, hippo_str message, hippo_error *error) {
    hippo_buf line = {0};
    format_line(&line, level, message);
    hippo_status status = line.failed ? hippo_fail_no_memory(error) : open_file(log, error);
    if (status == HIPPO_OK && is_full(log, log->size, line.len)) {
        rotate(log, line.len);
        status = open_file(log, error);
    }
    if (status == HIPPO_OK && write(log->fd, line.data, line.len) != (ssize_t)line.len) {
        status = hippo_fail_errno(error, "write", log->path);
    }
    if (status == HIPPO_OK) log->size += (int64_t)line.len;
    hippo_buf_free(&line);
    return status;
}
