/* Reaches `burn` by call paths that are hard to unwind. usage: paths CASE */

#include "work.h"

#include <dlfcn.h>
#include <signal.h>
#include <sys/mman.h>

static const double SECONDS = 0.25;

FRAME static void recurse(int depth) {
    if (depth > 1)
        recurse(depth - 1);
    else
        burn(SECONDS);
}

static inline __attribute__((always_inline)) void inlined_inner(void) { burn(SECONDS); }
static inline __attribute__((always_inline)) void inlined_outer(void) { inlined_inner(); }
FRAME static void with_inlining(void) { inlined_outer(); }

FRAME static void touch(volatile char *first, volatile char *second) { *first = *second = 0; }

/* A variable-length array beside an over-aligned local: gcc describes this frame by expressions. */
FRAME static void realigned(int bytes, int depth) {
    char varying[bytes];
    __attribute__((aligned(64))) char aligned[64];
    touch(varying, aligned);
    if (depth > 1)
        realigned(bytes, depth - 1);
    else if (depth == 1)
        burn(SECONDS);
}

/* Samples land on every instruction of the prologue and the epilogue. */
FRAME static void realigned_briefly(int bytes) {
    char varying[bytes];
    touch(varying, varying);
    for (double end = thread_seconds() + 2 * SECONDS; thread_seconds() < end;)
        for (int call = 0; call < 100000; call++)
            realigned(bytes, 0);
}

FRAME static void huge_frame(void) {
    char array[1 << 20];
    touch(array, array + sizeof array - 1);
    recurse(1);
}

FRAME static void handler(int signal) { recurse(signal > 0); }

FRAME static void read_the_clock(void) {
    struct timespec now;
    for (double end = thread_seconds() + SECONDS; thread_seconds() < end;)
        for (int call = 0; call < 100000; call++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

/* Each plugin is unloaded, and the next one takes its addresses. */
FRAME static void plugin(const char *file) {
    void *library = dlopen(file, RTLD_NOW);
    CHECK(library);
    void (*enter)(double) = (void (*)(double))dlsym(library, "enter");
    printf("%s %lu\n", file, (unsigned long)enter >> 12);
    enter(SECONDS);
    CHECK(dlclose(library) == 0 && unlink(file) == 0);
}

FRAME static void generated_code(void) {
    /* dec %rdi; jnz back; ret */
    static const unsigned char CODE[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
    void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED);
    memcpy(page, CODE, sizeof CODE);
    for (double end = thread_seconds() + SECONDS; thread_seconds() < end;)
        ((void (*)(long))page)(1000000);
}

FRAME static void *on_a_thread(void *unused) {
    recurse(2);
    return unused;
}

FRAME int main(int argc, char **argv) {
    CHECK(argc == 2);
    const char *name = argv[1];
    if (!strcmp(name, "recursion")) recurse(40);
    if (!strcmp(name, "inlining")) with_inlining();
    if (!strcmp(name, "realigned")) realigned(argc * 50, 3);
    if (!strcmp(name, "epilogues")) realigned_briefly(argc * 50);
    if (!strcmp(name, "huge")) huge_frame();
    if (!strcmp(name, "signal")) signal(SIGUSR1, handler), raise(SIGUSR1);
    if (!strcmp(name, "vdso")) read_the_clock();
    if (!strcmp(name, "plugins")) plugin("./first.so"), plugin("./second.so");
    if (!strcmp(name, "generated")) generated_code();
    if (!strcmp(name, "thread")) pthread_join(spawn(on_a_thread, NULL), NULL);
    return 0;
}
