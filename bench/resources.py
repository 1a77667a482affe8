"""Compile what the launchers would launch, for GPUs that need not be present, and report what each kernel uses.

    python -m bench.resources [--arch 80 86 90] [--dtype bf16 fp16 fp32] [--all] [--out FILE.json]

Exits 1 if a kernel needs more shared memory than its GPU has. The launchers run on meta tensors under a stand-in
driver, so the specialisations are the real ones.
"""

import argparse
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import torch

from bench.results import environment, markdown_table, save
from fused_kernels import cases, launch, tuning

SHARED_MEMORY = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}  # per block, by compute capability
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

OPS = [*cases.FOLDERS.values(), "match", "chains"]
_CANDIDATE = "tuning candidate"


class _StandInDriver:
    """Enough of a driver for `warmup`. Triton caches kernels per device, so each architecture is a device."""

    def __init__(self, arch: int) -> None:
        self.arch = arch

    def get_current_device(self) -> int:
        return self.arch

    def get_current_stream(self, device: int) -> int:
        return 0

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        return GPUTarget("cuda", self.arch, 32)


def compile_workload(workload: cases.Launches, arch: int, dtype: torch.dtype) -> list[tuple[Any, tuning.Tiles]]:
    import triton

    compiled = []

    def warm_up(kernel: Any, programs: int, tiles: tuning.Tiles, *args: Any, **constants: Any) -> None:
        compiled.append((kernel.warmup(*args, grid=(programs,), **constants, **launch.options(tiles)), tiles))

    triton.runtime.driver.set_active(_StandInDriver(arch))
    with mock.patch.object(launch, "run", warm_up), mock.patch.object(tuning, "architecture", lambda _: f"sm_{arch}"):
        workload(dtype)
    return compiled


def usage(kernel: Any, steps: int = 1) -> dict[str, float]:
    """Registers per thread, bytes of stack (spills) and of shared memory, and the machine code of the longest loop.

    A recurrence takes `steps` in each turn of its loop, and is counted for one.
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
    """The instructions from a label to a branch back to it."""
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


def survey(ops: list[str], archs: list[int], dtypes: list[str], everything: bool) -> list[dict[str, Any]]:
    """One row for each distinct binary, with the first case that launches it and then the others."""
    rows: dict[str, dict[str, Any]] = {}
    launched_by: dict[str, dict[str, None]] = defaultdict(dict)
    for arch, dtype, op in product(archs, dtypes, ops):
        for case, kernel, tiles in _compilations(op, arch, DTYPES[dtype], everything):
            if kernel.hash not in rows:
                row = {"kernel": kernel.name, "case": case, "arch": f"sm_{arch}", "dtype": dtype, "tiles": str(tiles)}
                fits = kernel.metadata.shared <= SHARED_MEMORY[arch]
                rows[kernel.hash] = row | usage(kernel, tiles.steps) | {"fits": fits}
            elif case not in (rows[kernel.hash]["case"], _CANDIDATE):
                launched_by[kernel.hash][case] = None
    return [row | {"also_for": "; ".join(launched_by[key])} for key, row in rows.items()]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--op", nargs="+", choices=OPS, default=OPS)
    parser.add_argument("--arch", nargs="+", type=int, choices=SHARED_MEMORY, default=[86, 90])
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=["bf16"])
    parser.add_argument("--all", action="store_true", help="also the extreme sizes and every tuning candidate")
    parser.add_argument("--out", type=Path, help="write JSON here, and a Markdown table beside it")
    args = parser.parse_args()
    os.environ["TRITON_INTERPRET"] = "0"
    if environment(torch.device("cpu"))["triton"] is None:
        raise SystemExit("error: Triton is not installed, so there is nothing to compile")

    rows = survey(args.op, args.arch, args.dtype, args.all)
    table = markdown_table(rows)
    print(table)
    if args.out:
        save(args.out, rows, torch.device("cpu"))
        args.out.with_suffix(".md").write_text(table + "\n")
    # A candidate that does not fit one GPU may still be the best on another; the sweep skips it.
    return int(any(not row["fits"] and row["case"] != _CANDIDATE for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
