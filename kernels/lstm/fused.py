"""Launchers of the LSTM recurrence in Triton: one persistent launch for all D directions, each way.

16-bit weights are resident where they fit: up to 128 units on an A100 or H100, and 64 on a 99 KB card. Others stream.
"""

from typing import Any

import torch
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv, dot_precision, padded
from fused_kernels.lstm.resident_kernels import lstm_backward, lstm_forward
from fused_kernels.lstm.streamed_kernels import lstm_streamed_backward, lstm_streamed_forward
from fused_kernels.tuning import Tiles, tiles_for

_STREAMED = Tiles(8, 8, 1)  # a program reads all the weights at each step, so it should serve many rows
_EXCHANGE_BYTES = 24 * 1024  # shared memory for changes of layout; the most that compiled was 20 KB, at 16 rows


def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    (B, T, _), (D, _, H), resident = gates.shape, weight.shape, _resident(weight)
    output, h_n, c_n = gates.new_empty(B, T, D * H), gates.new_empty(D, B, H), gates.new_empty(D, B, H)
    active = torch.empty_like(gates) if keep else None
    previous = torch.empty_like(output) if keep or not resident else None
    cells = torch.empty_like(output, dtype=torch.float32) if keep else None
    kernel, tiles, block = _plan("forward", weight)
    launch.run(
        kernel, D * cdiv(B, tiles.rows), tiles,
        gates, lengths, weight, h_0, c_0, output, h_n, c_n, active, previous, cells, B, T, **block,
    )  # fmt: skip
    return [output, h_n, c_n] + [saved for saved in (active, previous, cells) if keep and saved is not None]


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells = saved or forward(gates, lengths, weight, h_0, c_0, True)[3:]
    d_gates, d_h_0, d_c_0 = walk_back(d_results, active, cells, lengths, weight)
    d_weight, (D, _, H) = None, weight.shape
    if wanted[2]:
        blocks = recurrent_blocks(d_gates, previous).view(D, 4 * H, D, H)
        d_weight = blocks.diagonal(0, 0, 2).permute(2, 0, 1).contiguous()
    return [d_gates, None, d_weight, d_h_0, d_c_0]


def walk_back(
    d_results: list[Tensor | None], active: Tensor, cells: Tensor, lengths: Tensor, weight: Tensor
) -> list[Tensor]:
    """The gradients of the gates, h_0 and c_0."""
    (B, T, _), (D, _, H) = active.shape, weight.shape
    d_output = active.new_zeros(cells.shape) if d_results[0] is None else d_results[0]
    gradients = [torch.empty_like(active), active.new_empty(D, B, H), active.new_empty(D, B, H)]
    kernel, tiles, block = _plan("backward", weight)
    launch.run(
        kernel, D * cdiv(B, tiles.rows), tiles,
        d_output, *d_results[1:], active, cells, lengths, weight, *gradients, B, T, **block,
    )  # fmt: skip
    return gradients


def recurrent_blocks(d_gates: Tensor, previous: Tensor) -> Tensor:
    """[D * 4H, D * H], whose diagonal blocks are the gradient of the recurrent weights.

    Two products of [4H, H] would be half the arithmetic, but at H = 100 their rows are not 16-byte aligned, which
    cuBLAS's fastest kernels require.
    """
    return d_gates.flatten(0, 1).T @ previous.flatten(0, 1)


def _resident(weight: Tensor) -> bool:
    needed = 4 * padded(weight.shape[2]) ** 2 * weight.element_size() + _EXCHANGE_BYTES
    return weight.element_size() == 2 and needed <= launch.shared_memory(weight.device)


def _plan(way: str, weight: Tensor) -> tuple[Any, Tiles, dict[str, Any]]:
    D, _, H = weight.shape
    tiles = tiles_for(f"lstm.{way}")
    sizes, resident = {"D": D, "H": H, "BH": padded(H)}, _resident(weight)
    if resident and not tiles.gates_apart:
        kernel = lstm_forward if way == "forward" else lstm_backward
        return kernel, Tiles(tiles.rows, min(tiles.warps, padded(H) // 16), tiles.stages), sizes | {"BB": tiles.rows}
    kernel, tiles = (
        lstm_streamed_forward if way == "forward" else lstm_streamed_backward,
        tiles if resident else _STREAMED,
    )
    return kernel, tiles, sizes | {"BB": tiles.rows, "RESIDENT": resident, "PRECISION": dot_precision(weight.dtype)}
