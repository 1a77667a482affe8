"""The one place where kernels are launched, and what a launcher may ask about the device."""

from contextlib import nullcontext
from typing import Any

import torch

from fused_kernels.counting import cdiv as cdiv
from fused_kernels.counting import counts
from fused_kernels.tuning import Tiles

# Off a GPU the launchers plan for an H100, so that the interpreter runs the grids and paths that a GPU gets.
_H100_MULTIPROCESSORS = 132


def run(kernel: Any, programs: int, tiles: Tiles, *args: Any, **constants: Any) -> None:
    """Launch a one-dimensional grid on the device of the first argument, whichever device is current."""
    if programs == 0:
        return
    counts[kernel.__name__] += 1
    device = args[0].device
    with torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        kernel[(programs,)](*args, **constants, **options(tiles))


def options(tiles: Tiles) -> dict[str, Any]:
    chosen: dict[str, Any] = {"num_warps": tiles.warps, "num_stages": tiles.stages, "maxnreg": tiles.registers}
    chosen["enable_fp_fusion"] = True  # asked for by name, because Triton's default is changing
    if tiles.planned_for:
        chosen["arch"] = tiles.planned_for  # only Triton's own passes read this. LLVM and ptxas target the real GPU
    return chosen


def multiprocessors(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).multi_processor_count
    return _H100_MULTIPROCESSORS


def dot_precision(dtype: torch.dtype) -> str:
    """Triton's fp32 dot defaults to TF32. Follow PyTorch's matmul setting instead."""
    return "tf32" if dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32" else "ieee"


def padded(size: int) -> int:
    """The smallest tile side that holds `size`: a power of two, and at least the 16 that a dot needs."""
    return max(16, 1 << (size - 1).bit_length())
