/* Runs for SECONDS under 24 frames that fill 12 KiB of stack, and prints the microseconds of CPU
 * time that were taken from this thread, and those that other threads of the process used.
 *
 * The loop only reads the clock. A step of over a microsecond was an interruption; what the
 * thread's CPU clock has beyond the short steps was spent in interrupts and signal handlers. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { FRAMES = 24, FRAME_BYTES = 512, INTERRUPTION_NS = 1000 };

static long long read_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((noinline)) static long long descend(int depth, long long duration_ns) {
    volatile char frame[FRAME_BYTES];
    frame[0] = 0;
    if (depth > 1)
        return descend(depth - 1, duration_ns) + frame[0];
    long long undisturbed = 0;
    for (long long before = read_ns(CLOCK_MONOTONIC); undisturbed < duration_ns;) {
        long long now = read_ns(CLOCK_MONOTONIC);
        undisturbed += now - before < INTERRUPTION_NS ? now - before : 0;
        before = now;
    }
    return undisturbed;
}

int main(int argc, char **argv) {
    long long process = read_ns(CLOCK_PROCESS_CPUTIME_ID), thread = read_ns(CLOCK_THREAD_CPUTIME_ID);
    long long undisturbed = descend(FRAMES, (long long)((argc > 1 ? atof(argv[1]) : 1.0) * 1e9));
    thread = read_ns(CLOCK_THREAD_CPUTIME_ID) - thread;
    process = read_ns(CLOCK_PROCESS_CPUTIME_ID) - process;
    printf("%f %f\n", (thread - undisturbed) / 1e3, (process - thread) / 1e3);
    return 0;
}
