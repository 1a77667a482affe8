"""Examples as flat arrays: every text's tokens once, and one row for each window that the model reads."""

import math
from array import array
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

import numpy as np
from numpy.typing import NDArray

from reader.data.spelling import context_tokens, question_words
from reader.data.tokens import Tokens, answer_span
from reader.data.windows import windows
from reader.formats.examples import Example, describe_counts

NO_ANSWER = -1
ROW = np.dtype(
    [
        ("example", np.int64),
        ("question", np.int64),  # offset into the tokens
        ("question_length", np.int64),
        ("context", np.int64),
        ("context_length", np.int64),
        ("first", np.int64),  # the answer's first and last token within the window, or NO_ANSWER
        ("last", np.int64),
        ("windowed", np.int64),  # whether the context has other windows too
        ("decoy", np.int64),  # in a mined negative, the token that looks most like an answer; otherwise NO_ANSWER
    ]
)

UNLABELLED = "question has no label"
LONGER_THAN_WINDOW = "answer is longer than --max-context"


@dataclass(frozen=True)
class Corpus:
    words: list[str]  # distinct, as written
    tokens: NDArray[np.int32]  # indices into `words`
    rows: NDArray[np.void]  # of dtype ROW, with each example's rows together


class CorpusBuilder:
    def __init__(self) -> None:
        self._index: defaultdict[str, int] = defaultdict(count().__next__)
        self._tokens, self._rows = array("i"), array("q")

    def add_text(self, words: list[str]) -> int:
        """Store a text's tokens, and return their offset."""
        offset = len(self._tokens)
        self._tokens.extend(map(self._index.__getitem__, words))
        return offset

    def add_row(self, *fields: int) -> None:
        self._rows.extend((*fields, NO_ANSWER))

    def finish(self) -> Corpus:
        return Corpus(list(self._index), np.array(self._tokens, np.int32), np.array(self._rows, np.int64).view(ROW))


def training_corpus(
    examples: Sequence[Example], size: int, overlap: int, plain: bool = False
) -> tuple[Corpus, list[str]]:
    """The rows to train on, and lines that count what was filtered or split, by reason."""
    builder, filtered, split = CorpusBuilder(), defaultdict(list), []
    by_context = defaultdict(list)
    for number, example in enumerate(examples):
        by_context[example.context].append(number)

    for text, numbers in by_context.items():
        context = context_tokens(text, plain)
        offset, width = builder.add_text(context.words), min(size, len(context))
        starts = [window.start for window in windows(len(context), size, overlap)]
        for number in numbers:
            example = examples[number]
            span = training_span(example, context, size)
            if isinstance(span, str):
                filtered[span].append(example.id)
                continue
            if len(starts) > 1:
                split.append(example.id)
            words = question_words(example.question, plain)
            question = builder.add_text(words)
            for start, first, last in _labelled_windows(starts, width, *span):
                builder.add_row(number, question, len(words), offset + start, width, first, last, len(starts) > 1)

    notes = describe_counts("filtered", filtered)
    return builder.finish(), notes + describe_counts("windowed", {f"context is longer than {size} tokens": split})


def training_span(example: Example, context: Tokens, size: float = math.inf) -> tuple[int, int] | str:
    """The span of the first answer that can be trained on, or why there is none."""
    if example.answers is None:
        return UNLABELLED
    reasons = []
    for answer in example.answers:
        span = answer_span(context, answer.text, answer.start)
        if not isinstance(span, str) and span[1] - span[0] < size:
            return span
        reasons.append(span if isinstance(span, str) else LONGER_THAN_WINDOW)
    return reasons[0] if reasons else (NO_ANSWER, NO_ANSWER)


def _labelled_windows(starts: list[int], width: int, first: int, last: int) -> list[tuple[int, int, int]]:
    """The windows to train on, each as (start, first, last), with the answer's tokens counted from its start.

    A window that holds only part of the answer is left out, because it would teach the wrong span.
    """
    empty = [(start, NO_ANSWER, NO_ANSWER) for start in starts if last < start or first >= start + width]
    if first == NO_ANSWER:
        return empty
    whole = [start for start in starts if start <= first and last < start + width]
    # An answer longer than the overlap can straddle two windows. It gets one of its own.
    whole = whole or [min(max(0, (first + last + 2 - width) // 2), starts[-1])]
    return [(start, first - start, last - start) for start in whole] + empty


def with_lower_case(corpus: Corpus) -> Corpus:
    """The corpus with a lower-case copy of all its tokens appended to them."""
    numbers = {word: number for number, word in enumerate(corpus.words)}
    lowered = np.array([numbers.setdefault(word.lower(), len(numbers)) for word in corpus.words], np.int32)
    return Corpus(list(numbers), np.concatenate([corpus.tokens, lowered[corpus.tokens]]), corpus.rows)


def has_unanswerable(corpus: Corpus) -> bool:
    examples = corpus.rows["example"]
    return len(np.unique(examples[corpus.rows["first"] != NO_ANSWER])) < len(np.unique(examples))


def answer_room(corpus: Corpus) -> int:
    """A limit on an answer's tokens that suits the corpus: 1.25 times the 99th percentile of its answers' lengths."""
    rows = corpus.rows[corpus.rows["first"] != NO_ANSWER]
    return math.ceil(1.25 * np.quantile(rows["last"] - rows["first"] + 1, 0.99)) if len(rows) else 0
