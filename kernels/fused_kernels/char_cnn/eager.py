"""The char-CNN in plain PyTorch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.masks import zero_padding


def char_cnn(char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> Tensor:
    embedding, weight, bias = embedding.to(dtype), weight.to(dtype), bias.to(dtype)
    K = weight.shape[2]
    ids = F.pad(char_ids.long(), (0, max(K - char_ids.shape[1], 0)))  # [words, W], with W >= K
    position = torch.arange(ids.shape[1], device=ids.device)
    length = torch.where(ids != 0, position + 1, 0).amax(1, keepdim=True)  # [words, 1]

    known = (ids > 0) & (ids < embedding.shape[0])
    characters = zero_padding(F.embedding(ids * known, embedding), known)  # [words, W, E]
    windows = characters.unfold(1, K, 1).flatten(2)  # [words, windows, E * K]
    # Windows past a word's last become copies of its first, so padding cannot win. That touches E * K numbers per
    # window, where masking the convolution's output would touch F.
    real = position[: windows.shape[1]] <= length - K
    windows = torch.where(real[:, :, None], windows, windows[:, :1])

    pooled = F.linear(windows, weight.flatten(1), bias).max(1).values  # [words, F]
    return torch.where(length > 0, pooled.relu(), 0)
