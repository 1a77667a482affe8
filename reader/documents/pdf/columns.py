"""The tables on a PDF's page, found by the gutters between its runs of words and by its rules.

liteparse is not used: on real manuals it makes tables of prose and code, and takes rows of data for titles.
"""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from reader.documents.blocks import ITEM, Line
from reader.documents.pdf.marks import Box, Marks
from reader.documents.pdf.words import Run
from reader.documents.tables import Cell

_NUMBER = re.compile(r"\W*\d[\d\W]*")
_LEADER = re.compile(r"(?:\. ?){5}")

Span = tuple[float, float]
Row = dict[int, list[Run]]  # by column


class Table(NamedTuple):
    columns: list[Span]
    rows: list[list[Cell]]
    runs: list[Run]
    is_sure: bool  # otherwise it is a table only if it goes on from the page before


def tables(runs: list[Run], marks: Marks) -> Iterator[Table]:
    """A long way up after prose starts the page's next column, which has tables of its own."""
    start, order = 0, {id(run): index for index, run in enumerate(runs)}
    for at, (last, run) in enumerate(pairwise([*runs, None]), 1):
        if not (last and run) or (last.top - run.top > marks.height / 4 and _wordiness(runs[start:at]) > 4):
            for lines in _regions(_lines(runs[start:at]), marks):
                yield from _table(lines, sorted(chain(*lines), key=lambda x: order[id(x)]), marks)
            start = at


def _wordiness(runs: list[Run]) -> float:
    return statistics.median([run.text.count(" ") + 1 for run in runs] or [0])


def _overlap(run: Run, span: Span) -> bool:
    return run.left < span[1] and span[0] < run.right


def _lines(runs: list[Run]) -> list[list[Run]]:
    lines: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.top):
        lines += [[]] if not lines or run.top - lines[-1][0].top > 0.4 * run.style.size else []
        lines[-1].append(run)
    return [sorted(line, key=lambda run: run.left) for line in lines]


def _regions(lines: list[list[Run]], marks: Marks) -> Iterator[list[list[Run]]]:
    """Each begins with a line of several runs. It ends at a wide gap, or where one run shuts a gutter."""

    def rules_beside(line: list[Run]) -> set[int]:
        return {round(x.left) for x in marks.down if x.top - 1 < line[0].top - line[0].style.size / 3 < x.bottom + 1}

    at = done = 0
    while at < len(lines):
        first, fullest, end, at = at, lines[at], at + 1, at + 1
        if len(fullest) < 2 or (len(fullest) == 2 and ITEM.fullmatch(fullest[0].text)):
            continue
        size, rules = fullest[0].style.size, rules_beside(fullest)
        for index in range(at, len(lines)):
            line, beside = lines[index], rules_beside(lines[index])
            gap, is_within = (line[0].top - lines[index - 1][0].top) / size, bool(rules & beside)
            shuts = len(line) < 2 and sum(_overlap(line[0], (x.left, x.right)) for x in fullest) > 1
            most = 3.5 if is_within or (len(line) > 1 and bool(rules) == bool(beside)) else 2.2
            if gap > most or line[0].style.size > 1.15 * size or (shuts and not (is_within and len(rules) > 2)):
                break
            fullest, rules = max(fullest, line, key=len), rules | beside
            if len(line) > 1 or is_within or (end == index and gap < 1.5 and line[0].left > fullest[0].right):
                end = index + 1
        while first > done and end > at:  # titles that stand close together, or the top of a cell that is centred
            above = lines[first - 1]
            gap, count = lines[first][0].top - above[0].top, sum(len(run.parts or [run]) for run in above)
            is_titles = first == at - 1 and len(fullest) > 2 and len(fullest) - count in (0, 1) and gap < 2.2 * size
            if not (is_titles or (gap < 1.3 * size and len(rules & rules_beside(above)) > 2)):
                break
            first -= 1
        yield lines[first:end]
        at = done = end


def _columns(lines: list[list[Run]], marks: Marks) -> list[Span]:
    """Narrow runs mark them out, and titles come last. A run that would join two of one line's spans them.

    Two that no line fills together are one, such as a title and the numbers that are set to its right.
    """
    found: list[tuple[Span, set[int]]] = []
    rules = [x.left for x in marks.down if x.top < lines[0][0].top - 2 < x.bottom]
    numbered = (
        (x, at) for at, line in enumerate(lines) for x in line if not any(x.left + 2 < y < x.right - 2 for y in rules)
    )
    for run, line in sorted(numbered, key=lambda x: (not x[1], x[0].right - x[0].left)):
        met = [one for one in found if _overlap(run, one[0])]
        if sum(len(filled) for _, filled in met) == len(used := set().union(*(filled for _, filled in met))):
            sides = [run.left, run.right, *(side for span, _ in met for side in span)]
            found = [*(one for one in found if not _overlap(run, one[0])), ((min(sides), max(sides)), used | {line})]
    merged: list[tuple[Span, set[int]]] = []
    for span, filled in sorted(found, key=lambda one: one[0]):
        if merged and not merged[-1][1] & filled and not marks.parts(merged[-1][0][1], span[0], lines[-1][0].top):
            (left, _), before = merged.pop()
            span, filled = (left, span[1]), filled | before
        merged.append((span, filled))
    return [span for span, _ in merged]


def _table(lines: list[list[Run]], runs: list[Run], marks: Marks) -> Iterator[Table]:
    if len(columns := _columns(lines, marks)) < 2:
        return
    grid = _Grid(columns, [x for x in marks.across if x.left < columns[-1][1] and columns[0][0] < x.right])
    drawn = [part for run in runs for part in grid.parted(run)]
    is_ruled, numbers = (
        grid.ruled(lines[0][0].top, lines[-1][0].top),
        sum(bool(_NUMBER.fullmatch(x.text)) for x in drawn),
    )
    by_column = len(list(groupby(drawn, grid.column_of))) == len(columns) and all(len(line) > 1 for line in lines[:3])
    by_column = by_column and (len(lines) > 3 or (len(lines) > 1 and (is_ruled or numbers > 1)))
    is_jumbled = by_column or drawn[0].top > lines[:3][-1][0].top + 1 or drawn[-1].top < lines[0][0].top + 1
    rows = grid.rows(list(chain(*_lines(drawn))) if is_jumbled else drawn)
    cells = list(grid.cells(rows, marks))
    is_prose = _wordiness([run for run in drawn if grid.column_of(run)]) > 4 or (by_column and _wordiness(drawn) > 3)
    is_plain = not is_prose and (len(columns) > 2 or numbers > 0 or not by_column)
    is_titled = all(cell.is_marked for cell in cells[0] if cell.lines)
    is_sure = sum(len(row) > 1 for row in rows) > 1 and (is_ruled or is_titled or is_plain)
    is_code = (
        not is_ruled
        and all(line[0].style.fixed for line in lines)
        and (len(columns) > 2 or numbers or runs[1].style.fixed)
    )
    is_contents = len(columns) < 4 and any(_LEADER.search(run.text) for run in drawn)
    yield from [Table(columns, cells, runs, is_sure)] * (not (is_contents or is_code or (by_column and is_prose)))


class _Grid(NamedTuple):
    columns: list[Span]
    rules: list[Box]

    def column_of(self, run: Run) -> int:
        shared = [min(run.right, right) - max(run.left, left) for left, right in self.columns]
        return shared.index(max(shared))

    def parted(self, run: Run) -> Sequence[Run]:
        return run.parts if len({self.column_of(part) for part in run.parts}) > max(1, len(run.parts) / 2) else [run]

    def ruled(self, above: float, below: float, column: int | None = None) -> bool:
        left, right = (-math.inf, math.inf) if column is None else self.columns[column]
        return any(above < x.top < below and x.left < right and left < x.right - 3 for x in self.rules)

    def rows(self, drawn: list[Run]) -> list[Row]:
        """Most files draw cell by cell, so a row ends where the column goes back. Others draw each wrapped line so."""
        found: list[Row] = []
        for last, run in zip([drawn[0], *drawn], drawn, strict=False):
            at, before = self.column_of(run), self.column_of(last)
            is_ruled = self.ruled(last.top, run.top, at) and self.ruled(last.top, run.top, before)
            is_apart = at == before == 0 and run.top - last.top > 1.6 * run.style.size
            found += [{}] if not found or at < before or is_ruled or is_apart else []
            found[-1].setdefault(at, []).append(run)
        rows = found[:1]
        for row in found[1:]:
            is_words = not any(_NUMBER.fullmatch(cell[0].text) for cell in row.values())
            is_words = is_words and all(
                cell[0].style.bold == rows[-1].get(at, cell)[0].style.bold for at, cell in row.items()
            )
            if (
                is_words
                and 0 not in row
                and row.keys() <= rows[-1].keys()
                and not self.ruled(_top(rows[-1]), _top(row))
            ):
                rows[-1] |= {at: rows[-1][at] + cell for at, cell in row.items()}
            else:
                rows.append(row)
        return rows

    def cells(self, rows: list[Row], marks: Marks) -> Iterator[list[Cell]]:
        """An empty cell that no rule parts from the one above, where its neighbours have one, is merged with it."""
        tops, above = [_top(row) for row in rows], dict[int, list[Run]]()
        is_boxed = all(marks.parts(a[1], b[0], tops[0] - 2) for a, b in pairwise(self.columns))
        for row, between in zip(rows, pairwise([tops[0], *tops]), strict=True):
            is_upper = not above and len(rows) > 2 and len(rows[1]) > len(row)
            owners = (
                _owners(row, self.columns, marks) if is_upper or (is_boxed and len(row) < len(self.columns)) else {}
            )
            if self.ruled(*between):
                row = {at: cell for at, cell in above.items() if not self.ruled(*between, at)} | row
            spans = groupby(owners.get(at, at) for at in range(len(self.columns)))
            yield [_cell(row.get(at, []), len(list(group))) for at, group in spans]
            above = row


def _top(row: Row) -> float:
    return min(cell[0].top for cell in row.values())


def _cell(runs: list[Run], across: int) -> Cell:
    """Totals are bold too, and are no titles."""
    is_title = all(run.style.bold and not re.fullmatch(r"\W*\d+[,.][\d\W]+", run.text) for run in runs)
    lines = [Line(re.sub(r"(?: ?\.){3,}$", "", run.text), run.page) for run in runs]
    return Cell(lines, bool(runs) and is_title, across)


def _owners(row: Row, columns: list[Span], marks: Marks) -> dict[int, int]:
    """For each column, the merged cell that it belongs to: the nearest that no rule parts it from."""
    titles = {at: cell[0] for at, cell in row.items() if at}
    leads = all(abs(run.left - columns[at][0]) < 2 for at, run in titles.items())  # they are set to the left
    owners = {}
    for at, (left, right) in list(enumerate(columns))[1:]:
        free = (
            x for x in titles.items() if not marks.parts(min(right, x[1].right), max(left, x[1].left), x[1].top - 2)
        )
        near = [
            (at - own if leads else abs(x.left + x.right - left - right), own)
            for own, x in free
            if own <= at or not leads
        ]
        owners[at] = at if at in row else min(near, default=(0, at))[1]
    return owners
