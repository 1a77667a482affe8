"""The char-CNN in Triton: one launch forward, and one and a sum backward. All tensors are contiguous.

A window is a row of K * E numbers, gathered straight from the table, so the convolution is one dot per window
position. [words, F, W] is never stored.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from fused_kernels import launch
from fused_kernels.char_cnn.op import winner_dtype
from fused_kernels.launch import cdiv, dot_precision, padded
from fused_kernels.triton import sums
from fused_kernels.tuning import Tiles, tiles_for

_FILTER_TILE_BYTES = 16384  # 100 filters of 5 x 8, padded to 128 x 64, in 16 bits
_TABLE_TILE = 4096  # 250 codes of width 8, padded to 256 x 16


def forward(char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> list[Tensor]:
    """Launch forward. The kernels round the parameters to `dtype` as they load them, saving autocast's six casts."""
    (words, W), F = char_ids.shape, weight.shape[0]
    tiles, block = _plan("char_cnn.forward", embedding, weight, dtype)
    result = weight.new_empty(words, F, dtype=dtype)
    winner = weight.new_empty(words, F, dtype=winner_dtype(char_ids))
    launch.run(
        char_cnn_forward, cdiv(words, block["BW"]) * cdiv(F, block["BF"]), tiles,
        char_ids, embedding, weight, bias, result, winner, words, W,
        **block, PRECISION=dot_precision(dtype),
    )  # fmt: skip
    return [result, winner]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype,
) -> list[Tensor | None]:  # fmt: skip
    (d_result,), (winner,) = d_results, saved
    (words, W), (V, E), F = char_ids.shape, embedding.shape, weight.shape[0]
    tiles, block = _plan("char_cnn.backward", embedding, weight, d_result.dtype)
    codes = max(16, min(padded(V), _TABLE_TILE // padded(E) // (d_result.element_size() // 2)))
    # The number of partial sums is fixed by the shape and the device, so the order of additions is too.
    groups = min(cdiv(words, block["BW"]), 2 * launch.multiprocessors(weight.device))
    partials = weight.new_empty(groups, embedding.numel() + weight.numel() + F, dtype=torch.float32)
    launch.run(
        char_cnn_backward, groups * (cdiv(F, block["BF"]) + cdiv(V, codes)), tiles,
        d_result, winner, char_ids, embedding, weight, partials, words, W, groups,
        **block, BV=codes, BE=padded(E), PRECISION=dot_precision(d_result.dtype),
    )  # fmt: skip
    return [None, *sums.over_programs(partials, embedding, weight, bias)]


def _plan(name: str, embedding: Tensor, weight: Tensor, dtype: torch.dtype) -> tuple[Tiles, dict[str, int]]:
    F, E, K = weight.shape
    window = padded(K * E)
    filters = max(16, min(padded(F), 128, _FILTER_TILE_BYTES // (window * dtype.itemsize)))
    shrink = max(1, window * dtype.itemsize // 128)
    tiles = tiles_for(name, weight.device, as_timed=shrink == 1 and dtype.itemsize == 2 and E <= 16)
    rows = max(16, tiles.rows // shrink)
    return tiles, {"V": embedding.shape[0], "E": E, "K": K, "F": F, "BW": rows, "BF": filters, "BJ": window}


@triton.jit
def _lengths(rows: tl.tensor, inside: tl.tensor, W: tl.tensor, BW: tl.constexpr) -> tl.tensor:
    """One past each word's last character. `rows` points at each word's ids."""
    last = tl.zeros([BW, 16], tl.int32)
    for first in range(0, W, 16):
        position = first + tl.arange(0, 16)[None, :]
        ids = tl.load(rows[:, None] + position, inside[:, None] & (position < W), other=0)
        last = tl.where(ids != 0, position + 1, last)
    return tl.max(last, 1)


@triton.jit
def _window(
    rows: tl.tensor, length: tl.tensor, start: tl.tensor, embedding: tl.tensor,
    V: tl.constexpr, E: tl.constexpr, K: tl.constexpr, BJ: tl.constexpr,
) -> tl.tensor:  # fmt: skip
    """The K character vectors from `start`, side by side, as [BW, BJ]. Padding and unknown ids load as zeros."""
    j = tl.arange(0, BJ)[None, :]
    position = start + j // E
    ids = tl.load(rows[:, None] + position, (j < K * E) & (position < length[:, None]), other=0).to(tl.int64)
    return tl.load(embedding + ids * E + j % E, (ids > 0) & (ids < V), other=0.0)


@triton.jit
def _filter_offsets(
    f: tl.tensor, E: tl.constexpr, K: tl.constexpr, F: tl.constexpr, BJ: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The offset in weight [F, E, K] of each entry of a window, as [BJ, BF], and which entries exist."""
    j = tl.arange(0, BJ)[:, None]
    return f[None, :] * (E * K) + j % E * K + j // E, (j < K * E) & (f < F)[None, :]


@triton.jit(do_not_specialize=["words", "W"])
def char_cnn_forward(
    char_ids: tl.tensor,  # [words, W]
    embedding: tl.tensor,  # [V, E]
    weight: tl.tensor,  # [F, E, K]
    bias: tl.tensor,  # [F]
    result: tl.tensor,  # out [words, F]
    winner: tl.tensor,  # out [words, F]
    words: tl.tensor,
    W: tl.tensor,
    V: tl.constexpr,
    E: tl.constexpr,
    K: tl.constexpr,
    F: tl.constexpr,
    BW: tl.constexpr,
    BF: tl.constexpr,
    BJ: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns BW words and BF filters, and slides the window as far as its longest word.

    The filters and the running maximum stay on chip. The winning window is saved for backward, in one byte.
    """
    FILTER_TILES: tl.constexpr = (F + BF - 1) // BF
    dtype: tl.constexpr = result.dtype.element_ty
    word = (tl.program_id(0) // FILTER_TILES).to(tl.int64) * BW + tl.arange(0, BW)
    f = tl.program_id(0) % FILTER_TILES * BF + tl.arange(0, BF)
    rows = char_ids + word * W
    length = _lengths(rows, word < words, W, BW)
    windows = tl.where(length > 0, tl.maximum(length - K + 1, 1), 0)

    offsets, exists = _filter_offsets(f, E, K, F, BJ)
    filters = tl.load(weight + offsets, exists, other=0.0).to(dtype)
    shift = tl.load(bias + f, f < F, other=0.0).to(dtype).to(tl.float32)
    best = tl.zeros([BW, BF], tl.float32)  # starting at zero is the ReLU
    best_window = tl.zeros([BW, BF], tl.int32)
    for start in range(tl.max(windows, 0)):
        window = _window(rows, length, start, embedding, V, E, K, BJ).to(dtype)
        score = tl.dot(window, filters, input_precision=PRECISION) + shift[None, :]
        # NaN wins, as in torch.max, so that diverged weights show in the loss.
        wins = (start < windows)[:, None] & ((score > best) | (score != score))
        best = tl.where(wins, score, best)
        best_window = tl.where(wins, start + 1, best_window)

    outputs, inside = word[:, None] * F + f[None, :], (word < words)[:, None] & (f < F)[None, :]
    tl.store(result + outputs, best.to(dtype), inside)
    tl.store(winner + outputs, best_window.to(winner.dtype.element_ty), inside)


@triton.jit
def _incoming(
    d_result: tl.tensor, winner: tl.tensor, word: tl.tensor, words: tl.tensor, f: tl.tensor, F: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """The incoming gradient where the ReLU is on, and the start of the window that takes it, each as [BW, BF]."""
    offsets, inside = word[:, None] * F + f[None, :], (word < words)[:, None] & (f < F)[None, :]
    won = tl.load(winner + offsets, inside, other=0).to(tl.int32) - 1
    gradient = tl.load(d_result + offsets, inside, other=0.0)
    return tl.where(won >= 0, gradient, tl.zeros_like(gradient)), won


@triton.jit(do_not_specialize=["words", "W", "groups"])
def char_cnn_backward(
    d_result: tl.tensor,  # [words, F]
    winner: tl.tensor,  # [words, F]
    char_ids: tl.tensor,  # [words, W]
    embedding: tl.tensor,  # [V, E]
    weight: tl.tensor,  # [F, E, K]
    partials: tl.tensor,  # out [groups, V * E + F * E * K + F]
    words: tl.tensor,
    W: tl.tensor,
    groups: tl.tensor,
    V: tl.constexpr,
    E: tl.constexpr,
    K: tl.constexpr,
    F: tl.constexpr,
    BW: tl.constexpr,
    BF: tl.constexpr,
    BJ: tl.constexpr,
    BV: tl.constexpr,
    BE: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """A program owns one group's partial sum for BF filters, or for BV rows of the table, and keeps it on chip.

    A group is every `groups`-th tile of words. The scatter into the table is a dot with a one-hot matrix, so there
    are no atomics.
    """
    FILTER_TILES: tl.constexpr = (F + BF - 1) // BF
    dtype: tl.constexpr = d_result.dtype.element_ty
    group, job = tl.program_id(0) % groups, tl.program_id(0) // groups
    partials += group.to(tl.int64) * (V * E + F * E * K + F)

    if job < FILTER_TILES:
        f = job * BF + tl.arange(0, BF)
        d_filters = tl.zeros([BJ, BF], tl.float32)
        d_bias = tl.zeros([BF], tl.float32)
        for tile in range(group, tl.cdiv(words, BW), groups):
            word = tl.cast(tile, tl.int64) * BW + tl.arange(0, BW)
            rows = char_ids + word * W
            length = _lengths(rows, word < words, W, BW)
            gradient, won = _incoming(d_result, winner, word, words, f, F)
            d_bias += tl.sum(gradient.to(tl.float32), 0)
            for start in range(tl.max(won) + 1):
                window = _window(rows, length, start, embedding, V, E, K, BJ).to(dtype)
                d_score = tl.where(won == start, gradient, tl.zeros_like(gradient))
                d_filters = tl.dot(tl.trans(window), d_score, d_filters, input_precision=PRECISION)
        offsets, exists = _filter_offsets(f, E, K, F, BJ)
        tl.store(partials + V * E + offsets, d_filters, exists)
        tl.store(partials + V * E + F * E * K + f, d_bias, f < F)
    else:
        code, e = (job - FILTER_TILES) * BV + tl.arange(0, BV), tl.arange(0, BE)
        d_table = tl.zeros([BV, BE], tl.float32)
        for filter_tile in range(FILTER_TILES):
            f = filter_tile * BF + tl.arange(0, BF)
            taps, tap_exists = weight + f[:, None] * (E * K) + e[None, :] * K, (f < F)[:, None] & (e < E)[None, :]
            for tile in range(group, tl.cdiv(words, BW), groups):
                word = tl.cast(tile, tl.int64) * BW + tl.arange(0, BW)
                rows = char_ids + word * W
                length = _lengths(rows, word < words, W, BW)
                gradient, won = _incoming(d_result, winner, word, words, f, F)
                for position in range(tl.max(length, 0)):
                    # This character is tap k of the window that starts k before it.
                    d_character = tl.zeros([BW, BE], tl.float32)
                    for k in range(tl.minimum(K, position + 1)):
                        d_score = tl.where(won == position - k, gradient, tl.zeros_like(gradient))
                        tap = tl.load(taps + k, tap_exists, other=0.0).to(dtype)
                        d_character = tl.dot(d_score, tap, d_character, input_precision=PRECISION)
                    ids = tl.load(rows + position, position < length, other=0).to(tl.int64)
                    known = tl.where((ids > 0) & (ids < V), ids, -1).to(tl.int32)
                    one_hot = tl.where(code[:, None] == known[None, :], 1.0, 0.0).to(dtype)
                    d_table = tl.dot(one_hot, d_character.to(dtype), d_table, input_precision=PRECISION)
        tl.store(partials + code[:, None] * E + e[None, :], d_table, (code < V)[:, None] & (e < E)[None, :])
