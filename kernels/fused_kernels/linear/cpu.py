"""Matrix products over the real rows of a batch. R is the number of rows, I of inputs and P of outputs."""

from math import prod

from torch import Tensor

from fused_kernels.cpu import launch, threads
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.layout import LINE
from fused_kernels.cpu.rows import Matrix, copy, fill, run_end, transpose
from fused_kernels.cpu.tiles import DEPTH, PANEL, multiply, multiply_add
from fused_kernels.cpu.vectors import LANES, Flags, Floats, absent, load, prefetch, store
from fused_kernels.launch import cdiv

_TASK_ROWS = 48, 192  # the fewest and most rows that share one pass over the weights
_FEW_ROWS = 256  # up to here the rows stay in the second cache, and each task packs its own panel
_BLOCK = 384, 704  # the most of a weight's gradient that one task sums. Blocks of 256 x 256 were up to 5% slower
_AHEAD = 4  # rows to fetch early. A task reads only a part of each, which the hardware does not foresee


def forward(x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None) -> list[Tensor]:
    return [product(x, weight, bias, real, transposed=True)]


def backward(
    d_results: list[Tensor], saved: list[Tensor], wanted: list[bool],
    x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None,
) -> list[Tensor | None]:  # fmt: skip
    d_x = product(d_results[0], weight, None, real, transposed=False) if wanted[0] else None
    d_weight, d_bias = outer_sum(d_results[0], x, real) if any(wanted[1:]) else (None, None)
    return [d_x, d_weight, d_bias, None]


def _packed(weight: Tensor, *, transposed: bool) -> Tensor:
    """A matrix [I, P], or its transpose, as [panels, I, PANEL], in the order that a product reads."""
    depth, columns = weight.shape[::-1] if transposed else weight.shape
    panels = weight.new_empty(cdiv(columns, PANEL), depth, PANEL)
    launch.run(pack_panel, len(panels), 0, weight, panels, depth, columns, transposed)
    return panels


def product(x: Tensor, weight: Tensor, bias: Tensor | None, real: Tensor | None, *, transposed: bool) -> Tensor:
    """x [..., I] @ weight [I, P], or its transpose, + bias. Rows that are not `real` are not read, and give zeros."""
    *leading, I = x.shape  # noqa: E741
    R, P = prod(leading), weight.shape[0 if transposed else 1]
    result = x.new_empty(*leading, P)
    if R <= _FEW_ROWS:
        launch.run(linear_panel, cdiv(P, PANEL), I * PANEL, x, weight, bias, real, result, R, I, P, transposed)
        return result
    fewest, most = _TASK_ROWS
    rows = min(most, fewest * max(1, R // (8 * fewest * threads.count())))
    panels = _packed(weight, transposed=transposed)
    launch.run(linear_rows, cdiv(R, rows), 0, x, panels, bias, real, result, R, I, P, rows)
    return result


def outer_sum(a: Tensor, b: Tensor, real: Tensor | None, groups: int = 1) -> tuple[Tensor, Tensor]:
    """a.T @ b and a.sum(0) over the real rows of a [..., P] and b [..., I].

    With `groups`, both are that many matrices side by side, and the products of the pairs lie one under another.
    """
    R, P, I = a.shape[:-1].numel(), a.shape[-1] // groups, b.shape[-1] // groups  # noqa: E741
    result, sums = a.new_empty(groups * P, I), a.new_empty(groups * P)
    across = max(1, cdiv(I, _BLOCK[1]))
    down = cdiv(cdiv(P, _BLOCK[0]) * across * groups, threads.count()) * threads.count() // (across * groups)
    height, width = cdiv(P, max(down, 1) * LANES) * LANES or LANES, cdiv(I, across * PANEL) * PANEL or PANEL
    down, across = cdiv(P, height), max(1, cdiv(I, width))
    pitch = (
        cdiv(height, LINE) | 1
    ) * LINE  # an odd number of lines, so that the gathered rows use all the cache's sets
    launch.run(
        linear_outer_sum, groups * down * across, DEPTH * (pitch + width) + height,
        a, b, real, result, sums, R, P, I, groups, height, pitch, width, down, across,
    )  # fmt: skip
    return result, sums


@helper
def pack(target: Floats, weight: Floats, first: int, depth: int, columns: int, transposed: int) -> None:
    """The panel that starts at column `first`. What lies past the last column is never read, so it is not written."""
    width = min(PANEL, columns - first)
    if transposed:
        transpose((target, PANEL), (weight + first * depth, depth), width, depth)
    else:
        for k in range(depth):
            copy(target + k * PANEL, weight + (k * columns + first), width)


@helper
def _real_rows(
    result: Matrix, x: Floats, panels: Floats, bias: Floats, has_bias: int, real: Flags,
    begin: int, limit: int, inputs: int, columns: int,
) -> None:  # fmt: skip
    """Each run of real rows is multiplied where it lies."""
    while begin < limit:
        end = limit if absent(real) else run_end(real, begin, limit)
        c, a = (result[0] + begin * result[1], result[1]), (x + begin * inputs, inputs, 1)
        if not (absent(real) or real[begin]):
            for row in range(end - begin):
                fill(c[0] + row * c[1], 0.0, columns)
        elif has_bias:
            multiply_add(c, (bias, 0), a, (panels, PANEL, inputs * PANEL), end - begin, columns, inputs)
        else:
            multiply(c, a, (panels, PANEL, inputs * PANEL), end - begin, columns, inputs)
        begin = end


@Kernel
def pack_panel(task: int, _: Floats, weight: Floats, panels: Floats, depth: int, columns: int, transposed: int) -> None:
    pack(panels + task * depth * PANEL, weight, task * PANEL, depth, columns, transposed)


@Kernel
def linear_rows(
    task: int, _: Floats, x: Floats, panels: Floats, bias: Floats, real: Flags, result: Floats,
    R: int, inputs: int, P: int, rows: int,
) -> None:  # fmt: skip
    """A task owns `rows` rows of the result."""
    _real_rows((result, P), x, panels, bias, not absent(bias), real, task * rows, min(R, (task + 1) * rows), inputs, P)


@Kernel
def linear_panel(
    task: int, scratch: Floats, x: Floats, weight: Floats, bias: Floats, real: Flags, result: Floats,
    R: int, inputs: int, P: int, transposed: int,
) -> None:  # fmt: skip
    """A task owns one panel of the result's columns."""
    j = task * PANEL
    pack(scratch, weight, j, inputs, P, transposed)
    _real_rows((result + j, P), x, scratch, bias + j, not absent(bias), real, 0, R, inputs, min(PANEL, P - j))


@Kernel
def linear_outer_sum(
    task: int, scratch: Floats, a: Floats, b: Floats, real: Flags, result: Floats, sums: Floats,
    R: int, P: int, inputs: int, groups: int, height: int, pitch: int, width: int, down: int, across: int,
) -> None:  # fmt: skip
    """A task owns a block of the result. It gathers its columns of DEPTH real rows at a time, and multiplies."""
    group, i, j = task // (down * across), task // across % down * height, task % across * width
    rows, columns = min(height, P - i), min(width, inputs - j)
    left, right = scratch, scratch + DEPTH * pitch
    partial = right + DEPTH * width
    block, block_sums = (result + ((group * P + i) * inputs + j), inputs), sums + (group * P + i)
    row, started = 0, False
    while row < R or not started:
        depth = 0
        fill(partial, 0.0, height)
        while row < R and depth < DEPTH:
            if absent(real) or real[row]:
                source, ahead = a + ((row * groups + group) * P + i), _AHEAD * groups * P
                for p in range(0, rows, LANES):
                    value = load(source + p, rows - p)
                    prefetch(source + (ahead + p))
                    store(left + (depth * pitch + p), value, LANES)
                    store(partial + p, load(partial + p, LANES) + value, LANES)
                source, ahead = b + ((row * groups + group) * inputs + j), _AHEAD * groups * inputs
                for first in range(0, columns, PANEL):
                    for p in range(0, PANEL, LANES):
                        prefetch(source + (ahead + first + p))
                        if first + p < columns:
                            value = load(source + (first + p), columns - first - p)
                            store(right + (first * DEPTH + depth * PANEL + p), value, LANES)
                depth += 1
            row += 1
        if started:
            multiply_add(block, block, (left, 1, pitch), (right, PANEL, DEPTH * PANEL), rows, columns, depth)
        else:
            multiply(block, (left, 1, pitch), (right, PANEL, DEPTH * PANEL), rows, columns, depth)
        for p in range(0, rows if j == 0 else 0, LANES):
            so_far = load(block_sums + p, rows - p if started else 0)
            store(block_sums + p, load(partial + p, LANES) + so_far, rows - p)
        started = True
