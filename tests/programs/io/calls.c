/* Reads and writes in every way. Each case is a region, and prints the bytes that it read and wrote, on other
 * file systems and then on pipes. Nothing is printed until the end, and the output is the same unprofiled. */

#define _GNU_SOURCE
#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#include <wchar.h>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %m\n", __LINE__), exit(1)))

ssize_t __read_chk(int, void *, size_t, size_t);
ssize_t __pread_chk(int, void *, size_t, off_t, size_t);
ssize_t __pread64_chk(int, void *, size_t, off_t, size_t);
int __dprintf_chk(int, int, const char *, ...);

static char data[1 << 18], answers[4096];
static int null;

static void end(const char *region, long read, long written, long pipe_read, long pipe_written) {
    cali_end_region(region);
    sprintf(answers + strlen(answers), "%s %ld %ld %ld %ld\n", region, read, written, pipe_read, pipe_written);
}

static int create(const char *name) { return open(name, O_RDWR | O_CREAT | O_TRUNC, 0600); }

static struct iovec *halves(size_t bytes) {
    static struct iovec parts[2];
    parts[0] = parts[1] = (struct iovec){data, bytes / 2};
    return parts;
}

/* Each call moves another power of two, so a wrong sum names it. */
static void posix(void) {
    cali_begin_region("posix");
    int file = create("posix");
    errno = EDOM;
    long written = write(file, data, 1) + pwrite(file, data, 2, 0) + pwrite64(file, data, 4, 0);
    written += writev(file, halves(8), 2);
    written += pwritev(file, halves(16), 2, 0);
    written += pwritev64(file, halves(32), 2, 0);
    written += pwritev2(file, halves(64), 2, 0, 0);
    written += pwritev64v2(file, halves(128), 2, 0, 0);
    CHECK(written == 255 && ftruncate(file, 1 << 16) == 0 && fsync(file) == 0);
    long got = read(file, data, 1) + pread(file, data, 2, 0) + pread64(file, data, 4, 0);
    got += readv(file, halves(8), 2);
    got += preadv(file, halves(16), 2, 0);
    got += preadv64(file, halves(32), 2, 0);
    got += preadv2(file, halves(64), 2, 0, 0);
    got += preadv64v2(file, halves(128), 2, 0, 0);
    got += __read_chk(file, data, 256, 256) + __pread_chk(file, data, 512, 0, 512);
    got += __pread64_chk(file, data, 1024, 0, 1024);
    CHECK(got == 2047 && errno == EDOM && close(file) == 0);
    end("posix", 2047, 255, 0, 0);
}

static void short_and_failed(void) {
    cali_begin_region("short");
    int file = open("posix", O_RDONLY), ends[2];
    CHECK(pread(file, data, 100, (1 << 16) - 7) == 7 && pread(file, data, 100, 1 << 16) == 0);
    CHECK(write(file, data, 5) == -1 && errno == EBADF && close(file) == 0);
    CHECK(read(file, data, 5) == -1 && errno == EBADF && write(-1, data, 5) == -1 && errno == EBADF);
    CHECK(open("absent", O_RDONLY) == -1 && errno == ENOENT && pipe2(ends, O_NONBLOCK) == 0);
    long room = fcntl(ends[1], F_SETPIPE_SZ, 4096);
    CHECK(write(ends[1], data, sizeof data) == room && write(ends[1], data, 1) == -1 && errno == EAGAIN);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
    FILE *full = fopen("/dev/full", "w");
    CHECK(!full || (fputs("lost", full) >= 0 && fclose(full) == EOF && errno == ENOSPC));
    end("short", 7, 0, 0, room);
}

static void copies(void) {
    cali_begin_region("copies");
    int from = open("posix", O_RDONLY), to = create("copy"), ends[2];
    CHECK(pipe(ends) == 0 && sendfile(to, from, NULL, 1) == 1 && sendfile64(to, from, NULL, 2) == 2);
    CHECK(splice(from, NULL, ends[1], NULL, 4, 0) == 4);
    long copied = copy_file_range(from, NULL, to, NULL, 8, 0) == 8 ? 8 : 0;
    CHECK(close(from) + close(to) + close(ends[0]) + close(ends[1]) == 0);
    end("copies", 7 + copied, 3 + copied, 0, 4);
}

static void streams(void) {
    cali_begin_region("buffered");
    FILE *file = fopen("text", "w");
    CHECK(fprintf(file, "%d %s\n", 1234, "word") == 10 && fputs("line\n", file) >= 0);
    end("buffered", 0, 0, 0, 0);

    cali_begin_region("flushed");
    for (int count = 0; count < 10000; ++count)
        putc_unlocked('x', file);
    CHECK(fwrite(data, 10, 10000, file) == 10000 && fclose(file) == 0);
    CHECK(dprintf(null, "%d %.1f", 7, 0.5) == 5 && __dprintf_chk(null, 1, "%s", "abc") == 3);
    end("flushed", 0, 110015 + 8, 0, 0);

    cali_begin_region("scanned");
    int number, count = 0;
    file = fopen("text", "r");
    CHECK(fscanf(file, "%d word ", &number) == 1 && number == 1234 && fgets(data, 100, file));
    CHECK(fread(data, 1, 100000, file) == 100000);
    while (getc_unlocked(file) != EOF)
        ++count;
    CHECK(count == 10000 && fclose(file) == 0);
    end("scanned", 110015, 0, 0, 0);

    cali_begin_region("wide");
    file = fopen("wide", "w");
    CHECK(fwprintf(file, L"%d wide", 42) == 7 && freopen("wide", "r", file) && fgetwc(file) == L'4');
    CHECK(fclose(file) == 0 && (file = fmemopen(data, 100, "w")) && fputs("memory", file) >= 0);
    errno = EDOM;
    CHECK(fclose(file) == 0 && errno == EDOM);
    end("wide", 7, 7, 0, 0);

    cali_begin_region("popen");
    file = popen("echo piped", "r");
    CHECK(fgets(data, 100, file) && pclose(file) == 0);
    end("popen", 0, 0, 6, 0);
}

/* One number is a pipe and a file in turn. Neither comes from `open`, so only its end can tell. */
static void reused(void) {
    cali_begin_region("reused");
    int ends[2];
    CHECK(pipe(ends) == 0);
    int number = dup(null);
    CHECK(write(number, data, 1) == 1 && close(number) == 0);
    CHECK(dup(ends[1]) == number && write(number, data, 1) == 1);
    CHECK(dup2(null, number) == number && write(number, data, 2) == 2);
    CHECK(dup3(ends[1], number, 0) == number && write(number, data, 2) == 2);
    FILE *stream = fdopen(number, "w");
    CHECK(fputs("four", stream) >= 0 && fclose(stream) == 0);
    CHECK(dup(null) == number && write(number, data, 4) == 4);
    int (*close_all)(unsigned, unsigned, int) = NULL;
#if __GLIBC_PREREQ(2, 34)
    close_all = close_range;
#endif
    CHECK((close_all && close_all(number, number, 0) == 0) || close(number) == 0);
    CHECK(dup(ends[1]) == number && write(number, data, 8) == 8);
    stream = freopen("/dev/null", "w", fdopen(number, "w"));
    CHECK(fileno(stream) == number && write(number, data, 8) == 8 && fclose(stream) == 0);
    CHECK(dup(ends[1]) == number && write(number, data, 16) == 16 && syscall(SYS_close, number) == 0);
    CHECK(open("/dev/null", O_WRONLY) == number && write(number, data, 16) == 16);
    CHECK(close(number) + close(ends[0]) + close(ends[1]) == 0);
    end("reused", 0, 31, 0, 31);
}

static void messages(void) {
    cali_begin_region("messages");
    int ends[2], event = eventfd(0, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(write(ends[0], data, 9) == 9 && read(ends[1], data, 9) == 9 && write(event, &(long){1}, 8) == 8);
    CHECK(close(event) + close(ends[0]) + close(ends[1]) == 0);
    end("messages", 0, 0, 0, 0);
}

/* Only this program's run path leads to the first, and the second lacks the compiler's start files. */
static void plugins(void) {
    const char *names[] = {"libplugin.so", "$ORIGIN/plugins/libbare.so", "./plugins/libbare.so"};
    cali_begin_region("plugins");
    for (int index = 0; index < 3; ++index) {
        void *plugin = dlopen(names[index], RTLD_LAZY);
        CHECK(plugin && ((int (*)(int))dlsym(plugin, "plugin_write"))(null) == 110 && dlclose(plugin) == 0);
    }
    CHECK(!dlopen("libabsent.so", RTLD_NOW) && strstr(dlerror(), "libabsent.so"));
    CHECK(dlsym(RTLD_NEXT, "cali_begin_region"));
    end("plugins", 0, 1 + 3 * 110, 0, 0);
}

static void *writes_much(void *region) {
    if (region)
        cali_begin_region(region);
    for (int count = 0; count < 200; ++count)
        CHECK(write(null, data, 3) == 3);
    if (region)
        cali_end_region(region);
    return NULL;
}

static void *reads_for_ever(void *from) {
    CHECK(read(*(int *)from, data, 1) == 1 && !"cancelled");
    return NULL;
}

static void threads(void) {
    pthread_t all[7];
    int ends[2];
    void *result;
    cali_begin_region("threads");
    CHECK(pipe(ends) == 0 && pthread_create(&all[6], NULL, reads_for_ever, ends) == 0);
    for (int index = 0; index < 6; ++index)
        CHECK(pthread_create(&all[index], NULL, writes_much, index < 4 ? "threads" : NULL) == 0);
    for (int index = 0; index < 6; ++index)
        pthread_join(all[index], NULL);
    CHECK(pthread_cancel(all[6]) == 0 && pthread_join(all[6], &result) == 0 && result == PTHREAD_CANCELED);
    CHECK(close(ends[0]) + close(ends[1]) == 0);
    end("threads", 0, 4 * 600, 0, 0);
    strcat(answers, " 0 1200 0 0\n");
}

static volatile sig_atomic_t alarms;

static void on_alarm(int signal) {
    if (alarms < 100)
        alarms += write(null, &signal, 1);
}

/* Many of the handler's writes interrupt the counting of a read. */
static void signals(void) {
    int zero = open("/dev/zero", O_RDONLY);
    long reads = 0;
    cali_begin_region("signals");
    signal(SIGALRM, on_alarm);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    while (alarms < 100)
        reads += read(zero, data, 1);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL);
    reads += read(zero, data, 1);
    cali_end_region("signals");
    printf("reads %ld\n", reads);
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e9 + now.tv_nsec;
}

struct slow {
    int ends[2];
    double ns;
};

static void *writes_slowly(void *argument) {
    struct slow *slow = argument;
    cali_begin_region("slow");
    double start = now_ns();
    CHECK(write(slow->ends[1], data, sizeof data) == sizeof data);
    slow->ns = now_ns() - start;
    cali_end_region("slow");
    return NULL;
}

/* Two threads are held inside their writes for 20 ms or more. */
static void held(void) {
    struct slow slow[2];
    pthread_t all[2];
    for (int index = 0; index < 2; ++index) {
        CHECK(pipe(slow[index].ends) == 0 && pthread_create(&all[index], NULL, writes_slowly, &slow[index]) == 0);
        CHECK(poll(&(struct pollfd){slow[index].ends[0], POLLIN, 0}, 1, -1) == 1);
    }
    for (double start = now_ns(); now_ns() - start < 20e6;) {
    }
    for (int index = 0; index < 2; ++index) {
        static char sink[sizeof data];
        for (long left = sizeof sink; left > 0;)
            left -= read(slow[index].ends[0], sink, left);
        pthread_join(all[index], NULL);
    }
    printf("ns %.0f\n", slow[0].ns + slow[1].ns);
}

static void managed(void) {
    cali_ConfigManager first, second;
    cali_ConfigManager_new(&first);
    cali_ConfigManager_new(&second);
    cali_ConfigManager_add(&first, "runtime-profile(output=first,io.bytes)");
    cali_ConfigManager_add(&second, "event-trace(output=second.cali,trace.io),event-trace(output=plain.cali)");
    int ends[2], number = dup(null);
    CHECK(pipe(ends) == 0 && write(number, data, 1) == 1);
    cali_ConfigManager_start(&first);
    CHECK(write(number, data, 2) == 2);
    cali_ConfigManager_stop(&first);
    CHECK(write(number, data, 4) == 4 && dup2(ends[1], number) == number);
    cali_ConfigManager_start(&second);
    cali_begin_region("main");
    CHECK(write(number, data, 8) == 8);
    cali_ConfigManager_start(&first);
    CHECK(write(number, data, 16) == 16);
    cali_end_region("main");
    cali_ConfigManager_flush(&first);
    cali_ConfigManager_flush(&second);
}

static void loop(void) {
    CALI_MARK_LOOP_BEGIN(steps, "steps");
    for (int step = 0; step < 4; ++step) {
        CALI_MARK_ITERATION_BEGIN(steps, step);
        CHECK(write(null, data, 1 << step) == 1 << step);
        CALI_MARK_ITERATION_END(steps);
    }
    CALI_MARK_LOOP_END(steps);
}

/* A child of vfork changes its own descriptors, in its parent's memory. */
static void children(void) {
    cali_begin_region("children");
    static int ends[2], number;
    CHECK(pipe(ends) == 0 && (number = dup(null)) > 0);
    if (vfork() == 0)
        _exit(dup2(ends[1], number) != number || write(number, data, 0));
    CHECK(wait(NULL) > 0);
    if (fork() == 0)
        _exit(write(number, data, 100) != 100);
    int status;
    CHECK(wait(&status) > 0 && status == 0 && write(number, data, 5) == 5);
    end("children", 0, 5, 0, 0);
}

int main(int count, char **arguments) {
    null = open("/dev/null", O_WRONLY);
    if (count > 1) {
        const char *name = arguments[1];
        (!strcmp(name, "signals") ? signals : !strcmp(name, "held") ? held : !strcmp(name, "loop") ? loop : managed)();
        return 0;
    }
    void (*cases[])(void) = {posix, short_and_failed, copies, streams, reused, messages, plugins, threads, children};
    for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index)
        cases[index]();
    return syscall(SYS_write, 1, answers, strlen(answers)) < 0;
}
