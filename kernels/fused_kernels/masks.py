"""Masks for padding and for dropout.

Padding is removed with a select and not a product, since zero times NaN is NaN.
"""

import torch
from torch import Tensor

from fused_kernels.checks import cast
from fused_kernels.internals import transforming, unobserved


def real_positions(x: Tensor, lengths: Tensor) -> Tensor:
    """The mask [B, T] of x [B, T, ...], which is True before each row's length."""
    return torch.arange(x.shape[1], device=x.device) < lengths[:, None]


def readable(*tensors: Tensor) -> bool:
    """Whether code may branch on these tensors' values, without waiting for a GPU or fixing the branch in a trace."""
    return tensors[0].is_cpu and not transforming() and unobserved(tensors)


def all_real(real: Tensor) -> bool:
    """Whether the mask is known to hide nothing."""
    return readable(real) and bool(real.all())


def zero_padding(x: Tensor, real: Tensor) -> Tensor:
    """x [..., width] with zeros where `real` [...] is False. It may be x itself, so do not change it in place."""
    if not readable(x, real):
        return torch.where(real[..., None], x, 0)
    if real.all():
        return x
    # On a CPU `where` is not vectorised. ReLU's derivative makes the same selection, and is.
    return torch.ops.aten.threshold_backward.default(x, real.unsqueeze(-1).to(x.dtype), 0)


def masked_logits(logits: Tensor, lengths: Tensor) -> Tensor:
    """Logits [..., B, T] in at least fp32, with -inf in the padding."""
    logits = cast(logits, torch.promote_types(logits.dtype, torch.float32))
    return logits.masked_fill(torch.arange(logits.shape[-1], device=logits.device) >= lengths[:, None], float("-inf"))


def masked_softmax(scores: Tensor, real: Tensor, dim: int) -> Tensor:
    """A softmax over the real positions. With no real position it is uniform, where -inf would give NaN."""
    if all_real(real):
        return scores.softmax(dim)
    return torch.where(real, scores, torch.finfo(scores.dtype).min).softmax(dim)


def draw_kept(x: Tensor, dropout: float) -> tuple[Tensor | None, float]:
    """Draw a dropout mask [B, I] for x [B, T, I], or None without dropout, and the gain that compensates for it.

    One mask for each sequence is far cheaper to draw than one for each token.
    """
    if not dropout:
        return None, 1.0
    return x.new_empty(x.shape[0], x.shape[2], dtype=torch.bool).bernoulli_(1 - dropout), 1 / (1 - dropout)


def dropped(x: Tensor, kept: Tensor | None, gain: float) -> Tensor:
    return x if kept is None else x * kept[:, None].to(x.dtype).mul_(gain)
