"""What it means to multiply in integers, in plain PyTorch. The kernels in `cpu/integers.py` give the same sums.

Weights have a scale for each output and inputs one for each row, so a row's result does not depend on the others. NaN
or infinity anywhere in a row makes its scale NaN, so rounding hides neither.
"""

import torch
from torch import Tensor

from fused_kernels import int8
from fused_kernels.int8 import LARGEST, SMALLEST_PEAK


def round_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[P, I] as int8, and the fp32 scales [P] that bring it back."""
    rounded, scale = int8.round_weights(weight.detach().to("cpu", torch.float32, copy=True).numpy())
    return torch.from_numpy(rounded).clone(), torch.from_numpy(scale).clone()  # whose storage can be resized


def product(x: Tensor, rounded: Tensor, scale: Tensor) -> Tensor:
    """`F.linear` of x [..., I] in fp32 and what `round_weights` gave."""
    peak = x.abs().amax(-1, keepdim=True).clamp(min=SMALLEST_PEAK) + (0 * x).sum(-1, keepdim=True)
    sums = (x * (peak.new_tensor(LARGEST) / peak)).round().double() @ rounded.double().T
    return sums.float() * (peak / LARGEST * scale)
