/* Lets calicore count the calls of an allocator that is linked into the executable:

       cc app.o malloc.c @malloc.flags libjemalloc.a

   The linker sends each call here, and it goes on through a pointer that calicore changes when a config asks for the
   heap. The program runs without calicore too. A program with C++ in it needs this file compiled as C++. */

#include <stdint.h>

#define USUAL(X) \
    X(malloc) X(calloc) X(realloc) X(reallocarray) X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) \
    X(pvalloc) X(free)
/* Libraries test weak references to these, so malloc.flags leaves them alone. */
#define RARE(X) \
    X(cfree) X(free_sized) X(free_aligned_sized) X(mallocx) X(rallocx) X(dallocx) X(sdallocx)
#define OPERATORS(X) \
    X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) X(_ZnwmSt11align_val_t) \
    X(_ZnamSt11align_val_t) X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t) X(_ZdlPv) \
    X(_ZdaPv) X(_ZdlPvm) X(_ZdaPvm) X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) X(_ZdlPvSt11align_val_t) \
    X(_ZdaPvSt11align_val_t) X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)

#ifdef __cplusplus
extern "C" {
#endif

/* Pointers, sizes and alignments are all words, and no function takes more than three. */
typedef uintptr_t function(uintptr_t, uintptr_t, uintptr_t);

#define NEEDED(name) function __real_##name;
#define OPTIONAL(name) __attribute__((weak)) function __real_##name;
#define NUMBER(name) slot_##name,
#define SLOT(name) {#name, __real_##name},
#define WRAPPER(name) \
    function __wrap_##name; \
    __attribute__((used)) uintptr_t __wrap_##name(uintptr_t a, uintptr_t b, uintptr_t c) { \
        return calicore_wrapped[slot_##name].call(a, b, c); \
    }

USUAL(NEEDED)
RARE(OPTIONAL)
#ifdef __cplusplus
OPERATORS(NEEDED)
#else
OPERATORS(OPTIONAL)
#endif

enum { USUAL(NUMBER) RARE(NUMBER) OPERATORS(NUMBER) slots };

struct calicore_slot {
    const char *name;
    function *volatile call;
};

__attribute__((used, visibility("default"))) struct calicore_slot calicore_wrapped[slots] = {
    USUAL(SLOT) RARE(SLOT) OPERATORS(SLOT)};

USUAL(WRAPPER)
RARE(WRAPPER)
#ifdef __cplusplus
OPERATORS(WRAPPER)
}
#endif
