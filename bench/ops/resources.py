"""Compiles what the launchers would launch, and fails if a kernel needs more memory on chip than its GPU has.

The launchers run on meta tensors under a stand-in driver, so the specialisations are the real ones.
"""

import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest import mock

import torch

from bench.harness.results import Row, record, versions
from fused_kernels import cases, launch, tuning
from reader.errors import InputError

# The most shared memory that a block may have, by compute capability.
SHARED_MEMORY = {80: 163 * 1024, 86: 99 * 1024, 89: 99 * 1024, 90: 227 * 1024, 100: 227 * 1024, 120: 99 * 1024}
TENSOR_MEMORY_COLUMNS = 512  # on sm_100, where Triton keeps the results of large dots in tensor memory
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

OPS = cases.served_by("triton")
_CANDIDATE = "tuning candidate"


def imitate_driver(arch: int) -> None:
    """Give Triton enough of a driver to compile for a GPU. It caches by device, so each architecture is a device."""
    import triton
    from triton.backends.compiler import GPUTarget

    driver = SimpleNamespace(get_current_device=lambda: arch, get_current_stream=lambda device: 0)
    driver.get_current_target = lambda: GPUTarget("cuda", arch, 32)
    triton.runtime.driver.set_active(driver)


def compile_workload(workload: cases.Launches, arch: int, dtype: torch.dtype) -> list[tuple[Any, tuning.Tiles]]:
    compiled = []

    def warm_up(kernel: Any, programs: int, tiles: tuning.Tiles, *args: Any, **constants: Any) -> None:
        compiled.append((kernel.warmup(*args, grid=(programs,), **constants, **launch.options(tiles)), tiles))

    imitate_driver(arch)
    with mock.patch.object(launch, "run", warm_up), mock.patch.object(tuning, "architecture", lambda _: f"sm_{arch}"):
        workload(dtype)
    return compiled


def fits(kernel: Any, arch: int) -> bool:
    columns = getattr(kernel.metadata, "tmem_size", None) or 0
    return bool(kernel.metadata.shared <= SHARED_MEMORY[arch] and columns <= TENSOR_MEMORY_COLUMNS)


def usage(kernel: Any, steps: int = 1) -> dict[str, float]:
    """Registers per thread, bytes of stack (spills) and of shared memory, and the machine code of the longest loop.

    A recurrence takes `steps` steps in each iteration of its loop, and the loop's counts are for one step.
    """
    import triton

    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        tools = triton.knobs.nvidia
        text, code = (
            subprocess.run([*command, cubin.name], capture_output=True, text=True, check=True).stdout
            for command in ([tools.cuobjdump.path, "--dump-resource-usage"], [tools.nvdisasm.path, "--print-code"])
        )
    found, loop = re.search(r"REG:(\d+) STACK:(\d+)", text), longest_loop(code)
    if found is None:
        raise RuntimeError(f"cuobjdump printed no resource usage: {text}")
    return {
        "registers": int(found[1]),
        "spilled_bytes": int(found[2]),
        "shared_bytes": kernel.metadata.shared,
        "loop_instructions": len(loop) / steps,
        "loop_barriers": sum(bool(re.search(r"\bBAR\.", instruction)) for instruction in loop) / steps,
    }


def longest_loop(code: str) -> list[str]:
    """The longest loop in disassembled code: the instructions from a label to a branch back to it."""
    labels: dict[str, int] = {}
    instructions: list[str] = []
    loops: list[list[str]] = [[]]
    for label, instruction in re.findall(r"^(\.L_x_\d+):|/\*[0-9a-f]{4,}\*/\s+(.*);", code, re.MULTILINE):
        if label:
            labels[label] = len(instructions)
            continue
        instructions.append(instruction)
        if (target := re.search(r"BRA.*`\((.*)\)", instruction)) and target[1] in labels:
            loops.append(instructions[labels[target[1]] :])
    return max((loop for loop in loops if len(loop) != 1), key=len)  # every kernel ends in a branch to itself


def _compilations(op: str, arch: int, dtype: torch.dtype, everything: bool) -> Iterator[tuple[str, Any, tuning.Tiles]]:
    own = cases.of(op)
    for case, workload in (own.LAUNCHES | (own.EXTREMES if everything else {})).items():
        for kernel, tiles in compile_workload(workload, arch, dtype):
            yield case, kernel, tiles
    for name, candidates in tuning.CANDIDATES.items():
        for candidate in candidates if everything and dtype == torch.bfloat16 and name.startswith(op) else []:
            for workload in list(own.LAUNCHES.values())[: 2 if op == "lstm" else 1]:
                with tuning.trying(name, candidate):
                    compiled = compile_workload(workload, arch, dtype)
                yield from ((_CANDIDATE, kernel, tiles) for kernel, tiles in compiled)


def survey(ops: Sequence[str], archs: Sequence[int], dtypes: Sequence[str], everything: bool) -> list[Row]:
    """One row for each distinct binary, with the first case that launches it and then the others."""
    rows: dict[str, dict[str, Any]] = {}
    launched_by: dict[str, dict[str, None]] = defaultdict(dict)
    for arch, dtype, op in product(archs, dtypes, ops):
        for case, kernel, tiles in _compilations(op, arch, DTYPES[dtype], everything):
            if kernel.hash not in rows:
                row = {"kernel": kernel.name, "case": case, "arch": f"sm_{arch}", "dtype": dtype, "tiles": str(tiles)}
                rows[kernel.hash] = row | usage(kernel, tiles.steps) | {"fits": fits(kernel, arch)}
            elif case not in (rows[kernel.hash]["case"], _CANDIDATE):
                launched_by[kernel.hash][case] = None
    return [row | {"also_for": "; ".join(launched_by[key])} for key, row in rows.items()]


def save(
    out: Path,
    op: Sequence[str] = OPS,
    arch: Sequence[int] = (86, 90),
    dtype: Sequence[str] = ("bf16",),
    all: bool = False,
) -> int:
    os.environ["TRITON_INTERPRET"] = "0"
    if not (version := versions()["triton"]):
        raise InputError('there is nothing to compile without Triton: pip install "fused-reader[triton]"')
    rows = survey(op, arch, dtype, all)
    status = record("triton-" + ".".join(version.split(".")[:2]), rows, out)
    # A candidate that does not fit one GPU may still be the best on another; the sweep skips it.
    return status or int(any(not row["fits"] and row["case"] != _CANDIDATE for row in rows))
