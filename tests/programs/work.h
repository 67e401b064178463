/* What the test programs share: work whose CPU time is known. */

#pragma once

#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Neither inlined nor cloned, and never the target of a jump in place of a call. */
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

#define CHECK(condition)                                                             \
    do {                                                                             \
        if (!(condition)) {                                                          \
            printf("%s:%d: failed: %s (%m)\n", __FILE__, __LINE__, #condition);      \
            exit(99);                                                                \
        }                                                                            \
    } while (0)

static inline double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

FRAME __attribute__((unused)) static double thread_seconds(void) { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

/* A chain of dependent multiplications: its time follows the steps, whatever else the core does. */
static inline __attribute__((always_inline)) unsigned long churn(unsigned long value, long steps) {
    for (long step = 0; step < steps; step++) {
        value *= value;
        __asm__ volatile("" : "+r"(value));
    }
    return value;
}

/* Uses this much of the thread's CPU time, nearly all of it in this function.
 * It reads the clock rarely: a thread that gives up its CPU there can run between the kernel's ticks, unseen by timers. */
FRAME __attribute__((unused)) static void burn(double seconds) {
    for (double end = thread_seconds() + seconds, left = seconds; left > 0; left = end - thread_seconds())
        for (long step = 300000 + left * 3e8; step > 0; step--)
            __asm__ volatile("");
}

static inline pthread_t spawn(void *(*work)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, argument) == 0);
    return thread;
}
