"""The recurrence, and the whole layer, as PyTorch operators. D is the number of directions."""

from typing import Any

import torch
from torch import Tensor

from fused_kernels.launch import cdiv
from fused_kernels.lstm import eager
from fused_kernels.masks import dropped
from fused_kernels.ops import Op


def _shapes(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool, backend: str
) -> list[Tensor]:
    """Shapes of the output, h_n and c_n and, with `keep`, of each step's activated gates and incoming h and c."""
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    results = [gates.new_empty(B, T, D * H), gates.new_empty(D, B, H), gates.new_empty(D, B, H)]
    if keep:
        results += [gates.new_empty(B, T, D * 4 * H), gates.new_empty(B, T, D * H)]
        results += [gates.new_empty(B, T, D * H, dtype=torch.float32)]
    return results


recur = Op("lstm", lambda *inputs: eager.recur(*inputs[:-1]), _shapes, results=3, part="recurrence")


def aligned(width: int) -> int:
    """`width` rounded up to a multiple of 8, which tensor cores want."""
    return cdiv(width, 8) * 8


def _layer_shapes(
    x: Tensor, kept: Tensor | None, gain: float, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
    w_ih: Tensor, w_hh: Tensor, b_ih: Tensor | None, b_hh: Tensor | None,
    w_ih_reverse: Tensor | None, w_hh_reverse: Tensor | None, b_ih_reverse: Tensor | None, b_hh_reverse: Tensor | None,
    backend: str,
) -> list[Tensor]:  # fmt: skip
    """Shapes of a layer's results.

    With `keep`, Triton saves the input beside the incoming h, and the joined weights.
    """
    recurrent, J = x.new_empty(1 if w_hh_reverse is None else 2, *w_hh.shape), aligned(x.shape[2] + 1)
    results = _shapes(x, lengths, recurrent, h_0, c_0, keep, backend)
    if keep and backend == "triton":
        results[4] = x.new_empty(*x.shape[:2], J + aligned(results[4].shape[2]))
        results += [x.new_empty(len(recurrent) * len(w_hh), J), recurrent]
    return results


def _layer(
    x: Tensor, kept: Tensor | None, gain: float, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
    *flat: Any,
) -> Any:  # fmt: skip
    flat = tuple(None if parameter is None else parameter.to(x.dtype) for parameter in flat)
    directions = [flat[:4]] if flat[4] is None else [flat[:4], flat[4:]]
    return eager.layer(dropped(x, kept, gain), lengths, directions, h_0, c_0)


layer = Op("lstm_layer", _layer, _layer_shapes, results=3, part="layer")
