"""Masks for padding and for dropout. Padding is selected away, never multiplied: zero times NaN is NaN."""

import torch
from torch import Tensor

from fused_kernels.checks import cast


def real_positions(x: Tensor, lengths: Tensor) -> Tensor:
    """[B, T] for x [B, T, ...]: True before each row's length."""
    return torch.arange(x.shape[1], device=x.device) < lengths[:, None]


def zero_padding(x: Tensor, real: Tensor) -> Tensor:
    """x [..., width] with zeros where `real` [...] is False."""
    return torch.where(real[..., None], x, 0)


def masked_logits(logits: Tensor, lengths: Tensor) -> Tensor:
    """[..., B, T] in at least fp32, with -inf in the padding."""
    logits = cast(logits, torch.promote_types(logits.dtype, torch.float32))
    return logits.masked_fill(torch.arange(logits.shape[-1], device=logits.device) >= lengths[:, None], float("-inf"))


def masked_softmax(scores: Tensor, real: Tensor, dim: int) -> Tensor:
    """Over nothing real it is uniform, where -inf would give NaN."""
    return torch.where(real, scores, torch.finfo(scores.dtype).min).softmax(dim)


def draw_kept(x: Tensor, dropout: float) -> tuple[Tensor | None, float]:
    """Which features of x [B, T, I] each sequence keeps, as [B, I] or None for all, and the gain that makes up for it.

    One mask for each sequence is far cheaper to draw than one for each token.
    """
    if not dropout:
        return None, 1.0
    return x.new_empty(x.shape[0], x.shape[2], dtype=torch.bool).bernoulli_(1 - dropout), 1 / (1 - dropout)


def dropped(x: Tensor, kept: Tensor | None, gain: float) -> Tensor:
    return x if kept is None else x * kept[:, None].to(x.dtype).mul_(gain)
