"""Finding an answer in its context when the offset is missing or wrong."""

import re
from collections.abc import Iterator
from itertools import islice

from reader.formats.examples import Answer

AS_TEXT = "offset was written as text"
UTF16 = "offset counted UTF-16 units"
MOVED = "offset was moved to the nearest match"
FIRST_OF_SEVERAL = "answer has no offset and occurs more than once, so the first was taken"
RESPACED = "spacing of the answer was made to match the context"
NOT_FOUND = "answer is not in the context, so it is scored but not trained on"

# An offset is whole, so three digits after a mark are thousands.
_THOUSANDS_MARK = re.compile(r"(?<=\d)[,.'\s](?=\d{3}(?![\deE]))")


def locate(context: str, text: str, offset: object) -> tuple[Answer, str | None]:
    """The answer at its true place, and the repair that this took, if any. `text` is not blank."""
    start = parse_offset(offset)
    if start is not None and context.startswith(text, start):
        return Answer(text, start), AS_TEXT if isinstance(offset, str) else None
    if text not in context or (start is None and text != text.strip()):
        # The metric ignores spacing, so the context's own may stand in for the label's.
        matches = re.finditer(r"\s+".join(map(re.escape, text.split())), context)
        if match := min(matches, key=lambda match: abs(match.start() - (start or 0)), default=None):
            answer, repair = locate(context, match[0], start)
            return answer, repair if repair == FIRST_OF_SEVERAL else RESPACED
        return Answer(text, None), NOT_FOUND
    if start is None:
        first, *others = _first_two(context, text)
        return Answer(text, first), FIRST_OF_SEVERAL if others else None if offset is None else MOVED
    # Tried before the nearest match: after many emoji, another occurrence can be nearer than the right one.
    if context.startswith(text, converted := from_utf16(context, start)):
        return Answer(text, converted), UTF16
    either_side = context.rfind(text, 0, start + len(text)), context.find(text, start)
    return Answer(text, min((place for place in either_side if place >= 0), key=lambda p: abs(p - start))), MOVED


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


def from_utf16(text: str, units: int) -> int:
    """The code points in the first `units` UTF-16 units of `text`, which is how JavaScript counts."""
    encoded = text[:units].encode("utf-16-le", "surrogatepass")
    return len(encoded[: 2 * units].decode("utf-16-le", "surrogatepass"))


def _first_two(context: str, text: str) -> list[int]:
    """Whole words win, so that the answer "12" is not found inside "2012"."""
    whole_words = (
        start
        for start in _occurrences(context, text)
        if not context[start - 1 : start].isalnum() and not context[start + len(text) : start + len(text) + 1].isalnum()
    )
    return list(islice(whole_words, 2)) or list(islice(_occurrences(context, text), 2))


def _occurrences(context: str, text: str) -> Iterator[int]:
    start = context.find(text)
    while start >= 0:
        yield start
        start = context.find(text, start + len(text))
