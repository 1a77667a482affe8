"""Zeroing padded rows in the eager versions. Select, never multiply: zero times NaN is NaN."""

import torch
from torch import Tensor


def zero_padding(x: Tensor, real: Tensor, *, in_place: bool = False) -> Tensor:
    """x [B, T, width] with zeros where `real` [B, T] is False. `in_place` allows `x` to be overwritten."""
    if x.device.type != "cpu" or torch.compiler.is_compiling():
        return torch.where(real[:, :, None], x, 0)
    # The CPU's `where` is not vectorised, and a sorted batch has few padded rows to visit.
    return (x if in_place else x.clone()).index_put_((~real).nonzero(as_tuple=True), x.new_zeros(()))
