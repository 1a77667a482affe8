"""Coattention's two softmaxes and its summary, for one example. `coattention/cpu.py` describes their layout."""

from math import inf

from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import Matrix, copy, exp, fill, run_end, transpose
from fused_kernels.cpu.tiles import PANEL, Stretch, multiply_fetching
from fused_kernels.cpu.vectors import LANES, Flags, Floats, first_lanes, largest, load, splat, store, total, where

# Context rows that are taken at once. At SQuAD's lengths 24 is as fast, and at 600 x 60 it is slower.
BLOCK = 48


@helper
def real_rows(context_mask: Flags, question_mask: Flags, b: int, M: int, N: int) -> tuple[Flags, int, int]:
    """Example b's context mask, one past its last real row (m), and its number of real question rows (n).

    If either text has nothing real, m and n are both 0.
    """
    real, m, n = context_mask + b * M, M, 0
    while m and not real[m - 1]:
        m -= 1
    for j in range(N):
        n += question_mask[b * N + j] != 0
    return real, m if n else 0, n if m else 0


@helper
def next_block(real: Flags, begin: int, m: int) -> tuple[int, int]:
    """The first run of real rows from `begin` on, cut to BLOCK rows. It is (m, m) if there is none."""
    while begin < m and not real[begin]:
        begin += 1
    return begin, run_end(real, begin, min(begin + BLOCK, m)) if begin < m else m


@helper
def block_at(rows: Matrix, begin: int, m: int) -> Stretch:
    """The floats of the block that starts at row `begin`, to be fetched ahead."""
    return rows[0] + begin * rows[1], min(BLOCK, m - begin) * rows[1]


@helper
def each_row_times(
    c: Matrix, add: int, a: Matrix, b: Matrix, begin: int, end: int, columns: int, depth: int, ahead: Stretch
) -> None:
    """c = a @ b, or with `add` c += a @ b, on a block of the rows of c and a."""
    target, left = (c[0] + begin * c[1], c[1]), (a[0] + begin * a[1], a[1], 1)
    multiply_fetching(target, add, left, (b[0], b[1], PANEL), end - begin, columns, depth, ahead)


@helper
def add_over_rows(c: Matrix, a: Matrix, b: Matrix, begin: int, end: int, n: int, columns: int, ahead: Stretch) -> None:
    """c += a.T @ b, summed over a block of the rows of a and b."""
    left, right = (a[0] + begin * a[1], 1, a[1]), (b[0] + begin * b[1], b[1], PANEL)
    multiply_fetching(c, True, left, right, n, columns, end - begin, ahead)


@helper
def as_columns(target: Matrix, source: Matrix, n: int, width: int) -> int:
    """Transpose n rows, and add columns of zeros up to a whole vector, so that a product needs no mask.

    Returns the number of columns.
    """
    columns = (n + LANES - 1) // LANES * LANES
    if columns > n:
        for k in range(width):
            store(target[0] + (k * target[1] + columns - LANES), 0.0, LANES)
    transpose(target, source, n, width)
    return columns


@helper
def _softmax_of_row(weights: Floats, affinity: Floats, scale: float, n: int) -> None:
    """Write the softmax of one row's n scaled affinities to `weights`. `affinity` is scaled in place."""
    top, mass = splat(-inf), splat(0.0)
    for j in range(0, n, LANES):
        score = load(affinity + j, LANES) * scale
        store(affinity + j, score, LANES)
        score = where(first_lanes(n - j), score, -inf)
        top = where(score > top, score, top)
    top = splat(largest(top))
    for j in range(0, n, LANES):
        weight = where(first_lanes(n - j), exp(load(affinity + j, LANES) - top), 0.0)
        store(weights + j, weight, LANES)
        mass += weight
    mass = splat(total(mass))
    for j in range(0, n, LANES):
        store(weights + j, load(weights + j, LANES) / mass, LANES)


@helper
def _softmax_of_columns(column: Floats, row: int, real: Flags, m: int) -> None:
    """Replace one vector of columns by its softmax over the real rows."""
    top, mass = splat(-inf), splat(0.0)
    for i in range(m):
        if real[i]:
            score = load(column + i * row, LANES)
            top = where(score > top, score, top)
    for i in range(m):
        if real[i]:
            weight = exp(load(column + i * row, LANES) - top)
            store(column + i * row, weight, LANES)
            mass += weight
    for i in range(m):
        store(column + i * row, load(column + i * row, LANES) / mass, LANES)


@Kernel
def coattention_summarise(
    b: int, scratch: Floats, all_context: Floats, question: Floats, all_values: Floats,
    all_over_context: Floats, all_over_question: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """Compute one example's two softmaxes, and its values = [question, summary]."""
    real, m, n = real_rows(context_mask, question_mask, b, M, N)
    context, values = (all_context + b * M * H, H), all_values + b * N * 2 * H
    over_context, over_question = all_over_context + b * M * row, all_over_question + b * M * row
    fill(values, 0.0, N * 2 * H)
    fill(over_context, 0.0, M * row)
    fill(over_question, 0.0, M * row)
    moved = 0
    for j in range(b * N, (b + 1) * N if n else 0):
        if question_mask[j]:
            copy(values + moved * 2 * H, question + j * H, H)
            moved += 1
    columns = as_columns((scratch, row), (values, 2 * H), n, H)

    affinity = over_context  # until the softmax over the context replaces it
    begin, end = next_block(real, 0, m)
    while begin < m:
        ahead = block_at(context, end, m)
        each_row_times((affinity, row), False, context, (scratch, row), begin, end, columns, H, ahead)
        for i in range(begin, end):
            _softmax_of_row(over_question + i * row, affinity + i * row, scale, n)
        begin, end = next_block(real, end, m)

    for j in range(0, n, LANES):
        _softmax_of_columns(over_context + j, row, real, m)
    begin, end = next_block(real, 0, m)
    while begin < m:
        add_over_rows((values + H, 2 * H), (over_context, row), context, begin, end, n, H, block_at(context, end, m))
        begin, end = next_block(real, end, m)
