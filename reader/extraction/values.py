"""Each field's values in a document, from a reading of the whole of it."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from reader.documents.passages import Passage
from reader.extraction.text import DocumentText
from reader.formats.words import is_blank
from reader.inference.decoding import longest_answer
from reader.inference.scorer import Reading, Scorer, read
from reader.model.fields import Field
from reader.model.spans import best_apart


class Value(NamedTuple):
    """One value of a cell, with `answer == passage[start:end]`."""

    answer: str
    score: float  # from 0 to 1
    place: int  # the page, line or slide on which it starts
    passage: str
    start: int
    end: int


def read_values(
    scorer: Scorer, fields: Sequence[Field], documents: Iterable[Sequence[Passage]]
) -> Iterator[list[list[Value]]]:
    """For each document in turn, each field's values. It reads ahead by about `scorer.chunk_tokens` tokens."""
    waiting: deque[DocumentText | None] = deque()

    def pairs() -> Iterator[tuple[str, str]]:
        for passages in documents:
            document = DocumentText(passages, scorer.vocabulary.knows)
            if is_blank(document.text):
                waiting.append(None)
                continue
            waiting.append(document)
            yield from ((field.question, document.text) for field in fields)

    readings = read(scorer, pairs())
    for first in readings:
        while (document := waiting.popleft()) is None:
            yield [[] for _ in fields]
        own = [first, *(next(readings) for _ in fields[1:])]
        yield [_values(scorer, field, document, reading) for field, reading in zip(fields, own, strict=True)]
    yield from ([[] for _ in fields] for _ in waiting)


def _values(scorer: Scorer, field: Field, document: DocumentText, reading: Reading) -> list[Value]:
    total, values = scorer.layout.log_total(reading.logits, scorer.config.weighs_absence), []
    for span in best_apart(scorer.layout, reading.logits, field.most, longest_answer(scorer.config)):
        if (score := math.exp(min(0.0, span.logit - total))) >= field.threshold:
            start, end = int(reading.tokens.starts[span.first]), int(reading.tokens.ends[span.last])
            place, passage, offset = document.cite(start, end)
            values.append(Value(document.text[start:end], score, place, passage, offset, offset + end - start))
    return values
