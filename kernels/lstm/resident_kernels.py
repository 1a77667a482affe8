"""The recurrence for 16-bit weights that fit on chip, where they are loaded once.

A step's time is mostly its changes of layout, each of which goes through shared memory between two barriers. So the
four gates travel as one [4 * BH, BB] tile, and come apart only in registers.
"""

import triton
import triton.language as tl

from fused_kernels.lstm.tiles import is_live, load_state, own_rows


@triton.jit
def _tanh(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """The hardware's tanh is good to 11 bits, which is more than bf16 keeps and no more than fp16 does."""
    if dtype == tl.bfloat16:
        result = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)
    else:
        result = 2 * tl.sigmoid(2 * x) - 1
    return result


@triton.jit
def _sigmoid(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    return 0.5 * _tanh(0.5 * x, dtype) + 0.5 if dtype == tl.bfloat16 else tl.sigmoid(x)


@triton.jit
def _gate_rows(H: tl.constexpr, BH: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """For each row of a [4 * BH, ...] tile, its place among the 4H gates, and whether it has one."""
    index = tl.arange(0, 4 * BH)
    return index // BH * H + index % BH, index % BH < H


@triton.jit
def _apart(gates: tl.tensor, BH: tl.constexpr, BB: tl.constexpr) -> tuple[tl.tensor, ...]:
    even, odd = gates.reshape(2, 2, BH, BB).permute(2, 3, 0, 1).split()
    i, g = even.split()
    f, o = odd.split()
    return i, f, g, o


@triton.jit
def _stacked(i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor, BH: tl.constexpr, BB: tl.constexpr) -> tl.tensor:
    return tl.join(tl.join(i, g), tl.join(f, o)).permute(2, 3, 0, 1).reshape(4 * BH, BB)


@triton.jit(do_not_specialize=["B", "T"])
def lstm_forward(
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
) -> None:
    """A program owns BB rows in one direction, from their first step to the last of the longest.

    The weights, h and c stay on chip, c in fp32, and each step's gates are loaded one step ahead. Saved for backward
    are the activated gates and the h and c that each step started from.
    """
    dtype: tl.constexpr = gates.dtype.element_ty
    direction, row, length, longest = own_rows(lengths, B, T, D, BB)
    unit, source = tl.arange(0, BH)[:, None], tl.arange(0, BH)[None, :]
    gate, exists = _gate_rows(H, BH)
    gate, exists = gate[:, None], exists[:, None]
    inside, gate_inside = (unit < H) & (row < B), exists & (row < B)
    origin = row * T * D + direction  # each row's place in [B, T, D] at time 0
    state = (direction * B + row) * H + unit
    h, c = load_state(h_0, state, inside).to(dtype), load_state(c_0, state, inside)
    w = tl.load(weight + (direction * (4 * H) + gate) * H + source, exists & (source < H), other=0.0)

    t, advance, walked = direction * (longest - 1), 1 - 2 * direction, tl.full([1, BB], longest, tl.int32)
    ahead = tl.load(gates + (origin + D * t) * (4 * H) + gate, gate_inside & is_live(t, length), other=0.0)
    if active is not None:
        tl.store(previous + (origin + D * t) * H + unit, h, inside & is_live(t, walked))
    for _ in range(longest):
        live, place, x = is_live(t, length), origin + D * t, ahead
        t += advance
        ahead = tl.load(gates + (origin + D * t) * (4 * H) + gate, gate_inside & is_live(t, length), other=0.0)

        i, f, g, o = _apart(tl.dot(w, h, x.to(tl.float32)), BH, BB)
        i, f, g, o = _sigmoid(i, dtype), _sigmoid(f, dtype), _tanh(g, dtype), _sigmoid(o, dtype)
        if active is not None:
            tl.store(active + place * (4 * H) + gate, _stacked(i, f, g, o, BH, BB).to(dtype), gate_inside)
            tl.store(cells + place * H + unit, c, inside)
        c = tl.where(live, f * c + i * g, c)
        h = tl.where(live, (o * _tanh(c, dtype)).to(dtype), h)

        # These stores differ only in their masks and places, so they share one change of layout.
        tl.store(output + place * H + unit, h, inside & live)
        tl.store(output + place * H + unit, 0.0, inside & ~live)
        if active is not None:
            tl.store(previous + (origin + D * t) * H + unit, h, inside & is_live(t, walked))

    tl.store(h_n + state, h, inside)
    tl.store(c_n + state, c.to(dtype), inside)
    for rest in range(longest, T):
        place = origin + D * rest
        tl.store(output + place * H + unit, 0.0, inside)
        if active is not None:
            tl.store(active + place * (4 * H) + gate, 0.0, gate_inside)
            tl.store(previous + place * H + unit, 0.0, inside)
            tl.store(cells + place * H + unit, 0.0, inside)


@triton.jit(do_not_specialize=["B", "T"])
def lstm_backward(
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
) -> None:
    """A program owns the same rows as in forward, and walks them the other way with d_h and d_c on chip in fp32.

    Padding loads as gates of zero, which makes its gradients zero. The weights' gradient is one matmul afterwards.
    """
    dtype: tl.constexpr = active.dtype.element_ty
    direction, row, length, longest = own_rows(lengths, B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    gate, exists = _gate_rows(H, BH)
    w = tl.load(weight + (direction * (4 * H) + gate[None, :]) * H + unit, exists[None, :] & (unit < H), other=0.0)
    gate, inside, gate_inside = gate[:, None], (unit < H) & (row < B), exists[:, None] & (row < B)
    origin = row * T * D + direction
    state = (direction * B + row) * H + unit
    d_h, d_c = load_state(d_h_n, state, inside), load_state(d_c_n, state, inside)

    t, advance = (1 - direction) * (longest - 1), 2 * direction - 1
    coming, after = is_live(t, length), origin + D * t
    next_gates = tl.load(active + after * (4 * H) + gate, gate_inside & coming, other=0.0)
    next_cell = tl.load(cells + after * H + unit, inside & coming, other=0.0)
    next_d_out = tl.load(d_output + after * H + unit, inside & coming, other=0.0)
    for _ in range(longest):
        live, place = is_live(t, length), origin + D * t
        i, f, g, o = _apart(next_gates.to(tl.float32), BH, BB)
        c_before, d_hidden = next_cell, next_d_out.to(tl.float32) + d_h
        t += advance
        coming, after = is_live(t, length), origin + D * t
        next_gates = tl.load(active + after * (4 * H) + gate, gate_inside & coming, other=0.0)
        next_cell = tl.load(cells + after * H + unit, inside & coming, other=0.0)
        next_d_out = tl.load(d_output + after * H + unit, inside & coming, other=0.0)

        tanh_c = _tanh(f * c_before + i * g, dtype)
        d_cell = d_c + d_hidden * o * (1 - tanh_c * tanh_c)
        d_i = (d_cell * g * i * (1 - i)).to(dtype)
        d_f = (d_cell * c_before * f * (1 - f)).to(dtype)
        d_g = (d_cell * i * (1 - g * g)).to(dtype)
        d_o = (d_hidden * tanh_c * o * (1 - o)).to(dtype)
        d_step = _stacked(d_i, d_f, d_g, d_o, BH, BB)
        tl.store(d_gates + place * (4 * H) + gate, d_step, gate_inside)
        d_h = tl.where(live, tl.dot(w, d_step), d_h)
        d_c = tl.where(live, d_cell * f, d_c)

    tl.store(d_h_0 + state, d_h.to(dtype), inside)
    tl.store(d_c_0 + state, d_c.to(dtype), inside)
    for rest in range(longest, T):
        tl.store(d_gates + (origin + D * rest) * (4 * H) + gate, 0.0, gate_inside)
