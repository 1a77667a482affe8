"""Launchers of the LSTM recurrence in Triton: one persistent launch for all D directions, each way.

16-bit weights of up to 128 units stay in registers. Others stream from cache.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv, dot_precision, padded
from fused_kernels.lstm.triton.fragment_kernels import lstm_backward, lstm_forward
from fused_kernels.lstm.triton.streamed_kernels import lstm_streamed_backward, lstm_streamed_forward
from fused_kernels.tuning import Tiles, tiles_for

_UNITS_IN_REGISTERS = 128  # their weights are 128 KB, which is half of a multiprocessor's registers
_STREAMED = Tiles(8, 8, 1, registers=255)  # a program reads all the weights at each step, so it should serve many rows


def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    previous = gates.new_empty(*gates.shape[:2], gates.shape[2] // 4) if keep else None
    return walk(gates, lengths, weight, h_0, c_0, previous)


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells = saved or forward(gates, lengths, weight, h_0, c_0, True)[3:]
    d_gates, d_h_0, d_c_0 = walk_back(d_results, active, cells, lengths, weight)
    d_weight, (D, _, H) = None, weight.shape
    if wanted[2]:
        # Two products of [4H, H] would be half the arithmetic, but at H = 100 their rows are not 16-byte aligned,
        # which cuBLAS's fastest kernels require.
        blocks = (d_gates.flatten(0, 1).T @ previous.flatten(0, 1)).view(D, 4 * H, D, H)
        d_weight = blocks.diagonal(0, 0, 2).permute(2, 0, 1).contiguous()
    return [d_gates, None, d_weight, d_h_0, d_c_0]


def walk(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, previous: Tensor | None
) -> list[Tensor]:
    """Run the recurrence, and return the output, h_n and c_n.

    With `previous` [B, T, at least D * H], the activated gates, `previous` and the cells follow, for backward. The last
    columns of `previous` get the h that each step started from.
    """
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    output, h_n, c_n = gates.new_empty(B, T, D * H), gates.new_empty(D, B, H), gates.new_empty(D, B, H)
    saved, active, cells = [], None, None
    if previous is not None:
        active, cells = torch.empty_like(gates), torch.empty_like(output, dtype=torch.float32)
        saved = [active, previous, cells]
    elif not _in_registers(weight):
        previous = torch.empty_like(output)  # h reaches the next step through it
    kernel, tiles, block = _plan("forward", weight)
    launch.run(
        kernel, D * cdiv(B, tiles.rows), tiles,
        gates, lengths, weight, h_0, c_0, output, h_n, c_n, active, previous, cells, B, T,
        ROW=0 if previous is None else previous.shape[2], **block,
    )  # fmt: skip
    return [output, h_n, c_n, *saved]


def walk_back(
    d_results: list[Tensor | None], active: Tensor, cells: Tensor, lengths: Tensor, weight: Tensor
) -> list[Tensor]:
    """Run the recurrence backward, and return the gradients of the gates, h_0 and c_0."""
    (B, T, _), (D, _, H) = active.shape, weight.shape
    d_output = active.new_zeros(cells.shape) if d_results[0] is None else d_results[0]
    gradients = [torch.empty_like(active), active.new_empty(D, B, H), active.new_empty(D, B, H)]
    kernel, tiles, block = _plan("backward", weight)
    launch.run(
        kernel, D * cdiv(B, tiles.rows), tiles,
        d_output, *d_results[1:], active, cells, lengths, weight, *gradients, B, T, **block,
    )  # fmt: skip
    return gradients


def _in_registers(weight: Tensor) -> bool:
    return weight.element_size() == 2 and weight.shape[2] <= _UNITS_IN_REGISTERS


def _plan(way: str, weight: Tensor) -> tuple[Any, Tiles, dict[str, Any]]:
    D, _, H = weight.shape
    sizes = {"D": D, "H": H, "BH": padded(H)}
    if not _in_registers(weight):
        kernel = lstm_streamed_forward if way == "forward" else lstm_streamed_backward
        return kernel, _STREAMED, sizes | {"BB": _STREAMED.rows, "PRECISION": dot_precision(weight.dtype)}
    tiles = replace(tiles_for(f"lstm.{way}.{max(64, padded(H))}", weight.device), warps=padded(H) // 16)
    return lstm_forward if way == "forward" else lstm_backward, tiles, sizes | {"BB": tiles.rows, "STEPS": tiles.steps}
