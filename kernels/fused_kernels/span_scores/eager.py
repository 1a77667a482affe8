"""The span scorer in plain PyTorch. For a gradient, it holds a vector for every span."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.masks import readable, zero_padding

# With more numbers than this in `start`, a CPU is faster on one length at a time, whose vectors stay in its cache.
_CACHED = 100_000


def span_scores(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> Tensor:
    M = start.shape[1]
    past = K - 1 if M else K  # an empty text still needs a window to unfold
    start, end = zero_padding(start, mask), F.pad(zero_padding(end, mask), (0, 0, 0, past))
    if readable(start) and start.numel() > _CACHED:
        scores = torch.stack([(start + end[:, k : k + M]).relu_() @ weight for k in range(K)], 2)
    else:
        ends = end.unfold(1, K, 1)[:, :M].mT  # [B, M, K, H]: entry (i, k) is end[i + k]
        scores = (start[:, :, None] + ends).relu_() @ weight
    real = mask[:, :, None] & F.pad(mask, (0, past)).unfold(1, K, 1)[:, :M]
    return torch.where(real, scores.to(torch.promote_types(scores.dtype, torch.float32)), float("-inf"))
