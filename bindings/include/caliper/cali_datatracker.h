/* Labels for memory. The services `alloc` and `allocstats` count it; without them the calls do nothing. */

#ifndef CALI_CALI_DATATRACKER_H
#define CALI_CALI_DATATRACKER_H

#include "common/cali_variant.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Each takes the place of what is tracked at that address. The label is copied, and null memory is passed over. */
void cali_datatracker_track(const void *memory, const char *label, size_t bytes);
void cali_datatracker_track_dimensional(const void *memory, const char *label, size_t element_bytes,
                                        const size_t *extents, size_t rank);
void cali_datatracker_untrack(const void *memory);

/* The same for one channel, or for all with CALI_INV_ID, and with `count` further values for the records. */
void calicore_track_memory(cali_id_t channel, const void *memory, const char *label, size_t element_bytes,
                           const size_t *extents, size_t rank, int count, const cali_id_t *attributes,
                           const cali_variant_t *values);
void calicore_untrack_memory(cali_id_t channel, const void *memory);

#ifdef __cplusplus
}
#endif

#define CALI_DATATRACKER_TRACK(memory, bytes) cali_datatracker_track(memory, #memory, bytes)
#define CALI_DATATRACKER_TRACK_DIMENSIONAL(memory, element_bytes, extents, rank) \
    cali_datatracker_track_dimensional(memory, #memory, element_bytes, extents, rank)
#define CALI_DATATRACKER_UNTRACK(memory) cali_datatracker_untrack(memory)

#endif
