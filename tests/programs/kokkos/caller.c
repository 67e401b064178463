/* Loads and calls a tool as Kokkos 4 does, fences included. It fails if a call changes errno. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *tool;
static struct {
    bool requires_global_fencing, padding[255];
} settings = {.requires_global_fencing = true};
static _Atomic int fences;

#define CALL(name, types, ...)                                            \
    do {                                                                  \
        void(*function) types = tool ? dlsym(tool, name) : NULL;          \
        errno = EDOM;                                                     \
        if (function) function(__VA_ARGS__);                              \
        if (errno != EDOM) abort();                                       \
    } while (0)

static void fence(const char *name) {
    uint64_t id = 0;
    CALL("kokkosp_begin_fence", (const char *, uint32_t, uint64_t *), name, 0, &id);
    CALL("kokkosp_end_fence", (uint64_t), id);
}

static void fence_for_tool(void) {
    if (!tool || !settings.requires_global_fencing) return;
    fences++;
    fence("Kokkos::Tools::invoke_kokkosp_callback: Kokkos Profile Tool Fence");
}

static uint64_t begin(const char *name) {
    uint64_t id = 0;
    fence_for_tool();
    CALL("kokkosp_begin_parallel_for", (const char *, uint32_t, uint64_t *), name, 0, &id);
    return id;
}

static void end(uint64_t id) {
    fence_for_tool();
    CALL("kokkosp_end_parallel_for", (uint64_t), id);
}

static void push(const char *name) {
    fence_for_tool();
    CALL("kokkosp_push_profile_region", (const char *), name);
}

static void pop(void) {
    fence_for_tool();
    CALL("kokkosp_pop_profile_region", (void), );
}

static void *dispatch(void *result) {
    for (int i = 0; i < 25; i++) end(begin("threaded"));
    return result;
}

static void run(void) {
    CALL("cali_begin_region", (const char *), "main");
    push("solve");
    for (int i = 0; i < 3; i++) end(begin("fill"));
    fence("wait");
    /* An exception leaves a kernel without its end. */
    uint64_t outer = begin("outer");
    begin("throws");
    end(outer);
    pop();
    pop();
    end(begin("after"));
    CALL("cali_end_region", (const char *), "main");
    pthread_t threads[8];
    for (int i = 0; i < 8; i++) pthread_create(&threads[i], NULL, dispatch, NULL);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
}

/* A channel starts and stops inside Kokkos's regions and kernels. */
static void run_late(const char *config) {
    void *manager[4];
    CALL("cali_ConfigManager_new", (void *), manager);
    CALL("cali_ConfigManager_add", (void *, const char *), manager, config);
    CALL("cali_begin_region", (const char *), "main");
    push("early");
    uint64_t early = begin("early");
    CALL("cali_ConfigManager_start", (void *), manager);
    end(early);
    push("first");
    CALL("cali_ConfigManager_stop", (void *), manager);
    end(begin("stopped"));
    push("second");
    CALL("cali_ConfigManager_start", (void *), manager);
    end(begin("inner"));
    pop(), pop(), pop();
    end(begin("after"));
    CALL("cali_end_region", (const char *), "main");
    CALL("cali_ConfigManager_flush", (void *), manager);
}

int main(int count, char **words) {
    if (getenv("KOKKOS_PROFILE_LIBRARY")) puts("deprecated");
    const char *library = getenv("KOKKOS_TOOLS_LIBS");
    tool = library ? dlopen(library, RTLD_NOW | RTLD_GLOBAL) : NULL;
    CALL("kokkosp_init_library", (int, uint64_t, uint32_t, void *), 0, 20240906, 0, NULL);
    CALL("kokkosp_request_tool_settings", (uint32_t, void *), 1, &settings);
    for (int i = 0; i < 2; i++) CALL("kokkosp_parse_args", (int, char **), count, words);
    if (getenv("LATE")) run_late(getenv("LATE"));
    else run();
    CALL("kokkosp_finalize_library", (void), );
    printf("fences %d\n", fences);
}
