// Kernels, a region, views and a copy, in real Kokkos.
#include <Kokkos_Core.hpp>

#include <cstdio>

int main(int count, char **words) {
    Kokkos::initialize(count, words);
    {
        Kokkos::View<long *> from("from", 1000), to("to", 1000);
        long sum = 0;
        Kokkos::Profiling::pushRegion("solve");
        for (int step = 0; step < 3; step++) Kokkos::parallel_for("fill", 1000, KOKKOS_LAMBDA(int i) { from(i) = i; });
        Kokkos::deep_copy(to, from);
        Kokkos::parallel_reduce("sum", 1000, KOKKOS_LAMBDA(int i, long &part) { part += to(i); }, sum);
        Kokkos::Profiling::popRegion();
        Kokkos::parallel_scan("scan", 1000, KOKKOS_LAMBDA(int i, long &part, bool) { part += to(i); });
        std::printf("sum %ld\n", sum);
    }
    Kokkos::finalize();
}
