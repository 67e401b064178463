/* The CPU time that the initial thread spends on an empty loop, and on an empty parallel loop of two threads. */

#include <caliper/cali.h>
#include <omp.h>
#include <stdio.h>

#include "rounds.h"

enum { REPEATS = 200 };

static volatile int sink;

static void parallel_loops(void) {
    for (int repeat = 0; repeat < REPEATS; repeat++) {
#pragma omp parallel for num_threads(2)
        for (int index = 0; index < 2; index++) {
            (void)sink;
        }
    }
}

/* No thread waits for another here, so the figure holds on a busy machine. */
static void loops(void) {
#pragma omp parallel num_threads(1)
    for (int repeat = 0; repeat < REPEATS; repeat++) {
#pragma omp for nowait
        for (int index = 0; index < 2; index++) {
            (void)sink;
        }
    }
}

static double each_ns(void (*work)(void)) {
    double times[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        work();
        times[round] = (cpu_ns() - start) / REPEATS;
    }
    return median(times);
}

int main(void) {
    CALI_MARK_BEGIN("main");
    printf("%.0f ", each_ns(loops));
    fflush(stdout);
    printf("%.0f\n", each_ns(parallel_loops));
    CALI_MARK_END("main");
}
