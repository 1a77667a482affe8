"""What the benchmarks share: timing, results, reports and baselines."""
