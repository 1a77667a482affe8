"""One question as a file states it, before any check: the field names and label shapes that formats share."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import Any, NamedTuple

from reader.formats.examples import excerpt
from reader.formats.words import is_blank

BLANK_ANSWER = "answer is blank, so read as unlabelled; set is_impossible to true to mean no answer"
UNREADABLE_ANSWER = "answer is in no known shape, so read as unlabelled"
IMPOSSIBLE_WITH_ANSWER = "is_impossible is true, so the answer was dropped"
MARKER = "answer is a marker such as CANNOTANSWER, which was read as no answer"

_RETYPED = "answer's cell holds a date or number that the context spells otherwise; format the column as text"
_MARKERS = ("CANNOTANSWER", "ANSWERNOTFOUND", "NOT_GIVEN")

# Each role takes the first of its names that is present and not yet taken. So "text" is the answer beside a "context".
_NAMES = {
    "id": ("id", "qid", "questionid", "qasid"),
    "question": ("question", "questions", "questiontext", "query"),
    "context": ("context", "contexts", "contexttext", "passage", "text", "paragraph", "document"),
    "answer": ("answers", "answer", "answertext", "answerstext", "text"),
    "start": ("answerstart", "answersanswerstart", "answeroffset", "start", "offset"),
    "impossible": ("isimpossible", "impossible", "unanswerable", "noanswer"),
    "category": ("answercategory",),
}
CONTAINERS = ("qas", "questions", "paragraphs", "data")  # keys that hold more questions
NESTED = (*CONTAINERS, "annotations", "completions", "detected_answers")  # all keys read besides the roles'
_FLAGS = dict.fromkeys(("true", "yes", "y", "x", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0"), False
)

Label = tuple[str, object]  # an answer's text, and its offset as the file gave it


class Record(NamedTuple):
    """One question, not yet validated.

    `labels` is empty for no answer, and None if unlabelled. `note` explains any decision taken in reading them.
    """

    id: object
    question: object
    context: object
    labels: list[Label] | None
    note: str | None = None
    names: tuple[str, ...] = ()  # its keys or column titles, as the file spells them


def fold(name: str) -> str:
    """A key or column title without its case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", name).lower()


@lru_cache(maxsize=256)
def find_roles(names: tuple[str, ...]) -> dict[str, str]:
    """Which of these keys or column titles holds each role."""
    free = {fold(name): name for name in reversed(names)}
    roles = {}
    for role, spellings in _NAMES.items():
        if spelling := next((spelling for spelling in spellings if spelling in free), None):
            roles[role] = free.pop(spelling)
    return roles


def by_role(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields' values by role, and under "names" all of their keys."""
    names = tuple(fields)
    return {role: fields[name] for role, name in find_roles(names).items()} | {"names": names}


def missing(role: str, names: Sequence[str]) -> str:
    found = ", ".join(excerpt(name, 40) for name in names[:100])
    return f"the {role} is missing: expected a column or key named {role}; found {found}"


def id_text(value: object) -> str:
    if isinstance(value, float):  # pandas turns a column of integers with a gap into floats and NaN
        return "" if value != value else str(value).removesuffix(".0")
    return "" if value is None else str(value).strip()


def parse_flag(value: object) -> bool | None:
    """A yes or no as JSON or a spreadsheet writes it, or None for anything else."""
    return None if value is None else _FLAGS.get(str(value).strip().lower())


def make_record(row: Mapping[str, Any]) -> Record:
    """The record for a mapping from roles to values."""
    record = Record(row.get("id"), row.get("question"), row.get("context"), *_read_labels(row), row["names"])
    return checked_number(record) if type(row.get("answer")) in (int, float) else record


def checked_number(record: Record, is_as_shown: bool = True) -> Record:
    """Check that an answer stored as a number occurs whole in the context.

    82.30 is stored as 82.3, which is only part of the answer.
    """
    if not record.labels or record.context is None:
        return record
    text, context = record.labels[0][0], str(record.context)
    if is_as_shown and re.search(rf"(?<!\d)(?<!\d[.,]){re.escape(text)}(?![.,]?\d)", context):
        return record
    is_only_absent = is_as_shown and text not in context  # like any absent answer, it is scored but not trained on
    return record._replace(note=_RETYPED, labels=record.labels if is_only_absent else None)


def _read_labels(row: Mapping[str, Any]) -> tuple[list[Label] | None, str | None]:
    impossible = parse_flag(row.get("impossible"))
    if row.get("category") == "NOT_GIVEN":
        return [], None
    if row.get("answer") is None:
        return [] if impossible else None, None
    try:
        given = _flatten(row["answer"], row.get("start"))
    except TypeError:
        return ([], None) if impossible else (None, UNREADABLE_ANSWER)
    labels = [label for label in given if not is_blank(label[0])]
    if impossible:
        return [], IMPOSSIBLE_WITH_ANSWER if labels else None
    if any(text.strip() in _MARKERS for text, _ in labels):
        return [label for label in labels if label[0].strip() not in _MARKERS], MARKER
    # An empty list means no answer, unless the record also says that there is one.
    if not labels and (given or (impossible is False and not row["answer"])):
        return None, BLANK_ANSWER
    return labels, None


def _flatten(answer: object, start: object) -> list[Label]:
    """Labels from a text, an object with a text and an offset, a list of either, or an object of parallel lists."""
    if isinstance(answer, str):
        return [(answer, start)]
    if isinstance(answer, list) and start is None:
        return [label for item in answer for label in _flatten(item, None)]
    if isinstance(answer, list):
        starts = start if isinstance(start, list) else [start]
        return [label for pair in zip_longest(answer, starts[: len(answer)]) for label in _flatten(*pair)]
    if isinstance(answer, dict):
        if answer.get("answer_category") == "NOT_GIVEN":
            return []
        roles = find_roles(tuple(answer))
        # In an answer that has no other text, `find_roles` takes "text" for the context.
        if name := roles.get("answer") or roles.get("context"):
            return _flatten(answer[name], answer[roles["start"]] if "start" in roles else None)
    if answer is None or answer != answer:  # pandas writes an empty cell as null or NaN
        return [("", None)]
    if type(answer) in (int, float):
        return [(str(answer).removesuffix(".0"), start)]
    raise TypeError(f"not an answer: {type(answer).__name__}")
