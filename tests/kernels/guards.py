"""Launch CPU kernels with each tensor against a page that cannot be touched, so that a stray access is a crash."""

import ctypes
import mmap

import numpy as np
import torch

from fused_kernels.cpu.launch import call

PAGE = mmap.PAGESIZE


def fenced(tensor, at_end):
    """A copy that starts just after such a page, or ends just before one."""
    if not isinstance(tensor, torch.Tensor) or not tensor.numel():
        return tensor
    assert tensor.is_contiguous()
    room = -(-tensor.nbytes // PAGE) * PAGE
    memory = torch.frombuffer(mmap.mmap(-1, room + 2 * PAGE), dtype=torch.uint8)
    for fence in (0, PAGE + room):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.data_ptr() + fence), PAGE, 0) == 0
    start = PAGE + (room - tensor.nbytes) * at_end
    copy = memory[start : start + tensor.nbytes].view(tensor.dtype)
    ctypes.memmove(copy.data_ptr(), tensor.data_ptr(), tensor.nbytes)
    return copy


def guarded_call(kernel, tasks, memory, *args):
    """On one thread against each fence, and then as usual. All three must write the same bits."""
    runs, tensors = [], [torch.from_numpy(x) if isinstance(x, np.ndarray) else x for x in args]
    for at_end in (False, True):
        runs.append([fenced(x, at_end) for x in tensors])
        scratch = fenced(torch.full((1, memory.shape[1]), float("nan")), at_end).view(1, memory.shape[1])
        call(kernel, tasks, scratch, *runs[-1])
    call(kernel, tasks, memory, *args)
    for same in zip(tensors, *runs, strict=True):
        if isinstance(same[0], torch.Tensor):
            assert len({ctypes.string_at(x.data_ptr(), x.nbytes) for x in same}) == 1, kernel.__name__
