"""The kind of value that a column holds. A column of dates never gets "the ___ day of May"."""

from collections.abc import Sequence
from datetime import date

from reader.extraction.mentions import dates, numbers
from reader.model.fields import KINDS

_LEAST_VALUES = 4  # fewer show nothing about the rest


def kind_of(values: Sequence[str]) -> str:
    """The narrowest kind that all of a column's values have, as their documents write them."""
    if len(values) < _LEAST_VALUES:
        return "text"
    return next(kind for kind in KINDS if all(is_of_kind(value, kind) for value in values))


def is_of_kind(text: str, kind: str) -> bool:
    """A date names a day. A number is any text with one in it, such as an amount or a code."""
    match kind:
        case "date":
            whole = [one for one in dates(text) if (one.start, one.end) == (0, len(text.removesuffix(".")))]
            return any(isinstance(meaning, date) for one in whole for reading in one.readings for meaning in reading)
        case "number":
            return any(map(str.isdigit, text)) or any(numbers(text))
    return True
