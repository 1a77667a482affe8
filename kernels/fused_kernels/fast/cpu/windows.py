"""From words to logits. A task takes one window through every layer while it is in the cache.

m is the window's length, n the question's, L the hidden size and H twice that. The layers are packed, in fp32 or in
integers, and lie end to end in the order of `Layers`.
"""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import torch
from torch import Tensor

from fused_kernels import rounding
from fused_kernels.coattention.cpu import coattention_summarise
from fused_kernels.coattention.op import softmax_row
from fused_kernels.cpu import integers, launch
from fused_kernels.cpu.compiler import LongKernel, helper, shared
from fused_kernels.cpu.packed import Dense, after, dense, pack
from fused_kernels.cpu.rows import exp, fill, relu
from fused_kernels.cpu.tiles import PANEL, multiply, multiply_add
from fused_kernels.cpu.vectors import (
    FLOATS,
    INDEX,
    LANES,
    Flags,
    Floats,
    Integers,
    Pointer,
    ShortIntegers,
    as_integers,
    as_long_integers,
    largest,
    load,
    splat,
    store,
    total,
)
from fused_kernels.launch import cdiv
from fused_kernels.lstm.cpu.inference import Weights, pack_direction, prepared, row_floats, walk, walk_floats
from fused_kernels.lstm.eager import Direction
from fused_kernels.match.cpu import match_forward
from fused_kernels.match.eager import KEY_SIZE

# A window is seven numbers: where its tokens begin and how many they are, the same of its question, the first token
# whose logits are wanted and the end of those, and the row of the result that its first token has.
_FIELDS = 7

_match, _summarise = helper(match_forward.function), helper(coattention_summarise.function)


class Layers(NamedTuple):
    encoder: Sequence[Direction]
    summary_hidden: Dense
    summary_score: Dense
    asked: Dense
    pointers: Dense
    attended: Dense
    own: Dense
    product: Dense
    mixers: Sequence[Sequence[Direction]]


class Packed(NamedTuple):
    layers: Tensor
    units: int
    mixers: int


def pack_layers(layers: Layers, in_integers: bool) -> Packed:
    """Integers go where every token of the context does. The question's few rows would gain little."""

    def matrix(weight: Tensor) -> Weights:
        return rounding.round_weights(weight) if in_integers else (weight, None)

    def lstm(directions: Sequence[Direction]) -> list[Tensor]:
        return [pack_direction(*prepared(direction, matrix)) for direction in directions]

    parts = lstm(layers.encoder) + [pack(weight, None, bias) for weight, bias in layers[1:6]]
    parts += [pack(*matrix(weight), bias) for weight, bias in (layers.own, layers.product)]
    parts += [part for mixer in layers.mixers for part in lstm(mixer)]
    return Packed(torch.cat(parts), layers.encoder[0][1].shape[1], len(layers.mixers))


def read(weights: Packed, words: Tensor, tokens: Tensor, forms: Tensor, windows: Tensor, logits: Tensor) -> None:
    """Fill the windows' rows of `logits` [rows, 2]. `tokens` are indices into `words`, and `forms` [tokens, R]."""
    (U, width), R, L = words.shape, forms.shape[1], weights.units
    _, M, _, N, *_ = windows.numpy().max(0).tolist()
    inputs, room, row = width - KEY_SIZE + R + 2, cdiv(2 * L, PANEL) * PANEL, softmax_row(N)
    text = cdiv(max(inputs, 2 * L, KEY_SIZE), PANEL) * PANEL  # the floats of a token, at any stage
    work = 2 * row_floats(L) + 16 + walk_floats(text, L) + integers.scratch_floats(4 * L) + 2 * L * row
    scratch = (3 * M + 5 * N + 5) * text + 2 * M * row + (M + N + 16) // 16 * 16 + work
    real = torch.ones(max(M, N), dtype=torch.bool, device="cpu")
    launch.run(
        fast_read, len(windows), scratch,
        *weights, words, tokens, forms, windows, real, logits, U, width - KEY_SIZE, R, row, room, text, row_floats(L),
    )  # fmt: skip


def _read_text(layer: Floats, x: Floats, length: Integers, output: Floats, L: int, state: int, work: Floats) -> Floats:
    """A BiLSTM. Returns the next layer."""
    for d in range(2):
        fill(work, 0.0, 2 * state + 16)  # h, c, and the number of the one example
        first, rest = as_long_integers(work + 2 * state), work + (2 * state + 16)
        walk(layer, x, False, length, first, 1, work, work + state, state, output, length[0], d, 2, L, rest)
        layer = after(after(layer))
    return layer


_bilstm = shared(_read_text, "bilstm", FLOATS(FLOATS, FLOATS, Pointer(INDEX), FLOATS, INDEX, INDEX, FLOATS))


@helper
def _pool(summary: Floats, scores: Floats, stride: int, states: Floats, n: int, H: int) -> None:
    """The states averaged under the softmax of every `stride`-th score."""
    peak, mass = -inf, 0.0
    for j in range(n):
        peak = max(peak, scores[j * stride])
    for j in range(n):
        scores[j * stride] = largest(exp(splat(scores[j * stride] - peak)))
        mass += scores[j * stride]
    for j in range(n):
        scores[j * stride] /= mass
    multiply((summary, H), (scores, 0, stride), (states, H, PANEL), 1, H, n)


@LongKernel
def fast_read(
    task: int, scratch: Floats, layer: Floats, L: int, mixers: int, words: Floats, tokens: Integers,
    forms: ShortIntegers, windows: Integers, real: Flags, logits: Floats,
    U: int, E: int, R: int, row: int, room: int, text: int, state: int,
) -> None:  # fmt: skip
    """A task owns one window. Rows of states are H floats apart, and those of a dense layer's result `room`."""
    window, H = windows + task * _FIELDS, 2 * L
    begin, m, asked_begin, n = window[0], window[1], window[2], window[3]
    x, asked_x = scratch, scratch + m * text
    fused = asked_x + n * text  # first the keys of both texts
    question = fused + (m + n) * text
    context, values = question + n * text, question + (m + n) * text
    summary = values + 2 * n * text
    asked, pointers, over_context = summary + text, summary + 2 * text, summary + 5 * text
    over_question, partners = over_context + m * row, over_context + 2 * m * row
    work = partners + (m + n + 16) // 16 * 16

    _match(
        0, fused, words, tokens + begin, window + 1, forms + begin * R,
        tokens + asked_begin, window + 3, forms + asked_begin * R,
        x, asked_x, as_integers(partners), as_integers(partners + m), U, E, R, m, n,
    )  # fmt: skip
    _bilstm(layer, asked_x, window + 3, question, L, state, work)
    layer = _bilstm(layer, x, window + 1, context, L, state, work)

    # The question's summary, and the two dense layers on it.
    dense(layer, fused, room, question, H, n, False, work)
    layer = after(layer)
    for j in range(n):
        for k in range(j * room, j * room + L, LANES):
            store(fused + k, relu(load(fused + k, LANES)), LANES)
    dense(layer, asked_x, room, fused, room, n, False, work)
    _pool(summary, asked_x, room, question, n, H)
    layer = after(layer)
    dense(layer, asked, 0, summary, 0, 1, False, work)
    layer = after(layer)
    dense(layer, pointers, 0, summary, 0, 1, False, work)

    # Coattention, with `attended` applied on the question's side, and then the layer that fuses all.
    _summarise(0, work, context, question, values, over_context, over_question, 1.0, H, real, real, m, n, row)
    layer = after(layer)
    dense(layer, asked_x, room, values, 2 * H, n, False, work)
    layer = after(layer)
    dense(layer, fused, room, context, H, m, False, work)
    multiply_add((fused, room), (fused, room), (over_question, row, 1), (asked_x, room, PANEL), m, H, n)
    multiply((x, H), (over_question, row, 1), (question, H, PANEL), m, H, n)
    for k in range(0, m * H, LANES):
        store(x + k, load(x + k, m * H - k) * load(context + k, m * H - k), m * H - k)
    layer = after(layer)
    dense(layer, fused, room, x, H, m, True, work)
    for i in range(m):
        for k in range(0, H, LANES):
            added = relu(load(fused + (i * room + k), LANES) + load(asked + k, LANES))
            store(context + (i * H + k), load(context + (i * H + k), H - k) + added, H - k)

    layer = after(layer)
    for _ in range(mixers):
        layer = _bilstm(layer, context, window + 1, x, L, state, work)
        for k in range(0, m * H, LANES):
            store(context + k, load(context + k, m * H - k) + load(x + k, m * H - k), m * H - k)

    for i in range(window[4], window[5]):
        for pointer in range(2):
            products = splat(0.0)
            for k in range(0, H, LANES):
                products += load(context + (i * H + k), H - k) * load(pointers + (pointer * H + k), H - k)
            logits[2 * (window[6] + i) + pointer] = total(products)
