"""A dense layer as `packing.py` lays it out, in fp32 or in int8."""

from fused_kernels.cpu import integers, tiles
from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.layout import COLUMNS, HEADER, INPUTS, IS_INT8, LANES, PANEL, SIZE
from fused_kernels.cpu.tiles import DEPTH
from fused_kernels.cpu.vectors import Floats, Vector, as_integers, load, splat, store

Sums = tuple[Vector, Vector, Vector, Vector]


@helper
def after(layer: Floats) -> Floats:
    """A pointer to the packed layer that follows this one."""
    return layer + as_integers(layer)[SIZE]


@helper
def inputs_of(layer: Floats) -> int:
    return as_integers(layer)[INPUTS]


@helper
def columns_of(layer: Floats) -> int:
    return as_integers(layer)[COLUMNS]


@helper
def _step(sums: Sums, x: Vector, weights: Floats) -> Sums:
    a, b = sums[0] + x * load(weights, LANES), sums[1] + x * load(weights + LANES, LANES)
    return a, b, sums[2] + x * load(weights + 2 * LANES, LANES), sums[3] + x * load(weights + 3 * LANES, LANES)


@helper
def _add_row(c: Floats, x: Floats, panels: Floats, columns: int, depth: int, backwards: int) -> None:
    """Add one row's product to c, in the order of summation of `tiles`.

    It takes two panels at once, which gives enough independent sums to hide an addition's latency.
    """
    for pair in range(0, columns, 2 * PANEL):
        j = columns - 2 * PANEL - pair if backwards else pair
        left = right = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        for k in range(depth):
            weights, value = panels + (j * depth + k * PANEL), splat(x[k])
            left, right = _step(left, value, weights), _step(right, value, weights + depth * PANEL)
        for index, sums in enumerate(left + right):
            store(c + (j + index * LANES), sums + load(c + (j + index * LANES), LANES), LANES)


@shared
def dense(layer: Floats, c: Floats, c_row: int, x: Floats, x_row: int, rows: int, onto: int, scratch: Floats) -> None:
    """Set c to x's product plus the bias or, with `onto`, add the product to c. `scratch` has `dense_scratch` floats.

    An `onto` of 2 may read the weights from their end, which is still in L1 after a call with 1.
    """
    depth, columns, bias = inputs_of(layer), columns_of(layer), layer + HEADER
    addend, addend_row = (c, c_row) if onto else (bias, 0)
    if as_integers(layer)[IS_INT8]:
        integers.multiply_add(c, c_row, addend, addend_row, x, x_row, bias + columns, rows, columns, depth, scratch)
    elif rows == 1 and onto and depth <= DEPTH and columns % (2 * PANEL) == 0:
        _add_row(c, x, bias + columns, columns, depth, onto > 1)
    else:
        panels = bias + columns, PANEL, depth * PANEL
        tiles.multiply_add((c, c_row), (addend, addend_row), (x, x_row, 1), panels, rows, columns, depth)
