"""A file of questions, in any supported format, to checked examples."""

import gc
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from reader.data.tokens import is_blank
from reader.errors import InputError
from reader.formats import limits
from reader.formats.examples import Example, Examples, describe_counts, excerpt
from reader.formats.files import StrPath, decode_file, open_unpacked
from reader.formats.json_formats import json_records, looks_like_json
from reader.formats.offsets import locate
from reader.formats.records import BLANK_ANSWER, Record, id_text
from reader.formats.sheets import sheet_records

_NO_ID = "id is missing, so one was made from the position in the file"
_NOT_UNICODE = "file is not UTF-8, so its text was read as Windows-1252"


def load_examples(path: StrPath) -> Examples:
    """Read questions from JSON, JSON Lines or a sheet, plain or gzipped. The content decides the format.

    Wrong offsets are repaired and unusable records skipped, and the result counts both. A file that cannot be
    read, repeats an id or has no usable question raises InputError.
    """
    with open_unpacked(path) as file, collector_paused():
        text, is_unicode = decode_file(file)
        records = list(json_records(text)) if looks_like_json(text) else sheet_records(text)
        if all(record.question is None for record in records):
            opening = excerpt(" ".join(text[:1000].split()), 60)
            raise InputError(
                "no questions found: expected SQuAD JSON, JSON Lines, or a sheet with rows under the titles question "
                "and context; got " + (f"text that starts '{opening}'" if opening else "an empty file")
            )
        examples = _check_records(records, guessed_encoding=not is_unicode)
        if not examples:
            raise InputError("no usable questions; " + "; ".join(describe_counts("skipped", examples.skipped)))
        return examples


@contextmanager
def collector_paused() -> Iterator[None]:
    """For work that makes a million objects and no garbage. Searching them for cycles would add a third to its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _check_records(records: list[Record], *, guessed_encoding: bool) -> Examples:
    usable, unanswered = [], []
    repaired: dict[str, list[str]] = defaultdict(list)
    skipped: dict[str, list[str]] = defaultdict(list)
    ids, repaired[_NO_ID] = _assign_ids(records)
    contexts: dict[str, str] = {}  # flat formats repeat a context in every row; keep one copy

    for example_id, record in zip(ids, records, strict=True):
        question = record.question if isinstance(record.question, str) else ""
        context = contexts.setdefault(record.context, record.context) if isinstance(record.context, str) else ""
        located = [locate(context, *label) for label in record.labels or ()]
        answers = None if record.labels is None else tuple(answer for answer, _ in located)
        example = Example(example_id, question, context, answers)

        fault = _fault("question", record.question, limits.check_question)
        if fault := fault or _fault("context", record.context, limits.check_context):
            skipped[fault].append(example_id)
            if answers is not None:
                unanswered.append(example)
            continue
        usable.append(example)
        repairs = [record.note, *(repair for _, repair in located)]
        if guessed_encoding and not (question.isascii() and context.isascii()):
            repairs.append(_NOT_UNICODE)
        for repair in dict.fromkeys(filter(None, repairs)):
            repaired[repair].append(example_id)

    if all(record.labels is None for record in records):
        repaired.pop(BLANK_ANSWER, None)  # an answer column that is blank throughout is plainly not filled in yet
    applied = {reason: ids for reason, ids in repaired.items() if ids}
    return Examples(usable, repaired=applied, skipped=skipped, unanswered=unanswered)


def _assign_ids(records: list[Record]) -> tuple[list[str], list[str]]:
    """An id for each record, and those that had to be made up among real ones. With none given, they count from 1."""
    given = [id_text(record.id) for record in records]
    if not any(given):
        return [str(position) for position in range(1, len(records) + 1)], []
    ids = [text or f"no-id-{position}" for position, text in enumerate(given, 1)]
    first_use: dict[str, int] = {}
    for position, text in enumerate(ids, 1):
        if first_use.setdefault(text, position) != position:
            raise InputError(f"the id '{excerpt(text)}' is used twice, by questions {first_use[text]} and {position}")
    return ids, [made for made, text in zip(ids, given, strict=True) if not text]


def _fault(name: str, value: object, check: Callable[[object], None]) -> str | None:
    """Why a question or context cannot be used, in words that are the same for every record."""
    try:
        check(value)
    except InputError:
        if not isinstance(value, str):
            return f"{name} is missing" if value is None else f"{name} is not text"
        return f"{name} is empty" if is_blank(value) else f"{name} is longer than the limit"
    return None
