//! CUDA's calls, kernels and copies.
