"""The rows of a corrected table, from CSV or a workbook. A row's file is only a name here."""

import re
import warnings
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from reader.documents.delimited import csv_rows
from reader.errors import InputError, one_line
from reader.extraction.columns import (
    CHECKED,
    FILE,
    NOT_READ,
    OWN_COLUMNS,
    checked_questions,
    single_spaced,
    unguarded,
)
from reader.formats import limits
from reader.formats.cells import Cell, Number, Sheet, text_of
from reader.formats.examples import excerpt
from reader.formats.files import OFFICE_SIGNATURE, ZIP_SIGNATURE, decode_bytes, open_unpacked, read_bytes
from reader.formats.grids import sheets_in
from reader.formats.records import fold
from reader.formats.sheets import TITLE_LINES

_OTHER_FILE_TITLES = "filename", "filepath", "path"  # folded
_AS_TEXT = re.compile(r'="([^"]*)"')  # People type an id as this formula, so that it keeps its leading zeros.


class Typed(NamedTuple):
    """One value of a cell."""

    text: str  # as it was typed, or as the workbook shows it
    others: tuple[str, ...] = ()  # what else a workbook's cell stands for, such as its number unrounded


class SheetRow(NamedTuple):
    place: str  # for messages, such as "line 7"
    file: str
    cells: dict[str, list[Typed]]  # by question
    mark: str  # what stands under `checked`
    problem: str  # what stands under `not read`


class _Line(NamedTuple):
    place: str
    cells: dict[int, Cell]  # by column


def read_sheet(path: Path) -> tuple[list[str], list[SheetRow]]:
    """The questions, and the rows that hold anything."""
    with open_unpacked(path) as file:
        content = read_bytes(file, limits.DOCUMENT_TEXT_BYTES)
        if content.startswith((ZIP_SIGNATURE, OFFICE_SIGNATURE)):
            header, *lines = _workbook_lines(content)
        else:
            header, *lines = _csv_lines(decode_bytes(content)[0])
        columns = _columns(header)
        questions = [title for title in columns if title not in OWN_COLUMNS]
        if not questions:
            raise InputError(f"{header.place}: expected a column for each question beside '{FILE}', got none")
        checked_questions(questions)
    lines = [line for line in lines if _texts(line) != _texts(header)]  # tables that were pasted one under another
    if stray := next((line for line in lines if _texts(line).keys() - columns.values()), None):
        warnings.warn(f"{path}: {stray.place}: a column has no title, so it is left out", stacklevel=2)
    rows = (_row(line, columns, questions) for line in lines)
    return questions, [row for row in rows if row.file or any(row.cells.values())]


def _csv_lines(text: str) -> list[_Line]:
    lines = _from_header([_Line(f"line {number}", dict(enumerate(cells))) for number, cells in csv_rows(text)])
    if not lines:
        raise InputError(_no_header())
    width = len(lines[0].cells)
    longer = [line for line in lines if len(line.cells) > width]
    is_padding = len(longer) == len(lines) - 1  # every row ends with a separator
    for line in longer:
        if not is_padding or max(_texts(line)) >= width:
            raise InputError(
                f"{line.place}: {len(line.cells)} cells under {width} titles; put quotes around a cell that holds "
                "the separator"
            )
    return lines


def _workbook_lines(content: bytes) -> list[_Line]:
    try:
        sheets = list(sheets_in(content, with_hidden=False))
    except (InputError, BadZipFile, ImportError, MemoryError):
        raise
    except Exception as error:  # of the XML, or of a part that is not where it should be
        raise InputError(
            f"expected CSV or a workbook, got another Office file, or a damaged or encrypted one "
            f"({excerpt(one_line(error))})"
        ) from None
    tables = {sheet.name: lines for sheet in sheets if (lines := _from_header(list(_sheet_lines(sheet))))}
    if not tables:
        raise InputError(_no_header())
    if len(tables) > 1:
        raise InputError(f"several sheets have a column '{FILE}' ({', '.join(map(excerpt, tables))}); keep one")
    return tables.popitem()[1]


def _sheet_lines(sheet: Sheet) -> Iterator[_Line]:
    """A cell that is merged with those under it holds its value for each of their rows."""
    reaching: dict[int, tuple[int, Cell]] = {}  # by column: the last row that such a cell covers, and the cell
    for row, cells in sorted(sheet.rows.items()):
        reaching = {column: merged for column, merged in reaching.items() if merged[0] >= row}
        for column, cell in cells.items():
            if (row, column) in sheet.merged:
                reaching[column] = sheet.merged[row, column][0], cell
        yield _Line(f"row {row + 1}", cells | {column: cell for column, (_, cell) in reaching.items()})


def _no_header() -> str:
    return f"expected a row of titles with '{FILE}' and then the questions, as in a table that extract wrote"


def _from_header(lines: list[_Line]) -> list[_Line]:
    """The row of titles and the lines under it, or nothing. A caption may stand above."""
    headers = [number for number, line in enumerate(lines[:TITLE_LINES]) if _file_column(line) is not None]
    return lines[headers[0] :] if headers else []


def _file_column(line: _Line) -> int | None:
    texts = _texts(line)
    exact = [column for column, text in texts.items() if text.lower() == FILE]
    alike = [column for column, text in texts.items() if fold(text) in _OTHER_FILE_TITLES]
    return next(iter(exact + alike), None)


def _columns(header: _Line) -> dict[str, int]:
    """The column of each title. Our own titles are in lower case."""
    columns: dict[str, int] = {}
    for column, text in sorted(_texts(header).items()):
        title = single_spaced(text)
        if column == _file_column(header):
            title = FILE
        elif title.lower() in OWN_COLUMNS:
            title = title.lower()
        if title in columns:
            raise InputError(f"{header.place}: two columns are named '{excerpt(title)}'; rename or delete one")
        columns[title] = column
    return columns


def _texts(line: _Line) -> dict[int, str]:
    return {column: text for column, cell in line.cells.items() if (text := _text(cell))}


def _text(cell: Cell) -> str:
    text = text_of(cell).strip()
    if formula := _AS_TEXT.fullmatch(text):
        return formula[1]
    return unguarded(text).strip()


def _row(line: _Line, columns: dict[str, int], questions: list[str]) -> SheetRow:
    cells = {title: line.cells.get(column, "") for title, column in columns.items()}
    file, mark, problem = (_text(cells.get(title, "")) for title in (FILE, CHECKED, NOT_READ))
    return SheetRow(line.place, file, {question: _values(cells[question]) for question in questions}, mark, problem)


def _values(cell: Cell) -> list[Typed]:
    if isinstance(cell, Number):
        spellings = list(dict.fromkeys(filter(None, _spellings(cell))))
        return [Typed(spellings[0], tuple(spellings[1:]))] if spellings else []
    parts = (part.strip() for part in _text(cell).split(";"))
    return [Typed(part) for part in dict.fromkeys(parts) if part]


def _spellings(cell: Number) -> list[str | None]:
    """A spreadsheet turns what looks like a date or a number into one, and then shows it in a way of its own."""
    if cell.date:
        day = date.fromisoformat(cell.date)
        month = f"{day:%B} {day.year}" if day.day == 1 else None  # "May 2014" becomes the first of May
        return [cell.date, cell.shown, month]
    if cell.shown and "E+" in cell.shown:  # a long id, of which most digits are out of view
        return [cell.value, cell.shown]
    return [cell.shown, cell.value]
