"""Fill the caches of Triton, torch.compile and tokenised text, on all cores, for the parts of a report that follow.

Most jobs are a piece of such a part, run for real with its timings thrown away, so they compile exactly what it needs.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager
from itertools import islice
from unittest import mock

import torch

from bench import harness, learning, ops, processes, resources, step, workloads
from bench.parts import PARTS
from bench.results import Row
from fused_kernels import cases, selfcheck, tuning


def launches(op: str) -> None:
    """On meta tensors, so that the kernels are ready by the time that a training run has read its text."""
    major, minor = torch.cuda.get_device_capability()
    if (arch := 10 * major + minor) in resources.SHARED_MEMORY:
        for workload in cases.of(op).LAUNCHES.values():
            resources.compile_workload(workload, arch, torch.bfloat16)


def check(op: str, backend: str) -> None:
    device, dtype = harness.device_and_dtype() if backend == "triton" else (torch.device("cpu"), torch.float32)
    selfcheck.check(op, cases.Sizes(), backend, device, dtype)


def kernels(folder: str) -> None:
    for case in ops.cases(folder, False):
        harness.ready(case, harness.backend())


def choices_forgotten() -> AbstractContextManager[object]:
    """Inductor chooses among its kernels by timing them, and a choice made on a busy GPU must not be kept.

    Its own switch for that is part of the key of every compiled graph, so the benchmark would find none of them.
    """
    return mock.patch("torch._inductor.remote_cache.RemoteCache.put")


def baseline(folder: str, shape: int) -> None:
    case = next(islice(ops.cases(folder, True), shape, None))
    if ops.COMPILED in case.providers:
        with choices_forgotten():
            harness.ready(case, ops.COMPILED)


def jobs(parts: Sequence[str], data: Sequence[str], scratch: str) -> dict[str, list[str]]:
    """Commands by name. The long ones are first, and those that mostly repeat others are last."""
    found: dict[str, list[str]] = {}

    def part(name: str, *flags: str, label: str = "") -> None:
        if name in parts:
            found[f"{name} {label}".strip()] = processes.module(name, "--out", f"{scratch}/{len(found)}", *flags)

    def call(function: Callable[..., None], *args: object) -> None:
        script = f"from bench.compile import {function.__name__} as job; job(*{args!r})"
        found[" ".join(map(str, (function.__name__, *args)))] = [sys.executable, "-c", script]

    if data:
        part("learning", *data, "--seconds", "1")
    if {"learning", "sanitizer", "step", "breakdown", "startup"} & {*parts}:
        for op in resources.OPS:
            call(launches, op)
    for folder in (folder for name, folder in ops.FOLDERS.items() if name in parts):
        call(kernels, folder)
        for shape in range(len(workloads.shapes(harness.device_and_dtype()[0]))):
            call(baseline, folder, shape)
    checked = {"triton": {"tests", "parity", "sanitizer"}, "numba": {"tests", "parity"}}
    for backend in (backend for backend, users in checked.items() if users & {*parts}):
        for op in cases.FOLDERS:
            call(check, op, backend)
    for name in tuning.CANDIDATES:
        part("sweep", "--check", "--only", name, label=name)
    for model in step.MODELS:
        part("step", "--models", model, "--batches", "1", "--rounds", "2", label=model)
    if "sanitizer" in parts:
        found["sanitizer"] = processes.module("sanitized")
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


def rows(commands: Mapping[str, Sequence[str]], workers: int) -> Iterator[Row]:
    with ThreadPoolExecutor(workers) as pool:
        yield from (future.result() for future in as_completed([pool.submit(_run, *job) for job in commands.items()]))


def main() -> int:
    parser = harness.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    learning.add_flags(parser)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        commands = jobs(args.parts, learning.flags(args), scratch)
        return harness.record("compile", rows(commands, processes.workers()), args.out)


if __name__ == "__main__":
    raise SystemExit(main())
