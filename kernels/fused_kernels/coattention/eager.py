"""Coattention in plain PyTorch."""

import torch
from torch import Tensor

from fused_kernels.masks import masked_softmax, zero_padding
from fused_kernels.products import product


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
    return product(over_question, values, context_mask)  # zero in the padding


def attention(
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float
) -> tuple[Tensor, Tensor]:
    """The two softmaxes of the affinity: over the context [B, N, M], and over the question [B, M, N]."""
    dtype = context.dtype
    if dtype == torch.float16:  # an affinity passes 65,504 long before the inputs do
        context, question = context.float(), question.float()
    affinity = product(question, context.mT)  # [B, N, M]
    if scale != 1:
        affinity = affinity * scale
    over_context, over_question = softmaxes(affinity, context_mask, question_mask)
    return over_context.to(dtype), over_question.to(dtype)


def softmaxes(affinity: Tensor, context_mask: Tensor, question_mask: Tensor) -> tuple[Tensor, Tensor]:
    """The softmaxes of an affinity [B, N, M]: over the context [B, N, M], and over the question [B, M, N]."""
    # With no real position a softmax is uniform, which is harmless, as the rows that it weighs are all zero.
    over_context = masked_softmax(affinity, context_mask.unsqueeze(1), 2)
    over_question = masked_softmax(affinity, question_mask.unsqueeze(2), 1)
    return over_context, over_question.mT
