"""The char-CNN as a PyTorch operator."""

import torch
from torch import Tensor

from fused_kernels.char_cnn import eager
from fused_kernels.ops import Op


def winner_dtype(char_ids: Tensor) -> torch.dtype:
    return torch.uint8 if char_ids.shape[1] <= 255 else torch.int32


def _shapes(
    char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype, backend: str
) -> list[Tensor]:
    """Shapes of the result and, for Triton, of each entry's winning window (from 1, or 0 where the ReLU is off)."""
    result = weight.new_empty(char_ids.shape[0], weight.shape[0], dtype=dtype)
    return [result, torch.empty_like(result, dtype=winner_dtype(char_ids))] if backend == "triton" else [result]


char_cnn = Op("char_cnn", eager.char_cnn, _shapes)
