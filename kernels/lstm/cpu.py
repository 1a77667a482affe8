"""The recurrence on a CPU. D is the number of directions.

Rows are sorted by falling length and cut into groups, and a task owns one group in one direction. At step s the forward
direction is at position s and the reverse at length - 1 - s, so the rows still running are always the first few.
"""

import torch
from torch import Tensor

from kernels.cpu import launch
from kernels.cpu.compiler import Kernel, helper
from kernels.cpu.rows import copy, fill, sigmoid, tanh
from kernels.cpu.tiles import PANEL, ROWS, multiply
from kernels.cpu.vectors import LANES, Floats, Integers, load, prefetch, store
from kernels.launch import cdiv
from kernels.linear.cpu import outer_sum, packed

_GROUP = 24  # the most rows that share a pass over the weights
_CACHED_WEIGHTS = 1 << 17  # floats that the second cache holds with ease; for more, fewer passes beat smaller groups


def forward(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool
) -> list[Tensor]:
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    h, c = (gates.new_zeros(D, B, H) if state is None else state.clone() for state in (h_0, c_0))
    output = gates.new_empty(B, T, D * H)
    saved = [torch.empty_like(like) for like in (gates, output, output)] if keep else []
    panels = packed(weight, transposed=True)
    _walk(lstm_forward, lengths, T, weight, gates, panels, h, c, output, *(saved or [h] * 3), keep)
    return [output, h, c, *saved]


def backward(
    d_results: list[Tensor | None], saved: list[Tensor], wanted: list[bool],
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None, keep: bool,
) -> list[Tensor | None]:  # fmt: skip
    active, previous, cells = saved or forward(gates, lengths, weight, h_0, c_0, True)[3:]
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    d_output = torch.zeros_like(cells) if d_results[0] is None else d_results[0]
    d_h, d_c = (gates.new_zeros(D, B, H) if d is None else d.clone() for d in d_results[1:])
    d_gates, d_weight = torch.empty_like(gates), None
    _walk(
        lstm_backward, lengths, T, weight, d_output, packed(weight, transposed=False), d_h, d_c, active, cells, d_gates
    )
    if wanted[2]:
        real = torch.arange(T, device=gates.device) < lengths[:, None]
        d_weight = outer_sum(d_gates, previous, real, D)[0].view(weight.shape)
    return [d_gates, None, d_weight, d_h, d_c]


def _walk(kernel: Kernel, lengths: Tensor, T: int, weight: Tensor, *arguments: Tensor | bool) -> None:
    B, (D, _, H) = len(lengths), weight.shape
    tasks, rows, row = plan(B, D, H)
    launch.run(kernel, tasks, 6 * rows * row, *arguments, *by_length(lengths, T), B, T, D, H, rows, row)


def plan(B: int, D: int, H: int) -> tuple[int, int, int]:
    """The number of tasks, the rows in a group, and the floats that a state takes in scratch."""
    most = _GROUP if 4 * H * H <= _CACHED_WEIGHTS else 4 * _GROUP
    rows = max(1, cdiv(B, max(cdiv(B, most), cdiv(launch.threads(), D))))
    rows = cdiv(rows, ROWS) * ROWS if rows > 2 * ROWS else rows
    row = cdiv(H, LANES) * LANES + LANES  # one vector more, so that rows do not share the cache's sets
    return D * cdiv(B, rows), rows, row


def by_length(lengths: Tensor, T: int) -> tuple[Tensor, Tensor]:
    """The lengths, clamped and longest first, and the row that each came from."""
    clamped = [min(max(length, 0), T) for length in lengths.tolist()]
    order = sorted(range(len(clamped)), key=clamped.__getitem__, reverse=True)
    return torch.asarray([clamped[b] for b in order], device="cpu"), torch.asarray(order, device="cpu")


@helper
def place_of(example: int, length: int, step: int, d: int, T: int, D: int) -> int:
    """The row of a [B, T, D] tensor."""
    return (example * T + (length - 1 - step if d else step)) * D + d


@helper
def zero_padding(tensor: Floats, example: int, length: int, d: int, T: int, D: int, width: int) -> None:
    for t in range(length, T):
        fill(tensor + ((example * T + t) * D + d) * width, 0.0, width)


@Kernel
def lstm_forward(
    task: int, scratch: Floats, gates: Floats, panels: Floats, h_state: Floats, c_state: Floats, output: Floats,
    active: Floats, previous: Floats, cells: Floats, keep: int,
    all_lengths: Integers, order: Integers, B: int, T: int, D: int, H: int, rows: int, row: int,
) -> None:  # fmt: skip
    """A step is one product, then one pass for the gates, the cell and the stores. The states are updated in place.

    h and c stay in scratch. Saved for backward are the activated gates and the h and c that each step started from.
    """
    group, d = divmod(task, D)
    lengths, examples, count = all_lengths + group * rows, order + group * rows, min(rows, B - group * rows)
    hidden, cell, recurrent = scratch, scratch + rows * row, scratch + 2 * rows * row
    weight = panels + d * ((4 * H + PANEL - 1) // PANEL) * H * PANEL, PANEL, H * PANEL
    fill(scratch, 0.0, 6 * rows * row)
    for r in range(count):
        copy(hidden + r * row, h_state + (d * B + examples[r]) * H, H)
        copy(cell + r * row, c_state + (d * B + examples[r]) * H, H)

    running = count
    for step in range(lengths[0]):
        while lengths[running - 1] <= step:
            running -= 1
        multiply((recurrent, 4 * row), (hidden, row, 1), weight, running, 4 * H, H)
        for r in range(running):
            place = place_of(examples[r], lengths[r], step, d, T, D)
            for u in range(0, H, LANES):
                x, z, n = gates + (place * 4 * H + u), recurrent + (r * 4 * row + u), H - u
                for k in range(4):
                    prefetch(x + (k + 4 * D * (1 - 2 * d)) * H)
                i = sigmoid(load(x, n) + load(z, LANES))
                f = sigmoid(load(x + H, n) + load(z + H, LANES))
                g = tanh(load(x + 2 * H, n) + load(z + 2 * H, LANES))
                o = sigmoid(load(x + 3 * H, n) + load(z + 3 * H, LANES))
                c = load(cell + (r * row + u), LANES)
                if keep:
                    for k, gate in enumerate((i, f, g, o)):
                        store(active + ((place * 4 + k) * H + u), gate, n)
                    store(previous + (place * H + u), load(hidden + (r * row + u), LANES), n)
                    store(cells + (place * H + u), c, n)
                store(cell + (r * row + u), f * c + i * g, LANES)
                store(hidden + (r * row + u), o, LANES)
            # A loop of its own halves each chain of dependent instructions, so more of them overlap.
            for u in range(0, H, LANES):
                h = load(hidden + (r * row + u), LANES) * tanh(load(cell + (r * row + u), LANES))
                store(hidden + (r * row + u), h, LANES)
                store(output + (place * H + u), h, H - u)

    for r in range(count):
        copy(h_state + (d * B + examples[r]) * H, hidden + r * row, H)
        copy(c_state + (d * B + examples[r]) * H, cell + r * row, H)
        zero_padding(output, examples[r], lengths[r], d, T, D, H)
        if keep:
            zero_padding(active, examples[r], lengths[r], d, T, D, 4 * H)
            zero_padding(previous, examples[r], lengths[r], d, T, D, H)
            zero_padding(cells, examples[r], lengths[r], d, T, D, H)


@Kernel
def lstm_backward(
    task: int, scratch: Floats, d_output: Floats, panels: Floats, d_h_state: Floats, d_c_state: Floats,
    active: Floats, cells: Floats, d_gates: Floats,
    all_lengths: Integers, order: Integers, B: int, T: int, D: int, H: int, rows: int, row: int,
) -> None:  # fmt: skip
    """The same steps, last first, with the states' gradients in scratch. The weights' is one product afterwards."""
    group, d = divmod(task, D)
    lengths, examples, count = all_lengths + group * rows, order + group * rows, min(rows, B - group * rows)
    d_hidden, d_cell, d_step = scratch, scratch + rows * row, scratch + 2 * rows * row
    weight = panels + d * ((H + PANEL - 1) // PANEL) * 4 * H * PANEL, PANEL, 4 * H * PANEL
    fill(scratch, 0.0, 2 * rows * row)
    for r in range(count):
        copy(d_hidden + r * row, d_h_state + (d * B + examples[r]) * H, H)
        copy(d_cell + r * row, d_c_state + (d * B + examples[r]) * H, H)

    running = 0
    for step in range(lengths[0] - 1, -1, -1):
        while running < count and lengths[running] > step:
            running += 1
        for r in range(running):
            place, ahead = place_of(examples[r], lengths[r], step, d, T, D), D * (2 * d - 1) * H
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
        multiply((d_hidden, row), (d_step, 4 * row, 1), weight, running, H, 4 * H)

    for r in range(count):
        copy(d_h_state + (d * B + examples[r]) * H, d_hidden + r * row, H)
        copy(d_c_state + (d * B + examples[r]) * H, d_cell + r * row, H)
        zero_padding(d_gates, examples[r], lengths[r], d, T, D, 4 * H)
