"""Matrix products over the real rows of a batch. R is the number of rows, I of inputs and P of outputs."""

import torch
from torch import Tensor

from kernels.cpu import launch
from kernels.cpu.compiler import Kernel
from kernels.cpu.rows import copy, fill, run_end, transpose
from kernels.cpu.tiles import DEPTH, PANEL, multiply, multiply_add
from kernels.cpu.vectors import LANES, Flags, Floats, load, store
from kernels.launch import cdiv

_TASK_ROWS = 48, 192  # the fewest and most rows that share one pass over the weights
_BLOCK = 192, 256  # the most of a weight's gradient that one task sums: with its operands, 400 KB


def forward(x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None) -> list[Tensor]:
    return [product(x, weight, bias, real, transposed=True)]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None,
) -> list[Tensor | None]:  # fmt: skip
    d_x = product(d_results[0], weight, None, real, transposed=False) if wanted[0] else None
    d_weight, d_bias = outer_sum(d_results[0], x, real) if any(wanted[1:]) else (None, None)
    return [d_x, d_weight, d_bias, None]


def packed(weight: Tensor, *, transposed: bool) -> Tensor:
    """Matrices [..., I, P], or their transposes, as [..., panels, I, PANEL], in the order that a product reads."""
    depth, columns = weight.shape[:-3:-1] if transposed else weight.shape[-2:]
    panels = weight.new_empty(*weight.shape[:-2], cdiv(columns, PANEL), depth, PANEL)
    launch.run(pack_panel, panels.shape[:-2].numel(), 0, weight, panels, depth, columns, transposed)
    return panels


def product(x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None, *, transposed: bool) -> Tensor:
    """x [..., I] @ weight [I, P], or its transpose, + bias. Rows that are not `real` are not read, and give zeros."""
    R, P = x.shape[:-1].numel(), weight.shape[0 if transposed else 1]
    result = x.new_empty(*x.shape[:-1], P)
    fewest, most = _TASK_ROWS
    rows = min(most, fewest * max(1, R // (8 * fewest * launch.threads())))
    launch.run(
        linear_rows, cdiv(R, rows), 0,
        x, packed(weight, transposed=transposed), x.new_zeros(P) if bias is None else bias, _mask(real, R), result,
        R, x.shape[-1], P, rows,
    )  # fmt: skip
    return result


def outer_sum(a: Tensor, b: Tensor, real: Tensor | None, groups: int = 1) -> tuple[Tensor, Tensor]:
    """a.T @ b and a.sum(0) over the real rows of a [..., P] and b [..., I].

    With `groups`, both are that many matrices side by side, and the products of the pairs lie one under another.
    """
    R, P, I = a.shape[:-1].numel(), a.shape[-1] // groups, b.shape[-1] // groups  # noqa: E741
    result, sums = a.new_empty(groups * P, I), a.new_empty(groups * P)
    across = max(1, cdiv(I, _BLOCK[1]))
    down = cdiv(cdiv(P, _BLOCK[0]) * across * groups, launch.threads()) * launch.threads() // (across * groups)
    height, width = cdiv(P, max(down, 1) * LANES) * LANES or LANES, cdiv(I, across * PANEL) * PANEL or PANEL
    down, across = cdiv(P, height), max(1, cdiv(I, width))
    launch.run(
        linear_outer_sum, groups * down * across, DEPTH * (height + width),
        a, b, _mask(real, R), result, sums, R, P, I, groups, height, width, down, across,
    )  # fmt: skip
    return result, sums


def _mask(real: Tensor | None, rows: int) -> Tensor:
    return torch.ones(rows, dtype=torch.bool, device="cpu") if real is None else real


@Kernel
def pack_panel(task: int, _: Floats, weight: Floats, panels: Floats, depth: int, columns: int, transposed: int) -> None:
    """A task owns one panel. What lies past the last column is never read, so it is not written."""
    matrix, panel = divmod(task, (columns + PANEL - 1) // PANEL)
    source, target, first = weight + matrix * depth * columns, panels + task * depth * PANEL, panel * PANEL
    width = min(PANEL, columns - first)
    if transposed:
        transpose((target, PANEL), (source + first * depth, depth), width, depth)
    else:
        for k in range(depth):
            copy(target + k * PANEL, source + (k * columns + first), width)


@Kernel
def linear_rows(
    task: int, _: Floats, x: Floats, panels: Floats, bias: Floats, real: Flags, result: Floats,
    R: int, inputs: int, P: int, rows: int,
) -> None:  # fmt: skip
    """A task owns `rows` rows of the result, and multiplies each run of real ones where it lies."""
    begin, limit = task * rows, min(R, (task + 1) * rows)
    while begin < limit:
        end = run_end(real, begin, limit)
        if real[begin]:
            a, b = (x + begin * inputs, inputs, 1), (panels, PANEL, inputs * PANEL)
            multiply_add((result + begin * P, P), (bias, 0), a, b, end - begin, P, inputs)
        else:
            fill(result + begin * P, 0.0, (end - begin) * P)
        begin = end


@Kernel
def linear_outer_sum(
    task: int, scratch: Floats, a: Floats, b: Floats, real: Flags, result: Floats, sums: Floats,
    R: int, P: int, inputs: int, groups: int, height: int, width: int, down: int, across: int,
) -> None:  # fmt: skip
    """A task owns a block of the result. It gathers its columns of DEPTH real rows at a time, and multiplies."""
    group, i, j = task // (down * across), task // across % down * height, task % across * width
    rows, columns = min(height, P - i), min(width, inputs - j)
    left, right = scratch, scratch + DEPTH * height
    block, block_sums = (result + ((group * P + i) * inputs + j), inputs), sums + (group * P + i)
    row, started = 0, False
    while row < R or not started:
        depth = 0
        while row < R and depth < DEPTH:
            if real[row]:
                copy(left + depth * height, a + ((row * groups + group) * P + i), rows)
                source = b + ((row * groups + group) * inputs + j)
                for first in range(0, columns, PANEL):
                    copy(right + (first * DEPTH + depth * PANEL), source + first, min(PANEL, columns - first))
                depth += 1
            row += 1
        if started:
            multiply_add(block, block, (left, 1, height), (right, PANEL, DEPTH * PANEL), rows, columns, depth)
        else:
            multiply(block, (left, 1, height), (right, PANEL, DEPTH * PANEL), rows, columns, depth)
        for p in range(0, rows if j == 0 else 0, LANES):
            part = load(left, 0)
            for k in range(depth):
                part += load(left + (k * height + p), rows - p)
            store(block_sums + p, part + load(block_sums + p, (rows - p) * started), rows - p)
        started = True
