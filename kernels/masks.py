"""Zeroing padded rows in the eager versions. Select, never multiply: zero times NaN is NaN."""

import torch
from torch import Tensor


def zero_padding(x: Tensor, real: Tensor) -> Tensor:
    """x [..., width] with zeros where `real` [...] is False."""
    return torch.where(real[..., None], x, 0)
