// Allocates known amounts, each kind in a region of its own. It fails if a result or errno is not as it should be.
// usage: heap [calls | crowd | pages]

#include <caliper/cali.h>

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <new>

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), _exit(1)))

static volatile size_t too_much = size_t(1) << 60;
static thread_local void *volatile sink;
static pthread_barrier_t barrier;

// The compiler must not leave the call out.
static void *used(void *block) {
    CHECK(block);
    sink = block;
    return sink;
}

template <class Work> static void region(const char *name, Work work) {
    cali_begin_region(name);
    errno = EDOM;
    work();
    cali_end_region(name);
}

template <int COUNT> static void on_threads(void *(*work)(void *), void *argument = nullptr) {
    pthread_t threads[COUNT];
    pthread_barrier_init(&barrier, nullptr, COUNT);
    for (pthread_t &thread : threads) CHECK(!pthread_create(&thread, nullptr, work, argument));
    for (pthread_t &thread : threads) pthread_join(thread, nullptr);
}

// All threads hold 100 blocks of 100 bytes at one time.
static void *hold_together(void *name) {
    void *blocks[100];
    if (name) cali_begin_region(static_cast<char *>(name));
    pthread_barrier_wait(&barrier);
    for (void *&block : blocks) block = used(malloc(100));
    pthread_barrier_wait(&barrier);
    for (void *block : blocks) free(block);
    if (name) cali_end_region(static_cast<char *>(name));
    return nullptr;
}

static void *churn(void *) {
    cali_begin_region("churn");
    pthread_barrier_wait(&barrier);
    for (int step = 0; step < 5000; ++step) free(used(malloc(64)));
    cali_end_region("churn");
    return nullptr;
}

static void functions(void *early) {
    region("malloc", [] {
        void *blocks[] = {used(malloc(1)), used(malloc(255)), used(malloc(256)), used(malloc(3000000))};
        for (void *block : blocks) free(block);
        free(nullptr);
        CHECK(errno == EDOM);
    });
    region("calloc", [] { free(used(calloc(7, 11))); });
    region("failed", [] {
        void *block = nullptr;
        CHECK(!malloc(too_much) && errno == ENOMEM && !calloc(too_much, too_much));
        CHECK(posix_memalign(&block, 64, too_much) == ENOMEM);
    });
    region("realloc", [] {
        char *block = strcpy(static_cast<char *>(used(realloc(sink = nullptr, 100))), "kept");
        void *fence = used(malloc(20));
        sink = used(realloc(block, 500000));
        CHECK(!realloc(sink, too_much) && errno == ENOMEM && !strcmp(static_cast<char *>(sink), "kept"));
        CHECK(!reallocarray(sink, too_much, too_much));
        region("held", [] {});
        free(realloc(used(reallocarray(sink, 10, 8)), 0));
        free(fence);
    });
    region("aligned", [] {
        void *block;
        CHECK(!posix_memalign(&block, 256, 10));
        void *blocks[] = {used(block), used(aligned_alloc(64, 128)), used(memalign(4096, 30)), used(valloc(40))};
        for (void *each : blocks) {
            CHECK(reinterpret_cast<size_t>(each) % 64 == 0);
            free(each);
        }
    });
    region("libc", [] {
        const char *volatile text = "eleven long";
        free(used(strdup(text)));
    });
    region("early", [early] { free(early); });
}

static void operators() {
    region("new", [] {
        const std::align_val_t wide{128};
        void *plain = used(operator new(24)), *array = used(operator new[](1000));
        void *quiet = used(operator new[](6, std::nothrow)), *aligned = used(operator new(10, wide));
        void *empty = used(operator new(0));
        operator delete(plain, 24);
        operator delete[](array);
        operator delete[](quiet);
        operator delete(aligned, wide);
        operator delete(empty);
    });
    region("throw", [] {
        try {
            used(operator new(too_much));
            CHECK(false);
        } catch (const std::bad_alloc &) {
        }
    });
    region("after throw", [] { free(used(malloc(5))); });
}

static void threads() {
    static char name[] = "workers";
    region("handed over", [] {
        for (int round = 0; round < 2; ++round)
            on_threads<1>([](void *block) -> void * { return free(block), nullptr; }, used(malloc(900)));
    });
    region("unannotated", [] { on_threads<4>(hold_together); });
    region("annotated", [] { on_threads<20>(hold_together, name); });
}

static void pages() {
    const size_t bytes = 4096 * 4096;
    region("before", [] {});
    void *area = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    region("mapped", [] {});
    memset(area, 1, bytes);
    CHECK(dup(0) == 3);
    // Whichever descriptor the profiler had is now the program's.
    int other = open("/proc/self/stat", O_RDONLY);
    for (int number = 100; number < 1100; ++number)
        if (fcntl(number, F_GETFD) >= 0 && lseek(number, 0, SEEK_CUR) == 0) dup2(other, number);
    region("touched", [] {});
    CHECK(errno == EDOM);
}

int main(int count, char **words) {
    const char *mode = count > 1 ? words[1] : "calls";
    void *early = used(malloc(5000));
    cali_init();
    if (!strcmp(mode, "pages")) {
        pages();
    } else if (!strcmp(mode, "crowd")) {
        region("crowd", [] { on_threads<48>(churn); });
    } else {
        functions(early);
        operators();
        threads();
        region("keep", [] { used(malloc(777)); });
    }
    region("end", [] {});
}
