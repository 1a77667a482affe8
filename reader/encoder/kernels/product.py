"""The encoder's int8 product, as `rounding.py` defines it, on weights as `weights.py` lays them out."""

from itertools import product
from typing import Any

from numba import types
from numba.core import cgutils

from fused_kernels.cpu.compiler import shared
from fused_kernels.cpu.integers import FORM, emit_dot, store_rounded
from fused_kernels.cpu.layout import INPUT_SHIFT, LANES
from fused_kernels.cpu.processor import PAIRS
from fused_kernels.cpu.vectors import (
    FLOATS,
    INDEX,
    INTEGERS,
    REGISTER,
    Floats,
    emit_load,
    emit_prefetch,
    emit_splat,
    emit_store,
    instruction,
    largest,
    load,
    splat,
    store,
    where,
)
from fused_kernels.int8 import LARGEST, SMALLEST_PEAK
from reader.encoder.kernels import CHUNK_ROOM, LEVEL, TILE_COLUMNS, TILE_ROWS, ZERO

_VECTORS = TILE_COLUMNS // LANES
_WORDS = 2 if FORM == PAIRS else 1  # of a row, that one pass of a tile's loop takes
_FUSE = ("contract",)


def emit_tile(builder: Any, *arguments: Any) -> None:
    """c = addend + one chunk's product, for TILE_ROWS x TILE_COLUMNS entries whose sums stay in registers.

    Each pass of the loop also asks for the memory at `ahead`, and moves that on by `pace`.
    """
    c, c_row, addend, addend_row, inputs, block, passes, ahead, pace = arguments
    number = passes.type

    def at(pointer: Any, offset: int, index: Any = None, stride: Any = None) -> Any:
        pointer = pointer if index is None else builder.gep(pointer, [builder.mul(index, stride)])
        return builder.gep(pointer, [number(offset)])

    def of_row(pointer: Any, i: int, offset: int) -> Any:
        return emit_splat(builder, builder.load(at(pointer, i * CHUNK_ROOM + offset)))

    def of_columns(pointer: Any, line: int, j: int) -> Any:
        return emit_load(builder, at(pointer, line * TILE_COLUMNS + j * LANES))

    def multiply_add(a: Any, b: Any, addend: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=_FUSE), addend, flags=_FUSE)

    places = product(range(TILE_ROWS), range(_VECTORS))
    sums = {place: cgutils.alloca_once_value(builder, INTEGERS(None)) for place in places}
    with cgutils.for_range(builder, passes) as loop:
        emit_prefetch(builder, at(ahead, 0, loop.index, pace))
        words = at(inputs, 0, loop.index, number(_WORDS))
        lines = at(block, 2 * TILE_COLUMNS, loop.index, number(_WORDS * TILE_COLUMNS))
        weights = [[of_columns(lines, k, j) for k in range(_WORDS)] for j in range(_VECTORS)]
        for i in range(TILE_ROWS):
            row = [of_row(words, i, k) for k in range(_WORDS)]
            for j in range(_VECTORS):
                builder.store(emit_dot(builder, FORM, builder.load(sums[i, j]), row, weights[j]), sums[i, j])
    for (i, j), place in sums.items():
        value = builder.fmul(builder.sitofp(builder.load(place), REGISTER), of_columns(block, 0, j))
        so_far = emit_load(builder, at(addend, j * LANES, number(i), addend_row))
        so_far = multiply_add(of_row(inputs, i, ZERO), of_columns(block, 1, j), so_far)
        emit_store(builder, at(c, j * LANES, number(i), c_row), multiply_add(value, of_row(inputs, i, LEVEL), so_far))


_tile = instruction(types.none, FLOATS, INDEX, FLOATS, INDEX, FLOATS, FLOATS, INDEX, FLOATS, INDEX)(emit_tile)


@shared
def multiply(
    c: Floats, c_row: int, onto: int, inputs: Floats, room: int, rows: int,
    layer: Floats, outputs: int, depth: int, chunk: int, first: int, columns: int,
) -> None:  # fmt: skip
    """Set c to a layer's outputs from `first` on, or with `onto` add them to it. It is written in whole tiles.

    `inputs` are rounded chunks [depth / chunk, room, CHUNK_ROOM]. A block of weights stays in the first cache while
    every row passes, and meanwhile the next one is fetched at an even pace.
    """
    chunks, block_size, passes = depth // chunk, (2 + chunk // 4) * TILE_COLUMNS, chunk // (4 * _WORDS)
    tiles = (rows + TILE_ROWS - 1) // TILE_ROWS
    pace = (block_size + tiles * passes - 1) // (tiles * passes)
    block = layer + (outputs + first // TILE_COLUMNS * chunks * block_size)
    for j in range(0, columns, TILE_COLUMNS):
        bias = layer + (first + j)
        if onto:
            for i in range(rows):
                for k in range(0, TILE_COLUMNS, LANES):
                    entries = c + (i * c_row + j + k)
                    store(entries, load(entries, LANES) + load(bias + k, LANES), LANES)
        for part in range(chunks):
            addend, addend_row = (c + j, c_row) if onto or part else (bias, 0)
            for tile in range(tiles):
                i = tile * TILE_ROWS
                _tile(
                    c + (i * c_row + j), c_row, addend + i * addend_row, addend_row,
                    inputs + (part * room + i) * CHUNK_ROOM, block, passes,
                    block + (block_size + tile * passes * pace), pace,
                )  # fmt: skip
            block = block + block_size


@shared
def round_chunk(target: Floats, x: Floats, factors: Floats, shifts: Floats, chunk: int, work: Floats) -> None:
    """Round one token's chunk over its own range. `work` has room for the chunk, and may be x."""
    low, high = splat(1e30), splat(-1e30)
    for k in range(0, chunk, 2 * LANES):
        a = load(x + k, LANES) * load(factors + k, LANES) + load(shifts + k, LANES)
        b = load(x + (k + LANES), LANES) * load(factors + (k + LANES), LANES) + load(shifts + (k + LANES), LANES)
        store(work + k, a, LANES)
        store(work + (k + LANES), b, LANES)
        less, more = where(a < b, a, b), where(a > b, a, b)
        low, high = where(less < low, less, low), where(more > high, more, high)
    bottom, top = -largest(0.0 - low), largest(high)
    middle, level = (top + bottom) / 2, max(top - bottom, SMALLEST_PEAK) / (2 * LARGEST)
    centre, factor = splat(middle), splat(1 / level)
    for k in range(0, chunk, LANES):
        store_rounded(target + (k >> 2), load(work + k, LANES) - centre, factor)
    target[LEVEL], target[ZERO] = level, middle - INPUT_SHIFT * level
