/* Annotations as programs write them, and as they should not. usage: annotated CASE */

#include "work.h"

#include <caliper/cali.h>
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>

static const double SECONDS = 0.1;
static pthread_barrier_t barrier;
static atomic_int stop;

static void busy_in(const char *name, double seconds) {
    CALI_MARK_BEGIN(name);
    burn(seconds);
    CALI_MARK_END(name);
}

static void macros(void) {
    CALI_MARK_FUNCTION_BEGIN;
    CALI_MARK_PHASE_BEGIN("setup");
    CALI_MARK_LOOP_BEGIN(steps, "steps");
    for (int step = 0; step < 2; step++) {
        CALI_MARK_ITERATION_BEGIN(steps, step);
        CALI_MARK_COMM_REGION_BEGIN("halo");
        CALI_WRAP_STATEMENT("pack", burn(SECONDS));
        CALI_MARK_COMM_REGION_END("halo");
        CALI_MARK_ITERATION_END(steps);
    }
    CALI_MARK_LOOP_END(steps);
    CALI_MARK_PHASE_END("setup");
    CALI_MARK_FUNCTION_END;
}

/* One buffer holds every name, and ends where readable memory ends. */
static void names(void) {
    static const char *const NAMES[] = {"a rather long name", "a,b=c\\d", "a", "Größe 速度", "line\nbreak\033[2J", "caf\xe9", "b"};
    char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(pages + 4096, 4096, PROT_NONE) == 0);
    for (int round = 0; round < 2; round++)
        for (size_t index = 0; index < sizeof NAMES / sizeof *NAMES; index++) {
            size_t bytes = round ? strlen(NAMES[index]) + 1 : 32;
            busy_in(strcpy(pages + 4096 - bytes, NAMES[index]), SECONDS / 2);
        }
    errno = EDOM;
    cali_begin_region(NULL);
    cali_end_region(NULL);
    CHECK(errno == EDOM);
}

static void *together(void *name) {
    pthread_barrier_wait(&barrier);
    errno = EDOM;
    CALI_MARK_BEGIN(name);
    CHECK(errno == EDOM);
    burn(2 * SECONDS);
    CALI_MARK_END(name);
    return NULL;
}

static void *plain(void *unused) {
    burn(2 * SECONDS);
    return unused;
}

/* Four workers make the first call at once. Then the main thread, which is older than the sampler, starts more. */
static void first_call(void) {
    pthread_barrier_init(&barrier, NULL, 4);
    pthread_t threads[] = {spawn(together, "a"), spawn(together, "b"), spawn(together, "c"), spawn(together, "d")};
    for (int index = 0; index < 4; index++)
        pthread_join(threads[index], NULL);
    pthread_barrier_init(&barrier, NULL, 1);
    pthread_join(spawn(together, "late"), NULL);
    pthread_join(spawn(plain, NULL), NULL);
    busy_in("main", 2 * SECONDS);
}

static void *idle(void *unused) {
    while (!stop)
        usleep(10000);
    return unused;
}

static void waits(void) {
    CALI_MARK_BEGIN("all");
    pthread_t sleeper = spawn(idle, NULL);
    double start = seconds_on(CLOCK_MONOTONIC);
    CALI_WRAP_STATEMENT("nap", usleep(300000));
    printf("slept %f\n", seconds_on(CLOCK_MONOTONIC) - start);
    /* More busy threads than cores, so that this one is preempted. */
    pthread_t rivals[] = {spawn(plain, NULL), spawn(plain, NULL), spawn(plain, NULL)};
    busy_in("compute", 3 * SECONDS);
    stop = 1;
    for (int index = 0; index < 3; index++)
        pthread_join(rivals[index], NULL);
    pthread_join(sleeper, NULL);
    CALI_MARK_END("all");
}

/* The first write to a fresh base page faults once. */
static void faults(void) {
    enum { PAGES = 512 };
    volatile char *pages = mmap(NULL, PAGES * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, PAGES * 4096, MADV_NOHUGEPAGE);
    for (int round = 0; round < 2; round++) {
        CALI_MARK_BEGIN(round ? "retouch" : "touch");
        for (int page = 0; page < PAGES; page++)
            pages[page * 4096] = 1;
        CALI_MARK_END(round ? "retouch" : "touch");
    }
}

static void mistakes(void) {
    CALI_MARK_BEGIN("outer");
    for (int round = 0; round < 3; round++)
        CALI_MARK_END("never begun");
    busy_in("inner", SECONDS);
    cali_config_set("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "process");
}

static void *annotate_until_stopped(void *unused) {
    char name[32];
    for (int round = 0; !stop; round++) {
        snprintf(name, sizeof name, "%d", round % 5000);
        CALI_MARK_BEGIN(name);
        CALI_MARK_END(name);
    }
    return unused;
}

/* Forks while another thread is inside the library. */
static void forks(void) {
    CALI_MARK_BEGIN("outer");
    pthread_t worker = spawn(annotate_until_stopped, NULL);
    for (int round = 0; round <= 50; round++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            busy_in("child", round == 50 ? 2 * SECONDS : 0);
            exit(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
        if (round == 50)
            printf("child %d\n", child);
    }
    stop = 1;
    pthread_join(worker, NULL);
    CALI_MARK_END("outer");
}

static void *small(void *unused) {
    busy_in("small", SECONDS);
    exit(unused != NULL);
}

static void on_the_smallest_stack(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    CHECK(pthread_attr_init(&attributes) == 0 && pthread_attr_setstacksize(&attributes, 24 * 1024) == 0);
    CHECK(pthread_create(&thread, &attributes, small, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

static void *doomed(void *unused) {
    pthread_cancel(pthread_self());
    CALI_MARK_BEGIN("doomed");
    CALI_MARK_END("misspelt");
    stop = 1;
    pthread_testcancel();
    return unused;
}

static void cancelled(void) {
    void *result;
    CHECK(pthread_join(spawn(doomed, NULL), &result) == 0 && result == PTHREAD_CANCELED && stop);
}

static void clean_up(void) { busy_in("clean-up", SECONDS); }

int main(int argc, char **argv) {
    CHECK(argc >= 2 && !cali_is_initialized());
    const char *name = argv[1];
    for (int index = 2; index + 1 < argc; index += 2)
        cali_config_set(argv[index], argv[index + 1]);
    if (!strcmp(name, "macros")) macros();
    if (!strcmp(name, "names")) names();
    if (!strcmp(name, "first-call")) first_call();
    if (!strcmp(name, "waits")) waits();
    if (!strcmp(name, "faults")) faults();
    if (!strcmp(name, "mistakes")) mistakes();
    if (!strcmp(name, "forks")) forks();
    if (!strcmp(name, "small-stack")) on_the_smallest_stack();
    if (!strcmp(name, "cancelled")) cancelled();
    if (!strcmp(name, "clean-up")) atexit(clean_up), cali_init();
    if (!strcmp(name, "closes-stderr")) macros(), fclose(stderr);
    if (!strcmp(name, "init")) cali_init(), burn(SECONDS);
    if (!strcmp(name, "worker")) {
        CALI_WRAP_STATEMENT("parallel", pthread_join(spawn(plain, NULL), NULL));
    }
    CHECK(cali_is_initialized());
    return 0;
}
