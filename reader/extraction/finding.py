"""Where in its document each typed value stands. People type 2014-05-20 for "20th day of May, 2014"."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, NamedTuple

from reader.extraction.examples import Examples, Typed
from reader.extraction.mentions import Meanings, Mention, dates, numbers, respelled
from reader.extraction.spelling import Spellings, letters
from reader.extraction.text import DocumentText, Value

Span = tuple[int, int]  # the start and end of some characters

_GAP = re.compile(r"[\W_]{0,4}")  # between two parts of a value
_OPENING, _CLOSING = re.compile(r"[^\w\s]*"), re.compile(r"[^\w\s]*\Z")
_SIGNED_NAME = re.compile(r"[^\W\d][+#−-]+\Z")  # such as A+ or C#, which is nothing without its sign
_YEAR_DIGITS = 4


class Absence(Enum):
    """Why a typed value has no place."""

    MISSING = "is not in the document, so it is not taught"
    AMBIGUOUS = "can be read in two ways, and the document has both: type a date as 2014-05-20, and a number as 1234.5"


class Found(NamedTuple):
    typed: str
    spans: list[Span]  # in the order of the text
    absence: Absence | None = None


class Labelled(NamedTuple):
    """An example, with the places of its values."""

    file: str
    document: DocumentText
    cells: list[list[Found]]  # for each question. An empty one says that the document has no such value


def find_values(examples: Examples, knows: Callable[[str], bool]) -> list[Labelled]:
    """A value with two readings gets the one that finds more of its column."""
    documents, rows = [DocumentText(row.passages, knows) for row in examples.rows], []
    for row, document in zip(examples.rows, documents, strict=True):
        finder = _Finder(document.text)
        rows.append([[x for one in row.cells[question] for x in finder.find(one)] for question in examples.questions])
    columns = zip(*rows, strict=True)
    leads = [sum(bool(x.first) - bool(x.second) for cell in column for x in cell) for column in columns]
    return [
        Labelled(example.file, document, [_chosen(*each, document.text) for each in zip(row, leads, strict=True)])
        for example, document, row in zip(examples.rows, documents, rows, strict=True)
    ]


def as_written(examples: Examples, knows: Callable[[str], bool]) -> list[dict[str, list[Value | str]]]:
    """Each example's cells, with each value as its document first writes it, or as typed if it is not there."""
    return [
        {
            question: [document.value(*one.spans[0], 1.0) if one.spans else one.typed for one in cell]
            for question, cell in zip(examples.questions, cells, strict=True)
        }
        for _, document, cells in find_values(examples, knows)
    ]


class _Readings(NamedTuple):
    """Where a typed value stands under each of its two readings."""

    typed: str
    first: list[Span]
    second: list[Span]


def _chosen(cell: list[_Readings], lead: int, text: str) -> list[Found]:
    """`lead` is how many more of the column's values the first reading finds than the second."""
    found = []
    for typed, first, second in cell:
        if first == second or not (first and second):
            spans = first or second
        elif lead:
            spans = first if lead > 0 else second
        else:  # Only a value that was copied from the document is then beyond doubt.
            spans = [(start, end) for start, end in sorted({*first, *second}) if text[start:end] == typed]
        absence = Absence.AMBIGUOUS if first or second else Absence.MISSING
        found.append(Found(typed, spans, None if spans else absence))
    return found


class _Finder:
    """For one document. Its dates and numbers are only looked for once a typed value has some."""

    def __init__(self, text: str) -> None:
        self._text, self._spellings = text, Spellings(text)

    def find(self, typed: Typed) -> list[_Readings]:
        """A cell's lines are one value if the document has them together, and otherwise a value each."""
        for text in typed.text, *typed.others, *respelled(typed.text):
            first, second = self._spans(text)
            if first or second:
                return [_Readings(typed.text, first, second)]
        lines = [line.strip() for line in typed.text.splitlines() if line.strip()]
        return [_Readings(line, *self._spans(line)) for line in lines]

    def _spans(self, typed: str) -> list[list[Span]]:
        """Under each reading."""
        own_dates = dates(typed)
        parts = _apart([*own_dates, *numbers(typed)])
        # The letters of 1/12/2014 are those of 11/2/2014, and a short number's may be a part of a date.
        is_short_number = typed.isdecimal() and len(typed) < _YEAR_DIGITS
        spelled = [] if own_dates or is_short_number else list(self._spellings.find(typed))
        if not letters(typed) or _SIGNED_NAME.search(typed):
            exactly = re.compile(rf"(?<!\w){re.escape(typed)}(?![+#])", re.IGNORECASE)
            spelled = [found.span() for found in exactly.finditer(self._text)]
        both = []
        for reading in range(2):
            meant = self._by_parts(typed, parts, own_dates, reading) if parts else []
            both.append([self._with_punctuation(typed, span) for span in _apart([*spelled, *meant])])
        return both

    def _by_parts(self, typed: str, mentions: list[Mention], own_dates: list[Mention], reading: int) -> list[Span]:
        """Where its dates and numbers, and the words between them, follow one another."""
        parts, done = [], 0
        for mention in mentions:
            if letters(words := typed[done : mention.start]):
                parts.append(self._words(words))
            places = self._dates if mention in own_dates else self._numbers
            parts.append([span for meaning in mention.readings[reading] for span in places.get(meaning, ())])
            done = mention.end
        if letters(words := typed[done:]):
            parts.append(self._words(words))
        spans = parts[0]
        for part in parts[1:]:
            ends = defaultdict(list)
            for start, end in part:
                ends[start].append(end)
            spans = [(start, end) for start, so_far in spans for at in self._gap(so_far) for end in ends.get(at, ())]
        return spans

    def _gap(self, end: int) -> range:
        """The offsets at which the next part may start."""
        gap = _GAP.match(self._text, end)
        return range(end, (gap.end() if gap else end) + 1)

    def _words(self, words: str) -> list[Span]:
        """Beside a number, a word may be in the singular or the plural, as in "a three-year term"."""
        singular = words.strip().removesuffix("s")
        return [*self._spellings.find(singular), *self._spellings.find(f"{singular}s")]

    def _with_punctuation(self, typed: str, span: Span) -> Span:
        """With the marks that were typed at its ends, such as a currency's sign, where the document has them too."""
        start, end = span
        opening, closing = (found[0] if (found := marks.search(typed)) else "" for marks in (_OPENING, _CLOSING))
        if self._text.endswith(opening, 0, start):
            start -= len(opening)
        if self._text.startswith(closing, end):
            end += len(closing)
        return start, end

    @cached_property
    def _dates(self) -> dict[Any, list[Span]]:
        return _places(dates(self._text))

    @cached_property
    def _numbers(self) -> dict[Any, list[Span]]:
        """A date's day and month are not numbers, but its year is."""
        in_dates = {at for spans in self._dates.values() for span in spans for at in range(*span)}
        return _places([x for x in numbers(self._text) if x.start not in in_dates or x.end - x.start == _YEAR_DIGITS])


def _places(mentions: Sequence[Mention]) -> dict[Any, list[Span]]:
    """Where each meaning stands. If all the mentions that have only one reading agree, the others follow them."""
    shown = {bool(x.readings[1]) for x in mentions if bool(x.readings[0]) != bool(x.readings[1])}
    places = defaultdict(list)
    for start, end, (first, second) in mentions:
        meanings: Meanings = first | second
        if len(shown) == 1:
            meanings = second if True in shown else first
        for meaning in meanings:
            places[meaning].append((start, end))
    return places


def _apart(spans: Iterable[Any]) -> list[Any]:
    """Spans or mentions in the order of the text. Of two that overlap the earlier is kept, or else the longer."""
    kept: list[Any] = []
    for span in sorted(spans, key=lambda span: (span[0], -span[1])):
        if not kept or span[0] >= kept[-1][1]:
            kept.append(span)
    return kept
