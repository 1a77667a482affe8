"""Coattention as a PyTorch operator."""

import torch
from torch import Tensor

from fused_kernels.coattention import eager
from fused_kernels.constants import softmax_row
from fused_kernels.ops import Op


def _shapes(
    context: Tensor,
    question: Tensor,
    context_mask: Tensor,
    question_mask: Tensor,
    scale: float,
    projection: Tensor | None,
    backend: str,
) -> list[Tensor]:
    """Shapes of the result, the values, and then Triton's affinity and two log-sum-exps or Numba's two softmaxes.

    If there is a projection, the projected values come last.
    """
    (B, M, H), N = context.shape, question.shape[1]
    P = 2 * H if projection is None else projection.shape[-1]
    softmaxes = [(B, N, M), (B, N), (B, M)] if backend == "triton" else [(B, M, softmax_row(N))] * 2
    return [
        context.new_empty(B, M, P),
        context.new_empty(B, N, 2 * H),
        *(context.new_empty(shape, dtype=torch.float32) for shape in softmaxes),
    ] + ([] if projection is None else [context.new_empty(B, N, P)])


coattention = Op("coattention", eager.coattention, _shapes)
