"""When two pieces of text are the same value, whatever their capitals, accents, spacing and punctuation."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from reader.data.tokens import tokenize
from reader.documents.sentences import ends_in_abbreviation

_NOT_SPELLING = re.compile(r"[\W_]+")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_NAME_SIGNS = re.compile(r"(?<=[^\W\d])[+#]+")
_FRACTION = re.compile(r"\d[.,]\d\d?(?!\d)")
_INSIDE_NUMBER = re.compile(r"(?<=\d[.,])\d|(?<=\d)[.,]?\d")  # it matches between two of a number's characters
_CODE_DIGITS = 7  # with this many it is a code, such as a telephone number, which people group as they like


def letters(text: str) -> str:
    """Its letters and digits alone, in lower case and without accents. & and % count as their words."""
    if text.isascii() and text.isalnum():
        return text.lower()
    text = text.replace("&", "and").replace("%", "percent")
    return _NOT_SPELLING.sub("", unicodedata.normalize("NFKD", text).casefold())


def value_key(text: str) -> tuple[str, ...]:
    """Equal for two spellings of one value, but not for 1.5 and 15, or for C and C++."""
    return letters(text) or text, *_NUMBER.findall(text), *_NAME_SIGNS.findall(text)


def with_whole_numbers(text: str, start: int, end: int) -> tuple[int, int]:
    """A span, widened where it would cut a number such as 1,234.50 at one of its marks."""
    while start and _INSIDE_NUMBER.match(text, start):
        start -= 1
    while _INSIDE_NUMBER.match(text, end):
        end += 1
    return start, end


def without_full_stop(text: str, start: int, end: int) -> tuple[int, int]:
    """A span, less a last full stop that is no abbreviation's. The readers add one to cells and headings."""
    if end - start > 1 and text[end - 1] == "." and not ends_in_abbreviation(text[start : end - 1]):
        return start, start + len(text[start : end - 1].rstrip())
    return start, end


class Spellings:
    """Finds runs of whole tokens in a text by their letters and digits."""

    def __init__(self, text: str) -> None:
        self._text, self._tokens = text, tokenize(text)
        of_word = {word: letters(word) for word in set(self._tokens.words)}
        pieces = [of_word[word] for word in self._tokens.words]
        self._letters, self._edges = "".join(pieces), list(accumulate(map(len, pieces), initial=0))

    def find(self, wanted: str) -> Iterator[tuple[int, int]]:
        """The start and end of each occurrence."""
        key, edges = letters(wanted), self._edges
        at = self._letters.find(key) if key else -1
        while at >= 0:
            first, after = bisect_left(edges, at + 1) - 1, bisect_left(edges, at + len(key))
            if (edges[first], edges[after]) == (at, at + len(key)):
                start, end = int(self._tokens.starts[first]), int(self._tokens.ends[after - 1])
                cuts_a_number = any(_INSIDE_NUMBER.match(self._text, edge) for edge in (start, end))
                if not cuts_a_number and _same_numbers(wanted, self._text[start:end]):
                    yield start, end
            at = self._letters.find(key, at + 1)


def _same_numbers(one: str, other: str) -> bool:
    """For two texts with the same digits."""
    if _NUMBER.findall(one) == _NUMBER.findall(other):
        return True
    return sum(map(str.isdigit, one)) >= _CODE_DIGITS and not any(map(_FRACTION.search, (one, other)))
