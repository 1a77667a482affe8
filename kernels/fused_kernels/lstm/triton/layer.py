"""A whole LSTM layer in Triton and cuBLAS: three launches forward and four backward. All tensors are contiguous.

Inputs and input weights are copied to a width J that tensor cores take. Column I of the inputs is then 1 and that of
the weights is the bias, so one matmul adds the bias. For backward, the same rows go on with the h that each step
started from, so one matmul gives the gradients of all the parameters.
"""

from typing import Any

import torch
from torch import Tensor

from fused_kernels import launch
from fused_kernels.checks import check_tensor
from fused_kernels.launch import cdiv
from fused_kernels.lstm.op import aligned
from fused_kernels.lstm.triton import recurrence
from fused_kernels.lstm.triton.copy_kernels import lstm_join, lstm_part
from fused_kernels.tuning import Tiles

_TILES = Tiles(8, 4, 1)


def forward(
    x: Tensor, kept: Tensor | None, gain: float, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
    *parameters: Any,
) -> list[Tensor]:  # fmt: skip
    """Run one layer. `parameters` are each direction's four, in `nn.LSTM`'s order, and are rounded to x's dtype."""
    (B, T, inputs), D, H = x.shape, 1 if parameters[4] is None else 2, parameters[1].shape[1]
    for parameter, shape in zip(parameters, 2 * [(4 * H, inputs), (4 * H, H), (4 * H,), (4 * H,)], strict=True):
        if parameter is not None:  # a user may have replaced it, and the kernel would read past its end
            check_tensor("an LSTM's parameter", parameter, shape, (parameter.dtype,), x.device)
    J = aligned(inputs + 1)
    row = J + aligned(D * H) if keep else J
    wide, weight, recurrent = x.new_empty(B, T, row), x.new_empty(D * 4 * H, J), x.new_empty(D, 4 * H, H)
    launch.run(
        lstm_join, cdiv(B * T, _TILES.rows) + D * cdiv(4 * H, _TILES.rows), _TILES,
        x, kept, lengths, *parameters, wide, weight, recurrent, gain, B * T, T,
        D=D, H=H, IN=inputs, J=J, ROW=row, BR=_TILES.rows,
    )  # fmt: skip
    gates = (wide.view(B * T, row)[:, :J] @ weight.T).view(B, T, D * 4 * H)
    results = recurrence.walk(gates, lengths, recurrent, h_0, c_0, wide if keep else None)
    return [*results, weight, recurrent] if keep else results


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    x: Tensor, kept: Tensor | None, gain: float, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
    *parameters: Any,
) -> list[Tensor | None]:  # fmt: skip
    saved = saved or forward(x, kept, gain, lengths, h_0, c_0, True, *parameters)[3:]
    active, wide, cells, weight, recurrent = saved
    d_gates, d_h_0, d_c_0 = recurrence.walk_back(d_results, active, cells, lengths, recurrent)
    (B, T, inputs), (D, _, H) = x.shape, recurrent.shape
    d_x = d_gates @ weight[:, : aligned(inputs)] if wanted[0] else None
    d_wide = None
    if wanted[0] and (kept is not None or inputs != aligned(inputs)):
        d_wide, d_x = d_x, torch.empty_like(x)
    d_joined = d_gates.flatten(0, 1).T @ wide.flatten(0, 1) if any(wanted[7:]) else None
    d_parameters = [None if parameter is None else torch.empty_like(parameter) for parameter in parameters]
    rows, gate_rows = (0 if d_wide is None else B * T), (0 if d_joined is None else 4 * H)
    launch.run(
        lstm_part, cdiv(rows, _TILES.rows) + D * cdiv(gate_rows, _TILES.rows), _TILES,
        *d_parameters, d_x, d_joined, d_wide, kept, gain, rows, T,
        D=D, H=H, IN=inputs, ALIGNED=aligned(inputs), ROW=wide.shape[2], BR=_TILES.rows,
    )  # fmt: skip
    return [d_x, None, None, None, d_h_0, d_c_0, None, *d_parameters]
