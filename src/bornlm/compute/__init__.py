"""What the CPU kernels stand on: compilation, threads and small matrix products."""
