/* Prints the nanoseconds of a begin/end pair and of two clock_gettime calls, the peak KiB, and the number of pairs.
 * Rounds of the two alternate. Each time is the median of a thread's rounds, in CPU time, on the median thread.
 * It uses only Caliper's C API, so it builds against both. Every timed region's name starts with "Calc". */

#include "rounds.h"

#include <caliper/cali.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { SIBLINGS = 1000, LEVELS = 100, THREADS = 16, NAME_BYTES = 24 };

#define SHORT_NAME "CalcForceForNodes"
#define TWENTY "_of_a_template_class"
#define LONG_NAME "CalcForceForNodes_in" TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY TWENTY

#define TEN(a) a "0", a "1", a "2", a "3", a "4", a "5", a "6", a "7", a "8", a "9"
#define HUNDRED(a) \
    TEN(a "0"), TEN(a "1"), TEN(a "2"), TEN(a "3"), TEN(a "4"), TEN(a "5"), TEN(a "6"), TEN(a "7"), TEN(a "8"), TEN(a "9")
#define PART(digit) HUNDRED("CalcForceForPart" #digit)

static const char literals[SIBLINGS][NAME_BYTES] = {PART(0), PART(1), PART(2), PART(3), PART(4),
                                                    PART(5), PART(6), PART(7), PART(8), PART(9)};
static char buffers[SIBLINGS][NAME_BYTES];
static char short_buffer[] = SHORT_NAME, long_buffer[] = LONG_NAME;

static inline void named(const char *name, long pairs) {
    for (long pair = 0; pair < pairs; pair++) {
        CALI_MARK_BEGIN(name);
        CALI_MARK_END(name);
    }
}

static void literal(long pairs) { named(SHORT_NAME, pairs); }
static void buffer(long pairs) { named(short_buffer, pairs); }
static void long_literal(long pairs) { named(LONG_NAME, pairs); }
static void long_in_buffer(long pairs) { named(long_buffer, pairs); }

static void iterations(long pairs) {
    CALI_MARK_LOOP_BEGIN(steps, "CalcSteps");
    for (long pair = 0; pair < pairs; pair++) {
        CALI_MARK_ITERATION_BEGIN(steps, (int)pair);
        CALI_MARK_ITERATION_END(steps);
    }
    CALI_MARK_LOOP_END(steps);
}

static inline void each_of(const char *names, long pairs) {
    for (long left = pairs; left > 0; left -= SIBLINGS)
        for (int sibling = 0; sibling < SIBLINGS && sibling < left; sibling++)
            named(names + sibling * NAME_BYTES, 1);
}

static void siblings(long pairs) { each_of((const char *)literals, pairs); }
static void siblings_in_buffers(long pairs) { each_of((const char *)buffers, pairs); }

/* As a program does that formats each name. The copy is in the figure. */
static void siblings_in_one_buffer(long pairs) {
    char name[NAME_BYTES];
    for (long left = pairs; left > 0; left -= SIBLINGS)
        for (int sibling = 0; sibling < SIBLINGS && sibling < left; sibling++)
            named(memcpy(name, literals[sibling], NAME_BYTES), 1);
}

static void deep(long pairs) {
    for (long left = pairs; left > 0; left -= LEVELS) {
        int levels = left < LEVELS ? (int)left : LEVELS;
        for (int level = 0; level < levels; level++)
            CALI_MARK_BEGIN(SHORT_NAME);
        for (int level = 0; level < levels; level++)
            CALI_MARK_END(SHORT_NAME);
    }
}

static const struct shape {
    const char *name;
    void (*annotate)(long pairs);
    int threads;
} SHAPES[] = {
    {"literal", literal, 1},       {"buffer", buffer, 1},
    {"iterations", iterations, 1}, {"siblings", siblings, 1},
    {"deep", deep, 1},             {"siblings-one-buffer", siblings_in_one_buffer, 1},
    {"long", long_literal, 1},     {"long-buffer", long_in_buffer, 1},
    {"threads", literal, THREADS}, {"siblings-buffers", siblings_in_buffers, 1},
};
enum { SHAPE_COUNT = sizeof SHAPES / sizeof *SHAPES };

struct job {
    const struct shape *shape;
    long pairs;
    double pair_ns, clocks_ns;
    pthread_t thread;
};

static void *measure(void *argument) {
    struct job *job = argument;
    double pairs[ROUNDS], clocks[ROUNDS];
    CALI_MARK_FUNCTION_BEGIN;
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        job->shape->annotate(job->pairs);
        double middle = cpu_ns();
        for (long pair = job->pairs; pair > 0; pair--) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC, &now);
            clock_gettime(CLOCK_MONOTONIC, &now);
        }
        pairs[round] = (middle - start) / job->pairs;
        clocks[round] = (cpu_ns() - middle) / job->pairs;
    }
    CALI_MARK_FUNCTION_END;
    job->pair_ns = median(pairs);
    job->clocks_ns = median(clocks);
    return NULL;
}

static int by_ratio(const void *a, const void *b) {
    const struct job *first = a, *second = b;
    double ratios[] = {first->pair_ns / first->clocks_ns, second->pair_ns / second->clocks_ns};
    return ascending(&ratios[0], &ratios[1]);
}

static int usage(void) {
    fputs("usage: pair SHAPE PAIRS, for each round and thread\nshapes:", stderr);
    for (int index = 0; index < SHAPE_COUNT; index++)
        fprintf(stderr, " %s", SHAPES[index].name);
    fputs("\n", stderr);
    return 2;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return usage();
    const struct shape *shape = SHAPES;
    while (shape < SHAPES + SHAPE_COUNT && strcmp(shape->name, argv[1]) != 0)
        shape++;
    char *rest;
    long pairs = strtol(argv[2], &rest, 10);
    if (shape == SHAPES + SHAPE_COUNT || *rest != '\0' || pairs < 1 || pairs > 1000000000)
        return usage();
    memcpy(buffers, literals, sizeof buffers);

    cali_init();
    struct job jobs[THREADS];
    for (int index = 0; index < shape->threads; index++) {
        jobs[index] = (struct job){.shape = shape, .pairs = pairs};
        int error = index == 0 ? 0 : pthread_create(&jobs[index].thread, NULL, measure, &jobs[index]);
        if (error != 0) {
            fprintf(stderr, "pair: cannot start a thread: %s\n", strerror(error));
            return 1;
        }
    }
    measure(&jobs[0]);
    for (int index = 1; index < shape->threads; index++)
        pthread_join(jobs[index].thread, NULL);

    qsort(jobs, shape->threads, sizeof *jobs, by_ratio);
    const struct job *middle = &jobs[shape->threads / 2];
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    printf("%f %f %ld %ld\n", middle->pair_ns, middle->clocks_ns, used.ru_maxrss, pairs * ROUNDS * shape->threads);
    return 0;
}
