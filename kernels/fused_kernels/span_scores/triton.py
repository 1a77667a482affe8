"""The span scorer in Triton: one launch forward, and one launch and a sum backward. All tensors are contiguous.

The texts lie end to end as B * M rows, so that tiles are full at any M. The ReLU between the two ends rules out a dot:
a program keeps its own rows in registers, and slides the other end past them a row at a time, out of the L1 cache.
[B, M, K, H] is never stored.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv, padded
from fused_kernels.triton.rows import sum_of_products
from fused_kernels.tuning import tiles_for

_WIDEST_TILE, _LENGTHS_PER_TILE = 128, 32


def forward(start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int) -> list[Tensor]:
    (B, M, H), tiles = start.shape, tiles_for("span_scores.forward", start.device)
    scores = start.new_empty(B, M, K, dtype=torch.float32)
    launch.run(
        span_scores_forward, cdiv(B * M, tiles.rows) * cdiv(K, _LENGTHS_PER_TILE), tiles,
        start, end, weight, mask, scores, B * M, M,
        H=H, K=K, BM=tiles.rows, BH=min(padded(H), _WIDEST_TILE), BK=_LENGTHS_PER_TILE,
    )  # fmt: skip
    return [scores]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    start: Tensor, end: Tensor, weight: Tensor, mask: Tensor, K: int,
) -> list[Tensor]:  # fmt: skip
    (B, M, H), tiles = start.shape, tiles_for("span_scores.backward", start.device)
    row_tiles, columns = cdiv(B * M, tiles.rows), min(padded(H), _WIDEST_TILE)
    d_start, d_end = torch.empty_like(start), torch.empty_like(end)
    partials = start.new_empty(row_tiles, H, dtype=torch.float32)
    launch.run(
        span_scores_backward, row_tiles * cdiv(H, columns), tiles,
        d_results[0], start, end, weight, mask, d_start, d_end, partials, B * M, M,
        H=H, K=K, BM=tiles.rows, BH=columns,
    )  # fmt: skip
    return [d_start, d_end, partials.sum(0)]


@triton.jit(do_not_specialize=["rows", "M"])
def span_scores_forward(
    start: tl.tensor,  # [rows, H]
    end: tl.tensor,  # [rows, H]
    weight: tl.tensor,  # [H]
    mask: tl.tensor,  # [rows]
    scores: tl.tensor,  # out [rows, K]
    rows: tl.tensor,
    M: tl.tensor,
    H: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BH: tl.constexpr,
    BK: tl.constexpr,
) -> None:
    """A program owns the spans of BK lengths from BM first tokens. Their scores stay on chip and are stored once.

    Nothing is saved for backward but the inputs.
    """
    LENGTH_TILES: tl.constexpr = (K + BK - 1) // BK
    row = (tl.program_id(0) // LENGTH_TILES).to(tl.int64) * BM + tl.arange(0, BM)[:, None]
    shortest = tl.program_id(0) % LENGTH_TILES * BK
    extent = shortest + tl.arange(0, BK)[None, :]
    room = tl.where(row < rows, M - row % M, 0).to(tl.int32)  # tokens from here to the end of the text

    total = tl.zeros([BM, BK], tl.float32)
    for column in range(0, H, BH):
        h = column + tl.arange(0, BH)[None, :]
        w = tl.load(weight + h, h < H, other=0.0).to(tl.float32)
        first = tl.load(start + row * H + h, (room > 0) & (h < H), other=0.0).to(tl.float32)
        ends = end + row * H + h
        for k in range(shortest, tl.minimum(shortest + BK, K)):
            last = tl.load(ends + k * H, (k < room) & (h < H), other=0.0).to(tl.float32)
            # NaN gets through, as in torch.relu, so that diverged weights show in the loss.
            hidden = tl.maximum(first + last, 0.0, propagate_nan=tl.PropagateNan.ALL)
            total = tl.where(extent == k, total + sum_of_products(hidden, w, 1)[:, None], total)

    # A masked row spoils only its own spans, so the mask is needed only here.
    real = (tl.load(mask + row, room > 0, other=0) != 0) & (tl.load(mask + row + extent, extent < room, other=0) != 0)
    tl.store(scores + row * K + extent, tl.where(real, total, float("-inf")), (room > 0) & (extent < K))


@triton.jit
def _through_relu(
    own: tl.tensor, others: tl.tensor, other_mask: tl.tensor, d_score: tl.tensor, exists: tl.tensor, in_width: tl.tensor
) -> tl.tensor:
    """The gradient [BM, BH] of one span for each row, in the units that the ReLU leaves on."""
    real = tl.load(other_mask, exists, other=0) != 0
    gradient = tl.where(real, tl.load(d_score, exists, other=0.0), 0.0)
    other = tl.load(others, exists & in_width, other=0.0).to(tl.float32)
    return tl.where(own + other > 0, gradient, 0.0)


@triton.jit(do_not_specialize=["rows", "M"])
def span_scores_backward(
    d_scores: tl.tensor,  # [rows, K]
    start: tl.tensor,  # [rows, H]
    end: tl.tensor,  # [rows, H]
    weight: tl.tensor,  # [H]
    mask: tl.tensor,  # [rows]
    d_start: tl.tensor,  # out [rows, H]
    d_end: tl.tensor,  # out [rows, H]
    partials: tl.tensor,  # out [row tiles, H]
    rows: tl.tensor,
    M: tl.tensor,
    H: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
    BH: tl.constexpr,
) -> None:
    """A program owns BH columns of BM tokens, and gathers from the spans that begin there and those that end there.

    So each span's ReLU is recomputed twice, and there are no atomics. Where the ReLU is on it is start + end, so the
    weight's gradient follows from the same two sums, and costs nothing in the loop.
    """
    WIDTH_TILES: tl.constexpr = (H + BH - 1) // BH
    tile = (tl.program_id(0) // WIDTH_TILES).to(tl.int64)
    row = tile * BM + tl.arange(0, BM)[:, None]
    h = tl.program_id(0) % WIDTH_TILES * BH + tl.arange(0, BH)[None, :]
    real = tl.load(mask + row, row < rows, other=0) != 0
    position = (row % M).to(tl.int32)
    ahead, behind = tl.where(real, M - position, 0), tl.where(real, position + 1, 0)  # tokens, this one included

    own = row * H + h
    first = tl.load(start + own, real & (h < H), other=0.0).to(tl.float32)
    last = tl.load(end + own, real & (h < H), other=0.0).to(tl.float32)
    as_first, as_last = tl.zeros([BM, BH], tl.float32), tl.zeros([BM, BH], tl.float32)
    for k in range(K):
        as_first += _through_relu(first, end + own + k * H, mask + row + k, d_scores + row * K + k, k < ahead, h < H)
        as_last += _through_relu(
            last, start + own - k * H, mask + row - k, d_scores + (row - k) * K + k, k < behind, h < H
        )

    w, inside = tl.load(weight + h, h < H, other=0.0).to(tl.float32), (row < rows) & (h < H)
    tl.store(d_start + own, (as_first * w).to(d_start.dtype.element_ty), inside)
    tl.store(d_end + own, (as_last * w).to(d_end.dtype.element_ty), inside)
    tl.store(partials + tile * H + h, tl.sum(first * as_first + last * as_last, 0)[None, :], h < H)
