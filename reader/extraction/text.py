"""A document's passages as one text, which the model reads from end to end."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import NamedTuple

from reader.documents.passages import Passage, Shown

_LEAST_SHARED = 24  # characters. A passage that begins with fewer of the last one's does so by chance


class Value(NamedTuple):
    """One value of a cell, with `answer == passage[start:end]`."""

    answer: str
    score: float  # from 0 to 1
    place: int  # the page, line or slide on which it starts
    passage: str
    start: int
    end: int
    anchor: str | None  # of its heading, in a web page


class _Piece(NamedTuple):
    """A passage within the text. Its `shown.text` ends where the piece does, but may begin with what was left out."""

    shown: Shown
    anchor: str | None
    start: int
    end: int


class DocumentText:
    """Passages repeat their headings, and the parts of a long one overlap. `text` has each of those once."""

    def __init__(self, passages: Iterable[Passage], knows: Callable[[str], bool]) -> None:
        self._pieces: list[_Piece] = []
        parts: list[str] = []
        length, last_headings, last_body = 0, None, ""
        for passage in passages:
            shown = passage.shown(knows)
            body_start = shown.starts[len(passage.headings)]
            headings, body = shown.text[:body_start], shown.text[body_start:]
            if headings != last_headings:
                separator, new = "\n", shown.text
            elif shared := _shared_length(last_body, body):
                separator, new = "", body[shared:]
            else:
                separator, new = "\n", body
            if parts:
                parts.append(separator)
                length += len(separator)
            parts.append(new)
            self._pieces.append(_Piece(shown, passage.anchor, length, length + len(new)))
            length, last_headings, last_body = length + len(new), headings, body
        self.text = "".join(parts)

    def value(self, start: int, end: int, score: float) -> Value:
        """A span of the text, with its place and passage. One that runs over several passages gets them all."""
        first, last = (self._piece_at(offset) for offset in (start, end - 1))
        passage = first.shown.text + self.text[first.end : last.end]
        offset = len(first.shown.text) - (first.end - start)
        place = first.shown.place_at(offset)
        return Value(self.text[start:end], score, place, passage, offset, offset + end - start, first.anchor)

    def _piece_at(self, offset: int) -> _Piece:
        return self._pieces[bisect_right(self._pieces, offset, key=lambda piece: piece.start) - 1]


def _shared_length(before: str, after: str) -> int:
    """The length of the longest end of `before` that `after` begins with and goes on from."""
    opening = after[:_LEAST_SHARED]
    start = before.find(opening, max(1, len(before) - len(after) + 1))
    while start >= 0 and not after.startswith(before[start:]):
        start = before.find(opening, start + 1)
    return len(before) - start if start >= 0 else 0
