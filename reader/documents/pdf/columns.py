"""A page's reading order: from the top down, but one column after another where text stands side by side.

A gutter parts two columns of text, or else the cells of rows, such as labels and their values. The order of drawing is
evidence for which it is, and so is the text on its two sides.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from reader.documents.blocks import ITEM
from reader.documents.pdf.drawing import Ruling
from reader.documents.pdf.gutters import gutters
from reader.documents.pdf.runs import LEADER, Line, Run, gap_between, is_figure, is_right_to_left, lines_of, usual_words

_APART = 2.5  # ems between two baselines that belong to different things
_BOX_HEIGHT = 15  # ems
_FARTHEST_VALUE = 25  # ems from its name, when nothing else pairs them
_LEAP = 4  # ems down a side, past other text, which show that the drawing has gone on to something else
_TALL = 5  # lines side by side, which are more than the cells of a table's row usually have
_MOST = 0.6  # the share of a side's runs that says what it is
_CODE = 0.9  # the share of runs of fixed width from which a gutter is only the layout of code
_LINES_PER_CROSSING = 5  # Between two columns, the drawing crosses the gutter less often than this.
_KEY_FIGURE = 1.3  # its size against that of its caption
_MOST_GUTTERS, _MOST_CUTS = 12, 40  # that are tried in one part of a page, and made in all of it


class Column(NamedTuple):
    lines: list[Line]
    margin: float  # where its lines start, unless they are indented
    is_box: bool = False  # it is a short block beside others, such as an address


class _Band(NamedTuple):
    """The runs on the two sides of a gutter, over a part of its height."""

    left: list[Run]
    right: list[Run]

    @property
    def top(self) -> float:
        return min(run.baseline for run in chain(*self))

    @property
    def bottom(self) -> float:
        return max(run.baseline for run in chain(*self))


def columns(lines: list[Line], ruling: Ruling, margin: float) -> Iterator[Column]:
    waiting, cuts = [Column(lines, margin)], 0
    while waiting:
        lines, margin, is_box = column = waiting.pop()
        band = _side_by_side(lines, ruling) if cuts < _MOST_CUTS else None
        if band is None:
            yield column
            continue
        cuts += 1
        top, taken = band.top, {run.order for run in chain(*band)}
        rest = [run for line in lines for run in line if run.order not in taken]
        is_short = band.bottom - top < _BOX_HEIGHT * band.left[0].style.size
        sides = [(band.left, margin, is_short), (band.right, min(run.left for run in band.right), is_short)]
        if is_right_to_left(chain(*band)):
            sides.reverse()
        above, below = [run for run in rest if run.baseline < top], [run for run in rest if run.baseline >= top]
        parts = [(above, margin, is_box), *sides, (below, margin, is_box)]
        waiting += [Column(lines_of(runs), start, is_short) for runs, start, is_short in reversed(parts) if runs]


def _side_by_side(lines: list[Line], ruling: Ruling) -> _Band | None:
    """Two columns of text, the tallest that there are."""
    for gutter in sorted(gutters(lines), key=lambda gutter: gutter.first - gutter.end)[:_MOST_GUTTERS]:
        beside = lines[gutter.first : gutter.end]
        middle = gutter.middle
        rules = sorted(rule.top for rule in ruling.across if rule.left - 1 < middle < rule.right + 1)
        if _share(list(chain(*beside)), lambda run: run.style.fixed) > _CODE:
            continue
        for find in (_key_figures, _drawn_apart, _prose_drawn_by_row):
            if band := find(beside, middle, rules):
                return band
    return None


def _band(lines: Sequence[Line], middle: float) -> _Band:
    runs = list(chain(*lines))
    return _Band([run for run in runs if run.left < middle], [run for run in runs if run.left >= middle])


def _is_shared(line: Line, middle: float) -> bool:
    return line[0].left < middle <= line[-1].left


def _key_figures(lines: list[Line], middle: float, rules: list[float]) -> _Band | None:
    """Large figures in a row, each with a caption in smaller type below or above it."""
    smallest = min(line[0].style.size for line in lines)
    for at, line in enumerate(lines):
        size = line[0].style.size
        if size < _KEY_FIGURE * smallest or not _is_shared(line, middle):
            continue
        if not all(any(map(str.isdigit, run.text)) for run in line):
            continue
        first, end = at, at + 1
        while end < len(lines) and _is_caption(lines[end], lines[end - 1], size):
            end += 1
        if at and len(lines[at - 1]) == len(line) and _is_caption(lines[at - 1], line, size):
            first -= 1
        if any(_is_shared(one, middle) for one in lines[first:end] if one is not line):
            return _band(lines[first:end], middle)
    return None


def _is_caption(line: Line, neighbour: Line, size: float) -> bool:
    if any(run.style.size * _KEY_FIGURE > size or is_figure(run.text) for run in line):
        return False
    return abs(line[0].baseline - neighbour[0].baseline) < 2 * max(line[0].style.size, neighbour[0].style.size)


def _drawn_apart(lines: list[Line], middle: float, rules: list[float]) -> _Band | None:
    """Text that is drawn down one side before the other, unless it is a table's row or its sides belong together."""
    if all(a.order < b.order for a, b in pairwise(chain(*lines))):
        return None
    bands = _drawn_bands(lines, middle, rules)
    shared = [at for at, band in enumerate(bands) if band.left and band.right]
    for rank, at in enumerate(shared):
        band = bands[at]
        if len(band.left) == len(band.right) == 1:
            continue
        left, right = lines_of(band.left), lines_of(band.right)
        is_term = len(left) == 1 and abs(left[0][0].baseline - right[0][0].baseline) < left[0][0].style.size
        is_drawn_apart = _crossings(band, middle) <= 2 + (len(left) + len(right)) / _LINES_PER_CROSSING
        if is_term or max(len(left), len(right)) < 2 or not is_drawn_apart:
            continue
        neighbours = [bands[other] for other in shared[max(0, rank - 1) : rank + 2] if other != at]
        if _is_row(band, neighbours, len(shared), rules):
            continue
        if not _are_rows(left, right, _count(rules, band.top, band.bottom) > 0):
            return _extended(bands, at)
    return None


def _is_row(band: _Band, neighbours: list[_Band], rows: int, rules: list[float]) -> bool:
    """Whether a band is one row of a table, which would have so many rows, and these above and below it."""
    left, right, reach = lines_of(band.left), lines_of(band.right), _APART * band.left[0].style.size
    is_tall = min(_lines_beside(left, right), _lines_beside(right, left)) >= _TALL
    is_between_rules = _count(rules, band.top - reach, band.top) and _count(rules, band.bottom, band.bottom + reach)
    if is_between_rules and len(rules) > 2 and rows > (2 if is_tall else 1):
        return True
    is_close = any(max(band.top - other.bottom, other.top - band.bottom) < reach for other in neighbours)
    has_figures = sum(is_figure(run.text) for run in left[0] + right[0]) > 1 + len(right) / 2
    return (is_close or has_figures) and not is_tall


def _crossings(band: _Band, middle: float) -> int:
    """How often the drawing goes from one side to the other."""
    drawn = sorted(chain(*band), key=lambda run: run.order)
    return sum((a.left < middle) != (b.left < middle) for a, b in pairwise(drawn))


def _count(heights: list[float], top: float, bottom: float) -> int:
    """How many of some sorted heights lie between two others."""
    return max(0, bisect_left(heights, bottom) - bisect_right(heights, top))


def _lines_beside(lines: list[Line], other: list[Line]) -> int:
    top, bottom = other[0][0].baseline - 2, other[-1][0].baseline + 2
    return sum(top < line[0].baseline < bottom for line in lines)


def _drawn_bands(lines: list[Line], middle: float, rules: list[float]) -> list[_Band]:
    """What is drawn in one go down one side stays together, and so does all that stands level with it."""
    left_heights, right_heights = (sorted(run.baseline for run in side) for side in _band(lines, middle))

    def follows(last: Run, run: Run) -> bool:
        size, heights = run.style.size, left_heights if run.left < middle else right_heights
        if (last.left < middle) != (run.left < middle) or run.baseline < last.baseline - size:
            return False
        is_leap = run.baseline - last.baseline > _LEAP * size and _count(
            heights, last.baseline + size, run.baseline - size
        )
        return not is_leap and not _count(rules, last.baseline, run.baseline)

    strokes: list[list[Run]] = []
    for run in sorted(chain(*lines), key=lambda run: run.order):
        if strokes and follows(strokes[-1][-1], run):
            strokes[-1].append(run)
        else:
            strokes.append([run])
    bands, bottom = list[_Band](), -math.inf
    for stroke in sorted(strokes, key=lambda stroke: stroke[0].baseline):
        if stroke[0].baseline - 0.8 * stroke[0].style.size > bottom:
            bands.append(_Band([], []))
        (bands[-1].left if stroke[0].left < middle else bands[-1].right).extend(stroke)
        bottom = max(bottom, stroke[-1].baseline)
    return bands


def _extended(bands: list[_Band], at: int) -> _Band:
    """A band with the rest of its right side, where that is the longer one."""
    left, right = bands[at]
    if at + 1 < len(bands) and not bands[at + 1].left and bands[at + 1].right[0].order > right[0].order:
        right = right + bands[at + 1].right
    return _Band(left, right)


def _share(runs: Sequence[Run], test: Callable[[Run], object]) -> float:
    return sum(bool(test(run)) for run in runs) / len(runs)


def _are_rows(left: list[Line], right: list[Line], is_ruled: bool) -> bool:
    """Whether the lines of two sides pair up, as labels do with values and as the columns of a table do."""
    if len(right) == 1 and len(left) > 1:
        return is_figure(right[0][0].text)
    before, after = [line[-1] for line in left], [line[0] for line in right]
    if _share(before, lambda run: ITEM.fullmatch(run.text)) >= _MOST:
        return True
    paired = len(left) + len(right) - len(lines_of(before + after))
    if paired < 0.8 * min(len(left), len(right)) or _is_prose(before) or any(map(_has_leader, chain(*left))):
        return False
    are_labels = _share(before, lambda run: run.text.endswith(":")) >= _MOST
    if are_labels or (_share(before, lambda run: run.style.bold) > 0.9 and not any(run.style.bold for run in after)):
        return True
    if _is_prose(after) or _share(before + after, lambda run: ITEM.match(run.text)) >= _MOST:
        return False
    if is_ruled or max(_share(side, lambda run: is_figure(run.text)) for side in (before, after)) >= _MOST:
        return True
    if len(left) != len(right):
        return False
    if _is_headed(before) and _is_headed(after):
        return len(left[0]) + len(right[0]) > 2 and usual_words(before + after) <= 3
    if len(left[0]) + len(right[0]) > 2:
        return usual_words(before) <= 2 and usual_words(after) <= 2
    return _are_named(before, after)


def _are_named(names: list[Run], values: list[Run]) -> bool:
    """Whether two plain columns read as names and values: both are short, the names differ, and the values are near."""
    if usual_words(names) > 2 or usual_words(values) > 4 or len({run.text for run in names}) < _MOST * len(names):
        return False
    return min(map(gap_between, names, values)) < _FARTHEST_VALUE


def _has_leader(run: Run) -> bool:
    return LEADER.search(run.text) is not None


def _is_headed(runs: list[Run]) -> bool:
    """Whether the first line names the rest, as "Bill to" does an address."""
    return runs[0].text.endswith(":") or runs[0].style != runs[-1].style


def _is_prose(runs: list[Run]) -> bool:
    """Whether the lines are of about one length, and sentences run on from each to the next."""
    if len(runs) < 3 or usual_words(runs) < 4 or _share(runs, lambda run: run.style.fixed) >= _MOST:
        return False
    widths = sorted(run.right - run.left for run in runs)
    is_filled = widths[len(widths) // 3] > 0.7 * widths[-1 - len(widths) // 10]
    return is_filled and _share(runs[1:], lambda run: run.text[0].islower()) >= 0.4


def _prose_drawn_by_row(lines: list[Line], middle: float, rules: list[float]) -> _Band | None:
    """Prose on both sides, which is drawn a line of each at a time. A table's cells are drawn one by one."""
    shared = [at for at, line in enumerate(lines) if _is_shared(line, middle)]
    if len(shared) < 3 or not all(max(run.text.count(" ") for run in lines[at]) > 1 for at in shared[:2]):
        return None
    first, end = shared[0], shared[-1] + 1
    while end < len(lines) and lines[end][0].baseline - lines[end - 1][0].baseline < 1.6 * lines[end][0].style.size:
        end += 1
    if _count(rules, lines[first][0].baseline, lines[end - 1][0].baseline):
        return None
    band = _band(lines[first:end], middle)
    before, after = [line[-1] for line in lines_of(band.left)], [line[0] for line in lines_of(band.right)]
    if not all(_is_prose(side) and any("." in run.text for run in side) for side in (before, after)):
        return None
    return band if _crossings(band, middle) >= 1.5 * len(shared) else None
