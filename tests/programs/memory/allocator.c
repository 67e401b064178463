/* A replacement allocator that never reuses memory. Its blocks are aligned to 8 bytes, its functions call each other,
   and its C++ operators do not call malloc. */

#include <errno.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

static _Alignas(4096) char arena[64 << 20];
static atomic_size_t used;

extern void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv") __attribute__((weak));

static void *carve(size_t alignment, size_t bytes) {
    size_t start = bytes < sizeof arena ? atomic_fetch_add(&used, (bytes + 15) / 8 * 8 + alignment) : sizeof arena;
    start = (start + 8 + alignment - 1) / alignment * alignment;
    if (start >= sizeof arena || bytes > sizeof arena - start) return errno = ENOMEM, NULL;
    memcpy(arena + start - 8, &bytes, 8);
    return arena + start;
}

void *malloc(size_t bytes) { return carve(8, bytes); }
void free(void *block) { (void)block; }
void *memalign(size_t alignment, size_t bytes) { return carve(alignment, bytes); }
void *aligned_alloc(size_t alignment, size_t bytes) { return memalign(alignment, bytes); }
void *valloc(size_t bytes) { return memalign(4096, bytes); }

int posix_memalign(void **place, size_t alignment, size_t bytes) {
    return (*place = memalign(alignment, bytes)) ? 0 : ENOMEM;
}

void *calloc(size_t count, size_t size) {
    size_t bytes;
    return carve(8, __builtin_mul_overflow(count, size, &bytes) ? sizeof arena : bytes);
}

void *realloc(void *old, size_t bytes) {
    if (old && !bytes) return free(old), NULL;
    void *block = malloc(bytes);
    if (old && block) {
        size_t old_bytes = ((size_t *)old)[-1];
        memcpy(block, old, old_bytes < bytes ? old_bytes : bytes);
        free(old);
    }
    return block;
}

void *operator_new(size_t bytes) __asm__("_Znwm");
void *operator_new(size_t bytes) {
    void *block = carve(8, bytes);
    if (!block) throw_bad_alloc();
    return block;
}

void operator_delete(void *block) __asm__("_ZdlPv");
void operator_delete(void *block) { (void)block; }
