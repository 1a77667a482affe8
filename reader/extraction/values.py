"""Each field's values in a document, from a reading of the whole of it."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from reader.documents.passages import Passage
from reader.extraction.candidates import candidates, chosen
from reader.extraction.text import DocumentText, Value
from reader.formats.words import is_blank
from reader.inference.scorer import Reading, Scorer, read
from reader.model.fields import Field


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
    for _ in waiting:
        yield [[] for _ in fields]


def _values(scorer: Scorer, field: Field, document: DocumentText, reading: Reading) -> list[Value]:
    found = candidates(scorer, field, reading)
    return [document.value(one.start, one.end, score) for one, score in chosen(field, found, len(reading.tokens))]
