"""Masked logits in Triton: one launch each way, and a sum if rows share their weights. All tensors are contiguous."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv
from fused_kernels.triton import sums
from fused_kernels.triton.rows import load_row, load_rows, store_rows
from fused_kernels.tuning import Tiles

_TILES, _COLUMNS = Tiles(32, 4, 1), tl.constexpr(64)


def forward(states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor) -> list[Tensor]:
    (B, M, H), K = states.shape, weight.shape[-2]
    logits = states.new_empty(K, B, M, dtype=torch.float32)
    launch.run(
        pointer_logits_forward, B * cdiv(M, _TILES.rows), _TILES,
        states, weight, bias, lengths, logits, B, M, H=H, K=K, BM=_TILES.rows,
    )  # fmt: skip
    return [logits]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    states: Tensor, weight: Tensor, bias: Tensor | None, lengths: Tensor,
) -> list[Tensor]:  # fmt: skip
    (B, M, H), K, d_states = states.shape, weight.shape[-2], torch.empty_like(states)
    each = torch.empty_like(weight) if bias is None else weight.new_empty(B, K * H + K, dtype=torch.float32)
    launch.run(
        pointer_logits_backward, B * cdiv(H, _COLUMNS.value), _TILES,
        *d_results, states, weight, lengths, d_states, each, B, M, H=H, K=K, SHARED=bias is not None, BM=_TILES.rows,
    )  # fmt: skip
    return [d_states, each] if bias is None else [d_states, *sums.over_programs(each, weight, bias)]


@triton.jit(do_not_specialize=["B", "M"])
def pointer_logits_forward(
    states: tl.tensor,  # [B, M, H]
    weight: tl.tensor,  # [K, H], or [B, K, H]
    bias: tl.tensor,  # [K], or None
    lengths: tl.tensor,  # [B]
    logits: tl.tensor,  # out [K, B, M]
    B: tl.tensor,
    M: tl.tensor,
    H: tl.constexpr,
    K: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """A program owns BM positions of one row. Nothing is saved but the inputs."""
    b = (tl.program_id(0) // tl.cdiv(M, BM)).to(tl.int64)
    m = tl.program_id(0) % tl.cdiv(M, BM) * BM + tl.arange(0, BM)
    real = (m < M) & (m < tl.load(lengths + b))
    if bias is None:
        weight += b * (K * H)
    for k in tl.static_range(K):
        products = tl.zeros([BM, _COLUMNS], tl.float32)
        for first in range(0, H, _COLUMNS):
            h = first + tl.arange(0, _COLUMNS)
            products += load_rows(states, b * M + m, real, h, H, H) * load_row(weight + k * H, h, H)
        logit = tl.sum(products, 1)
        if bias is not None:
            logit += tl.load(bias + k).to(tl.float32)
        tl.store(logits + (k * B + b) * M + m, tl.where(real, logit, float("-inf")), m < M)


@triton.jit(do_not_specialize=["B", "M"])
def pointer_logits_backward(
    d_logits: tl.tensor,  # [K, B, M]
    states: tl.tensor,  # [B, M, H]
    weight: tl.tensor,  # [K, H] if SHARED, or [B, K, H]
    lengths: tl.tensor,  # [B]
    d_states: tl.tensor,  # out [B, M, H]
    each: tl.tensor,  # out: each row's gradient of the weight [K, H], and then if SHARED of the bias [K]
    B: tl.tensor,
    M: tl.tensor,
    H: tl.constexpr,
    K: tl.constexpr,
    SHARED: tl.constexpr,
    BM: tl.constexpr,
) -> None:
    """A program owns some columns of one row, and walks its positions with the weight's gradient on chip."""
    CHUNKS: tl.constexpr = (H + _COLUMNS - 1) // _COLUMNS
    b, chunk = (tl.program_id(0) // CHUNKS).to(tl.int64), tl.program_id(0) % CHUNKS
    h, length = chunk * _COLUMNS + tl.arange(0, _COLUMNS), tl.load(lengths + b)
    if not SHARED:
        weight += b * (K * H)
    d_weights, d_biases = (tl.zeros([BM, _COLUMNS], tl.float32),) * K, (tl.zeros([BM], tl.float32),) * K
    for first in range(0, M, BM):
        m = first + tl.arange(0, BM)
        real = (m < M) & (m < length)
        tile, d_tile = load_rows(states, b * M + m, real, h, H, H), tl.zeros([BM, _COLUMNS], tl.float32)
        new_weights, new_biases = (), ()
        for k in tl.static_range(K):
            d = tl.load(d_logits + (k * B + b) * M + m, real, other=0.0)
            d_tile += d[:, None] * load_row(weight + k * H, h, H)
            new_weights += (d_weights[k] + d[:, None] * tile,)  # type: ignore[assignment]
            new_biases += (d_biases[k] + d,)  # type: ignore[assignment]
        d_weights, d_biases = new_weights, new_biases
        store_rows(d_states, b * M + m, m < M, h, d_tile, H, H)

    each += b * (K * H + K * SHARED)
    for k in tl.static_range(K):
        tl.store(each + k * H + h, tl.sum(d_weights[k], 0).to(each.dtype.element_ty), h < H)
        if SHARED:
            tl.store(each + K * H + k, tl.sum(d_biases[k]), chunk == 0)
