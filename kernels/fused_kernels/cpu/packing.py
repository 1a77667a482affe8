"""Weights for inference, packed once in the order in which the kernels read them, in fp32 or in int8.

A dense layer is one run of floats: a header, its bias, and its panels. Its outputs are padded to whole panels, so a
result's rows need that much room. Several layers can be concatenated in one array.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fused_kernels import int8
from fused_kernels.cpu import layout
from fused_kernels.cpu.layout import HEADER, LANES, LINE, PANEL, SIGMOID_FACTOR, TANH_FACTOR, whole

Floats = NDArray[np.float32]


class Matrix(NamedTuple):
    """Weights [P, I] in fp32, or the int8 weights and scales that `int8.round_weights` gave."""

    weight: np.ndarray
    scale: Floats | None = None


def aligned(count: int) -> Floats:
    """Uninitialised floats that begin at a cache line, so that no vector straddles two."""
    memory = np.empty(count + LINE, np.float32)
    first = -memory.ctypes.data // memory.itemsize % LINE
    return memory[first : first + count]


def joined(layers: Sequence[Floats]) -> Floats:
    return np.concatenate(layers, out=aligned(sum(map(len, layers))))


def pack_dense(matrix: Matrix, bias: Floats | None = None) -> Floats:
    outputs, inputs = matrix.weight.shape
    lines = matrix.weight if matrix.scale is None else _int8_lines(matrix.weight, matrix.scale)
    columns, depth = whole(outputs, PANEL), lines.shape[1]
    layer = np.zeros(HEADER + columns * (1 + depth), np.float32)

    header = layer[:HEADER].view(np.int32)
    header[layout.SIZE], header[layout.IS_INT8] = len(layer), matrix.scale is not None
    header[layout.INPUTS], header[layout.COLUMNS] = inputs, columns
    if bias is not None:
        layer[HEADER : HEADER + outputs] = bias
    # The bits are copied as int32, since four int8 weights may look like any float.
    rows = np.zeros((columns, depth), np.int32)
    rows[:outputs] = lines.view(np.int32)
    panels = layer[HEADER + columns :].view(np.int32).reshape(-1, depth, PANEL)
    panels[:] = rows.reshape(-1, PANEL, depth).swapaxes(1, 2)
    return layer


def _int8_lines(weight: NDArray[np.int8], scale: Floats) -> NDArray[np.int32]:
    """A row of int32 for each output: its scale's bits, its initial sum, and its weights, four to a word."""
    if not int8.fits(weight).all():
        raise ValueError("these int8 weights were not rounded by fused_kernels.quantize, and their sums could overflow")
    outputs, inputs = weight.shape
    lines = np.zeros((outputs, 2 + whole(inputs, int8.GROUP) // 4), np.int32)
    lines[:, 0] = scale.view(np.int32)
    lines[:, 1] = -layout.INPUT_SHIFT * weight.sum(1, dtype=np.int32)
    lines.view(np.int8)[:, 8 : 8 + inputs] = weight
    return lines


def pack_direction(w_ih: Matrix, w_hh: Matrix, bias: Floats | None, w_hr: Matrix | None = None) -> Floats:
    """Pack one direction of an LSTM: the input layer with the summed biases, the recurrent layer, any projection."""
    projection = [] if w_hr is None else [pack_dense(w_hr)]
    return np.concatenate([_pack_gates(w_ih, bias), _pack_gates(w_hh, None), *projection])


def _pack_gates(matrix: Matrix, bias: Floats | None) -> Floats:
    """Pack four gates as one layer, each padded to whole vectors and scaled by its activation's factor."""
    H = len(matrix.weight) // 4
    factors = np.repeat([SIGMOID_FACTOR, SIGMOID_FACTOR, TANH_FACTOR, SIGMOID_FACTOR], H)

    def spread(values: np.ndarray, dtype: type = np.float32) -> np.ndarray:
        gates: np.ndarray = np.zeros((4, whole(H, LANES), *values.shape[1:]), dtype)
        gates[:, :H] = values.reshape(4, H, *values.shape[1:])
        return gates.reshape(-1, *values.shape[1:])

    with np.errstate(over="ignore", invalid="ignore"):  # a weight that is not finite shows in the result
        if matrix.scale is None:
            gates = Matrix(spread(matrix.weight * factors[:, None]))
        else:
            gates = Matrix(spread(matrix.weight, np.int8), spread(matrix.scale * factors))
        return pack_dense(gates, None if bias is None else spread(bias * factors))
