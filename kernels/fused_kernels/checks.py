"""Argument checks and autocast, shared by the ops. Every error names the argument."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor

from fused_kernels.internals import autocasting

FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def check_tensor(
    name: str,
    tensor: Tensor,
    shape: tuple[int | str, ...] | None,
    dtypes: tuple[torch.dtype, ...],
    device: torch.device | None = None,
) -> None:
    """Raise unless `tensor` has this shape, one of these dtypes, and this device.

    A letter in `shape` accepts any size. None accepts any shape, or any device.
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, got {type(tensor).__name__}")
    if shape is not None and not _has_shape(tensor, shape):
        raise ValueError(f"{name} must have shape [{', '.join(map(str, shape))}], got {list(tensor.shape)}")
    if tensor.dtype not in dtypes:
        raise TypeError(f"{name} must have dtype {' or '.join(map(str, dtypes))}, got {tensor.dtype}")
    if device is not None and tensor.device != device:
        raise ValueError(f"{name} must be on {device} with the other arguments, got {tensor.device}")


def _has_shape(tensor: Tensor, shape: tuple[int | str, ...]) -> bool:
    if tensor.dim() != len(shape):
        return False
    for size, wanted in zip(tensor.shape, shape, strict=True):  # a generator would take twice as long
        if not isinstance(wanted, str) and size != wanted:
            return False
    return True


def cast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Convert `tensor` to `dtype`, skipping `Tensor.to`, which takes microseconds even with nothing to do."""
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The dtype that a matmul on `tensor` would run in."""
    if autocasting(tensor.device) and tensor.dtype != torch.float64:
        return torch.get_autocast_dtype(tensor.device.type)
    return tensor.dtype


def partner_dtypes(tensor: Tensor) -> tuple[torch.dtype, ...]:
    """The dtypes that may accompany `tensor`: its own, or any that autocast converts."""
    return FLOATS[:3] if autocasting(tensor.device) and tensor.dtype != torch.float64 else (tensor.dtype,)


def without_autocast(device: torch.device) -> AbstractContextManager[object]:
    return torch.autocast(device.type, enabled=False) if autocasting(device) else nullcontext()
