/* 256 threads allocate one byte each. Two of them then take 5,000 turns, in which they allocate or release 100,000 bytes.
   So each finds the other's change every time, and 256 times those collisions pass a million. Link with -rdynamic. */

#include <caliper/cali.h>

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 256, TURNS = 5000 };

static pthread_barrier_t barrier;
static sem_t turns[2];
static struct timespec frozen;
static atomic_bool is_frozen;

/* While the clock stands, all collisions fall into the same two seconds, however busy the machine is. */
int clock_gettime(clockid_t clock, struct timespec *time) {
    if (!is_frozen || clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, time);
    *time = frozen;
    return 0;
}

static void take_turns(long place) {
    void *volatile block = NULL;
    cali_begin_region("turns");
    for (int turn = 0; turn < TURNS; ++turn) {
        sem_wait(&turns[place]);
        if (turn == 0 && place == 0) is_frozen = clock_gettime(CLOCK_MONOTONIC, &frozen) == 0;
        if (turn % 2 == 0) block = malloc(100000);
        else free(block);
        if (turn == TURNS - 1 && place == 1) is_frozen = 0;
        sem_post(&turns[1 - place]);
    }
    cali_end_region("turns");
}

static void *work(void *place) {
    void *volatile block = malloc(1);
    free(block);
    pthread_barrier_wait(&barrier);
    if ((long)place < 2) take_turns((long)place);
    pthread_barrier_wait(&barrier);
    return NULL;
}

int main(void) {
    pthread_t threads[THREADS];
    cali_init();
    pthread_barrier_init(&barrier, NULL, THREADS);
    sem_init(&turns[0], 0, 1);
    sem_init(&turns[1], 0, 0);
    for (long place = 0; place < THREADS; ++place)
        if (pthread_create(&threads[place], NULL, work, (void *)place)) return 1;
    for (int place = 0; place < THREADS; ++place) pthread_join(threads[place], NULL);
}
