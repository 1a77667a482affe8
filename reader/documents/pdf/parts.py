"""What a PDF is read into before its blocks: lines in their columns, the paragraphs that they form, and tables."""

import re
from typing import NamedTuple

from reader.documents.pdf.cells import Table
from reader.documents.pdf.runs import Style

LARGER = 1.12  # a heading's size against the body's
NUMBERED = re.compile(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.? +(?=[“„«‘\"]?\w)")  # as a heading is
_NAME = r"[A-Z][\w.'-]*(?: [A-Z][\w.'-]*){1,3}"
AUTHORS = re.compile(rf"(?:{_NAME}, )+{_NAME},? and {_NAME}")
CAPTION = re.compile(
    r"(?i)(?:fig(?:ure|\.)|table|listing|algorithm|chart|exhibit) ?[A-Z]?[\dIVX][\d.-]*"
    r"(?:[:.]|$| +[-–—(]| +(?-i:[A-Z]))"
)

_ALIKE = 0.06  # the share by which two sizes may differ and be one
_PROSE_WORDS, _PROSE_CHARACTERS = 6, 48  # either of which makes a line long
_RAGGED = 2  # ems that a wrapped line may leave unused


class TextLine(NamedTuple):
    """A line in its column. Its positions count from that column's margin."""

    text: str  # two spaces stand for each wide gap
    left: float
    right: float
    baseline: float
    style: Style
    page: int
    column: int  # counted through the whole file
    second: float = 0  # where its second run begins, or else its plain type
    is_row: bool = False  # its entries stand apart, as in a form or a table of contents
    is_boxed: bool = False  # its column is a short block beside others
    is_aside: bool = False  # it belongs to no column

    @property
    def is_long(self) -> bool:
        """Whether it is as long as a line of prose."""
        return self.text.count(" ") + 1 >= _PROSE_WORDS or len(self.text) > _PROSE_CHARACTERS

    def is_sized_as(self, other: "TextLine") -> bool:
        return abs(self.style.size - other.style.size) <= _ALIKE * self.style.size

    def wraps_to(self, below: "TextLine", edge: float = 0) -> bool:
        """Whether it ends because the next line's first word would not have fitted, in a text that reaches `edge`."""
        word = (below.right - below.left) * len(below.text.partition(" ")[0]) / len(below.text)
        return self.right + word + _RAGGED * below.style.size > max(edge, self.right, below.right)


class Paragraph(NamedTuple):
    lines: list[TextLine]
    is_term: bool = False

    @property
    def page(self) -> int:
        return self.lines[0].page

    @property
    def column(self) -> int:
        return self.lines[0].column

    @property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @property
    def edge(self) -> float:
        """How far to the right its last few lines reach."""
        return max(line.right for line in self.lines[-3:])

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def is_code(self) -> bool:
        return all(line.style.fixed for line in self.lines)


class PlacedTable(NamedTuple):
    table: Table
    page: int
    column: int
    left: float


Item = TextLine | PlacedTable
Part = Paragraph | PlacedTable


def section_number(part: Part) -> list[int]:
    """[2, 1] for "2.1 Locks", without an appendix's letter."""
    found = NUMBERED.match(part.text) if isinstance(part, Paragraph) else None
    return [int(piece) for piece in found[0].strip().split(".") if piece.isdecimal()] if found else []
