/* Prints the nanoseconds of Kokkos's calls for one kernel, and those of two clock_gettime calls in the same run. */

#include "rounds.h"

#include <stdint.h>
#include <stdio.h>

enum { CALLS = 10000 };

void kokkosp_init_library(int, uint64_t, uint32_t, void *);
void kokkosp_begin_parallel_for(const char *, uint32_t, uint64_t *);
void kokkosp_end_parallel_for(uint64_t);

int main(void) {
    double added[ROUNDS], clocks[ROUNDS];
    /* Kokkos's names are no literals. */
    char name[] = "Solver::apply_stencil";
    kokkosp_init_library(0, 20240906, 0, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        for (int call = 0; call < CALLS; call++) {
            uint64_t id;
            kokkosp_begin_parallel_for(name, 0, &id);
            kokkosp_end_parallel_for(id);
        }
        double called = cpu_ns();
        for (int call = 0; call < CALLS; call++) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            clock_gettime(CLOCK_MONOTONIC, &now);
        }
        added[round] = (called - start) / CALLS;
        clocks[round] = (cpu_ns() - called) / CALLS;
    }
    printf("added %f %f\n", median(added), median(clocks));
}
