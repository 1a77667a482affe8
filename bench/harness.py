"""One way to check and time an op's providers, and the command line that every benchmark shares."""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.results import PROFILES, SCRATCH, Row, device_folder, legend, markdown_table, save
from fused_kernels.backend import interpreting, obstacle, preferred
from fused_kernels.linear import linear
from fused_kernels.selfcheck import Comparison, compare
from reader.errors import one_line
from reader.training.graphs import CudaRecorder

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # the profiler that counts memory would announce each start and stop

FORWARD, BOTH = "forward", "forward+backward"
_CPU_SECONDS, _CPU_TURNS, _GPU_MILLISECONDS = 0.08, 7, 100
_CPU_LONGEST = 5  # seconds, after which three turns will do

Provider = Callable[..., Tensor]
Work = Callable[[], Tensor]


@dataclass(frozen=True)
class Case:
    """Each provider maps `inputs` to the same result. The one named "eager" is plain PyTorch, and the reference."""

    name: str
    inputs: list[Tensor]
    providers: dict[str, Provider]
    least_bytes: Mapping[str, int]  # by pass: each real input read once and each result written once
    least_flops: Mapping[str, int]
    inexact: Mapping[str, str] = field(default_factory=dict)  # providers that compute something else, and what


def device_and_dtype() -> tuple[torch.device, torch.dtype]:
    if not torch.cuda.is_available():
        return torch.device("cpu"), torch.float32
    device = torch.device("cuda", torch.cuda.current_device())
    return device, torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float32


def why_no_kernels() -> str | None:
    device, dtype = device_and_dtype()
    if device.type == "cuda" and interpreting():
        return "TRITON_INTERPRET is set"
    return obstacle(preferred("auto", device), device, dtype)


def backend() -> str:
    """The one to time on this machine."""
    return "eager" if why_no_kernels() else preferred("auto", device_and_dtype()[0])


def compiled(function: Provider) -> Provider:
    torch.compiler.reset()  # past a few shapes it would silently stop compiling
    return torch.compile(function, dynamic=False)


def work(case: Case, provider: str, mode: str) -> Work:
    function, leaves = case.providers[provider], [x.detach().requires_grad_() for x in case.inputs]
    if mode == FORWARD:
        return torch.no_grad()(lambda: function(*leaves))
    gradient = torch.randn_like(function(*leaves).detach())
    return lambda: torch.autograd.grad(function(*leaves), leaves, gradient)[0]


def parity(case: Case, provider: str) -> Comparison:
    """The result and gradients against eager's in fp32, allowing three times eager's own error in the case's dtype."""

    def evaluate(name: str, dtype: torch.dtype) -> list[Tensor]:
        leaves = [x.detach().to(dtype).requires_grad_() for x in case.inputs]
        result = case.providers[name](*leaves)
        torch.manual_seed(0)
        gradient = torch.randn(result.shape, device=result.device).to(case.inputs[0].dtype).to(result.dtype)
        return [result.detach(), *torch.autograd.grad(result, leaves, gradient)]

    dtype = case.inputs[0].dtype
    reference = evaluate("eager", torch.float32)
    found, eager = (compare(evaluate(name, dtype), reference, dtype) for name in (provider, "eager"))
    return Comparison(found.error, max(found.allowed, 3 * eager.error))


def ready(case: Case, provider: str) -> tuple[float | str, dict[str, Work]]:
    """Its error against eager, or why it has none, and its work for each pass, with everything compiled."""
    error: float | str | None = case.inexact.get(provider)
    if error is None:
        if not (comparison := parity(case, provider)).passed:
            raise ValueError(f"wrong result: {comparison}")
        error = comparison.error
    runs = {mode: work(case, provider, mode) for mode in (FORWARD, BOTH)}
    for run in runs.values():
        run()
    return error, runs


def seconds(run: Callable[[], object], device: torch.device) -> list[float]:
    """Repeated timings. On a GPU they are by events, each after L2 has been flushed."""
    if device.type != "cuda":
        return in_turns({"": run}, device)[""]
    from triton.testing import do_bench

    return [ms / 1000 for ms in do_bench(run, warmup=5, rep=_GPU_MILLISECONDS, return_mode="all")]


def in_turns(runs: Mapping[str, Callable[[], object]], device: torch.device) -> dict[str, list[float]]:
    """Each run's timings. A CPU's speed drifts, so there they take several turns."""
    if device.type == "cuda":
        return {name: seconds(run, device) for name, run in runs.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for turn in range(_CPU_TURNS):
        if turn >= 3 and sum(map(sum, times.values())) > _CPU_LONGEST:
            break
        for name, run in runs.items():
            found: list[float] = []
            while not found or sum(found) < _CPU_SECONDS:
                began = time.perf_counter()
                run()
                found.append(time.perf_counter() - began)
            times[name] += found[1:] or found  # the first finds another provider's data in the cache
    return times


def spread(times: list[float]) -> float:
    """The distance between the quartiles, as a share of the median."""
    low, median, high = np.quantile(times, [0.25, 0.5, 0.75]).tolist()
    return (high - low) / median


def peak_bytes(run: Callable[[], object], device: torch.device) -> int:
    """The most that tensors took at once, beyond those that existed before."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        run()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        run()
    assert profile.kineto_results is not None
    changes = sorted((e.start_ns(), e.nbytes()) for e in profile.kineto_results.events() if e.name() == "[memory]")
    return int(torch.tensor([0] + [change for _, change in changes]).cumsum(0).max())


@cache
def ceilings() -> tuple[float, float]:
    """The best seen here: bytes a second of a large copy, read plus written, and FLOP a second of a large matmul."""
    device, dtype = device_and_dtype()
    size, side = (1 << 30, 8192) if device.type == "cuda" else (1 << 27, 1024)
    source, target = torch.ones(2, size // 4, device=device)
    matrix = torch.randn(side, side, device=device, dtype=dtype)
    runs: dict[str, Callable[[], object]] = {"copy": lambda: target.copy_(source), "torch": lambda: matrix @ matrix}
    if device.type == "cpu":  # which library is fastest depends on who made the processor
        runs["ours"] = partial(linear, matrix, matrix, backend=backend())
        if torch.backends.mkldnn.is_available():
            runs["oneDNN"] = partial(torch.nn.functional.linear, matrix.to_mkldnn(), matrix.to_mkldnn())
    best = {name: min(times) for name, times in in_turns(runs, device).items()}
    return 2 * size / best.pop("copy"), 2 * side**3 / min(best.values())


def graphed(runs: Mapping[str, Work], device: torch.device) -> tuple[Mapping[str, Callable[[], object]], str]:
    """Every provider as a CUDA graph, or else none of them, and which it was."""
    replays = {}
    for name, run in runs.items():
        recorder = CudaRecorder(device)
        try:
            recorder.warm_up(run)
            replays[name] = recorder.capture(run)
        except RuntimeError as error:
            return runs, f"no: {name} could not be captured ({one_line(error)[:100]})"
    return replays, "yes"


def measure(case: Case) -> Iterator[Row]:
    """A row for each provider and pass. A provider that fails, or gives a wrong result, gets an error and no time."""
    device, errors, runs = case.inputs[0].device, {}, {}
    for provider in case.providers:
        try:
            errors[provider], runs[provider] = ready(case, provider)
        except Exception as error:  # one provider's failure must not lose the others
            yield {"case": case.name, "provider": provider, "error": f"{type(error).__name__}: {one_line(error)[:300]}"}

    bandwidth, flops = ceilings()
    for mode in (FORWARD, BOTH):
        plain = {provider: passes[mode] for provider, passes in runs.items()}
        timed, graphs = graphed(plain, device) if device.type == "cuda" else (plain, "no")
        times = in_turns(timed, device)
        medians = {provider: statistics.median(found) for provider, found in times.items()}
        for provider, median in medians.items():
            yield {
                "case": case.name,
                "pass": mode,
                "provider": provider,
                "ms": 1000 * median,
                "spread": spread(times[provider]),
                "speed_vs_eager": medians["eager"] / median if "eager" in medians else None,
                "peak_MB": peak_bytes(plain[provider], device) / 1e6,
                "share_of_bandwidth": case.least_bytes[mode] / median / bandwidth,
                "share_of_FLOPs": case.least_flops[mode] / median / flops,
                "parity": errors[provider],
            } | ({"CUDA_graphs": graphs} if device.type == "cuda" else {})


def parser(description: str | None) -> argparse.ArgumentParser:
    made, device = argparse.ArgumentParser(description=description), device_and_dtype()[0]
    add_output(made, device_folder(SCRATCH, device), device_folder(PROFILES, device))
    return made


def add_output(parser: argparse.ArgumentParser, scratch: Path, committed: Path) -> None:
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--out", type=Path, default=scratch, metavar="DIR", help=f"for the results (default: {scratch})")
    where.add_argument(
        "--update-profiles", action="store_const", const=committed, dest="out", help=f"overwrite those in {committed}"
    )


def record(name: str, rows: Iterable[Row], out: Path) -> int:
    """Save each row as it comes, then print them all. Returns 1 if any holds an error."""
    device, _ = device_and_dtype()
    path, done = out / f"{name}.json", []
    for row in rows:
        done.append({key: float(f"{value:.5g}") if isinstance(value, float) else value for key, value in row.items()})
        save(path, done, device)
    print(markdown_table(done), legend(done), sep="\n\n")
    if reason := why_no_kernels():
        print(f"Our kernels were not timed: {reason}.")
    print(f"Saved to {path}")
    return int(any("error" in row for row in done))
