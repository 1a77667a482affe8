"""From lines that may be a table to its columns, and to the runs in each cell of each row."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

from reader.documents.pdf.drawing import Box, Ruling
from reader.documents.pdf.runs import Line, Run, is_figure, lines_of
from reader.documents.sentences import leads_on

_FLUSH = 2  # points: a run that starts so near the first column belongs to it, however far it reaches
_WRAPPED = 1.9  # ems: the most from one line of a cell to its next

Row = dict[int, list[Run]]  # the runs of each filled cell, by its column


class Span(NamedTuple):
    left: float
    right: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


class Grid:
    def __init__(self, lines: list[Line], ruling: Ruling) -> None:
        self.ruling, self.columns = ruling, _columns(lines, ruling)
        size, left, right = lines[0][0].style.size, self.columns[0].left, self.columns[-1].right
        top, bottom = lines[0][0].baseline, lines[-1][0].baseline
        within = (x for x in ruling.across if x.left < right and left < x.right and top < x.top < bottom - size / 2)
        self._rules = sorted((rule for rule in within if not _underlines(rule, lines)), key=lambda rule: rule.top)
        self._heights = [rule.top for rule in self._rules]
        self.is_boxed = len(self.columns) > 1 and any(
            all(ruling.parts(a.right, b.left, line[0].baseline - 2) for a, b in pairwise(self.columns))
            for line in (lines[0], lines[len(lines) // 2], lines[-1])
        )
        self._lines = [[part for run in line for part in self._parted(run)] for line in lines]
        self._column = {run.order: self._column_of(run) for run in chain(*self._lines)}
        self._column |= {line[0].order: 0 for line in self._lines if abs(line[0].left - left) < _FLUSH}
        self.rows = self._rows()

    @property
    def is_ruled(self) -> bool:
        return bool(self._rules)

    def has_rule(self, above: float, below: float, column: int | None = None) -> bool:
        """Whether a rule runs between two baselines, in a given column or in any."""
        rules = self._rules[bisect_right(self._heights, above) : bisect_left(self._heights, below)]
        left, right = (-math.inf, math.inf) if column is None else self.columns[column]
        return any(rule.left < right and left < rule.right - 3 for rule in rules)

    def _column_of(self, run: Run) -> int:
        shared = [min(run.right, right) - max(run.left, left) for left, right in self.columns]
        return shared.index(max(shared))

    def _parted(self, run: Run) -> Sequence[Run]:
        """Cells that stand close together were taken for one run."""
        return run.parts if len(set(map(self._column_of, run.parts))) > max(1, len(run.parts) / 2) else [run]

    def _rows(self) -> list[Row]:
        rows: list[Row] = []
        parted = sum(self.has_rule(a[0].baseline, b[0].baseline) for a, b in pairwise(self._lines))
        rules_part_rows = parted >= 2 and (self.is_boxed or 4 * parted >= len(self._lines))
        for runs in self._drawn_rows():
            row: Row = {}
            for run in runs:
                row.setdefault(self._column[run.order], []).append(run)
            if rows and self._is_rest_of(rows[-1], row, rules_part_rows):
                for column, cell in row.items():
                    rows[-1].setdefault(column, []).extend(cell)
            else:
                rows.append(row)
        return [dict(sorted(row.items())) for row in rows]

    def _drawn_rows(self) -> list[Line]:
        """Most files draw cell by cell, so the lines over which one cell is drawn belong to one row."""
        line_of = {run.order: at for at, line in enumerate(self._lines) for run in line}
        is_joined = [False] * len(self._lines)  # to the line above
        for a, b in pairwise(sorted(chain(*self._lines), key=lambda run: run.order)):
            is_below = 0 < b.baseline - a.baseline < _WRAPPED * b.style.size and not self.has_rule(
                a.baseline, b.baseline
            )
            is_alike = a.style.bold == b.style.bold and not (is_figure(a.text) and is_figure(b.text))
            if self._column[a.order] == self._column[b.order] and is_below and is_alike:
                for at in range(line_of[a.order] + 1, line_of[b.order] + 1):
                    is_joined[at] = True
        drawn = [self._column[run.order] for run in sorted(chain(*self._lines), key=lambda run: run.order)]
        is_by_column = sum(a != b for a, b in pairwise(drawn)) < len(self.columns)
        rows: list[Line] = []
        for at, line in enumerate(self._lines):
            is_overlapping = at and line[0].baseline - self._lines[at - 1][0].baseline < 0.8 * line[0].style.size
            if is_overlapping or (is_joined[at] and not (is_by_column and self._is_full(line))):
                rows[-1] += line
            else:
                rows.append(list(line))
        return rows

    def _is_full(self, line: Line) -> bool:
        """Whether a line has a first cell and others, and does not go on with their sentences."""
        is_running_on = line[0].text[0].islower() and not self._lines[0][0].text[0].islower()
        return len(line) > 1 and not self._column[line[0].order] and not is_running_on

    def _is_rest_of(self, above: Row, row: Row, rules_part_rows: bool) -> bool:
        """Whether a row only holds the next lines of the cells above, as in a table that is drawn line by line."""
        bottom, top = max(cell[-1].baseline for cell in above.values()), top_of(row)
        firsts = {column: cell[0] for column, cell in row.items()}
        shared = [(above[column][-1], run) for column, run in firsts.items() if column in above]
        if self.has_rule(bottom, top) or top - bottom > _WRAPPED * max(run.style.size for run in firsts.values()):
            return False
        if any(is_figure(run.text) or run.style.bold != last.style.bold for last, run in shared):
            return False
        is_running_on = [
            run.text[0].islower() and above[at][0].text[0].isupper() for at, run in firsts.items() if at in above
        ]
        if rules_part_rows:
            return len(row) < len(self.columns) or any(is_running_on)
        if len(shared) < len(row):
            return False
        last, run = shared[-1]
        is_mid_sentence = len(self.columns) == 2 and leads_on(last.text) and run.text[0].islower()
        return 0 not in row or all(is_running_on) or is_mid_sentence


def top_of(row: Row) -> float:
    return min(cell[0].baseline for cell in row.values())


def cell_lines(cell: list[Run]) -> list[Line]:
    return lines_of(cell) if len(cell) > 1 else [cell]


def _underlines(rule: Box, lines: list[Line]) -> bool:
    """Whether a rule only underlines some words, as a link's does."""
    at = bisect_right(lines, rule.top + 1, key=lambda line: line[0].baseline) - 1
    return any(
        rule.top - run.baseline < 0.25 * run.style.size and run.left - 2 < rule.left and rule.right < run.right + 2
        for run in lines[at]
    )


def _columns(lines: list[Line], ruling: Ruling) -> list[Span]:
    """Narrow runs mark the columns out, and titles come last. A run that would join two of one line's spans them."""
    found: list[tuple[Span, set[int]]] = []  # each column, and the lines that fill it
    height = lines[len(lines) // 2][0].baseline - 2
    rules = [rule.left for rule in ruling.down if rule.top < height < rule.bottom]
    numbered = [(run, at) for at, line in enumerate(lines) for run in line]
    uncrossed = [(run, at) for run, at in numbered if not any(run.left + 2 < x < run.right - 2 for x in rules)]
    for run, at in sorted(uncrossed or numbered, key=lambda one: (not one[1], one[0].right - one[0].left)):
        met = [one for one in found if run.left <= one[0].right and one[0].left <= run.right]
        if len(met) == 1:
            filled = met[0][1]
        elif len(filled := set().union(*(own for _, own in met))) < sum(len(own) for _, own in met):
            continue
        filled.add(at)
        left, right = min([run.left, *(x.left for x, _ in met)]), max([run.right, *(x.right for x, _ in met)])
        found = [*(one for one in found if not any(one is other for other in met)), (Span(left, right), filled)]
    return _merged(sorted(found, key=lambda one: one[0]), ruling, lines[-1][0].baseline - 2)


def _merged(found: list[tuple[Span, set[int]]], ruling: Ruling, height: float) -> list[Span]:
    """Two columns that no line fills together are one, such as a title and the numbers that are set to its right."""
    merged: list[tuple[Span, set[int]]] = []
    for span, filled in found:
        if merged and not merged[-1][1] & filled and not ruling.parts(merged[-1][0].right, span.left, height):
            before, also_filled = merged.pop()
            span, filled = Span(before.left, span.right), filled | also_filled
        merged.append((span, filled))
    return [span for span, _ in merged]
