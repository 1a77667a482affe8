"""Coattention in plain PyTorch."""

import torch
from torch import Tensor

from fused_kernels.masks import zero_padding


def coattention(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    scale: float,
    projection: Tensor | None,
) -> Tensor:
    context = zero_padding(context, context_mask)  # [B, M, H]
    question = zero_padding(question, question_mask)  # [B, N, H]
    over_context, over_question = attention(context, question, context_mask, question_mask, scale)

    summary = zero_padding(over_context @ context, question_mask)  # [B, N, H]
    values = torch.cat([question, summary], -1)  # [B, N, 2H]
    if projection is not None:
        values = values @ projection  # [B, N, P]
    return zero_padding(over_question @ values, context_mask)


def attention(
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    """The two softmaxes of the affinity: over the context [B, N, M], and over the question [B, M, N]."""
    dtype = context.dtype
    if dtype == torch.float16:  # an affinity passes 65,504 long before the inputs do
        context, question = context.float(), question.float()
    affinity = question @ context.mT  # [B, N, M]
    if scale != 1:
        affinity = affinity * scale
    over_context, over_question = softmaxes(affinity, context_mask, question_mask)
    return over_context.to(dtype), over_question.to(dtype)


def softmaxes(affinity: Tensor, context_mask: Tensor, question_mask: Tensor) -> tuple[Tensor, Tensor]:
    """The same, from any affinity [B, N, M]."""
    # With -inf, a softmax over nothing real would be NaN. This way it is uniform over rows that are all zero.
    lowest = torch.finfo(affinity.dtype).min
    over_context = torch.where(context_mask[:, None, :], affinity, lowest).softmax(2)
    over_question = torch.where(question_mask[:, :, None], affinity, lowest).softmax(1)
    return over_context, over_question.mT
