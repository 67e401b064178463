/* NVIDIA's headers include this one, which comes with nvcc. These are the few macros that a C compiler needs of it. */

#pragma once

#define __host__
#define __device__
#define __device_builtin__
#define __cudart_builtin__
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define CUDARTAPI
