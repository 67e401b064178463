/* The CPU time of a launch on the launching thread, with the tests' stand-in for CUDA and CUPTI. */

#include <caliper/cali.h>
#include <stdio.h>
#include <sys/resource.h>

#include "../tests/programs/cuda/stand_in.h"
#include "rounds.h"

enum { LAUNCHES = 2000 };

int main(void) {
    double ns[ROUNDS];
    CALI_MARK_BEGIN("step");
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        for (int launch = 1; launch <= LAUNCHES; launch++) {
            gpu_launch("_Z4axpyIdEviPT_", 1000);
            if (launch % 2000 == 0) gpu_synchronize(0);
        }
        ns[round] = (cpu_ns() - start) / LAUNCHES;
    }
    CALI_MARK_END("step");
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%.0f %ld\n", median(ns), usage.ru_maxrss / 1024);
}
