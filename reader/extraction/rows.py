"""From files to the rows of a table, a few seconds of work at a time."""

import time
import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from reader.documents.reading import unit_of
from reader.extraction.columns import single_spaced
from reader.extraction.files import Document, read_documents
from reader.extraction.sources import Source, Sources
from reader.extraction.text import Value
from reader.extraction.values import read_values
from reader.formats.examples import excerpt
from reader.inference.scorer import Scorer
from reader.model.fields import Field

# As `Reader.extract` gives it: `file`, `fields` and, if the file was not wholly read, `problem`.
Row = dict[str, Any]

_BATCH_SECONDS = 2  # of waiting for the workers, so that files which are slow to read are not held back
_CHARACTERS_IN_A_TOKEN = 5


class Columns(NamedTuple):
    """Some of a table's fields, and the model that fills them in."""

    scorer: Scorer
    fields: Sequence[Field]


class Filled(NamedTuple):
    source: Source
    row: Row
    is_mishap: bool  # the file is worth another try
    linked: dict[str, str]  # the stamps of the style sheets that it was read with


def fields_for(questions: Sequence[str], learned: Sequence[Field]) -> list[Field]:
    """A question that the model has learned keeps its threshold."""
    known = {single_spaced(field.question): field for field in learned}
    return [replace(known.get(single_spaced(question)) or Field(question), question=question) for question in questions]


def warn_of_new_questions(fields: Sequence[Field], learned: Sequence[Field]) -> None:
    """A model that has learned a table is a specialist."""
    known = {single_spaced(field.question) for field in learned}
    for field in fields:
        if known and single_spaced(field.question) not in known:
            warnings.warn(
                f"this model learned other questions, so the bundled one may answer '{excerpt(field.question)}' better",
                stacklevel=4,
            )


def each_row(columns: Columns, sources: Sources) -> Iterator[Row]:
    """A row for each file, in order, with a warning for one that was not wholly read."""
    with closing(fill_rows([columns], sources)) as batches:
        for batch in batches:
            for filled in batch:
                if "problem" in filled.row:
                    warnings.warn(f"not read: {filled.source.name}: {filled.row['problem']}", stacklevel=2)
                yield filled.row


def fill_rows(columns: Sequence[Columns], sources: Sources) -> Generator[list[Filled], None, None]:
    """A row for each file, in order and in batches. Only one batch of documents is in memory."""
    first, fields = columns[0].scorer, [field for some in columns for field in some.fields]
    most_characters = first.chunk_tokens * _CHARACTERS_IN_A_TOKEN // len(fields)
    with closing(_documents(sources, first.threads)) as documents:
        for batch in _batches(documents, most_characters):
            passages = [document.passages for _, document in batch]
            by_model = [read_values(some.scorer, some.fields, passages) for some in columns]
            by_document = (chain(*cells) for cells in zip(*by_model, strict=True))
            yield [_filled(*read, fields, cells) for read, cells in zip(batch, by_document, strict=True)]


def _documents(sources: Sources, most_workers: int | None) -> Generator[tuple[Source, Document], None, None]:
    paths = [source.path for source in sources.files if not source.problem]
    with closing(read_documents(paths, sources.folders, most_workers)) as documents:
        for source in sources.files:
            yield source, Document([], source.problem, True, {}) if source.problem else next(documents)


def _batches(
    documents: Iterable[tuple[Source, Document]], most_characters: int
) -> Iterator[list[tuple[Source, Document]]]:
    batch, characters, began = [], 0, time.monotonic()
    for source, document in documents:
        batch.append((source, document))
        characters += sum(len(line.text) for passage in document.passages for line in passage.lines)
        if characters >= most_characters or time.monotonic() - began > _BATCH_SECONDS:
            yield batch
            batch, characters, began = [], 0, time.monotonic()
    if batch:
        yield batch


def _filled(source: Source, document: Document, fields: Sequence[Field], cells: Iterable[list[Value]]) -> Filled:
    row: Row = {"file": source.name, "fields": {}}
    for field, values in zip(fields, cells, strict=True):
        row["fields"][field.question] = [cited(value, source.name) for value in values]
    if document.problem:
        row["problem"] = document.problem
    return Filled(source, row, document.is_mishap, document.linked)


def cited(value: Value, file: str) -> dict[str, Any]:
    """A value under the keys that an answer of `ask` has."""
    page, line = (value.place, None) if unit_of(file) in ("page", "slide") else (None, value.place)
    return {
        "answer": value.answer,
        "score": value.score,
        "page": page,
        "line": line,
        "anchor": value.anchor,
        "passage": value.passage,
        "start": value.start,
        "end": value.end,
    }
