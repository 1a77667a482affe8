"""The arithmetic of the encoder's steps, around their products. Each function is one task's work."""

from typing import Any

from llvmlite import ir
from numba import types

from fused_kernels.cpu import tiles
from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.layout import LANES, PANEL
from fused_kernels.cpu.rows import exp2
from fused_kernels.cpu.vectors import (
    INDEX,
    REGISTER,
    VECTOR,
    Bytes,
    Floats,
    Integers,
    Pointer,
    Vector,
    instruction,
    largest,
    load,
    splat,
    store,
    total,
    transpose_square,
    where,
)
from reader.encoder.kernels import QUERY_ROWS

_LOWEST = -1e30


@instruction(VECTOR, Pointer(types.uint8), INDEX)
def _load_int16(builder: Any, table: Any, index: Any) -> Any:
    entries, vector = builder.bitcast(table, ir.IntType(16).as_pointer()), ir.VectorType(ir.IntType(16), LANES)
    pointer = builder.bitcast(builder.gep(entries, [index]), vector.as_pointer())
    return builder.sitofp(builder.load(pointer, align=2, typ=vector), REGISTER)


@helper
def look_up(x: Floats, table: Bytes, token: Integers, H: int, scale: float) -> None:
    """Add up a token's three rows of the table, which is in int16."""
    word, position, kind = token[0] * H, token[1] * H, token[2] * H
    for k in range(0, H, LANES):
        rows = _load_int16(table, word + k) + _load_int16(table, position + k) + _load_int16(table, kind + k)
        store(x + k, rows * scale, LANES)


@helper
def normalise(x: Floats, norm: Floats, H: int, epsilon: float) -> None:
    """A layer norm of one token's state, in place. `norm` holds the gains and then the biases."""
    sums = squares = splat(0.0)
    for k in range(0, H, 2 * LANES):
        sums += load(x + k, LANES) + load(x + (k + LANES), LANES)
    mean = splat(total(sums) / H)
    for k in range(0, H, 2 * LANES):
        a, b = load(x + k, LANES) - mean, load(x + (k + LANES), LANES) - mean
        squares += a * a + b * b
    scale = splat((total(squares) / H + epsilon) ** -0.5)
    for k in range(0, H, LANES):
        store(x + k, (load(x + k, LANES) - mean) * scale * load(norm + k, LANES) + load(norm + (H + k), LANES), LANES)


@helper
def gelu(x: Vector) -> Vector:
    """Within 0.0002. The normal distribution function is a polynomial, fitted to be 0 at -4 and 1 at 4."""
    x = where(x < -4.0, -4.0, x)
    t = where(x > 4.0, 4.0, x)
    s = t * t
    series = -8.121877052e-4 + s * (4.776391194e-5 + s * (-1.588828434e-6 + s * 2.258823384e-8))
    return x * (0.5 + t * (0.3978702671 + s * (-0.06455441397 + s * (8.763691994e-3 + s * series))))


@shared
def attend(target: Floats, target_row: int, projected: Floats, queries: int, T: int, D: int, work: Floats) -> None:
    """What the first `queries` of a text's T tokens gather in one head.

    `projected` [T, 3D] holds each token's query, key and value, and may be read for a vector's rows past T. The queries
    carry the factor log2(e) / sqrt(D).
    """
    row = (T + PANEL - 1) // PANEL * PANEL + LANES
    keys, scores = work, work + D * row  # the keys are transposed, a panel at a time
    masses = scores + QUERY_ROWS * row
    for j in range(0, T, LANES):
        for k in range(0, D, LANES):
            square = keys + ((j // PANEL * D + k) * PANEL + j % PANEL)
            transpose_square(square, PANEL, projected + (j * 3 * D + D + k), 3 * D)
    for first in range(0, queries, QUERY_ROWS):
        count, gathered = min(QUERY_ROWS, queries - first), target + first * target_row
        # Whole vectors of scores need no mask. Those past T are then overwritten.
        columns = (T + LANES - 1) // LANES * LANES
        tiles.multiply(
            (scores, row), (projected + first * 3 * D, 3 * D, 1), (keys, PANEL, D * PANEL), count, columns, D
        )
        for i in range(count):
            store(scores + (i * row + T), _LOWEST, LANES)
        for i in range(count):
            at, peaks, mass = scores + i * row, splat(_LOWEST), splat(0.0)
            for j in range(0, T, LANES):
                score = load(at + j, LANES)
                peaks = where(score > peaks, score, peaks)
            peak = splat(largest(peaks))
            for j in range(0, T, LANES):
                share = exp2(load(at + j, LANES) - peak)
                store(at + j, share, LANES)
                mass += share
            masses[i] = total(mass)
        tiles.multiply((gathered, target_row), (scores, row, 1), (projected + 2 * D, 3 * D, PANEL), count, D, T)
        for i in range(count):
            scale = 1.0 / splat(masses[i])
            for k in range(i * target_row, i * target_row + D, LANES):
                store(gathered + k, load(gathered + k, LANES) * scale, LANES)
