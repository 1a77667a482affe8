"""A whole LSTM layer in Triton and cuBLAS: four launches forward and five backward. All tensors are contiguous.

Inputs and input weights are copied to a width J that tensor cores take. Column I of the inputs is then 1 and that of
the weights is the bias, so one matmul adds the bias, and one gives its gradient with the weights'.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.checks import check_tensor
from fused_kernels.launch import cdiv
from fused_kernels.lstm import fused
from fused_kernels.lstm.op import widened
from fused_kernels.tuning import Tiles

_TILES, _COLUMNS = Tiles(8, 4, 1), tl.constexpr(256)


def forward(
    x: Tensor, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool, *parameters: Any
) -> list[Tensor]:
    """`parameters` are each direction's four, in the order of `nn.LSTM`. They are rounded to the dtype of x."""
    (B, T, inputs), D, H = x.shape, 1 if parameters[4] is None else 2, parameters[1].shape[1]
    for parameter, shape in zip(parameters, 2 * [(4 * H, inputs), (4 * H, H), (4 * H,), (4 * H,)], strict=True):
        if parameter is not None:  # someone may have replaced it, and the kernel would run past it
            check_tensor("an LSTM's parameter", parameter, shape, (parameter.dtype,), x.device)
    J = widened(inputs)
    wide, weight, recurrent = x.new_empty(B, T, J), x.new_empty(D * 4 * H, J), x.new_empty(D, 4 * H, H)
    launch.run(lstm_widen, cdiv(B * T, _TILES.rows), _TILES, x, lengths, wide, B * T, T, IN=inputs, J=J, BR=_TILES.rows)
    launch.run(
        lstm_join, D * cdiv(4 * H, _TILES.rows), _TILES, *parameters, weight, recurrent,
        D=D, H=H, IN=inputs, J=J, BR=_TILES.rows,
    )  # fmt: skip
    results = fused.forward(wide @ weight.T, lengths, recurrent, h_0, c_0, keep)
    return results + [wide, weight, recurrent] * keep


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    x: Tensor, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool, *parameters: Any,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells, wide, weight, recurrent = saved or forward(x, lengths, h_0, c_0, True, *parameters)[3:]
    d_gates, d_h_0, d_c_0 = fused.walk_back(d_results, active, cells, lengths, recurrent)
    inputs, (D, _, H) = x.shape[2], recurrent.shape
    d_x = (d_gates @ weight[:, : cdiv(inputs, 8) * 8])[:, :, :inputs].contiguous() if wanted[0] else None
    d_parameters = [None if parameter is None else torch.empty_like(parameter) for parameter in parameters]
    if any(wanted[5:]):
        launch.run(
            lstm_part, D * cdiv(4 * H, _TILES.rows), _TILES,
            d_gates.flatten(0, 1).T @ wide.flatten(0, 1), fused.recurrent_blocks(d_gates, previous), *d_parameters,
            D=D, H=H, IN=inputs, J=wide.shape[2], BR=_TILES.rows,
        )  # fmt: skip
    return [d_x, None, d_h_0, d_c_0, None, *d_parameters]


@triton.jit
def _copy_rows(
    source: tl.tensor, target: tl.tensor, real: tl.tensor, inside: tl.tensor, last: tl.tensor,
    READ: tl.constexpr, WRITTEN: tl.constexpr,
) -> None:  # fmt: skip
    """Pointers, masks and `last` are [BR, 1]. A row gets READ values, then `last`, then zeros up to WRITTEN."""
    for first in range(0, WRITTEN, _COLUMNS):
        column = first + tl.arange(0, _COLUMNS)[None, :]
        values = tl.load(source + column, real & (column < READ), other=0.0).to(tl.float32)
        values = tl.where(column == READ, last, values)
        tl.store(target + column, values.to(target.dtype.element_ty), inside & (column < WRITTEN))


@triton.jit(do_not_specialize=["rows", "T"])
def lstm_widen(
    x: tl.tensor,  # [B, T, IN]
    lengths: tl.tensor,  # [B]
    wide: tl.tensor,  # out [B, T, J]
    rows: tl.tensor,
    T: tl.tensor,
    IN: tl.constexpr,
    J: tl.constexpr,
    BR: tl.constexpr,
) -> None:
    """A program owns BR positions. Padding becomes zero: the weights' gradient multiplies by it."""
    row = tl.program_id(0).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
    real = row % T < tl.load(lengths + row // T, row < rows, other=0)
    _copy_rows(x + row * IN, wide + row * J, real, row < rows, real.to(tl.float32), IN, J)


@triton.jit
def _join(
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor, weight: tl.tensor, recurrent: tl.tensor,
    gate: tl.tensor, H: tl.constexpr, IN: tl.constexpr, J: tl.constexpr,
) -> None:  # fmt: skip
    inside, bias = gate < 4 * H, tl.zeros(gate.shape, tl.float32)
    if b_ih is not None:
        bias += tl.load(b_ih + gate, inside, other=0.0).to(tl.float32)
        bias += tl.load(b_hh + gate, inside, other=0.0).to(tl.float32)
    _copy_rows(w_ih + gate * IN, weight + gate * J, inside, inside, bias, IN, J)
    _copy_rows(w_hh + gate * H, recurrent + gate * H, inside, inside, 0.0, H, H)


@triton.jit
def lstm_join(
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor,  # the biases may be None
    w_ih_reverse: tl.tensor, w_hh_reverse: tl.tensor, b_ih_reverse: tl.tensor, b_hh_reverse: tl.tensor,  # or None
    weight: tl.tensor,  # out [D, 4H, J]
    recurrent: tl.tensor,  # out [D, 4H, H]
    D: tl.constexpr, H: tl.constexpr, IN: tl.constexpr, J: tl.constexpr, BR: tl.constexpr,
) -> None:  # fmt: skip
    """A program owns BR gates of one direction."""
    gate = (tl.program_id(0) // D).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
    if tl.program_id(0) % D == 0:
        _join(w_ih, w_hh, b_ih, b_hh, weight, recurrent, gate, H, IN, J)
    elif D == 2:
        _join(
            w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse, weight + 4 * H * J, recurrent + 4 * H * H,
            gate, H, IN, J,
        )  # fmt: skip


@triton.jit
def _part(
    d_weight: tl.tensor, blocks: tl.tensor, w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor,
    gate: tl.tensor, D: tl.constexpr, H: tl.constexpr, IN: tl.constexpr, J: tl.constexpr,
) -> None:  # fmt: skip
    inside = gate < 4 * H
    _copy_rows(d_weight + gate * J, w_ih + gate * IN, inside, inside, 0.0, IN, IN)
    _copy_rows(blocks + gate * (D * H), w_hh + gate * H, inside, inside, 0.0, H, H)
    if b_ih is not None:
        d_bias = tl.load(d_weight + gate * J + IN, inside).to(tl.float32)
        tl.store(b_ih + gate, d_bias.to(b_ih.dtype.element_ty), inside)
        tl.store(b_hh + gate, d_bias.to(b_hh.dtype.element_ty), inside)


@triton.jit
def lstm_part(
    d_weight: tl.tensor,  # [D, 4H, J]
    blocks: tl.tensor,  # [D, 4H, D, H]
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor,  # out: the parameters' gradients
    w_ih_reverse: tl.tensor, w_hh_reverse: tl.tensor, b_ih_reverse: tl.tensor, b_hh_reverse: tl.tensor,
    D: tl.constexpr, H: tl.constexpr, IN: tl.constexpr, J: tl.constexpr, BR: tl.constexpr,
) -> None:  # fmt: skip
    """The reverse of `lstm_join`. A program owns BR gates of one direction."""
    gate = (tl.program_id(0) // D).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
    if tl.program_id(0) % D == 0:
        _part(d_weight, blocks, w_ih, w_hh, b_ih, b_hh, gate, D, H, IN, J)
    elif D == 2:
        _part(
            d_weight + 4 * H * J, blocks + 4 * H * D * H + H, w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse,
            gate, D, H, IN, J,
        )  # fmt: skip
