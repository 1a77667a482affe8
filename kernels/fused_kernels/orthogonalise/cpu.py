"""The Newton-Schulz iteration on a CPU. The matrices are small, so one core takes each, and keeps it in its cache."""

import torch
from torch import Tensor

from fused_kernels.checks import check_tensor
from fused_kernels.cpu import launch
from fused_kernels.cpu.compiler import Kernel, helper
from fused_kernels.cpu.rows import Matrix, copy, transpose
from fused_kernels.cpu.tiles import PANEL, multiply
from fused_kernels.cpu.vectors import LANES, Floats, Integers, load, splat, store, total, where
from fused_kernels.orthogonalise.eager import EPSILON, STEPS, A, B, C

# A dead unit's momentum decays into subnormal numbers, which slow this kernel over tenfold on Intel's cores.
# Entries below this share of the norm become zero. The iteration would have left them below a rounding error.
_NEGLIGIBLE = 1e-10


def forward(flat: Tensor, sides: list[int]) -> list[Tensor]:
    table, offset = [], 0
    for rows, columns in zip(sides[::2], sides[1::2], strict=True):
        table.append((offset, rows, columns))
        offset += rows * columns
    check_tensor("flat", flat, (offset,), (torch.float32,))
    table.sort(key=lambda entry: -(min(entry[1:]) ** 2) * sum(entry[1:]))  # slowest first, to balance the cores
    size = max((rows + 2 * LANES) * (columns + 2 * LANES) for _, rows, columns in table)
    launch.run(newton_schulz, len(table), 4 * size, result := flat.clone(), torch.tensor(table, device="cpu"), size)
    return [result]


@helper
def _stride(width: int) -> int:
    """A row stride of an odd number of vectors, so that the rows of a panel spread over all of the cache's sets."""
    return ((width + LANES - 1) // LANES | 1) * LANES


@helper
def _symmetric_product(c: Matrix, a: Matrix, b: Matrix, size: int, depth: int) -> None:
    """c = a @ b, for a product known to be symmetric. Panels are computed down to the diagonal, and mirrored."""
    for j in range(0, size, PANEL):
        width = min(PANEL, size - j)
        multiply((c[0] + j, c[1]), (a[0], a[1], 1), (b[0] + j, b[1], PANEL), j + width, width, depth)
        transpose((c[0] + j * c[1], c[1]), (c[0] + j, c[1]), j, width)


@Kernel
def newton_schulz(task: int, scratch: Floats, flat: Floats, table: Integers, size: int) -> None:
    """A task owns one matrix, which it replaces. x is the matrix or its transpose, whichever is wide."""
    matrix, rows, columns = flat + table[3 * task], table[3 * task + 1], table[3 * task + 2]
    short, long = min(rows, columns), max(rows, columns)
    wide, narrow = _stride(long), _stride(short)
    x, other, gram, polynomial = scratch, scratch + size, scratch + 2 * size, scratch + 3 * size

    squares = splat(0.0)
    for i in range(0, rows * columns, LANES):
        entries = load(matrix + i, rows * columns - i)
        squares += entries * entries
    norm = total(squares) ** 0.5 + EPSILON
    for i in range(0, rows * columns, LANES):
        entries = load(matrix + i, rows * columns - i) / norm
        store(matrix + i, where(entries * entries < _NEGLIGIBLE**2, 0.0, entries), rows * columns - i)
    if rows > columns:
        transpose((x, wide), (matrix, columns), rows, columns)
    else:
        for i in range(rows):
            copy(x + i * wide, matrix + i * columns, columns)

    for _ in range(STEPS):
        transpose((other, narrow), (x, wide), short, long)
        _symmetric_product((gram, narrow), (x, wide), (other, narrow), short, long)
        _symmetric_product((polynomial, narrow), (gram, narrow), (gram, narrow), short, short)
        for i in range(short):
            for j in range(i * narrow, i * narrow + short, LANES):
                n = i * narrow + short - j
                store(polynomial + j, B * load(gram + j, n) + C * load(polynomial + j, n), n)
            polynomial[i * narrow + i] += A
        multiply((other, wide), (polynomial, narrow, 1), (x, wide, PANEL), short, long, short)
        x, other = other, x

    if rows > columns:
        transpose((matrix, columns), (x, wide), short, long)
    else:
        for i in range(rows):
            copy(matrix + i * columns, x + i * wide, columns)
