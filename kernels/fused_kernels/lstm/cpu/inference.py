"""The LSTM for inference on a CPU, on weights that are packed once, in fp32 or in integers. D is the directions.

A direction is three packed layers end to end: the input's, the recurrent one, and any projection. Each gate has a whole
number of vectors. Its weights carry the factor that makes its activation one power of two, so a step takes five powers
and two divisions for each unit. Rows are grouped as in `kernels.py`.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import e, log2
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numba import types
from torch import Tensor

from fused_kernels.cpu import integers, launch, threads
from fused_kernels.cpu.compiler import Kernel, helper, shared
from fused_kernels.cpu.packed import after, columns_of, dense, inputs_of, pack
from fused_kernels.cpu.rows import copy, exp2, fill
from fused_kernels.cpu.vectors import FLOATS, INDEX, LANES, Floats, Integers, Pointer, absent, load, store
from fused_kernels.launch import cdiv
from fused_kernels.lstm.eager import Direction

_SIGMOID, _TANH = -log2(e), -2 * log2(e)  # sigmoid(x) = 1 / (1 + p), and tanh(x) = (1 - p) / (1 + p)
_GROUP, _BLOCK = 12, 48  # the most rows that share a pass over the recurrent weights, and over the input's

Weights = tuple[Tensor, Tensor | None]  # a matrix, and its scales if it is rounded


class Packed(NamedTuple):
    layers: Tensor  # [D, floats]
    inputs: int
    units: int
    outputs: int  # the units, or the projection's width


def prepared(
    direction: Direction, matrix: Callable[[Tensor], Weights] = lambda weight: (weight, None)
) -> tuple[Weights, Weights, Tensor | None, None]:
    """`nn.LSTM`'s four parameters as `pack_direction` takes them. `matrix` may round the weights."""
    w_ih, w_hh, b_ih, b_hh = direction
    bias = None if b_ih is None or b_hh is None else (b_ih + b_hh).detach()
    return matrix(w_ih.detach()), matrix(w_hh.detach()), bias, None


def pack_direction(w_ih: Weights, w_hh: Weights, bias: Tensor | None, w_hr: Weights | None = None) -> Tensor:
    H = len(w_hh[0]) // 4
    factor = torch.tensor([_SIGMOID, _SIGMOID, _TANH, _SIGMOID], dtype=torch.float64, device="cpu")
    factor = factor.repeat_interleave(H)

    def spread(x: Tensor) -> Tensor:
        return F.pad(x.reshape(4, H, -1), (0, 0, 0, -H % LANES)).view(-1, *x.shape[1:])

    def gates(weight: Tensor, scale: Tensor | None, bias: Tensor | None) -> Tensor:
        bias = None if bias is None else spread(bias * factor)
        if scale is None:
            return pack(spread(weight * factor[:, None]), None, bias)
        return pack(spread(weight), spread(scale * factor), bias)

    return torch.cat([gates(*w_ih, bias), gates(*w_hh, None), *([] if w_hr is None else [pack(*w_hr)])])


def packed(directions: Sequence[tuple[Weights, Weights, Tensor | None, Weights | None]]) -> Packed:
    (w_ih, _), (w_hh, _), _, _ = directions[0]
    layers = torch.stack([pack_direction(*direction) for direction in directions])
    return Packed(layers, w_ih.shape[1], len(w_hh) // 4, w_hh.shape[1])


def row_floats(H: int) -> int:
    """What a state takes in scratch: whole panels, as a projection writes."""
    return cdiv(H, 4 * LANES) * 4 * LANES


def walk_floats(inputs: int, H: int) -> int:
    """The scratch of `walk`."""
    return _BLOCK * (4 * row_floats(H) + cdiv(inputs, 16) * 16) + integers.scratch_floats(max(inputs, H))


@lru_cache(256)
def _plan(B: int, D: int, inputs: int, H: int, workers: int) -> tuple[int, int, int, int]:
    """The tasks, the floats of scratch, the rows in a group, and the floats of a state."""
    rows = max(1, cdiv(B, max(cdiv(B, _GROUP), cdiv(workers, D))))
    return D * cdiv(B, rows), 2 * rows * row_floats(H) + walk_floats(inputs, H), rows, row_floats(H)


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


@helper
def _example(examples: Integers, r: int) -> int:
    return 0 if absent(examples) else examples[r]


@helper
def _length(lengths: Integers, example: int, T: int) -> int:
    return min(max(lengths[example], 0), T)


def _walk(
    layers: Floats, x: Floats, gates_given: int, lengths: Integers, examples: Integers, count: int,
    hidden: Floats, cell: Floats, row: int, output: Floats, T: int, d: int, D: int, H: int, scratch: Floats,
) -> None:  # fmt: skip
    """Direction d of `count` examples, longest first, from the states in `hidden` and `cell` to their last."""
    recurrent = after(layers)
    inputs, P, width = inputs_of(layers), inputs_of(recurrent), columns_of(recurrent)
    units, gates, gathered = width // 4, scratch, scratch + _BLOCK * width
    scratch = gathered + _BLOCK * inputs
    first, running, longest = 0, count, _length(lengths, _example(examples, 0), T)
    while first < longest:
        end, filled = first, 0
        while end < longest and filled + running <= _BLOCK:
            for r in range(running):
                example = _example(examples, r)
                left = _length(lengths, example, T) - 1 - end
                if left < 0:
                    break
                token = example * T + (left if d else end)
                for k in range(4 if gates_given else 0):
                    for u in range(0, H, LANES):
                        given = load(x + (((token * D + d) * 4 + k) * H + u), H - u)
                        store(gates + (filled * width + k * units + u), given * (_TANH if k == 2 else _SIGMOID), LANES)
                copy(gathered + filled * inputs, x + token * inputs, 0 if gates_given else inputs)
                filled += 1
            end += 1
        dense(layers, gates, width, gathered, inputs, 0 if gates_given else filled, False, scratch)

        z = gates
        for step in range(first, end):
            while _length(lengths, _example(examples, running - 1), T) <= step:
                running -= 1
            dense(recurrent, z, width, hidden, row, running, 1 + step % 2, scratch)
            # Short loops keep each chain of dependent instructions short, so more of them overlap.
            for u in range(0, running * width, LANES):
                store(z + u, exp2(load(z + u, LANES)), LANES)
            for r in range(running):
                for u in range(0, units, LANES):
                    at, c = z + (r * width + u), cell + (r * row + u)
                    forget, g = 1.0 + load(at + units, LANES), load(at + 2 * units, LANES)
                    both = (1.0 + load(at, LANES)) * (1.0 + g)
                    store(c, (load(c, LANES) * both + (1.0 - g) * forget) / (both * forget), LANES)
            for r in range(running):
                target = z + r * width if P < H else hidden + r * row
                for u in range(0, units, LANES):
                    p, o = exp2(load(cell + (r * row + u), LANES) * _TANH), load(z + (r * width + 3 * units + u), LANES)
                    store(target + u, (1.0 - p) / ((1.0 + p) * (1.0 + o)), LANES)
            if P < H:
                dense(after(recurrent), hidden, row, z, width, running, False, scratch)
            for r in range(running):
                example = _example(examples, r)
                t = _length(lengths, example, T) - 1 - step if d else step
                copy(output + ((example * T + t) * D + d) * P, hidden + r * row, P)
            z = z + running * width
        first = end


_INTEGERS = Pointer(INDEX)
_STATES, _SIZES = (FLOATS, FLOATS, INDEX, FLOATS), (INDEX,) * 4
walk = shared(_walk, "walk", types.void(FLOATS, FLOATS, INDEX, _INTEGERS, _INTEGERS, INDEX, *_STATES, *_SIZES, FLOATS))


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
        state = d * B + _example(examples, r)
        copy(hidden + r * row, h_0 + state * P, 0 if absent(h_0) else P)
        copy(cell + r * row, c_0 + state * H, 0 if absent(c_0) else H)
    walk(layers, x, gates_given, lengths, examples, count, hidden, cell, row, output, T, d, D, H, cell + rows * row)
    for r in range(count):
        example = _example(examples, r)
        copy(h_n + (d * B + example) * P, hidden + r * row, P)
        copy(c_n + (d * B + example) * H, cell + r * row, H)
        for t in range(_length(lengths, example, T), T):
            fill(output + ((example * T + t) * D + d) * P, 0.0, P)
