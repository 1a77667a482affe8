"""A table that is saved as CSV or TSV. A place is a line of the file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from reader.documents import sizes
from reader.documents.blocks import Block, Line
from reader.documents.tables import Cell, is_figure, reads_as_titles, row_blocks, starts_with_year
from reader.errors import InputError
from reader.formats import limits
from reader.formats.sheets import long_cells

_SEPARATORS = "\t;,|"  # In a tie the earlier wins, as commas also stand in amounts and in sentences.
_NO_SEPARATOR = "\x1f"  # A file of one column is read with this, which is in no text.
_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', re.I)  # Excel obeys this on a first line.
_AS_TEXT = re.compile(r'="([^"]*)"')  # Exports write an id as this formula, so that it keeps its leading zeros.
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 100, 100_000

Row = tuple[int, list[str]]  # The line on which a row starts, and its cells.


def csv_blocks(text: str) -> Iterator[Block]:
    """Read a file's rows. The first full one holds the titles, as is the custom, unless it looks like data."""
    rows = csv_rows(text)
    titles = _title_line(rows)
    return row_blocks([_cell(cell, line, line == titles) for cell in cells] for line, cells in rows)


def csv_rows(text: str) -> list[Row]:
    """Give the rows that are not blank, cut at the separator that the file states or that suits it best."""
    text = text.removeprefix("\ufeff")
    with long_cells():
        if stated := _STATED_SEPARATOR.match(text):
            text, separator = text[stated.end() :], stated[1]
        else:
            separator = _separator(text[:_SAMPLE_CHARACTERS])
        sizes.check(text.count(separator) + text.count("\n"), limits.DOCUMENT_BOOK_CELLS, "cells")
        return _checked_rows(text, separator)


def _rows(text: str, separator: str, is_quoted: bool = True, is_strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=separator,
        skipinitialspace=separator != " ",
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        strict=is_strict,
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {line}: a quoted cell is not closed properly") from None


def _separator(sample: str) -> str:
    """Choose the separator that cuts the most rows into one number of cells, unless it leaves most rows whole."""
    evenness = {_NO_SEPARATOR: 0}
    for separator in _SEPARATORS:
        widths = Counter(len(cells) for _, cells in islice(_rows(sample, separator), _SAMPLE_ROWS))
        uncut = widths.pop(1, 0)
        evenness[separator] = max(widths.values(), default=0) if 2 * widths.total() >= uncut else 0
    return max(evenness, key=evenness.__getitem__)


def _checked_rows(text: str, separator: str) -> list[Row]:
    """Parse the rows, or refuse the file.

    Quotation marks that do not pair up are read as characters, or else as Excel reads them, if the rows come out even.
    """
    try:
        return list(_rows(text, separator, is_strict=True))
    except InputError:
        for is_quoted in (False, True):
            rows = list(_rows(text, separator, is_quoted))
            widths = [len(cells) for _, cells in rows if len(cells) > 1]
            is_swallowed = is_quoted and any("\n" in cell for _, cells in rows for cell in cells)
            if len(set(widths)) < 2 and not is_swallowed:
                return rows
        raise


def _title_line(rows: list[Row]) -> int | None:
    """Give the line of the row that holds the titles, if one does."""
    sample = rows[:_SAMPLE_ROWS]
    counts = [sum(bool(text.strip()) for text in cells) for _, cells in sample]
    for at, (line, cells) in enumerate(sample):
        if counts[at] > 1 and 2 * counts[at] > max(counts):
            return None if _looks_like_data(cells, [other for _, other in sample[at + 1 :]]) else line
    return None


def _looks_like_data(cells: list[str], below: list[list[str]]) -> bool:
    """Whether a row has a figure that is no year, a date over dates, or a text that comes again in its column."""
    texts = {column: text.strip() for column, text in enumerate(cells) if text.strip()}
    if any(is_figure(text) and not reads_as_titles([text]) for text in texts.values()):
        return True
    for column, text in texts.items():
        under = [cell.strip() for row in below for cell in row[column : column + 1] if cell.strip()]
        if under and all(map(starts_with_year, [text, *under])):
            return True
    for row in below:
        same = sum(texts.get(column) == text.strip() for column, text in enumerate(row))
        if 0 < same < len(texts):
            return True
    return False


def _cell(text: str, line: int, is_title: bool) -> Cell:
    if found := _AS_TEXT.fullmatch(text):
        text = found[1]
    return Cell([Line(text, line)], is_title)
