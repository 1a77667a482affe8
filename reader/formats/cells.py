"""A workbook's sheets and cells."""

from dataclasses import dataclass, field
from typing import NamedTuple

from reader.formats.looks import Run

MOST_COLUMNS = 16_384  # No sheet of Excel or LibreOffice is wider.


class Number(NamedTuple):
    """A number, a date or a time."""

    value: str  # The number as it is stored, with all of its digits.
    shown: str | None  # What the cell's format makes of it, or None where the format cannot show it.
    date: str | None = None  # The day as yyyy-mm-dd, where the cell is formatted as a date.


Cell = str | Number
Position = tuple[int, int]  # A row and a column, each counted from 0.


@dataclass
class Sheet:
    """What a sheet holds, and what decides which of it is seen."""

    name: str
    rows: dict[int, dict[int, Cell]] = field(default_factory=dict)  # The cells that hold something, by row and column.
    merged: dict[Position, Position] = field(default_factory=dict)  # The last position that a merged cell covers.
    runs: dict[Position, list[Run]] = field(default_factory=dict)  # What a cell shows, if not its value in plain type.
    hidden_rows: set[int] = field(default_factory=set)  # A row that a filter puts out of view for now is not one.
    hidden_columns: set[int] = field(default_factory=set)
    titles: set[Position] = field(default_factory=set)  # The cells that head a filter or a declared table.
    background: str | None = None  # The colour behind a cell that has no fill, where that is known.
    boxes: list[list[Run]] = field(default_factory=list)  # The paragraphs of the text boxes that float over it.


def text_of(cell: Cell) -> str:
    """Give the text that a cell shows."""
    if isinstance(cell, str):
        return cell
    return cell.value if cell.shown is None else cell.shown
