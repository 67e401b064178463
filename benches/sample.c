/* Runs for SECONDS under 24 frames that fill 12 KiB of stack, and prints the microseconds of CPU time that were
 * taken from this thread, and those that the other threads and the parent, which may be `perf record`, used.
 *
 * The loop only reads the clock. A step of over a microsecond was an interruption; what the
 * thread's CPU clock has beyond the short steps was spent in interrupts and signal handlers. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { FRAME_BYTES = 512, INTERRUPTION_NS = 1000, WARM_UP_NS = 200000000 };

static long long read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static long long spin(long long duration_ns) {
    long long undisturbed = 0;
    for (long long before = read_ns(CLOCK_MONOTONIC); undisturbed < duration_ns;) {
        long long now = read_ns(CLOCK_MONOTONIC);
        undisturbed += now - before < INTERRUPTION_NS ? now - before : 0;
        before = now;
    }
    return undisturbed;
}

/* Each frame is a function of its own, with an unwind rule of its own. */
#define FRAME(name, callee)                                                  \
    __attribute__((noinline)) static long long name(long long duration_ns) { \
        volatile char frame[FRAME_BYTES];                                    \
        frame[0] = 0;                                                        \
        long long undisturbed = callee(duration_ns);                         \
        return undisturbed + frame[0];                                       \
    }
#define FOUR(name, callee) FRAME(name##3, callee) FRAME(name##2, name##3) FRAME(name##1, name##2) FRAME(name##0, name##1)
#define EIGHT(name, callee) FOUR(name##1, callee) FOUR(name##0, name##10)
EIGHT(descend_c, spin)
EIGHT(descend_b, descend_c00)
EIGHT(descend_a, descend_b00)

int main(int argc, char **argv) {
    clockid_t parents_clock;
    if (clock_getcpuclockid(getppid(), &parents_clock) != 0) return 1;
    /* A profiler's first samples open its files and touch its buffers. */
    descend_a00(WARM_UP_NS);
    long long parent = read_ns(parents_clock);
    long long process = read_ns(CLOCK_PROCESS_CPUTIME_ID), thread = read_ns(CLOCK_THREAD_CPUTIME_ID);
    long long undisturbed = descend_a00((long long)((argc > 1 ? atof(argv[1]) : 1.0) * 1e9));
    thread = read_ns(CLOCK_THREAD_CPUTIME_ID) - thread;
    process = read_ns(CLOCK_PROCESS_CPUTIME_ID) - process;
    parent = read_ns(parents_clock) - parent;
    printf("%f %f\n", (thread - undisturbed) / 1e3, (process - thread + parent) / 1e3);
    return 0;
}
