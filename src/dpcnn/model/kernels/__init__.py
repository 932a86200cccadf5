"""What exists only for speed: hand-written backward passes for the CPU, and Triton kernels for NVIDIA GPUs."""
