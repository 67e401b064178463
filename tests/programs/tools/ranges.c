/* Regions for other tools. The argument picks a part. It fails if an annotation changes errno. */
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEEPING_ERRNO(call) (errno = EDOM, call, errno == EDOM ? (void)0 : abort())
#define BEGIN(name) KEEPING_ERRNO(cali_begin_region(name))
#define END(name) KEEPING_ERRNO(cali_end_region(name))

static pthread_barrier_t barrier;

static void visit(const char *name) { BEGIN(name), END(name); }

static void on_threads(int count, void *(*work)(void *)) {
    pthread_t threads[count];
    for (int i = 0; i < count; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void *work(void *result) {
    BEGIN("worker");
    pthread_barrier_wait(&barrier);
    for (int i = 0; i < 10; i++) visit("task");
    END("worker");
    return result;
}

/* The request waits until the thread's own cancellation point, which leaves a region open. */
static void *be_cancelled(void *result) {
    pthread_cancel(pthread_self());
    BEGIN("cancelled");
    visit("still");
    pthread_testcancel();
    return result;
}

static void nested(void) {
    char name[8];
    BEGIN("main");
    cali_begin_phase("solve");
    for (int i = 0; i < 3; i++) {
        snprintf(name, sizeof name, "step%d", i % 2);
        BEGIN(name), visit("io"), END(name);
    }
    cali_end_phase("solve");
    pthread_barrier_init(&barrier, NULL, 48);
    on_threads(48, work);
    on_threads(1, be_cancelled);
    if (fork() == 0) {
        visit("child");
        END("main");
        _exit(0);
    }
    wait(NULL);
    /* Left open, like main. */
    BEGIN("last");
}

static void values(void) {
    cali_id_t mode = cali_create_attribute("mode", CALI_TYPE_STRING, CALI_ATTR_DEFAULT);
    cali_id_t step = cali_create_attribute("step", CALI_TYPE_INT, CALI_ATTR_ASVALUE);
    BEGIN("main");
    cali_begin_string(mode, "a");
    cali_begin_int(step, 7);
    cali_begin_int(step, 8);
    cali_begin_string(mode, "b");
    END("main");
    cali_set_string(mode, "c");
    cali_end(mode), cali_end(mode), cali_end(step);
    cali_set_string(mode, "unseen");
    cali_end(mode);
}

static void *outlast_the_stop(void *result) {
    BEGIN("worker");
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    visit("stopped");
    END("worker");
    return result;
}

static void late(const char *config) {
    cali_ConfigManager manager;
    pthread_t worker;
    cali_ConfigManager_new(&manager);
    cali_ConfigManager_add(&manager, config);
    BEGIN("same");
    KEEPING_ERRNO(cali_ConfigManager_start(&manager));
    visit("same");
    END("same");
    BEGIN("first");
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_create(&worker, NULL, outlast_the_stop, NULL);
    pthread_barrier_wait(&barrier);
    cali_ConfigManager_stop(&manager);
    pthread_barrier_wait(&barrier);
    pthread_join(worker, NULL);
    visit("stopped");
    cali_ConfigManager_start(&manager);
    BEGIN("second");
    cali_ConfigManager_flush(&manager);
    visit("flushed");
    cali_ConfigManager_delete(&manager);
    END("second");
    END("first");
}

static void *end_handed(void *result) {
    visit("inner");
    END("handed");
    return result;
}

static void handed(void) {
    BEGIN("handed");
    on_threads(1, end_handed);
    visit("after");
    BEGIN("last");
}

int main(int count, char **words) {
    if (count > 2) late(words[2]);
    else if (!strcmp(words[1], "nested")) nested();
    else if (!strcmp(words[1], "values")) values();
    else handed();
    puts("done");
}
