"""Coattention on a CPU. A task owns one example.

Without a projection it is one launch each way. With one, it is two, and the projection of the whole batch lies between.

An example's n real question rows are moved to the front. Its context is read in place, a block of real rows at a time,
while the next block is fetched. The softmaxes are [M, row], with a vector's lanes along the question. Both are saved,
so backward takes no exponential.
"""

import torch
from torch import Tensor

from fused_kernels.constants import softmax_row
from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.routines.coattention import (
    add_over_rows,
    as_columns,
    block_at,
    coattention_summarise,
    each_row_times,
    next_block,
    real_rows,
)
from fused_kernels.cpu.rows import copy, fill
from fused_kernels.cpu.vectors import LANES, Flags, Floats, load, splat, store, total
from fused_kernels.linear.cpu import outer_sum, product


def forward(
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float,
    projection: Tensor | None,
) -> list[Tensor]:  # fmt: skip
    (B, M, H), N = context.shape, question.shape[1]
    row = softmax_row(N)
    sizes = context_mask, question_mask, M, N, row
    values = context.new_empty(B, N, 2 * H)
    over_context, over_question = context.new_empty(B, M, row), context.new_empty(B, M, row)
    saved = [values, over_context, over_question]
    if projection is None:
        result = context.new_empty(B, M, 2 * H)
        launch.run(coattention_forward, B, H * row, context, question, *saved, result, scale, H, *sizes)
        return [result, *saved]

    launch.run(coattention_summarise, B, H * row, context, question, *saved, scale, H, *sizes)
    attended = _projected(values, projection, question_mask, transposed=False)
    P = attended.shape[2]
    result = context.new_empty(B, M, P)
    launch.run(coattention_attend, B, 0, over_question, attended, result, P, *sizes)
    return [result, *saved, attended]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor, scale: float,
    projection: Tensor | None,
) -> list[Tensor | None]:  # fmt: skip
    values, over_context, over_question = saved[:3]
    (B, M, H), N, row = context.shape, question.shape[1], over_context.shape[2]
    sizes = context_mask, question_mask, M, N, row
    d_context, d_question = torch.empty_like(context), torch.empty_like(question)
    d_affinity = torch.empty_like(over_question)
    summary_operands = d_affinity, over_context, context, values, d_context, d_question, scale, H, *sizes
    if projection is None:
        scratch = max(2 * H, H + M) * row
        d_values = torch.empty_like(values)
        launch.run(coattention_backward, B, scratch, d_results[0], over_question, d_values, *summary_operands)
        return [d_context, d_question, None, None, None, None]

    attended = saved[3]
    P, d_attended = attended.shape[2], torch.empty_like(attended)
    launch.run(
        coattention_attend_backward, B, P * row,
        d_results[0], over_question, attended, d_attended, d_affinity, P, *sizes,
    )  # fmt: skip
    d_values = _projected(d_attended, projection, question_mask, transposed=True)
    launch.run(coattention_summarise_backward, B, (H + M) * row, d_values, *summary_operands)
    if not wanted[5]:
        d_projection = None
    elif projection.dim() == 3:
        d_projection = values.mT @ d_attended
    else:
        d_projection = outer_sum(values, d_attended, _front(question_mask))[0]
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
    own = result + b * M * P, P
    begin, end = next_block(real, 0, m)
    while begin < m:
        each_row_times(own, False, weights, values, begin, end, P, n, block_at(own, end, m))
        begin, end = next_block(real, end, m)
    _zero_the_rest(own[0], real, m, M, P)


@helper
def _through_softmax(d: Floats, weights: Floats, n: int) -> None:
    """Backward through one row's softmax, in place: `d` goes from the weights' gradient to the scores'."""
    mean = splat(0.0)
    for j in range(0, n, LANES):
        mean += load(weights + j, LANES) * load(d + j, LANES)
    mean = splat(total(mean))
    for j in range(0, n, LANES):
        store(d + j, load(weights + j, LANES) * (load(d + j, LANES) - mean), LANES)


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
    columns = as_columns((scratch, row), (attended + b * N * P, P), n, P)
    begin, end = next_block(real, 0, m)
    while begin < m:
        ahead = block_at((over_question, row), begin, m)
        each_row_times((d_affinity, row), False, d_result, (scratch, row), begin, end, columns, P, ahead)
        ahead = block_at(d_result, end, m)
        add_over_rows((d_attended + b * N * P, P), (over_question, row), d_result, begin, end, n, P, ahead)
        for i in range(begin, end):
            _through_softmax(d_affinity + i * row, over_question + i * row, n)
        begin, end = next_block(real, end, m)


@Kernel
def coattention_summarise_backward(
    b: int, scratch: Floats, all_d_values: Floats, all_d_affinity: Floats, all_over_context: Floats,
    all_context: Floats, values: Floats, d_context: Floats, d_question: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """Compute the gradients of the context and the question. Those of the values and the affinity are overwritten."""
    real, m, n = real_rows(context_mask, question_mask, b, M, N)
    context, d_values = (all_context + b * M * H, H), all_d_values + b * N * 2 * H
    over_context, d_affinity, d_weights = (
        all_over_context + b * M * row,
        all_d_affinity + b * M * row,
        scratch + H * row,
    )
    fill(d_weights, 0.0, m * row)
    d_summary = d_values + H, 2 * H
    columns = as_columns((scratch, row), d_summary, n, H)
    begin, end = next_block(real, 0, m)
    while begin < m:
        ahead = block_at(context, end, m)
        each_row_times((d_weights, row), False, context, (scratch, row), begin, end, columns, H, ahead)
        begin, end = next_block(real, end, m)
    for j in range(0, n, LANES):
        mean = splat(0.0)
        for at in range(j, m * row, row):
            mean += load(over_context + at, LANES) * load(d_weights + at, LANES)
        for at in range(j, m * row, row):
            d = load(d_affinity + at, LANES) + load(over_context + at, LANES) * (load(d_weights + at, LANES) - mean)
            store(d_affinity + at, d * scale, LANES)

    own, question = (d_context + b * M * H, H), (values + b * N * 2 * H, 2 * H)
    begin, end = next_block(real, 0, m)
    while begin < m:
        add_over_rows((d_values, 2 * H), (d_affinity, row), context, begin, end, n, H, block_at(own, begin, m))
        ahead = block_at((over_context, row), begin, m)
        each_row_times(own, False, (d_affinity, row), question, begin, end, H, n, ahead)
        each_row_times(own, True, (over_context, row), d_summary, begin, end, H, n, block_at(context, end, m))
        begin, end = next_block(real, end, m)
    _zero_the_rest(own[0], real, m, M, H)
    moved = 0
    for j in range(b * N, (b + 1) * N):
        if n and question_mask[j]:
            copy(d_question + j * H, d_values + moved * 2 * H, H)
            moved += 1
        else:
            fill(d_question + j * H, 0.0, H)


_summarise, _attend = helper(coattention_summarise.function), helper(coattention_attend.function)
_attend_backward = helper(coattention_attend_backward.function)
_summarise_backward = helper(coattention_summarise_backward.function)


@Kernel
def coattention_forward(
    b: int, scratch: Floats, context: Floats, question: Floats, values: Floats, over_context: Floats,
    over_question: Floats, result: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """All of forward for one example: summarise, then attend while the softmax weights are still in the cache."""
    sizes = context_mask, question_mask, M, N, row
    _summarise(b, scratch, context, question, values, over_context, over_question, scale, H, *sizes)
    _attend(b, scratch, over_question, values, result, 2 * H, *sizes)


@Kernel
def coattention_backward(
    b: int, scratch: Floats, d_result: Floats, over_question: Floats, d_values: Floats, d_affinity: Floats,
    over_context: Floats, context: Floats, values: Floats, d_context: Floats, d_question: Floats, scale: float, H: int,
    context_mask: Flags, question_mask: Flags, M: int, N: int, row: int,
) -> None:  # fmt: skip
    """All of backward for one example. `d_values` and `d_affinity` pass from its first half to its second."""
    sizes = context_mask, question_mask, M, N, row
    _attend_backward(b, scratch, d_result, over_question, values, d_values, d_affinity, 2 * H, *sizes)
    _summarise_backward(
        b, scratch, d_values, d_affinity, over_context, context, values, d_context, d_question, scale, H, *sizes
    )
