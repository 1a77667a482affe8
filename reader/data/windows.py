"""Overlapping windows over a context that is longer than the model reads at once."""

from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Window:
    """A window's token positions. Of the windows that hold a token, the one where it is most central owns it."""

    start: int
    end: int
    owned_start: int
    owned_end: int


def windows(length: int, size: int, overlap: int) -> list[Window]:
    """The fewest windows of `size` that cover `length` tokens and share at least `overlap`, evenly spaced."""
    if length <= size:
        return [Window(0, length, 0, length)]
    gaps = -(-(length - size) // (size - overlap))
    starts = [index * (length - size) // gaps for index in range(gaps + 1)]
    borders = [0, *((left + size + right) // 2 for left, right in pairwise(starts)), length]
    return [Window(start, start + size, *owned) for start, owned in zip(starts, pairwise(borders), strict=True)]
