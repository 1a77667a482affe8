"""The LSTM's backward kernel. D is the number of directions."""

from fused_kernels.cpu import teams
from fused_kernels.cpu.compiler import Kernel
from fused_kernels.cpu.layout import LANES, PANEL
from fused_kernels.cpu.rows import copy, fill, tanh
from fused_kernels.cpu.tiles import multiply
from fused_kernels.cpu.vectors import Floats, Integers, absent, as_long_integers, load, prefetch, store
from fused_kernels.linear.cpu import pack
from fused_kernels.lstm.cpu.groups import gather, place_at, running_at, share_of, zero_padding
from fused_kernels.lstm.cpu.sizes import READING_ROWS


@Kernel
def lstm_backward(
    task: int, scratch: Floats, common: Floats, boards: Integers,
    w_hh: Floats, w_hh_reverse: Floats, active: Floats, cells: Floats,
    d_output: Floats, d_h_n: Floats, d_c_n: Floats, d_gates: Floats, d_h_0: Floats, d_c_0: Floats,
    lengths: Integers, order: Integers,
    B: int, T: int, D: int, H: int, rows: int, parts: int, team_floats: int, row: int,
    at_hidden: int, at_cell: int, at_steps: int, at_recurrent: int,
) -> None:  # fmt: skip
    """The forward kernel's steps, last first. The weights' gradient is one product afterwards.

    A team owns one group of rows in one direction, and a piece is one step of a run of its units. It multiplies the
    gates' gradients of the phase before by its columns of the weights, and then writes its own gates' gradients. Those
    are all that crosses between parts. Phases write them to two buffers in turn, so a buffer is overwritten only after
    the phase that read it has ended, and `teams.py` says why that is safe. A last phase writes the states' gradients.
    """
    team, seat = divmod(task, parts)
    number, d = divmod(team, D)
    member, count = as_long_integers(scratch), min(rows, B - number * rows)
    group = gather(member + teams.MEMBER, lengths, order, number * rows, count, d, D, B, T, False)
    memory = scratch if parts == 1 else common + team * team_floats
    d_hidden, d_cell, d_steps = memory + at_hidden, memory + at_cell, memory + at_steps

    teams.join(member)
    longest, work = group.lengths[0], 0
    while True:
        piece = teams.next_piece(member, boards, team, parts, seat, longest + 1, work)
        if piece < 0:
            return
        phase, part = divmod(piece, parts)
        step, (first, end) = longest - 1 - phase, share_of(H, PANEL, part, parts)
        running, recurrent = running_at(group, step), memory + (at_recurrent + first * 4 * H)
        work = (running + READING_ROWS) * 4 * H * (end - first)

        if phase == 0:
            for j in range(first, end, PANEL):
                pack(recurrent + (j - first) * 4 * H, w_hh_reverse if d else w_hh, j, 4 * H, H, False)
            for r in range(count):
                state = (d * B + group.examples[r]) * H + first
                for target, source in ((d_hidden, d_h_n), (d_cell, d_c_n)):
                    fill(target + (r * row + first), 0.0, (end - first + LANES - 1) // LANES * LANES)
                    copy(target + (r * row + first), source + state, 0 if absent(source) else end - first)
        else:
            d_later = d_steps + (1 - phase % 2) * rows * 4 * row, 4 * row, 1
            weights = recurrent, PANEL, 4 * H * PANEL
            multiply((d_hidden + first, row), d_later, weights, running_at(group, step + 1), end - first, 4 * H)

        if step < 0:
            for r in range(count):
                state = (d * B + group.examples[r]) * H + first
                copy(d_h_0 + state, d_hidden + (r * row + first), end - first)
                copy(d_c_0 + state, d_cell + (r * row + first), end - first)
                if r % parts == part:
                    zero_padding(group, r, d_gates, 4 * H)
            continue

        d_step, ahead = d_steps + phase % 2 * rows * 4 * row, D * (2 * d - 1) * H
        for r in range(running):
            place = place_at(group, r, step)
            for u in range(first, end, LANES):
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
