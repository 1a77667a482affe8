"""Finding and zeroing padded rows. Select, never multiply: zero times NaN is NaN."""

import torch
from torch import Tensor


def real_positions(x: Tensor, lengths: Tensor) -> Tensor:
    """[B, T] for x [B, T, ...]: True before each row's length."""
    return torch.arange(x.shape[1], device=x.device) < lengths[:, None]


def zero_padding(x: Tensor, real: Tensor) -> Tensor:
    """x [..., width] with zeros where `real` [...] is False."""
    return torch.where(real[..., None], x, 0)
