/* A libcupti.so with a GPU whose work takes known times. Its records have the types of NVIDIA's headers.
 *
 * It keeps to CUPTI's documentation, and aborts where the real one might crash or hang: when it is called after the
 * runtime's exit handler or in a forked child, or is flushed from a callback that may not do so.
 * STAND_IN_VERSION gives it another version, and STAND_IN_TAKEN another subscriber. */

#include "stand_in.h"

#include <cupti_activity.h>
#include <cupti_driver_cbid.h>
#include <cupti_runtime_cbid.h>
#include <cupti_version.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(truth) ((truth) ? (void)0 : (fprintf(stderr, "the stand-in requires %s\n", #truth), abort()))
#define RUNTIME(name, version) {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_##name##_##version, #name}
#define DRIVER(name) {CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name, #name}

enum { LAUNCH, GRAPH, COPY, FILL, SYNC, CREATE, RESET, DRIVER_LAUNCH, FUNCTIONS };
static const struct {
    CUpti_CallbackDomain domain;
    uint32_t id;
    const char *name;
} functions[] = {
    RUNTIME(cudaLaunchKernel, v7000), RUNTIME(cudaGraphLaunch, v10000),      RUNTIME(cudaMemcpy, v3020),
    RUNTIME(cudaMemset, v3020),       RUNTIME(cudaDeviceSynchronize, v3020), RUNTIME(cudaStreamCreate, v3020),
    RUNTIME(cudaDeviceReset, v3020),  DRIVER(cuLaunchKernel),
};

/* Those of CUDA 12.9, unless the compiler's command line names another release's. */
#ifndef KERNEL
#define KERNEL CUpti_ActivityKernel9
#define MEMCPY CUpti_ActivityMemcpy6
#define MEMCPY2 CUpti_ActivityMemcpyPtoP4
#define MEMSET CUpti_ActivityMemset4
#define DEVICE CUpti_ActivityDevice5
#endif

typedef union {
    CUpti_ActivityKind kind;
    KERNEL kernel;
    MEMCPY copy;
    MEMCPY2 peer;
    MEMSET fill;
    DEVICE device;
} Record;

enum { DEVICE_ID = 3, STREAM_ID = 7, CONTEXT_ID = 11, FULL = 2000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static Record *queue;
/* The first `ended` of the queue have ended. */
static size_t queued, room, ended, flushes, flushed;
static int is_forced, is_down, has_symbols, domains[8], callbacks[FUNCTIONS], kinds[64];
static pid_t owner;
static CUpti_CallbackFunc subscriber;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static atomic_size_t dropped;
/* It wraps around early. */
static _Atomic uint32_t next_id = UINT32_MAX - 5;
static _Thread_local int may_not_flush;

static uint64_t now_ns(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static CUptiResult alive(void) {
    REQUIRE(!is_down && (!owner || owner == getpid()));
    return CUPTI_SUCCESS;
}

/* Hands the records over, the last first. Those of unfinished work have no times. */
static void deliver(Record *records, size_t count, size_t finished) {
    while (count > 0) {
        uint8_t *buffer;
        size_t size, most, used = 0;
        request(&buffer, &size, &most);
        REQUIRE(buffer && (uintptr_t)buffer % 8 == 0 && most == 0);
        for (; count > 0 && used + sizeof *records <= size; used += sizeof *records) {
            Record *record = &records[--count];
            if (count >= finished && record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
                record->kernel.start = record->kernel.end = 0;
            memcpy(buffer + used, record, sizeof *record);
        }
        complete(NULL, 0, buffer, size, used);
    }
}

static void *work(void *unused) {
    may_not_flush = 1;
    pthread_mutex_lock(&lock);
    for (;;) {
        while (flushed == flushes && ended < FULL) pthread_cond_wait(&changed, &lock);
        size_t asked = flushes, finished = ended, count = is_forced ? queued : ended;
        Record *records = malloc((count + 1) * sizeof *records);
        if (count > 0) {
            memcpy(records, queue, count * sizeof *records);
            memmove(queue, queue + count, (queued - count) * sizeof *records);
        }
        queued -= count, ended = 0, is_forced = 0;
        pthread_mutex_unlock(&lock);
        deliver(records, count, finished);
        free(records);
        pthread_mutex_lock(&lock);
        flushed = asked;
        pthread_cond_broadcast(&changed);
    }
    return unused;
}

static void add(Record record) {
    if (!kinds[record.kind] || owner != getpid()) return;
    pthread_mutex_lock(&lock);
    if (queued == room) queue = realloc(queue, (room = 2 * room + 64) * sizeof *queue);
    queue[queued++] = record;
    pthread_mutex_unlock(&lock);
}

static void shut_down(void) { is_down = 1; }

static void start_runtime(void) { atexit(shut_down); }

static void tell(CUpti_CallbackDomain domain, uint32_t id, const void *data) {
    int error = errno;
    may_not_flush = domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API;
    subscriber(NULL, domain, id, data);
    may_not_flush = 0;
    REQUIRE(errno == error);
}

static uint32_t call(int function, CUpti_ApiCallbackSite site, uint32_t id, const char *symbol) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* The symbol is valid only as a launch begins, and as in CUDA 11 not always then. */
    if (!has_symbols || site == CUPTI_API_EXIT) symbol = NULL;
    CUpti_CallbackData data = {.callbackSite = site, .functionName = functions[function].name,
                               .symbolName = symbol ? symbol : (const char *)1, .correlationId = id};
    if (domains[functions[function].domain] || callbacks[function])
        tell(functions[function].domain, functions[function].id, &data);
    pthread_once(&once, start_runtime);
    return id;
}

static uint32_t enter(int function, const char *symbol) { return call(function, CUPTI_API_ENTER, next_id++, symbol); }

#define WORK(member, activity, id, ns)                                                                       \
    Record record;                                                                                           \
    memset(&record, 0xa5, sizeof record);                                                                    \
    record.kind = activity, record.member.correlationId = id;                                                \
    record.member.deviceId = DEVICE_ID, record.member.streamId = STREAM_ID;                                  \
    record.member.start = now_ns(CLOCK_REALTIME), record.member.end = ns == FOREVER ? 0 : record.member.start + ns

static void add_kernel(uint32_t id, const char *symbol, uint64_t ns) {
    WORK(kernel, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, id, ns);
    record.kernel.name = symbol;
    add(record);
}

static void launch_in_driver(uint32_t id, const char *symbol, uint64_t ns) {
    add_kernel(call(DRIVER_LAUNCH, CUPTI_API_ENTER, id, symbol), symbol, ns);
    call(DRIVER_LAUNCH, CUPTI_API_EXIT, id, symbol);
}

void gpu_launch(const char *symbol, uint64_t ns) {
    uint32_t id = enter(LAUNCH, symbol);
    launch_in_driver(id, symbol, ns);
    call(LAUNCH, CUPTI_API_EXIT, id, symbol);
}

void gpu_launch_by_driver(const char *symbol, uint64_t ns) { launch_in_driver(next_id++, symbol, ns); }

void gpu_launch_graph(const char *symbol, int nodes, uint64_t ns_each) {
    uint32_t id = enter(GRAPH, NULL);
    while (nodes--) add_kernel(id, symbol, ns_each);
    call(GRAPH, CUPTI_API_EXIT, id, NULL);
}

void gpu_copy(const char *direction, uint64_t bytes, uint64_t ns) {
    uint32_t id = enter(COPY, NULL);
    if (*direction == 'P') {
        WORK(peer, CUPTI_ACTIVITY_KIND_MEMCPY2, id, ns);
        record.peer.copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, record.peer.bytes = bytes;
        add(record);
    } else {
        WORK(copy, CUPTI_ACTIVITY_KIND_MEMCPY, id, ns);
        record.copy.copyKind = *direction == 'H' ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
        record.copy.bytes = bytes;
        add(record);
    }
    call(COPY, CUPTI_API_EXIT, id, NULL);
}

void gpu_fill(uint64_t bytes, uint64_t ns) {
    uint32_t id = enter(FILL, NULL);
    WORK(fill, CUPTI_ACTIVITY_KIND_MEMSET, id, ns);
    record.fill.bytes = bytes;
    add(record);
    call(FILL, CUPTI_API_EXIT, id, NULL);
}

void gpu_synchronize(uint64_t ns) {
    uint32_t id = enter(SYNC, NULL);
    for (uint64_t end = now_ns(CLOCK_MONOTONIC) + ns; now_ns(CLOCK_MONOTONIC) < end;) {}
    if (owner == getpid()) {
        pthread_mutex_lock(&lock);
        ended = queued;
        pthread_cond_broadcast(&changed);
        while (ended >= FULL) pthread_cond_wait(&changed, &lock);
        pthread_mutex_unlock(&lock);
    }
    if (domains[CUPTI_CB_DOMAIN_SYNCHRONIZE])
        tell(CUPTI_CB_DOMAIN_SYNCHRONIZE, CUPTI_CBID_SYNCHRONIZE_CONTEXT_SYNCHRONIZED, &(CUpti_SynchronizeData){0});
    call(SYNC, CUPTI_API_EXIT, id, NULL);
}

void gpu_create_stream(void) {
    uint32_t id = enter(CREATE, NULL);
    if (domains[CUPTI_CB_DOMAIN_RESOURCE])
        tell(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_STREAM_CREATED, &(CUpti_ResourceData){0});
    call(CREATE, CUPTI_API_EXIT, id, NULL);
}

void gpu_reset(void) {
    uint32_t id = enter(RESET, NULL);
    pthread_mutex_lock(&lock);
    queued = ended = 0;
    pthread_mutex_unlock(&lock);
    call(RESET, CUPTI_API_EXIT, id, NULL);
}

void gpu_stray(const char *symbol, uint64_t ns) { add_kernel(next_id++, symbol, ns); }

void gpu_drop(int records) { dropped += records; }

void gpu_fail(void) {
#if CUPTI_API_VERSION >= 20
    CUpti_StateData data = {.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "no memory"}};
    if (domains[CUPTI_CB_DOMAIN_STATE]) tell(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
    shut_down();
#endif
}

#pragma GCC diagnostic ignored "-Wunused-parameter"

CUptiResult cuptiGetVersion(uint32_t *version) {
    const char *given = getenv("STAND_IN_VERSION");
    *version = given ? atoi(given) : CUPTI_API_VERSION;
    return alive();
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text) {
    *text = result == CUPTI_ERROR_OUT_OF_MEMORY ? "CUPTI_ERROR_OUT_OF_MEMORY" : "CUPTI_ERROR_UNKNOWN";
    return alive();
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data) {
    if (subscriber || getenv("STAND_IN_TAKEN")) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    has_symbols = getenv("CALI_CUPTI_RECORD_SYMBOL") != NULL;
    pthread_t worker;
    pthread_create(&worker, NULL, work, NULL);
    subscriber = callback, owner = getpid(), *handle = (CUpti_SubscriberHandle)&subscriber;
    return alive();
}

CUptiResult cuptiEnableDomain(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain) {
    REQUIRE(handle == (CUpti_SubscriberHandle)&subscriber);
    domains[domain] = on;
    return alive();
}

static int find(CUpti_CallbackDomain domain, uint32_t id) {
    int function = 0;
    while (function < FUNCTIONS && (functions[function].domain != domain || functions[function].id != id)) function++;
    return function;
}

CUptiResult cuptiEnableCallback(uint32_t on, CUpti_SubscriberHandle handle, CUpti_CallbackDomain domain,
                                CUpti_CallbackId id) {
    REQUIRE(handle == (CUpti_SubscriberHandle)&subscriber && find(domain, id) < FUNCTIONS);
    callbacks[find(domain, id)] = on;
    return alive();
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
    *name = find(domain, id) < FUNCTIONS ? functions[find(domain, id)].name : NULL;
    return *name ? alive() : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc empty,
                                           CUpti_BuffersCallbackCompleteFunc full) {
    request = empty, complete = full;
    return alive();
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
    REQUIRE(request && kind != CUPTI_ACTIVITY_KIND_KERNEL);
    kinds[kind] = 1;
    if (kind == CUPTI_ACTIVITY_KIND_DEVICE) {
        Record record = {.device = {.kind = kind, .id = DEVICE_ID, .isCudaVisible = 1}};
        for (int index = 0; index < 16; index++) record.device.uuid.bytes[index] = (char)(17 * index);
        add(record);
    }
    return alive();
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
    kinds[kind] = 0;
    return alive();
}

CUptiResult cuptiActivityFlushAll(uint32_t flag) {
    alive();
    REQUIRE(request && !may_not_flush);
    pthread_mutex_lock(&lock);
    size_t mine = ++flushes;
    is_forced |= flag == CUPTI_ACTIVITY_FLAG_FLUSH_FORCED;
    pthread_cond_broadcast(&changed);
    while (flushed < mine) pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t valid, CUpti_Activity **record) {
    uint8_t *next = *record ? (uint8_t *)*record + sizeof(Record) : buffer;
    if (next >= buffer + valid) return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count) {
    *count = atomic_exchange(&dropped, 0);
    return alive();
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *id) { return *id = DEVICE_ID, alive(); }

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id) { return *id = CONTEXT_ID, alive(); }

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id) {
    return *id = STREAM_ID, alive();
}
