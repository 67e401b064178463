/* Preloaded into QEMU, this makes the guest's time run slower.
 *
 * Early in a boot every CPU has a periodic timer, 96,000 interrupts a second in all. A host that cannot deliver that
 * many does nothing else, and the guest never gets further. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <poll.h>
#include <signal.h>
#include <time.h>

enum { SLOWER = 20, SECOND = 1000000000 };

static long long nanoseconds(const struct timespec *time) {
    return (long long)time->tv_sec * SECOND + time->tv_nsec;
}

static struct timespec of_nanoseconds(long long count) {
    return (struct timespec){count / SECOND, count % SECOND};
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static __typeof__(clock_gettime) *next;
    if (!next) next = dlsym(RTLD_NEXT, "clock_gettime");
    int status = next(clock, time);
    if (status == 0 && clock == CLOCK_MONOTONIC) *time = of_nanoseconds(nanoseconds(time) / SLOWER);
    return status;
}

int ppoll(struct pollfd *descriptors, nfds_t count, const struct timespec *timeout, const sigset_t *mask) {
    static __typeof__(ppoll) *next;
    if (!next) next = dlsym(RTLD_NEXT, "ppoll");
    struct timespec longer = of_nanoseconds(timeout ? nanoseconds(timeout) * SLOWER : 0);
    return next(descriptors, count, timeout ? &longer : NULL, mask);
}
