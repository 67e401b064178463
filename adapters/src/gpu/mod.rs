//! Gives the work of a GPU to the regions that launched it, whoever made the GPU.
