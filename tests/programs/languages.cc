// A template method that spends its time in an annotated region.

#include <caliper/cali.h>

#include <ctime>

namespace mesh {
template <typename Real> struct Solver {
    __attribute__((noipa)) Real relax(int sweeps) {
        volatile Real residual = 1;
        for (int sweep = 0; sweep < sweeps; sweep++)
            residual = residual * 0.5 + 1;
        return residual;
    }
};
} // namespace mesh

int main() {
    CALI_MARK_BEGIN("solve");
    while (std::clock() < CLOCKS_PER_SEC / 4)
        mesh::Solver<double>().relax(1000000);
    CALI_MARK_END("solve");
}
