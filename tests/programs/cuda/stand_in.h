/* What a test program asks of the stand-in for CUDA and CUPTI. Each is one call of CUDA's, and times are nanoseconds. */

#pragma once

#include <stdint.h>

/* A kernel that never ends. */
#define FOREVER UINT64_MAX

void gpu_launch(const char *symbol, uint64_t ns);
void gpu_launch_by_driver(const char *symbol, uint64_t ns);
void gpu_launch_graph(const char *symbol, int nodes, uint64_t ns_each);
/* The direction is HtoD, DtoH or PtoP. */
void gpu_copy(const char *direction, uint64_t bytes, uint64_t ns);
void gpu_fill(uint64_t bytes, uint64_t ns);
/* Spins for this long. Only then has earlier work ended. */
void gpu_synchronize(uint64_t ns);
void gpu_create_stream(void);
/* Loses the records that were not flushed. */
void gpu_reset(void);

/* These are no calls: a record that no launch accounts for, dropped records, and CUPTI's own end. */
void gpu_stray(const char *symbol, uint64_t ns);
void gpu_drop(int records);
void gpu_fail(void);
