"""Matching as a PyTorch operator."""

import torch
from torch import Tensor

from fused_kernels.match import eager
from fused_kernels.ops import Op


def _shapes(
    words: Tensor, context: Tensor, context_lengths: Tensor, context_forms: Tensor,
    question: Tensor, question_lengths: Tensor, question_forms: Tensor, places: Tensor, ends: Tensor, backend: str,
) -> list[Tensor]:  # fmt: skip
    """Shapes of both texts and of each word's partner: its most similar word's position in the other text, or -1."""
    width, texts = words.shape[1] - eager.KEY_SIZE + context_forms.shape[2] + 2, (context, question)
    return [words.new_empty(*x.shape, width) for x in texts] + [x.new_empty(x.shape, dtype=torch.int32) for x in texts]


match = Op("match", eager.match, _shapes, results=2)
