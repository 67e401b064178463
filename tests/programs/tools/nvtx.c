/* A tool for NVTX's injection interface, with NVIDIA's own types and ids. A range's colour stands for its id on a stack. */
#include "collector.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

static const char *text_of(const nvtxEventAttributes_t *event) {
    REQUIRE(event->version == NVTX_VERSION && event->size == NVTX_EVENT_ATTRIB_STRUCT_SIZE);
    REQUIRE(event->messageType == NVTX_MESSAGE_TYPE_ASCII && event->colorType == NVTX_COLOR_ARGB);
    REQUIRE(event->payloadType == NVTX_PAYLOAD_UNKNOWN && event->color >> 24 == 0xff);
    return event->message.ascii;
}

static const char *name_of(nvtxDomainHandle_t domain) { return domain ? (const char *)domain : "-"; }

static nvtxDomainHandle_t create(const char *name) { return (nvtxDomainHandle_t)strdup(name); }

static int push_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    note("push", name_of(domain), event->color, text_of(event));
    return 0;
}

static int pop_in(nvtxDomainHandle_t domain) {
    note("pop", name_of(domain), 0, "-");
    return 0;
}

static nvtxRangeId_t start_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) {
    static _Atomic nvtxRangeId_t next = 1ULL << 40;
    nvtxRangeId_t id = next++;
    note("start", name_of(domain), id, text_of(event));
    return id;
}

static void stop_in(nvtxDomainHandle_t domain, nvtxRangeId_t id) { note("stop", name_of(domain), id, "-"); }
static int push(const nvtxEventAttributes_t *event) { return push_in(NULL, event); }
static int pop(void) { return pop_in(NULL); }
static nvtxRangeId_t start(const nvtxEventAttributes_t *event) { return start_in(NULL, event); }
static void stop(nvtxRangeId_t id) { stop_in(NULL, id); }

/* Tools fill slots of every module, whether the program calls them or not. */
static NvtxFunctionTable table_of(const NvtxExportTableCallbacks *callbacks, NvtxCallbackModule module, unsigned ids) {
    NvtxFunctionTable table;
    unsigned size;
    REQUIRE(callbacks->GetModuleFunctionTable(module, &table, &size) && size == ids && !table[0] && !table[ids]);
    for (unsigned id = 1; id < ids; id++) *table[id] = abort;
    return table;
}

#define TABLE(module) table_of(callbacks, NVTX_CB_MODULE_##module, NVTX_CBID_##module##_SIZE)
/* The cast of a compound literal has the compiler check the function's type. */
#define ATTACH(table, module, name, function) \
    *table[NVTX_CBID_##module##_##name] = (NvtxFunctionPointer)(nvtx##name##_impl_fntype){function}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get) {
    if (getenv("REFUSE")) return 0;
    const NvtxExportTableVersionInfo *version = get(NVTX_ETID_VERSIONINFO);
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
    REQUIRE(version->struct_size == sizeof *version && version->version == NVTX_VERSION);
    version->SetInjectionNvtxVersion(NVTX_VERSION);
    REQUIRE(callbacks->struct_size == sizeof *callbacks && !get(NVTX_ETID_SIZE));
    REQUIRE(!callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_SIZE, NULL, NULL));
    TABLE(CUDA), TABLE(CUDART), TABLE(OPENCL), TABLE(SYNC);
    NvtxFunctionTable core = TABLE(CORE), domains = TABLE(CORE2);
    ATTACH(core, CORE, RangePushEx, push);
    ATTACH(core, CORE, RangePop, pop);
    ATTACH(core, CORE, RangeStartEx, start);
    ATTACH(core, CORE, RangeEnd, stop);
    ATTACH(domains, CORE2, DomainCreateA, create);
    ATTACH(domains, CORE2, DomainRangePushEx, push_in);
    ATTACH(domains, CORE2, DomainRangePop, pop_in);
    ATTACH(domains, CORE2, DomainRangeStartEx, start_in);
    ATTACH(domains, CORE2, DomainRangeEnd, stop_in);
    open_log("nvtx.log");
    return 1;
}
