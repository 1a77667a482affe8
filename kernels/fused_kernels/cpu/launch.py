"""The one place where CPU kernels are launched. Each output belongs to one task, so threads change no result."""

from typing import Any

import torch

from fused_kernels.cpu import threads
from fused_kernels.launch import cdiv, counts

_LINE = 16  # floats in a cache line, which no two threads' scratch may share


def run(kernel: Any, tasks: int, scratch: int, *args: Any) -> None:
    """Do tasks 0 to `tasks` - 1, without the GIL. Each thread gets `scratch` floats. None is an `absent` tensor."""
    if tasks == 0:
        return
    counts[f"numba.{kernel.__name__}"] += 1
    workers = min(tasks, threads.count())
    memory = torch.empty(workers, cdiv(scratch, _LINE) * _LINE, dtype=torch.float32, device="cpu")
    call(kernel, tasks, memory, *args)


def call(kernel: Any, tasks: int, memory: torch.Tensor, *args: Any) -> None:
    values = []
    for argument, kind in zip(args, kernel.kinds, strict=True):
        if kind is int or kind is float:
            values.append(argument)
        elif argument is None:
            values.append(0)
        elif argument.dtype is kind and argument.is_cpu:
            values.append(argument.data_ptr())
        else:
            raise TypeError(f"{kernel.__name__} takes {kind} on the CPU, got {argument.dtype} on {argument.device}")
    workers, size = memory.shape
    block = kernel.block()
    kernel.layout.pack_into(block, 0, 0, tasks, memory.data_ptr(), size, *values)
    if kernel.long:
        threads.call_without_spinning(workers, kernel.compiled.address, block, (memory, args))
    else:
        threads.call(workers, kernel.compiled.address, block)
