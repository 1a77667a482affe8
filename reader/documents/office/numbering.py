"""The automatic numbers of lists, headings and notes, which a file does not store."""

import re
from collections.abc import Hashable, Mapping
from string import ascii_lowercase
from typing import NamedTuple

DEEPEST_LEVEL = 8  # A list has nine levels, whose depths are counted from 0.
FOOTNOTE_NUMERALS, ENDNOTE_NUMERALS = "decimal", "lowerRoman"  # Word numbers notes so, unless a file says otherwise.

_ROMAN = {
    1000: "m", 900: "cm", 500: "d", 400: "cd", 100: "c", 90: "xc", 50: "l", 40: "xl", 10: "x", 9: "ix", 5: "v", 4: "iv",
    1: "i",
}  # fmt: skip
_ONES = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
    eighteen nineteen""".split()  # noqa: SIM905
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_ORDINAL_ENDINGS = {
    "one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth", "nine": "ninth",
    "twelve": "twelfth", "y": "ieth", "": "th",
}  # fmt: skip
_ORDINAL_SUFFIXES = {1: "st", 2: "nd", 3: "rd"}
_ALPHABETS = {"lowerLetter": ascii_lowercase, "russianLower": "абвгдежзиклмнопрстуфхцчшщыэюя", "chicago": "*†‡§"}
_IN_CAPITALS = {"upperLetter": "lowerLetter", "upperRoman": "lowerRoman", "russianUpper": "russianLower"}
# The binary format and RTF name a style by one of these codes.
NUMERAL_CODES = {
    1: "upperRoman", 2: "lowerRoman", 3: "upperLetter", 4: "lowerLetter", 5: "ordinal", 6: "cardinalText",
    7: "ordinalText", 22: "decimalZero", 23: "bullet", 58: "russianLower", 59: "russianUpper", 255: "none",
}  # fmt: skip
_LARGEST_SPELLED = 4000
_LONGEST_PATTERN = 255
_PLACEHOLDER = re.compile(r"%(10|[1-9])")


class Level(NamedTuple):
    """How one level of a list is numbered. The styles have the names that a .docx file gives them."""

    style: str = "decimal"
    pattern: str = ""  # In "Section %1.%2", each %n stands for the number at level n.
    start: int = 1
    is_legal: bool = False  # Every number in the pattern is written in digits.
    restarts_under: int = 10  # Only an item whose level is less than this starts the count again.


class NumberedList(NamedTuple):
    """A list that paragraphs can name. It takes its levels from a definition, and may change them."""

    key: Hashable  # Lists that share a definition count together.
    levels: dict[int, Level]
    restarts: dict[int, int]  # The number that the list's first item at a depth takes.

    def restart(self, depth: int, start: int) -> None:
        """Start a level at a number, whatever other lists with this definition have counted."""
        self.restarts[depth] = start
        self.levels[depth] = self.levels.get(depth, Level())._replace(start=start)


class Item(NamedTuple):
    """Where a paragraph stands in a list."""

    key: Hashable
    levels: Mapping[int, Level]
    depth: int


class Counters:
    """The latest number at each level of each list."""

    def __init__(self) -> None:
        self._lists: dict[Hashable, dict[int, int]] = {}
        self.latest: Item | None = None  # The last item that was counted and is no bullet.

    def next_in(self, found: NumberedList, depth: int) -> str:
        """Count an item of a list, and give its label."""
        return self.label(found.key, found.levels, depth, found.restarts.pop(depth, None))

    def label(self, key: Hashable, levels: Mapping[int, Level], depth: int, number: int | None = None) -> str:
        """Count an item of the list `key`, unless it has a number of its own. A bullet gives an empty label."""
        counts, level = self._lists.setdefault(key, {}), levels.get(depth, Level())
        counts[depth] = counts.get(depth, level.start - 1) + 1 if number is None else number
        for at, other in levels.items():
            if at < depth:
                counts.setdefault(at, other.start)
            elif at > depth and depth < other.restarts_under:
                counts.pop(at, None)

        def fill(found: re.Match[str]) -> str:
            at = int(found[1]) - 1
            other = levels.get(at, Level())
            is_digits = level.is_legal and other.style != "decimalZero"
            return numeral(counts.get(at, other.start), "decimal" if is_digits else other.style)

        if level.style == "bullet":
            return ""
        self.latest = Item(key, levels, depth)
        return _PLACEHOLDER.sub(fill, level.pattern[:_LONGEST_PATTERN]).strip()


class NoteCounter:
    """Numbers a document's footnotes, or its endnotes."""

    def __init__(self, style: str, start: int = 1) -> None:
        self._style, self.count = style, start - 1

    def next_mark(self) -> str:
        self.count += 1
        return numeral(self.count, self._style)


def pattern_of(stored: str) -> str:
    """Read a level's pattern from a .doc or RTF file, where the character with a depth's code stands for its number."""
    return stored.translate({depth: f"%{depth + 1}" for depth in range(DEEPEST_LEVEL + 1)})


def numeral(number: int, style: str) -> str:
    """Write a number in a style. A style that is not known here gives digits."""
    if style in ("none", "bullet"):
        return ""
    if style == "decimalZero":
        return f"{number:02}"
    if not 0 < number < _LARGEST_SPELLED:
        return str(number)
    if style in _IN_CAPITALS:
        return numeral(number, _IN_CAPITALS[style]).upper()
    if alphabet := _ALPHABETS.get(style):
        rounds, at = divmod(number - 1, len(alphabet))
        return alphabet[at] * (rounds + 1)
    if style == "lowerRoman":
        return _roman(number)
    if style == "ordinal":
        is_teen = number // 10 % 10 == 1
        return f"{number}{'th' if is_teen else _ORDINAL_SUFFIXES.get(number % 10, 'th')}"
    if style in ("cardinalText", "ordinalText") and number < 100:
        return _in_words(number, style == "ordinalText").capitalize()
    return str(number)


def _roman(number: int) -> str:
    letters = ""
    for value, letter in _ROMAN.items():
        times, number = divmod(number, value)
        letters += letter * times
    return letters


def _in_words(number: int, is_ordinal: bool) -> str:
    tens, ones = divmod(number, 10)
    if tens < 2:
        words = _ONES[number - 1]
    elif ones:
        words = f"{_TENS[tens - 2]}-{_ONES[ones - 1]}"
    else:
        words = _TENS[tens - 2]
    if not is_ordinal:
        return words
    ending = next(ending for ending in _ORDINAL_ENDINGS if words.endswith(ending))
    return words.removesuffix(ending) + _ORDINAL_ENDINGS[ending]
