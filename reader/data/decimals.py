"""Rows of decimal numbers to an array, several times faster than `np.loadtxt` and with the same values."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_EACH_BYTE = 0x0101010101010101
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], np.uint64)


def parse_rows(rows: Sequence[str], width: int) -> NDArray[np.float32] | None:
    """[rows, width], or None unless every row is `width` finite numbers with one space between them."""
    text = " ".join(rows)
    if not text.isascii():
        return None
    # The padding ends the last number, and lets eight bytes be read after any decimal point.
    data = np.frombuffer(text.encode() + b" " + bytes(16), np.uint8)
    ends = np.flatnonzero(data == ord(" "))
    row_ends = np.cumsum([len(row) + 1 for row in rows]) - 1
    if not np.array_equal(ends[width - 1 :: width], row_ends):
        return None
    starts = np.concatenate(([0], ends[:-1] + 1))

    values, plain = _parse_plain(data, starts, ends)
    others = np.flatnonzero(~plain)
    try:
        if len(others) > len(values) // 4:
            values = np.loadtxt([text + " 0"], delimiter=" ", comments=None)[:-1]  # never an empty line, which warns
        else:
            spans = zip(starts[others].tolist(), ends[others].tolist(), strict=True)
            values[others] = [float(text[start:end]) for start, end in spans]
    except ValueError:
        return None
    if not (np.abs(values) <= np.finfo(np.float32).max).all():
        return None
    return values.astype(np.float32).reshape(-1, width)


def _parse_plain(
    data: NDArray[np.uint8], starts: NDArray[np.intp], ends: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """The values of numbers such as -0.12345, with one digit before the point and at most eight after, and which
    numbers have that form. Nearly all in a vectors file do.

    The eight bytes after each point are read as one integer, so that an operation handles all its digits at once.
    """
    negative = data.take(starts) == ord("-")
    first = starts + negative
    units = data.take(first) - np.uint8(ord("0"))
    places = ends - first - 2
    plain = (units < 10) & (data[1:].take(first) == ord(".")) & (places <= 8)

    digits = np.ndarray(len(data) - 9, "<u8", data, offset=2, strides=(1,))[first]
    digits ^= ord("0") * _EACH_BYTE
    digits &= _LOW_BYTES.take(places, mode="clip")  # what follows the number becomes trailing zeros
    plain &= ((digits + 0x76 * _EACH_BYTE) | digits) & (0x80 * _EACH_BYTE) == 0  # a byte over 9 sets its top bit
    # Neighbours merge three times: eight digits, four pairs, two fours, one number.
    for bits, scale, keep in (8, 10, 0x00FF00FF00FF00FF), (16, 100, 0x0000FFFF0000FFFF), (32, 10_000, 0xFFFFFFFF):
        digits *= (scale << bits) + 1
        digits >>= bits
        digits &= keep

    # Both sides of the division are exact, so it rounds as `float` would.
    values = units * 1e8
    values += digits.view(np.int64)
    values /= 1e8 - 2e8 * negative
    return values, plain
