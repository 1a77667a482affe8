"""The examples that a corrected table gives: each row's document, and the values that the user says it holds."""

import os
import re
import unicodedata
import warnings
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from reader.documents.passages import Passage
from reader.errors import InputError
from reader.extraction.columns import CHECKED, FILE
from reader.extraction.files import read_documents
from reader.extraction.sheet import SheetRow, Typed, read_sheet
from reader.formats.examples import excerpt
from reader.formats.files import StrPath
from reader.formats.records import parse_flag

__all__ = ["Example", "Examples", "Typed", "read_examples"]

_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")  # as a table spells a byte of a name that is not UTF-8


class Example(NamedTuple):
    file: str  # as the sheet names it
    path: Path
    passages: list[Passage]
    cells: dict[str, list[Typed]]  # by question. An empty list means that the document does not say


class Examples(NamedTuple):
    questions: list[str]
    rows: list[Example]
    unmarked: int | None = None  # the rows left out for want of a mark under `checked`, or None if no row has one


def read_examples(path: StrPath, most_workers: int | None = None) -> Examples:
    """Read a corrected table and its documents. A file that cannot be read is left out, with a warning."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"examples must be the path of a CSV file or a workbook, got {type(path).__name__}")
    sheet = Path(path).expanduser()
    questions, rows = read_sheet(sheet)
    rows = [row for row in rows if not row.problem or any(row.cells.values())]  # nobody saw what those files say
    unmarked = None
    if any(row.mark for row in rows):
        marked = [row for row in rows if row.mark and parse_flag(row.mark) is not False]
        rows, unmarked = marked, len(rows) - len(marked)
    if not rows:
        wanted = "rows under its titles" if unmarked is None else f"rows that are marked under '{CHECKED}'"
        raise InputError(f"{sheet}: expected {wanted}, got none")
    return Examples(questions, _with_documents(_by_file(sheet, rows), most_workers), unmarked)


def _by_file(sheet: Path, rows: Sequence[SheetRow]) -> list[tuple[Path, SheetRow]]:
    """Each distinct file with its row."""
    bases = _bases(sheet, rows)
    found: dict[str, tuple[Path, SheetRow]] = {}
    for row in rows:
        if not row.file:
            raise InputError(f"{sheet}: {row.place}: the row has values, but nothing under '{FILE}'")
        path = next(filter(None, (_file_under(base, row.file) for base in bases)), None)
        if path is None:
            message = f"{sheet}: {row.place}: there is no file {row.file} beside the sheet or in the current folder"
            if any(row.cells.values()):
                raise InputError(message)
            warnings.warn(message, stacklevel=2)  # it may be a note under the table
            continue
        _, first = found.setdefault(os.path.realpath(path), (path, row))
        if first.cells != row.cells:
            raise InputError(
                f"{sheet}: {first.place} and {row.place} give different values for {row.file}; keep one row, and join "
                "several values with ';'"
            )
    return list(found.values())


def _bases(sheet: Path, rows: Sequence[SheetRow]) -> list[Path]:
    """The folders that names are relative to. That which has more of the files comes first, and else the sheet's."""
    beside, here = ([_file_under(base, row.file) for row in rows] for base in (sheet.parent, Path()))
    if here.count(None) < beside.count(None):
        return [Path(), sheet.parent]
    for row, one, other in zip(rows, beside, here, strict=True):
        if one and other and not one.samefile(other):
            warnings.warn(
                f"{sheet}: {excerpt(row.file)} is both beside the sheet and in the current folder; the files beside "
                "the sheet are read",
                stacklevel=2,
            )
            break
    return [sheet.parent, Path()]


def _file_under(base: Path, name: str) -> Path | None:
    """The sheet may come from another system, with other slashes and with accents composed in another way."""
    portable = _ESCAPED_BYTE.sub(lambda found: chr(int(found[1], 16)), name).replace("\\", "/")
    for spelling in (name, portable, unicodedata.normalize("NFC", portable), unicodedata.normalize("NFD", portable)):
        for path in (base / spelling, base / os.path.expanduser(spelling)):
            if os.path.isfile(path):
                return path
    return None


def _with_documents(rows: Sequence[tuple[Path, SheetRow]], most_workers: int | None) -> list[Example]:
    from tqdm import tqdm

    examples = []
    folders = sorted({os.path.realpath(path.parent) for path, _ in rows})
    with closing(read_documents([str(path) for path, _ in rows], folders, most_workers)) as documents:
        shown = tqdm(rows, "reading examples", unit="file", disable=None, leave=False)
        for (path, row), document in zip(shown, documents, strict=True):
            if document.passages:
                examples.append(Example(row.file, path, document.passages, row.cells))
            else:
                warnings.warn(f"not learned from: {row.file}: {document.problem}", stacklevel=2)
    return examples
