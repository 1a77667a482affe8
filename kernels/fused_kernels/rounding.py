"""What it means to multiply in integers, in plain PyTorch. The kernels in `cpu/integers.py` give the same sums.

Weights have a scale for each output and inputs one for each row, so a row's result does not depend on the others. NaN
or infinity anywhere in a row makes its scale NaN, so rounding hides neither.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

LARGEST = 127
SMALLEST_PEAK = 1e-30  # a row of zeros needs a scale too
# AVX2 sums four products in 16 bits: those of inputs 0, 1, 4 and 5 of every eight, or of 2, 3, 6 and 7. Its inputs
# reach 255, so such weights of one sign may add up to 128. For trained weights that is finer than giving each of them 7
# bits.
GROUP, _MOST_OF_A_SIGN = 8, 128


def round_weights(weight: Tensor) -> tuple[Tensor, Tensor]:
    """[P, I] as int8, and the fp32 scales [P] that bring it back."""
    weight = weight.detach().to("cpu", torch.float32)
    finite = weight.nan_to_num(0, 0, 0)
    scale = torch.maximum(finite.abs().amax(1) / LARGEST, _heaviest_four(finite) / _MOST_OF_A_SIGN)
    scale = scale.clamp(min=SMALLEST_PEAK)
    while (over := ~fits(rounded := (finite / scale[:, None]).round())).any():  # rounding can add up to 2
        scale = torch.where(over, scale * 1.004, scale)
    return rounded.to(torch.int8), scale + (0 * weight).sum(1)


def fits(rounded: Tensor) -> Tensor:
    """Whether each row of rounded weights is safe from overflow."""
    return _heaviest_four(rounded.float()) <= _MOST_OF_A_SIGN


def _heaviest_four(weight: Tensor) -> Tensor:
    groups = F.pad(weight, (0, -weight.shape[1] % GROUP)).unflatten(1, (-1, 2, 2, 2))
    return torch.maximum(groups.relu().sum((2, 4)), (-groups).relu().sum((2, 4))).amax((1, 2))


def product(x: Tensor, rounded: Tensor, scale: Tensor) -> Tensor:
    """`F.linear` of x [..., I] in fp32 and what `round_weights` gave."""
    peak = x.abs().amax(-1, keepdim=True).clamp(min=SMALLEST_PEAK) + (0 * x).sum(-1, keepdim=True)
    sums = (x * (peak.new_tensor(LARGEST) / peak)).round().double() @ rounded.double().T
    return sums.float() * (peak / LARGEST * scale)
