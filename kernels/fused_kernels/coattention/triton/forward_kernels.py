"""Coattention forward. Sums and softmax statistics are fp32; dots take the inputs' dtype."""

import triton
import triton.language as tl

from fused_kernels.coattention.triton.tiles import extent, pairs, positions, share
from fused_kernels.triton.rows import finite, load_rows, store_rows


@triton.jit(do_not_specialize=["M", "N", "splits"])
def coattention_summarise(
    context: tl.tensor,  # [B, M, H]
    question: tl.tensor,  # [B, N, H]
    context_mask: tl.tensor,  # [B, M]
    question_mask: tl.tensor,  # [B, N]
    affinity: tl.tensor,  # out [B, N, M]
    values: tl.tensor,  # out [B, N, 2H]
    shares: tl.tensor,  # out [B, N, splits, H], or None with one split
    share_lse: tl.tensor,  # out [B, N, splits]
    scale: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    splits: tl.tensor,
    H: tl.constexpr,
    BH: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns BN question positions and walks its share of the context with an online softmax.

    The question tile and the running summary stay on chip, and each context tile is loaded once for both of its
    dots. The affinity and the log-sum-exps are saved for `coattention_attend` and for backward.
    """
    split, column = tl.program_id(0) % splits, tl.program_id(0) // splits
    b = (column // tl.cdiv(N, BN)).to(tl.int64)
    context += b * M * H
    context_mask += b * M
    affinity += b * N * M
    values += b * N * (2 * H)

    h = tl.arange(0, BH)
    n, n_real = positions(question_mask + b * N, column % tl.cdiv(N, BN) * BN, N, BN)
    question_tile = load_rows(question + b * N * H, n, n_real, h, H, H)
    store_rows(values, n, n < tl.where(split == 0, N, 0), h, question_tile, H, 2 * H)

    peak = tl.full([BN], float("-inf"), tl.float32)
    total = tl.zeros([BN], tl.float32)
    summary = tl.zeros([BN, BH], tl.float32)
    last = extent(context_mask, M, n_real)
    begin, end = share(last, split, splits, BM)
    for first in range(begin, end, BM):
        m, m_real = positions(context_mask, first, M, BM)
        context_tile = load_rows(context, m, m_real, h, H, H)
        scores = scale * tl.dot(question_tile, tl.trans(context_tile), input_precision=PRECISION)
        offsets, real = pairs(n, n_real, m, m_real, M)
        tl.store(affinity + offsets, scores, (n < N)[:, None] & (m < M)[None, :])

        scores = tl.where(real, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        decay = tl.exp(peak - finite(new_peak))
        weights = tl.exp(scores - finite(new_peak)[:, None])
        total = total * decay + tl.sum(weights, 1)
        summary *= decay[:, None]
        summary = tl.dot(weights.to(context_tile.dtype), context_tile, summary, input_precision=PRECISION)
        peak = new_peak

    # No kernel reads the skipped tiles, but they are zeroed so that the op's outputs are deterministic.
    for first in range((tl.cdiv(last, BM) + split) * BM, M, splits * BM):
        m = first + tl.arange(0, BM)
        offsets, inside = pairs(n, n < N, m, m < M, M)
        tl.store(affinity + offsets, 0.0, inside)

    total = tl.where(total == 0, 1.0, total)
    summary *= (1 / total)[:, None]
    slots = (b * N + n) * splits + split
    tl.store(share_lse + slots, peak + tl.log(total), n < N)
    if shares is None:
        store_rows(values + H, n, n < N, h, summary, H, 2 * H)
    else:
        store_rows(shares, slots, n < N, h, summary, H, H)


@triton.jit(do_not_specialize=["splits"])
def coattention_merge(
    shares: tl.tensor,  # [B, N, splits, H]
    share_lse: tl.tensor,  # [B, N, splits]
    values: tl.tensor,  # out [B, N, 2H], the second half
    column_lse: tl.tensor,  # out [B, N]
    splits: tl.tensor,
    H: tl.constexpr,
    BH: tl.constexpr,
) -> None:
    """A program owns one question position, and weighs its shares by their log-sum-exps, in a fixed order."""
    row = tl.program_id(0).to(tl.int64)
    h = tl.arange(0, BH)
    peak = tl.load(share_lse + row * splits)
    for split in range(1, splits):
        peak = tl.maximum(peak, tl.load(share_lse + row * splits + split))

    total = tl.zeros([], tl.float32)
    summary = tl.zeros([BH], tl.float32)
    for split in range(splits):
        slot = row * splits + split
        weight = tl.exp(tl.load(share_lse + slot) - finite(peak))
        total += weight
        summary += weight * tl.load(shares + slot * H + h, h < H, other=0.0)

    total = tl.where(total == 0, 1.0, total)
    tl.store(values + row * (2 * H) + H + h, (summary / total).to(values.dtype.element_ty), h < H)
    tl.store(column_lse + row, peak + tl.log(total))


@triton.jit(do_not_specialize=["M", "N"])
def coattention_attend(
    affinity: tl.tensor,  # [B, N, M]
    values: tl.tensor,  # [B, N, P]
    context_mask: tl.tensor,  # [B, M]
    question_mask: tl.tensor,  # [B, N]
    result: tl.tensor,  # out [B, M, P]
    row_lse: tl.tensor,  # out [B, M]
    M: tl.tensor,
    N: tl.tensor,
    P: tl.constexpr,
    BP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns a [BM, BP] tile of the result, held on chip while it walks the question.

    A tile that is all padding only writes its zeros. The log-sum-exps are saved for backward.
    """
    CHUNKS: tl.constexpr = (P + BP - 1) // BP
    chunk, row = tl.program_id(0) % CHUNKS, tl.program_id(0) // CHUNKS
    b = (row // tl.cdiv(M, BM)).to(tl.int64)
    question_mask += b * N
    affinity += b * N * M
    values += b * N * P

    p = chunk * BP + tl.arange(0, BP)
    m, m_real = positions(context_mask + b * M, row % tl.cdiv(M, BM) * BM, M, BM)
    peak = tl.full([BM], float("-inf"), tl.float32)
    total = tl.zeros([BM], tl.float32)
    mixed = tl.zeros([BM, BP], tl.float32)
    for first in range(0, extent(question_mask, N, m_real), BN):
        n, n_real = positions(question_mask, first, N, BN)
        offsets, real = pairs(n, n_real, m, m_real, M)
        scores = tl.trans(tl.load(affinity + offsets, real, other=float("-inf")))  # [BM, BN]
        value_tile = load_rows(values, n, n_real, p, P, P)

        new_peak = tl.maximum(peak, tl.max(scores, 1))
        decay = tl.exp(peak - finite(new_peak))
        weights = tl.exp(scores - finite(new_peak)[:, None])
        total = total * decay + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(value_tile.dtype), value_tile, mixed * decay[:, None], input_precision=PRECISION)
        peak = new_peak

    total = tl.where(total == 0, 1.0, total)
    store_rows(result + b * M * P, m, m < M, p, tl.where(m_real[:, None], mixed * (1 / total)[:, None], 0.0), P, P)
    tl.store(row_lse + b * M + m, finite(peak) + tl.log(total), m < tl.where(chunk == 0, M, 0))
