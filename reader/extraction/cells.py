"""The examples as a model reads them: a cell for each document and question, with its values as spans of tokens."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reader.data.tokens import Tokens, answer_span
from reader.extraction.examples import Examples
from reader.extraction.finding import Found, find_values
from reader.extraction.spelling import value_key
from reader.formats.examples import excerpt
from reader.formats.words import is_blank
from reader.inference.chunks import ChunkBuilder, Cutting
from reader.inference.scorer import Reading, Scorer, read_chunk


@dataclass(frozen=True, eq=False)
class Label:
    """One value of a cell."""

    written: str  # as the document first writes it
    keys: frozenset[tuple[str, ...]]  # of all the ways in which it writes it
    spans: NDArray[np.int64]  # [occurrences, 2]: the first and last token of each

    @property
    def tokens(self) -> int:
        """The length of its longest occurrence."""
        return int(np.diff(self.spans).max()) + 1


@dataclass(frozen=True, eq=False)
class Cell:
    number: int  # among the chunk's questions
    column: int
    text: str
    tokens: int
    labels: list[Label]
    unfound: int  # typed values with no place. With any, nothing else in the document is known to be wrong


class Cells:
    """All the examples, tokenised once. A warning names each value that cannot be taught."""

    def __init__(self, examples: Examples, scorer: Scorer) -> None:
        self.questions, self.all = examples.questions, list[Cell]()
        rows = [row for row in find_values(examples, scorer.vocabulary.knows) if not is_blank(row.document.text)]
        builder = ChunkBuilder(scorer.config, scorer.vocabulary, Cutting())
        for row in rows:
            for question in self.questions:
                builder.add(question, row.document.text)
        self.chunk = builder.finish()

        longest = int(min(scorer.config.max_context, scorer.layout.longest))
        for number, (text, tokens) in enumerate(self.chunk.contexts):
            index, column = divmod(number, len(self.questions))
            row, labels, unfound = rows[index], list[Label](), 0
            for found in row.cells[column]:
                label = _label(found, text, tokens, longest)
                if isinstance(label, str):
                    unfound += 1
                    _warn_of(found.typed, row.file, self.questions[column], label)
                elif not any(label.keys & other.keys for other in labels):
                    labels.append(label)
            self.all.append(Cell(number, column, text, len(tokens), labels, unfound))

    def read(self, scorer: Scorer, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Reading]]:
        """Each of some cells, in the order of their numbers, with the model's logits over its whole document."""
        waiting, tokens = list[Cell](), 0
        ordered = sorted(cells, key=lambda cell: cell.number)
        for cell in ordered:
            waiting.append(cell)
            tokens += cell.tokens
            if tokens >= scorer.chunk_tokens or cell is ordered[-1]:
                readings = read_chunk(scorer, self.chunk.only([one.number for one in waiting]))
                yield from zip(waiting, readings, strict=True)
                waiting, tokens = [], 0


def _label(found: Found, text: str, tokens: Tokens, longest: int) -> Label | str:
    """The label of a typed value, or why it has none."""
    if found.absence:
        return found.absence.value
    spans = [answer_span(tokens, text[start:end], start) for start, end in found.spans]
    whole = [span for span in spans if not isinstance(span, str)]
    if not whole:
        return f"cannot be placed: the {spans[0]}"
    if not (short := [(first, last) for first, last in whole if last - first < longest]):
        return f"is longer than the {longest} tokens that this model can give"
    written = [text[tokens.starts[first] : tokens.ends[last]] for first, last in short]
    return Label(written[0], frozenset(map(value_key, written)), np.array(short, np.int64))


def _warn_of(typed: str, file: str, question: str, reason: str) -> None:
    warnings.warn(f'{excerpt(file, 200)}: "{excerpt(typed)}", under "{excerpt(question)}", {reason}', stacklevel=2)
