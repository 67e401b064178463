/* Lets a program time its own work, so that a test's bounds hold under any load. */

#pragma once

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Spins for at least so many milliseconds, and gives the seconds that it took. */
static inline double spin(double milliseconds) {
    double start = now(), end;
    while ((end = now()) < start + milliseconds * 1e-3) {
    }
    return end - start;
}

static inline void await(atomic_int *counter, int value) {
    while (*counter < value) {
        sched_yield();
    }
}

static inline int is_asleep(int thread) {
    char text[256] = "";
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(text, "r");
    int sleeps = fgets(text, sizeof text, file) && strrchr(text, ')')[2] == 'S';
    fclose(file);
    return sleeps;
}

/*
 * A static loop for 2 or 3 threads, in which thread 0 works for `milliseconds` once the others sleep in the last
 * barrier. That needs OMP_WAIT_POLICY=passive.
 */
static inline void lopsided(int threads, double milliseconds) {
    atomic_int ids[3] = {0}, done = 0;
#pragma omp parallel for num_threads(threads) schedule(static)
    for (int thread = 0; thread < threads; thread++) {
        if (thread > 0) {
            spin(2);
            ids[thread] = syscall(SYS_gettid);
            done++;
            continue;
        }
        await(&done, threads - 1);
        while (!is_asleep(ids[1]) || !is_asleep(ids[threads - 1])) {
            sched_yield();
        }
        spin(milliseconds);
    }
}
