"""Word's tables, which have no columns: each row says where the borders of its own cells are, in twips."""

from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from reader.documents.office.story import Draft, Piece, Role, Table, TableCell

_SAME_BORDER = 100  # Borders that are this close, under 2 mm, were meant to be in line.
_DEEPEST = 32  # The most tables that are taken to lie within each other.
USUAL_WIDTH = 1000  # This stands in for a width that the file does not give.


class Slot(NamedTuple):
    """Where a cell lies in its row, and how it is set."""

    left: int
    right: int
    is_continued: bool = False  # The cell is merged with the one above, and shows nothing of its own.
    fill: str | None = None
    is_title: bool = False


Row = list[tuple[Slot, list[Piece]]]


def table_of(rows: list[Row]) -> Table:
    """Find the columns that the rows share, and the cells that span several of them."""
    rows = [row for row in rows if row]
    borders, is_ragged = _shared_borders(rows), _is_ragged(rows)
    above: dict[int, TableCell] = {}
    table = Table([])
    for row in rows:
        column = 0 if is_ragged else bisect(borders, row[0][0].left) - 1
        cells = [TableCell([]) for _ in range(column)]
        reaching = {}  # By column, the cells that the next row can go on with.
        for slot, content in row:
            across = 1 if is_ragged else bisect(borders, slot.right) - 1 - column
            if across < 1 and not content:
                continue
            if slot.is_continued and column in above:
                cell = above[column]
                cell.down += 1
            else:
                cell = TableCell(content, max(1, across), 1, slot.fill, slot.is_title)
                cells.append(cell)
            reaching[column] = cell
            column += cell.across
        table.rows.append(cells)
        above = reaching
    return table


def _shared_borders(rows: list[Row]) -> list[int]:
    borders: list[int] = []
    for border in sorted({edge for row in rows for slot, _ in row for edge in (slot.left, slot.right)}):
        if not borders or border - borders[-1] > _SAME_BORDER:
            borders.append(border)
    return borders


def _is_ragged(rows: list[Row]) -> bool:
    """Whether each row has as many cells, each mostly under the first row's, so that borders need not be compared."""
    if len({len(row) for row in rows}) != 1:
        return False
    pairs = (pair for row in rows for pair in zip(rows[0], row, strict=True))
    return all(top.left <= (slot.left + slot.right) // 2 <= top.right for (top, _), (slot, _) in pairs)


# A paragraph in coloured type waits for its cell's fill, which may only be given at the end of the row.
_Content = list[Piece | Callable[[str | None], list[Piece]]]


@dataclass
class _OpenTable:
    rows: list[Row] = field(default_factory=list)
    cells: list[_Content] = field(default_factory=list)  # These have ended, in a row that has not.
    content: _Content = field(default_factory=list)


class Nesting:
    """Builds tables from a flat run of paragraphs, as RTF and .doc files hold them.

    Each paragraph says in how many tables it lies, and marks say where a cell or a row ends.
    """

    def __init__(self) -> None:
        self._open = [_OpenTable()]  # The first stands for the page.

    def add(self, draft: Draft, background: str | None, role: Role, depth: int) -> None:
        """Finish a paragraph. In a table, one with no background of its own has that of its cell."""
        content = self._at(depth).content
        if depth and background is None and any(look.colour for _, look in draft.runs):
            content.append(partial(draft.take().finish, role=role))
        else:
            content += draft.finish(background, role)

    def end_cell(self, depth: int) -> None:
        """End a cell of the table that lies at a depth."""
        table = self._at(max(1, depth))
        table.cells.append(table.content)
        table.content = []

    def end_row(self, depth: int, slots: list[Slot]) -> None:
        """End a row, whose cells lie in the slots."""
        _end_row(self._at(max(1, depth)), slots)

    def finish(self) -> list[Piece]:
        """End the tables that are still open, and give all that was added."""
        return _on_fill(None, self._at(0).content)

    def _at(self, depth: int) -> _OpenTable:
        """Give the table at a depth, after opening those that are missing or ending those that lie deeper."""
        if depth == len(self._open) - 1:
            return self._open[-1]
        depth = min(max(depth, 0), _DEEPEST)
        while len(self._open) <= depth:
            self._open.append(_OpenTable())
        while len(self._open) > depth + 1:
            table = self._open.pop()
            _end_row(table, [])
            self._open[-1].content += [table_of(table.rows), *table.content]
        return self._open[-1]


def _end_row(table: _OpenTable, slots: list[Slot]) -> None:
    slots = list(slots)
    while len(slots) < len(table.cells):
        left = slots[-1].right if slots else 0
        slots.append(Slot(left, left + USUAL_WIDTH))
    table.rows.append([(slot, _on_fill(slot.fill, content)) for slot, content in zip(slots, table.cells, strict=False)])
    table.cells = []


def _on_fill(fill: str | None, content: _Content) -> list[Piece]:
    """Finish the paragraphs that have waited for their cell's fill."""
    pieces: list[Piece] = []
    for one in content:
        pieces += one(fill) if callable(one) else [one]
    return pieces
