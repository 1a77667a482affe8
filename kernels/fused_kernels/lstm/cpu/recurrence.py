"""The recurrence on a CPU: how its kernels are launched. D is the number of directions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from fused_kernels.checks import check_tensor
from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.tiles import PANEL, ROWS
from fused_kernels.cpu.vectors import LANES
from fused_kernels.launch import cdiv
from fused_kernels.linear.cpu import outer_sum
from fused_kernels.lstm.cpu.kernels import lstm_backward, lstm_forward

_GROUP = 24  # the most rows that share a pass over the recurrent weights
_BLOCK = 96  # the fewest rows, of several steps, that share a pass over the input's weights
_CACHED_WEIGHTS = 1 << 17  # floats that the second cache holds with ease; for more, fewer passes beat smaller groups


def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    check_tensor("gates", gates, ("B", "T", 4 * len(weight) * weight.shape[2]), (torch.float32,))
    parameters = None, weight[0], None, None, None, weight[-1], None, None
    return walk(gates, lengths, h_0, c_0, parameters, len(weight), weight.shape[2], keep)


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells = saved or forward(gates, lengths, weight, h_0, c_0, True)[3:]
    d_gates, d_h, d_c = walk_back(d_results, active, cells, lengths, weight.unbind())
    d_weight = None
    if wanted[2]:
        real = torch.arange(gates.shape[1], device="cpu") < lengths[:, None]
        d_weight = outer_sum(d_gates, previous, real, len(weight))[0].view(weight.shape)
    return [d_gates, None, d_weight, d_h, d_c]


def walk(
    x: Tensor, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, parameters: Sequence[Tensor | None],
    D: int, H: int, keep: bool,
) -> list[Tensor]:  # fmt: skip
    """`parameters` are each direction's four, in the order of `nn.LSTM`. With no input weights, x is the gates."""
    (B, T, _), inputs = x.shape, 0 if parameters[0] is None else x.shape[2]
    check_parameters(parameters, inputs, H)
    results = [x.new_empty(B, T, D * H), x.new_empty(D, B, H), x.new_empty(D, B, H)]
    saved = [x.new_empty(B, T, D * width) for width in (4 * H, H, H)] if keep else []
    tasks, rows, row = _plan(B, D, H)
    block = max(_BLOCK, rows) if inputs else rows
    scratch = (2 * rows + 4 * block + 4) * row + cdiv(4 * H, PANEL) * PANEL * (inputs + H) + block * inputs
    launch.run(
        lstm_forward, tasks, scratch, x, h_0, c_0, *parameters, *results, *(saved or (None, None, None)), inputs, block,
        *_by_length(lengths, T), B, T, D, H, rows, row,
    )  # fmt: skip
    return results + saved


def walk_back(
    d_results: list[Tensor | None], active: Tensor, cells: Tensor, lengths: Tensor, weights: Sequence[Tensor]
) -> list[Tensor]:
    """The gradients of the gates, h_0 and c_0, given each direction's recurrent weights."""
    (B, T, _), D, H = active.shape, len(weights), weights[0].shape[1]
    d_output = torch.zeros_like(cells) if d_results[0] is None else d_results[0]
    gradients = [torch.empty_like(active), active.new_empty(D, B, H), active.new_empty(D, B, H)]
    tasks, rows, row = _plan(B, D, H)
    launch.run(
        lstm_backward, tasks, 6 * rows * row + cdiv(H, PANEL) * PANEL * 4 * H,
        weights[0], weights[-1], active, cells, d_output, *d_results[1:], *gradients,
        *_by_length(lengths, T), B, T, D, H, rows, row,
    )  # fmt: skip
    return gradients


def check_parameters(parameters: Sequence[Tensor | None], inputs: int, H: int) -> None:
    for parameter, shape in zip(parameters, 2 * [(4 * H, inputs), (4 * H, H), (4 * H,), (4 * H,)], strict=True):
        if parameter is not None and parameter.shape != shape:  # someone replaced it, and the kernel would run past it
            raise ValueError(f"an LSTM's parameter must have shape {list(shape)}, got {list(parameter.shape)}")


def _plan(B: int, D: int, H: int) -> tuple[int, int, int]:
    """The number of tasks, the rows in a group, and the floats that a state takes in scratch."""
    most = _GROUP if 4 * H * H <= _CACHED_WEIGHTS else 4 * _GROUP
    rows = max(1, cdiv(B, max(cdiv(B, most), cdiv(threads.count(), D))))
    rows = cdiv(rows, ROWS) * ROWS if rows > 2 * ROWS else rows
    row = cdiv(H, LANES) * LANES + LANES  # one vector more, so that rows do not share the cache's sets
    return D * cdiv(B, rows), rows, row


def _by_length(lengths: Tensor, T: int) -> tuple[Tensor, Tensor]:
    """The lengths, clamped and longest first, and the row that each came from. NumPy starts far sooner than PyTorch."""
    given = np.array(lengths.tolist(), np.int64)  # after `lengths.numpy()`, the caller's tensor could not be resized
    clamped = np.minimum(np.maximum(given, 0), T)  # `clip` takes several times as long
    order = (-clamped).argsort(kind="stable")
    return torch.from_numpy(clamped[order]), torch.from_numpy(order)
