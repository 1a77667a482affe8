"""Text to tokens that keep their character offsets, and answers to token spans."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

# Python's \w leaves out combining marks, which would cut a decomposed "Zoë" or any Hindi word into pieces.
_MARKS = "".join(chr(code) for code in range(0x300, 0x10000) if unicodedata.category(chr(code)).startswith("M"))
# Kana and Han are written without spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_LETTERS = rf"[^\W_{_UNSPACED}]"
_TOKEN = re.compile(rf"({_LETTERS}++(?:[{_MARKS}]++{_LETTERS}*+)*+|[^\s\u200b\ufeff][{_MARKS}]*+)")

# The paper's three filters, and the one that a label without a place needs.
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


def is_blank(text: str) -> bool:
    return _TOKEN.search(text) is None


def is_unspaced(text: str) -> bool:
    """Whether most of it is in a script that puts no spaces between words."""
    return 2 * len(re.findall(f"[{_UNSPACED}]", text)) > len(text)


def split_words(text: str) -> list[str]:
    """The words of `tokenize`, for when offsets are not needed."""
    return _TOKEN.findall(text)


def tokenize(text: str) -> Tokens:
    """Split into runs of letters and digits, and single other characters. Only blank space is left out."""
    pieces = _TOKEN.split(text)  # gap, word, gap, ..., word, gap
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
