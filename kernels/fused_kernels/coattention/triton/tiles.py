"""Positions and masks, as the coattention kernels share them. Pointers arrive offset to one example."""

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
def pairs(
    n: tl.tensor, n_real: tl.tensor, m: tl.tensor, m_real: tl.tensor, M: tl.tensor
) -> tuple[tl.tensor, tl.tensor]:
    """Offsets of a [BN, BM] tile in an [N, M] matrix, and which entries are real."""
    return n.to(tl.int64)[:, None] * M + m[None, :], n_real[:, None] & m_real[None, :]
