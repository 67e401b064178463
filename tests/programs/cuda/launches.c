/* Gives the stand-in GPU work of known length. The argument names the scene. */

#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

#include "stand_in.h"

#define MS 1000000ULL
#define IN(name, ...) (cali_begin_region(name), __VA_ARGS__, cali_end_region(name))

/* axpy<double>(int, double*) */
static const char AXPY[] = "_Z4axpyIdEviPT_";

static void *launch_many(void *name) {
    cali_begin_region(name);
    for (int step = 0; step < 1500; step++) {
        gpu_launch("tiny", 1000 * strlen(name));
        if (step % 100 == 0) gpu_synchronize(0);
    }
    cali_end_region(name);
    return NULL;
}

/* Nothing is waited for in the region that launched it. */
static void solve(void) {
    cali_begin_region("main");
    IN("upload", gpu_copy("HtoD", 8000000, 3 * MS), gpu_fill(4096, 50 * MS), gpu_create_stream());
    cali_begin_region("solve");
    for (int step = 0; step < 4; step++) IN("step", gpu_launch(AXPY, 10 * MS), gpu_launch("norm", 1 * MS));
    IN("graph", gpu_launch_graph("node", 100, MS / 5));
    IN("library", gpu_launch_by_driver("gemm", 7 * MS));
    cali_end_region("solve");
    IN("download", gpu_copy("DtoH", 2000000, 2 * MS), gpu_copy("PtoP", 500, 4 * MS));
    IN("wait", gpu_synchronize(20 * MS));
    cali_end_region("main");
}

static void threads(void) {
    char *names[] = {"a", "bb", "ccc", "dddd"};
    pthread_t team[4];
    for (int index = 0; index < 4; index++) pthread_create(&team[index], NULL, launch_many, names[index]);
    for (int index = 0; index < 4; index++) pthread_join(team[index], NULL);
    gpu_synchronize(0);
}

static void launch_at_exit(void) { gpu_launch("late", MS); }

static void losses(void) {
    atexit(launch_at_exit);
    IN("reset", gpu_launch("norm", 2 * MS), gpu_synchronize(0), gpu_reset());
    IN("mixed", gpu_launch("norm", 5 * MS), gpu_launch("norm", FOREVER), gpu_stray("stray", 9 * MS), gpu_drop(42));
    gpu_synchronize(0);
    IN("unfinished", gpu_launch("norm", 6 * MS));
}

static void forks(void) {
    IN("parent", gpu_launch("norm", 2 * MS), gpu_synchronize(0));
    if (fork() == 0) {
        IN("child", gpu_launch("norm", 3 * MS), gpu_synchronize(0));
        exit(0);
    }
    int status;
    if (wait(&status) < 0 || status != 0) exit(1);
    IN("parent", gpu_launch("norm", 4 * MS), gpu_synchronize(0));
}

static void manage(void) {
    cali_ConfigManager manager;
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, "cuda-activity-profile(output=managed)");
    IN("before", gpu_launch("norm", 1 * MS));
    cali_ConfigManager_start(&manager);
    IN("first", gpu_launch("norm", 2 * MS));
    cali_ConfigManager_stop(&manager);
    IN("between", gpu_launch("norm", 4 * MS), gpu_synchronize(0));
    cali_ConfigManager_flush(&manager);
    rename("managed.cali", "first.cali");
    cali_ConfigManager_start(&manager);
    IN("second", gpu_launch("norm", 8 * MS), gpu_synchronize(0));
    cali_ConfigManager_flush(&manager);
}

/* The first launches fill a buffer. The reset waits until it has been read. */
static void crash(void) {
    IN("delivered", gpu_launch_graph("node", 2000, 1000), gpu_synchronize(0), gpu_reset());
    IN("pending", gpu_launch("norm", MS), gpu_launch("norm", MS), gpu_synchronize(0));
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    abort();
}

static void fail(void) {
    IN("before", gpu_launch("norm", MS), gpu_synchronize(0), gpu_reset());
    gpu_fail();
}

static void idle(void) { IN("setup", gpu_create_stream()); }

static void bare(void) { gpu_launch("norm", 5 * MS), gpu_launch_by_driver("gemm", 2 * MS), gpu_synchronize(0); }

static void outside(void) {
    cali_init();
    gpu_launch("norm", 5 * MS);
    IN("main", gpu_launch("norm", 1 * MS));
    gpu_copy("HtoD", 1000, 2 * MS), gpu_drop(3), gpu_synchronize(0);
}

static void series(void) {
    CALI_MARK_LOOP_BEGIN(loop, "steps");
    for (int step = 0; step < 4; step++) {
        CALI_MARK_ITERATION_BEGIN(loop, step);
        IN("step", gpu_launch("norm", (step + 1) * MS), gpu_synchronize(0));
        CALI_MARK_ITERATION_END(loop);
    }
    CALI_MARK_LOOP_END(loop);
}

#ifdef WITH_MPI
static void ranks(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    gpu_launch_by_driver("gemm", (1 + 4 * rank) * MS);
    IN("main", IN("step", gpu_launch(AXPY, (10 + 20 * rank) * MS)), gpu_copy("HtoD", 1000000 << rank, 2 * MS),
       gpu_drop(5 * rank), gpu_synchronize((1 + 9 * rank) * MS));
    MPI_Finalize();
}
#endif

int main(int argc, char **argv) {
#define SCENE(name) if (argc == 2 && strcmp(argv[1], #name) == 0) name()
    errno = EDOM;
    SCENE(solve);
    if (errno != EDOM) return 1;
    SCENE(threads);
    SCENE(losses);
    SCENE(forks);
    SCENE(manage);
    SCENE(crash);
    SCENE(fail);
    SCENE(idle);
    SCENE(bare);
    SCENE(outside);
    SCENE(series);
#ifdef WITH_MPI
    SCENE(ranks);
#endif
    puts("done");
}
