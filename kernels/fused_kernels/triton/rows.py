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
def load_row(row: tl.tensor, columns: tl.tensor, WIDTH: tl.constexpr) -> tl.tensor:
    """[1, columns], in fp32."""
    return tl.load(row + columns, columns < WIDTH, other=0.0).to(tl.float32)[None, :]


@triton.jit
def finite(peak: tl.tensor) -> tl.tensor:
    """What a softmax subtracts. While nothing real has been seen the peak is -inf, and -inf - -inf is NaN."""
    return tl.where(peak == float("-inf"), 0.0, peak)
