"""Matching in Triton: a launch for each text each way, and one sum by word. All tensors are contiguous.

No [B, N, M] tensor is stored. Cosines are in fp32 whatever the dtype, so that rounding does not choose the partner.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.launch import cdiv
from fused_kernels.match.eager import FEATURE_SCALE, KEY_SIZE
from fused_kernels.triton import sums
from fused_kernels.triton.rows import sum_of_products
from fused_kernels.tuning import Tiles

_TILES = Tiles(32, 8, 1)
_KEY, _SCALE, _COLUMNS = tl.constexpr(KEY_SIZE), tl.constexpr(FEATURE_SCALE), tl.constexpr(128)


def forward(words: Tensor, *texts: Tensor) -> list[Tensor]:
    context, question, E, R = texts[:3], texts[3:6], words.shape[1] - KEY_SIZE, texts[2].shape[2]
    results, partners = [], []
    for own, other in ((context, question), (question, context)):
        (B, T), S = own[0].shape, other[0].shape[1]
        results.append(words.new_empty(B, T, E + R + 2))
        partners.append(words.new_empty(B, T, dtype=torch.int32))
        launch.run(
            match_forward, B * cdiv(T, _TILES.rows), _TILES,
            words, *own, *other, *context[1:], results[-1], partners[-1], T, S, context[0].shape[1],
            E=E, R=R, BT=_TILES.rows,
        )  # fmt: skip
    return results + partners


def backward(
    d_results: list[Tensor | None], partners: list[Tensor], wanted: list[bool], words: Tensor, *texts: Tensor
) -> list[Tensor]:
    ids, E, R = (texts[0], texts[3]), words.shape[1] - KEY_SIZE, texts[2].shape[2]
    incoming = [words.new_zeros(*x.shape, E + R + 2) if d is None else d for x, d in zip(ids, d_results, strict=True)]
    B, d_tokens = len(ids[0]), [words.new_empty(*x.shape, E + KEY_SIZE) for x in ids]
    for own, other in ((0, 1), (1, 0)):
        T, S = ids[own].shape[1], ids[other].shape[1]
        launch.run(
            match_backward, B * cdiv(T, _TILES.rows), _TILES,
            words, incoming[own], ids[own], partners[own], incoming[other], ids[other], partners[other],
            d_tokens[own], T, S, E=E, R=R, BT=_TILES.rows,
        )  # fmt: skip
    return [sums.by_word(d_tokens[0], d_tokens[1], *texts[6:])]


@triton.jit
def _keys(words: tl.tensor, ids: tl.tensor, real: tl.tensor, E: tl.constexpr) -> tuple[tl.tensor, tl.tensor]:
    """The keys [BT, KEY_SIZE] of the words that `ids` points at, scaled to length 1, and the scales [BT, 1]."""
    word = tl.load(ids, real, other=0).to(tl.int64)[:, None]
    keys = tl.load(words + word * (E + _KEY) + E + tl.arange(0, _KEY)[None, :], real[:, None], other=0.0).to(tl.float32)
    scale = 1 / tl.maximum(tl.sqrt(sum_of_products(keys, keys, 1)), 1e-12)[:, None]
    return keys * scale, scale


@triton.jit(do_not_specialize=["T", "S", "M"])
def match_forward(
    words: tl.tensor,  # [U, E + KEY_SIZE]
    ids: tl.tensor,  # [B, T]
    lengths: tl.tensor,  # [B]
    forms: tl.tensor,  # [B, T, R]
    other_ids: tl.tensor,  # [B, S]
    other_lengths: tl.tensor,  # [B]
    other_forms: tl.tensor,  # [B, S, R]
    context_lengths: tl.tensor,  # [B]: the same tensor as `lengths` or `other_lengths`
    context_forms: tl.tensor,  # [B, M, R]
    result: tl.tensor,  # out [B, T, E + R + 2]
    partners: tl.tensor,  # out [B, T]
    T: tl.tensor,
    S: tl.tensor,
    M: tl.tensor,
    E: tl.constexpr,
    R: tl.constexpr,
    BT: tl.constexpr,
) -> None:
    """A program owns BT words of one text, and walks the other with their keys on chip. Their partners are saved."""
    dtype: tl.constexpr = words.dtype.element_ty
    b = (tl.program_id(0) // tl.cdiv(T, BT)).to(tl.int64)
    t = tl.program_id(0) % tl.cdiv(T, BT) * BT + tl.arange(0, BT)
    token, inside = b * T + t, t < T
    real = inside & (t < tl.load(lengths + b))
    keys, _ = _keys(words, ids + token, real, E)

    best, partner = tl.zeros([BT], tl.float32), tl.full([BT], -1, tl.int32)  # starting at zero is the ReLU
    seen = tl.zeros([BT, BT], tl.int32)  # a bit for each form
    length = tl.minimum(tl.load(other_lengths + b), S).to(tl.int32)
    for first in range(0, length, BT):
        s = first + tl.arange(0, BT)
        other_keys, _ = _keys(words, other_ids + b * S + s, s < length, E)
        cosine, place = tl.max(tl.dot(keys, tl.trans(other_keys), input_precision="ieee"), 1, return_indices=True)
        partner = tl.where(cosine > best, first + place, partner)
        best = tl.maximum(best, cosine)
        for r in tl.static_range(R):
            form, others = tl.load(forms + token * R + r, real), tl.load(other_forms + (b * S + s) * R + r, s < length)
            seen |= (real[:, None] & (s < length)[None, :] & (form[:, None] == others[None, :])).to(tl.int32) << r

    stem, repeats = tl.load(forms + token * R + R - 1, real), tl.zeros([BT, BT], tl.int32)
    length = tl.minimum(tl.load(context_lengths + b), M).to(tl.int32)
    for first in range(0, length, BT):
        m = first + tl.arange(0, BT)
        stems = tl.load(context_forms + (b * M + m) * R + R - 1, m < length)
        repeats += ((m < length)[None, :] & (stem[:, None] == stems[None, :])).to(tl.int32)

    result += token * (E + R + 2)
    for r in tl.static_range(R):
        occurs = tl.max(seen >> r & 1, 1).to(tl.float32) * _SCALE
        tl.store(result + E + r, occurs.to(dtype), inside)
    tl.store(result + E + R, (occurs / tl.maximum(tl.sum(repeats, 1), 1)).to(dtype), inside)
    tl.store(result + E + R + 1, (best * _SCALE).to(dtype), inside)
    tl.store(partners + token, partner, inside)
    word = tl.load(ids + token, real, other=0).to(tl.int64)
    _copy_vectors(words + word * (E + _KEY), result, real, inside, E)


@triton.jit
def _copy_vectors(source: tl.tensor, target: tl.tensor, real: tl.tensor, inside: tl.tensor, E: tl.constexpr) -> None:
    for first in range(0, E, _COLUMNS):
        e = first + tl.arange(0, _COLUMNS)[None, :]
        vectors = tl.load(source[:, None] + e, real[:, None] & (e < E), other=0.0)
        tl.store(target[:, None] + e, vectors, inside[:, None] & (e < E))


@triton.jit
def _pull(
    d_result: tl.tensor, partners: tl.tensor, token: tl.tensor, inside: tl.tensor, WIDTH: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Each word's partner, and the gradient of the cosine between the two."""
    partner = tl.load(partners + token, inside, other=-1)
    return partner, tl.load(d_result + token * WIDTH + WIDTH - 1, partner >= 0, other=0.0).to(tl.float32) * _SCALE


@triton.jit(do_not_specialize=["T", "S"])
def match_backward(
    words: tl.tensor,  # [U, E + KEY_SIZE]
    d_result: tl.tensor,  # [B, T, E + R + 2]
    ids: tl.tensor,  # [B, T]
    partners: tl.tensor,  # [B, T]
    other_d_result: tl.tensor,  # [B, S, E + R + 2]
    other_ids: tl.tensor,  # [B, S]
    other_partners: tl.tensor,  # [B, S]
    d_tokens: tl.tensor,  # out [B, T, E + KEY_SIZE]
    T: tl.tensor,
    S: tl.tensor,
    E: tl.constexpr,
    R: tl.constexpr,
    BT: tl.constexpr,
) -> None:
    """A program owns BT words, and gathers from their partners and from the words whose partners they are."""
    b = (tl.program_id(0) // tl.cdiv(T, BT)).to(tl.int64)
    t = tl.program_id(0) % tl.cdiv(T, BT) * BT + tl.arange(0, BT)
    token, inside = b * T + t, t < T
    partner, pull = _pull(d_result, partners, token, inside, E + R + 2)
    d_keys = tl.zeros([BT, _KEY], tl.float32)
    for first in range(0, S, BT):
        s = first + tl.arange(0, BT)
        other_partner, other_pull = _pull(other_d_result, other_partners, b * S + s, s < S, E + R + 2)
        d_cosine = tl.where(partner[:, None] == s[None, :], pull[:, None], 0.0)
        d_cosine += tl.where(t[:, None] == other_partner[None, :], other_pull[None, :], 0.0)
        other_keys, _ = _keys(words, other_ids + b * S + s, s < S, E)
        d_keys = tl.dot(d_cosine, other_keys, d_keys, input_precision="ieee")

    keys, scale = _keys(words, ids + token, inside, E)
    d_keys = scale * (d_keys - keys * sum_of_products(keys, d_keys, 1)[:, None])
    d_tokens += token * (E + _KEY)
    tl.store(d_tokens[:, None] + E + tl.arange(0, _KEY)[None, :], d_keys.to(words.dtype.element_ty), inside[:, None])
    _copy_vectors(d_result + token * (E + R + 2), d_tokens, inside, inside, E)
