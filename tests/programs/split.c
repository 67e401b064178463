/* Three regions that share one function, in the ratio 6:3:1.
 * usage: split SHORTEST_NS CPU_SECONDS_PER_THREAD alone|threads|migrating|team */

#include "work.h"

#include <caliper/cali.h>
#include <sched.h>
#include <stdatomic.h>

static const char *const NAMES[] = {"sixty", "thirty", "ten"};
static const long SHARES[] = {6, 3, 1};

static long steps;
static double seconds;
static cpu_set_t allowed;
static atomic_int finished;

/* The fences keep the processor from running the work ahead of, or behind, the annotations. */
FRAME static void shared(long count) {
    __builtin_ia32_lfence();
    churn(3, count);
    __builtin_ia32_lfence();
}

static void move(pthread_t thread, int turn) {
    int skip = turn % CPU_COUNT(&allowed), cpu = 0;
    while (!CPU_ISSET(cpu, &allowed) || skip-- > 0)
        cpu++;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    pthread_setaffinity_np(thread, sizeof one, &one);
}

static void *annotate(void *unused) {
    /* Reading the clock invites preemption, outside any region, so it is rare. */
    long rounds = 1 + 3000000 / steps;
    while (thread_seconds() < seconds)
        for (long round = 0; round < rounds; round++)
            for (int region = 0; region < 3; region++) {
                CALI_MARK_BEGIN(NAMES[region]);
                /* Equal calls, so that their fixed cost splits like the work. */
                for (long call = 0; call < SHARES[region]; call++)
                    shared(steps);
                CALI_MARK_END(NAMES[region]);
            }
    finished++;
    return unused;
}

FRAME static void *help(void *unused) {
    while (!finished)
        churn(3, 100000);
    return unused;
}

int main(int argc, char **argv) {
    CHECK(argc == 4 && sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    double start = thread_seconds();
    shared(20000000);
    steps = 1 + atof(argv[1]) * 1e-9 * 20000000 / (thread_seconds() - start);
    seconds = atof(argv[2]);
    cali_init();

    if (!strcmp(argv[3], "alone")) {
        annotate(NULL);
    } else if (!strcmp(argv[3], "team")) {
        pthread_t helper = spawn(help, NULL);
        annotate(NULL);
        pthread_join(helper, NULL);
    } else {
        pthread_t threads[] = {spawn(annotate, NULL), spawn(annotate, NULL), spawn(annotate, NULL)};
        for (int turn = 0; !strcmp(argv[3], "migrating") && !finished; turn++) {
            move(threads[turn % 3], turn / 3);
            usleep(300);
        }
        for (int index = 0; index < 3; index++)
            pthread_join(threads[index], NULL);
    }
    return 0;
}
