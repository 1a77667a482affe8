"""The LSTM's two CPU kernels. D is the number of directions.

Rows are sorted by falling length and cut into groups, and a task owns one group in one direction. At step s the forward
direction is at position s and the reverse at length - 1 - s, so the rows still running are always the first few.
"""

from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import copy, fill, sigmoid, tanh
from fused_kernels.cpu.tiles import PANEL, multiply, multiply_add
from fused_kernels.cpu.vectors import LANES, Floats, Integers, absent, load, prefetch, store
from fused_kernels.linear.cpu import pack


@helper
def _place(example: int, length: int, step: int, d: int, T: int, D: int) -> int:
    """The row of a [B, T, D] tensor."""
    return (example * T + (length - 1 - step if d else step)) * D + d


@helper
def _zero_padding(tensor: Floats, example: int, length: int, d: int, T: int, D: int, width: int) -> None:
    for t in range(length, T):
        fill(tensor + ((example * T + t) * D + d) * width, 0.0, width)


@helper
def _gather_states(
    target: Floats, states: Floats, examples: Integers, count: int, first: int, H: int, row: int
) -> None:
    fill(target, 0.0, count * row)
    for r in range(0 if absent(states) else count):
        copy(target + r * row, states + (first + examples[r]) * H, H)


@Kernel
def lstm_forward(
    task: int, scratch: Floats, x: Floats, h_0: Floats, c_0: Floats,
    w_ih: Floats, w_hh: Floats, b_ih: Floats, b_hh: Floats,
    w_ih_reverse: Floats, w_hh_reverse: Floats, b_ih_reverse: Floats, b_hh_reverse: Floats,
    output: Floats, h_n: Floats, c_n: Floats, active: Floats, previous: Floats, cells: Floats, inputs: int, block: int,
    all_lengths: Integers, order: Integers, B: int, T: int, D: int, H: int, rows: int, row: int,
) -> None:  # fmt: skip
    """A task projects as many steps as fit in a block of rows, and takes them. With no `w_ih`, x is already the gates.

    The packed weights, the block, h and c stay in scratch. Saved for backward, if `active` is given, are the activated
    gates and the h and c that each step started from.
    """
    group, d = divmod(task, D)
    lengths, examples, count = all_lengths + group * rows, order + group * rows, min(rows, B - group * rows)
    if d:
        w_ih, w_hh, b_ih, b_hh = w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse
    columns, keep = (4 * H + PANEL - 1) // PANEL * PANEL, not absent(active)
    hidden, cell, bias = scratch, scratch + rows * row, scratch + 2 * rows * row
    gates, recurrent = bias + 4 * row, bias + 4 * (block + 1) * row
    projection, gathered = recurrent + columns * H, recurrent + columns * (H + inputs)

    for j in range(0, 4 * H, PANEL):
        pack(recurrent + j * H, w_hh, j, H, 4 * H, True)
        pack(projection + j * inputs, w_ih, j, inputs, 4 * H, True)
    fill(bias, 0.0, 4 * H)
    for j in range(0, 0 if absent(b_ih) else 4 * H, LANES):
        store(bias + j, load(b_ih + j, 4 * H - j) + load(b_hh + j, 4 * H - j), LANES)
    _gather_states(hidden, h_0, examples, count, d * B, H, row)
    _gather_states(cell, c_0, examples, count, d * B, H, row)

    first, running = 0, count
    while first < lengths[0]:
        end, filled = first, 0
        while end < lengths[0] and filled + running <= block:
            for r in range(running):
                if lengths[r] > end:
                    place = _place(examples[r], lengths[r], end, d, T, D)
                    if absent(w_ih):
                        copy(gates + filled * 4 * row, x + place * 4 * H, 4 * H)
                    else:
                        copy(gathered + filled * inputs, x + place // D * inputs, inputs)
                    filled += 1
            end += 1
        if not absent(w_ih):
            weight = projection, PANEL, inputs * PANEL
            multiply_add((gates, 4 * row), (bias, 0), (gathered, inputs, 1), weight, filled, 4 * H, inputs)

        z = gates
        for step in range(first, end):
            while lengths[running - 1] <= step:
                running -= 1
            multiply_add((z, 4 * row), (z, 4 * row), (hidden, row, 1), (recurrent, PANEL, H * PANEL), running, 4 * H, H)
            for r in range(running):
                place = _place(examples[r], lengths[r], step, d, T, D)
                for u in range(0, H, LANES):
                    n, c = H - u, load(cell + (r * row + u), LANES)
                    i, f = sigmoid(load(z + u, n)), sigmoid(load(z + (H + u), n))
                    g = tanh(load(z + (2 * H + u), n))
                    store(cell + (r * row + u), f * c + i * g, LANES)
                    if keep:
                        for k, gate in enumerate((i, f, g)):
                            store(active + ((place * 4 + k) * H + u), gate, n)
                        store(cells + (place * H + u), c, n)
                # A loop of its own halves each chain of dependent instructions, so more of them overlap.
                for u in range(0, H, LANES):
                    o = sigmoid(load(z + (3 * H + u), H - u))
                    if keep:
                        store(active + ((place * 4 + 3) * H + u), o, H - u)
                        store(previous + (place * H + u), load(hidden + (r * row + u), LANES), H - u)
                    h = o * tanh(load(cell + (r * row + u), LANES))
                    store(hidden + (r * row + u), h, LANES)
                    store(output + (place * H + u), h, H - u)
                z = z + 4 * row
        first = end

    for r in range(count):
        copy(h_n + (d * B + examples[r]) * H, hidden + r * row, H)
        copy(c_n + (d * B + examples[r]) * H, cell + r * row, H)
        _zero_padding(output, examples[r], lengths[r], d, T, D, H)
        if keep:
            _zero_padding(active, examples[r], lengths[r], d, T, D, 4 * H)
            _zero_padding(previous, examples[r], lengths[r], d, T, D, H)
            _zero_padding(cells, examples[r], lengths[r], d, T, D, H)


@Kernel
def lstm_backward(
    task: int, scratch: Floats, w_hh: Floats, w_hh_reverse: Floats, active: Floats, cells: Floats,
    d_output: Floats, d_h_n: Floats, d_c_n: Floats, d_gates: Floats, d_h_0: Floats, d_c_0: Floats,
    all_lengths: Integers, order: Integers, B: int, T: int, D: int, H: int, rows: int, row: int,
) -> None:  # fmt: skip
    """The same steps, last first, with the states' gradients in scratch. The weights' is one product afterwards."""
    group, d = divmod(task, D)
    lengths, examples, count = all_lengths + group * rows, order + group * rows, min(rows, B - group * rows)
    d_hidden, d_cell, d_step = scratch, scratch + rows * row, scratch + 2 * rows * row
    recurrent = scratch + 6 * rows * row
    for j in range(0, H, PANEL):
        pack(recurrent + j * 4 * H, w_hh_reverse if d else w_hh, j, 4 * H, H, False)
    _gather_states(d_hidden, d_h_n, examples, count, d * B, H, row)
    _gather_states(d_cell, d_c_n, examples, count, d * B, H, row)

    running = 0
    for step in range(lengths[0] - 1, -1, -1):
        while running < count and lengths[running] > step:
            running += 1
        for r in range(running):
            place, ahead = _place(examples[r], lengths[r], step, d, T, D), D * (2 * d - 1) * H
            for u in range(0, H, LANES):
                a, at, n = active + (place * 4 * H + u), place * H + u, H - u
                for k in range(4):
                    prefetch(a + (4 * ahead + k * H))
                prefetch(cells + (at + ahead))
                prefetch(d_output + (at + ahead))
                i, f, g, o = load(a, n), load(a + H, n), load(a + 2 * H, n), load(a + 3 * H, n)
                c_before = load(cells + at, n)
                tanh_c = tanh(f * c_before + i * g)
                d_h = load(d_hidden + (r * row + u), LANES) + load(d_output + at, n)
                d_c = load(d_cell + (r * row + u), LANES) + d_h * o * (1.0 - tanh_c * tanh_c)
                store(d_cell + (r * row + u), d_c * f, LANES)
                d_i, d_f = d_c * g * i * (1.0 - i), d_c * c_before * f * (1.0 - f)
                d_g, d_o = d_c * i * (1.0 - g * g), d_h * tanh_c * o * (1.0 - o)
                for k, d_gate in enumerate((d_i, d_f, d_g, d_o)):
                    store(d_step + (r * 4 * row + k * H + u), d_gate, n)
                    store(d_gates + ((place * 4 + k) * H + u), d_gate, n)
        multiply((d_hidden, row), (d_step, 4 * row, 1), (recurrent, PANEL, 4 * H * PANEL), running, H, 4 * H)

    for r in range(count):
        copy(d_h_0 + (d * B + examples[r]) * H, d_hidden + r * row, H)
        copy(d_c_0 + (d * B + examples[r]) * H, d_cell + r * row, H)
        _zero_padding(d_gates, examples[r], lengths[r], d, T, D, 4 * H)
