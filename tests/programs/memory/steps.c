/* Does what its arguments say, in order. Blocks and managers are on stacks of their own.

   begin=NAME end=NAME malloc=BYTES free     regions, and the heap
   track untrack grid ungrid                 label the last block as 100 bytes; a static array of 4 x 5 doubles
   point=OFFSET grid_point=OFFSET            take a snapshot with an address in one of those
   write                                     write a byte to a file
   misuse                                    pass the tracker bad arguments
   add=CONFIG start stop flush               a ConfigManager
   clear fork abort                          cali_flush; go on in a child, and afterwards in the parent; crash */

#include <caliper/cali-manager.h>
#include <caliper/cali.h>
#include <caliper/cali_datatracker.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static char *volatile blocks[16];
static double grid[4][5];

static void point(const void *address) {
    cali_variant_t yes = cali_make_variant_from_bool(true);
    cali_variant_t value = cali_make_variant(CALI_TYPE_ADDR, &address, sizeof address);
    cali_id_t id = cali_create_attribute_with_metadata("at", CALI_TYPE_ADDR, CALI_ATTR_ASVALUE, 1,
                                                       &cali_class_memoryaddress_attr_id, &yes);
    cali_push_snapshot(CALI_SCOPE_THREAD, 1, &id, &value);
}

static void misuse(void) {
    cali_datatracker_track(NULL, "null", 8);
    cali_datatracker_track(grid, NULL, (size_t)-8);
    cali_datatracker_track_dimensional(grid, "no extents", 8, NULL, 2);
    cali_datatracker_untrack(&grid[1]);
}

static void allocate_in_handler(void) { free(blocks[15] = malloc(1)); }

/* Registered before the library's, these run while it holds its locks. */
static void register_handlers(void) { pthread_atfork(allocate_in_handler, allocate_in_handler, allocate_in_handler); }
__attribute__((section(".preinit_array"), used)) static void (*const first)(void) = register_handlers;

int main(int count, char **words) {
    cali_ConfigManager managers[2], *manager = NULL;
    int top = 0;
    for (char **word = words + 1; word < words + count; ++word) {
        char *step = strsep(word, "="), *text = *word, *last = top ? blocks[top - 1] : NULL;
        if (!strcmp(step, "begin")) cali_begin_region(text);
        else if (!strcmp(step, "end")) cali_end_region(text);
        else if (!strcmp(step, "malloc")) blocks[top++] = malloc(atol(text));
        else if (!strcmp(step, "free")) free(blocks[--top]);
        else if (!strcmp(step, "track")) CALI_DATATRACKER_TRACK(last, 100);
        else if (!strcmp(step, "untrack")) CALI_DATATRACKER_UNTRACK(last);
        else if (!strcmp(step, "grid")) CALI_DATATRACKER_TRACK_DIMENSIONAL(grid, 8, ((size_t[]){4, 5}), 2);
        else if (!strcmp(step, "ungrid")) CALI_DATATRACKER_UNTRACK(grid);
        else if (!strcmp(step, "point")) point(last + atol(text));
        else if (!strcmp(step, "grid_point")) point((char *)grid + atol(text));
        else if (!strcmp(step, "misuse")) misuse();
        else if (!strcmp(step, "add")) {
            cali_ConfigManager_new(manager = manager ? manager + 1 : managers);
            cali_ConfigManager_add(manager, text);
        } else if (!strcmp(step, "start")) cali_ConfigManager_start(manager);
        else if (!strcmp(step, "stop")) cali_ConfigManager_stop(manager);
        else if (!strcmp(step, "flush")) cali_ConfigManager_flush(manager);
        else if (!strcmp(step, "clear")) cali_flush(CALI_FLUSH_CLEAR_BUFFERS);
        else if (!strcmp(step, "write")) (void)!write(creat("byte", 0600), "x", 1);
        else if (!strcmp(step, "abort")) abort();
        else if (!strcmp(step, "fork")) {
            int status = 0;
            if (fork() && (wait(&status) < 0 || status)) return 1;
        } else return 2;
    }
}
