"""A whole layer in one launch, for when no gradient is wanted. Tasks are as in `cpu.py`, and I is the input's width.

The gates are four times the size of the output. Here they never leave the cache, and the parameters are read where
they lie, with no joined copy.
"""

from collections.abc import Sequence

from torch import Tensor

from kernels.cpu import launch
from kernels.cpu.compiler import Kernel, helper
from kernels.cpu.rows import copy, fill, sigmoid, tanh
from kernels.cpu.tiles import PANEL, multiply_add
from kernels.cpu.vectors import LANES, Floats, Integers, absent, load, store
from kernels.launch import cdiv
from kernels.linear.cpu import pack
from kernels.lstm.cpu import by_length, place_of, plan, zero_padding

_BLOCK = 96  # the fewest rows, of several steps, that share a pass over the input's weights


def read(
    x: Tensor, lengths: Tensor, state: tuple[Tensor, Tensor] | None, directions: Sequence[Sequence[Tensor | None]]
) -> tuple[Tensor, tuple[Tensor, Tensor]]:
    """A direction is its input and recurrent weights, and their two biases or None."""
    both = [part if part is None else part.contiguous() for d in (0, -1) for part in directions[d]]
    assert both[1] is not None
    (B, T, inputs), D, H = x.shape, len(directions), both[1].shape[1]
    h_0, c_0 = (part.contiguous() for part in state) if state else (None, None)
    output, h_n, c_n = x.new_empty(B, T, D * H), x.new_empty(D, B, H), x.new_empty(D, B, H)
    tasks, rows, row = plan(B, D, H)
    block = max(_BLOCK, rows)
    scratch = (2 * rows + 4 * block + 4) * row + cdiv(4 * H, PANEL) * PANEL * (inputs + H) + block * inputs
    launch.run(
        lstm_layer, tasks, scratch, x.contiguous(), *both, h_0, c_0, output, h_n, c_n,
        *by_length(lengths, T), B, T, D, H, inputs, rows, row, block,
    )  # fmt: skip
    return output, (h_n, c_n)


@helper
def _advance(gates: Floats, hidden: Floats, cell: Floats, output: Floats, H: int) -> None:
    """One row's step. The second loop halves each chain of dependent instructions, so more of them overlap."""
    for u in range(0, H, LANES):
        z, n = gates + u, H - u
        i, f, g = sigmoid(load(z, n)), sigmoid(load(z + H, n)), tanh(load(z + 2 * H, n))
        store(cell + u, f * load(cell + u, LANES) + i * g, LANES)
    for u in range(0, H, LANES):
        h = sigmoid(load(gates + (3 * H + u), H - u)) * tanh(load(cell + u, LANES))
        store(hidden + u, h, LANES)
        store(output + u, h, H - u)


@Kernel
def lstm_layer(
    task: int, scratch: Floats, x: Floats,
    w_ih: Floats, w_hh: Floats, b_ih: Floats, b_hh: Floats,
    w_ih_reverse: Floats, w_hh_reverse: Floats, b_ih_reverse: Floats, b_hh_reverse: Floats,
    h_0: Floats, c_0: Floats, output: Floats, h_n: Floats, c_n: Floats, all_lengths: Integers, order: Integers,
    B: int, T: int, D: int, H: int, inputs: int, rows: int, row: int, block: int,
) -> None:  # fmt: skip
    """A task packs its direction's weights. Then it projects as many steps as fit in a block, and takes those steps."""
    group, d = divmod(task, D)
    lengths, examples, count = all_lengths + group * rows, order + group * rows, min(rows, B - group * rows)
    if d:
        w_ih, w_hh, b_ih, b_hh = w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse
    columns = (4 * H + PANEL - 1) // PANEL * PANEL
    hidden, cell, bias = scratch, scratch + rows * row, scratch + 2 * rows * row
    gates = bias + 4 * row
    projection = gates + 4 * block * row
    recurrent, gathered = projection + columns * inputs, projection + columns * (inputs + H)

    for j in range(0, 4 * H, PANEL):
        pack(projection + j * inputs, w_ih, j, inputs, 4 * H, True)
        pack(recurrent + j * H, w_hh, j, H, 4 * H, True)
    fill(scratch, 0.0, (2 * rows + 4) * row)
    for j in range(0, 0 if absent(b_ih) else 4 * H, LANES):
        store(bias + j, load(b_ih + j, 4 * H - j) + load(b_hh + j, 4 * H - j), LANES)
    for r in range(0 if absent(h_0) else count):
        copy(hidden + r * row, h_0 + (d * B + examples[r]) * H, H)
        copy(cell + r * row, c_0 + (d * B + examples[r]) * H, H)

    first, running = 0, count
    while first < lengths[0]:
        end, filled = first, 0
        while end < lengths[0] and filled + running <= block:
            for r in range(running):
                if lengths[r] > end:
                    position = place_of(examples[r], lengths[r], end, d, T, D) // D
                    copy(gathered + filled * inputs, x + position * inputs, inputs)
                    filled += 1
            end += 1
        weight = projection, PANEL, inputs * PANEL
        multiply_add((gates, 4 * row), (bias, 0), (gathered, inputs, 1), weight, filled, 4 * H, inputs)
        z = gates
        for step in range(first, end):
            while lengths[running - 1] <= step:
                running -= 1
            multiply_add((z, 4 * row), (z, 4 * row), (hidden, row, 1), (recurrent, PANEL, H * PANEL), running, 4 * H, H)
            for r in range(running):
                place = place_of(examples[r], lengths[r], step, d, T, D)
                _advance(z, hidden + r * row, cell + r * row, output + place * H, H)
                z = z + 4 * row
        first = end

    for r in range(count):
        copy(h_n + (d * B + examples[r]) * H, hidden + r * row, H)
        copy(c_n + (d * B + examples[r]) * H, cell + r * row, H)
        zero_padding(output, examples[r], lengths[r], d, T, D, H)
