/* A library that is taken for the CUDA runtime, or by its name for the driver. */

int cudaRuntimeGetVersion(int *version) { return *version = 0; }
