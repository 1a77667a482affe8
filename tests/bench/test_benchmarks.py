"""The op benchmarks under pytest-benchmark: by default on a GPU, and with --benchmark-enable or -only on a CPU."""

from functools import cache

import pytest
import torch

from bench import bilstm, charcnn, coattn, harness, spans, workloads

DEVICE, _ = harness.device_and_dtype()
FUSED = [] if harness.why_not_triton() else ["triton"]
COMPILED = ["torch.compile"] if DEVICE.type == "cuda" else []
PROVIDERS = {
    coattn: ["eager", "two SDPA calls", *COMPILED, *FUSED],
    charcnn: ["eager", "kernels, eager", *COMPILED, *FUSED],
    bilstm: ["eager", "kernels, eager", *FUSED],
    spans: ["eager", *COMPILED, *FUSED],
}


@cache
def cases(module):
    return {case.name: case for case in module.cases(bool(COMPILED))}


@pytest.mark.parametrize("mode", [harness.FORWARD, harness.BOTH])
@pytest.mark.parametrize(
    ("module", "provider"),
    [
        pytest.param(module, name, id=f"{module.__name__}-{name}")
        for module, names in PROVIDERS.items()
        for name in names
    ],
)
@pytest.mark.parametrize("shape", workloads.shapes(DEVICE))
def test_op(request, benchmark, module, shape, provider, mode):
    asked = any(request.config.getoption(name, False) for name in ("benchmark_enable", "benchmark_only"))
    if DEVICE.type != "cuda" and not asked:
        pytest.skip("pass --benchmark-only to time the ops on a CPU")
    case = cases(module)[shape]
    comparison = harness.parity(case, provider)
    assert comparison.passed, comparison
    run = harness.work(case, provider, mode)
    benchmark.group = f"{module.__name__}, {shape}, {mode}"
    benchmark.pedantic(lambda: (run(), DEVICE.type == "cuda" and torch.cuda.synchronize()), rounds=5, warmup_rounds=1)
