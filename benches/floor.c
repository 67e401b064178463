/* Preloaded, it has the kernel sample the main thread at FLOOR_HERTZ, as cheaply as it can: the address alone, into a
 * ring that nobody reads or waits for. No sampler by timer costs less. It prints the number of samples at exit. */

#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DATA_PAGES = 64, SAMPLE_BYTES = 16 };

static const struct perf_event_mmap_page *ring;

__attribute__((constructor)) static void start(void) {
    const char *hertz = getenv("FLOOR_HERTZ");
    unsetenv("LD_PRELOAD");
    if (!hertz || atoi(hertz) < 1) return;
    struct perf_event_attr event = {.type = PERF_TYPE_SOFTWARE,
                                    .size = sizeof event,
                                    .config = PERF_COUNT_SW_TASK_CLOCK,
                                    .sample_period = 1000000000 / atoi(hertz),
                                    .sample_type = PERF_SAMPLE_IP,
                                    .exclude_kernel = 1};
    int descriptor = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    void *pages = mmap(NULL, (1 + DATA_PAGES) * sysconf(_SC_PAGESIZE), PROT_READ, MAP_SHARED, descriptor, 0);
    ring = pages == MAP_FAILED ? NULL : pages;
}

__attribute__((destructor)) static void stop(void) {
    printf("floor %llu\n", ring ? ring->data_head / SAMPLE_BYTES : 0);
}
