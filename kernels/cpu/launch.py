"""The one place where CPU kernels are launched.

They run on PyTorch's own threads, through its stable C interface. So they follow `torch.set_num_threads`, and no
second pool spins against the first. Each output belongs to one task, so no result depends on the number of threads.
"""

import ctypes
import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import torch

from fused_kernels.launch import cdiv, counts

_LINE = 16  # floats in a cache line, which no two threads' scratch may share
_forked = False


def _note_fork() -> None:
    global _forked
    _forked = True


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def threads() -> int:
    """A forked child stays on one: OpenMP would wait for ever for threads that only the parent has."""
    return 1 if _forked else torch.get_num_threads()


def run(kernel: Any, tasks: int, scratch: int, *args: Any) -> None:
    """Do tasks 0 to `tasks` - 1, without the GIL. Each thread gets `scratch` floats. None is an `absent` tensor."""
    if tasks == 0:
        return
    counts[f"numba.{kernel.__name__}"] += 1
    workers = min(tasks, threads())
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
    if _parallel_for()(0, workers, 1, kernel.compiled.address, block):
        raise RuntimeError(f"PyTorch could not run {kernel.__name__} on its threads")


@cache
def _parallel_for() -> Any:
    name = {"darwin": "libtorch_cpu.dylib", "win32": "torch_cpu.dll"}.get(sys.platform, "libtorch_cpu.so")
    function = ctypes.CDLL(str(Path(torch.__file__).parent / "lib" / name)).torch_parallel_for
    function.argtypes = [ctypes.c_int64] * 3 + [ctypes.c_void_p] * 2
    return function
