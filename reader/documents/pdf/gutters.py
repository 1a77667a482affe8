"""The gutters among a page's lines: strips down the page that no run crosses, with text on both sides."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.pdf.runs import Line, Run

_NARROWEST = 0.7  # ems


class Gutter(NamedTuple):
    left: float
    right: float
    first: int  # the index of its first line
    end: int = 0  # and of the line that closes it

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


def gutters(lines: list[Line]) -> Iterator[Gutter]:
    """Each starts as a gap in two lines taken together, and goes up and down until a run closes it."""
    open_: list[Gutter] = []
    for at, line in enumerate(lines):
        narrowed = []
        for gutter in open_:
            if free := _narrowed(gutter, line):
                narrowed.append(free)
            else:
                yield gutter._replace(end=at)
        open_ = narrowed
        for left, right in _gaps(line + lines[at + 1] if at + 1 < len(lines) else []):
            if not any(left < gutter.right and gutter.left < right for gutter in open_):
                gutter = Gutter(left, right, at)
                while gutter.first and (free := _narrowed(gutter, lines[gutter.first - 1])):
                    gutter = free._replace(first=gutter.first - 1)
                open_.append(gutter)
    yield from (gutter._replace(end=len(lines)) for gutter in open_)


def _gaps(runs: list[Run]) -> Iterator[tuple[float, float]]:
    edge = math.inf
    for run in sorted(runs, key=lambda run: run.left):
        if run.left - edge >= _NARROWEST * run.style.size:
            yield edge, run.left
        edge = run.right if edge == math.inf else max(edge, run.right)


def _narrowed(gutter: Gutter, line: Line) -> Gutter | None:
    """The widest part of a gutter that a line leaves free, if that is wide enough."""
    left, right = gutter.left, gutter.right
    for run in line:
        if run.left < right and left < run.right:
            if run.left - left > right - run.right:
                right = run.left
            else:
                left = run.right
            if right - left < _NARROWEST * run.style.size:
                return None
    return Gutter(left, right, gutter.first)
