"""The one place where CPU kernels are launched. Each output belongs to one task, so threads change no result."""

from functools import cache
from typing import Any

import numpy as np

from fused_kernels.counting import counts
from fused_kernels.cpu import threads
from fused_kernels.cpu.layout import LINE, whole
from fused_kernels.cpu.loader import Launchable
from fused_kernels.cpu.packing import aligned


def run(kernel: Launchable, tasks: int, scratch: int, *args: Any, workers: int | None = None) -> None:
    """Do tasks 0 to `tasks` - 1 without the GIL, on up to `workers` threads that each get `scratch` floats.

    An argument is a number, a contiguous array or tensor, or None for one that is `absent`.
    """
    if tasks == 0:
        return
    counts[f"numba.{kernel.__name__}"] += 1
    workers = min(tasks, workers or threads.count())
    floats = whole(scratch, LINE)  # so that no two threads share a cache line
    memory: Any
    if kernel.long:
        memory = aligned(workers * floats).reshape(workers, floats)
    else:
        import torch  # an op has PyTorch's threads and its allocator, whose profiler then sees all of the op's memory

        memory = torch.empty(workers, floats, dtype=torch.float32, device="cpu")
    call(kernel, tasks, memory, *args)


def call(kernel: Launchable, tasks: int, memory: Any, *args: Any) -> None:
    """`memory` is [workers, scratch]."""
    address, (_, *kinds) = kernel.loaded  # the first parameter is the task, and the second the scratch
    workers, floats = memory.shape
    values = []
    for argument, kind in zip((memory, *args), kinds, strict=True):
        if kind == "int" or kind == "float":
            values.append(argument)
        elif argument is None:
            values.append(0)
        elif _name_of(argument.dtype) != kind:
            raise TypeError(f"{kernel.__name__} takes {kind}, got {argument.dtype}")
        elif isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError(f"{kernel.__name__} takes contiguous arrays")
            values.append(argument.ctypes.data)
        elif argument.is_cpu:
            values.append(argument.data_ptr())
        else:
            raise TypeError(f"{kernel.__name__} takes tensors on the CPU, got one on {argument.device}")
    block, (scratch, *arguments) = kernel.block(), values
    kernel.layout.pack_into(block, 0, 0, tasks, scratch, floats, *arguments)
    if kernel.long:
        threads.call_without_spinning(workers, address, block, (memory, args))
    else:
        threads.call(workers, address, block)


@cache
def _name_of(dtype: object) -> str:
    """NumPy and PyTorch have the same names for their dtypes."""
    return str(dtype).removeprefix("torch.")
