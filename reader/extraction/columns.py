"""The layout of a table, which `extract` writes and reads back as examples: its own columns, and the text of a cell."""

import re
from collections.abc import Iterable

from reader.errors import InputError
from reader.formats import limits
from reader.formats.examples import excerpt
from reader.formats.memory import is_list

FILE, CHECKED, NOT_READ = OWN_COLUMNS = "file", "checked", "not read"
BETWEEN_VALUES = "; "

# What a spreadsheet takes for the start of a formula. Apostrophes before it count too, so that a guard can be undone.
_FORMULA = "'*[-=+@－＝＋＠]"
# Where the system's separator is not the comma, Excel begins a new cell at any of these, even between quotes.
_CELL_START = r"(^\s*|[;\t\r\n])"
_UNGUARDED, _GUARDED = re.compile(f"{_CELL_START}(?={_FORMULA})"), re.compile(f"{_CELL_START}'(?={_FORMULA})")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


def guarded(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return text if _NEGATIVE_NUMBER.fullmatch(text) else _UNGUARDED.sub(r"\1'", text)


def unguarded(text: str) -> str:
    """Undo `guarded`. Some spreadsheets save the apostrophe, and others drop it."""
    return _GUARDED.sub(r"\1", text)


def single_spaced(text: str) -> str:
    return " ".join(text.split())


def checked_questions(questions: str | Iterable[str]) -> list[str]:
    """The distinct questions, in order. Each will be the title of a column."""
    listed = list(questions) if is_list(questions) else [questions]
    if not listed:
        raise InputError("questions must hold one or more questions")
    distinct: dict[str, str] = {}
    for question in listed:
        limits.check_question(question)
        assert isinstance(question, str)
        title = single_spaced(question)
        if title.lower() in OWN_COLUMNS:
            raise InputError(f"'{excerpt(title)}' is the title of one of the table's own columns: ask in other words")
        distinct.setdefault(title, question)
    return list(distinct.values())
