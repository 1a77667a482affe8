"""The recurrence for 16-bit weights of up to 128 units, which stay in registers.

A change of layout goes through shared memory between two barriers. Every tensor here is flat, in the order that
`fragments.py` describes, so a step has only one: the state on its way into the dots.

One turn of a loop takes STEPS steps, and loads what the next turn reads. The last turn may pass the longest row's end,
where its steps change and store nothing.
"""

import triton
import triton.language as tl

from fused_kernels.lstm.triton.fragments import flattened, load_weights, operand, places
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


@triton.jit
def _four_weights(weight: tl.tensor, H: tl.constexpr, BH: tl.constexpr, BACK: tl.constexpr) -> tuple[tl.tensor, ...]:
    w_i, w_f = load_weights(weight, H, BH, BACK), load_weights(weight + H * H, H, BH, BACK)
    return w_i, w_f, load_weights(weight + 2 * H * H, H, BH, BACK), load_weights(weight + 3 * H * H, H, BH, BACK)


@triton.jit
def _load_turn(
    gates: tl.tensor, cells: tl.tensor, d_output: tl.tensor, t: tl.tensor, advance: tl.tensor, length: tl.tensor,
    D: tl.constexpr, H: tl.constexpr, STEPS: tl.constexpr,
) -> tl.tuple:  # fmt: skip
    """Load what each step of a turn reads: its gates in forward, and all of `load_saved` in backward."""
    turn = ()
    for step in tl.static_range(STEPS):
        later = t + step * advance
        offset, live = later.to(tl.int64) * (D * H), is_live(later, length)
        if cells is None:
            loaded = load_gates(gates + 4 * offset, H, live)
        else:
            loaded = load_saved(gates + 4 * offset, cells + offset, d_output + offset, live, H)
        turn += (loaded,)  # type: ignore[assignment]
    return turn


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
    previous: tl.tensor,  # out: the last D * H columns of [B, T, ROW], or None
    cells: tl.tensor,  # out [B, T, D, H], or None
    B: tl.tensor,
    T: tl.tensor,
    D: tl.constexpr,
    H: tl.constexpr,
    ROW: tl.constexpr,
    BH: tl.constexpr,
    BB: tl.constexpr,
    STEPS: tl.constexpr,
) -> None:
    """A program owns BB rows in one direction, from their first step to the last of the longest.

    The weights, h and c stay in registers, c in fp32. Saved for backward are the activated gates and the h and c that
    each step started from.
    """
    dtype: tl.constexpr = gates.dtype.element_ty
    among, unit, exists = places(H, BH, BB)
    direction, row, length, longest = own_rows(lengths, among, B, T, D, BB)
    inside, state = exists & (row < B), (direction * B + row) * H + unit
    # With no steps for an entry that does not exist, each mask in the loop is one comparison.
    length, walked = tl.where(inside, length, 0), tl.where(inside, longest, 0)
    h, c = load_state(h_0, state, inside).to(dtype), load_state(c_0, state, inside)
    w_i, w_f, w_g, w_o = _four_weights(weight + direction * (4 * H * H), H, BH, False)

    origin = row * T * D + direction  # each row's place in [B, T, D] at time 0
    gates += origin * (4 * H) + unit
    output += origin * H + unit
    if active is not None:
        active += origin * (4 * H) + unit
        cells += origin * H + unit
        previous += row * T * ROW + (ROW - D * H) + direction * H + unit

    t, advance = direction * (longest - 1), 1 - 2 * direction
    ahead = _load_turn(gates, None, None, t, advance, length, D, H, STEPS)
    for _ in range(0, longest, STEPS):
        now, ahead = ahead, _load_turn(gates, None, None, t + STEPS * advance, advance, length, D, H, STEPS)
        for step in tl.static_range(STEPS):
            live, stored, time, h_in = is_live(t, length), is_live(t, walked), t.to(tl.int64), operand(h, H, BH, BB)
            from_i, from_f, from_g, from_o = tl.dot(w_i, h_in), tl.dot(w_f, h_in), tl.dot(w_g, h_in), tl.dot(w_o, h_in)
            i = sigmoid(now[step][0] + flattened(from_i, H, BH, BB), dtype)
            f = sigmoid(now[step][1] + flattened(from_f, H, BH, BB), dtype)
            g = tanh(now[step][2] + flattened(from_g, H, BH, BB), dtype)
            o = sigmoid(now[step][3] + flattened(from_o, H, BH, BB), dtype)
            if active is not None:
                store_gates(active + time * (D * 4 * H), H, i.to(dtype), f.to(dtype), g.to(dtype), o.to(dtype), stored)
                tl.store(cells + time * (D * H), c, stored)
                tl.store(previous + time * ROW, h, stored)
            c = tl.where(live, f * c + i * g, c)
            new = (o * tanh(c, dtype)).to(dtype)
            h = tl.where(live, new, h)
            tl.store(output + time * (D * H), tl.where(live, new, 0.0), stored)
            t += advance

    tl.store(h_n + state, h, inside)
    tl.store(c_n + state, c.to(dtype), inside)
    for rest in range(longest.to(tl.int64), T):
        tl.store(output + rest * (D * H), 0.0, inside)
        if active is not None:
            store_gates(active + rest * (D * 4 * H), H, 0.0, 0.0, 0.0, 0.0, inside)
            tl.store(cells + rest * (D * H), 0.0, inside)
            tl.store(previous + rest * ROW, 0.0, inside)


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
    STEPS: tl.constexpr,
) -> None:
    """A program owns BB rows in one direction, and walks them the other way with d_h and d_c in registers in fp32.

    Padding loads as gates of zero, which makes its gradients zero. The weights' gradient is one matmul afterwards.
    """
    dtype: tl.constexpr = active.dtype.element_ty
    among, unit, exists = places(H, BH, BB)
    direction, row, length, longest = own_rows(lengths, among, B, T, D, BB)
    inside, state = exists & (row < B), (direction * B + row) * H + unit
    length, walked = tl.where(inside, length, 0), tl.where(inside, longest, 0)
    d_h, d_c = load_state(d_h_n, state, inside), load_state(d_c_n, state, inside)
    w_i, w_f, w_g, w_o = _four_weights(weight + direction * (4 * H * H), H, BH, True)

    origin = row * T * D + direction
    active += origin * (4 * H) + unit
    d_gates += origin * (4 * H) + unit
    cells += origin * H + unit
    d_output += origin * H + unit

    t, advance = (1 - direction) * (longest - 1), 2 * direction - 1
    ahead = _load_turn(active, cells, d_output, t, advance, length, D, H, STEPS)
    for _ in range(0, longest, STEPS):
        now, ahead = ahead, _load_turn(active, cells, d_output, t + STEPS * advance, advance, length, D, H, STEPS)
        for step in tl.static_range(STEPS):
            d_i, d_f, d_g, d_o, d_c_before = step_back(now[step], d_h, d_c)
            # All four are exchanged before the first dot, so that they share their barriers.
            to_i, to_f = operand(d_i, H, BH, BB), operand(d_f, H, BH, BB)
            to_g, to_o = operand(d_g, H, BH, BB), operand(d_o, H, BH, BB)
            d_h_before = tl.dot(w_o, to_o, tl.dot(w_g, to_g, tl.dot(w_f, to_f, tl.dot(w_i, to_i))))
            store_gates(d_gates + t.to(tl.int64) * (D * 4 * H), H, d_i, d_f, d_g, d_o, is_live(t, walked))
            live = is_live(t, length)
            d_h, d_c = tl.where(live, flattened(d_h_before, H, BH, BB), d_h), tl.where(live, d_c_before, d_c)
            t += advance

    tl.store(d_h_0 + state, d_h.to(dtype), inside)
    tl.store(d_c_0 + state, d_c.to(dtype), inside)
    for rest in range(longest.to(tl.int64), T):
        store_gates(d_gates + rest * (D * 4 * H), H, 0.0, 0.0, 0.0, 0.0, inside)
