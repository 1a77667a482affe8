"""A table's cells, laid out in rows and columns."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import Line, cleaned
from reader.formats import limits

_WIDEST = 200  # The most columns that one cell can span.
_CHARACTERS_PER_PLACE = 100  # A merged cell's text is repeated, so this much of it counts as one more place.


class Cell(NamedTuple):
    lines: list[Line]
    is_marked: bool = False  # The file sets it apart as a title would be: by a tag, in bold or by its shading.
    across: int = 1
    down: int = 1


_EMPTY = Cell([])


class Row(NamedTuple):
    """A row's cells and their texts, by column. A merged cell stands in each column that it covers."""

    cells: list[Cell]
    texts: list[str]
    filled: list[int]  # The columns in which a cell with text starts.

    @property
    def is_marked(self) -> bool:
        return all(self.cells[column].is_marked for column in self.filled)

    @property
    def values(self) -> list[str]:
        return [self.texts[column] for column in self.filled]

    def text_at(self, column: int) -> str:
        """Give a column's text, which is empty beyond the end of a short row."""
        return self.texts[column] if column < len(self.texts) else ""

    def is_wide(self, columns: int) -> bool:
        """Whether the row is one cell that spans so many columns, and at least two."""
        return len(self.filled) == 1 and self.cells[self.filled[0]].across >= max(2, columns)


def laid_out(rows: Iterable[Iterable[Cell]]) -> Iterator[Row]:
    """Give each cell its columns. Each of the `rows` lists only the cells that start in it."""
    reaching: dict[int, tuple[Cell, int]] = {}  # By column, a merged cell and the last row that it covers.
    repeated = 0  # The places that merged cells cover beside their own.
    for index, row in enumerate(rows):
        reaching = {column: held for column, held in reaching.items() if held[1] >= index}
        placed = {column: cell for column, (cell, _) in reaching.items()}
        for cell in placed.values():
            repeated += 1 + sum(len(line.text) for line in cell.lines) // _CHARACTERS_PER_PLACE
        column = 0
        for raw_lines, is_marked, across, down in row:
            while column in placed:
                column += 1
            lines = [Line(text, place) for raw, place in raw_lines if (text := cleaned(raw))]
            across = min(across, _WIDEST) if column < _WIDEST else 1
            placed[column] = cell = Cell(lines, is_marked, across, down)
            if across > 1 or down > 1:
                for covered in range(column, column + across):
                    placed[covered], reaching[covered] = cell, (cell, index + down - 1)
                repeated += across - 1
        sizes.check(repeated, limits.DOCUMENT_MERGED_CELLS, "places or more that merged cells cover in one table")
        yield _row([placed.get(column, _EMPTY) for column in range(max(placed, default=-1) + 1)])


def _row(cells: list[Cell]) -> Row:
    texts = [" ".join([line.text for line in cell.lines]) for cell in cells]
    filled = [at for at, cell in enumerate(cells) if cell.lines and (not at or cell is not cells[at - 1])]
    return Row(cells, texts, filled)
