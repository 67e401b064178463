/* team THREADS bound|unbound faults|clock|groups
 *
 * One rank. Every thread visits two regions, with twice the page faults and CPU time in the second.
 *
 * Faults are exact, so all threads cause theirs at once. An emulated CPU's clock runs on while the host runs another,
 * so for CPU time the threads of all ranks take turns. */

#include "pipes.h"

#include <caliper/cali.h>
#include <glob.h>
#include <signal.h>
#include <sys/mman.h>

enum { PAGE = 4096, FAULTS = 96, STEPS = 5, STEP_NS = 500000 };

static int is_bound, takes_turns, first_cpu, busy[CPU_SETSIZE];
static volatile const char *pages;
static pthread_barrier_t gate;

static __thread volatile sig_atomic_t has_rung;

static void ring(int signal) { has_rung = signal; }

/* Samples come with a timer's interrupt, which a busy host delivers late. So each step lasts until one has come. */
FRAME static void compute(int steps) {
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1, ._sigev_un._tid = gettid()};
    timer_t timer;
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    for (int step = 0; step < steps; step++) {
        has_rung = 0;
        CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = STEP_NS}, NULL) == 0);
        while (!has_rung) churn(3, 2000);
    }
    timer_delete(timer);
}

FRAME static void visit(const char *region, long first_page, int size) {
    int cpu = sched_getcpu();
    cali_begin_region(region);
    for (long page = 0; page < size * FAULTS; page++) (void)pages[(first_page + page) * PAGE];
    if (takes_turns) compute(size * STEPS);
    cali_end_region(region);
    if (sched_getcpu() == cpu) __atomic_store_n(&busy[cpu], 1, __ATOMIC_RELAXED);
}

static void *work(void *argument) {
    long index = (long)argument;
    if (is_bound) bind_to(first_cpu + index, 1);
    /* The first annotation waits for the thread's ring and counters. */
    cali_begin_region("start");
    cali_end_region("start");
    if (pthread_barrier_wait(&gate) == PTHREAD_BARRIER_SERIAL_THREAD) close(READY);
    take(GO);
    if (takes_turns) take(TAKE_TURN);
    visit("small", 3 * FAULTS * index, 1);
    visit("large", 3 * FAULTS * index + FAULTS, 2);
    if (takes_turns) give(END_TURN);
    /* Once for the work, and once for the look at the process. */
    pthread_barrier_wait(&gate);
    if (index > 0) pthread_barrier_wait(&gate);
    return NULL;
}

static void tell_of_the_process(void) {
    char line[4096];
    glob_t threads;
    CHECK(glob("/proc/self/task/*/status", GLOB_NOSORT, NULL, &threads) == 0);
    for (size_t index = 0; index < threads.gl_pathc; index++) {
        FILE *status = fopen(threads.gl_pathv[index], "r");
        if (!status) continue;
        if (fgets(line, sizeof line, status) && strstr(line, "calicore-ring"))
            while (fgets(line, sizeof line, status))
                if (strstr(line, "Cpus_allowed_list:")) printf("collector %s", strchr(line, '\t') + 1);
        fclose(status);
    }
    FILE *maps = fopen("/proc/self/maps", "r");
    for (unsigned long start, end; maps && fgets(line, sizeof line, maps);)
        if (strstr(line, "[perf_event]") && sscanf(line, "%lx-%lx", &start, &end) == 2)
            printf("locked %lu\n", end - start);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (busy[cpu]) printf("busy %d\n", cpu);
}

int main(int count, char **words) {
    CHECK(count == 4 && getuid() != 0);
    long threads = atoi(words[1]), bytes = threads * 3 * FAULTS * PAGE;
    is_bound = strcmp(words[2], "bound") == 0;
    takes_turns = strcmp(words[3], "faults") != 0;
    first_cpu = threads * atoi(getenv("PMI_RANK"));
    void *memory = mmap(NULL, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED && pthread_barrier_init(&gate, NULL, threads) == 0);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    pages = memory;

    signal(SIGUSR1, ring);
    cali_init();
    pthread_t team[threads];
    for (long index = 1; index < threads; index++) team[index] = spawn(work, (void *)index);
    work(0);
    tell_of_the_process();
    pthread_barrier_wait(&gate);
    for (long index = 1; index < threads; index++) pthread_join(team[index], NULL);
}
