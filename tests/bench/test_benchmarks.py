"""The op benchmarks under pytest-benchmark: by default on a GPU, and with --benchmark-enable or -only on a CPU."""

from functools import cache

import pytest
import torch

from bench import harness, ops, workloads

DEVICE, _ = harness.device_and_dtype()


@cache
def cases(folder):
    return {case.name: case for case in ops.cases(folder, DEVICE.type == "cuda")}


EXTRA = {"coattention": ["two SDPA calls"]}
COMPILED = ["torch.compile"] if DEVICE.type == "cuda" else []


@pytest.mark.parametrize("mode", [harness.FORWARD, harness.BOTH])
@pytest.mark.parametrize(
    ("folder", "provider"),
    [
        (folder, name)
        for folder in ops.FOLDERS.values()
        for name in dict.fromkeys(
            ["eager", ops.FALLBACK, harness.backend(), *EXTRA.get(folder, []), *COMPILED * (folder != "lstm")]
        )
    ],
)
@pytest.mark.parametrize("shape", workloads.shapes(DEVICE))
def test_op(request, benchmark, folder, shape, provider, mode):
    asked = any(request.config.getoption(name, False) for name in ("benchmark_enable", "benchmark_only"))
    if DEVICE.type != "cuda" and not asked:
        pytest.skip("pass --benchmark-only to time the ops on a CPU")
    if provider == "torch.compile" and not request.config.getoption("inductor"):
        pytest.skip("pass --inductor to time torch.compile")
    case = cases(folder)[shape]
    comparison = harness.parity(case, provider)
    assert comparison.passed, comparison
    run = harness.work(case, provider, mode)
    benchmark.group = f"{folder}, {shape}, {mode}"
    benchmark.pedantic(lambda: (run(), DEVICE.type == "cuda" and torch.cuda.synchronize()), rounds=5, warmup_rounds=1)
