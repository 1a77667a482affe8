"""Coattention backward, without atomics.

Each kernel needs one sum over the context and one over the question, so its programs take one of two roles. An
example's programs are neighbours in the grid, so that the rows that both roles read come from L2 the second time.
"""

import triton
import triton.language as tl

from fused_kernels.coattention.triton.tiles import extent, pairs, positions, share
from fused_kernels.triton.rows import load_rows, store_rows, sum_of_products


@triton.jit(do_not_specialize=["M", "N"])
def coattention_attend_backward(
    d_result: tl.tensor,  # [B, M, P]
    affinity: tl.tensor,  # [B, N, M]
    values: tl.tensor,  # [B, N, P]
    row_lse: tl.tensor,  # [B, M]
    context_mask: tl.tensor,  # [B, M]
    question_mask: tl.tensor,  # [B, N]
    d_values: tl.tensor,  # out [B, N, P]
    d_weights: tl.tensor,  # out [B, N, M], real entries only
    row_delta: tl.tensor,  # out [B, M]: sum over the question of weights * d_weights
    M: tl.tensor,
    N: tl.tensor,
    P: tl.constexpr,
    BP: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns a [BN, BP] tile of d_values and walks the context, or BM positions of d_weights."""
    CHUNKS: tl.constexpr = (P + BP - 1) // BP
    columns = tl.cdiv(N, BN) * CHUNKS
    programs = columns + tl.cdiv(M, BM)
    b, job = (tl.program_id(0) // programs).to(tl.int64), tl.program_id(0) % programs
    d_result += b * M * P
    affinity += b * N * M
    row_lse += b * M
    context_mask += b * M
    question_mask += b * N

    if job < columns:
        p = job % CHUNKS * BP + tl.arange(0, BP)
        n, n_real = positions(question_mask, job // CHUNKS * BN, N, BN)
        d_value_tile = tl.zeros([BN, BP], tl.float32)
        for first in range(0, extent(context_mask, M, n_real), BM):
            m, m_real = positions(context_mask, first, M, BM)
            offsets, real = pairs(n, n_real, m, m_real, M)
            scores = tl.load(affinity + offsets, real, other=float("-inf"))
            weights = tl.exp(scores - tl.load(row_lse + m, m_real, other=0.0)[None, :])
            d_tile = load_rows(d_result, m, m_real, p, P, P)
            d_value_tile = tl.dot(weights.to(d_tile.dtype), d_tile, d_value_tile, input_precision=PRECISION)
        store_rows(d_values + b * N * P, n, n < N, p, d_value_tile, P, P)
    else:
        m, m_real = positions(context_mask, (job - columns) * BM, M, BM)
        lse = tl.load(row_lse + m, m_real, other=0.0)
        delta = tl.zeros([BM], tl.float32)
        for first in range(0, extent(question_mask, N, m_real), BN):
            n, n_real = positions(question_mask, first, N, BN)
            d_weight_tile = tl.zeros([BN, BM], tl.float32)
            for chunk in range(CHUNKS):
                p = chunk * BP + tl.arange(0, BP)
                value_tile = load_rows(values + b * N * P, n, n_real, p, P, P)
                d_tile = load_rows(d_result, m, m_real, p, P, P)
                d_weight_tile = tl.dot(value_tile, tl.trans(d_tile), d_weight_tile, input_precision=PRECISION)
            offsets, real = pairs(n, n_real, m, m_real, M)
            tl.store(d_weights + b * N * M + offsets, d_weight_tile, real)
            scores = tl.load(affinity + offsets, real, other=float("-inf"))
            delta += sum_of_products(tl.exp(scores - lse[None, :]), d_weight_tile, 0)
        tl.store(row_delta + b * M + m, delta, m < M)


@triton.jit
def _question_side(
    d_values: tl.tensor, values: tl.tensor, column_lse: tl.tensor, n: tl.tensor, n_real: tl.tensor, h: tl.tensor,
    H: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:  # fmt: skip
    """A question tile's d_summary, and the log-sum-exp and delta of its softmax over the context."""
    d_summary = load_rows(d_values + H, n, n_real, h, H, 2 * H)
    summary = load_rows(values + H, n, n_real, h, H, 2 * H)
    delta = sum_of_products(d_summary.to(tl.float32), summary.to(tl.float32), 1)
    return d_summary, tl.load(column_lse + n, n_real, other=0.0), delta


@triton.jit
def _d_scores(
    affinity: tl.tensor, d_weights: tl.tensor, row_lse: tl.tensor, row_delta: tl.tensor,
    context_tile: tl.tensor, d_summary: tl.tensor, lse: tl.tensor, delta: tl.tensor,
    n: tl.tensor, n_real: tl.tensor, m: tl.tensor, m_real: tl.tensor, M: tl.tensor, PRECISION: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor]:  # fmt: skip
    """The gradient of a [BN, BM] tile of the affinity through both softmaxes, and the softmax over the context."""
    offsets, real = pairs(n, n_real, m, m_real, M)
    scores = tl.load(affinity + offsets, real, other=float("-inf"))
    over_question = tl.exp(scores - tl.load(row_lse + m, m_real, other=0.0)[None, :])
    d_over_question = tl.load(d_weights + offsets, real, other=0.0)
    over_context = tl.exp(scores - lse[:, None])
    d_over_context = tl.dot(d_summary, tl.trans(context_tile), input_precision=PRECISION)
    d_scores = over_question * (d_over_question - tl.load(row_delta + m, m_real, other=0.0)[None, :])
    return d_scores + over_context * (d_over_context - delta[:, None]), over_context


@triton.jit(do_not_specialize=["M", "N", "splits"])
def coattention_summarise_backward(
    d_values: tl.tensor,  # [B, N, 2H]
    d_weights: tl.tensor,  # [B, N, M]
    row_delta: tl.tensor,  # [B, M]
    context: tl.tensor,  # [B, M, H]
    affinity: tl.tensor,  # [B, N, M]
    values: tl.tensor,  # [B, N, 2H]
    column_lse: tl.tensor,  # [B, N]
    row_lse: tl.tensor,  # [B, M]
    context_mask: tl.tensor,  # [B, M]
    question_mask: tl.tensor,  # [B, N]
    d_context: tl.tensor,  # out [B, M, H]
    d_question: tl.tensor,  # out [B, N, splits, H], to be summed over the splits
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
    """A program owns BN rows of d_question and walks its share of the context, or BM rows of d_context.

    Its rows stay on chip. The gradient of the affinity is never stored: each role computes the tiles that it needs.
    """
    columns = tl.cdiv(N, BN) * splits
    programs = columns + tl.cdiv(M, BM)
    b, job = (tl.program_id(0) // programs).to(tl.int64), tl.program_id(0) % programs
    d_values += b * N * (2 * H)
    values += b * N * (2 * H)
    d_weights += b * N * M
    affinity += b * N * M
    context += b * M * H
    row_delta += b * M
    row_lse += b * M
    context_mask += b * M
    column_lse += b * N
    question_mask += b * N
    h = tl.arange(0, BH)
    dtype: tl.constexpr = context.dtype.element_ty

    if job < columns:
        split = job % splits
        n, n_real = positions(question_mask, job // splits * BN, N, BN)
        d_summary, lse, delta = _question_side(d_values, values, column_lse, n, n_real, h, H)
        d_question_tile = tl.zeros([BN, BH], tl.float32)
        begin, end = share(extent(context_mask, M, n_real), split, splits, BM)
        for first in range(begin, end, BM):
            m, m_real = positions(context_mask, first, M, BM)
            context_tile = load_rows(context, m, m_real, h, H, H)
            d_scores, _ = _d_scores(
                affinity, d_weights, row_lse, row_delta, context_tile, d_summary, lse, delta,
                n, n_real, m, m_real, M, PRECISION,
            )  # fmt: skip
            d_scores = (scale * d_scores).to(dtype)
            d_question_tile = tl.dot(d_scores, context_tile, d_question_tile, input_precision=PRECISION)
        # The question is also the first half of the values.
        if split == 0:
            d_question_tile += load_rows(d_values, n, n_real, h, H, 2 * H).to(tl.float32)
        store_rows(d_question, (b * N + n) * splits + split, n < N, h, d_question_tile, H, H)
    else:
        m, m_real = positions(context_mask, (job - columns) * BM, M, BM)
        context_tile = load_rows(context, m, m_real, h, H, H)
        d_context_tile = tl.zeros([BM, BH], tl.float32)
        # This loop nearly always runs once, so prefetching would only cost shared memory.
        for first in tl.range(0, extent(question_mask, N, m_real), BN, num_stages=1):
            n, n_real = positions(question_mask, first, N, BN)
            d_summary, lse, delta = _question_side(d_values, values, column_lse, n, n_real, h, H)
            d_scores, over_context = _d_scores(
                affinity, d_weights, row_lse, row_delta, context_tile, d_summary, lse, delta,
                n, n_real, m, m_real, M, PRECISION,
            )  # fmt: skip
            question_tile = load_rows(values, n, n_real, h, H, 2 * H)
            d_scores, over_context = tl.trans((scale * d_scores).to(dtype)), tl.trans(over_context.to(dtype))
            d_context_tile = tl.dot(over_context, d_summary, d_context_tile, input_precision=PRECISION)
            d_context_tile = tl.dot(d_scores, question_tile, d_context_tile, input_precision=PRECISION)
        store_rows(d_context + b * M * H, m, m < M, h, d_context_tile, H, H)
