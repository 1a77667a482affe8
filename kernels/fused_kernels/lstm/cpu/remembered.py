"""Packed weights, kept for as long as the weights are alive and have the same bits."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary

_Packed = TypeVar("_Packed")
_kept: Any = WeakIdKeyDictionary()


def remembered(tensors: Sequence[Tensor | None], pack: Callable[[], _Packed]) -> _Packed:
    """What `pack` gave when these contiguous CPU tensors last changed. The first is never None.

    Their bytes are compared with a copy. PyTorch's version counters would be quicker, but they miss a write through
    `.data` or NumPy, and inference tensors have none.
    """
    places = [(x.data_ptr(), x.shape) for x in tensors if x is not None]
    before = _kept.get(tensors[0])
    if before is None or before[0] != places or not all(map(bytearray.__eq__, before[1], before[2])):
        views = [x.detach().numpy() for x in tensors if x is not None]  # these keep their memory from being used again
        before = _kept[tensors[0]] = places, [bytearray(view.data) for view in views], views, pack()
    return before[3]
