"""Attention pooling in Triton: one launch forward, and one and a sum backward. All tensors are contiguous."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv
from fused_kernels.triton import sums
from fused_kernels.triton.rows import load_row, load_rows, store_rows, sum_of_products
from fused_kernels.tuning import Tiles

_TILES, _COLUMNS = Tiles(32, 8, 1), tl.constexpr(128)


def forward(states: Tensor, hidden: Tensor, weight: Tensor, lengths: Tensor) -> list[Tensor]:
    B, N, H = states.shape
    results = [states.new_empty(B, H), *(states.new_empty(x, dtype=torch.float32) for x in ((B, H), (B, N), (B,)))]
    launch.run(
        pool_forward, B * cdiv(H, _COLUMNS.value), _TILES,
        states, hidden, weight, lengths, *results, N, H=H, L=len(weight), BN=_TILES.rows,
    )  # fmt: skip
    return results


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    states: Tensor, hidden: Tensor, weight: Tensor, lengths: Tensor,
) -> list[Tensor]:  # fmt: skip
    B, N, H = states.shape
    d_states, d_hidden = torch.empty_like(states), torch.empty_like(hidden)
    partials = weight.new_empty(B * cdiv(N, _TILES.rows), len(weight), dtype=torch.float32)
    launch.run(
        pool_backward, len(partials), _TILES,
        *d_results, *saved, states, hidden, weight, lengths, d_states, d_hidden, partials, N,
        H=H, L=len(weight), BN=_TILES.rows,
    )  # fmt: skip
    return [d_states, d_hidden, *sums.over_programs(partials, weight)]


@triton.jit(do_not_specialize=["N"])
def pool_forward(
    states: tl.tensor,  # [B, N, H]
    hidden: tl.tensor,  # [B, N, L]
    weight: tl.tensor,  # [L]
    lengths: tl.tensor,  # [B]
    result: tl.tensor,  # out [B, H]
    unrounded: tl.tensor,  # out [B, H]
    scores: tl.tensor,  # out [B, N]
    lse: tl.tensor,  # out [B]
    N: tl.tensor,
    H: tl.constexpr,
    L: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    """A program owns some columns of one text, and walks it with an online softmax.

    `unrounded`, `scores` and `lse` are saved for backward.
    """
    CHUNKS: tl.constexpr = (H + _COLUMNS - 1) // _COLUMNS
    b, chunk = (tl.program_id(0) // CHUNKS).to(tl.int64), tl.program_id(0) % CHUNKS
    h, length = chunk * _COLUMNS + tl.arange(0, _COLUMNS), tl.load(lengths + b)
    peak, total = tl.full([], float("-inf"), tl.float32), tl.zeros([], tl.float32)
    pooled = tl.zeros([_COLUMNS], tl.float32)
    for first in range(0, N, BN):
        n = first + tl.arange(0, BN)
        real, score = (n < N) & (n < length), tl.zeros([BN], tl.float32)
        for begin in range(0, L, _COLUMNS):
            unit = begin + tl.arange(0, _COLUMNS)
            units = load_rows(hidden, b * N + n, real, unit, L, L).to(tl.float32)
            score += sum_of_products(tl.where(units <= 0, 0.0, units), load_row(weight, unit, L), 1)
        weighed = real | (n < tl.where(length > 0, 0, N))
        score = tl.where(weighed, score, float("-inf"))
        tl.store(scores + b * N + n, score, n < tl.where(chunk == 0, N, 0))

        new_peak = tl.maximum(peak, tl.max(score))
        decay, share = tl.exp(peak - new_peak), tl.exp(score - new_peak)
        rows = load_rows(states, b * N + n, weighed, h, H, H).to(tl.float32)
        pooled = pooled * decay + sum_of_products(share[:, None], rows, 0)
        peak, total = new_peak, total * decay + tl.sum(share)

    pooled /= tl.where(total == 0, 1.0, total)
    tl.store(result + b * H + h, pooled.to(result.dtype.element_ty), h < H)
    tl.store(unrounded + b * H + h, pooled, h < H)
    tl.store(lse + b, peak + tl.log(total), chunk == 0)


@triton.jit(do_not_specialize=["N"])
def pool_backward(
    d_result: tl.tensor,  # [B, H]
    result: tl.tensor,  # [B, H], unrounded
    scores: tl.tensor,  # [B, N]
    lse: tl.tensor,  # [B]
    states: tl.tensor,  # [B, N, H]
    hidden: tl.tensor,  # [B, N, L]
    weight: tl.tensor,  # [L]
    lengths: tl.tensor,  # [B]
    d_states: tl.tensor,  # out [B, N, H]
    d_hidden: tl.tensor,  # out [B, N, L]
    partials: tl.tensor,  # out [programs, L], whose sum is the weight's gradient
    N: tl.tensor,
    H: tl.constexpr,
    L: tl.constexpr,
    BN: tl.constexpr,
) -> None:
    """A program owns BN positions of one text."""
    program = tl.program_id(0).to(tl.int64)
    b, n = program // tl.cdiv(N, BN), program % tl.cdiv(N, BN) * BN + tl.arange(0, BN)
    token, inside = b * N + n, n < N
    real = inside & (n < tl.load(lengths + b))
    share = tl.exp(tl.load(scores + token, inside, other=float("-inf")) - tl.load(lse + b))
    d_score = tl.zeros([BN], tl.float32)
    for begin in range(0, H, _COLUMNS):
        h = begin + tl.arange(0, _COLUMNS)
        d = load_row(d_result + b * H, h, H)
        d_score += sum_of_products(d, load_rows(states, token, real, h, H, H) - load_row(result + b * H, h, H), 1)
        store_rows(d_states, token, inside, h, share[:, None] * d, H, H)

    d_score = tl.where(real, share * d_score, 0.0)[:, None]
    for begin in range(0, L, _COLUMNS):
        unit = begin + tl.arange(0, _COLUMNS)
        units = load_rows(hidden, token, real, unit, L, L).to(tl.float32)
        d_on = tl.where(units <= 0, 0.0, d_score)
        store_rows(d_hidden, token, inside, unit, d_on * load_row(weight, unit, L), L, L)
        tl.store(partials + program * L + unit, sum_of_products(d_on, units, 0), unit < L)
