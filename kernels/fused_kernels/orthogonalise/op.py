"""The Newton-Schulz iteration as an operator on concatenated matrices. `sides` has the rows and columns of each."""

import torch
from torch import Tensor

from fused_kernels.ops import Op
from fused_kernels.orthogonalise import eager


def apart(flat: Tensor, sides: list[int]) -> list[Tensor]:
    shapes = list(zip(sides[::2], sides[1::2], strict=True))
    return [x.view(shape) for x, shape in zip(flat.split([a * b for a, b in shapes]), shapes, strict=True)]


def _definition(flat: Tensor, sides: list[int]) -> Tensor:
    return torch.cat([x.flatten() for x in eager.orthogonalise(apart(flat, sides))])


def _shapes(flat: Tensor, sides: list[int], backend: str) -> list[Tensor]:
    return [flat.new_empty(flat.shape)]


orthogonalise = Op("orthogonalise", _definition, _shapes)
