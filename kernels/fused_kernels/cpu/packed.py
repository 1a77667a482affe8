"""Dense layers for inference, packed once in the order that their product reads, in fp32 or in integers.

A layer is one run of floats: a header, its bias, and its panels. Its outputs are filled up to whole panels, so a
result's rows need that much room. Layers can lie end to end in one tensor.
"""

import torch
import torch.nn.functional as F
from numba import types
from torch import Tensor

from fused_kernels.cpu import integers, tiles
from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.tiles import DEPTH, PANEL
from fused_kernels.cpu.vectors import FLOATS, INDEX, LANES, Floats, Vector, as_integers, load, splat, store
from fused_kernels.rounding import GROUP, fits

_HEADER = 16  # one cache line, which begins with these four as int32
_SIZE, _IS_INTEGER, _INPUTS, _COLUMNS = range(4)

Dense = tuple[Tensor, Tensor | None]  # a layer's weight and bias
Sums = tuple[Vector, Vector, Vector, Vector]


def pack(weight: Tensor, scale: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
    """`weight` [P, I] is fp32, or with a `scale` what `round_weights` gave."""
    (P, inputs), more = weight.shape, -len(weight) % PANEL
    if scale is None:
        panels = F.pad(weight.float(), (0, 0, 0, more)).unflatten(0, (-1, PANEL)).mT
    elif not fits(weight).all():
        raise ValueError("these int8 weights were not rounded by fused_kernels.quantize, and their sums could overflow")
    else:
        words = F.pad(weight, (0, -inputs % GROUP, 0, more)).contiguous().view(torch.int32)
        starts = F.pad(-integers.SHIFT * weight.sum(1, dtype=torch.int32), (0, more))
        lines = torch.cat([F.pad(scale.float(), (0, more)).view(torch.int32)[:, None], starts[:, None], words], 1)
        panels = lines.unflatten(0, (-1, PANEL)).mT
    bias = weight.new_zeros(P + more, dtype=torch.float32) if bias is None else F.pad(bias.float(), (0, more))
    header = [_HEADER + len(bias) + panels.numel(), scale is not None, inputs, P + more]
    parts = F.pad(bias.new_tensor(header, dtype=torch.int32), (0, _HEADER - 4)), bias, panels.flatten()
    return torch.cat([part.view(torch.int32) for part in parts]).view(torch.float32)


@helper
def after(layer: Floats) -> Floats:
    return layer + as_integers(layer)[_SIZE]


@helper
def inputs_of(layer: Floats) -> int:
    return as_integers(layer)[_INPUTS]


@helper
def columns_of(layer: Floats) -> int:
    return as_integers(layer)[_COLUMNS]


@helper
def _step(sums: Sums, x: Vector, weights: Floats) -> Sums:
    a, b = sums[0] + x * load(weights, LANES), sums[1] + x * load(weights + LANES, LANES)
    return a, b, sums[2] + x * load(weights + 2 * LANES, LANES), sums[3] + x * load(weights + 3 * LANES, LANES)


@helper
def _add_row(c: Floats, x: Floats, panels: Floats, columns: int, depth: int, backwards: int) -> None:
    """The sums of `tiles`, for one row. Two panels at once make enough of them to hide an addition's latency."""
    for pair in range(0, columns, 2 * PANEL):
        j = columns - 2 * PANEL - pair if backwards else pair
        left = right = splat(0.0), splat(0.0), splat(0.0), splat(0.0)
        for k in range(depth):
            weights, value = panels + (j * depth + k * PANEL), splat(x[k])
            left, right = _step(left, value, weights), _step(right, value, weights + depth * PANEL)
        for index, sums in enumerate(left + right):
            store(c + (j + index * LANES), sums + load(c + (j + index * LANES), LANES), LANES)


def _dense(layer: Floats, c: Floats, c_row: int, x: Floats, x_row: int, rows: int, onto: int, scratch: Floats) -> None:
    depth, columns, bias = inputs_of(layer), columns_of(layer), layer + _HEADER
    addend, addend_row = (c, c_row) if onto else (bias, 0)
    if as_integers(layer)[_IS_INTEGER]:
        integers.multiply_add(c, c_row, addend, addend_row, x, x_row, bias + columns, rows, columns, depth, scratch)
    elif rows == 1 and onto and depth <= DEPTH and columns % (2 * PANEL) == 0:
        _add_row(c, x, bias + columns, columns, depth, onto > 1)
    else:
        panels = bias + columns, PANEL, depth * PANEL
        tiles.multiply_add((c, c_row), (addend, addend_row), (x, x_row, 1), panels, rows, columns, depth)


# dense(layer, c, c_row, x, x_row, rows, onto, scratch) sets c to x's product plus the bias, or with `onto` plus c.
# An `onto` of 2 may read the weights from their end, which is still in the first cache after a call with 1.
# The scratch has `integers.scratch_floats`.
dense = shared(_dense, "dense", types.void(FLOATS, FLOATS, INDEX, FLOATS, INDEX, INDEX, INDEX, FLOATS))
