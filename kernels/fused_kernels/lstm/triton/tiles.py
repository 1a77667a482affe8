"""What the recurrence's kernels share.

A dot's tile is [units, rows], the transpose of the usual. The weights are then its left operand, which the warps split
between them, and a program can have very few rows. Few rows mean short steps and many busy multiprocessors.
"""

import triton
import triton.language as tl


@triton.jit
def is_live(t: tl.tensor, length: tl.tensor) -> tl.tensor:
    """Whether 0 <= t < length, in one comparison. Loading ahead reaches t < 0."""
    return t.to(tl.uint32) < length.to(tl.uint32)


@triton.jit
def load_state(state: tl.tensor, offsets: tl.tensor, inside: tl.tensor) -> tl.tensor:
    """Entries of a [D, B, H] tensor in fp32, or zeros if `state` is None."""
    if state is None:
        tile = tl.zeros(offsets.shape, tl.float32)
    else:
        tile = tl.load(state + offsets, inside, other=0.0).to(tl.float32)
    return tile


@triton.jit
def own_rows(
    lengths: tl.tensor, among: tl.tensor, B: tl.tensor, T: tl.tensor, D: tl.constexpr, BB: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """This program's direction, the batch rows at the indices `among` of its BB, their lengths, and the longest."""
    row = (tl.program_id(0) // D).to(tl.int64) * BB + among
    length = tl.minimum(tl.maximum(tl.load(lengths + row, row < B, other=0), 0), T).to(tl.int32)
    return tl.program_id(0) % D, row, length, tl.max(length)


@triton.jit
def load_gates(first: tl.tensor, stride: tl.constexpr, mask: tl.tensor) -> tuple[tl.tensor, ...]:
    i, f = tl.load(first, mask, other=0.0), tl.load(first + stride, mask, other=0.0)
    return i, f, tl.load(first + 2 * stride, mask, other=0.0), tl.load(first + 3 * stride, mask, other=0.0)


@triton.jit
def store_gates(
    first: tl.tensor, stride: tl.constexpr, i: tl.tensor, f: tl.tensor, g: tl.tensor, o: tl.tensor, mask: tl.tensor
) -> None:
    tl.store(first, i, mask)
    tl.store(first + stride, f, mask)
    tl.store(first + 2 * stride, g, mask)
    tl.store(first + 3 * stride, o, mask)


@triton.jit
def load_saved(
    active: tl.tensor, cells: tl.tensor, d_output: tl.tensor, mask: tl.tensor, H: tl.constexpr
) -> tuple[tl.tensor, ...]:
    """What a step back reads: the four gates, the cell before them, and the output's gradient."""
    return load_gates(active, H, mask) + (tl.load(cells, mask, other=0.0), tl.load(d_output, mask, other=0.0))


@triton.jit
def tanh(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    """tanh, by the hardware's approximation for bf16 only. It is good to 11 bits, which is no more than fp16 keeps."""
    if dtype == tl.bfloat16:
        result = tl.inline_asm_elementwise("tanh.approx.f32 $0, $1;", "=f,f", [x], tl.float32, True, 1)
    else:
        result = 2 * tl.sigmoid(2 * x) - 1
    return result


@triton.jit
def sigmoid(x: tl.tensor, dtype: tl.constexpr) -> tl.tensor:
    return 0.5 * tanh(0.5 * x, dtype) + 0.5 if dtype == tl.bfloat16 else tl.sigmoid(x)


@triton.jit
def step_back(saved: tl.tuple, d_h: tl.tensor, d_c: tl.tensor) -> tuple[tl.tensor, ...]:
    """One step backward: the gradients of its four gates and of the previous cell, from those of its h and c."""
    dtype: tl.constexpr = saved[0].dtype
    i, f, g, o = saved[0].to(tl.float32), saved[1].to(tl.float32), saved[2].to(tl.float32), saved[3].to(tl.float32)
    c_before, d_hidden = saved[4], d_h + saved[5].to(tl.float32)
    tanh_c = tanh(f * c_before + i * g, dtype)
    # The bracketed factors do not depend on the previous step, so they can be computed while it finishes.
    d_cell = d_c + d_hidden * (o * (1 - tanh_c * tanh_c))
    d_i, d_f = d_cell * (g * i * (1 - i)), d_cell * (c_before * f * (1 - f))
    d_g, d_o = d_cell * (i * (1 - g * g)), d_hidden * (tanh_c * o * (1 - o))
    return d_i.to(dtype), d_f.to(dtype), d_g.to(dtype), d_o.to(dtype), d_cell * f
