// What one flush over all ranks costs rank 0: its CPU time, and the growth of its peak memory.

#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <mpi.h>
#include <sys/resource.h>
#include <time.h>

#include <cstdio>
#include <string>

namespace {

constexpr int REGIONS = 2000;

double cpu_ms() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1e3 + now.tv_nsec * 1e-6;
}

long peak_kib() {
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

}  // namespace

int main() {
    int rank, size;
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    cali::ConfigManager manager("runtime-report(output=/dev/null)");
    manager.start();
    CALI_MARK_BEGIN("set-up");
    CALI_MARK_END("set-up");
    // The first flush makes the communicator, which is MPI's work.
    manager.flush();
    for (int region = 0; region < REGIONS; region++) {
        const std::string name = "region " + std::to_string(region);
        CALI_CXX_MARK_SCOPE(name.c_str());
    }
    const double start_ms = cpu_ms();
    const long start_kib = peak_kib();
    manager.flush();
    if (rank == 0) std::printf("%d %.1f %ld\n", size, cpu_ms() - start_ms, peak_kib() - start_kib);
    MPI_Finalize();
}
