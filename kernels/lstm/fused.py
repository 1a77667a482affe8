"""The LSTM recurrence in Triton: one persistent launch for all D directions, each way.

Tiles are [units, rows], the transpose of the usual. The weights are then the dot's left operand, which the warps
split between them, and a tile can have as few as 8 rows. Few rows mean short steps and many busy multiprocessors.

16-bit weights are resident, loaded once into shared memory, where they fit: up to 128 units on an A100 or H100, and
64 on a 99 KB card. Others stream from cache at each step, in slices, against a state that passes through global memory.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv, dot_precision, padded
from fused_kernels.tuning import Tiles, tiles_for

_EXCHANGE_BYTES = 24 * 1024  # shared memory for changes of layout; the most that compiled was 20 KB, at 16 rows
_SLICE = tl.constexpr(16)


def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    tiles = tiles_for("lstm.forward")
    block = _block(tiles, weight)
    output, h_n, c_n = gates.new_empty(B, T, D * H), gates.new_empty(D, B, H), gates.new_empty(D, B, H)
    active = torch.empty_like(gates) if keep else None
    previous = torch.empty_like(output) if keep or not block["RESIDENT"] else None
    cells = torch.empty_like(output, dtype=torch.float32) if keep else None
    launch.run(
        lstm_forward, D * cdiv(B, tiles.rows), tiles,
        gates, lengths, weight, h_0, c_0, output, h_n, c_n, active, previous, cells, B, T,
        **block, PRECISION=dot_precision(gates.dtype),
    )  # fmt: skip
    return [output, h_n, c_n] + [saved for saved in (active, previous, cells) if keep and saved is not None]


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells = saved or forward(gates, lengths, weight, h_0, c_0, True)[3:]
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    d_output = torch.zeros_like(previous) if d_results[0] is None else d_results[0]
    tiles = tiles_for("lstm.backward")
    d_gates, d_h_0, d_c_0 = torch.empty_like(active), active.new_empty(D, B, H), active.new_empty(D, B, H)
    launch.run(
        lstm_backward, D * cdiv(B, tiles.rows), tiles,
        d_output, *d_results[1:], active, cells, lengths, weight, d_gates, d_h_0, d_c_0, B, T,
        **_block(tiles, weight), PRECISION=dot_precision(active.dtype),
    )  # fmt: skip
    d_weight = None
    if wanted[2]:
        # One [D * 4H, D * H] product, of which the diagonal blocks are wanted. Two of [4H, H] would be half the
        # arithmetic, but at H = 100 their rows are not 16-byte aligned, which cuBLAS's fastest kernels require.
        blocks = (d_gates.flatten(0, 1).T @ previous.flatten(0, 1)).view(D, 4 * H, D, H)
        d_weight = torch.stack([blocks[d, :, d] for d in range(D)])
    return [d_gates, None, d_weight, d_h_0, d_c_0]


def _block(tiles: Tiles, weight: Tensor) -> dict[str, int]:
    D, _, H = weight.shape
    needed = 4 * padded(H) ** 2 * weight.element_size() + _EXCHANGE_BYTES
    resident = weight.element_size() == 2 and needed <= launch.shared_memory(weight.device)
    return {"D": D, "H": H, "BH": padded(H), "BB": tiles.rows, "RESIDENT": resident}


@triton.jit
def _tanh(x: tl.tensor) -> tl.tensor:
    return 2 * tl.sigmoid(2 * x) - 1


@triton.jit
def _live(t: tl.tensor, length: tl.tensor) -> tl.tensor:
    """0 <= t < length. Loading one step ahead reaches t = -1."""
    return t.to(tl.uint32) < length.to(tl.uint32)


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


@triton.jit
def _load_state(state: tl.tensor, offsets: tl.tensor, inside: tl.tensor) -> tl.tensor:
    """A [BH, BB] tile of a [D, B, H] tensor in fp32, or zeros if `state` is None."""
    if state is None:
        tile = tl.zeros(offsets.shape, tl.float32)
    else:
        tile = tl.load(state + offsets, inside, other=0.0).to(tl.float32)
    return tile


@triton.jit
def _rows(lengths: tl.tensor, B: tl.tensor, T: tl.tensor, D: tl.constexpr, BB: tl.constexpr) -> tuple[tl.tensor, ...]:
    """This program's direction, its rows [1, BB] and their lengths, and the longest of them."""
    row = (tl.program_id(0) // D).to(tl.int64) * BB + tl.arange(0, BB)[None, :]
    length = tl.minimum(tl.maximum(tl.load(lengths + row, row < B, other=0), 0), T).to(tl.int32)
    return tl.program_id(0) % D, row, length, tl.max(length)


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
    RESIDENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns BB rows in one direction, from their first step to the last of the longest.

    h and c stay on chip in fp32, and each step's gates are loaded one step ahead. Saved for backward are the
    activated gates and the h and c that each step started from.
    """
    dtype: tl.constexpr = gates.dtype.element_ty
    direction, row, length, longest = _rows(lengths, B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    inside = (unit < H) & (row < B)
    origin = row * T * D + direction  # each row's place in [B, T, D] at time 0
    state = (direction * B + row) * H + unit
    h, c = _load_state(h_0, state, inside), _load_state(c_0, state, inside)

    weight += direction * (4 * H * H) + unit * H
    if RESIDENT:
        source = tl.arange(0, BH)[None, :]
        w_i, w_f, w_g, w_o = _load_gates(weight + source, H * H, (unit < H) & (source < H))

    t, advance = direction * (longest - 1), 1 - 2 * direction
    x_i, x_f, x_g, x_o = _load_gates(gates + (origin + D * t) * (4 * H) + unit, H, inside & _live(t, length))
    for _ in range(longest):
        live, place = _live(t, length), origin + D * t
        i, f, g, o = x_i.to(tl.float32), x_f.to(tl.float32), x_g.to(tl.float32), x_o.to(tl.float32)
        t += advance
        x_i, x_f, x_g, x_o = _load_gates(gates + (origin + D * t) * (4 * H) + unit, H, inside & _live(t, length))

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
    RESIDENT: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns the same rows as in forward, and walks them the other way with d_h and d_c on chip in fp32.

    Padding loads as gates of zero, which makes its gradients zero. The weights' gradient is one matmul afterwards.
    """
    dtype: tl.constexpr = active.dtype.element_ty
    direction, row, length, longest = _rows(lengths, B, T, D, BB)
    unit = tl.arange(0, BH)[:, None]
    inside = (unit < H) & (row < B)
    origin = row * T * D + direction
    state = (direction * B + row) * H + unit
    d_h, d_c = _load_state(d_h_n, state, inside), _load_state(d_c_n, state, inside)

    weight += direction * (4 * H * H) + unit  # read transposed
    if RESIDENT:
        source = tl.arange(0, BH)[None, :]
        w_i, w_f, w_g, w_o = _load_gates(weight + source * H, H * H, (unit < H) & (source < H))

    t, advance = (1 - direction) * (longest - 1), 2 * direction - 1
    x_i, x_f, x_g, x_o, x_c, x_d = _load_step(
        d_output, active, cells, origin + D * t, unit, inside & _live(t, length), H
    )
    for _ in range(longest):
        live, place = _live(t, length), origin + D * t
        i, f, g, o = x_i.to(tl.float32), x_f.to(tl.float32), x_g.to(tl.float32), x_o.to(tl.float32)
        c_before, d_out = x_c, x_d.to(tl.float32)
        t += advance
        x_i, x_f, x_g, x_o, x_c, x_d = _load_step(
            d_output, active, cells, origin + D * t, unit, inside & _live(t, length), H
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
