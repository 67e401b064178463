/* The CPU time of a malloc and free pair, through the import slots and past them in alternating rounds.
   usage: memory malloc|new|mixed THREADS. Prints the nanoseconds added, and those of a plain pair. */

#define _GNU_SOURCE
#include <caliper/cali.h>

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "rounds.h"

enum { PAIRS = 100000, LIVE = 4096, MOST_THREADS = 64 };

typedef struct {
    void *(*allocate)(size_t);
    void (*release)(void *);
} Calls;

void *operator_new(size_t) __asm__("_Znwm");
void operator_delete(void *) __asm__("_ZdlPv");

static Calls hooked, plain;
static int is_mixed;
static pthread_barrier_t barrier;

/* Mixed: blocks of 8 to 1,031 bytes, each of which lives for 4,096 further pairs. */
static double time_pairs(Calls calls) {
    void *live[LIVE] = {0};
    double start = cpu_ns();
    for (unsigned pair = 0; pair < PAIRS; ++pair) {
        void **place = &live[is_mixed ? pair % LIVE : 0];
        if (*place) calls.release(*place);
        *place = calls.allocate(is_mixed ? 8 + (pair * 2654435761u >> 22) : 64);
    }
    for (int index = 0; index < LIVE && live[index]; ++index) calls.release(live[index]);
    return (cpu_ns() - start) / PAIRS;
}

static void *measure(void *result) {
    double added[ROUNDS], bare[ROUNDS];
    cali_begin_region("pairs");
    for (int round = 0; round < ROUNDS; ++round) {
        pthread_barrier_wait(&barrier);
        bare[round] = time_pairs(plain);
        pthread_barrier_wait(&barrier);
        added[round] = time_pairs(hooked) - bare[round];
    }
    cali_end_region("pairs");
    ((double *)result)[0] = median(added);
    ((double *)result)[1] = median(bare);
    return NULL;
}

int main(int count, char **words) {
    int threads = count == 3 ? atoi(words[2]) : 0;
    if (threads < 1 || threads > MOST_THREADS) return fputs("usage: memory malloc|new|mixed THREADS\n", stderr), 2;
    is_mixed = !strcmp(words[1], "mixed");
    /* dlsym gives the functions themselves. `new` is set against plain malloc, since it calls that through a slot. */
    plain = (Calls){dlsym(RTLD_DEFAULT, "malloc"), dlsym(RTLD_DEFAULT, "free")};
    cali_init();
    __asm__ volatile("" ::: "memory");
    hooked = strcmp(words[1], "new") ? (Calls){malloc, free} : (Calls){operator_new, operator_delete};

    pthread_t ids[MOST_THREADS];
    double results[MOST_THREADS][2], sums[2] = {0};
    pthread_barrier_init(&barrier, NULL, threads);
    for (int index = 1; index < threads; ++index) pthread_create(&ids[index], NULL, measure, results[index]);
    measure(results[0]);
    for (int index = 0; index < threads; ++index) {
        if (index) pthread_join(ids[index], NULL);
        sums[0] += results[index][0];
        sums[1] += results[index][1];
    }
    printf("added %f %f\n", sums[0] / threads, sums[1] / threads);
}
