"""The chains as PyTorch operators. Triton is their only backend."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fused_kernels.chains import eager
from fused_kernels.ops import Op


def _op(definition: Callable[..., Any], shapes: Callable[..., list[Tensor]], results: int = 1) -> Op:
    return Op(definition.__name__, definition, shapes, results, part=definition.__name__)


def _look_up(
    words: Tensor, context: Tensor, context_lengths: Tensor, question: Tensor, question_lengths: Tensor,
    places: Tensor, ends: Tensor, backend: str,
) -> list[Tensor]:  # fmt: skip
    return [words.new_empty(*text.shape, words.shape[1]) for text in (context, question)]


def _highway(x: Tensor, projected: Tensor, backend: str) -> list[Tensor]:
    return [x.new_empty(x.shape)]


def _pool(states: Tensor, hidden: Tensor, weight: Tensor, lengths: Tensor, backend: str) -> list[Tensor]:
    """Shapes of the result and of what is saved in fp32: the unrounded result, the scores and their log-sum-exps."""
    B, N, H = states.shape
    return [states.new_empty(B, H), *(states.new_empty(shape, dtype=torch.float32) for shape in ((B, H), (B, N), (B,)))]


def _pointer_logits(states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor, backend: str) -> list[Tensor]:
    return [states.new_empty(weight.shape[-2], *states.shape[:2], dtype=torch.float32)]


def _pointer_losses(
    start: Tensor, end: Tensor, first: Tensor, last: Tensor, may_be_empty: Tensor, backend: str
) -> list[Tensor]:
    """Shapes of the losses, and of each softmax's saved maximum and sum."""
    return [start.new_empty(start.shape[0]), start.new_empty(start.shape[0], 2, 2)]


look_up = _op(eager.look_up, _look_up, 2)
highway = _op(eager.highway, _highway)
pool = _op(eager.pool, _pool)
pointer_logits = _op(eager.pointer_logits, _pointer_logits)
pointer_losses = _op(eager.pointer_losses, _pointer_losses)
