"""Records from a spreadsheet saved as text: a header row, perhaps under a title, and one question a row."""

import ast
import csv
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from threading import Lock
from typing import Any

from reader.errors import InputError
from reader.formats.examples import excerpt
from reader.formats.files import parse_json
from reader.formats.offsets import parse_offset
from reader.formats.records import Record, find_roles, fold, make_record, missing, parse_flag

_FIELD_LIMIT = Lock()  # the csv module has one limit for all threads
TITLE_LINES = 100
_HEADER_CHARACTERS = 100_000
_SEPARATORS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+")
_NUMPY_ARRAY = re.compile(r"array\((?=\[)|(?<=\])(?:,\s*dtype=\w+)?\)")


@dataclass(frozen=True)
class _Header:
    titles: tuple[str, ...]
    separator: str
    padded: bool  # typed with a space after each separator
    line: int
    end: int  # where the rows start in the text


def sheet_records(text: str, beside: str = "context") -> list[Record]:
    """The rows under the header, or none where no line names a question column and one for the role `beside`."""
    header = _find_header(text, beside)
    if header is None:
        return []
    with long_cells():
        return _records(text, header)


@contextmanager
def long_cells() -> Iterator[None]:
    """Lift the csv module's limit on a cell, 131,072 characters, which is shorter than a long document."""
    with _FIELD_LIMIT:
        previous_limit = csv.field_size_limit(2**31 - 1)
        try:
            yield
        finally:
            csv.field_size_limit(previous_limit)


def _records(text: str, header: _Header) -> list[Record]:
    try:
        return list(_read_rows(text, header, quoted=True))
    except InputError:
        # Scripts often write tab-separated text with no quoting, so that a quotation mark is just a character.
        widths = {line.count("\t") + 1 for line in _lines(text, header.end) if line.strip()}
        if header.separator != "\t" or widths != {len(header.titles)}:
            raise
        return list(_read_rows(text, header, quoted=False))


def _lines(text: str, start: int) -> Iterator[str]:
    """Unlike `str.splitlines`, breaks only where a CSV file does, and copies one line at a time."""
    return (match[0] for match in _LINE.finditer(text, start))


def _find_header(text: str, beside: str) -> _Header | None:
    near_miss: tuple[str, ...] = ()
    for number, line in enumerate(islice(_LINE.finditer(text), TITLE_LINES), 1):
        for separator in _SEPARATORS:
            candidate = line[0][:_HEADER_CHARACTERS]
            titles = tuple(next(csv.reader([candidate], delimiter=separator, skipinitialspace=True)))
            if is_header(titles, f"line {number}", beside):
                padded = candidate.count(separator + " ") == len(titles) - 1
                return _Header(titles, separator, padded, number, line.end())
            if "question" in find_roles(titles) and not near_miss:
                near_miss = titles
    if near_miss:
        raise InputError(missing(beside, near_miss))
    return None


def is_header(titles: tuple[str, ...], place: str, beside: str) -> bool:
    roles = find_roles(titles)
    if "question" not in roles or beside not in roles:
        return False
    if twice := [title for title in roles.values() if [*map(fold, titles)].count(fold(title)) > 1]:
        raise InputError(f"{place}: two columns are named '{excerpt(twice[0])}'; rename or delete one")
    return True


def _read_rows(text: str, header: _Header, *, quoted: bool) -> Iterator[Record]:
    rows = csv.reader(
        _lines(text, header.end),
        delimiter=header.separator,
        skipinitialspace=header.padded,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        strict=True,
    )
    width = len(header.titles)
    line = header.line + 1
    try:
        for cells in rows:
            if any(map(str.strip, cells[width:])):
                raise InputError(
                    f"line {line}: {len(cells)} cells under {width} titles; "
                    f"put quotes around text that holds {header.separator!r}"
                )
            if any(map(str.strip, cells)) and tuple(cells) != header.titles:
                yield row_record(header.titles, cells + [""] * (width - len(cells)), f"line {line}")
            line = header.line + rows.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a quoted cell is not closed properly ({excerpt(str(error))})") from None


def row_record(titles: tuple[str, ...], cells: list[str], place: str) -> Record:
    row: dict[str, Any] = {role: cells[titles.index(title)] for role, title in find_roles(titles).items()}
    if (flag := row.get("impossible", "").strip()) and parse_flag(flag) is None:
        raise InputError(f"{place}: is_impossible must be true, false or blank, got '{excerpt(flag)}'")
    # Every cell is text, so a number written as text is no repair here.
    offset = parse_offset(cell := row.get("start", "").strip())
    row["start"] = (cell or None) if offset is None else offset
    if "answer" in row:
        row["answer"] = answer_in_cell(row["answer"], row.get("context", ""))
    return make_record(row | {"names": titles})


def answer_in_cell(cell: str, context: str) -> object:
    """Label Studio writes a cell of answers as JSON. pandas and Hugging Face write it as Python prints it."""
    if not cell.startswith(("{", "[")) or (cell != "[]" and cell in context):
        return cell
    try:
        return parse_json(cell)
    except InputError:
        pass
    try:
        return parse_json(json.dumps(ast.literal_eval(_NUMPY_ARRAY.sub("", cell))))
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return cell
