"""A table as CSV, as JSON Lines, and for a terminal. Each is made a row at a time."""

import csv
import io
import json
import textwrap
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import NamedTuple

from reader.errors import printable
from reader.extraction.columns import BETWEEN_VALUES, CHECKED, FILE, NOT_READ, guarded, single_spaced
from reader.extraction.rows import Row

_GAP = "  "
_WIDEST_PADDED = 60  # A longer cell pushes the rest of its own row aside, and widens no other row.
_TITLE_WIDTH = 16  # A terminal's titles are wrapped down to this, if their cells are no wider.


class Table(NamedTuple):
    questions: Sequence[str]
    rows: Callable[[], Iterator[Row]]  # each call goes through them afresh
    marks_examples: bool = False  # whether the user marks the rows to learn from, so that those should stay marked


def cells_of(row: Row) -> list[str]:
    """The text under each question."""
    return [BETWEEN_VALUES.join(single_spaced(one["answer"]) for one in cell) for cell in row["fields"].values()]


def as_csv(table: Table) -> Iterator[str]:
    """Excel takes a file for UTF-8 only if it begins with a byte order mark.

    Every cell under the titles is quoted, as LibreOffice would otherwise also cut a row at each semicolon.
    """
    yield "\ufeff" + _csv_line([FILE, *map(single_spaced, table.questions), CHECKED, NOT_READ], quote_all=False)
    for row in table.rows():
        mark = "yes" if table.marks_examples and row.get("checked") else ""
        yield _csv_line([row["file"], *cells_of(row), mark, row.get("problem", "")], quote_all=True)


def _csv_line(cells: Iterable[str], quote_all: bool) -> str:
    line = io.StringIO()
    csv.writer(line, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL).writerow(map(guarded, cells))
    return line.getvalue()


def as_json_lines(table: Table) -> Iterator[str]:
    return (f"{json.dumps(row)}\n" for row in table.rows())


def as_text(table: Table, room: int | None) -> Iterator[str]:
    """Lines for a terminal that is `room` characters wide, or with None for a pipe.

    If the columns do not fit side by side, each file gets a block with a line for each question.
    """
    titles = [printable(single_spaced(title)) for title in (FILE, *table.questions, NOT_READ)]
    widths = [0] * len(titles)
    for cells in map(_printed, table.rows()):
        widths = [
            max(width, min(_width(cell), room or _WIDEST_PADDED)) for width, cell in zip(widths, cells, strict=True)
        ]
    if not widths[-1]:  # every file was read
        del titles[-1], widths[-1]
    wrapped = [
        textwrap.wrap(title, max(width, _TITLE_WIDTH)) if room else [title]
        for title, width in zip(titles, widths, strict=True)
    ]
    widths = [max(width, *map(_width, lines)) for width, lines in zip(widths, wrapped, strict=True)]
    if room and sum(widths) + len(_GAP) * (len(widths) - 1) > room:
        yield from _blocks(table, titles)
        return
    for parts in zip_longest(*wrapped, fillvalue=""):
        yield _aligned(parts, widths)
    yield _aligned(["-" * width for width in widths], widths)
    for cells in map(_printed, table.rows()):
        yield _aligned(cells, widths)


def _blocks(table: Table, titles: Sequence[str]) -> Iterator[str]:
    widths = [0, min(max(map(_width, titles[1:])), _WIDEST_PADDED), 0]
    for number, (file, *cells, problem) in enumerate(map(_printed, table.rows())):
        yield f"\n{file}" if number else file
        for title, cell in zip(titles[1:], [*cells, problem] if problem else cells, strict=False):
            yield _aligned(["", title, cell], widths)


def _printed(row: Row) -> list[str]:
    return [printable(text) for text in (row["file"], *cells_of(row), row.get("problem", ""))]


def _aligned(cells: Sequence[str], widths: Sequence[int]) -> str:
    return _GAP.join(cell + " " * (width - _width(cell)) for cell, width in zip(cells, widths, strict=False)).rstrip()


def _width(text: str) -> int:
    """In a terminal, a Chinese character takes two places and an accent takes none."""
    wide = sum(unicodedata.east_asian_width(character) in ("W", "F") for character in text)
    return len(text) + wide - sum(unicodedata.category(character) == "Mn" for character in text)
