/* A file's bytes into an outline. Each format's library is opened on first use. Any thread may call these. */
#ifndef HIPPO_KNOWLEDGE_READ_H
#define HIPPO_KNOWLEDGE_READ_H

#include "knowledge/outline.h"

enum { HIPPO_MAX_DOCUMENT_BYTES = 64 << 20 }; /* of a file, and of what it unpacks to */

/* `format` is "text", "markdown", "html", "csv", "docx", or "pages" for text with a form feed after each page. */
hippo_status hippo_read_document(const char *format, hippo_str bytes, hippo_buf *outline, hippo_error *error);

/* Bytes in any common encoding into UTF-8 with LF line ends. */
hippo_status hippo_decode_text(hippo_str bytes, hippo_buf *out, hippo_error *error);

/* The readers. All but that of DOCX are given decoded text. */
typedef hippo_status hippo_reader(hippo_str input, hippo_outliner *outliner, hippo_error *error);
hippo_reader hippo_read_text, hippo_read_pages, hippo_read_markdown, hippo_read_csv, hippo_read_html, hippo_read_docx;

/* A library that a reader needs. Make it static, and set the first four members. */
typedef struct {
    const char *soname, *package, *names;
    void *table;
    void (*prepare)(void); /* may be NULL */
    bool is_open;
} hippo_reader_library;

/* Fails with the name of the package to install. It may succeed later, once that is there. */
hippo_status hippo_reader_library_open(hippo_reader_library *needed, hippo_error *error);

#endif
