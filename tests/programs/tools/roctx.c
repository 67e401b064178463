/* Stands for either of AMD's ROCTx libraries. */
#include "collector.h"

#include <stdint.h>

__attribute__((constructor)) static void load(void) { open_log("roctx.log"); }

int roctxRangePushA(const char *message) {
    note("push", "-", 0, message);
    return 0;
}

int roctxRangePop(void) {
    note("pop", "-", 0, "-");
    return 0;
}

uint64_t roctxRangeStartA(const char *message) {
    static _Atomic uint64_t next = 1ULL << 40;
    uint64_t id = next++;
    note("start", "-", id, message);
    return id;
}

void roctxRangeStop(uint64_t id) { note("stop", "-", id, "-"); }
