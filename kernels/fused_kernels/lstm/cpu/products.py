"""Products with an LSTM's weights, in fp32 or in int8. They read the module's own tensors, and keep nothing of them.

A matrix of weights is [outputs, depth], as `nn.LSTM` stores it. Its rows are taken as four quarters, and a *panel* is
LANES rows from each. So a panel of an LSTM's gates is i, f, g and o of LANES units, and any run of panels can take a
step by itself. Lanes past a quarter's end hold the sums of other rows, which nobody reads.

Inputs are *staged*: copied, or rounded to int8, into rows that lie `pitch_of` floats apart.
Sums are (first float, row stride, panel stride). An addend with a row stride of 0 is a bias.

For a few rows, the weights are multiplied where they lie. For more, a panel is first *packed*: transposed, so that the
product needs no sums across a vector. In int8 both ways give the same bits. In fp32 they add in different orders, and
each order is decided by the depth alone.
"""

from typing import Annotated, Any, NamedTuple

from fused_kernels.cpu.compiler import helper, shared
from fused_kernels.cpu.integers import round_row
from fused_kernels.cpu.layout import LANES, PANEL
from fused_kernels.cpu.vectors import Bytes, Floats, absent, load, store
from fused_kernels.lstm.cpu import instructions, sizes
from fused_kernels.lstm.cpu.instructions import (
    FLOAT_ROWS,
    FLOAT_STRIDE,
    QUAD_BYTES,
    ROUNDED_ROWS,
    ROUNDED_STRIDE,
    TWO_PANELS,
    as_bytes,
)
from fused_kernels.lstm.cpu.sizes import PANEL_HEADER

Weights = Annotated[Any, "any"]  # fp32 or int8
Sums = tuple[Floats, int, int]

# How a product gets its weights: where they lie; packing each panel in turn into the room for one; packing each into
# its own room, and keeping it; or from there.
IN_PLACE, PACK_IN_PASSING, PACK_AND_KEEP, PACKED = range(4)

_CHUNK = 128  # words of an fp32 panel, at most 32 KB, which stay in the first cache while every row passes
_OVERFLOWS = -PANEL_HEADER  # where a packed panel says that it must be multiplied in place, from its first word

words_of, pitch_of = helper(sizes.words_of), helper(sizes.pitch_of)


class Matrix(NamedTuple):
    weights: Bytes
    scales: Floats  # one for each output. In fp32 they may be absent, and must be for a product in place
    outputs: int
    depth: int
    rounded: int


@helper
def panel_floats(matrix: Matrix) -> int:
    return PANEL_HEADER + words_of(matrix.depth, matrix.rounded) * PANEL


@helper
def first_row(outputs: int, panel: int, quarter: int) -> int:
    """The row of weights that gives lane 0 of one vector of a panel."""
    return min(quarter * ((outputs + 3) // 4) + panel * LANES, outputs - 1)


@shared
def stage(target: Floats, source: Floats, depth: int, rounded: int) -> None:
    """One row of inputs. An absent source is zeros."""
    pitch = pitch_of(depth, rounded)
    if absent(source):
        for k in range(0, pitch, LANES):
            store(target + k, 0.0, LANES)
    elif rounded:
        target[pitch - 1] = round_row(target, source, depth)
    else:
        for k in range(0, depth, LANES):
            store(target + k, load(source + k, depth - k), LANES)


@shared
def _pack(words: Floats, weights: Bytes, scales: Floats, outputs: int, depth: int, rounded: int, panel: int) -> None:
    row_bytes, count = depth if rounded else 4 * depth, words_of(depth, rounded)
    words[_OVERFLOWS] = 0.0
    for quarter in range(4):
        row, target = first_row(outputs, panel, quarter), words + quarter * LANES
        source, last = weights + row * row_bytes, outputs - 1 - row
        instructions.transpose_quads(target, source, row_bytes, last, row_bytes // QUAD_BYTES)
        # The rest of each row is less than a quad. It is copied by bytes, over zeros that fill its last pair of words.
        done = row_bytes // QUAD_BYTES * QUAD_BYTES
        for k in range(done // 4, count):
            store(target + k * PANEL, 0.0, LANES)
        for byte in range(done, row_bytes):
            column = as_bytes(target + byte // 4 * PANEL) + byte % 4
            for lane in range(LANES):
                column[4 * lane] = source[min(lane, last) * row_bytes + byte]
        if rounded:
            store(target + -2 * PANEL, load(scales + row, outputs - row), LANES)
            if instructions.start_sums(target, count // 2):
                words[_OVERFLOWS] = 1.0
        elif not absent(scales):
            scale = load(scales + row, outputs - row)
            for k in range(depth):
                store(target + k * PANEL, load(target + k * PANEL, LANES) * scale, LANES)


@shared
def _multiply_in_place(
    sums: Floats, sums_row: int, addend: Floats, addend_row: int, inputs: Floats, rows: int,
    weights: Bytes, scales: Floats, outputs: int, depth: int, rounded: int, panel: int, short_rows: Floats,
) -> None:  # fmt: skip
    """One panel. Rows of weights that are shorter than a stride are first copied to `short_rows`, and filled up."""
    size, stride, pitch = 1 if rounded else 4, ROUNDED_STRIDE if rounded else FLOAT_STRIDE, pitch_of(depth, rounded)
    for quarter in range(4):
        row = first_row(outputs, panel, quarter)
        source, last = weights + row * depth * size, outputs - 1 - row
        if depth < stride:
            for lane in range(LANES):
                store(short_rows + lane * LANES, 0.0, LANES)
            for lane in range(min(LANES, last + 1)):
                for byte in range(depth * size):
                    as_bytes(short_rows)[lane * stride * size + byte] = source[lane * depth * size + byte]
            source = as_bytes(short_rows)
        for i in range(rows):
            x, so_far = inputs + i * pitch, load(addend + (i * addend_row + quarter * LANES), LANES)
            if rounded:
                scale = x[pitch - 1] * load(scales + row, outputs - row)
                total = instructions.rounded_dots(x, source, max(depth, stride), last) * scale + so_far
            else:
                total = instructions.float_dots(x, source, max(depth, stride), last) + so_far
            store(sums + (i * sums_row + quarter * LANES), total, LANES)


@shared
def _multiply_packed(
    sums: Floats, sums_row: int, sums_panel: int, addend: Floats, addend_row: int, addend_panel: int,
    inputs: Floats, rows: int, words: Floats, to_next: int, two: int, depth: int, rounded: int,
) -> None:  # fmt: skip
    """One panel, or for one row `two`. The next panel lies `to_next` floats on, and is fetched meanwhile.

    The first tile over a chunk of weights would otherwise wait for memory, and the others leave it idle.
    """
    count, pitch = words_of(depth, rounded), pitch_of(depth, rounded)
    most, chunk = (ROUNDED_ROWS, count) if rounded else (FLOAT_ROWS, _CHUNK)
    for k in range(0, count, chunk):
        pairs, own = min(chunk, count - k) // 2, words + k * PANEL
        ahead = own + chunk * PANEL if k + chunk < count else words + to_next
        i = tiles = 0
        while i < rows:
            # Two middling tiles keep the multipliers busier than a full one and a sliver.
            left = rows - i
            height = min(left, most) if left <= most or left >= 2 * most else (left + 1) // 2
            # Each of the first two tiles fetches one half.
            fetched, pace = (ahead + tiles * pairs * PANEL, PANEL) if tiles < 2 else (own, 0)
            operands = (
                TWO_PANELS if two else height, sums + i * sums_row, sums_row, sums_panel,
                addend + i * addend_row, addend_row, addend_panel, inputs + (i * pitch + k), pitch,
                own, to_next, pairs, fetched, pace,
            )  # fmt: skip
            if rounded:
                instructions.rounded_tile(*operands)
            else:
                instructions.float_tile(*operands)
            i += height
            tiles += 1
        addend, addend_row, addend_panel = sums, sums_row, sums_panel


@shared
def _multiply(
    sums: Floats, sums_row: int, sums_panel: int, addend: Floats, addend_row: int, addend_panel: int,
    inputs: Floats, rows: int, weights: Bytes, scales: Floats, outputs: int, depth: int, rounded: int,
    first: int, end: int, backwards: int, way: int, packed: Floats, short_rows: Floats,
) -> None:  # fmt: skip
    step = -1 if backwards else 1
    room = 0 if way == PACK_IN_PASSING else panel_floats(Matrix(weights, scales, outputs, depth, rounded))
    j, left = end - 1 if backwards else first, end - first
    while left > 0:
        target, so_far, words = sums + j * sums_panel, addend + j * addend_panel, packed + (j * room + PANEL_HEADER)
        if way in (PACK_IN_PASSING, PACK_AND_KEEP):
            _pack(words, weights, scales, outputs, depth, rounded, j)
        # One row makes too few sums in one panel to hide an addition's latency.
        two = False
        if way == IN_PLACE or words[_OVERFLOWS]:
            _multiply_in_place(
                target, sums_row, so_far, addend_row, inputs, rows,
                weights, scales, outputs, depth, rounded, j, short_rows,
            )  # fmt: skip
        else:
            two = way == PACKED and rows == 1 and left > 1 and not words[step * room + _OVERFLOWS]
            _multiply_packed(
                target, sums_row, step * sums_panel, so_far, addend_row, step * addend_panel,
                inputs, rows, words, step * room, two, depth, rounded,
            )  # fmt: skip
        taken = 2 if two else 1
        j, left = j + step * taken, left - taken


@helper
def multiply_add(
    sums: Sums, addend: Sums, inputs: Floats, rows: int, matrix: Matrix, first: int, end: int, backwards: int,
    way: int, packed: Floats, short_rows: Floats,
) -> None:  # fmt: skip
    """sums = addend + inputs @ matrix.T, in the panels from `first` up to `end`.

    `backwards` changes no result. Going back over weights that overfill a cache finds their end still in it.
    """
    _multiply(
        sums[0], sums[1], sums[2], addend[0], addend[1], addend[2], inputs, rows,
        matrix.weights, matrix.scales, matrix.outputs, matrix.depth, matrix.rounded,
        first, end, backwards, way, packed, short_rows,
    )  # fmt: skip
