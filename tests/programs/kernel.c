/* Preloaded, this makes perf_event_open behave as it would elsewhere:
 *   OLD=1         a kernel without build ids and inheritance by threads only
 *   CYCLES=clock  a PMU at 1 GHz;  CYCLES=still  one whose counter does not count
 *   RING_KIB=N    no larger ring can be locked */

#include "work.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static long (*real_syscall)(long, ...);

__attribute__((constructor)) static void find_syscall(void) {
    real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
}

long syscall(long number, ...) {
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int index = 0; index < 6; index++)
        words[index] = va_arg(arguments, long);
    va_end(arguments);
    if (!real_syscall)
        find_syscall();

    if (number == SYS_perf_event_open) {
        struct perf_event_attr *event = (struct perf_event_attr *)words[0];
        const char *cycles = getenv("CYCLES");
        if (getenv("OLD") && (event->build_id || event->inherit_thread))
            return errno = EINVAL, -1;
        if (cycles && event->type == PERF_TYPE_HARDWARE) {
            event->type = PERF_TYPE_SOFTWARE;
            event->config = strcmp(cycles, "still") ? PERF_COUNT_SW_TASK_CLOCK : PERF_COUNT_SW_DUMMY;
        }
    }
    return real_syscall(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

void *mmap(void *address, size_t bytes, int access, int flags, int file, off_t offset) {
    const char *limit = getenv("RING_KIB");
    if (limit && flags == MAP_SHARED && access & PROT_WRITE && bytes > atol(limit) * 1024ul)
        return errno = EPERM, MAP_FAILED;
    return (void *)syscall(SYS_mmap, address, bytes, (long)access, (long)flags, (long)file, offset);
}
