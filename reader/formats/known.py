"""Questions with their known answers and no contexts, as `ask --check` takes them."""

from pathlib import Path

from reader.errors import InputError
from reader.formats import limits
from reader.formats.examples import excerpt
from reader.formats.files import open_unpacked
from reader.formats.load import file_records
from reader.formats.records import UNREADABLE_ANSWER, find_roles, missing


def known_answers(path: Path) -> dict[str, list[str]]:
    """Each question's accepted answers, from all of its rows. An empty list means that the documents do not say."""
    with open_unpacked(path) as file:
        records, source, _ = file_records(file, "answer")
    if all(record.question is None for record in records):
        raise InputError(f"{path}: expected rows under the titles question and answer, got {source}")
    if not any(record.labels is not None or "answer" in find_roles(record.names) for record in records):
        raise InputError(f"{path}: {missing('answer', records[0].names)}")
    known: dict[str, list[str]] = {}
    for number, record in enumerate(records, 1):
        try:
            limits.check_question(record.question)
        except InputError as error:
            raise InputError(f"{path}: question {number}: {error}") from None
        question = str(record.question).strip()
        if record.note == UNREADABLE_ANSWER:
            raise InputError(f"{path}: the answer to '{excerpt(question)}' must be a text or a list of texts")
        known.setdefault(question, []).extend(text.strip() for text, _ in record.labels or ())
    return known
