/* Rank N writes N times 1,000 bytes to its own file, so rank 0 writes none. */

#include <caliper/cali.h>
#include <mpi.h>
#include <stdio.h>

int main(int count, char **arguments) {
    static char data[1000], name[32];
    int rank;
    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cali_begin_region("dump");
    sprintf(name, "dump%d", rank);
    FILE *file = fopen(name, "w");
    for (int block = 0; block < rank; ++block)
        fwrite(data, sizeof data, 1, file);
    fclose(file);
    cali_end_region("dump");
    return MPI_Finalize();
}
