"""Our kernels under compute-sanitizer, for stray accesses, races in shared memory and misused barriers.

Only our kernels are instrumented, which rules out initcheck: it would not see PyTorch's kernels fill their inputs.
"""

import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from unittest import mock

import torch

from bench.harness import processes
from bench.harness.results import Row
from bench.ops import resources
from fused_kernels import cases, launch
from reader.errors import InputError

TOOLS = "memcheck", "racecheck", "synccheck"
PLANTED, FINISHED = "planted_overrun", "The workload ran to its end."
_CLEAN = "SUMMARY: 0 (errors|hazards)"
# Padding keeps an overrun out of the next tensor. Libraries probe the driver with calls that are meant to fail.
_MEMCHECK = "--padding", "4096", "--report-api-errors", "no"


def _under(tool: str, kernels: Sequence[str], *arguments: str) -> tuple[int, str]:
    options = ["--tool", tool, "--error-exitcode", "1", "--print-limit", "20", "--show-backtrace", "device"]
    if tool == "memcheck":
        options += _MEMCHECK
    for name in kernels:
        options += ["--kernel-name", f"kne={name}"]
    command = [str(processes.sanitizer()), *options, sys.executable, "-m", "bench.ops.sanitized", *arguments]
    # PyTorch's allocator cuts tensors from large blocks, in which an overrun is no fault.
    status, output = processes.on_one_core(command, PYTORCH_NO_CUDA_MEMORY_CACHING="1")
    print(" ".join(command), output, sep="\n")
    return status, output


def _said(status: int, output: str) -> str:
    """The sanitizer's first finding and its location, or else the workload's last error."""
    lines = [line for line in re.findall(r"^=+ +(\S.*)", output, re.MULTILINE) if line != "COMPUTE-SANITIZER"]
    if lines and not re.search(_CLEAN, lines[0]):
        return " ".join(lines[:2])[:300]
    return processes.last_words(status, output)


def _check(tool: str, kernels: Sequence[str]) -> Row:
    """Run one sanitizer tool. Its output is checked too, as its status can be 0 after a warning or a crash."""
    status, output = _under(tool, kernels)
    if status == 0 and FINISHED in output and re.search(_CLEAN, output):
        return {"check": tool, "result": "nothing found"}
    return {"check": tool, "error": f"{tool}: {_said(status, output)}"}


def _check_the_checker() -> Row:
    status, output = _under("memcheck", [PLANTED], PLANTED)
    if "Invalid __global__ write" in output:
        return {"check": PLANTED, "result": "found, as it should be"}
    return {"check": PLANTED, "error": f"memcheck missed a planted overrun: {_said(status, output)}"}


def _every_kernel() -> set[str]:
    with mock.patch.object(launch, "run") as run:
        for own in map(cases.of, resources.OPS):
            for launches in (own.LAUNCHES | own.EXTREMES).values():
                launches(torch.bfloat16)
    return {call.args[0].__name__ for call in run.call_args_list}


def checks(kernels: Sequence[str]) -> Iterator[Row]:
    if not kernels:
        yield {"error": "the workload launched no kernel"}
        return
    yield {"check": "kernels", "result": ", ".join(kernels)}
    if missed := sorted(_every_kernel() - {*kernels}):
        yield {"check": "kernels that were not reached", "result": ", ".join(missed)}
    with ThreadPoolExecutor(len(TOOLS) + 1) as pool:
        started = [pool.submit(_check_the_checker), *(pool.submit(_check, tool, kernels) for tool in TOOLS)]
        yield from (future.result() for future in as_completed(started))


def rows() -> Iterator[Row]:
    if not processes.sanitizer():
        raise InputError("compute-sanitizer is not installed")
    from bench.ops.sanitized import workload

    try:
        workload()  # to learn the kernels' names
    except Exception:  # it will fail again under the sanitizer, which may say why
        traceback.print_exc()
    return checks(sorted(launch.counts))
