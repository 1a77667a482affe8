"""The char-CNN on a CPU, computed by table look-ups.

A character's vector times the filters is a table [K, F], and a window's scores are the sum of K rows of such tables.
A task builds a character's table when it first meets the character, so a large alphabet costs nothing. Backward adds
into tables of the same shape, and turns those into the parameters' gradients at the end.
"""

import torch
from torch import Tensor

from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.routines.char_cnn import best_window
from fused_kernels.cpu.rows import fill, relu
from fused_kernels.cpu.vectors import LANES, Floats, Integers, load, splat, store, total, where
from fused_kernels.launch import cdiv

# The split into tasks depends only on the number of words, so the gradient's order of summation does too.
_MOST_TASKS, _FEWEST_WORDS = 8, 512


def forward(char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype) -> list[Tensor]:
    tasks, table_floats, arguments = _plan(char_ids, embedding, weight, bias, dtype)
    result = weight.new_empty(len(char_ids), len(weight))
    launch.run(char_cnn_forward, tasks, table_floats, result, *arguments)
    return [result.to(dtype)]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype,
) -> list[Tensor | None]:  # fmt: skip
    tasks, table_floats, arguments = _plan(char_ids, embedding, weight, bias, dtype)
    F, E, K = weight.shape
    shares = [weight.new_zeros(tasks, *shape) for shape in (embedding.shape, (E, K, F), (F,))]
    launch.run(char_cnn_backward, tasks, 2 * table_floats, d_results[0].float(), *shares, table_floats, *arguments)
    d_embedding, d_filters, d_bias = (share.sum(0) for share in shares)
    return [None, d_embedding, d_filters.permute(2, 0, 1).contiguous(), d_bias]


def _plan(
    char_ids: Tensor, embedding: Tensor, weight: Tensor, bias: Tensor, dtype: torch.dtype
) -> tuple[int, int, tuple[Tensor | int, ...]]:
    """The number of tasks, the most floats that one task's tables take, and the arguments that both kernels share."""
    (words, W), V, (F, E, K) = char_ids.shape, len(embedding), weight.shape
    tasks = min(_MOST_TASKS, cdiv(words, _FEWEST_WORDS))
    share, row = cdiv(words, max(tasks, 1)), cdiv(F, LANES) * LANES
    embedding, filters, bias = (x.to(dtype).float() for x in (embedding, weight.permute(1, 2, 0).contiguous(), bias))
    # Each task's row holds the offset of each code's table, or 0 until it is built, then those of the current word.
    places = char_ids.new_zeros(tasks, V + max(W, K), dtype=torch.int64)
    arguments = char_ids.long(), embedding, filters, bias, places, words, share, W, V, E, K, F, row
    return tasks, min(V, share * W + 1) * K * row, arguments


@helper
def _build(table: Floats, embedding: Floats, code: int, filters: Floats, E: int, K: int, F: int, row: int) -> int:
    """Build one character's table [K, row], and return its size.

    Code 0 stands for padding and unknown ids. Its table is zero times the filters, so that a NaN in them shows.
    """
    for k in range(K):
        for f in range(0, F, LANES):
            score = splat(0.0)
            for e in range(E):
                score += load(filters + ((e * K + k) * F + f), F - f) * (embedding[code * E + e] if code else 0)
            store(table + (k * row + f), score, LANES)
    return K * row


@helper
def _look_up(
    ids: Integers, places: Integers, tables: Floats, used: int, embedding: Floats, filters: Floats,
    W: int, V: int, E: int, K: int, F: int, row: int,
) -> tuple[int, int]:  # fmt: skip
    """Write the offset of each of a word's tables to `places[V:]`, building any that are missing.

    Returns the word's number of windows, and the floats of `tables` now in use.
    """
    length = W
    while length and not ids[length - 1]:
        length -= 1
    for position in range(max(length, K)):
        code = ids[position] if position < length and 0 < ids[position] < V else 0
        if code and not places[code]:
            places[code] = used
            used += _build(tables + used, embedding, code, filters, E, K, F, row)
        places[V + position] = places[code]
    return max(length - K + 1, 1) if length else 0, used


@Kernel
def char_cnn_forward(
    task: int, tables: Floats, result: Floats,
    ids: Integers, embedding: Floats, filters: Floats, bias: Floats, all_places: Integers,
    words: int, share: int, W: int, V: int, E: int, K: int, F: int, row: int,
) -> None:  # fmt: skip
    """A task owns `share` words, and the tables of their characters. Nothing is saved for backward."""
    places, used = all_places + task * (V + max(W, K)), _build(tables, embedding, 0, filters, E, K, F, row)
    for word in range(task * share, min(words, (task + 1) * share)):
        windows, used = _look_up(ids + word * W, places, tables, used, embedding, filters, W, V, E, K, F, row)
        for f in range(0, F, LANES):
            best, _ = best_window(tables + f, places + V, load(bias + f, F - f), windows, K, row)
            store(result + (word * F + f), relu(best), F - f)


@Kernel
def char_cnn_backward(
    task: int, tables: Floats, d_result: Floats, d_embedding: Floats, d_filters: Floats, d_bias: Floats, size: int,
    ids: Integers, embedding: Floats, filters: Floats, bias: Floats, all_places: Integers,
    words: int, share: int, W: int, V: int, E: int, K: int, F: int, row: int,
) -> None:  # fmt: skip
    """A task owns the same words as in forward, and a partial sum of each gradient.

    It finds the winning windows again, which is as fast as loading saved ones.
    """
    places, used = all_places + task * (V + max(W, K)), _build(tables, embedding, 0, filters, E, K, F, row)
    d_tables, own_bias, cleared = tables + size, d_bias + task * F, 0
    for word in range(task * share, min(words, (task + 1) * share)):
        windows, used = _look_up(ids + word * W, places, tables, used, embedding, filters, W, V, E, K, F, row)
        fill(d_tables + cleared, 0.0, used - cleared)
        cleared = used
        for f in range(0, F if windows else 0, LANES):
            best, winner = best_window(tables + f, places + V, load(bias + f, F - f), windows, K, row)
            d = where(best <= 0.0, 0.0, load(d_result + (word * F + f), F - f))
            store(own_bias + f, load(own_bias + f, F - f) + d, F - f)
            for window in range(windows):
                won = where(winner == window, d, 0.0)
                for k in range(K):
                    place = d_tables + (places[V + window + k] + k * row + f)
                    store(place, load(place, LANES) + won, LANES)

    for code in range(1, V):
        for e in range(E if places[code] else 0):
            for_vector = splat(0.0)
            for k in range(K):
                for f in range(0, F, LANES):
                    d, offset = load(d_tables + (places[code] + k * row + f), F - f), (e * K + k) * F + f
                    for_vector += d * load(filters + offset, F - f)
                    place = d_filters + (task * E * K * F + offset)
                    store(place, load(place, F - f) + d * embedding[code * E + e], F - f)
            d_embedding[(task * V + code) * E + e] = total(for_vector)
