/* Each region has one kind of team. For each it prints its length, and the least that its threads have worked. */

#include <caliper/cali.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "truth.h"

static double worked;

static void work(double milliseconds) {
    double seconds = spin(milliseconds);
#pragma omp atomic
    worked += seconds;
}

/* Thread 0 works while the two others wait in the last barrier. */
static void uneven(void) {
    lopsided(3, 40);
}

/* The workers of the team before are idle, though the runtime still has them in its barrier. */
static void serial(void) {
    spin(60);
}

/* Tasks run in the barrier of a thread that has made none. */
static void tasks(void) {
    atomic_int done = 0;
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 0) {
        for (int task = 0; task < 4; task++) {
#pragma omp task shared(done)
            {
                work(5);
                done++;
            }
        }
        await(&done, 4);
    }
}

/* A taskgroup's own code is no waiting. */
static void grouped(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
#pragma omp taskgroup
    work(10);
}

static void nested(void) {
    omp_set_max_active_levels(2);
#pragma omp parallel num_threads(2)
    {
        CALI_MARK_BEGIN("outer");
#pragma omp parallel num_threads(2)
        {
            CALI_MARK_BEGIN("inner");
            work(2);
            CALI_MARK_END("inner");
        }
        CALI_MARK_END("outer");
    }
    omp_set_max_active_levels(1);
}

static void alone(void) {
#pragma omp parallel for if (worked < 0)
    for (int step = 0; step < 2; step++) {
        work(2);
    }
}

/* The inner teams have one thread each. */
static void library(void) {
#pragma omp parallel num_threads(2)
#pragma omp parallel for
    for (int step = 0; step < 2; step++) {
        work(2);
    }
}

/* Caliper's advice for thread scope: every thread begins the region. */
static void everywhere(void) {
#pragma omp parallel num_threads(2)
    CALI_MARK_BEGIN("all");
#pragma omp parallel num_threads(2)
    work(2);
#pragma omp parallel num_threads(2)
    CALI_MARK_END("all");
}

static void counted(void) {
    long sum = 0;
    for (int step = 0; step < 10; step++) {
        cali_set_int_byname("step", step);
#pragma omp parallel num_threads(3)
        {
#pragma omp for schedule(dynamic) reduction(+ : sum)
            for (int term = 1; term <= 100; term++) {
                sum += term;
            }
#pragma omp barrier
        }
    }
    printf("sum %ld\n", sum);
}

static void run(const char *name, void (*team)(void)) {
    double start = now();
    worked = 0;
    CALI_MARK_BEGIN(name);
    team();
    CALI_MARK_END(name);
    printf("%s.length %.9f %s.work %.9f\n", name, now() - start, name, worked);
}

int main(int count, char **words) {
    /* The runtime starts before the scope is chosen. */
    omp_get_max_threads();
    if (count > 1 && strcmp(words[1], "process") == 0) {
        cali_config_set("CALI_CALIPER_ATTRIBUTE_DEFAULT_SCOPE", "process");
    }
    CALI_MARK_BEGIN("main");
    run("uneven", uneven);
    run("serial", serial);
    run("tasks", tasks);
    run("grouped", grouped);
    run("alone", alone);
    run("library", library);
    if (count == 1) {
        run("nested", nested);
        run("everywhere", everywhere);
    }
    run("counted", counted);
    int changed = 0;
#pragma omp parallel num_threads(2) reduction(+ : changed)
    {
        errno = EDOM;
#pragma omp for nowait
        for (int step = 0; step < 2; step++) {
            changed += errno != EDOM;
        }
        changed += errno != EDOM;
    }
    printf("errno.changed %d\n", changed);
    CALI_MARK_END("main");
}
