"""A workbook's sheets, each a heading over its tables. A place is a row."""

from bisect import bisect
from collections.abc import Iterator

from reader.documents import sizes
from reader.documents.blocks import Block, Kind, Line
from reader.documents.tables import Cell, row_blocks
from reader.formats import limits
from reader.formats.cells import Sheet
from reader.formats.grids import shown_sheets


def sheet_blocks(content: bytes) -> Iterator[Block]:
    """After a blank row, a row of texts begins a new table if the last had numbers or other columns."""
    for sheet in shown_sheets(content):
        tables: list[list[int]] = []
        for row, cells in sorted(sheet.rows.items()):
            above = sheet.rows[tables[-1][-1]] if tables else {}
            is_words, was_words = (all(isinstance(x, str) for x in one.values()) for one in (cells, above))
            is_new = not tables or (
                row - tables[-1][-1] > 1 and is_words and not (was_words and above.keys() == cells.keys())
            )
            tables += [[]] * (is_new and (not tables or (len(above) > 1 and row - 1 not in sheet.hidden)))
            tables[-1].append(row)
        yield from [Block([Line(sheet.name, 1)], Kind.HEADING)] * bool(tables)
        yield from (block for rows in tables for block in row_blocks(list(_rows(sheet, rows))))


def _rows(sheet: Sheet, rows: list[int]) -> Iterator[list[Cell]]:
    columns = sorted({column for row in rows for column in sheet.rows[row]})
    sizes.check(len(rows) * len(columns), limits.DOCUMENT_SHEET_CELLS, "cells in one table")
    covered: dict[int, int] = {}  # by column, the last row that a merged cell reaches
    for index, row in enumerate(rows):
        cells = []
        for at, column in enumerate(columns):
            if covered.get(column, -1) < row:
                last, value = sheet.merged.get((row, column), row), sheet.rows[row].get(column, "")
                across = max(1, bisect(columns, sheet.spread.get((row, column), column)) - at)
                covered |= dict.fromkeys(columns[at : at + across], last)
                text = value if isinstance(value, str) else value.shown or value.value
                cells.append(Cell([Line(text, row + 1)], False, across, max(1, bisect(rows, last) - index)))
        yield cells
