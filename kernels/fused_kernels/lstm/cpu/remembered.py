"""Packed weights, kept for as long as the weights are alive and have the same bits."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_Packed = TypeVar("_Packed")


class _Entry(NamedTuple):
    places: list[tuple[Any, ...]]  # each tensor's address, shape and dtype
    views: list[Any]  # of the memory there. They do not own it, so they are read only while the places are the same
    copies: list[bytearray]
    packed: Any


_entries: Any = WeakIdKeyDictionary()  # by the first tensor


def remembered(tensors: Sequence[Tensor | None], pack: Callable[[], _Packed]) -> _Packed:
    """What `pack` gave when these contiguous CPU tensors last changed. The first is never None.

    Their bytes are compared with a copy. PyTorch's version counters would be quicker, but they miss a write through
    `.data` or NumPy, and inference tensors have none. The bytes are not read through `Tensor.numpy`, after which a
    storage can never be resized. FSDP and offloading free weights by resizing them.
    """
    present = [x for x in tensors if x is not None]
    places = [(x.data_ptr(), x.shape, x.dtype) for x in present]
    entry = _entries.get(present[0])
    if entry is None or entry.places != places or not all(map(bytearray.__eq__, entry.copies, entry.views)):
        _forget_freed()
        views = [_bytes_of(x) for x in present]
        entry = _entries[present[0]] = _Entry(places, views, [bytearray(view) for view in views], pack())
    return entry.packed


def _bytes_of(x: Tensor) -> Any:
    if not x.is_cpu:
        raise ValueError(f"an LSTM's weights must be on the CPU with its input, got {x.device}")
    if x.untyped_storage().nbytes() < x.storage_offset() * x.itemsize + x.nbytes:
        raise RuntimeError("an LSTM's weights have been freed: restore their storage before calling it")
    return (ctypes.c_char * x.nbytes).from_address(x.data_ptr())


def _forget_freed() -> None:
    """Drop the copies of weights that were freed or moved, or a model that offloads its layers would save nothing."""
    for reference in _entries.keyrefs():
        first = reference()
        entry = None if first is None else _entries.get(first)
        if entry is not None and entry.places[0][0] != first.data_ptr():
            _entries.pop(first, None)
