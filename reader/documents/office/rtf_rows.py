"""The definition of a row in an RTF table: the borders of its cells, each after the words that set that cell."""

from reader.documents.office.grids import Slot
from reader.formats.looks import patterned


class RowDefinition:
    def __init__(self) -> None:
        self.slots: list[Slot] = []
        self.left = 0  # The border at which the next cell starts.
        self.is_title = False
        self.next_cell: dict[str, int | None] = {}  # The control words that set the next cell, with their numbers.

    def end_cell(self, right: int, colours: dict[int | None, str | None]) -> None:
        """Add the cell that ends at a border. `colours` is the file's table of them."""
        settings, self.next_cell = self.next_cell, {}
        fill = colours.get(settings.get("clcbpat"))
        if share := settings.get("clshdng"):
            fill = patterned(share, fill)
        if "clmrg" in settings and self.slots:  # The cell before takes this one's width, which leaves it with none.
            self.slots[-1], self.left = self.slots[-1]._replace(right=right), right
        self.slots.append(Slot(self.left, right, "clvmrg" in settings, fill, self.is_title))
        self.left = right
