"""What several ops' Triton kernels share: tiles of rows, and the sums that end a backward pass."""
