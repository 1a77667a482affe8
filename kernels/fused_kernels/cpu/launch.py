"""The one place where CPU kernels are launched. Each output belongs to one task, so threads change no result."""

import struct
from functools import cache
from typing import Any

import numpy as np

from fused_kernels.counting import counts
from fused_kernels.cpu import threads
from fused_kernels.cpu.layout import LINE, whole
from fused_kernels.cpu.loader import SCRATCH, Launchable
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
    """Check the arguments' dtypes and launch. `memory` is the scratch of every thread, [workers, floats]."""
    (workers, floats), values = memory.shape, [memory, *args]
    for index, kind in kernel.pointers:
        argument = values[index]
        if argument is None:
            values[index] = 0
        elif _name_of(argument.dtype) != kind and kind != "any":
            raise TypeError(f"{kernel.__name__} takes {kind}, got {argument.dtype}")
        elif isinstance(argument, np.ndarray):
            if not argument.flags.c_contiguous:
                raise TypeError(f"{kernel.__name__} takes contiguous arrays")
            values[index] = argument.ctypes.data
        elif argument.is_cpu:
            values[index] = argument.data_ptr()
        else:
            raise TypeError(f"{kernel.__name__} takes tensors on the CPU, got one on {argument.device}")
    block = kernel.block()
    kernel.layout.pack_into(block, 0, 0, tasks, values[0], floats, *values[1:])
    if kernel.long:
        threads.call_without_spinning(workers, kernel.loaded.address, block, (memory, args))
    else:
        threads.call(workers, kernel.loaded.address, block)


class Repeated:
    """A launch that is laid out once, for a kernel that may be quicker than doing so.

    Arrays are addresses here, and nothing checks them. A call gives the scratch, which has `floats` for each worker,
    and the kernel's first `changing` arrays. `fixed` are its other arguments.
    """

    def __init__(self, kernel: Launchable, tasks: int, workers: int, floats: int, changing: int, *fixed: int) -> None:
        self._name, self._address = f"numba.{kernel.__name__}", kernel.loaded.address
        self._workers, self._floats = workers, floats
        self._block = kernel.layout.pack(0, tasks, 0, floats, *[0] * changing, *fixed)
        self._copy, self._write = kernel.block.from_buffer_copy, struct.Struct(f"{2 + changing}q").pack_into

    def __call__(self, owners: object, spin: bool, scratch: int, *arrays: int) -> None:
        """With `spin` it runs on PyTorch's threads, and otherwise on ours. `owners` keep the arrays alive meanwhile."""
        counts[self._name] += 1
        block = self._copy(self._block)  # other threads may be making the same launch
        self._write(block, 8 * SCRATCH, scratch, self._floats, *arrays)
        if spin or self._workers == 1:
            threads.call(self._workers, self._address, block)
        else:
            threads.call_without_spinning(self._workers, self._address, block, owners)


@cache
def _name_of(dtype: object) -> str:
    """NumPy and PyTorch have the same names for their dtypes."""
    return str(dtype).removeprefix("torch.")
