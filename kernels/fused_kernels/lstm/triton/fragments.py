"""Flat tensors that lie in the threads as the tensor cores' fragments do, so that a dot needs no change of layout.

A dot's tile is [units, 8 columns], and a warp has 16 of its units. Lane 4g + q holds tile rows g and g + 8, which stand
for units 2g and 2g + 1 here, and columns 2q and 2q + 1. With 8 sequences a program those are sequences q and q + 4.
With 4, both are sequence q, which wastes half of a cheap dot to halve each thread's share of the activations.

Triton deals a flat tensor out by lane, then by warp, then by register. Before all three comes a pair of neighbours if
one access can take both, which at an even width it can. So if a flat index is decoded in that order, each load, store
and activation is in the thread that the dot uses, and the `reshape` and `permute` below only rename registers. Where a
compiler chooses other layouts, the result is the same and only slower. `tests/test_compile.py` would notice.

These are the fragments of `mma.sync`, so `tuning.py` has Triton plan for sm_80 on every GPU.
"""

import triton
import triton.language as tl


@triton.jit
def _decoded(SIZE: tl.constexpr, H: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """For each of SIZE entries, the number of its pair and its side of that pair."""
    index = tl.arange(0, SIZE)
    if H % 2 == 0:
        pair, side = index // 2, index % 2
    else:
        pair, side = index % (SIZE // 2), index // (SIZE // 2)
    return pair, side


@triton.jit
def _paired(flat: tl.tensor, H: tl.constexpr) -> tl.tensor:
    """A flat tensor as [pairs, 2], in the order of `_decoded`."""
    PAIRS: tl.constexpr = flat.shape[0] // 2
    return flat.reshape(PAIRS, 2) if H % 2 == 0 else flat.reshape(2, PAIRS).trans()


@triton.jit
def _exists(even: tl.tensor, side: tl.tensor, H: tl.constexpr) -> tl.tensor:
    """Whether even + side < H, written so that the compiler sees one mask for a pair when H is even."""
    return (even if H % 2 == 0 else even + side) < H


@triton.jit
def places(H: tl.constexpr, BH: tl.constexpr, BB: tl.constexpr) -> tuple[tl.tensor, ...]:
    """For each entry of a flat state [BB * BH]: its sequence among the program's, its unit, and whether that exists."""
    pair, side = _decoded(BB * BH, H)
    even = pair // 4 % (BH // 2) * 2
    return pair // (2 * BH) * 4 + pair % 4, even + side, _exists(even, side, H)


@triton.jit
def load_weights(matrix: tl.tensor, H: tl.constexpr, BH: tl.constexpr, TRANSPOSED: tl.constexpr) -> tl.tensor:
    """An [H, H] matrix, or its transpose, as a dot's left operand [BH, BH]. It goes straight to registers."""
    WARPS: tl.constexpr = BH // 16
    pair, side = _decoded(BH * BH, H)
    unit = pair // 4 % (BH // 2) * 2  # from the warp and g
    source = pair // (4 * BH) * 8 + pair % 4 * 2  # from the register and q
    other = pair // (2 * BH) % 2  # a thread holds two neighbours on each axis, but only one pair is adjacent in memory
    if TRANSPOSED:
        row, even = source + other, unit
    else:
        row, even = unit + other, source
    flat = tl.load(matrix + row * H + even + side, (row < H) & _exists(even, side, H), other=0.0)
    parts = _paired(flat, H).reshape(BH // 8, 2, WARPS, 8, 4, 2)  # register, other, warp, g, q, side
    parts = parts.permute(2, 5, 3, 0, 4, 1) if TRANSPOSED else parts.permute(2, 1, 3, 0, 4, 5)
    return parts.reshape(BH, BH)


@triton.jit
def operand(flat: tl.tensor, H: tl.constexpr, BH: tl.constexpr, BB: tl.constexpr) -> tl.tensor:
    """A flat state as a dot's right operand [BH, 8]. Every warp needs all of it, so this is the one real exchange."""
    parts = _paired(flat, H).reshape(BB // 4, BH // 2, 4, 2).permute(1, 3, 2, 0)
    parts = parts.broadcast_to(BH // 2, 2, 4, 2)  # `tl.join` would make Triton widen the fragments
    return parts.reshape(BH, 8)


@triton.jit
def flattened(tile: tl.tensor, H: tl.constexpr, BH: tl.constexpr, BB: tl.constexpr) -> tl.tensor:
    """A dot's result [BH, 8] as a flat state."""
    parts = tile.reshape(BH // 16, 2, 8, 4, 2)  # warp, side, g, q, column
    if BB == 4:
        first, _ = parts.split()
        pairs = first.permute(0, 2, 3, 1).reshape(2 * BH, 2)
    else:
        pairs = parts.permute(4, 0, 2, 3, 1).reshape(4 * BH, 2)
    return (pairs if H % 2 == 0 else pairs.trans()).reshape(BB * BH)
