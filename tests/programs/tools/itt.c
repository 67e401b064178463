/* A collector for ITT's injection interface, with Intel's own types. It keeps the domain `phase` turned off if asked. */
#include "collector.h"

#define INTEL_NO_MACRO_BODY
#define INTEL_ITTNOTIFY_API_PRIVATE
#include <ittnotify.h>
#include <ittnotify_config.h>

__itt_domain *__itt_domain_create(const char *name) {
    __itt_domain *domain = calloc(1, sizeof *domain);
    domain->flags = !getenv("NO_PHASES") || strcmp(name, "phase") != 0;
    domain->nameA = strdup(name);
    return domain;
}

__itt_string_handle *__itt_string_handle_create(const char *name) {
    __itt_string_handle *handle = calloc(1, sizeof *handle);
    handle->strA = strdup(name);
    return handle;
}

void __itt_task_begin(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    note("push", domain->nameA, id.d1 + parent.d1, name->strA);
}

void __itt_task_end(const __itt_domain *domain) { note("pop", domain->nameA, 0, "-"); }

void __itt_task_begin_overlapped(const __itt_domain *domain, __itt_id id, __itt_id parent, __itt_string_handle *name) {
    note("start", domain->nameA, id.d1 + parent.d1, name->strA);
}

void __itt_task_end_overlapped(const __itt_domain *domain, __itt_id id) { note("stop", domain->nameA, id.d1, "-"); }

void __itt_api_init(__itt_global *global, __itt_group_id groups) {
    for (__itt_api_info *api = global->api_list_ptr; api->name; api++) {
        void *function = api->group & groups ? dlsym(global->lib, api->name) : NULL;
        *api->func_ptr = function ? function : api->null_func;
    }
    open_log("vtune.log");
}
