"""Timing of benchmarks. A CPU's speed drifts, so the things that are compared take turns."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from statistics import median
from typing import Any

import numpy as np
import torch

from bench.harness import machine
from fused_kernels.linear import linear
from reader.errors import one_line
from reader.training.graphs import CudaRecorder

Run = Callable[[], object]

_CPU_SECONDS, _CPU_TURNS = 0.08, 7
_CPU_LONGEST = 5  # seconds, after which three turns will do
_GPU_SECONDS, _GPU_LEAST_RUNS = 0.1, 5
_FLUSH_BYTES = 256 << 20  # more than any GPU's L2 cache


def timed(run: Callable[..., object], *arguments: Any) -> float:
    began = time.perf_counter()
    run(*arguments)
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - began


def repeated(run: Run, seconds: float) -> list[float]:
    found = [timed(run)]
    while sum(found) < seconds:
        found.append(timed(run))
    return found


def by_turns(timers: Iterable[Callable[[], float]], rounds: int) -> list[tuple[float, ...]]:
    """Call the timers in turn for some rounds, and return each timer's results."""
    each = list(timers)
    return list(zip(*([timer() for timer in each] for _ in range(rounds)), strict=True))


def by_events(run: Run) -> list[float]:
    """The seconds of each of many runs, by CUDA events. All the runs are queued before the host waits."""
    flush = torch.empty(_FLUSH_BYTES, dtype=torch.uint8, device=machine.device())

    def queued(count: int) -> list[float]:
        events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
        for start, end in events:
            flush.zero_()
            start.record()
            run()
            end.record()
        torch.cuda.synchronize()
        return [start.elapsed_time(end) / 1000 for start, end in events]

    queued(1)  # a warm-up, in which libraries set themselves up
    seconds_each = timed(queued, _GPU_LEAST_RUNS) / _GPU_LEAST_RUNS
    return queued(max(_GPU_LEAST_RUNS, round(_GPU_SECONDS / seconds_each)))


def timings(runs: Mapping[str, Run]) -> dict[str, list[float]]:
    """The seconds of many repeats of each short run. On a GPU each is timed by events, after L2 has been flushed."""
    if machine.on_gpu():
        return {name: by_events(run) for name, run in runs.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    for turn in range(_CPU_TURNS):
        if turn >= 3 and sum(map(sum, times.values())) > _CPU_LONGEST:
            break
        for name, run in runs.items():
            found = repeated(run, _CPU_SECONDS)
            times[name] += found[1:] or found  # the first repeat finds another provider's data in the cache
    return times


def spread(times: Sequence[float]) -> float:
    """The interquartile range, as a share of the median."""
    low, middle, high = np.quantile(times, [0.25, 0.5, 0.75]).tolist()
    return (high - low) / middle


def ratio(name: str, above: Sequence[float], below: Sequence[float]) -> dict[str, float]:
    """The median of the turns' ratios, and their spread."""
    ratios = [a / b for a, b in zip(above, below, strict=True)]
    return {name: median(ratios), "spread": spread(ratios)}


@cache
def ceilings() -> tuple[float, float]:
    """This machine's best measured bytes a second (a large copy, read plus written) and FLOP a second (a matmul)."""
    size, side = (1 << 30, 8192) if machine.on_gpu() else (1 << 27, 1024)
    source, target = torch.ones(2, size // 4, device=machine.device())
    matrix = torch.randn(side, side, device=machine.device(), dtype=machine.dtype())
    runs: dict[str, Run] = {"copy": lambda: target.copy_(source), "torch": lambda: matrix @ matrix}
    if not machine.on_gpu():  # which library is fastest depends on who made the processor
        runs["ours"] = partial(linear, matrix, matrix, backend=machine.backend())
        if torch.backends.mkldnn.is_available():
            runs["oneDNN"] = partial(torch.nn.functional.linear, matrix.to_mkldnn(), matrix.to_mkldnn())
    best = {name: min(times) for name, times in timings(runs).items()}
    return 2 * size / best.pop("copy"), 2 * side**3 / min(best.values())


def graphed(runs: Mapping[str, Any]) -> tuple[Mapping[str, Run], dict[str, str]]:
    """On an NVIDIA GPU, capture every run as a CUDA graph, or none if one fails.

    Also returns a column that says which.
    """
    if not machine.has_graphs():
        return runs, {}
    replays = {}
    for name, run in runs.items():
        try:
            recorder = CudaRecorder(machine.device())
            recorder.warm_up(run)
            replays[name] = recorder.capture(run)
        except RuntimeError as error:
            return runs, {"CUDA_graphs": f"no: {name} could not be captured ({one_line(error)[:100]})"}
    return replays, {"CUDA_graphs": "yes"}
