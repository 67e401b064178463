/* Caliper's annotation macros for C and C++. */

#ifndef CALI_CALI_MACROS_H
#define CALI_CALI_MACROS_H

#include "cali.h"

#define CALI_MARK_BEGIN(name) cali_begin_region(name)
#define CALI_MARK_END(name) cali_end_region(name)

/* A region named after the enclosing function. End it before every return. */
#define CALI_MARK_FUNCTION_BEGIN cali_begin_region(__func__)
#define CALI_MARK_FUNCTION_END cali_end_region(__func__)

#define CALI_MARK_PHASE_BEGIN(name) cali_begin_phase(name)
#define CALI_MARK_PHASE_END(name) cali_end_phase(name)

#define CALI_MARK_COMM_REGION_BEGIN(name) cali_begin_comm_region(name)
#define CALI_MARK_COMM_REGION_END(name) cali_end_comm_region(name)

/* A region around a loop. `loop_id` is any identifier, the same in all four macros. */
#define CALI_MARK_LOOP_BEGIN(loop_id, name) calicore_begin_loop(name)
#define CALI_MARK_LOOP_END(loop_id) calicore_end_loop()

/* Sampling recipes add up all iterations of a loop, so these only evaluate their argument. */
#define CALI_MARK_ITERATION_BEGIN(loop_id, iteration) ((void)(iteration))
#define CALI_MARK_ITERATION_END(loop_id) ((void)0)

/* A region around one statement, which may be a declaration. */
#define CALI_WRAP_STATEMENT(name, statement) \
    cali_begin_region(name);                 \
    statement;                               \
    cali_end_region(name)

#endif
