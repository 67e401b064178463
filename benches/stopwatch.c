/* Preloaded into an unmodified program. It prints the monotonic clock when `main` has returned or called `exit`.
 * Where an annotation library is loaded too, it marks a region first: Caliper starts at the first annotation. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

typedef int Main(int, char **, char **);
typedef int Start(Main *, int, char **, void *, void *, void *, void *);

__attribute__((weak)) void cali_begin_region(const char *name), cali_end_region(const char *name);

static Main *programs_main;

static void print_clock(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    printf("exit at %lld\n", now.tv_sec * 1000000000LL + now.tv_nsec);
}

static int watched_main(int argc, char **argv, char **environment) {
    /* The program's children run unprofiled. */
    unsetenv("LD_PRELOAD");
    if (cali_begin_region) {
        cali_begin_region("start");
        cali_end_region("start");
    }
    exit(programs_main(argc, argv, environment));
}

void exit(int status) {
    print_clock();
    ((void (*)(int))dlsym(RTLD_NEXT, "exit"))(status);
    __builtin_unreachable();
}

int __libc_start_main(Main *main, int argc, char **argv, void *init, void *fini, void *loader_fini, void *stack) {
    programs_main = main;
    return ((Start *)dlsym(RTLD_NEXT, "__libc_start_main"))(watched_main, argc, argv, init, fini, loader_fini, stack);
}
