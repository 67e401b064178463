/* Runs kernels of known length on a real GPU, through the driver alone. Its status is 77 where there is none. */

#include <caliper/cali.h>
#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static const char PTX[] = ".version 6.3\n"
                          ".target sm_50\n"
                          ".address_size 64\n"
                          ".visible .entry spin(.param .u64 length) {\n"
                          "    .reg .u64 end, now;\n"
                          "    .reg .pred early;\n"
                          "    ld.param.u64 end, [length];\n"
                          "    mov.u64 now, %globaltimer;\n"
                          "    add.u64 end, end, now;\n"
                          "again:\n"
                          "    mov.u64 now, %globaltimer;\n"
                          "    setp.lt.u64 early, now, end;\n"
                          "    @early bra again;\n"
                          "    ret;\n"
                          "}\n";

static void *driver;

/* The header's macros give each function its version. */
#define TEXT(name) #name
#define TRY(name, ...) ((__typeof__(name) *)dlsym(driver, TEXT(name)))(__VA_ARGS__)
#define CALL(name, ...) check(TRY(name, __VA_ARGS__), #name)

static void check(CUresult result, const char *name) {
    if (result == CUDA_SUCCESS) return;
    fprintf(stderr, "%s gave %d\n", name, result);
    exit(1);
}

static void launch(CUfunction spin, CUstream stream, unsigned long long ms) {
    unsigned long long ns = ms * 1000000;
    CALL(cuLaunchKernel, spin, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&ns}, NULL);
}

int main(void) {
    CUdevice device;
    cali_init();
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver || TRY(cuInit, 0) != CUDA_SUCCESS || TRY(cuDeviceGet, &device, 0) != CUDA_SUCCESS) return 77;

    CUcontext context;
    CUmodule module;
    CUfunction spin;
    CUstream streams[2];
    CUdeviceptr memory;
    CUgraph graph;
    CUgraphExec runnable;
    enum { BYTES = 4000000 };
    static char host[BYTES];
    CALL(cuDevicePrimaryCtxRetain, &context, device);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, PTX);
    CALL(cuModuleGetFunction, &spin, module, "spin");
    CALL(cuMemAlloc, &memory, BYTES);
    for (int index = 0; index < 2; index++) CALL(cuStreamCreate, &streams[index], CU_STREAM_NON_BLOCKING);

    CALI_MARK_BEGIN("capture");
    CALL(cuStreamBeginCapture, streams[0], CU_STREAM_CAPTURE_MODE_GLOBAL);
    for (int node = 0; node < 3; node++) launch(spin, streams[0], 10);
    CALL(cuStreamEndCapture, streams[0], &graph);
    CALL(cuGraphInstantiateWithFlags, &runnable, graph, 0);
    CALI_MARK_END("capture");

    CALI_MARK_BEGIN("copy");
    CALL(cuMemcpyHtoD, memory, host, BYTES);
    CALI_MARK_END("copy");
    CALI_MARK_BEGIN("long");
    launch(spin, streams[0], 100);
    CALI_MARK_END("long");
    CALI_MARK_BEGIN("short");
    for (int step = 0; step < 5; step++) launch(spin, streams[1], 10);
    CALI_MARK_END("short");
    CALI_MARK_BEGIN("graph");
    for (int step = 0; step < 2; step++) CALL(cuGraphLaunch, runnable, streams[0]);
    CALI_MARK_END("graph");
    CALI_MARK_BEGIN("wait");
    for (int index = 0; index < 2; index++) CALL(cuStreamSynchronize, streams[index]);
    CALI_MARK_END("wait");
}
