/* An unannotated program that checks that it behaves as it does unprofiled. usage: host CASE */

#include "work.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>

static atomic_int ticks, stop;

static void *work_until_stopped(void *unused) {
    while (!stop)
        burn(0.001);
    return unused;
}

static void sleeps(void) {
    pthread_t worker = spawn(work_until_stopped, NULL);
    int interrupted = 0, epoll = epoll_create1(0);
    for (int round = 0; round < 150; round++) {
        struct epoll_event event;
        burn(0.002);
        interrupted += nanosleep(&(struct timespec){0, 500000}, NULL) != 0;
        interrupted += poll(NULL, 0, 1) != 0;
        interrupted += select(0, NULL, NULL, NULL, &(struct timeval){0, 500}) != 0;
        interrupted += epoll_wait(epoll, &event, 1, 1) != 0;
    }
    stop = 1;
    pthread_join(worker, NULL);
    printf("interrupted %d\n", interrupted);
}

static void tick(int signal) { ticks += signal == SIGPROF; }

/* The timer counts the process's CPU time in ticks of the kernel, and so does this clock. */
static void own_timer(void) {
    const clockid_t profiling_clock = ~0u << 3;
    signal(SIGPROF, tick);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    for (double end = seconds_on(profiling_clock) + 1.0; seconds_on(profiling_clock) < end;)
        burn(0.001);
    printf("ticks %d\n", ticks);
}

FRAME static void in_parent(void) { burn(0.2); }
FRAME static void in_child(void) { burn(0.2); }

static void children(void) {
    int status;
    CHECK(wait(&status) == -1 && errno == ECHILD);
    in_parent();
    pid_t child = fork();
    if (child == 0) {
        in_child();
        exit(7);
    }
    CHECK(wait(&status) == child && WIFEXITED(status) && WEXITSTATUS(status) == 7);
    status = system("exit 3");
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    status = system("kill -TERM $$");
    CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    char line[16];
    FILE *pipe = popen("echo hello | cat", "r");
    CHECK(fgets(line, sizeof line, pipe) && !strcmp(line, "hello\n") && pclose(pipe) == 0);
    CHECK(wait(&status) == -1 && errno == ECHILD);
    printf("child %d\n", child);
}

/* What a program can see of its own state. */
static void state(int errno_at_start) {
    cpu_set_t cpus;
    sigset_t mask;
    burn(0.1);
    sched_getaffinity(0, sizeof cpus, &cpus);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    printf("errno %d cpus %d descriptors", errno_at_start, CPU_COUNT(&cpus));
    for (int descriptor = 0; descriptor < 190; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf(" %d", descriptor);
    printf(" signals");
    for (int signal = 1; signal <= SIGRTMAX; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action) == 0 && (action.sa_handler != SIG_DFL || sigismember(&mask, signal)))
            printf(" %d", signal);
    }
    printf("\n");
}

static void closes_everything(void) {
    burn(0.2);
    for (int descriptor = 3; descriptor < 4096; descriptor++)
        close(descriptor);
    CHECK(chdir("/") == 0);
    burn(0.2);
}

static void reuses_stderr(void) {
    close(2);
    CHECK(open("data", O_WRONLY | O_CREAT, 0644) == 2 && write(2, "results", 7) == 7);
    burn(0.1);
}

static void becomes_a_daemon(void) {
    int status;
    if (fork() == 0) {
        close(0), close(1), close(2);
        CHECK(open("/dev/null", O_RDONLY) == 0 && dup(0) == 1);
        reuses_stderr();
        exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
}

static void leave(int signal) { exit(signal == SIGALRM ? 0 : 1); }

/* The signal nearly always finds the allocator's lock held. */
static void exits_from_a_handler(void) {
    void *blocks[64] = {0};
    signal(SIGALRM, leave);
    ualarm(50000, 0);
    for (unsigned round = 0;; round++) {
        free(blocks[round % 64]);
        blocks[round % 64] = malloc(2000 + round * 37 % 9000);
    }
}

static void delegates(void) {
    if (fork() == 0)
        burn(0.3), _exit(0);
    CHECK(wait(NULL) > 0);
}

static void *short_lived(void *unused) {
    burn(0.017);
    return unused;
}

static void *last_thread(void *unused) {
    burn(0.3);
    printf("last words\n");
    return unused;
}

static void *exit_from_here(void *unused) {
    burn(0.1);
    exit(unused ? 0 : 5);
}

static void *brief(void *unused) {
    burn(0.0005);
    return unused;
}

int main(int argc, char **argv) {
    int errno_at_start = errno;
    CHECK(argc >= 2);
    const char *name = argv[1];
    if (!strcmp(name, "burn")) burn(atof(argv[2]));
    if (!strcmp(name, "sleeps")) sleeps();
    if (!strcmp(name, "own-timer")) own_timer();
    if (!strcmp(name, "children")) children();
    if (!strcmp(name, "state")) state(errno_at_start);
    if (!strcmp(name, "closes-everything")) closes_everything();
    if (!strcmp(name, "reuses-stderr")) reuses_stderr();
    if (!strcmp(name, "daemon")) becomes_a_daemon();
    if (!strcmp(name, "handler-exits")) exits_from_a_handler();
    if (!strcmp(name, "delegates")) delegates();
    if (!strcmp(name, "short-threads"))
        for (int index = 0; index < 20; index++)
            pthread_join(spawn(short_lived, NULL), NULL);
    if (!strcmp(name, "main-leaves")) spawn(last_thread, NULL), pthread_exit(NULL);
    if (!strcmp(name, "worker-exits")) spawn(work_until_stopped, NULL), pthread_join(spawn(exit_from_here, NULL), NULL);
    if (!strcmp(name, "takes-sigurg")) signal(SIGURG, tick), burn(0.5);
    if (!strcmp(name, "brief-threads"))
        for (int index = 0; index < 1000; index++)
            pthread_join(spawn(brief, NULL), NULL);
    if (!strcmp(name, "blocks-signals")) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        burn(0.3);
    }
    return 0;
}
