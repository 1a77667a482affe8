"""Both texts' word vectors in one launch, and their gradient in another. All tensors are contiguous."""

import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv, padded
from fused_kernels.triton import sums
from fused_kernels.tuning import Tiles

_TILES, _WIDEST_TILE = Tiles(16, 4, 1), 256


def forward(
    words: Tensor, context: Tensor, context_lengths: Tensor, question: Tensor, question_lengths: Tensor,
    places: Tensor, ends: Tensor,
) -> list[Tensor]:  # fmt: skip
    (B, M), N, P = context.shape, question.shape[1], words.shape[1]
    results = [words.new_empty(B, T, P) for T in (M, N)]
    launch.run(
        look_up_forward, cdiv(B * M, _TILES.rows) + cdiv(B * N, _TILES.rows), _TILES,
        words, context, context_lengths, question, question_lengths, *results, B, M, N,
        P=P, BR=_TILES.rows, BP=min(padded(P), _WIDEST_TILE),
    )  # fmt: skip
    return results


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool], words: Tensor,
    context: Tensor, context_lengths: Tensor, question: Tensor, question_lengths: Tensor, places: Tensor, ends: Tensor,
) -> list[Tensor]:  # fmt: skip
    d_context, d_question = (
        words.new_zeros(*text.shape, words.shape[1]) if d is None else d
        for text, d in zip((context, question), d_results, strict=True)
    )
    return [sums.by_word(d_context, d_question, places, ends)]


@triton.jit
def _gather(
    words: tl.tensor, ids: tl.tensor, lengths: tl.tensor, result: tl.tensor, tile: tl.tensor, B: tl.tensor,
    T: tl.tensor, P: tl.constexpr, BR: tl.constexpr, BP: tl.constexpr,
) -> None:  # fmt: skip
    token = tile.to(tl.int64) * BR + tl.arange(0, BR)[:, None]
    inside = token // T < B
    real = token % T < tl.load(lengths + token // T, inside, other=0)
    words += tl.load(ids + token, real, other=0).to(tl.int64) * P
    for first in range(0, P, BP):
        p = first + tl.arange(0, BP)[None, :]
        tl.store(result + token * P + p, tl.load(words + p, real & (p < P), other=0.0), inside & (p < P))


@triton.jit(do_not_specialize=["B", "M", "N"])
def look_up_forward(
    words: tl.tensor,  # [U, P]
    context: tl.tensor,  # [B, M]
    context_lengths: tl.tensor,  # [B]
    question: tl.tensor,  # [B, N]
    question_lengths: tl.tensor,  # [B]
    context_result: tl.tensor,  # out [B, M, P]
    question_result: tl.tensor,  # out [B, N, P]
    B: tl.tensor,
    M: tl.tensor,
    N: tl.tensor,
    P: tl.constexpr,
    BR: tl.constexpr,
    BP: tl.constexpr,
) -> None:
    """A program owns BR tokens of one text. The padding gets zeros."""
    tile, context_tiles = tl.program_id(0), tl.cdiv(B * M, BR)
    if tile < context_tiles:
        _gather(words, context, context_lengths, context_result, tile, B, M, P, BR, BP)
    else:
        _gather(words, question, question_lengths, question_result, tile - context_tiles, B, N, P, BR, BP)
