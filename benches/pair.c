/* Prints the nanoseconds of a begin/end pair, and of two clock_gettime calls in the same run.
 * Rounds of the two alternate; each figure is the median of its rounds' CPU time.
 * usage: pair [NAME], to take the region's name from a buffer and not from a literal. */

#include <caliper/cali.h>

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 41, PAIRS = 1000000 };

static double cpu_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(int argc, char **argv) {
    const char *name = argc > 1 ? argv[1] : "CalcForceForNodes";
    double pairs[ROUNDS], clocks[ROUNDS];
    CALI_MARK_FUNCTION_BEGIN;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        for (int pair = 0; pair < PAIRS; pair++) {
            CALI_MARK_BEGIN(name);
            CALI_MARK_END(name);
        }
        double middle = cpu_ns();
        for (int pair = 0; pair < PAIRS; pair++) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            clock_gettime(CLOCK_MONOTONIC, &now);
        }
        pairs[round] = (middle - start) / PAIRS;
        clocks[round] = (cpu_ns() - middle) / PAIRS;
    }
    CALI_MARK_FUNCTION_END;
    printf("%f %f\n", median(pairs), median(clocks));
    return 0;
}
