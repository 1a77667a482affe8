"""The Newton-Schulz iteration's cases, as `fused_kernels/cases.py` describes them."""

import torch
from torch import Tensor

from fused_kernels.cases import Sizes
from fused_kernels.orthogonalise import orthogonalise


def check(sizes: Sizes, backend: str, device: torch.device) -> tuple[Tensor, list[Tensor]]:
    matrices = [torch.randn(shape).to(device) for shape in ((sizes.hidden_size, 19), (7, 33))]
    return torch.cat([x.flatten() for x in orthogonalise(matrices, backend=backend)]), []
