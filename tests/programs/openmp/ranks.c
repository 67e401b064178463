/* Rank 0 has two threads and rank 1 has three. On each, thread 0 works for 20 ms while the others wait. */

#include <caliper/cali.h>
#include <mpi.h>

#include "truth.h"

int main(void) {
    int rank, provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double start = now();
    CALI_MARK_BEGIN("solve");
    lopsided(2 + rank, 20);
    CALI_MARK_END("solve");
    printf("length%d %.9f\n", rank, now() - start);
    MPI_Finalize();
}
