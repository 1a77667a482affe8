"""The definition of the int8 product, in plain PyTorch. The kernels in `cpu/integers.py` give the same sums.

Weights have a scale for each output and inputs one for each row, so a row's result does not depend on the others. NaN
or infinity anywhere in a row makes its scale NaN, so rounding hides neither.
"""

import torch
from torch import Tensor

from fused_kernels import int8
from fused_kernels.int8 import LARGEST, SMALLEST_PEAK


def round_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """Quantise weights [P, I] to int8. Returns them and the fp32 scales [P] that restore their size."""
    rounded, scale = int8.round_weights(weight.detach().to("cpu", torch.float32, copy=True).numpy())
    return torch.from_numpy(rounded).clone(), torch.from_numpy(scale).clone()  # clones have resizable storage


def product(x: Tensor, rounded: Tensor, scale: Tensor) -> Tensor:
    """`F.linear` in int8, of an fp32 x [..., I] and the weights and scales that `round_weights` gave."""
    if rounded.is_floating_point():  # weights that were left in fp32, with scales of 1
        return x @ (rounded * scale[:, None]).T
    peak = x.abs().amax(-1, keepdim=True).clamp(min=SMALLEST_PEAK) + (0 * x).sum(-1, keepdim=True)
    sums = (x * (peak.new_tensor(LARGEST) / peak)).round().double() @ rounded.double().T
    return sums.float() * (peak / LARGEST * scale)
