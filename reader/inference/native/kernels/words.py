"""Each distinct word's vector [E] and key: its pretrained part, the char-CNN, any highway layers, and a dense layer."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from fused_kernels.constants import KEY_SIZE
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.dense import after, dense
from fused_kernels.cpu.routines.char_cnn import best_window
from fused_kernels.cpu.rows import copy, relu, sigmoid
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
from reader.inference.native.kernels import WORDS_IN_A_TASK

_HALVES = ir.VectorType(ir.HalfType(), LANES)


@instruction(VECTOR, Pointer(types.uint16), INDEX)
def _load_halves(builder: Any, pointer: Any, count: Any) -> Any:
    """Load up to a vector of fp16 values, as fp32."""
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
    """Round to fp16 and back, as the PyTorch network rounds its sum of a word's pieces."""
    return builder.fpext(builder.fptrunc(value, _HALVES), REGISTER)


@Kernel
def fast_words(
    task: int, scratch: Floats, vectors: Halves, layer: Floats, tables: Floats, bias: Floats, length: float,
    vector_size: int, highways: int, vector_ids: Integers, char_ids: Bytes, result: Floats,
    U: int, pieces: int, width: int, E: int, W: int, V: int, K: int, row: int, room: int,
) -> None:  # fmt: skip
    """A task owns some of the U words. All its layers are in fp32, so they need no scratch of their own.

    A word is `pieces` rows of `vectors` [rows, width], and W characters. `tables` is [V, K, row]. The pieces' sum is
    scaled to `length` and projected, or if that is 0, taken as it is. The rows of x and y are `room` floats apart.
    """
    first = task * WORDS_IN_A_TASK
    count, filters = min(WORDS_IN_A_TASK, U - first), E - vector_size
    places, summed = as_long_integers(scratch), scratch + 2 * max(W, K)
    x, y = summed + count * width, summed + count * (width + room)

    # The pretrained part.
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

    # The char-CNN.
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

    # The highway layers, and then the key.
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
