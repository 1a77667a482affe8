"""Benchmarks: one module per op, one harness, and the plain PyTorch baselines."""
