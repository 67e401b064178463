/* The time that calicore adds to a write of one byte to /dev/null: a call through the import table, against one
 * through a pointer that no hook changes. */

#define _GNU_SOURCE
#include "rounds.h"

#include <caliper/cali.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

typedef ssize_t Write(int, const void *, size_t);

static double ns_per_call(Write *call, int to, int calls) {
    double start = cpu_ns();
    for (int count = 0; count < calls; ++count)
        if (call(to, "x", 1) != 1)
            exit(1);
    return (cpu_ns() - start) / calls;
}

int main(int count, char **arguments) {
    int null = open("/dev/null", O_WRONLY), calls = count > 1 ? atoi(arguments[1]) : 5000;
    double added[ROUNDS], bare[ROUNDS];
    cali_begin_region("writes");
    Write *volatile imported = write, *volatile direct = (Write *)dlsym(RTLD_NEXT, "write");
    for (int round = 0; round < ROUNDS; ++round) {
        bare[round] = ns_per_call(direct, null, calls);
        added[round] = ns_per_call(imported, null, calls) - bare[round];
    }
    cali_end_region("writes");
    printf("added %f %f\n", median(added), median(bare));
}
