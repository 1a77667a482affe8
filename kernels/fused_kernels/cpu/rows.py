"""Maths on vectors and rows of floats, for kernels. A matrix is a pair: a pointer, and its row stride."""

from fused_kernels.cpu.compiler import helper
from fused_kernels.cpu.vectors import (
    LANES,
    Flags,
    Floats,
    Vector,
    load,
    power_of_two,
    store,
    transpose_square,
    where,
)

Matrix = tuple[Floats, int]

ROUND = 1.5 * 2**23  # adding this leaves the nearest integer in a float's lowest bits
LARGEST_POWER = 30.0
# A polynomial for 2 ** r, |r| <= 1/2.
EXP2_SERIES = 1.0, 0.693146978, 0.240222421, 0.0555073374, 0.00967151265, 0.00132647271
_LOG2_E = 1.4426950408889634
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.1219444005469057e-4  # ln 2 in two parts. Any exponent times the first is exact


@helper
def exp(x: Vector) -> Vector:
    """e ** x, within two roundings.

    It is 0 below -87.7 and infinite above 88.4, so it makes almost no subnormals, which are slow.
    """
    x = where(x > 89.0, 89.0, x)
    x = where(x < -88.0, -88.0, x)
    shifted = x * _LOG2_E + ROUND
    n = shifted - ROUND
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040)))
    return (1.0 + r * (1.0 + r * (1 / 2 + r * (1 / 6 + r * series)))) * power_of_two(shifted)


@helper
def exp2(x: Vector) -> Vector:
    """2 ** x within three roundings, with x clamped to -30..30 so that a product of three results is finite."""
    x = where(x > LARGEST_POWER, LARGEST_POWER, x)
    x = where(x < -LARGEST_POWER, -LARGEST_POWER, x)
    shifted = x + ROUND
    r = x - (shifted - ROUND)
    series = EXP2_SERIES[2] + r * (EXP2_SERIES[3] + r * (EXP2_SERIES[4] + r * EXP2_SERIES[5]))
    return (EXP2_SERIES[0] + r * (EXP2_SERIES[1] + r * series)) * power_of_two(shifted)


@helper
def sigmoid(x: Vector) -> Vector:
    return 1.0 / (1.0 + exp(0.0 - x))


@helper
def tanh(x: Vector) -> Vector:
    return 2.0 / (1.0 + exp(-2.0 * x)) - 1.0


@helper
def relu(x: Vector) -> Vector:
    return where(x < 0.0, 0.0, x)


@helper
def fill(target: Floats, value: float, count: int) -> None:
    for i in range(0, count, LANES):
        store(target + i, value, count - i)


@helper
def copy(target: Floats, source: Floats, count: int) -> None:
    for i in range(0, count, LANES):
        store(target + i, load(source + i, count - i), count - i)


@helper
def transpose(target: Matrix, source: Matrix, rows: int, columns: int) -> None:
    """Transpose `source` [rows, columns] into `target`.

    The last square of each side overlaps the one before, so that none is partial.
    """
    (to, to_row), (start, start_row) = target, source
    if min(rows, columns) < LANES:
        for i in range(rows):
            for j in range(columns):
                to[j * to_row + i] = start[i * start_row + j]
        return
    for row in range(0, rows, LANES):
        for column in range(0, columns, LANES):
            i, j = min(row, rows - LANES), min(column, columns - LANES)
            transpose_square(to + (j * to_row + i), to_row, start + (i * start_row + j), start_row)


@helper
def run_end(mask: Flags, begin: int, limit: int) -> int:
    """Where the run of equal flags that starts at `begin` ends."""
    end = begin + 1
    while end < limit and mask[end] == mask[begin]:
        end += 1
    return end
