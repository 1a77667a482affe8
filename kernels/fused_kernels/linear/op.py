"""The dense layer as a PyTorch operator."""

from torch import Tensor

from fused_kernels.linear import eager
from fused_kernels.ops import Op


def _shapes(x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None, backend: str) -> list[Tensor]:
    return [x.new_empty(*x.shape[:-1], weight.shape[0])]


linear = Op("linear", eager.linear, _shapes)
