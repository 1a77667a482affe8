"""The op benchmarks under pytest-benchmark: by default on a GPU, and with --benchmark-enable or -only on a CPU."""

from functools import cache

import pytest
import torch

from bench.harness import machine, workloads
from bench.harness.results import BOTH, FORWARD
from bench.ops import public

DEVICE = machine.device()
case_of = cache(public.case_of)
EXTRA = {"coattention": ["two SDPA calls"]}
COMPILED = ["torch.compile"] if machine.backend() == "triton" else []


@pytest.mark.parametrize("mode", [FORWARD, BOTH])
@pytest.mark.parametrize(
    ("folder", "provider"),
    [
        (folder, name)
        for folder in public.FOLDERS.values()
        for name in dict.fromkeys(
            ["eager", public.FALLBACK, machine.backend(), *EXTRA.get(folder, []), *COMPILED * (folder != "lstm")]
        )
    ],
)
@pytest.mark.parametrize("shape", workloads.shapes())
def test_op(request, benchmark, folder, shape, provider, mode):
    asked = any(request.config.getoption(name, False) for name in ("benchmark_enable", "benchmark_only"))
    if DEVICE.type != "cuda" and not asked:
        pytest.skip("pass --benchmark-only to time the ops on a CPU")
    if provider == "torch.compile" and not request.config.getoption("inductor"):
        pytest.skip("pass --inductor to time torch.compile")
    case = case_of(folder, shape, bool(COMPILED))
    assert public.error_of(case, provider) >= 0  # it raises for a wrong result
    run = public.work(case, provider, mode)
    benchmark.group = f"{folder}, {shape}, {mode}"
    benchmark.pedantic(lambda: (run(), DEVICE.type == "cuda" and torch.cuda.synchronize()), rounds=5, warmup_rounds=1)
