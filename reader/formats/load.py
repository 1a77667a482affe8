"""Loads questions in any supported format as validated examples."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

from reader.errors import InputError
from reader.formats import limits
from reader.formats.collector import collector_paused
from reader.formats.examples import Answer, Example, Examples, describe_counts, excerpt
from reader.formats.files import (
    OFFICE_SIGNATURE,
    PARQUET_SIGNATURE,
    ZIP_SIGNATURE,
    StrPath,
    decode_file,
    open_unpacked,
    peek,
    read_bytes,
)
from reader.formats.json_formats import json_records, looks_like_json
from reader.formats.memory import as_rows
from reader.formats.offsets import Locator
from reader.formats.records import BLANK_ANSWER, Record, id_text, missing
from reader.formats.sheets import sheet_records
from reader.formats.tables import parquet_records, table_records
from reader.formats.words import is_blank
from reader.formats.workbooks import workbook_records

_NO_ID = "id is missing, so one was made from the position in the file"
_SEVERAL_ROWS = "question has several rows, whose answers were joined"
_NOT_UNICODE = "file is not UTF-8, so its text was read as Windows-1252"


def load_examples(path: StrPath | Iterable[Any]) -> Examples:
    """Read questions from JSON, JSON Lines, a sheet or Parquet, plain or gzipped. The content decides the format.

    `path` names the file, or is the data itself: a list of dicts, a dict of lists, a DataFrame or its rows, or a
    Dataset. The result is a list of examples. Wrong offsets are repaired and unusable records skipped, and the result
    counts both. Input that cannot be read, repeats an id or has no usable question raises InputError.
    """
    with collector_paused():
        if not isinstance(path, (str, bytes, os.PathLike)):
            return _examples(list(table_records(as_rows(path)[0])), f"a {type(path).__name__} with none")
        with open_unpacked(path) as file:  # type: ignore[arg-type]
            return _examples(*file_records(file))


def file_records(file: BinaryIO, beside: str = "context") -> tuple[list[Record], str, bool]:
    """A file's records, a description of it for the message if there are none, and whether it is Unicode.

    A sheet must have a question column and one for the role `beside`.
    """
    if peek(file).startswith(PARQUET_SIGNATURE):
        return parquet_records(read_bytes(file)), "a Parquet file with none", True
    if peek(file).startswith((ZIP_SIGNATURE, OFFICE_SIGNATURE)):
        return workbook_records(read_bytes(file), beside), "a workbook with none", True
    text, is_unicode = decode_file(file)
    records = list(json_records(text)) if looks_like_json(text) else sheet_records(text, beside)
    opening = excerpt(" ".join(text[:1000].split()), 60)
    return records, f"text that starts '{opening}'" if opening else "an empty file", is_unicode


def _examples(records: list[Record], source: str, is_unicode: bool = True) -> Examples:
    if all(record.question is None for record in records):
        names = records[0].names if records else ()
        raise InputError(
            "no questions found: expected SQuAD JSON, JSON Lines, or a sheet with rows under the titles question "
            f"and context; got {source}" + (f"; {missing('question', names)}" if names else "")
        )
    if all(record.context is None for record in records):
        raise InputError(missing("context", records[0].names))
    examples = _check_records(_merged(records), guessed_encoding=not is_unicode)
    if not examples:
        raise InputError("no usable questions; " + "; ".join(describe_counts("skipped", examples.skipped)))
    return examples


def _check_records(records: list[Record], *, guessed_encoding: bool) -> Examples:
    usable, unanswered = [], []
    repaired: dict[str, list[str]] = defaultdict(list)
    skipped: dict[str, list[str]] = defaultdict(list)
    ids, repaired[_NO_ID] = _assign_ids(records)
    contexts: dict[str, str] = {}  # flat formats repeat a context in every row; keep one copy

    for example_id, record, located in zip(ids, records, _located(records), strict=True):
        question = record.question if isinstance(record.question, str) else ""
        context = contexts.setdefault(record.context, record.context) if isinstance(record.context, str) else ""
        answers = None if record.labels is None else tuple(answer for answer, _ in located)
        example = Example(example_id, question, context, answers)

        fault = _fault("question", record.question, limits.check_question)
        fault = fault or _fault("context", record.context, limits.check_context)
        if fault:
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
    return Examples(usable, repaired=applied, skipped=skipped, unanswered=unanswered, names=records[0].names)


def _merged(records: list[Record]) -> list[Record]:
    """Merge labelled records with the same id, question and context, since some tables have a row for each answer."""
    merged: dict[object, Record] = {}
    for position, record in enumerate(records):
        same = id_text(record.id), record.question, record.context
        key = same if same[0] and record.labels and all(isinstance(part, str) for part in same) else position
        if (first := merged.setdefault(key, record)) is not record:
            merged[key] = first._replace(labels=[*(first.labels or ()), *(record.labels or ())], note=_SEVERAL_ROWS)
    return list(merged.values())


def _located(records: list[Record]) -> list[list[tuple[Answer, str | None]]]:
    """Each record's answers and repairs. They are located a context at a time, so that only one index is held."""
    by_context = defaultdict(list)
    for position, record in enumerate(records):
        by_context[record.context if isinstance(record.context, str) else ""].append(position)
    located: list[list[tuple[Answer, str | None]]] = [[]] * len(records)
    for context, positions in by_context.items():
        locator = Locator(context)
        for position in positions:
            located[position] = [locator.locate(*label) for label in records[position].labels or ()]
    return located


def _assign_ids(records: list[Record]) -> tuple[list[str], list[str]]:
    """An id for each record, and the list of those made up to fill gaps. If no record has an id, they count from 1."""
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
    """Why a question or context cannot be used, or None.

    The wording has no details, so records can be grouped by it.
    """
    try:
        check(value)
    except InputError:
        if not isinstance(value, str):
            return f"{name} is missing" if value is None else f"{name} is not text"
        return f"{name} is empty" if is_blank(value) else f"{name} is longer than the limit"
    return None
