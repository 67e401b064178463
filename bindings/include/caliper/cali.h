/* calicore's C interface, under Caliper's names. Link with -lcaliper.
 *
 * Any thread may call any function at any time, the first call included. None fails, and none
 * changes errno. A mistake is reported once on standard error, and measuring goes on. */

#ifndef CALI_CALI_H
#define CALI_CALI_H

#ifdef __cplusplus
extern "C" {
#endif

/* Opens a region inside the innermost open one. The name is copied; its buffer may be reused. */
void cali_begin_region(const char *name);
/* Closes the innermost open region, which must have this name. */
void cali_end_region(const char *name);

/* The same for a large phase of the program, and for a communication pattern. */
void cali_begin_phase(const char *name);
void cali_end_phase(const char *name);
void cali_begin_comm_region(const char *name);
void cali_end_comm_region(const char *name);

/* Sets a variable such as CALI_CONFIG, before the first annotation and before cali_init.
 * A set value overrides the environment; the environment overrides a preset one. */
void cali_config_set(const char *name, const char *value);
void cali_config_preset(const char *name, const char *value);

/* Reads the config and starts measuring. The first annotation does this too. */
void cali_init(void);
/* 1 once that has happened, and 0 before. */
int cali_is_initialized(void);

/* For the loop macros. */
void calicore_begin_loop(const char *name);
void calicore_end_loop(void);

#ifdef __cplusplus
}
#endif

#include "cali_macros.h"

#endif
