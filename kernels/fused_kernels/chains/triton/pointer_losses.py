"""Both pointers' cross-entropies in Triton. All tensors are contiguous, and the logits are fp32."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv
from fused_kernels.triton.rows import finite
from fused_kernels.tuning import Tiles

_TILES = Tiles(256, 2, 1)


def forward(start: Tensor, end: Tensor, first: Tensor, last: Tensor, may_be_empty: Tensor) -> list[Tensor]:
    B, M = start.shape
    results = [start.new_empty(B), start.new_empty(B, 2, 2)]
    launch.run(pointer_losses_forward, B, _TILES, start, end, first, last, may_be_empty, *results, M, BM=_TILES.rows)
    return results


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    start: Tensor, end: Tensor, first: Tensor, last: Tensor, may_be_empty: Tensor,
) -> list[Tensor]:  # fmt: skip
    (B, M), gradients = start.shape, [torch.empty_like(start), torch.empty_like(end)]
    launch.run(
        pointer_losses_backward, B * cdiv(M, _TILES.rows), _TILES,
        *d_results, *saved, start, end, first, last, *gradients, M, BM=_TILES.rows,
    )  # fmt: skip
    return gradients


@triton.jit
def _cross_entropy(
    logits: tl.tensor, target: tl.tensor, nothing: tl.tensor, softmax: tl.tensor, M: tl.tensor, BM: tl.constexpr
) -> tl.tensor:
    """One row's cross-entropy, by an online softmax that starts from the logit of "no answer"."""
    peak, total = nothing, tl.exp(nothing)
    for begin in range(0, M, BM):
        m = begin + tl.arange(0, BM)
        tile = tl.load(logits + m, m < M, other=float("-inf"))
        new_peak = tl.maximum(peak, tl.max(tile))
        total = total * tl.exp(peak - finite(new_peak)) + tl.sum(tl.exp(tile - finite(new_peak)))
        peak = new_peak
    tl.store(softmax, peak)
    tl.store(softmax + 1, total)
    chosen = tl.load(logits + target, (target >= 0) & (target < M), other=float("nan"))
    return peak - tl.where(target == -1, nothing, chosen) + tl.log(total)


@triton.jit(do_not_specialize=["M"])
def pointer_losses_forward(
    start: tl.tensor,  # [B, M]
    end: tl.tensor,  # [B, M]
    first: tl.tensor,  # [B]
    last: tl.tensor,  # [B]
    may_be_empty: tl.tensor,  # [B]
    losses: tl.tensor,  # out [B]
    softmaxes: tl.tensor,  # out [B, 2, 2]
    M: tl.tensor,
    BM: tl.constexpr,
) -> None:
    """A program owns one row, and saves each softmax's maximum and sum. A target outside the row gives NaN."""
    b = tl.program_id(0).to(tl.int64)
    nothing = tl.where(tl.load(may_be_empty + b) != 0, 0.0, float("-inf"))
    loss = _cross_entropy(start + b * M, tl.load(first + b), nothing, softmaxes + 4 * b, M, BM)
    tl.store(losses + b, loss + _cross_entropy(end + b * M, tl.load(last + b), nothing, softmaxes + 4 * b + 2, M, BM))


@triton.jit
def _gradient(logits: tl.tensor, inside: tl.tensor, chosen: tl.tensor, softmax: tl.tensor) -> tl.tensor:
    share = tl.exp(tl.load(logits, inside, other=float("-inf")) - tl.load(softmax)) / tl.load(softmax + 1)
    return share - chosen.to(tl.float32)


@triton.jit(do_not_specialize=["M"])
def pointer_losses_backward(
    d_losses: tl.tensor,  # [B]
    softmaxes: tl.tensor,  # [B, 2, 2]
    start: tl.tensor,  # [B, M]
    end: tl.tensor,  # [B, M]
    first: tl.tensor,  # [B]
    last: tl.tensor,  # [B]
    d_start: tl.tensor,  # out [B, M]
    d_end: tl.tensor,  # out [B, M]
    M: tl.tensor,
    BM: tl.constexpr,
) -> None:
    """A program owns BM positions of one row."""
    b = (tl.program_id(0) // tl.cdiv(M, BM)).to(tl.int64)
    m = tl.program_id(0) % tl.cdiv(M, BM) * BM + tl.arange(0, BM)
    token, inside, d = b * M + m, m < M, tl.load(d_losses + b)
    tl.store(d_start + token, d * _gradient(start + token, inside, m == tl.load(first + b), softmaxes + 4 * b), inside)
    tl.store(d_end + token, d * _gradient(end + token, inside, m == tl.load(last + b), softmaxes + 4 * b + 2), inside)
