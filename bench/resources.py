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
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from torch import Tensor

from bench.results import environment, markdown_table, save
from kernels import launch, tuning

SHARED_MEMORY = {80: 163 * 1024, 86: 99 * 1024, 90: 227 * 1024}  # per block, by compute capability
DTYPES = {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}

Workload = Callable[[torch.dtype], None]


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


def _meta(dtype: torch.dtype, *shape: int) -> Tensor:
    return torch.empty(shape, dtype=dtype, device="meta")


def _coattention(B: int, M: int, N: int, H: int, P: int) -> Workload:
    def run(dtype: torch.dtype) -> None:
        from kernels.coattention import fused

        context, masks = _meta(dtype, B, M, H), (_meta(torch.bool, B, M), _meta(torch.bool, B, N))
        affinity, values, column_lse = fused.summarise(context, _meta(dtype, B, N, H), *masks, 1.0)
        attended = _meta(dtype, B, N, P)
        result, row_lse = fused.attend(affinity, attended, *masks)
        _, d_weights, delta = fused.attend_backward(result, affinity, attended, row_lse, *masks)
        fused.summarise_backward(values, d_weights, delta, context, affinity, values, column_lse, row_lse, *masks, 1.0)

    return run


def _char_cnn(words: int, W: int, V: int, E: int, K: int, F: int) -> Workload:
    def run(dtype: torch.dtype) -> None:
        from kernels.char_cnn import fused

        ids = _meta(torch.int32, words, W)
        embedding, weight = _meta(torch.float32, V, E), _meta(torch.float32, F, E, K)
        result, winner = fused.forward(ids, embedding, weight, _meta(torch.float32, F), dtype, torch.uint8)
        fused.backward(result, winner, ids, embedding, weight)

    return run


def _lstm(B: int, T: int, H: int, with_state: bool) -> Workload:
    def run(dtype: torch.dtype) -> None:
        from kernels.lstm import fused

        gates, lengths, weight = _meta(dtype, B, T, 8 * H), _meta(torch.int64, B), _meta(dtype, 2, 4 * H, H)
        state = _meta(dtype, 2, B, H) if with_state else None
        output, _, _, active, _, cells = fused.forward(gates, lengths, weight, state, state, True)
        fused.backward(output, state, state, active, cells, lengths, weight)
        fused.forward(gates, lengths, weight, state, state, False)

    return run


def _span_scores(B: int, M: int, H: int, K: int) -> Workload:
    def run(dtype: torch.dtype) -> None:
        from kernels.span_scores import fused

        inputs = _meta(dtype, B, M, H), _meta(dtype, B, M, H), _meta(dtype, H), _meta(torch.bool, B, M)
        fused.backward(fused.forward(*inputs, K), *inputs)

    return run


# The first of each op is the model's own. Those that differ from it only in lengths must not compile anything new.
WORKLOADS: dict[str, dict[str, Workload]] = {
    "coattention": {
        "H 200, P 800": _coattention(128, 160, 32, 200, 800),
        "other lengths": _coattention(135, 37, 1, 200, 800),
        "H 200, P 400, split": _coattention(8, 600, 60, 200, 400),
    },
    "char_cnn": {
        "100 filters of 5 x 8": _char_cnn(4096, 16, 250, 8, 5, 100),
        "other lengths": _char_cnn(1, 7, 250, 8, 5, 100),
    },
    "lstm": {
        "H 100": _lstm(128, 160, 100, False),
        "other lengths": _lstm(1, 37, 100, False),
        "H 100, state": _lstm(128, 160, 100, True),
    },
    "span_scores": {"H 100, K 30": _span_scores(128, 160, 100, 30), "other lengths": _span_scores(1, 1, 100, 30)},
}
# The ends of each op's range: `auto` relies on everything in between fitting too.
EXTREMES: dict[str, dict[str, Workload]] = {
    "coattention": {
        "H 1": _coattention(8, 600, 60, 1, 2),
        "H 128": _coattention(8, 600, 60, 128, 256),
        "H 512": _coattention(8, 600, 60, 512, 1024),
    },
    "char_cnn": {
        "1 filter of 1 x 1": _char_cnn(64, 16, 2, 1, 1, 1),
        "300 filters of 4 x 64": _char_cnn(64, 16, 5000, 64, 4, 300),
        "300 filters of 1 x 256": _char_cnn(64, 16, 5000, 256, 1, 300),
    },
    "lstm": {f"H {H}": _lstm(8, 16, H, True) for H in (1, 33, 128, 256)},
    "span_scores": {"H 1, K 1": _span_scores(8, 600, 1, 1), "H 1000, K 100": _span_scores(8, 600, 1000, 100)},
}


def compile_workload(workload: Workload, arch: int, dtype: torch.dtype) -> list[tuple[Any, tuning.Tiles]]:
    import triton

    compiled = []

    def warm_up(kernel: Any, programs: int, tiles: tuning.Tiles, *args: Any, **constants: Any) -> None:
        compiled.append((kernel.warmup(*args, grid=(programs,), **constants, **launch.options(tiles)), tiles))

    triton.runtime.driver.set_active(_StandInDriver(arch))
    with mock.patch.multiple(launch, run=warm_up, shared_memory=lambda device: SHARED_MEMORY[arch]):
        workload(dtype)
    return compiled


def usage(kernel: Any) -> dict[str, int]:
    """Registers per thread, bytes of stack (spills), and bytes of shared memory."""
    import triton

    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", cubin.name]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = re.search(r"REG:(\d+) STACK:(\d+)", text)
    if found is None:
        raise RuntimeError(f"cuobjdump printed no resource usage: {text}")
    return {"registers": int(found[1]), "spilled_bytes": int(found[2]), "shared_bytes": kernel.metadata.shared}


def _compilations(op: str, arch: int, dtype: torch.dtype, everything: bool) -> Iterator[tuple[str, Any, tuning.Tiles]]:
    for case, workload in (WORKLOADS[op] | (EXTREMES[op] if everything else {})).items():
        for kernel, tiles in compile_workload(workload, arch, dtype):
            yield case, kernel, tiles
    for name, candidates in tuning.CANDIDATES.items():
        for candidate in candidates[1:] if everything and name.startswith(op) else []:
            with tuning.trying(name, candidate):
                compiled = compile_workload(next(iter(WORKLOADS[op].values())), arch, dtype)
            yield from (("tuning candidate", kernel, tiles) for kernel, tiles in compiled)


def survey(ops: list[str], archs: list[int], dtypes: list[str], everything: bool) -> Iterator[dict[str, Any]]:
    """One row for each distinct binary."""
    seen = set()
    for arch, dtype, op in ((arch, dtype, op) for arch in archs for dtype in dtypes for op in ops):
        for case, kernel, tiles in _compilations(op, arch, DTYPES[dtype], everything):
            if kernel.hash not in seen:
                seen.add(kernel.hash)
                row = {"kernel": kernel.name, "case": case, "arch": f"sm_{arch}", "dtype": dtype, "tiles": str(tiles)}
                yield row | usage(kernel) | {"fits": kernel.metadata.shared <= SHARED_MEMORY[arch]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--op", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--arch", nargs="+", type=int, choices=SHARED_MEMORY, default=[86, 90])
    parser.add_argument("--dtype", nargs="+", choices=DTYPES, default=["bf16"])
    parser.add_argument("--all", action="store_true", help="also the extreme sizes and every tuning candidate")
    parser.add_argument("--out", type=Path, help="write JSON here, and a Markdown table beside it")
    args = parser.parse_args()
    os.environ["TRITON_INTERPRET"] = "0"
    if environment(torch.device("cpu"))["triton"] is None:
        raise SystemExit("error: Triton is not installed, so there is nothing to compile")

    rows = list(survey(args.op, args.arch, args.dtype, args.all))
    table = markdown_table(rows)
    print(table)
    if args.out:
        save(args.out, rows, torch.device("cpu"))
        args.out.with_suffix(".md").write_text(table + "\n")
    # A candidate that does not fit one GPU may still be the best on another; the sweep skips it.
    return int(any(not row["fits"] and row["case"] != "tuning candidate" for row in rows))


if __name__ == "__main__":
    raise SystemExit(main())
