"""Splits text into tokens that keep their character offsets, and maps answers to token spans."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from reader.formats.words import token_pattern

# Reasons to filter out an answer: the paper's three, and one for a label that has no offset.
END_BEFORE_START = "answer ends before it starts"
PAST_CONTEXT = "answer lies past the context"
SHORT_CONTEXT = "context has two tokens or fewer"
NOT_IN_CONTEXT = "answer is not in the context"
FILTERS = (END_BEFORE_START, PAST_CONTEXT, SHORT_CONTEXT, NOT_IN_CONTEXT)


@dataclass(frozen=True)
class Tokens:
    """`words[i]` stands for `text[starts[i]:ends[i]]`, with offsets in code points."""

    words: list[str]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.words)


def tokenize(text: str) -> Tokens:
    """Split into runs of letters and digits, and single other characters. Only blank space is left out."""
    pieces = token_pattern(text).split(text)  # gap, word, gap, ..., word, gap
    edges = np.fromiter(accumulate(map(len, pieces)), np.int64, len(pieces))
    return Tokens(pieces[1::2], edges[:-1:2], edges[1::2])


def answer_span(context: Tokens, text: str, start: int | None) -> tuple[int, int] | str:
    """The first and last token that an answer touches, or the entry of FILTERS that keeps it from training."""
    if len(context) <= 2:
        return SHORT_CONTEXT
    if start is None:
        return NOT_IN_CONTEXT
    first = int(context.ends.searchsorted(start, side="right"))
    last = int(context.starts.searchsorted(start + len(text))) - 1
    if first == len(context):
        return PAST_CONTEXT
    if last < first or not text:
        return END_BEFORE_START
    return first, last
