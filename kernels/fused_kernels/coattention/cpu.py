"""Coattention on a CPU: two launches each way, with any projection between them. A task owns one example.

Its n real question rows are moved to the front, and its context is read in place, a run of real rows at a time. The
softmaxes are [M, row], with a vector's lanes along the question. Both are saved, so backward takes no exponential.
"""

from math import inf

import torch
from torch import Tensor

from fused_kernels.coattention.op import softmax_row
from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import Matrix, copy, exp, fill, run_end, transpose
from fused_kernels.cpu.tiles import PANEL, multiply, multiply_add
from fused_kernels.cpu.vectors import LANES, Flags, Floats, first_lanes, largest, load, splat, store, total, where
from fused_kernels.linear.cpu import outer_sum, product


def forward(
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float,
    projection: Tensor | None,
) -> list[Tensor]:  # fmt: skip
    (B, M, H), N = context.shape, question.shape[1]
    row = softmax_row(N)
    sizes = context_mask, question_mask, M, N, row
    attended = values = context.new_empty(B, N, 2 * H)
    over_context, over_question = context.new_empty(B, M, row), context.new_empty(B, M, row)
    launch.run(
        coattention_summarise, B, H * row, context, question, values, over_context, over_question, scale, H, *sizes
    )
    if projection is not None:
        attended = _projected(values, projection, question_mask, transposed=False)
    P = attended.shape[2]
    result = context.new_empty(B, M, P)
    launch.run(coattention_attend, B, 0, over_question, attended, result, P, *sizes)
    return [result, values, over_context, over_question] + ([] if projection is None else [attended])


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float,
    projection: Tensor | None,
) -> list[Tensor | None]:  # fmt: skip
    values, over_context, over_question = saved[:3]
    attended = values if projection is None else saved[3]
    (B, M, H), (N, P), row = context.shape, attended.shape[1:], over_context.shape[2]
    sizes = context_mask, question_mask, M, N, row
    d_values = d_attended = torch.empty_like(attended)
    d_affinity, d_projection = torch.empty_like(over_question), None
    launch.run(
        coattention_attend_backward, B, P * row,
        d_results[0], over_question, attended, d_attended, d_affinity, P, *sizes,
    )  # fmt: skip
    if projection is not None:
        d_values = _projected(d_attended, projection, question_mask, transposed=True)
        if wanted[5]:
            batched = projection.dim() == 3
            d_projection = (
                values.mT @ d_attended if batched else outer_sum(values, d_attended, _front(question_mask))[0]
            )
    d_context, d_question = torch.empty_like(context), torch.empty_like(question)
    launch.run(
        coattention_summarise_backward, B, (H + M) * row,
        d_values, d_affinity, over_context, context, values, d_context, d_question, scale, H, *sizes,
    )  # fmt: skip
    return [d_context, d_question, None, None, None, d_projection]


def _projected(rows: Tensor, projection: Tensor, question_mask: Tensor, *, transposed: bool) -> Tensor:
    if projection.dim() == 3:
        return (rows @ (projection.mT if transposed else projection)).contiguous()
    return product(rows, projection, None, _front(question_mask), transposed=transposed)


def _front(mask: Tensor) -> Tensor:
    """The mask once its real rows have been moved to the front."""
    return torch.arange(mask.shape[1], device=mask.device) < mask.sum(1, keepdim=True)


@helper
def _real(context_mask: Flags, question_mask: Flags, b: int, M: int, N: int) -> tuple[Flags, int, int]:
    """The context's mask, one past its last real row, and n. With nothing real on one side, both are 0."""
    real, m, n = context_mask + b * M, M, 0
    while m and not real[m - 1]:
        m -= 1
    for j in range(N):
        n += question_mask[b * N + j] != 0
    return real, m if n else 0, n if m else 0


@helper
def _for_each_row(c: Matrix, a: Matrix, b: Matrix, real: Flags, m: int, columns: int, depth: int, add: int) -> None:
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
def _add_over_rows(c: Matrix, a: Matrix, b: Matrix, real: Flags, m: int, n: int, columns: int) -> None:
    """c += a.T @ b, summed over the context's real rows."""
    begin = 0
    while begin < m:
        end = run_end(real, begin, m)
        if real[begin]:
            left, right = (a[0] + begin * a[1], 1, a[1]), (b[0] + begin * b[1], b[1], PANEL)
            multiply_add(c, c, left, right, n, columns, end - begin)
        begin = end


@helper
def _zero_the_rest(rows: Floats, real: Flags, m: int, M: int, width: int) -> None:
    for i in range(M):
        if i >= m or not real[i]:
            fill(rows + i * width, 0.0, width)


@Kernel
def coattention_summarise(
    b: int, scratch: Floats, all_context: Floats, question: Floats, all_values: Floats,
    all_over_context: Floats, all_over_question: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """Both softmaxes, and values = [question, summary]."""
    real, m, n = _real(context_mask, question_mask, b, M, N)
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
    _for_each_row((over_context, row), context, (scratch, row), real, m, n, H, False)  # the affinity, for now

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
    _add_over_rows((values + H, 2 * H), (over_context, row), context, real, m, n, H)


@Kernel
def coattention_attend(
    b: int, _: Floats, over_question: Floats, attended: Floats, result: Floats, P: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    real, m, n = _real(context_mask, question_mask, b, M, N)
    weights, values = (over_question + b * M * row, row), (attended + b * N * P, P)
    _for_each_row((result + b * M * P, P), weights, values, real, m, P, n, False)
    _zero_the_rest(result + b * M * P, real, m, M, P)


@Kernel
def coattention_attend_backward(
    b: int, scratch: Floats, all_d_result: Floats, all_over_question: Floats, attended: Floats,
    d_attended: Floats, all_d_affinity: Floats, P: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """The gradient of the attended values, and what the softmax over the question passes to the affinity."""
    real, m, n = _real(context_mask, question_mask, b, M, N)
    d_result = all_d_result + b * M * P, P
    over_question, d_affinity = all_over_question + b * M * row, all_d_affinity + b * M * row
    fill(d_attended + b * N * P, 0.0, N * P)
    fill(d_affinity, 0.0, m * row)
    transpose((scratch, row), (attended + b * N * P, P), n, P)
    _for_each_row((d_affinity, row), d_result, (scratch, row), real, m, n, P, False)
    _add_over_rows((d_attended + b * N * P, P), (over_question, row), d_result, real, m, n, P)
    for i in range(m):
        weights, d, mean = over_question + i * row, d_affinity + i * row, splat(0.0)
        for j in range(0, n, LANES):
            mean += load(weights + j, LANES) * load(d + j, LANES)
        mean = splat(total(mean))
        for j in range(0, n, LANES):
            store(d + j, load(weights + j, LANES) * (load(d + j, LANES) - mean), LANES)


@Kernel
def coattention_summarise_backward(
    b: int, scratch: Floats, all_d_values: Floats, all_d_affinity: Floats, all_over_context: Floats,
    all_context: Floats, values: Floats, d_context: Floats, d_question: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """The gradients of the context and the question. It overwrites those of the values and the affinity."""
    real, m, n = _real(context_mask, question_mask, b, M, N)
    context, d_values = (all_context + b * M * H, H), all_d_values + b * N * 2 * H
    over_context, d_affinity, d_weights = (
        all_over_context + b * M * row,
        all_d_affinity + b * M * row,
        scratch + H * row,
    )
    fill(d_weights, 0.0, m * row)
    transpose((scratch, row), (d_values + H, 2 * H), n, H)
    _for_each_row((d_weights, row), context, (scratch, row), real, m, n, H, False)
    for j in range(0, n, LANES):
        mean = splat(0.0)
        for at in range(j, m * row, row):
            mean += load(over_context + at, LANES) * load(d_weights + at, LANES)
        for at in range(j, m * row, row):
            d = load(d_affinity + at, LANES) + load(over_context + at, LANES) * (load(d_weights + at, LANES) - mean)
            store(d_affinity + at, d * scale, LANES)

    own = d_context + b * M * H
    _for_each_row((own, H), (d_affinity, row), (values + b * N * 2 * H, 2 * H), real, m, H, n, False)
    _for_each_row((own, H), (over_context, row), (d_values + H, 2 * H), real, m, H, n, True)
    _zero_the_rest(own, real, m, M, H)
    _add_over_rows((d_values, 2 * H), (d_affinity, row), context, real, m, n, H)
    moved = 0
    for j in range(b * N, (b + 1) * N):
        if n and question_mask[j]:
            copy(d_question + j * H, d_values + moved * 2 * H, H)
            moved += 1
        else:
            fill(d_question + j * H, 0.0, H)
