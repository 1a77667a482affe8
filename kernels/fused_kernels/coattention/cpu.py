"""Coattention on a CPU: two launches each way, with any projection between them. A task owns one example.

Its n real question rows are moved to the front, and its context is read in place, a run of real rows at a time. The
softmaxes are [M, row], with a vector's lanes along the question. Both are saved, so backward takes no exponential.
"""

import torch
from torch import Tensor

from fused_kernels.constants import softmax_row
from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.routines.coattention import add_over_rows, coattention_summarise, for_each_row, real_rows
from fused_kernels.cpu.rows import copy, fill, transpose
from fused_kernels.cpu.vectors import LANES, Flags, Floats, load, splat, store, total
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
def _zero_the_rest(rows: Floats, real: Flags, m: int, M: int, width: int) -> None:
    for i in range(M):
        if i >= m or not real[i]:
            fill(rows + i * width, 0.0, width)


@Kernel
def coattention_attend(
    b: int, _: Floats, over_question: Floats, attended: Floats, result: Floats, P: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    real, m, n = real_rows(context_mask, question_mask, b, M, N)
    weights, values = (over_question + b * M * row, row), (attended + b * N * P, P)
    for_each_row((result + b * M * P, P), weights, values, real, m, P, n, False)
    _zero_the_rest(result + b * M * P, real, m, M, P)


@Kernel
def coattention_attend_backward(
    b: int, scratch: Floats, all_d_result: Floats, all_over_question: Floats, attended: Floats,
    d_attended: Floats, all_d_affinity: Floats, P: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """The gradient of the attended values, and what the softmax over the question passes to the affinity."""
    real, m, n = real_rows(context_mask, question_mask, b, M, N)
    d_result = all_d_result + b * M * P, P
    over_question, d_affinity = all_over_question + b * M * row, all_d_affinity + b * M * row
    fill(d_attended + b * N * P, 0.0, N * P)
    fill(d_affinity, 0.0, m * row)
    transpose((scratch, row), (attended + b * N * P, P), n, P)
    for_each_row((d_affinity, row), d_result, (scratch, row), real, m, n, P, False)
    add_over_rows((d_attended + b * N * P, P), (over_question, row), d_result, real, m, n, P)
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
    real, m, n = real_rows(context_mask, question_mask, b, M, N)
    context, d_values = (all_context + b * M * H, H), all_d_values + b * N * 2 * H
    over_context, d_affinity, d_weights = (
        all_over_context + b * M * row,
        all_d_affinity + b * M * row,
        scratch + H * row,
    )
    fill(d_weights, 0.0, m * row)
    transpose((scratch, row), (d_values + H, 2 * H), n, H)
    for_each_row((d_weights, row), context, (scratch, row), real, m, n, H, False)
    for j in range(0, n, LANES):
        mean = splat(0.0)
        for at in range(j, m * row, row):
            mean += load(over_context + at, LANES) * load(d_weights + at, LANES)
        for at in range(j, m * row, row):
            d = load(d_affinity + at, LANES) + load(over_context + at, LANES) * (load(d_weights + at, LANES) - mean)
            store(d_affinity + at, d * scale, LANES)

    own = d_context + b * M * H
    for_each_row((own, H), (d_affinity, row), (values + b * N * 2 * H, 2 * H), real, m, H, n, False)
    for_each_row((own, H), (over_context, row), (d_values + H, 2 * H), real, m, H, n, True)
    _zero_the_rest(own, real, m, M, H)
    add_over_rows((d_values, 2 * H), (d_affinity, row), context, real, m, n, H)
    moved = 0
    for j in range(b * N, (b + 1) * N):
        if n and question_mask[j]:
            copy(d_question + j * H, d_values + moved * 2 * H, H)
            moved += 1
        else:
            fill(d_question + j * H, 0.0, H)
