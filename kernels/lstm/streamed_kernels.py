"""The recurrence for weights that do not fit on chip.

They stream from cache at each step, in slices, against a state that passes through global memory. With RESIDENT
they are loaded once instead, as four tiles: a candidate for the tuning sweep, against `resident_kernels.py`.
"""

import triton
import triton.language as tl

from fused_kernels.lstm.tiles import is_live, load_state, own_rows

_SLICE = tl.constexpr(16)


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _load_gates(first: tl.tensor, stride: tl.constexpr, mask: tl.tensor) -> tuple[tl.tensor, ...]:
    i, f = tl.load(first, mask, other=0.0), tl.load(first + stride, mask, other=0.0)
    return i, f, tl.load(first + 2 * stride, mask, other=0.0), tl.load(first + 3 * stride, mask, other=0.0)


@triton.jit
def _store_gates(
    first: tl.tensor, stride: tl.constexpr, i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor, mask: tl.tensor
) -> None:
    tl.store(first, i, mask)
    tl.store(first + stride, f, mask)
    tl.store(first + 2 * stride, g, mask)
    tl.store(first + 3 * stride, o, mask)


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
    previous: tl.tensor,  # out [B, T, D, H], or None
    cells: tl.tensor,  # out [B, T, D, H], or None
    B: tl.tensor,
    T: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    BH: tl.constexpr,
    BB: tl.constexpr,
    RESIDENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns BB rows in one direction, from their first step to the last of the longest.

    h and c stay on chip in fp32, and each step's gates are loaded one step ahead. Saved for backward are the
    activated gates and the h and c that each step started from.
    """
    dtype: tl.constexpr = gates.dtype.element_ty
    direction, row, length, longest = own_rows(lengths, B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    inside = (unit < H) & (row < B)
    origin = row * T * D + direction  # each row's place in [B, T, D] at time 0
    state = (direction * B + row) * H + unit
    h, c = load_state(h_0, state, inside), load_state(c_0, state, inside)

    weight += direction * (4 * H * H) + unit * H
    if RESIDENT:
        source = tl.arange(0, BH)[None, :]
        w_i, w_f, w_g, w_o = _load_gates(weight + source, H * H, (unit < H) & (source < H))

    t, advance = direction * (longest - 1), 1 - 2 * direction
    x_i, x_f, x_g, x_o = _load_gates(gates + (origin + D * t) * (4 * H) + unit, H, inside & is_live(t, length))
    for _ in range(longest):
        live, place = is_live(t, length), origin + D * t
        i, f, g, o = x_i.to(tl.float32), x_f.to(tl.float32), x_g.to(tl.float32), x_o.to(tl.float32)
        t += advance
        x_i, x_f, x_g, x_o = _load_gates(gates + (origin + D * t) * (4 * H) + unit, H, inside & is_live(t, length))

        h_in = h.to(dtype)
        if previous is not None:
            tl.store(previous + place * H + unit, h_in, inside)
        if RESIDENT:
            i, f = tl.dot(w_i, h_in, i), tl.dot(w_f, h_in, f)
            g, o = tl.dot(w_g, h_in, g), tl.dot(w_o, h_in, o)
        else:
            tl.debug_barrier()  # every thread's part of `previous` is written
            for first in range(0, H, _SLICE):
                k = first + tl.arange(0, _SLICE)
                h_slice = tl.load(previous + place * H + k[:, None], (k[:, None] < H) & (row < B), other=0.0)
                s_i, s_f, s_g, s_o = _load_gates(weight + k[None, :], H * H, (unit < H) & (k[None, :] < H))
                i = tl.dot(s_i, h_slice, i, input_precision=PRECISION)
                f = tl.dot(s_f, h_slice, f, input_precision=PRECISION)
                g = tl.dot(s_g, h_slice, g, input_precision=PRECISION)
                o = tl.dot(s_o, h_slice, o, input_precision=PRECISION)

        i, f, g, o = tl.sigmoid(i), tl.sigmoid(f), _tanh(g), tl.sigmoid(o)
        if active is not None:
            _store_gates(active + place * (4 * H) + unit, H, i.to(dtype), f.to(dtype), g.to(dtype), o.to(dtype), inside)
            tl.store(cells + place * H + unit, c, inside)
        c = tl.where(live, f * c + i * g, c)
        h = tl.where(live, o * _tanh(c), h)
        tl.store(output + place * H + unit, tl.where(live, h, 0.0).to(dtype), inside)

    tl.store(h_n + state, h.to(dtype), inside)
    tl.store(c_n + state, c.to(dtype), inside)
    zeros = tl.zeros([BH, BB], dtype)
    for rest in range(longest, T):
        place = origin + D * rest
        tl.store(output + place * H + unit, zeros, inside)
        if active is not None:
            _store_gates(active + place * (4 * H) + unit, H, zeros, zeros, zeros, zeros, inside)
            tl.store(previous + place * H + unit, zeros, inside)
            tl.store(cells + place * H + unit, 0.0, inside)


@triton.jit
def _load_step(
    d_output: tl.tensor, active: tl.tensor, cells: tl.tensor, place: tl.tensor, unit: tl.tensor, mask: tl.tensor,
    H: tl.constexpr,
) -> tuple[tl.tensor, ...]:  # fmt: skip
    i, f, g, o = _load_gates(active + place * (4 * H) + unit, H, mask)
    offsets = place * H + unit
    return i, f, g, o, tl.load(cells + offsets, mask, other=0.0), tl.load(d_output + offsets, mask, other=0.0)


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
    RESIDENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns the same rows as in forward, and walks them the other way with d_h and d_c on chip in fp32.

    Padding loads as gates of zero, which makes its gradients zero. The weights' gradient is one matmul afterwards.
    """
    dtype: tl.constexpr = active.dtype.element_ty
    direction, row, length, longest = own_rows(lengths, B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    inside = (unit < H) & (row < B)
    origin = row * T * D + direction
    state = (direction * B + row) * H + unit
    d_h, d_c = load_state(d_h_n, state, inside), load_state(d_c_n, state, inside)

    weight += direction * (4 * H * H) + unit  # read transposed
    if RESIDENT:
        source = tl.arange(0, BH)[None, :]
        w_i, w_f, w_g, w_o = _load_gates(weight + source * H, H * H, (unit < H) & (source < H))

    t, advance = (1 - direction) * (longest - 1), 2 * direction - 1
    x_i, x_f, x_g, x_o, x_c, x_d = _load_step(
        d_output, active, cells, origin + D * t, unit, inside & is_live(t, length), H
    )
    for _ in range(longest):
        live, place = is_live(t, length), origin + D * t
        i, f, g, o = x_i.to(tl.float32), x_f.to(tl.float32), x_g.to(tl.float32), x_o.to(tl.float32)
        c_before, d_out = x_c, x_d.to(tl.float32)
        t += advance
        x_i, x_f, x_g, x_o, x_c, x_d = _load_step(
            d_output, active, cells, origin + D * t, unit, inside & is_live(t, length), H
        )

        tanh_c = _tanh(f * c_before + i * g)
        d_hidden = d_h + d_out
        d_cell = d_c + d_hidden * o * (1 - tanh_c * tanh_c)
        d_i = (d_cell * g * i * (1 - i)).to(dtype)
        d_f = (d_cell * c_before * f * (1 - f)).to(dtype)
        d_g = (d_cell * i * (1 - g * g)).to(dtype)
        d_o = (d_hidden * tanh_c * o * (1 - o)).to(dtype)
        _store_gates(d_gates + place * (4 * H) + unit, H, d_i, d_f, d_g, d_o, inside)

        if RESIDENT:
            # Two chains of accumulations overlap, where one would wait on itself.
            d_before = tl.dot(w_i, d_i, tl.dot(w_f, d_f)) + tl.dot(w_g, d_g, tl.dot(w_o, d_o))
        else:
            tl.debug_barrier()  # every thread's part of `d_gates` is written
            d_before = tl.zeros([BH, BB], tl.float32)
            for first in range(0, 4 * H, 2 * _SLICE):
                k = first + tl.arange(0, 2 * _SLICE)
                d_slice = tl.load(d_gates + place * (4 * H) + k[:, None], (k[:, None] < 4 * H) & (row < B), other=0.0)
                w_slice = tl.load(weight + k[None, :] * H, (unit < H) & (k[None, :] < 4 * H), other=0.0)
                d_before = tl.dot(w_slice, d_slice, d_before, input_precision=PRECISION)
        d_h = tl.where(live, d_before, d_h)
        d_c = tl.where(live, d_cell * f, d_c)

    tl.store(d_h_0 + state, d_h.to(dtype), inside)
    tl.store(d_c_0 + state, d_c.to(dtype), inside)
    zeros = tl.zeros([BH, BB], dtype)
    for rest in range(longest, T):
        _store_gates(d_gates + (origin + D * rest) * (4 * H) + unit, H, zeros, zeros, zeros, zeros, inside)
