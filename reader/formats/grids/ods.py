"""The sheets of an .ods file, which stores each number as it is shown, and equal rows or cells as one with a count."""

from bisect import bisect
from collections.abc import Iterator
from copy import deepcopy

from reader.formats.cells import MOST_COLUMNS, Cell, Number, Sheet, text_of
from reader.formats.looks import PLAIN, WHITE, Look, Run
from reader.formats.number_formats import number
from reader.formats.odf import DRAW, OFFICE, STYLE, TABLE, TEXT, Styles, check_repeats, check_unlocked, count
from reader.formats.packages import Element, Package

REPEATED_CELLS = 1_000_000  # The most filled cells that a file's counts may stand for.

_EXACT_DIGITS = 15
_SHEET, _COLUMN, _ROW, _CELL = (f"{TABLE}table{ending}" for ending in ("", "-column", "-row", "-cell"))
_STYLES, _SHAPES, _RULES = f"{OFFICE}automatic-styles", f"{TABLE}shapes", "{*}conditional-formats"


def ods_sheets(package: Package, with_hidden: bool) -> Iterator[Sheet]:
    """Read the sheets one at a time, with or without the hidden ones."""
    check_unlocked(package)
    return _Reader().sheets(package, with_hidden)


class _Reader:
    def __init__(self) -> None:
        self._styles, self._repeats = Styles(), 0
        self._looks: dict[str | None, Look] = {}
        self._start_sheet()

    def _start_sheet(self) -> None:
        self._sheet, self._row = Sheet("", background=WHITE), 0
        self._column_ends: list[int] = []  # Where each run of equal columns ends.
        self._column_styles: list[str | None] = []

    def sheets(self, package: Package, with_hidden: bool) -> Iterator[Sheet]:
        self._styles.add(package.parse("styles.xml"))
        for element in package.stream("content.xml", _STYLES, _SHEET, _COLUMN, _ROW, _SHAPES, _RULES):
            if element.tag == _ROW:
                self._read_row(element)
            elif element.tag == _COLUMN:
                self._read_column(element)
            elif element.tag == _STYLES:
                self._styles.add(deepcopy(element))  # The stream clears what it has given.
            elif element.tag == _SHAPES:
                self._read_boxes(element)
            elif element.tag == _SHEET:
                self._sheet.name = element.get(f"{TABLE}name", "")
                style = self._styles.properties("table", element.get(f"{TABLE}style-name"))
                if with_hidden or style.get(f"{TABLE}display") != "false":
                    yield self._sheet
                self._start_sheet()
            elif element.tag.endswith("}conditional-formats"):  # These can colour cells that have no fill.
                self._sheet.background = None

    def _read_column(self, element: Element) -> None:
        start = self._column_ends[-1] if self._column_ends else 0
        end = min(start + count(element, f"{TABLE}number-columns-repeated"), MOST_COLUMNS)
        self._column_ends.append(end)
        self._column_styles.append(element.get(f"{TABLE}default-cell-style-name"))
        if element.get(f"{TABLE}visibility") == "collapse":
            self._sheet.hidden_columns.update(range(start, end))

    def _read_row(self, element: Element) -> None:
        sheet, top, column = self._sheet, self._row, 0
        self._row += count(element, f"{TABLE}number-rows-repeated")
        rows, cells = range(top, self._row), dict[int, Cell]()
        for cell in element.iterchildren(_CELL, f"{TABLE}covered-table-cell"):
            columns = range(column, column + count(cell, f"{TABLE}number-columns-repeated"))
            column = columns.stop
            if cell.tag != _CELL:
                continue
            down, across = count(cell, f"{TABLE}number-rows-spanned"), count(cell, f"{TABLE}number-columns-spanned")
            if down > 1 or across > 1:
                sheet.merged[top, columns.start] = top + down - 1, columns.start + across - 1
            value, runs = self._read_cell(cell, cell.get(f"{TABLE}style-name") or self._column_style(columns.start))
            if value:
                self._repeats += (columns.stop - columns.start) * (rows.stop - rows.start) - 1
                check_repeats(self._repeats, REPEATED_CELLS, "cells")
                cells |= dict.fromkeys(columns, value)
                if runs != [(text_of(value), PLAIN)]:
                    sheet.runs |= {(row, at): runs for row in rows for at in columns}
        if cells:
            sheet.rows.update(dict.fromkeys(rows, cells))
        if element.get(f"{TABLE}visibility") == "collapse":
            sheet.hidden_rows.update(rows if cells else rows[:1])

    def _read_cell(self, cell: Element, style: str | None) -> tuple[Cell, list[Run]]:
        """Give a cell's value, and the runs that it shows. An empty paragraph tells that a format hides the value."""
        look = self._look(style)
        runs = self._runs(cell, look)
        value = _value(cell, "".join([text for text, _ in runs]))
        if runs and not isinstance(value, Number):
            return value, runs
        if not runs and len(cell) and f"{STYLE}data-style-name" in self._styles.properties("table-cell", style):
            return value, []
        return value, [(text_of(value), look)]

    def _column_style(self, column: int) -> str | None:
        at = bisect(self._column_ends, column)
        return self._column_styles[at] if at < len(self._column_styles) else None

    def _look(self, style: str | None) -> Look:
        if style not in self._looks:
            look = self._styles.look("table-cell", style)
            self._looks[style] = PLAIN if look.is_plain else look
        return self._looks[style]

    def _runs(self, cell: Element, look: Look) -> list[Run]:
        runs: list[Run] = []
        for child in cell:
            if child.tag == f"{TEXT}p":
                runs += [("\n", look), *self._styles.runs(child, look)]
            elif child.tag.startswith(DRAW):
                self._read_boxes(child)
        return runs[1:]

    def _read_boxes(self, element: Element) -> None:
        self._sheet.boxes += [self._styles.runs(paragraph, PLAIN) for paragraph in element.iter(f"{TEXT}p")]


def _value(cell: Element, text: str) -> Cell:
    """Give a cell's value, from what it stores and from the text that it shows."""
    kind = cell.get(f"{OFFICE}value-type", "string")
    if kind == "string":
        return str(cell.get(f"{OFFICE}string-value") or text)
    if kind == "boolean":
        return str(cell.get(f"{OFFICE}boolean-value", "").lower() == "true")
    if (stored := cell.get(f"{OFFICE}value")) is None:  # It is a date or a time.
        moment = cell.get(f"{OFFICE}date-value", "")
        text = text or moment
        return Number(text, text, moment.partition("T")[0] or None) if text else ""
    value = number(stored, None).value
    if text in ("", stored) or (value.isdecimal() and len(value) > _EXACT_DIGITS):  # It has no format, or is an id.
        return Number(value, value)
    return Number(value, None if text.startswith("##") else text)
