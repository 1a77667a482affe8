"""The LSTM's forward kernel, for training and for inference, in fp32 or in int8.

D is the number of directions, and P the width of h: the units H, or what a projection makes of them.
"""

from typing import NamedTuple

from fused_kernels.cpu import teams
from fused_kernels.cpu.compiler import Kernel, helper, shared
from fused_kernels.cpu.layout import LANES, LINE, PANEL
from fused_kernels.cpu.rows import copy, fill
from fused_kernels.cpu.vectors import Floats, Integers, absent, as_long_integers, load, prefetch, splat, store
from fused_kernels.lstm.cpu.groups import Group, gather, place_at, running_at, share_of, token_at, zero_padding
from fused_kernels.lstm.cpu.instructions import powers_of_cells, powers_of_gates
from fused_kernels.lstm.cpu.products import (
    IN_PLACE,
    PACK_AND_KEEP,
    PACK_IN_PASSING,
    PACKED,
    Matrix,
    Weights,
    multiply_add,
    pitch_of,
    stage,
)
from fused_kernels.lstm.cpu.sizes import READING_ROWS

_GRANULE = LINE // LANES  # panels. Parts of whole granules share no cache line of the cell
_STEPS_AHEAD = 2  # at which inputs are fetched. The rows of a batch lie apart, so the hardware does not foresee them


class _Tensors(NamedTuple):
    """The caller's, with the states at this layer and direction."""

    x: Floats
    output: Floats
    h_0: Floats
    c_0: Floats
    h_n: Floats
    c_n: Floats
    # What backward needs of each step, unless absent: the activated gates, and the h and c that it started from.
    active: Floats
    previous: Floats
    cells: Floats
    H: int
    P: int


class _Buffers(NamedTuple):
    # The team's, in which each part has its own units.
    gates: Floats  # [panels, tokens, PANEL]: the inputs' share of the next steps' gates
    cell: Floats
    unprojected: Floats  # h before its projection, with the cell's rows
    # The thread's.
    staged: Floats
    z: Floats  # [rows, panels, PANEL]: one step's gates
    powers: Floats  # for the tanh of one step's cells, with no gaps
    bias: Floats
    short_rows: Floats
    # Their strides.
    gates_panel: int
    cell_row: int
    z_row: int


class _Units(NamedTuple):
    """A part's panels, and the units in them."""

    first: int
    end: int
    column: int
    width: int


@shared
def _copy(target: Floats, source: Floats, count: int) -> None:
    """An absent source is zeros."""
    if absent(source):
        fill(target, 0.0, count)
    else:
        copy(target, source, count)


@shared
def _add_into_panels(target: Floats, panel_stride: int, a: Floats, b: Floats, H: int, first: int, end: int) -> None:
    """Panels `first` up to `end` of a + b, which are [4H] or absent."""
    for j in range(first, end):
        for gate in range(4):
            at, n = gate * H + j * LANES, H - j * LANES
            total = splat(0.0) if absent(a) else load(a + at, n)
            if not absent(b):
                total += load(b + at, n)
            store(target + (j * panel_stride + gate * LANES), total, LANES)


@helper
def _moved(array: Floats, floats: int) -> Floats:
    """An absent array stays absent."""
    return array if absent(array) else array + floats


@helper
def _fetch(row: Floats, count: int) -> None:
    for k in range(0, count, LINE):
        prefetch(row + k)


@helper
def _h_before(tensors: _Tensors, group: Group, r: int, step: int) -> Floats:
    """Row r's h before a step. It is absent where it is zeros."""
    if step:
        return tensors.output + place_at(group, r, step - 1) * tensors.P
    return _moved(tensors.h_0, group.examples[r] * tensors.P)


@helper
def _begin(tensors: _Tensors, buffers: _Buffers, group: Group, units: _Units) -> None:
    for r in range(group.rows):
        cell = buffers.cell + (r * buffers.cell_row + units.column)
        store(cell + (units.end - units.first - 1) * LANES, 0.0, LANES)  # the lanes past the last unit
        _copy(cell, _moved(tensors.c_0, group.examples[r] * tensors.H + units.column), units.width)


@helper
def _read_inputs(
    tensors: _Tensors, buffers: _Buffers, group: Group, units: _Units, begin: int, end: int,
    matrix: Matrix, b_ih: Floats, b_hh: Floats, way: int, packed: Floats,
) -> int:  # fmt: skip
    """Set the gates of the steps from `begin` up to `end` to the inputs' share. Returns the number of tokens."""
    gates, H, rounded, tokens = buffers.gates, tensors.H, matrix.rounded, 0
    for step in range(begin, end):
        for r in range(running_at(group, step)):
            if absent(matrix.weights):
                given = tensors.x + place_at(group, r, step) * 4 * H
                _add_into_panels(gates + tokens * PANEL, buffers.gates_panel, given, b_ih, H, units.first, units.end)
            else:
                _fetch(tensors.x + token_at(group, r, step + _STEPS_AHEAD) * matrix.depth, matrix.depth)
                row = tensors.x + token_at(group, r, step) * matrix.depth
                stage(buffers.staged + tokens * pitch_of(matrix.depth, rounded), row, matrix.depth, rounded)
            tokens += 1
    if not absent(matrix.weights):
        _add_into_panels(buffers.bias, PANEL, b_ih, b_hh, H, units.first, units.end)
        multiply_add(
            (gates, PANEL, buffers.gates_panel), (buffers.bias, 0, PANEL), buffers.staged, tokens, matrix,
            units.first, units.end, False, way, packed, buffers.short_rows,
        )  # fmt: skip
    return tokens


@helper
def _recur(
    tensors: _Tensors, buffers: _Buffers, group: Group, units: _Units, begin: int, step: int, running: int,
    matrix: Matrix, way: int, packed: Floats,
) -> None:  # fmt: skip
    """Set z to one step's gates. The inputs were read from step `begin` on."""
    rounded, earlier = matrix.rounded, 0
    for r in range(group.rows):
        earlier += max(0, min(group.lengths[r], step) - begin)
    for r in range(running):
        row = _h_before(tensors, group, r, step)
        stage(buffers.staged + r * pitch_of(matrix.depth, rounded), row, matrix.depth, rounded)
    multiply_add(
        (buffers.z, buffers.z_row, PANEL), (buffers.gates + earlier * PANEL, PANEL, buffers.gates_panel),
        buffers.staged, running, matrix, units.first, units.end, step % 2, way, packed, buffers.short_rows,
    )  # fmt: skip


@helper
def _save(tensors: _Tensors, place: int, z: Floats, cell: Floats, units: _Units) -> None:
    H = tensors.H
    for j in range(units.first, units.end):
        u = j * LANES
        store(tensors.cells + (place * H + u), load(cell + u, LANES), H - u)
        for gate in range(4):
            p = load(z + (j * PANEL + gate * LANES), LANES)
            activated = (1.0 - p) / (1.0 + p) if gate == 2 else 1.0 / (1.0 + p)
            store(tensors.active + ((place * 4 + gate) * H + u), activated, H - u)


@helper
def _activate(tensors: _Tensors, buffers: _Buffers, group: Group, units: _Units, step: int, running: int) -> None:
    """From z to the new c and h. Short loops keep each chain of dependent instructions short, so more of them overlap.

    Each gate first becomes the power p for which sigmoid = 1 / (1 + p), or tanh = (1 - p) / (1 + p).
    """
    (first, end, column, width), H = units, tensors.H
    for r in range(running):
        z, cell, place = buffers.z + r * buffers.z_row, buffers.cell + r * buffers.cell_row, place_at(group, r, step)
        _fetch(tensors.output + (place * tensors.P + column), width)
        for j in range(first, end):
            powers_of_gates(z + j * PANEL)
        if not absent(tensors.active):
            _save(tensors, place, z, cell, units)
            _copy(tensors.previous + (place * H + column), _moved(_h_before(tensors, group, r, step), column), width)
        powers = buffers.powers + (r * (end - first) - first) * LANES
        for j in range(first, end):
            at = z + j * PANEL
            i, f, g = load(at, LANES), load(at + LANES, LANES), load(at + 2 * LANES, LANES)
            c = load(cell + j * LANES, LANES) / (1.0 + f) + (1.0 - g) / ((1.0 + i) * (1.0 + g))
            store(cell + j * LANES, c, LANES)
            store(powers + j * LANES, c, LANES)
    for k in range(0, running * (end - first) * LANES, PANEL):
        powers_of_cells(buffers.powers + k)
    for r in range(running):
        z, powers = buffers.z + r * buffers.z_row, buffers.powers + (r * (end - first) - first) * LANES
        h = (
            buffers.unprojected + r * buffers.cell_row
            if tensors.P < H
            else tensors.output + place_at(group, r, step) * H
        )
        for j in range(first, end):
            p, o = load(powers + j * LANES, LANES), load(z + (j * PANEL + 3 * LANES), LANES)
            store(h + j * LANES, (1.0 - p) / ((1.0 + p) * (1.0 + o)), H - j * LANES)


@helper
def _project(
    tensors: _Tensors, buffers: _Buffers, group: Group, part: int, parts: int, step: int, running: int,
    matrix: Matrix, way: int, packed: Floats,
) -> None:  # fmt: skip
    """One part of a step's h, from all of its units."""
    H, P, rounded, quarter = tensors.H, tensors.P, matrix.rounded, (tensors.P + 3) // 4
    first, end = share_of((quarter + LANES - 1) // LANES, 1, part, parts)
    for r in range(running):
        stage(buffers.staged + r * pitch_of(H, rounded), buffers.unprojected + r * buffers.cell_row, H, rounded)
    fill(buffers.bias, 0.0, PANEL)
    multiply_add(
        (buffers.z, buffers.z_row, PANEL), (buffers.bias, 0, 0), buffers.staged, running, matrix,
        first, end, False, way, packed, buffers.short_rows,
    )  # fmt: skip
    for r in range(running):
        h, z = tensors.output + place_at(group, r, step) * P, buffers.z + r * buffers.z_row
        for j in range(first, end):
            for k in range(4):
                column = k * quarter + j * LANES
                _copy(h + column, z + (j * PANEL + k * LANES), min(LANES, quarter - j * LANES, P - column))


@helper
def _finish(tensors: _Tensors, buffers: _Buffers, group: Group, units: _Units, part: int, parts: int) -> None:
    """Write the last states and the padding. A part has its units of c, and its share of the rows of the rest."""
    H, P = tensors.H, tensors.P
    for r in range(group.rows):
        cell = buffers.cell + (r * buffers.cell_row + units.column)
        _copy(tensors.c_n + (group.examples[r] * H + units.column), cell, units.width)
    for r in range(part, group.rows, parts):
        _copy(tensors.h_n + group.examples[r] * P, _h_before(tensors, group, r, group.lengths[r]), P)
        for array, width in ((tensors.output, P), (tensors.active, 4 * H), (tensors.previous, H), (tensors.cells, H)):
            if not absent(array):
                zero_padding(group, r, array, width)


@Kernel
def lstm_forward(
    task: int, scratch: Floats, common: Floats, boards: Integers,
    x: Floats, output: Floats, h_0: Floats, c_0: Floats, h_n: Floats, c_n: Floats, lengths: Integers, order: Integers,
    w_ih: Weights, w_hh: Weights, b_ih: Floats, b_hh: Floats, s_ih: Floats, s_hh: Floats, w_hr: Weights, s_hr: Floats,
    w_ih_reverse: Weights, w_hh_reverse: Weights, b_ih_reverse: Floats, b_hh_reverse: Floats,
    s_ih_reverse: Floats, s_hh_reverse: Floats, w_hr_reverse: Weights, s_hr_reverse: Floats,
    active: Floats, previous: Floats, cells: Floats, first_state: int, time_major: int,
    B: int, T: int, D: int, inputs: int, H: int, P: int, rows: int, parts: int, span: int,
    rounded: int, rounded_inputs: int, in_place: int, in_passing: int,
    team_floats: int, gates_panel: int, cell_row: int, z_row: int,
    at_gates: int, at_cell: int, at_unprojected: int, at_incoming: int, at_recurrent: int, at_projection: int,
    at_staged: int, at_z: int, at_powers: int, at_bias: int, at_short_rows: int, at_panel: int,
) -> None:  # fmt: skip
    """A team owns one group of rows in one direction, and a piece is one step of a run of its units.

    Every `span` steps, a piece first multiplies the next inputs by its units' weights, as one large product. With no
    `w_ih`, x is already the gates. Those gates, the cell and the packed weights belong to the part. They lie
    in `common`, where another thread can take the part over, or in scratch if the team is one task. The only data that
    crosses between parts is h, which is read from the output of the phase before and never overwritten. `teams.py` says
    why that is safe. A projection of h is a second phase of each step. A last phase writes the states and the padding.

    The `s_` arrays are the scales of quantized weights. States are [layers * D, B, width], and this layer's begin at
    `first_state`. The `at_` numbers are places in the team's memory, then in scratch, as `plans.py` lays them out.
    """
    team, seat = divmod(task, parts)
    number, d = divmod(team, D)
    if d:
        w_ih, w_hh, b_ih, b_hh = w_ih_reverse, w_hh_reverse, b_ih_reverse, b_hh_reverse
        s_ih, s_hh, w_hr, s_hr = s_ih_reverse, s_hh_reverse, w_hr_reverse, s_hr_reverse
    at_h, at_c = (first_state + d) * B * P, (first_state + d) * B * H
    tensors = _Tensors(
        x, output, _moved(h_0, at_h), _moved(c_0, at_c), h_n + at_h, c_n + at_c, active, previous, cells, H, P
    )
    memory = scratch if parts == 1 else common + team * team_floats
    buffers = _Buffers(
        memory + at_gates, memory + at_cell, memory + at_unprojected,
        scratch + at_staged, scratch + at_z, scratch + at_powers, scratch + at_bias, scratch + at_short_rows,
        gates_panel, cell_row, z_row,
    )  # fmt: skip
    member, count = as_long_integers(scratch), min(rows, B - number * rows)
    group = gather(member + teams.MEMBER, lengths, order, number * rows, count, d, D, B, T, time_major)
    longest, projects = group.lengths[0], P < H
    phases, work = (2 * longest if projects else longest) + 1, 0

    teams.join(member)
    while True:
        piece = teams.next_piece(member, boards, team, parts, seat, phases, work)
        if piece < 0:
            return
        phase, part = divmod(piece, parts)
        first, end = share_of((H + LANES - 1) // LANES, _GRANULE, part, parts)
        units = _Units(first, end, first * LANES, min(H, end * LANES) - first * LANES)
        step = phase // 2 if projects else phase
        running, way = running_at(group, step), IN_PLACE if in_place else PACKED if step else PACK_AND_KEEP
        work = (running + READING_ROWS) * 4 * units.width * P

        if phase == 0:
            _begin(tensors, buffers, group, units)
        if step == longest:
            _finish(tensors, buffers, group, units, part, parts)
        elif projects and phase % 2:
            matrix = Matrix(w_hr, s_hr, P, H, rounded)
            _project(tensors, buffers, group, part, parts, step, running, matrix, way, memory + at_projection)
        else:
            begin = step - step % span
            if step == begin:
                matrix = Matrix(w_ih, s_ih, 4 * H, inputs, rounded_inputs)
                tokens = _read_inputs(
                    tensors, buffers, group, units, begin, min(begin + span, longest), matrix,
                    b_ih, b_hh, PACK_IN_PASSING if in_passing else way,
                    scratch + at_panel if in_passing else memory + at_incoming,
                )  # fmt: skip
                work += tokens * 4 * units.width * inputs
            matrix = Matrix(w_hh, s_hh, 4 * H, P, rounded)
            _recur(tensors, buffers, group, units, begin, step, running, matrix, way, memory + at_recurrent)
            _activate(tensors, buffers, group, units, step, running)
