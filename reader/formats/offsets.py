"""Finding an answer in its context when the offset is missing or wrong."""

import re
from bisect import bisect_left, bisect_right
from functools import cached_property
from itertools import islice

from reader.formats.examples import Answer
from reader.formats.occurrences import Occurrences

AS_TEXT = "offset was written as text"
UTF16 = "offset counted UTF-16 units"
NO_CR = "offset did not count carriage returns"
MOVED = "offset was moved to the nearest match"
FIRST_OF_SEVERAL = "answer has no offset and occurs more than once, so the first was taken"
RESPACED = "spacing of the answer was made to match the context"
NOT_FOUND = "answer is not in the context, so it is scored but not trained on"

# An offset is an integer, so a separator before three digits marks thousands.
_THOUSANDS_MARK = re.compile(r"(?<=\d)[,.'\s](?=\d{3}(?![\deE]))")


class Locator:
    """Locates the answers of one context, and caches what it learns of the context for all of them."""

    def __init__(self, context: str) -> None:
        self.context = context
        self._occurrences = Occurrences(context)
        self._exact: dict[str, list[int]] = {}
        self._unplaced: dict[str, list[int]] = {}
        self._spacings: dict[str, list[tuple[int, int]]] = {}

    def locate(self, text: str, offset: object) -> tuple[Answer, str | None]:
        """The answer at its true offset, and the repair that this took, if any. `text` must not be blank."""
        start = parse_offset(offset)
        if start is not None and self.context.startswith(text, start):
            return Answer(text, start), AS_TEXT if isinstance(offset, str) else None
        if text not in self._exact:
            self._exact[text] = self._occurrences.exact(text)
        if not (places := self._exact[text]) or (start is None and text != text.strip()):
            return self._respaced(text, start)
        if start is None:
            first, *others = self._first_two(text)
            if others:
                return Answer(text, first), FIRST_OF_SEVERAL
            return Answer(text, first), None if offset is None else MOVED
        # Conversions come before the nearest match, as far into a text a wrong occurrence can be the nearer one.
        for converted, repair in ((self.from_utf16(start), UTF16), (start + bisect_right(self._returns, start), NO_CR)):
            if self.context.startswith(text, converted):
                return Answer(text, converted), repair
        after = bisect_left(places, start)
        return Answer(text, min(places[max(0, after - 1) : after + 1], key=lambda place: abs(place - start))), MOVED

    def from_utf16(self, units: int) -> int:
        """The number of code points in the context's first `units` UTF-16 units, which is how JavaScript counts."""
        return min(units - bisect_right(self._pairs, units), len(self.context))

    def is_whole(self, start: int, end: int) -> bool:
        """Whether context[start:end] begins and ends at word boundaries."""
        return not self.context[start - 1 : start].isalnum() and not self.context[end : end + 1].isalnum()

    @cached_property
    def _pairs(self) -> list[int]:
        """The end of each surrogate pair, in UTF-16 units."""
        return [match.end() + count for count, match in enumerate(re.finditer("[^\0-\uffff]", self.context), 1)]

    @cached_property
    def _returns(self) -> list[int]:
        """The offset of each CRLF, counted without the carriage returns."""
        return [match.start() - count for count, match in enumerate(re.finditer("\r(?=\n)", self.context))]

    def _respaced(self, text: str, start: int | None) -> tuple[Answer, str | None]:
        """Locate an answer whose white space differs from the context's, as after a tokeniser or a line break."""
        if text not in self._spacings:
            words, stretches = text.split(), self._occurrences.respaced(text)
            alike = [(first, end) for first, end in stretches if self.context[first:end].split() == words]
            self._spacings[text] = alike or [stretch for stretch in stretches if self.is_whole(*stretch)]
        if not (found := self._spacings[text]):
            return Answer(text, None), NOT_FOUND
        after = bisect_left(found, (start or 0, 0))
        first, end = min(found[max(0, after - 1) : after + 1], key=lambda stretch: abs(stretch[0] - (start or 0)))
        answer, repair = self.locate(self.context[first:end], start)
        return answer, repair if repair == FIRST_OF_SEVERAL else RESPACED

    def _first_two(self, text: str) -> list[int]:
        """The first two occurrences of `text`. Whole words are preferred, so that "12" is not found inside "2012"."""
        if text not in self._unplaced:
            whole = (start for start in self._exact[text] if self.is_whole(start, start + len(text)))
            self._unplaced[text] = list(islice(whole, 2)) or self._exact[text][:2]
        return self._unplaced[text]


def parse_offset(value: object) -> int | None:
    """An offset as JSON or a spreadsheet writes it: 31, 31.0, "31", "1,031", "3.1E+01". Otherwise None, as for -1."""
    if isinstance(value, str):
        try:
            value = float(_THOUSANDS_MARK.sub("", value).replace(",", "."))
        except ValueError:
            return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value if type(value) is int and value >= 0 else None
