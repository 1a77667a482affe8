"""A whole layer on a CPU. The gates are four times the size of the output, and going forward they stay in the cache.

`parameters` are each direction's input and recurrent weights and their biases. An absent direction's are None.
"""

from typing import Any

import torch
from torch import Tensor

from fused_kernels.linear.cpu import outer_sum, product
from fused_kernels.lstm.cpu.launches import walk, walk_back
from fused_kernels.lstm.roles import Shape, by_role


def forward(
    x: Tensor, kept: None, gain: float, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
    *parameters: Any,
) -> list[Tensor]:  # fmt: skip
    """The caller has applied any dropout."""
    D, H = 1 if parameters[4] is None else 2, parameters[1].shape[1]
    weights = by_role([parameters[:4], parameters[4:]])
    return walk(Shape(D, x.shape[2], H, H), weights, x, lengths, h_0, c_0, keep)


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    x: Tensor, kept: None, gain: float, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
    *parameters: Any,
) -> list[Tensor | None]:  # fmt: skip
    (active, previous, cells), D = saved, 1 if parameters[4] is None else 2
    d_gates, d_h, d_c = walk_back(d_results, active, cells, lengths, parameters[1 : 4 * D : 4])
    real, d_x = torch.arange(x.shape[1], device="cpu") < lengths[:, None], None
    if wanted[0]:
        d_x = product(d_gates, torch.cat(parameters[::4]) if D == 2 else parameters[0], None, real, transposed=False)
    gradients = [d_x, None, None, None, d_h, d_c, None]
    if any(wanted[7:]):
        (d_w_ih, d_b_ih), (d_w_hh, d_b_hh) = outer_sum(d_gates, x, real), outer_sum(d_gates, previous, real, D)
        for direction in zip(*(joined.chunk(D) for joined in (d_w_ih, d_w_hh, d_b_ih, d_b_hh)), strict=True):
            gradients += direction
    return gradients
