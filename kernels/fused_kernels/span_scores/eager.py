"""The span scorer in plain PyTorch. It holds a vector for every span, [B, M, K, H]."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.masks import zero_padding


def span_scores(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> Tensor:
    M = start.shape[1]
    start, end = zero_padding(start, mask), zero_padding(end, mask)
    # Padded by K, and not K - 1, an empty text still has a window to unfold.
    ends = F.pad(end, (0, 0, 0, K)).unfold(1, K, 1)[:, :M].mT  # [B, M, K, H]: entry (i, k) is end[i + k]
    scores = (start[:, :, None] + ends).relu_() @ weight
    real = mask[:, :, None] & F.pad(mask, (0, K)).unfold(1, K, 1)[:, :M]
    return torch.where(real, scores.to(torch.promote_types(scores.dtype, torch.float32)), float("-inf"))
