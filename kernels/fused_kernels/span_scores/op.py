"""The span scorer as a PyTorch operator. Its kernels save nothing but their inputs."""

import torch
from torch import Tensor

from fused_kernels.ops import Op
from fused_kernels.span_scores import eager


def _shapes(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int, backend: str) -> list[Tensor]:
    return [start.new_empty(*mask.shape, K, dtype=torch.float32)]


span_scores = Op("span_scores", eager.span_scores, _shapes)
