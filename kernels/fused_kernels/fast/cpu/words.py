"""Each distinct word's vector [E] and key: its pretrained part, the char-CNN, any highway layers, and a dense layer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from llvmlite import ir
from numba import types
from numba.core import cgutils
from torch import Tensor

from fused_kernels.char_cnn.cpu import best_window
from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import LongKernel
from fused_kernels.cpu.packed import Dense, after, dense, pack
from fused_kernels.cpu.rows import copy, relu, sigmoid
from fused_kernels.cpu.tiles import PANEL
from fused_kernels.cpu.vectors import (
    INDEX,
    LANES,
    REGISTER,
    VECTOR,
    Bytes,
    Floats,
    Halves,
    Integers,
    Pointer,
    as_long_integers,
    emit_call,
    emit_first,
    instruction,
    load,
    splat,
    store,
    total,
)
from fused_kernels.launch import cdiv
from fused_kernels.match.eager import KEY_SIZE

_WORDS = 128  # of a task. One question's words then need no second thread
_HALVES = ir.VectorType(ir.HalfType(), LANES)


class WordWeights(NamedTuple):
    vectors: Tensor  # fp16
    layers: Tensor  # the projection if there is one, the highway layers, and the key's
    tables: Tensor  # [V, K, whole vectors]: each character's vector times the filters
    bias: Tensor  # [F]
    length: float  # that a sum of pieces is scaled to before the projection; 0 with no projection
    vector_size: int
    highways: int

    @property
    def width(self) -> int:
        """Of a word's result."""
        return self.vector_size + self.bias.shape[0] + KEY_SIZE


def pack_words(
    vectors: Tensor, projection: Tensor | None, length: float, characters: Tensor, filters: Tensor, bias: Tensor,
    highways: Sequence[Dense], key: Dense,
) -> WordWeights:  # fmt: skip
    layers = [*([] if projection is None else [(projection, None)]), *highways, key]
    known = characters[:256] * (torch.arange(len(characters[:256])) > 0)[:, None]  # ids are bytes, and 0 is padding
    tables = F.pad(torch.einsum("ve,fek->vkf", known, filters), (0, -len(filters) % LANES)).contiguous()
    return WordWeights(
        vectors.contiguous(),
        torch.cat([pack(weight, None, bias) for weight, bias in layers]),
        tables,
        bias.clone(),
        0.0 if projection is None else length,
        vectors.shape[1] if projection is None else len(projection),
        len(highways),
    )


def embed(weights: WordWeights, vector_ids: Tensor, char_ids: Tensor, result: Tensor) -> None:
    """Fill `result` [U, E + KEY_SIZE], from rows of the vectors [U, pieces] and bytes [U, W]."""
    (U, W), (V, K, row), width = char_ids.shape, weights.tables.shape, weights.vectors.shape[1]
    E = weights.width - KEY_SIZE
    room = cdiv(2 * E, PANEL) * PANEL + PANEL
    launch.run(
        fast_words, cdiv(U, _WORDS), 2 * max(W, K) + min(U, _WORDS) * (width + 2 * room),
        *weights, vector_ids, char_ids, result, U, vector_ids.shape[1], width, E, W, V, K, row, room,
    )  # fmt: skip


@instruction(VECTOR, Pointer(types.uint16), INDEX)
def _load_halves(builder: Any, pointer: Any, count: Any) -> Any:
    """`load` for fp16."""
    bits = ir.VectorType(ir.IntType(16), LANES)
    pointer, result = builder.bitcast(pointer, bits.as_pointer()), cgutils.alloca_once(builder, bits)
    with builder.if_else(builder.icmp_signed(">=", count, count.type(LANES)), likely=True) as (whole, part):
        with whole:
            builder.store(builder.load(pointer, align=2, typ=bits), result)
        with part:
            masked = pointer, ir.IntType(32)(2), emit_first(builder, count), bits(None)
            builder.store(emit_call(builder, f"llvm.masked.load.v{LANES}i16.p0", bits, *masked), result)
    return builder.fpext(builder.bitcast(builder.load(result), _HALVES), REGISTER)


@instruction(VECTOR, None)
def _in_half(builder: Any, value: Any) -> Any:
    """Rounded as the network's sum of pieces is."""
    return builder.fpext(builder.fptrunc(value, _HALVES), REGISTER)


@LongKernel
def fast_words(
    task: int, scratch: Floats, vectors: Halves, layer: Floats, tables: Floats, bias: Floats, length: float,
    vector_size: int, highways: int, vector_ids: Integers, char_ids: Bytes, result: Floats,
    U: int, pieces: int, width: int, E: int, W: int, V: int, K: int, row: int, room: int,
) -> None:  # fmt: skip
    """A task owns _WORDS words. All its layers are in fp32, so they need no scratch of their own."""
    first, count, filters = task * _WORDS, min(_WORDS, U - task * _WORDS), E - vector_size
    places, summed = as_long_integers(scratch), scratch + 2 * max(W, K)
    x, y = summed + count * width, summed + count * (width + room)
    for i in range(count):
        word, squares = summed + i * width if length else x + i * room, splat(0.0)
        for k in range(0, width, LANES):
            value = splat(0.0)
            for piece in range(pieces):
                value += _load_halves(vectors + (vector_ids[(first + i) * pieces + piece] * width + k), width - k)
            value = _in_half(value)
            squares += value * value
            store(word + k, value, width - k)
        factor = length / max(total(squares) ** 0.5, 1e-4)
        for k in range(0, width if length else 0, LANES):
            store(word + k, load(word + k, width - k) * factor, width - k)
    if length:
        dense(layer, x, room, summed, width, count, False, scratch)
        layer = after(layer)

    for i in range(count):
        ids, letters = char_ids + (first + i) * W, W
        while letters and not ids[letters - 1]:
            letters -= 1
        for position in range(max(letters, K)):
            places[position] = ids[position] * K * row if position < letters and ids[position] < V else 0
        for f in range(0, filters, LANES):
            windows = max(letters - K + 1, 1) if letters else 0
            best, _ = best_window(tables + f, places, load(bias + f, filters - f), windows, K, row)
            store(x + (i * room + vector_size + f), relu(best), LANES)

    for _ in range(highways):
        dense(layer, y, room, x, room, count, False, scratch)
        layer = after(layer)
        for i in range(count):
            for e in range(i * room, i * room + E, LANES):
                carried = load(x + e, LANES)
                store(x + e, carried + sigmoid(load(y + e, LANES)) * (relu(load(y + (e + E), LANES)) - carried), LANES)
    dense(layer, y, room, x, room, count, False, scratch)
    for i in range(count):
        copy(result + (first + i) * (E + KEY_SIZE), x + i * room, E)
        copy(result + ((first + i) * (E + KEY_SIZE) + E), y + i * room, KEY_SIZE)
