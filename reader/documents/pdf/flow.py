"""All of a PDF's lines and tables in one sequence, in reading order."""

from collections.abc import Iterator
from itertools import chain, count, pairwise
from typing import NamedTuple

from reader.documents.blocks import ITEM, text_of
from reader.documents.pdf.cells import Table, is_table, table_of
from reader.documents.pdf.columns import Column, columns
from reader.documents.pdf.grids import Grid, cell_lines
from reader.documents.pdf.pages import Page
from reader.documents.pdf.parts import Item, PlacedTable, TextLine
from reader.documents.pdf.regions import regions
from reader.documents.pdf.runs import (
    LEADER,
    Line,
    Run,
    common_style,
    gap_between,
    has_small_number,
    is_right_to_left,
    lines_of,
)
from reader.documents.tables import Cell

_TAB = 2  # ems: a wider gap parts the entries of a row, and is no stretched space
_BETWEEN = 6  # lines, such as a note, may stand between the parts of a table
_DRIFT = 20  # points by which a table's columns may move from one page to the next
_LABEL_WORDS = 5
_NARROW, _SMALL_LETTERS = 15, 0.6  # ems across a narrow column of prose, and the share of its words without capitals


def flow(pages: list[Page], margins: list[float]) -> list[Item]:
    """The lines and tables in order, with a table over several pages given once. `margins` are where lines start."""
    made = _Flow()
    for page, margin in zip(pages, margins, strict=True):
        made.add_page(page, margin)
    return made.items


class _Flow:
    def __init__(self) -> None:
        self.items: list[Item] = []
        self._columns = count()
        self._table: Table | None = None  # the latest
        self._table_page = self._table_end = 0  # the page that it has reached, and where it ends among the items

    def add_page(self, page: Page, margin: float) -> None:
        for column in columns(page.lines, page.ruling, margin):
            placing = _Placing(column, page.number, next(self._columns))
            for lines, may_be_table in regions(column.lines, page.ruling):
                if not may_be_table or _is_code(lines, page) or _is_justified(lines):
                    self.items += map(placing.line, lines)
                elif _are_labelled(lines):
                    self.items += map(placing.line, _label_by_label(lines))
                elif not self._add_table(grid := Grid(lines, page.ruling), placing):
                    self.items += self._cell_by_cell(grid, placing)
        aside = next(self._columns)
        self.items += (TextLine(x.text, 0, 0, 0, x.style, page.number, aside, is_aside=True) for x in page.asides)

    def _add_table(self, grid: Grid, placing: "_Placing") -> bool:
        """Take a grid as a table or as the rest of the latest one, and say whether it is either."""
        last = self._table if self._table_page + 1 == placing.page and self._is_only_interrupted() else None
        if last and _goes_on_from(last, table := table_of(grid, placing.page)):
            _extend(last, table)
        elif is_table(grid):
            self._table, left = table_of(grid, placing.page), grid.columns[0].left - placing.column.margin
            self.items.append(PlacedTable(self._table, placing.page, placing.number, left))
        else:
            return False
        self._table_page, self._table_end = placing.page, len(self.items)
        return True

    def _is_only_interrupted(self) -> bool:
        """Whether what has come since the latest table is no more than a note. A heading would start another."""
        since = self.items[self._table_end : self._table_end + _BETWEEN + 1]
        return len(since) <= _BETWEEN and all(
            isinstance(x, TextLine) and (x.is_aside or not x.style.bold) for x in since
        )

    def _cell_by_cell(self, grid: Grid, placing: "_Placing") -> Iterator[TextLine]:
        """The lines of a grid that is no table. Where texts of several lines stand side by side, each is a box."""
        for row in grid.rows:
            cells, lines = [cell_lines(cell) for cell in row.values()], lines_of(chain(*row.values()))
            shared_lines = sum(map(len, cells)) - len(lines)
            if shared_lines >= len(cells) and any(len(cell) > 1 for cell in cells[:-1]):
                for cell in cells:
                    box = _Placing(placing.column._replace(is_box=True), placing.page, next(self._columns))
                    yield from map(box.line, cell)
            elif len(cells[0]) > 1 and len(lines[0]) > 1 and not lines[0][0].style.fixed:
                yield from map(placing.line, chain(*cells))  # Only its first cell is wrapped.
            else:
                yield from map(placing.line, lines)


class _Placing(NamedTuple):
    column: Column
    page: int
    number: int

    def line(self, runs: Line) -> TextLine:
        first, margin = runs[0], self.column.margin
        main = max(runs, key=lambda run: len(run.text))
        style = common_style(runs)
        text = "  ".join(run.text for run in (runs[::-1] if len(runs) > 1 and is_right_to_left(runs) else runs))
        second = runs[1].left if len(runs) > 1 else first.plain_from
        entries = runs[1:] if ITEM.fullmatch(first.text) else runs
        is_row = any(gap_between(a, b) > _TAB for a, b in pairwise(entries)) or bool(LEADER.search(text))
        left, right, second = first.left - margin, runs[-1].right - margin, second - margin if second else 0
        return TextLine(
            text, left, right, main.baseline, style, self.page, self.number, second, is_row, self.column.is_box
        )


def _is_code(lines: list[Line], page: Page) -> bool:
    top, bottom = lines[0][0].baseline, lines[-1][0].baseline
    is_fixed = all(common_style(line).fixed or (len(line) == 1 and line[0].text.isdecimal()) for line in lines)
    is_listing = 2 * sum(has_small_number(line) and common_style(line).fixed for line in lines) >= len(lines)
    return (is_fixed or is_listing) and not any(top < rule.top < bottom for rule in page.ruling.across)


def _is_justified(lines: list[Line]) -> bool:
    """Whether they are a narrow column of prose, whose few spaces were stretched so that its lines end together."""
    left, right, size = lines[0][0].left, lines[0][-1].right, lines[0][0].style.size
    if right - left > _NARROW * size or any(run.style.bold for run in chain(*lines)):
        return False
    is_flush = all(abs(line[0].left - left) < size / 2 and abs(line[-1].right - right) < size / 2 for line in lines)
    words = [word for run in chain(*lines) for word in run.text.split()]
    return is_flush and sum(map(str.islower, words)) > _SMALL_LETTERS * len(words)


def _is_label(run: Run, value: Run) -> bool:
    if run.text.count(" ") >= _LABEL_WORDS or value.text.endswith(":") or not any(map(str.isalpha, run.text)):
        return False
    return run.text.endswith(":") or (run.style.bold and not value.style.bold)


def _is_pairs(line: Line) -> bool:
    return len(line) % 2 == 0 and all(map(_is_label, line[::2], line[1::2]))


def _are_labelled(lines: list[Line]) -> bool:
    """Whether most lines hold several labels, each before its value, as the head of an invoice does."""
    return any(len(line) > 2 and _is_pairs(line) for line in lines) and 2 * sum(map(_is_pairs, lines)) > len(lines)


def _label_by_label(lines: list[Line]) -> Iterator[Line]:
    for line in lines:
        if _is_pairs(line):
            for label, value in zip(line[::2], line[1::2], strict=True):
                yield [label._replace(text=f"{label.text.rstrip(': ')}:"), value]
        else:
            yield line


def _goes_on_from(last: Table, table: Table) -> bool:
    """Whether it has the same columns, and the same titles or none."""
    if len(last.columns) != len(table.columns):
        return False
    if _texts(table.rows[0]) == _texts(last.rows[0]):
        return True
    pairs = zip(last.columns, table.columns, strict=True)
    is_aligned = all(a.left < b.right + _DRIFT and b.left < a.right + _DRIFT for a, b in pairs)
    return is_aligned and not all(cell.is_marked for cell in table.rows[0] if cell.lines)


def _extend(last: Table, table: Table) -> None:
    rows, above = list(table.rows), last.rows[-1]
    if _texts(rows[0]) == _texts(last.rows[0]):
        rows.pop(0)
    # Words with no first cell are the rest of a row that the page's end cut.
    if rows and not rows[0][0].lines and len(rows[0]) == len(above) and not any(map(str.isdigit, _texts(rows[0]))):
        above[:] = [cell._replace(lines=cell.lines + more.lines) for cell, more in zip(above, rows.pop(0), strict=True)]
    last.rows.extend(rows)


def _texts(row: list[Cell]) -> list[str]:
    return [text_of(cell.lines) for cell in row]
