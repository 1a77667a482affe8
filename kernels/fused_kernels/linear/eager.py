"""The dense layer in plain PyTorch."""

import torch.nn.functional as F
from torch import Tensor

from fused_kernels.masks import zero_padding


def linear(x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None) -> Tensor:
    if real is None:
        return F.linear(x, weight, bias)
    return zero_padding(F.linear(zero_padding(x, real), weight, bias), real)
