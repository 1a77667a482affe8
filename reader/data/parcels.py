"""A batch packed into one buffer, so that it reaches a GPU in one copy."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from reader.data.batches import Batch, Shape

_ALIGNMENT = 16  # bytes. Triton compiles a kernel again for a pointer that is less aligned


class Parcel(NamedTuple):
    buffer: Tensor  # uint8
    places: list[tuple[slice, torch.dtype, torch.Size]]
    shape: Shape

    @staticmethod
    def of(batch: Batch, pinned: bool = False) -> "Parcel":
        places, end = [], 0
        for tensor in batch:
            places.append((slice(end, end + tensor.nbytes), tensor.dtype, tensor.shape))
            end += -(-tensor.nbytes // _ALIGNMENT) * _ALIGNMENT
        buffer = torch.empty(end, dtype=torch.uint8, pin_memory=pinned)
        written = buffer.numpy()  # copy with NumPy, because PyTorch's copy would wake its thread pool
        for (where, _, _), tensor in zip(places, batch, strict=True):
            written[where] = tensor.numpy().reshape(-1).view(np.uint8)
        return Parcel(buffer, places, batch.shape)

    def to(self, device: torch.device) -> Batch:
        """The batch as views of the buffer, which is copied only if it is on another device."""
        buffer = self.buffer.to(device, non_blocking=True)
        return Batch(*(buffer[where].view(dtype).view(size) for where, dtype, size in self.places))
