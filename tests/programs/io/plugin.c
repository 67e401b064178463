/* Writes through its import table, through a pointer in its data, and unless it is BARE from its constructor. */

#include <fcntl.h>
#include <unistd.h>

ssize_t (*plugin_writer)(int, const void *, size_t, off_t) = pwrite;
static const char data[100];

#ifndef BARE
__attribute__((constructor)) static void start(void) {
    int null = open("/dev/null", O_WRONLY);
    if (write(null, data, 1) != 1 || close(null))
        _exit(1);
}
#endif

int plugin_write(int to) { return write(to, data, 10) + plugin_writer(to, data, 100, 0); }
