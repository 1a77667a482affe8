"""What each office format is read into: paragraphs, and tables that hold more of both."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from reader.documents.blocks import TITLE, Block, Kind, Line
from reader.documents.office.runs import is_bold, seen, text_of_runs
from reader.documents.tables import Cell, row_blocks
from reader.formats.looks import PLAIN, RAISED, Look, Run, sets_apart

TITLE_LEVEL = 1  # A document's title stands over its headings, whose levels therefore start at 2.
NOTE_MARK = Look(script=RAISED)

_CODE_STYLES = {"source code", "html preformatted", "preformatted text", "code", "code block"}
_HEADING_STYLE = re.compile(r"heading ([1-9])")
_SENTENCE = re.compile(r"(?:\S+\s+){8}.*[.;,]\s*", re.S)
_LONGEST_CELL = 1500  # A cell with more characters than this, in several paragraphs, holds a page's text.


class Role(NamedTuple):
    """What a paragraph's style makes of it."""

    level: int = 0  # A paragraph that is no heading has 0.
    is_code: bool = False


class Paragraph(NamedTuple):
    text: str
    role: Role = Role()
    is_bold: bool = False


@dataclass
class TableCell:
    content: "list[Piece]"
    across: int = 1
    down: int = 1
    fill: str | None = None
    is_title: bool = False


class Table(NamedTuple):
    rows: list[list[TableCell]]  # A row lists only the cells that start in it.
    caption: str = ""


class Inserted(NamedTuple):
    """A file of another kind that Word shows as a part of the text."""

    blocks: list[Block]


Piece = Paragraph | Table | Inserted
BODY = Role()


class Draft:
    """The paragraph that is being read, with the notes and text boxes that are anchored in it."""

    def __init__(self) -> None:
        self.label = ""  # The paragraph's automatic number.
        self.runs: list[Run] = []
        self.asides: list[Piece] = []
        self.number_fields: list[tuple[int, str]] = []  # Each has the index of the run that awaits it, and its code.

    def finish(self, background: str | None, role: Role = BODY) -> list[Piece]:
        """Give the paragraph after its label, and then its asides. The draft is then empty."""
        if not (self.runs or self.asides or self.label):
            return []
        runs = seen(self.runs, background)
        text = text_of_runs(runs)
        is_blank = not text.strip()
        is_left_out = is_blank and runs != self.runs
        if self.label and not is_left_out:
            text, is_blank = f"{self.label} {text}", False
        pieces = self.asides if is_blank else [Paragraph(text, role, is_bold(runs)), *self.asides]
        self.label, self.runs, self.asides, self.number_fields = "", [], [], []
        return pieces

    def take(self) -> "Draft":
        """Move what the draft holds to a new one."""
        taken = Draft()
        taken.label, taken.runs, taken.asides = self.label, self.runs, self.asides
        self.label, self.runs, self.asides = "", [], []
        return taken

    @property
    def has_text(self) -> bool:
        return any(text.strip() for text, _ in seen(self.runs))

    def wants_label(self, is_mark_seen: bool) -> bool:
        """Whether to count a paragraph of a list. Word counts none that has neither seen text nor a seen end mark."""
        return not self.label and (is_mark_seen or self.has_text)

    def add_drawn(self, text: str, look: Look) -> None:
        """Add characters that are already those drawn, so that no font of symbols changes them again."""
        self.runs.append((text, look._replace(font="")))

    def add_note_mark(self, mark: str) -> None:
        """Refer to a note. A comma keeps the marks of two notes from being read as one number."""
        if mark:
            last_text, last_look = self.runs[-1] if self.runs else ("", PLAIN)
            is_after_mark = last_look.script == RAISED and last_text[-1:].isalnum()
            self.runs.append((f",{mark}" if is_after_mark else mark, NOTE_MARK))

    def start_note(self, mark: str) -> None:
        """Add the mark that a note's own text starts with."""
        self.runs += [(mark, NOTE_MARK), (" ", PLAIN)]

    def add_aside(self, pieces: list[Piece]) -> None:
        """Add a note or a text box. A heading in it does not stand over the text that goes on around it."""
        for piece in pieces:
            if isinstance(piece, Paragraph) and piece.role.level:
                piece = piece._replace(role=BODY)
            self.asides.append(piece)


def role_of_style(name: str) -> Role | None:
    """Tell a role from the name of a built-in style."""
    name = name.lower()
    if heading := _HEADING_STYLE.fullmatch(name):
        return Role(TITLE_LEVEL + int(heading[1]))
    if name == "title":
        return Role(TITLE_LEVEL)
    return Role(is_code=True) if name in _CODE_STYLES else None


def role_of_outline(level: int) -> Role:
    """Tell a role from a level of Word's outline, which counts from 0 and gives 9 to body text."""
    return Role(TITLE_LEVEL + 1 + level) if 0 <= level < 9 else BODY


def blocks(pieces: list[Piece], place: int = 0) -> Iterator[Block]:
    """Turn pieces into blocks whose lines are all at one place. Paragraphs of code that follow each other are one."""
    for is_code, group in groupby(pieces, lambda piece: isinstance(piece, Paragraph) and piece.role.is_code):
        if is_code:
            yield Block([line for piece in group for line in _lines(piece, place)], Kind.CODE)
            continue
        for piece in group:
            if isinstance(piece, Table):
                yield from _table_blocks(piece, place)
            elif isinstance(piece, Inserted):
                yield from piece.blocks
            else:
                yield from _paragraph_blocks(piece, place)


def _paragraph_blocks(paragraph: Paragraph, place: int) -> list[Block]:
    lines, level = _lines(paragraph, place), paragraph.role.level
    if not level:
        return [Block(lines)]
    if len(paragraph.text) > TITLE or _SENTENCE.fullmatch(paragraph.text):
        # Contracts number their clauses with heading styles. A clause ends the one before, but heads nothing.
        return [Block([], Kind.HEADING, level), Block(lines)]
    return [Block(lines, Kind.HEADING, level)]


def _lines(piece: Piece, place: int) -> list[Line]:
    if not isinstance(piece, Paragraph):
        return [line for block in blocks([piece], place) for line in block.lines]
    return [Line(text, place) for text in piece.text.split("\n")]


def _table_blocks(table: Table, place: int) -> Iterator[Block]:
    rows = table.rows
    if _lays_out(rows):
        content = [piece for row in rows for cell in row for piece in cell.content]
        return blocks([Paragraph(table.caption), *content] if table.caption else content, place)
    shaded = _shaded_title_rows(rows)
    cells = [[_cell(cell, at in shaded, place) for cell in row] for at, row in enumerate(rows)]
    return row_blocks(cells, [Line(table.caption, place)] if table.caption else [])


def _lays_out(rows: list[list[TableCell]]) -> bool:
    """Whether a table only places text on the page, as the two columns of a newsletter do."""
    filled = [cells for row in rows if (cells := [cell for cell in row if cell.content])]
    if all(len(cells) < 2 for cells in filled):
        return True
    if len(filled) > 1 and all(cell.is_title or _is_stressed(cell) for cell in filled[0]):
        return False
    return any(_holds_page(cell.content) for cells in filled for cell in cells)


def _holds_page(content: list[Piece]) -> bool:
    """Whether a cell holds more than a value: a table, text under a heading, or long text in several paragraphs."""
    paragraphs = [piece for piece in content if isinstance(piece, Paragraph)]
    if len(paragraphs) < len(content):
        return True
    if len(paragraphs) < 2:
        return False
    is_headed = len({piece.role.level for piece in paragraphs}) > 1
    return is_headed or sum(len(piece.text) for piece in paragraphs) > _LONGEST_CELL


def _shaded_title_rows(rows: list[list[TableCell]]) -> range:
    """Find the first row of several cells and those that its first cell reaches, if a fill sets them apart."""
    at = next((at for at, row in enumerate(rows) if len(row) > 1), 0)
    end = at + max((cell.down for cell in rows[at][:1]), default=1)
    fills = {cell.fill for row in rows[at:end] for cell in row if cell.content}
    below = {cell.fill for row in rows[end : end + 2] for cell in row[1:]}
    return range(at, end) if sets_apart(fills, below) else range(0)


def _is_stressed(cell: TableCell) -> bool:
    """Whether each of a cell's paragraphs is bold or is a heading."""
    return all(isinstance(piece, Paragraph) and (piece.is_bold or piece.role.level) for piece in cell.content)


def _cell(cell: TableCell, is_shaded: bool, place: int) -> Cell:
    lines = [line for piece in cell.content for line in _lines(piece, place)]
    return Cell(lines, bool(lines) and (cell.is_title or is_shaded or _is_stressed(cell)), cell.across, cell.down)
