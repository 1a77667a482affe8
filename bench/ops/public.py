"""Times a public op on random batches with SQuAD's lengths. Each provider is first checked against eager."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import median

import torch
from torch import Tensor

from bench.harness import machine, timing, workloads
from bench.harness.results import BOTH, FORWARD, Row, failure
from fused_kernels import cases
from fused_kernels.selfcheck import Comparison, compare
from reader.model.runtime import keep_freed_memory

FOLDERS = {"coattn": "coattention", "charcnn": "char_cnn", "bilstm": "lstm", "spans": "span_scores"}
FALLBACK, COMPILED = "kernels, eager", "torch.compile"


def case_of(folder: str, shape: str, with_compile: bool = False, **sizes: int) -> cases.Benchmark:
    """An op's benchmark at one shape, with every provider that can run here added to its `plain` ones."""
    made = cases.of(folder).benchmark(*workloads.shapes()[shape], machine.device(), machine.dtype(), **sizes)
    providers = made.plain | {FALLBACK: made.ours("eager")}
    if with_compile and made.traceable:
        torch.compiler.reset()  # past a few shapes it would silently stop compiling
        providers[COMPILED] = torch.compile(made.plain["eager"], dynamic=False)
    if (backend := machine.backend()) != "eager":
        providers[backend] = made.ours(backend)
    return replace(made, plain=providers)


def work(case: cases.Benchmark, provider: str, mode: str) -> Callable[[], Tensor]:
    function, leaves = case.plain[provider], [x.detach().requires_grad_() for x in case.inputs]
    if mode == FORWARD:
        return torch.no_grad()(lambda: function(*leaves))
    gradient = torch.randn_like(function(*leaves).detach())
    return lambda: torch.autograd.grad(function(*leaves), leaves, gradient)[0]


def error_of(case: cases.Benchmark, provider: str) -> float | str:
    """A provider's error in the result and gradients, against eager in fp32, or why it computes something else.

    It raises if the error is beyond both the self-check's tolerance and three times eager's own in the same dtype.
    """

    def evaluate(name: str, dtype: torch.dtype) -> list[Tensor]:
        leaves = [x.detach().to(dtype).requires_grad_() for x in case.inputs]
        result = case.plain[name](*leaves)
        torch.manual_seed(0)
        gradient = torch.randn(result.shape, device=result.device).to(case.inputs[0].dtype).to(result.dtype)
        return [result.detach(), *torch.autograd.grad(result, leaves, gradient)]

    if provider in case.inexact:
        return case.inexact[provider]
    dtype, reference = case.inputs[0].dtype, evaluate("eager", torch.float32)
    found, eager = (compare(evaluate(name, dtype), reference, dtype) for name in (provider, "eager"))
    if not (comparison := Comparison(found.error, max(found.allowed, 3 * eager.error))).passed:
        raise ValueError(f"wrong result: {comparison}")
    return comparison.error


def ready(case: cases.Benchmark, provider: str) -> tuple[float | str, dict[str, Callable[[], Tensor]]]:
    """Check and compile a provider. Returns its error, and a function that runs each pass."""
    error, runs = error_of(case, provider), {mode: work(case, provider, mode) for mode in (FORWARD, BOTH)}
    for run in runs.values():
        run()
    return error, runs


def measure(shape: str, case: cases.Benchmark) -> Iterator[Row]:
    """A row for each provider and pass. A provider that fails, or gives a wrong result, gets an error and no time."""
    errors, runs = {}, {}
    for provider in case.plain:
        try:
            errors[provider], runs[provider] = ready(case, provider)
        except Exception as error:
            yield {"case": shape, "provider": provider} | failure(error)

    bandwidth, flops = timing.ceilings()
    for mode, least_bytes, least_flops in zip((FORWARD, BOTH), case.least_bytes, case.least_flops, strict=True):
        timed, graphs = timing.graphed({provider: passes[mode] for provider, passes in runs.items()})
        times = timing.timings(timed)
        medians = {name: median(found) for name, found in times.items()}
        for provider, seconds in medians.items():
            yield {
                "case": shape, "pass": mode, "provider": provider,
                "ms": 1000 * seconds, "spread": timing.spread(times[provider]),
                "speed_vs_eager": medians["eager"] / seconds if "eager" in medians else None,
                "peak_MB": machine.peak_bytes(runs[provider][mode]) / 1e6,
                "share_of_bandwidth": least_bytes / seconds / bandwidth,
                "share_of_FLOPs": least_flops / seconds / flops,
                "parity": errors[provider],
            } | graphs  # fmt: skip


def rows(name: str, compile: bool = False) -> Iterator[Row]:
    torch.manual_seed(0)
    keep_freed_memory()  # otherwise the provider that allocates most is timed mainly on its page faults
    with_compile = compile or machine.backend() == "triton"  # on a GPU, torch.compile needs Triton as we do
    for shape in workloads.shapes():
        yield from measure(shape, case_of(FOLDERS[name], shape, with_compile))


def parity() -> Iterator[Row]:
    done = subprocess.run([sys.executable, "-m", "fused_kernels"], stdout=subprocess.PIPE, text=True)
    yield from ({"result": line} for line in done.stdout.splitlines())
    if done.returncode:
        yield {"error": f"the self-check ended with status {done.returncode}"}
