/* A host that takes the address of malloc and loads two private plugins lazily: an allocator, and with PLUGIN a user
   of the C++ library's operators. */

#include <caliper/cali.h>

#include <dlfcn.h>
#include <stdlib.h>

#ifdef PLUGIN

void *operator_new(size_t) __asm__("_Znwm");
void operator_delete(void *, size_t) __asm__("_ZdlPvm");

void use(void) { operator_delete(operator_new(10), 10); }

#else

static void *(*volatile allocate)(size_t);

int main(void) {
    allocate = malloc;
    cali_begin_region("load");
    void *allocator = dlopen("./allocator.so", RTLD_LAZY);
    free(allocate(7));
    cali_end_region("load");
    void *plugin = dlopen("./plugin.so", RTLD_LAZY);
    if (!allocator || !plugin) return 1;
    void (*use)(void) = (void (*)(void))dlsym(plugin, "use");
    cali_begin_region("use");
    use();
    dlclose(allocator);
    use();
    cali_end_region("use");
}

#endif
