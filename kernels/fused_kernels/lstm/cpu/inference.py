"""The LSTM for inference on a CPU, on weights that are packed once, in fp32 or in int8. D is the directions.

Rows are grouped as in `kernels.py`.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fused_kernels.counting import cdiv
from fused_kernels.cpu import launch, packing, threads
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.dense import after, inputs_of
from fused_kernels.cpu.layout import state_floats, walk_scratch
from fused_kernels.cpu.routines.lstm import example_at, length_of, walk
from fused_kernels.cpu.rows import copy, fill
from fused_kernels.cpu.vectors import Floats, Integers, absent
from fused_kernels.lstm.eager import Direction

_GROUP = 12  # the most rows that share a pass over the recurrent weights

Weights = tuple[Tensor, Tensor | None]  # a matrix, and its scales if it is rounded


class Packed(NamedTuple):
    layers: Tensor  # [D, floats]
    inputs: int
    units: int
    outputs: int  # the units, or the projection's width


def prepared(direction: Direction) -> tuple[Weights, Weights, Tensor | None, None]:
    """`nn.LSTM`'s four parameters as `packed` takes them."""
    w_ih, w_hh, b_ih, b_hh = direction
    return (w_ih, None), (w_hh, None), None if b_ih is None or b_hh is None else b_ih + b_hh, None


def packed(directions: Sequence[tuple[Weights, Weights, Tensor | None, Weights | None]]) -> Packed:
    """Each direction is its input weights, its recurrent weights, its summed biases and its projection."""
    each = [
        packing.pack_direction(_matrix(w_ih), _matrix(w_hh), _array(bias), None if w_hr is None else _matrix(w_hr))
        for w_ih, w_hh, bias, w_hr in directions
    ]
    layers = torch.from_numpy(packing.joined(each).reshape(len(each), -1))
    (inputs, _), (recurrent, _), _, _ = directions[0]
    return Packed(layers, inputs.shape[1], len(recurrent) // 4, recurrent.shape[1])


def _matrix(weights: Weights) -> packing.Matrix:
    return packing.Matrix(*map(_array, weights))


def _array(x: Tensor | None) -> Any:
    """A copy, since a storage that NumPy has seen can never be resized."""
    return None if x is None else x.detach().clone().numpy()


@lru_cache(256)
def _plan(B: int, D: int, inputs: int, H: int, workers: int) -> tuple[int, int, int, int]:
    """The tasks, the floats of scratch, the rows in a group, and the floats of a state."""
    rows = max(1, cdiv(B, max(cdiv(B, _GROUP), cdiv(workers, D))))
    return D * cdiv(B, rows), 2 * rows * state_floats(H) + walk_scratch(inputs, H), rows, state_floats(H)


def read(
    weights: Packed, x: Tensor, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, gates_given: bool = False
) -> list[Tensor]:
    """The output, h_n and c_n, from contiguous fp32 tensors. With `gates_given`, x is already projected."""
    (B, T, _), (D, size), (_, inputs, H, P) = x.shape, weights.layers.shape, weights
    results = [x.new_empty(B, T, D * P), x.new_empty(D, B, P), x.new_empty(D, B, H)]
    tasks, scratch, rows, row = _plan(B, D, inputs, H, threads.count())
    order = torch.from_numpy((-np.array(lengths.tolist())).argsort(kind="stable")) if B > 1 else None
    launch.run(
        lstm_infer, tasks, scratch,
        weights.layers, x, lengths, order, h_0, c_0, *results, size, gates_given, B, T, D, H, rows, row,
    )  # fmt: skip
    return results


@Kernel
def lstm_infer(
    task: int, scratch: Floats, weights: Floats, x: Floats, lengths: Integers, order: Integers, h_0: Floats,
    c_0: Floats, output: Floats, h_n: Floats, c_n: Floats, size: int, gates_given: int,
    B: int, T: int, D: int, H: int, rows: int, row: int,
) -> None:  # fmt: skip
    """A task owns one group of rows in one direction. A batch of one needs no `order`."""
    group, d = divmod(task, D)
    layers, examples, count = weights + d * size, order + group * rows, min(rows, B - group * rows)
    hidden, cell, P = scratch, scratch + rows * row, inputs_of(after(layers))
    fill(scratch, 0.0, 2 * rows * row)
    for r in range(count):
        state = d * B + example_at(examples, r)
        copy(hidden + r * row, h_0 + state * P, 0 if absent(h_0) else P)
        copy(cell + r * row, c_0 + state * H, 0 if absent(c_0) else H)
    walk(layers, x, gates_given, lengths, examples, count, hidden, cell, row, output, T, d, D, H, cell + rows * row)
    for r in range(count):
        example = example_at(examples, r)
        copy(h_n + (d * B + example) * P, hidden + r * row, P)
        copy(c_n + (d * B + example) * H, cell + r * row, H)
        for t in range(length_of(lengths, example, T), T):
            fill(output + ((example * T + t) * D + d) * P, 0.0, P)
