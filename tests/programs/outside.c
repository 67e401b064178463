/* Writes and allocates outside all regions, and in `main/dump`. The argument multiplies the latter.
   With OpenMP a team works for 5 ms outside, and with MPI rank N does N + 1 times as much. */

#include <caliper/cali.h>

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif
#ifdef _OPENMP
#include "openmp/truth.h"
#endif

static void use(int file, size_t written, size_t allocated) {
    char *volatile block = calloc(allocated, 1);
    if (write(file, block, written) < 0) exit(1);
    free(block);
}

int main(int count, char **words) {
    int rank = 0, factor = count > 1 ? atoi(words[1]) : 1, file = open("/dev/null", O_WRONLY);
    cali_init();
#ifdef WITH_MPI
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
    use(file, 700000 * (rank + 1), 90000000 * (rank + 1));
    cali_begin_region("main");
    use(file, 5, 100);
    cali_begin_region("dump");
    use(file, 30 * factor * (rank + 1), 1000 * factor * (rank + 1));
    cali_end_region("dump");
    cali_end_region("main");
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    spin(5);
#endif
#ifdef WITH_MPI
    MPI_Finalize();
#endif
}
