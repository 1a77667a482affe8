"""The dates and numbers in a text, and what each can stand for.

Some can be read in two ways. 03/04/2014 has its month first or its day, and 1,234 has a decimal point or a decimal
comma. So each mention has two *readings*, in that order. Most mean the same in both, and some have no sense in one.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

from dateutil.parser import parserinfo
from text_to_num import find_numbers

from reader.data.tokens import tokenize

Meanings = frozenset[Any]  # a year of two digits gives one in each century

_CALENDAR = parserinfo()
_MONTH = rf"(?:{'|'.join(name for names in _CALENDAR.MONTHS for name in reversed(names))})(?![a-z])\.?"
_DAY = r"(?P<day>\d{1,2}(?!\d)|(?:(?:twenty|thirty)[ -])?[a-z]{2,9}(?:st|nd|rd|th)\b)(?: ?(?:st|nd|rd|th))?"
_YEAR = r"['’]?(?P<year>\d{4}|\d\d)(?!\w|[.,:]\d)"
_GAP = r"[\s,./-]{0,3}"
_NAMED_DATES = [
    re.compile(rf"(?<!\w){pattern}", re.IGNORECASE)
    for pattern in (
        rf"{_DAY}{_GAP}(?:day\s)?(?:of\s)?(?P<month>{_MONTH}){_GAP}{_YEAR}",
        rf"(?P<month>{_MONTH}){_GAP}(?:the\s)?{_DAY}{_GAP}{_YEAR}",
        rf"(?P<year>\d{{4}}){_GAP}(?P<month>{_MONTH}){_GAP}{_DAY}",
    )
]
_MONTH_OF_YEAR = re.compile(rf"(?<!\w)(?P<month>{_MONTH})(?:,? (?:of )?(?=\d{{4}})|-){_YEAR}", re.IGNORECASE)
_DAYS_OF_MONTH = [  # with a capital, or "5 may apply" would be one
    re.compile(rf"(?<!\w){pattern}(?!\w)")
    for pattern in (rf"{_DAY}[ -](?:of )?(?P<month>{_MONTH})(?<!\.)", rf"(?P<month>{_MONTH}) {_DAY}(?![.,:]\d)")
]
_NUMERIC_DATE = re.compile(
    r"(?<!\w)(?<!\d[./-])(\d{4}|\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d?)(?:[ T]0?0:00(?::00)?)?(?!\d|\2\d)"
)
_CENTURIES, _LEAP_YEAR = (1900, 2000), "2000"
_WEEKDAY = re.compile(rf"(?:{'|'.join(name for names in _CALENDAR.WEEKDAYS for name in names)})\.?,? ", re.IGNORECASE)
_DAY_NUMBER, _SHEET_EPOCH = re.compile(r"[1-7]\d{4}"), date(1899, 12, 30)

_DIGITS = re.compile(r"(?<!\d)(?:\d+(?:[.,'’]\d+)*|(?<![\w.])\.\d+)")
_SPACED_DIGITS = re.compile(r"(?<![\d.,])\d{1,3}(?:[ \xa0\u2009\u202f]\d{3})+(?:[.,]\d+)?(?!\d)")
_WITH_POINT = re.compile(r"(?:\d*|(?!0)\d{1,3}(?:,\d\d)*(?:[,'’\s]\d{3})+)(?:\.\d+)?")  # India has groups of two
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALE = re.compile(rf" ({'|'.join(_SCALES)})\b", re.IGNORECASE | re.ASCII)


class Mention(NamedTuple):
    start: int
    end: int
    readings: tuple[Meanings, Meanings]


def dates(text: str) -> list[Mention]:
    """They may overlap. One with no day means (year, month), and one with no year means (month, day)."""
    return [mention for mention in _like_dates(text) if any(mention.readings)]


def _like_dates(text: str) -> Iterator[Mention]:
    for found in _NUMERIC_DATE.finditer(text):
        first, _, second, third = found.groups()
        if len(first) == 4:
            yield _plain(*found.span(), _days(first, int(second), int(third)))
        elif len(third) > 1:
            readings = _days(third, int(first), int(second)), _days(third, int(second), int(first))
            yield Mention(*found.span(), readings)
    for pattern in _NAMED_DATES:
        for found in pattern.finditer(text):
            yield _plain(*found.span(), _days(found["year"], _month(found["month"]), _day(found["day"])))
    for found in _MONTH_OF_YEAR.finditer(text):
        yield _plain(*found.span(), frozenset((year, _month(found["month"])) for year in _years(found["year"])))
    for pattern in _DAYS_OF_MONTH:
        for found in pattern.finditer(text):
            days = _days(_LEAP_YEAR, _month(found["month"]), _day(found["day"]))
            yield _plain(*found.span(), frozenset((day.month, day.day) for day in days))


def respelled(typed: str) -> list[str]:
    """What else a typed value may stand for: a date without its weekday, or the date of a spreadsheet's day number."""
    if _DAY_NUMBER.fullmatch(typed):
        return [(_SHEET_EPOCH + timedelta(int(typed))).isoformat()]
    weekday = _WEEKDAY.match(typed)
    return [typed[weekday.end() :]] if weekday and any(dates(typed)) else []


def numbers(text: str) -> Iterator[Mention]:
    """In digits or in English words, without their signs. They may overlap: "2 100" is one number, and is also two."""
    simple = [mention for mention in (*_in_digits(text), *_in_words(text)) if any(mention.readings)]
    yield from simple
    by_start = {mention.start: mention for mention in simple}
    for start, end, readings in simple:
        if scale := _SCALE.match(text, end):
            factor = _SCALES[scale[1].casefold()]
            point, comma = (frozenset(factor * value for value in reading) for reading in readings)
            yield Mention(start, scale.end(), (point, comma))
        # A number may be repeated in brackets, as in "three (3)".
        again = by_start.get(end + 2) if text.startswith(" (", end) else by_start.get(end + 1)
        if again and again.readings == readings and text[again.start - 1] == "(":
            yield Mention(start, again.end + text.startswith(")", again.end), readings)


def _plain(start: int, end: int, meanings: Meanings) -> Mention:
    return Mention(start, end, (meanings, meanings))


def _month(name: str) -> int:
    return _CALENDAR.month(name.rstrip(".")) or 0


def _day(written: str) -> int:
    """A day of the month from its digits or its ordinal. Another word gives 0, which is no day."""
    if written.isdigit():
        return int(written)
    found = find_numbers(list(map(_Word, tokenize(written).words)), "en", 0)
    return int(found[0].value) if len(found) == 1 else 0


def _years(digits: str) -> list[int]:
    return [century + int(digits) for century in _CENTURIES] if len(digits) == 2 else [int(digits)]


def _days(year: str, month: int, day: int) -> Meanings:
    days = set()
    for one in _years(year):
        with suppress(ValueError):
            days.add(date(one, month, day))
    return frozenset(days)


def _in_digits(text: str) -> Iterator[Mention]:
    for pattern in _DIGITS, _SPACED_DIGITS:
        for found in pattern.finditer(text):
            yield Mention(*found.span(), (_amount(found[0]), _amount(found[0].translate(_SWAPPED_MARKS))))


def _amount(digits: str) -> Meanings:
    """What they stand for, if they are a number with a decimal point."""
    if not _WITH_POINT.fullmatch(digits):
        return frozenset()
    return frozenset([Decimal(re.sub(r"[^\d.]", "", digits))])


class _Word(NamedTuple):
    """A token, as text2num asks for it."""

    spelling: str

    def text(self) -> str:
        return self.spelling

    def nt_separated(self, previous: "_Word") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return self.spelling in ("o", "O")  # which is zero only in speech


def _in_words(text: str) -> Iterator[Mention]:
    tokens = tokenize(text)
    for found in find_numbers(list(map(_Word, tokens.words)), "en", 0):
        start, end = int(tokens.starts[found.start]), int(tokens.ends[found.end - 1])
        if text[start:end].lower() not in _SCALES:  # alone, it belongs to the digits before it
            yield _plain(start, end, frozenset([Decimal(str(found.value))]))
