"""The number formats that a sheet's conditional rules may give its cells.

A rule's formula is not worked out. So its format is used only where that rounds a number less than the cell's own does:
whether the rule holds or not, no digit that is seen is then lost.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from reader.formats.cells import Number, Position, Sheet
from reader.formats.number_formats import number

_FIGURE = re.compile(r"(?P<before>\D*?)(?P<amount>\d[\d,]*(?:\.(?P<decimals>\d+))?)(?P<after>\D*)")


class Rule(NamedTuple):
    """A number format, and the corners of an area that it may apply to."""

    pattern: str
    first: Position
    last: Position


def apply_finer_formats(sheet: Sheet, rules: Iterable[Rule]) -> None:
    """Show each number that a rule covers in the rule's format, if that only gives it more decimals."""
    rows = sorted(sheet.rows)
    for pattern, (top, left), (bottom, right) in rules:
        for row in rows[bisect_left(rows, top) : bisect(rows, bottom)]:
            for column, cell in sheet.rows[row].items():
                if left <= column <= right and isinstance(cell, Number) and cell.shown and not cell.date:
                    _refine(sheet, (row, column), cell, number(cell.value, pattern).shown or "")


def _refine(sheet: Sheet, position: Position, cell: Number, shown: str) -> None:
    if _is_finer(shown, cell.shown or ""):
        row, column = position
        sheet.rows[row][column] = cell._replace(shown=shown)
        if position in sheet.runs:
            sheet.runs[position] = [(shown, look) for _, look in sheet.runs[position]]


def _is_finer(shown: str, other: str) -> bool:
    """Whether a text is the same amount as another, with the same signs around it, but has more decimals."""
    fine, coarse = _FIGURE.fullmatch(shown), _FIGURE.fullmatch(other)
    if not (fine and coarse) or fine.group("before", "after") != coarse.group("before", "after"):
        return False
    fine_places, coarse_places = (len(one["decimals"] or "") for one in (fine, coarse))
    fine_amount, coarse_amount = (Fraction(one["amount"].replace(",", "")) for one in (fine, coarse))
    is_same_amount = abs(fine_amount - coarse_amount) <= Fraction(1, 2 * 10**coarse_places)
    return is_same_amount and fine_places > coarse_places
