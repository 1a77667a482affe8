"""What decoders return, and the loss on it. Logits are fp32 or wider, and -inf in the padding.

`by_token` gives [B, M, columns], as the decoder's layout reads them, and `losses` each row's cross-entropy.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.chains import pointer_losses
from fused_kernels.chains.eager import cross_entropy
from fused_kernels.checks import without_autocast
from reader.data.batches import Batch


class Pointers(NamedTuple):
    start: Tensor  # [B, M]
    end: Tensor  # [B, M]

    def by_token(self) -> Tensor:
        return torch.stack(self, 2)

    def losses(self, batch: Batch, backend: str = "auto") -> Tensor:
        return pointer_losses(*self, batch.first, batch.last, batch.may_be_empty, backend=backend)


class Marks(NamedTuple):
    """A binary prediction for each token. Its loss is the mean over a row's real tokens, times `weight`."""

    logits: Tensor  # [B, M], and anything finite in the padding
    truth: Tensor  # [B, M] bool
    weight: float

    def losses(self, batch: Batch, backend: str = "auto") -> Tensor:
        logits = self.logits.to(torch.promote_types(self.logits.dtype, torch.float32))
        each = F.binary_cross_entropy_with_logits(logits, self.truth.to(logits.dtype), reduction="none")
        return self.weight * (each * batch.context_mask).sum(1) / batch.context_lengths.clamp(min=1)


class Hinted(NamedTuple):
    """Scores with a *hint*: an auxiliary task, read from some hidden units, that only adds to the training loss."""

    own: "Scores"
    hint: Pointers | Marks

    def by_token(self) -> Tensor:
        return self.own.by_token()

    def losses(self, batch: Batch, backend: str = "auto") -> Tensor:
        return self.own.losses(batch, backend) + self.hint.losses(batch, backend)


class Guesses(NamedTuple):
    """Pointers from each of I iterations."""

    start: Tensor  # [I, B, M]
    end: Tensor  # [I, B, M]
    counted: Tensor  # [I, B]: False once an example's guesses have settled

    def by_token(self) -> Tensor:
        last = (self.counted.sum(0) - 1)[None, :, None].expand(1, *self.start.shape[1:])
        return Pointers(self.start.gather(0, last)[0], self.end.gather(0, last)[0]).by_token()

    def losses(self, batch: Batch, backend: str = "auto") -> Tensor:
        each = [Pointers(*logits).losses(batch, backend) * counted for *logits, counted in zip(*self, strict=True)]
        return torch.stack(each).sum(0)


class Spans(NamedTuple):
    logits: Tensor  # [B, M, K]: entry (i, k) is the span from i to i + k

    def by_token(self) -> Tensor:
        return self.logits

    def losses(self, batch: Batch, backend: str = "auto") -> Tensor:
        K, extent = self.logits.shape[2], batch.last - batch.first
        target = (batch.first * K + extent.clamp(max=K - 1)).clamp(min=-1)
        # An answer longer than K has no loss, because its truncated span would teach the wrong end.
        return cross_entropy(self.logits.flatten(1), target, batch.may_be_empty) * (extent < K)


Scores = Pointers | Hinted | Guesses | Spans


def span_loss(scores: Scores, batch: Batch, backend: str = "auto") -> Tensor:
    losses = scores.losses(batch, backend)
    with without_autocast(losses.device):
        return losses @ batch.weight.to(losses.dtype)
