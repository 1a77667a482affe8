"""The chains in plain PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.masks import masked_logits, masked_softmax, real_positions, zero_padding


def look_up(
    words: Tensor, context: Tensor, context_lengths: Tensor, question: Tensor, question_lengths: Tensor,
    places: Tensor, ends: Tensor,
) -> tuple[Tensor, ...]:  # fmt: skip
    texts = (context, context_lengths), (question, question_lengths)
    return tuple(zero_padding(F.embedding(ids, words), real_positions(ids, lengths)) for ids, lengths in texts)


def highway(x: Tensor, projected: Tensor) -> Tensor:
    gate, transformed = projected.chunk(2, -1)
    return torch.lerp(x, transformed.relu(), gate.sigmoid())


def pool(states: Tensor, hidden: Tensor, weight: Tensor, lengths: Tensor) -> Tensor:
    scores = F.linear(hidden.relu(), weight[None]).mT  # [B, 1, N]
    return (masked_softmax(scores, real_positions(states, lengths)[:, None], 2) @ states).squeeze(1)


def pointer_logits(states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor) -> Tensor:
    scores = states @ weight.mT if bias is None else F.linear(states, weight, bias)  # [B, M, K]
    return masked_logits(scores.permute(2, 0, 1).contiguous(), lengths)


def pointer_losses(start: Tensor, end: Tensor, first: Tensor, last: Tensor, may_be_empty: Tensor) -> Tensor:
    return cross_entropy(start, first, may_be_empty) + cross_entropy(end, last, may_be_empty)


def cross_entropy(logits: Tensor, target: Tensor, may_be_empty: Tensor) -> Tensor:
    """Each row's cross-entropy. Where a row may be empty, "no answer here" is target -1, with a fixed logit of 0.

    That puts the logits of every window and every question on one scale, at no cost in parameters.
    """
    nothing = torch.where(may_be_empty, 0.0, float("-inf"))[:, None]
    return F.cross_entropy(torch.cat([nothing, logits], 1), target + 1, reduction="none")
