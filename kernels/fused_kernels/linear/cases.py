"""The dense layer's cases, as `fused_kernels/cases.py` describes them."""

import torch
from torch import Tensor

from fused_kernels.cases import Sizes, mask
from fused_kernels.linear import linear


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    inputs = [torch.randn(shape).to(device).requires_grad_() for shape in ((3, 5, 19), (sizes.hidden_size, 19))]
    real = mask(torch.tensor([5, 2, 4]), device)
    return linear(inputs[0], inputs[1], None, real, backend=backend)[real], inputs
