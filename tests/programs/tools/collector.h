/* What the stand-ins for tools share: each call is a line "THREAD VERB DOMAIN ID NAME" of TOOL.log. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int log_file;

/* Like a real tool, it changes errno and passes a cancellation point. */
static void note(const char *verb, const char *domain, unsigned long long id, const char *name) {
    char line[256];
    int length = snprintf(line, sizeof line, "%d %s %s %llu %s\n", gettid(), verb, domain, id, name);
    if (write(log_file, line, length) != length) abort();
    errno = EIO;
}

static void note_exit(void) { note("exit", "-", 0, "-"); }

static void open_log(const char *name) {
    log_file = open(name, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0644);
    atexit(note_exit);
}
