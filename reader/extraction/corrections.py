"""The examples' own rows in the new table. They hold the user's values, and never the model's."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from reader.extraction.examples import Examples
from reader.extraction.finding import as_written
from reader.extraction.rows import Row, cited
from reader.extraction.text import Value

_NOWHERE = dict.fromkeys(("page", "line", "anchor", "passage", "start", "end"))


class Corrections:
    """A value stands as its document writes it or, if it was not found there, as it was typed."""

    def __init__(self, examples: Examples, knows: Callable[[str], bool]) -> None:
        written = zip(examples.rows, as_written(examples, knows), strict=True)
        self._cells = {_identity(example.path): cells for example, cells in written}

    def applied(self, row: Row) -> Row:
        cells = self._cells.get(_identity(row["file"]))
        if cells is None:
            return row
        corrected = {question: [_given(value, row["file"]) for value in values] for question, values in cells.items()}
        return row | {"fields": row["fields"] | corrected, "checked": True}


def _given(value: Value | str, file: str) -> dict[str, Any]:
    found = {"answer": value, "score": 1.0} | _NOWHERE if isinstance(value, str) else cited(value, file)
    return found | {"checked": True}


def _identity(path: Path | str) -> object:
    """It is the same for every name of a file. Some file systems have no numbers for their files."""
    try:
        status = os.stat(path)
    except OSError:
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.normcase(os.path.realpath(path))
