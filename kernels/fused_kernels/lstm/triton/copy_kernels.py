"""The copies around a layer's matmuls, in one launch each way. `layer.py` says what they are for.

The first programs each own BR positions of the input, and the rest BR gates of one direction.
"""

import triton
import triton.language as tl

_COLUMNS = tl.constexpr(256)


@triton.jit
def _copy_rows(
    source: tl.tensor, target: tl.tensor, real: tl.tensor, inside: tl.tensor, READ: tl.constexpr,
    WRITTEN: tl.constexpr, last: tl.tensor = 0.0, kept: tl.tensor = None, gain: tl.tensor = 1.0,
) -> None:  # fmt: skip
    """Copy BR rows. Each gets READ values, then `last`, then zeros up to WRITTEN.

    The pointers, masks and `last` are [BR, 1]. With `kept`, the values go through dropout.
    """
    for first in range(0, WRITTEN, _COLUMNS):
        column = first + tl.arange(0, _COLUMNS)[None, :]
        values = tl.load(source + column, real & (column < READ), other=0.0).to(tl.float32)
        if kept is not None:
            values *= tl.where(tl.load(kept + column, real & (column < READ), other=0) != 0, gain, 0.0)
        values = tl.where(column == READ, last, values)
        tl.store(target + column, values.to(target.dtype.element_ty), inside & (column < WRITTEN))


@triton.jit
def _join(
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor, weight: tl.tensor, recurrent: tl.tensor,
    gate: tl.tensor, H: tl.constexpr, IN: tl.constexpr, J: tl.constexpr,
) -> None:  # fmt: skip
    inside, bias = gate < 4 * H, tl.zeros(gate.shape, tl.float32)
    if b_ih is not None:
        bias += tl.load(b_ih + gate, inside, other=0.0).to(tl.float32)
        bias += tl.load(b_hh + gate, inside, other=0.0).to(tl.float32)
    _copy_rows(w_ih + gate * IN, weight + gate * J, inside, inside, IN, J, bias)
    _copy_rows(w_hh + gate * H, recurrent + gate * H, inside, inside, H, H)


@triton.jit(do_not_specialize=["rows", "T"])
def lstm_join(
    x: tl.tensor,  # [B, T, IN]
    kept: tl.tensor,  # [B, IN], or None
    lengths: tl.tensor,  # [B]
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor,  # the biases may be None
    w_ih_reverse: tl.tensor, w_hh_reverse: tl.tensor, b_ih_reverse: tl.tensor, b_hh_reverse: tl.tensor,  # or None
    wide: tl.tensor,  # out [B, T, ROW], but for any columns that the recurrence writes
    weight: tl.tensor,  # out [D, 4H, J]
    recurrent: tl.tensor,  # out [D, 4H, H]
    gain: tl.tensor, rows: tl.tensor, T: tl.tensor,
    D: tl.constexpr, H: tl.constexpr, IN: tl.constexpr, J: tl.constexpr, ROW: tl.constexpr, BR: tl.constexpr,
) -> None:  # fmt: skip
    """Copy the inputs and parameters to the layout that a layer's matmuls read.

    Padding becomes zero, because the weights' gradient multiplies by it.
    """
    program = tl.program_id(0) - tl.cdiv(rows, BR)
    gate = (program // D).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
    if program < 0:
        row = tl.program_id(0).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
        real = row % T < tl.load(lengths + row // T, row < rows, other=0)
        _copy_rows(
            x + row * IN, wide + row * ROW, real, row < rows, IN, J if ROW == J else ROW - D * H, real.to(tl.float32),
            None if kept is None else kept + row // T * IN, gain,
        )  # fmt: skip
    elif program % D == 0:
        _join(w_ih, w_hh, b_ih, b_hh, weight, recurrent, gate, H, IN, J)
    elif D == 2:
        _join(
            w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse, weight + 4 * H * J, recurrent + 4 * H * H,
            gate, H, IN, J,
        )  # fmt: skip


@triton.jit
def _part(
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor, joined: tl.tensor, gate: tl.tensor,
    H: tl.constexpr, IN: tl.constexpr, RECURRENT: tl.constexpr,
) -> None:  # fmt: skip
    """Split one direction's joined gradient into those of its four parameters.

    `joined` points at each gate's row, whose recurrent part begins at column RECURRENT.
    """
    inside = gate < 4 * H
    _copy_rows(joined, w_ih + gate * IN, inside, inside, IN, IN)
    _copy_rows(joined + RECURRENT, w_hh + gate * H, inside, inside, H, H)
    if b_ih is not None:
        d_bias = tl.load(joined + IN, inside).to(tl.float32)
        tl.store(b_ih + gate, d_bias.to(b_ih.dtype.element_ty), inside)
        tl.store(b_hh + gate, d_bias.to(b_hh.dtype.element_ty), inside)


@triton.jit(do_not_specialize=["rows", "T"])
def lstm_part(
    w_ih: tl.tensor, w_hh: tl.tensor, b_ih: tl.tensor, b_hh: tl.tensor,  # out: the parameters' gradients
    w_ih_reverse: tl.tensor, w_hh_reverse: tl.tensor, b_ih_reverse: tl.tensor, b_hh_reverse: tl.tensor,
    d_x: tl.tensor,  # out [B, T, IN]
    d_joined: tl.tensor,  # [D, 4H, ROW], or None
    d_wide: tl.tensor,  # [B, T, ALIGNED], or None
    kept: tl.tensor,  # [B, IN], or None
    gain: tl.tensor, rows: tl.tensor, T: tl.tensor,
    D: tl.constexpr, H: tl.constexpr, IN: tl.constexpr, ALIGNED: tl.constexpr, ROW: tl.constexpr, BR: tl.constexpr,
) -> None:  # fmt: skip
    """Copy the gradients back from the layout of `lstm_join` to those of the input and the parameters."""
    program = tl.program_id(0) - tl.cdiv(rows, BR)
    if program < 0:
        if d_wide is not None:
            row = tl.program_id(0).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
            _copy_rows(
                d_wide + row * ALIGNED, d_x + row * IN, row < rows, row < rows, IN, IN, 0.0,
                None if kept is None else kept + row // T * IN, gain,
            )  # fmt: skip
    elif d_joined is not None:
        gate = (program // D).to(tl.int64) * BR + tl.arange(0, BR)[:, None]
        joined = d_joined + (program % D * (4 * H) + gate) * ROW
        if program % D == 0:
            _part(w_ih, w_hh, b_ih, b_hh, joined, gate, H, IN, ROW - D * H)
        elif D == 2:
            _part(w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse, joined, gate, H, IN, ROW - H)
