"""What decoders return, and the loss on it. Logits are fp32 or wider, and -inf in the padding."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from reader.data.batches import Batch


class Pointers(NamedTuple):
    start: Tensor  # [B, M]
    end: Tensor  # [B, M]


class Guesses(NamedTuple):
    """Pointers from each of I iterations."""

    start: Tensor  # [I, B, M]
    end: Tensor  # [I, B, M]
    counted: Tensor  # [I, B]: False once an example's guesses have settled


class Spans(NamedTuple):
    logits: Tensor  # [B, M, K]: entry (i, k) is the span from i to i + k


Scores = Pointers | Guesses | Spans


def by_token(scores: Scores) -> Tensor:
    """[B, M, 2] with start and end logits, or [B, M, K] with those of the spans that begin at each token."""
    if isinstance(scores, Spans):
        return scores.logits
    if isinstance(scores, Guesses):
        last = (scores.counted.sum(0) - 1)[None, :, None].expand(1, *scores.start.shape[1:])
        scores = Pointers(scores.start.gather(0, last)[0], scores.end.gather(0, last)[0])
    return torch.stack(scores, 2)


def span_loss(scores: Scores | tuple[Tensor, Tensor], batch: Batch) -> Tensor:
    """Summed start and end cross-entropy, or one cross-entropy over spans.

    Where a row may be empty, "no answer here" competes with a fixed logit of 0. That puts the logits of every window
    and every question on one scale, at no cost in parameters.
    """
    nothing = torch.where(batch.may_be_empty, 0.0, float("-inf"))[:, None]

    def loss(logits: Tensor, target: Tensor) -> Tensor:
        return F.cross_entropy(torch.cat([nothing, logits], 1), target + 1, reduction="none")

    if isinstance(scores, Spans):
        K, extent = scores.logits.shape[2], batch.last - batch.first
        target = (batch.first * K + extent.clamp(max=K - 1)).clamp(min=-1)
        each = loss(scores.logits.flatten(1), target) * (extent < K)  # a part of the answer would teach the wrong end
    elif isinstance(scores, Guesses):
        rounds = zip(*scores, strict=True)
        each = torch.stack([(loss(s, batch.first) + loss(e, batch.last)) * counted for s, e, counted in rounds]).sum(0)
    else:
        each = loss(scores[0], batch.first) + loss(scores[1], batch.last)
    return (each * batch.weight).sum()
