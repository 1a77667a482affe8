"""Loads and stores that the coattention kernels share. Pointers arrive offset to one example.

Row widths are compile-time constants. Triton vectorises a run-time stride only when 16 divides it, and 200 is not
such a stride.
"""

import triton
import triton.language as tl

_SCAN = tl.constexpr(512)


@triton.jit
def positions(mask: tl.tensor, first: tl.tensor, length: tl.tensor, BLOCK: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """A tile of positions, and which of them are real."""
    index = first + tl.arange(0, BLOCK)
    return index, tl.load(mask + index, index < length, other=0) != 0


@triton.jit
def extent(mask: tl.tensor, length: tl.tensor, wanted: tl.tensor) -> tl.tensor:
    """One past the last real position, or 0 if nothing in the tile `wanted` is real: loops stop there."""
    last = tl.zeros([_SCAN], tl.int32)
    for first in range(0, length, _SCAN):
        index, real = positions(mask, first, length, _SCAN)
        last = tl.where(real, index + 1, last)
    return tl.max(last, 0) * tl.max(wanted.to(tl.int32), 0)


@triton.jit
def share(end: tl.tensor, split: tl.tensor, splits: tl.tensor, BLOCK: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The whole tiles of 0..end that one split walks."""
    size = tl.cdiv(tl.cdiv(end, BLOCK), splits) * BLOCK
    return split * size, tl.minimum(end, (split + 1) * size)


@triton.jit
def load_rows(
    base: tl.tensor, rows: tl.tensor, real: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr, STRIDE: tl.constexpr
) -> tl.tensor:
    """Rows that are not real are never read: they load as zeros, whatever they hold."""
    pointers = base + rows.to(tl.int64)[:, None] * STRIDE + columns[None, :]
    return tl.load(pointers, real[:, None] & (columns < WIDTH)[None, :], other=0.0)


@triton.jit
def store_rows(
    base: tl.tensor,
    rows: tl.tensor,
    inside: tl.tensor,
    columns: tl.tensor,
    tile: tl.tensor,
    WIDTH: tl.constexpr,
    STRIDE: tl.constexpr,
) -> None:
    pointers = base + rows.to(tl.int64)[:, None] * STRIDE + columns[None, :]
    tl.store(pointers, tile.to(base.dtype.element_ty), inside[:, None] & (columns < WIDTH)[None, :])


@triton.jit
def pairs(
    n: tl.tensor, n_real: tl.tensor, m: tl.tensor, m_real: tl.tensor, M: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Offsets of a [BN, BM] tile in an [N, M] matrix, and which entries are real."""
    return n.to(tl.int64)[:, None] * M + m[None, :], n_real[:, None] & m_real[None, :]


@triton.jit
def finite(peak: tl.tensor) -> tl.tensor:
    """What a softmax subtracts. While nothing real has been seen the peak is -inf, and -inf - -inf is NaN."""
    return tl.where(peak == float("-inf"), 0.0, peak)
