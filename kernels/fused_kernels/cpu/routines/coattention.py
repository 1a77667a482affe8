"""Coattention's two softmaxes and its summary, for one example. `coattention/cpu.py` describes their layout."""

from math import inf

from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import Matrix, copy, exp, fill, run_end, transpose
from fused_kernels.cpu.tiles import PANEL, multiply, multiply_add
from fused_kernels.cpu.vectors import LANES, Flags, Floats, first_lanes, largest, load, splat, store, total, where


@helper
def real_rows(context_mask: Flags, question_mask: Flags, b: int, M: int, N: int) -> tuple[Flags, int, int]:
    """The context's mask, one past its last real row, and n. With nothing real on one side, both are 0."""
    real, m, n = context_mask + b * M, M, 0
    while m and not real[m - 1]:
        m -= 1
    for j in range(N):
        n += question_mask[b * N + j] != 0
    return real, m if n else 0, n if m else 0


@helper
def for_each_row(c: Matrix, a: Matrix, b: Matrix, real: Flags, m: int, columns: int, depth: int, add: int) -> None:
    """c = a @ b, or with `add` c += a @ b, on the context's real rows."""
    begin = 0
    while begin < m:
        end = run_end(real, begin, m)
        rows, left, right = (c[0] + begin * c[1], c[1]), (a[0] + begin * a[1], a[1], 1), (b[0], b[1], PANEL)
        if real[begin] and add:
            multiply_add(rows, rows, left, right, end - begin, columns, depth)
        elif real[begin]:
            multiply(rows, left, right, end - begin, columns, depth)
        begin = end


@helper
def add_over_rows(c: Matrix, a: Matrix, b: Matrix, real: Flags, m: int, n: int, columns: int) -> None:
    """c += a.T @ b, summed over the context's real rows."""
    begin = 0
    while begin < m:
        end = run_end(real, begin, m)
        if real[begin]:
            left, right = (a[0] + begin * a[1], 1, a[1]), (b[0] + begin * b[1], b[1], PANEL)
            multiply_add(c, c, left, right, n, columns, end - begin)
        begin = end


@Kernel
def coattention_summarise(
    b: int, scratch: Floats, all_context: Floats, question: Floats, all_values: Floats,
    all_over_context: Floats, all_over_question: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """Both softmaxes, and values = [question, summary]."""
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
    transpose((scratch, row), (values, 2 * H), n, H)
    for_each_row((over_context, row), context, (scratch, row), real, m, n, H, False)  # the affinity, for now

    for i in range(m):
        if real[i]:
            affinity, weights, top, mass = over_context + i * row, over_question + i * row, splat(-inf), splat(0.0)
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

    for j in range(0, n, LANES):
        column, top, mass = over_context + j, splat(-inf), splat(0.0)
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
    add_over_rows((values + H, 2 * H), (over_context, row), context, real, m, n, H)
