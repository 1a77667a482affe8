"""Fill the caches of Triton, torch.compile and tokenised text, on all cores, for the parts of a report that follow.

Most jobs are a piece of such a part, run for real with its timings thrown away, so they compile exactly what it needs.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from pathlib import Path
from unittest import mock

import torch

from bench.harness import machine, processes, workloads
from bench.harness.models import MODELS
from bench.harness.parts import PARTS
from bench.harness.results import Row
from bench.ops import public, resources
from fused_kernels import cases, selfcheck, tuning


def launches(op: str) -> None:
    """Compile an op's Triton kernels on meta tensors, so that they are ready when a training run has read its text."""
    major, minor = torch.cuda.get_device_capability()
    if (arch := 10 * major + minor) in resources.SHARED_MEMORY:
        for workload in cases.of(op).LAUNCHES.values():
            resources.compile_workload(workload, arch, torch.bfloat16)


def check(op: str, backend: str) -> None:
    device, dtype = (machine.device(), machine.dtype()) if backend == "triton" else (torch.device("cpu"), torch.float32)
    selfcheck.check(op, cases.Sizes(), backend, device, dtype)


def kernels(folder: str) -> None:
    for shape in workloads.shapes():
        public.ready(public.case_of(folder, shape), machine.backend())


def choices_forgotten() -> AbstractContextManager[object]:
    """Keep Inductor from caching its autotuning results, as a choice that was timed on a busy GPU must not be kept.

    Inductor's own switch for that is part of every compiled graph's key, so the benchmark would find none of them.
    """
    return mock.patch("torch._inductor.remote_cache.RemoteCache.put")


def baseline(folder: str, shape: str) -> None:
    if public.COMPILED in (case := public.case_of(folder, shape, True)).plain:
        with choices_forgotten():
            public.ready(case, public.COMPILED)


def jobs(parts: Sequence[str], data: Sequence[str], scratch: str) -> dict[str, list[str]]:
    """The commands that fill the caches, by name. Long ones come first, and those that mostly repeat others last."""
    found: dict[str, list[str]] = {}

    def part(name: str, *flags: str, label: str = "") -> None:
        if name in parts:
            found[f"{name} {label}".strip()] = processes.benchmark(name, "--out", f"{scratch}/{len(found)}", *flags)

    def call(function: Callable[..., None], *args: object) -> None:
        script = f"from bench.ops.compile import {function.__name__} as job; job(*{args!r})"
        found[" ".join(map(str, (function.__name__, *args)))] = [sys.executable, "-c", script]

    if data:
        part("learning", *data, "--seconds", "1")
    if {"learning", "sanitizer", "step", "breakdown", "startup"} & {*parts}:
        for op in resources.OPS:
            call(launches, op)
    for folder in (folder for name, folder in public.FOLDERS.items() if name in parts):
        call(kernels, folder)
        for shape in workloads.shapes():
            call(baseline, folder, shape)
    checked = {"triton": {"tests", "parity", "sanitizer"}, "numba": {"tests", "parity"}}
    for backend in (backend for backend, users in checked.items() if users & {*parts}):
        for op in cases.served_by(backend):
            call(check, op, backend)
    for name in tuning.CANDIDATES:
        part("sweep", "--check", "--kernels", name, label=name)
    for model in MODELS:
        part("step", "--models", model, "--batches", "1", "--rounds", "2", label=model)
    if "sanitizer" in parts:
        found["sanitizer"] = [sys.executable, "-m", "bench.ops.sanitized"]
    return found


def _run(name: str, command: Sequence[str]) -> Row:
    print(f"started {name}")
    began = time.perf_counter()
    status, output = processes.on_one_core(command)
    row = {"job": name, "seconds": time.perf_counter() - began}
    if not status:
        return row
    print(f"{name} failed:", output, sep="\n")
    return row | {"error": f"{name} failed: {processes.last_words(status, output)}"}


def side_by_side(commands: Mapping[str, Sequence[str]], workers: int) -> Iterator[Row]:
    with ThreadPoolExecutor(workers) as pool:
        yield from (future.result() for future in as_completed([pool.submit(_run, *job) for job in commands.items()]))


def rows(
    parts: Sequence[str] = tuple(PARTS), train: Path | None = None, dev: Path | None = None, vectors: str | None = None,
    seconds: Sequence[float] = (),
) -> Iterator[Row]:  # fmt: skip
    """Run the jobs side by side.

    It takes the flags of `learning`, but runs that for a second, whatever `seconds` is.
    """
    data = [f"--train={train}", f"--dev={dev}", f"--vectors={vectors}"] if train and dev and vectors else []
    with tempfile.TemporaryDirectory() as scratch:
        yield from side_by_side(jobs(parts, data, scratch), processes.workers())
