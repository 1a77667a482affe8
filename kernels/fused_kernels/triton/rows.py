"""Tiles of rows, as several ops' Triton kernels load, store and weigh them.

Row widths are compile-time constants. Triton vectorises a run-time stride only when 16 divides it, and 200 is not
such a stride.
"""

import triton
import triton.language as tl


@triton.jit
def load_rows(
    base: tl.tensor, rows: tl.tensor, real: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr, STRIDE: tl.constexpr
) -> tl.tensor:
    """Load a tile of rows. Those that are not real are never read, and load as zeros."""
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
def load_row(row: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """Load some columns of one row, as [1, columns] in fp32."""
    return tl.load(row + columns, columns < WIDTH, other=0.0).to(tl.float32)[None, :]


@triton.jit
def finite(peak: tl.tensor) -> tl.tensor:
    """The maximum that a softmax subtracts, with 0 for -inf.

    The maximum is -inf until something real has been seen, and -inf minus -inf is NaN.
    """
    return tl.where(peak == float("-inf"), 0.0, peak)


@triton.jit
def sum_of_products(left: tl.tensor, right: tl.tensor, axis: tl.constexpr) -> tl.tensor:
    """`tl.sum(left * right, axis)` of fp32 tiles, with the same bits in every lane that holds a sum.

    In the plain form the compiler may fuse a lane's own product into the first addition across lanes, while its
    neighbour's product arrives rounded. The lanes then differ in the last bit. Triton has them all store their sum to
    one address, so the result would depend on which store wins. It does not fuse a product that is an `fma` already.
    """
    return tl.sum(tl.fma(left, right, 0.0), axis)
