"""The recurrence for weights that do not fit on chip.

They stream from cache at each step, in slices, against a state that passes through global memory.
"""

import triton
import triton.language as tl

from fused_kernels.lstm.triton.tiles import (
    is_live,
    load_gates,
    load_saved,
    load_state,
    own_rows,
    sigmoid,
    step_back,
    store_gates,
    tanh,
)

_SLICE = tl.constexpr(16)


@triton.jit(do_not_specialize=["B", "T"])
def lstm_streamed_forward(
    gates: tl.tensor,  # [B, T, D, 4H]
    lengths: tl.tensor,  # [B]
    weight: tl.tensor,  # [D, 4H, H]
    h_0: tl.tensor,  # [D, B, H], or None
    c_0: tl.tensor,  # [D, B, H], or None
    output: tl.tensor,  # out [B, T, D, H]
    h_n: tl.tensor,  # out [D, B, H]
    c_n: tl.tensor,  # out [D, B, H]
    active: tl.tensor,  # out [B, T, D, 4H], or None
    previous: tl.tensor,  # out: the last D * H columns of [B, T, ROW]
    cells: tl.tensor,  # out [B, T, D, H], or None
    B: tl.tensor,
    T: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    ROW: tl.constexpr,
    BH: tl.constexpr,
    BB: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns BB rows in one direction, from their first step to the last of the longest.

    h and c stay on chip in fp32, and each step's gates are loaded one step ahead. Saved for backward are the
    activated gates and the h and c that each step started from.
    """
    dtype: tl.constexpr = gates.dtype.element_ty
    direction, row, length, longest = own_rows(lengths, tl.arange(0, BB)[None, :], B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    inside = (unit < H) & (row < B)
    origin = row * T * D + direction  # each row's place in [B, T, D] at time 0
    state = (direction * B + row) * H + unit
    h, c = load_state(h_0, state, inside), load_state(c_0, state, inside)

    weight += direction * (4 * H * H) + unit * H
    previous += row * T * ROW + (ROW - D * H) + direction * H

    t, advance = direction * (longest - 1), 1 - 2 * direction
    x_i, x_f, x_g, x_o = load_gates(gates + (origin + D * t) * (4 * H) + unit, H, inside & is_live(t, length))
    for _ in range(longest):
        live, place = is_live(t, length), origin + D * t
        i, f, g, o = x_i.to(tl.float32), x_f.to(tl.float32), x_g.to(tl.float32), x_o.to(tl.float32)
        t += advance
        x_i, x_f, x_g, x_o = load_gates(gates + (origin + D * t) * (4 * H) + unit, H, inside & is_live(t, length))

        earlier = previous + (t - advance).to(tl.int64) * ROW
        tl.store(earlier + unit, h.to(dtype), inside)
        tl.debug_barrier()  # every thread's part of `previous` is written
        for first in range(0, H, _SLICE):
            k = first + tl.arange(0, _SLICE)
            h_slice = tl.load(earlier + k[:, None], (k[:, None] < H) & (row < B), other=0.0)
            s_i, s_f, s_g, s_o = load_gates(weight + k[None, :], H * H, (unit < H) & (k[None, :] < H))
            i = tl.dot(s_i, h_slice, i, input_precision=PRECISION)
            f = tl.dot(s_f, h_slice, f, input_precision=PRECISION)
            g = tl.dot(s_g, h_slice, g, input_precision=PRECISION)
            o = tl.dot(s_o, h_slice, o, input_precision=PRECISION)

        i, f, g, o = sigmoid(i, dtype), sigmoid(f, dtype), tanh(g, dtype), sigmoid(o, dtype)
        if active is not None:
            store_gates(active + place * (4 * H) + unit, H, i.to(dtype), f.to(dtype), g.to(dtype), o.to(dtype), inside)
            tl.store(cells + place * H + unit, c, inside)
        c = tl.where(live, f * c + i * g, c)
        h = tl.where(live, o * tanh(c, dtype), h)
        tl.store(output + place * H + unit, tl.where(live, h, 0.0).to(dtype), inside)

    tl.store(h_n + state, h.to(dtype), inside)
    tl.store(c_n + state, c.to(dtype), inside)
    zeros = tl.zeros([BH, BB], dtype)
    for rest in range(longest.to(tl.int64), T):
        place = origin + D * rest
        tl.store(output + place * H + unit, zeros, inside)
        if active is not None:
            store_gates(active + place * (4 * H) + unit, H, zeros, zeros, zeros, zeros, inside)
            tl.store(previous + rest * ROW + unit, zeros, inside)
            tl.store(cells + place * H + unit, 0.0, inside)


@triton.jit(do_not_specialize=["B", "T"])
def lstm_streamed_backward(
    d_output: tl.tensor,  # [B, T, D, H]
    d_h_n: tl.tensor,  # [D, B, H], or None
    d_c_n: tl.tensor,  # [D, B, H], or None
    active: tl.tensor,  # [B, T, D, 4H]
    cells: tl.tensor,  # [B, T, D, H]
    lengths: tl.tensor,  # [B]
    weight: tl.tensor,  # [D, 4H, H]
    d_gates: tl.tensor,  # out [B, T, D, 4H]
    d_h_0: tl.tensor,  # out [D, B, H]
    d_c_0: tl.tensor,  # out [D, B, H]
    B: tl.tensor,
    T: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    BH: tl.constexpr,
    BB: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns the same rows as in forward, and walks them the other way with d_h and d_c on chip in fp32.

    Padding loads as gates of zero, which makes its gradients zero. The weights' gradient is one matmul afterwards.
    """
    dtype: tl.constexpr = active.dtype.element_ty
    direction, row, length, longest = own_rows(lengths, tl.arange(0, BB)[None, :], B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    inside = (unit < H) & (row < B)
    origin = row * T * D + direction
    state = (direction * B + row) * H + unit
    d_h, d_c = load_state(d_h_n, state, inside), load_state(d_c_n, state, inside)

    weight += direction * (4 * H * H) + unit  # read transposed
    active, cells, d_output = active + unit, cells + unit, d_output + unit

    t, advance = (1 - direction) * (longest - 1), 2 * direction - 1
    offset = (origin + D * t) * H
    ahead = load_saved(active + 4 * offset, cells + offset, d_output + offset, inside & is_live(t, length), H)
    for _ in range(longest):
        live, place, now = is_live(t, length), origin + D * t, ahead
        t += advance
        offset = (origin + D * t) * H
        ahead = load_saved(active + 4 * offset, cells + offset, d_output + offset, inside & is_live(t, length), H)

        d_i, d_f, d_g, d_o, d_c_before = step_back(now, d_h, d_c)
        store_gates(d_gates + place * (4 * H) + unit, H, d_i, d_f, d_g, d_o, inside)
        tl.debug_barrier()  # every thread's part of `d_gates` is written
        d_h_before = tl.zeros([BH, BB], tl.float32)
        for first in range(0, 4 * H, 2 * _SLICE):
            k = first + tl.arange(0, 2 * _SLICE)
            d_slice = tl.load(d_gates + place * (4 * H) + k[:, None], (k[:, None] < 4 * H) & (row < B), other=0.0)
            w_slice = tl.load(weight + k[None, :] * H, (unit < H) & (k[None, :] < 4 * H), other=0.0)
            d_h_before = tl.dot(w_slice, d_slice, d_h_before, input_precision=PRECISION)
        d_h, d_c = tl.where(live, d_h_before, d_h), tl.where(live, d_c_before, d_c)

    tl.store(d_h_0 + state, d_h.to(dtype), inside)
    tl.store(d_c_0 + state, d_c.to(dtype), inside)
    zeros = tl.zeros([BH, BB], dtype)
    for rest in range(longest, T):
        store_gates(d_gates + (origin + D * rest) * (4 * H) + unit, H, zeros, zeros, zeros, zeros, inside)
