"""A layer as the CPU's forward kernel takes it: its sizes, and its tensors by role."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

_Item = TypeVar("_Item")

# Of one direction. A quantized LSTM has the scales, and the sum of both biases as its `bias_ih`.
ROLES = (
    "weight_ih", "weight_hh", "bias_ih", "bias_hh",
    "weight_ih_scale", "weight_hh_scale", "weight_hr", "weight_hr_scale",
)  # fmt: skip


class Shape(NamedTuple):
    """A layer's sizes."""

    D: int  # directions
    inputs: int  # 0 where the gates are given
    H: int  # units
    P: int  # the width of h: the units, or what a projection makes of them
    rounded: bool = False  # whether the weights are int8, with scales
    rounded_inputs: bool = False  # whether weight_ih is too. If not, it has scales all the same


def may_stay_exact(inputs: int, H: int) -> bool:
    """Whether a quantized layer's weight_ih is narrow enough to be left in fp32, as a third of its work at most."""
    return 2 * inputs <= H


def quantized_shape(D: int, inputs: int, H: int, P: int, weight_ih: Tensor | None) -> Shape:
    exact = weight_ih is not None and weight_ih.dtype == torch.float32 and may_stay_exact(inputs, H)
    return Shape(D, inputs, H, P, rounded=True, rounded_inputs=not exact)


def by_role(directions: Sequence[Sequence[_Item | None]]) -> list[_Item | None]:
    """An item or None for every role in two directions, from the first few of each direction that the layer has."""
    found: list[_Item | None] = [None] * (2 * len(ROLES))
    for d, direction in enumerate(directions):
        found[d * len(ROLES) : d * len(ROLES) + len(direction)] = direction
    return found


def names_by_role(layers: int, D: int, bias: bool, projects: bool, rounded: bool) -> list[list[str | None]]:
    """For each layer of such a module, the name of the tensor that has each role."""

    def direction(suffix: str) -> list[str | None]:
        ih, hh, hr = f"weight_ih{suffix}", f"weight_hh{suffix}", f"weight_hr{suffix}"
        if not rounded:
            return [ih, hh, f"bias_ih{suffix}", f"bias_hh{suffix}"] if bias else [ih, hh]
        names = [ih, hh, f"bias{suffix}" if bias else None, None, f"{ih}_scale", f"{hh}_scale"]
        return [*names, hr, f"{hr}_scale"] if projects else names

    return [by_role([direction(f"_l{number}{side}") for side in ("", "_reverse")[:D]]) for number in range(layers)]
