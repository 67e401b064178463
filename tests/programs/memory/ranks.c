/* Rank N allocates 10 MB times N + 1. */

#include <caliper/cali.h>

#include <mpi.h>
#include <stdlib.h>

static void *volatile block;

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cali_begin_region("work");
    free(block = malloc(10000000 * (rank + 1)));
    cali_end_region("work");
    cali_begin_region("idle");
    cali_end_region("idle");
    return MPI_Finalize();
}
