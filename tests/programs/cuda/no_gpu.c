/* One region, and nothing of CUDA. */

#include <caliper/cali.h>

int main(void) {
    CALI_MARK_BEGIN("main");
    CALI_MARK_END("main");
}
