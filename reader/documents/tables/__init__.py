"""From a table of any format to its rows, in which each cell follows its column's title."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from reader.documents.blocks import TITLE, Block, Kind, Line
from reader.documents.tables.grid import Cell, Row, laid_out
from reader.documents.tables.titles import Table, is_figure, is_sentence, is_total, reads_as_titles, starts_with_year

__all__ = ["Cell", "is_figure", "reads_as_titles", "row_blocks", "starts_with_year"]

_LONGEST_NAME = 60  # A row's only cell, if it has more characters than this, is a note.
_FAR_APART = 2  # So many empty columns between two texts make them unrelated.
# Accounts give the sign of an amount a cell of its own. The tab stands for the border between the two cells.
_PARTED_AMOUNT = re.compile(r"[$€£¥(]\t\(?\d.*|.*\d\t[)%]+")

_TitledCell = tuple[str, list[Line]]  # A title, which may be empty, and the lines of a cell.


def row_blocks(rows: Iterable[Iterable[Cell]], caption: Sequence[Line] = (), depth: float = 0) -> Iterator[Block]:
    """Give each row of data as a block, led by the caption and by the row that names its section of the table.

    A row lists only the cells that start in it. A title, caption or section that no row has used comes as plain text.
    """
    table = Table([row for row in laid_out(rows) if row.filled])
    for lines, kind in _Walk(table, list(caption)).read():
        yield Block(lines, kind, depth)


class _Walk:
    """Goes down a table, and keeps the titles and the section that stand over the current row."""

    def __init__(self, table: Table, caption: list[Line]) -> None:
        self._table, self._rows, self._caption = table, table.rows, caption
        self._is_top = True  # No full row of data has come yet.
        self._section: list[Line] = []
        self._titles: list[str] = []
        self._title_rows: list[Row] = []
        self._last_full: list[str] = []  # The texts of the latest full row of data.
        self._widths: set[int] = set()  # The numbers of cells in the rows that got these titles.
        self._is_aside = False  # The section is a list of names and values, to which the titles do not apply.
        self._unused_titles: dict[int, Line] = {}
        self._unused_section: list[Line] = []

    def read(self) -> Iterator[tuple[list[Line], Kind]]:
        """Give the lines and the kind of each block."""
        unused_caption, at = self._caption, 0
        while at < len(self._rows):
            row, taken = self._rows[at], 1
            if any(row.texts == titles.texts for titles in self._title_rows):
                pass  # Titles are repeated at the top of each page.
            elif len(self._title_rows) > 1 and self._repeats_lower_titles(at):
                taken = len(self._title_rows)
                yield from self._start_titles(at, taken)
            elif self._table.names_section(at, self._is_top, len(self._titles)):
                yield from self._start_section(at)
            elif self._table.holds_titles(at, self._is_top):
                taken = self._table.count_levels(at)
                yield from self._start_titles(at, taken)
            elif self._is_note(row):
                yield row.cells[0].lines, Kind.TEXT
            else:
                yield self._data(at), Kind.ROW
                unused_caption = []
            at += taken
        for lines in (unused_caption, self._unused_section, list(self._unused_titles.values())):
            if lines:
                yield lines, Kind.TEXT

    def _repeats_lower_titles(self, at: int) -> bool:
        """Whether the lower rows of the titles come again under this row, which then takes the place of the top one."""
        following = self._rows[at + 1 : at + len(self._title_rows)]
        is_repeated = [row.texts for row in following] == [row.texts for row in self._title_rows[1:]]
        row, top = self._rows[at], self._title_rows[0]
        return is_repeated and row.filled == top.filled and reads_as_titles(row.values)

    def _is_note(self, row: Row) -> bool:
        """Whether the row is only prose in the first column. Its sentence may go on in the next row."""
        if row.filled != [0] or row.cells[0].down > 1 or self._table.width == 1:
            return False
        return len(row.texts[0]) > _LONGEST_NAME or is_sentence(row.texts[0])

    def _start_section(self, at: int) -> Iterator[tuple[list[Line], Kind]]:
        row = self._rows[at]
        self._is_aside = min(self._widths, default=0) > 2 and self._table.heads_pairs(at)
        if self._unused_section:
            yield self._unused_section, Kind.TEXT
        lines = [line for column in row.filled for line in _ended(row.cells[column].lines)]
        self._section = self._unused_section = lines

    def _start_titles(self, at: int, levels: int) -> Iterator[tuple[list[Line], Kind]]:
        if self._unused_titles:
            yield list(self._unused_titles.values()), Kind.TEXT
        if not self._is_top and not self._unused_section:
            self._section = []  # It belonged to the table that these titles end.
        top = self._rows[at]
        self._widths, self._is_aside = set(), False
        self._is_top, self._title_rows, self._titles = False, self._rows[at : at + levels], []
        for row in self._title_rows:
            pairs = zip_longest(self._titles, row.texts, fillvalue="")
            self._titles = [_joined_title(upper, lower) for upper, lower in pairs]
        place = top.cells[top.filled[0]].lines[0].place
        self._unused_titles = {column: Line(title, place) for column, title in enumerate(self._titles) if title}
        if levels == 1 and self._table.is_doubtful(at):
            # The row is also kept whole, in case it is data.
            yield _labelled(top, {}), Kind.ROW

    def _data(self, at: int) -> list[Line]:
        """Give a row of data, with its cells after their titles, under the caption and the section."""
        row = self._rows[at]
        if not self._unused_section and row.is_wide(len(self._titles)):
            self._section = []  # It may name a section whose rows do not follow at once.
        self._unused_section = []
        titles = self._titles_for(row)
        if self._table.is_full(row):
            self._is_top, self._last_full = False, row.texts
        if len(titles) > 1:
            self._widths.add(len(row.filled))
        lines = []
        for lead in (self._caption, self._section):
            if lead:
                lines += [*_ended(lead), Line("", lead[-1].place)]
        # Right over the titles, two texts with any gap between them may each name a group of columns.
        is_over_titles = self._is_top and at + 1 < len(self._rows) and self._table.holds_titles(at + 1, is_top=True)
        return lines + _labelled(row, titles, 1 if is_over_titles else _FAR_APART)

    def _titles_for(self, row: Row) -> dict[int, str]:
        """Give the title of each filled cell that has one, by its column."""
        if not self._titles or row.is_wide(len(self._titles)) or (self._is_aside and len(row.filled) <= 2):
            return {}
        columns, first = row.filled, row.filled[0]
        is_under_figure = 0 < first < len(self._last_full) and is_figure(self._last_full[first])
        if is_under_figure and len(columns) == 2 and not is_figure(row.texts[first]):
            return {}  # An invoice puts "Tax" and its amount under whichever columns come last.
        if len(columns) > 1 and is_total(row.texts[first]):
            columns = columns[1:]
        titles = {}
        for column in columns:
            end = column + row.cells[column].across
            spanned = self._titles[column:end]
            title = spanned[0] if len(spanned) == 1 else ", ".join(dict.fromkeys(filter(None, spanned)))
            if 0 < len(title) <= TITLE:
                titles[column] = title.rstrip(":")
                for used in range(column, end):
                    self._unused_titles.pop(used, None)
        return titles


def _joined_title(upper: str, lower: str) -> str:
    """Join two levels of a title, unless the lower is a dash or only repeats the upper, as a merged cell does."""
    return upper if lower == "-" or f" {upper}".endswith(f" {lower}") else f"{upper} {lower}".strip()


def _labelled(row: Row, titles: dict[int, str], far_apart: int = _FAR_APART) -> list[Line]:
    """Put each cell after its title.

    Two cells with no titles are a name and its value, unless `far_apart` empty columns or more part two texts.
    """
    named = _with_whole_amounts([(titles.get(column, ""), row.cells[column].lines) for column in row.filled])
    if len(named) == 2 and not titles and not _are_unrelated(row, far_apart):
        (_, name_lines), (_, value_lines) = named
        name = " ".join(line.text for line in name_lines).rstrip(":")
        if 0 < len(name) <= TITLE:
            named = [(name, value_lines)]
    found = []
    for title, lines in named:
        if title:
            lines = [Line(f"{title}: {lines[0].text}", lines[0].place), *lines[1:]]
        found += _ended(lines)
    return found


def _with_whole_amounts(cells: list[_TitledCell]) -> list[_TitledCell]:
    """Join each amount to the sign that accounts put in the cell before or after it."""
    joined = cells[:1]
    for title, lines in cells[1:]:
        title_before, lines_before = joined[-1]
        last, first = lines_before[-1], lines[0]
        if _PARTED_AMOUNT.fullmatch(f"{last.text}\t{first.text}"):
            amount = Line(last.text + first.text, last.place)
            joined[-1] = title_before or title, [*lines_before[:-1], amount, *lines[1:]]
        else:
            joined.append((title, lines))
    return joined


def _are_unrelated(row: Row, far_apart: int) -> bool:
    """Whether a row's two texts only share a line, as a page's date and its heading do. An amount may stand far off."""
    if len(row.filled) != 2:
        return False  # The value is an amount whose sign has a cell of its own.
    first, second = row.filled
    name = row.texts[first]
    if name.endswith(":") or is_figure(row.texts[second]):
        return False
    return second - first - row.cells[first].across >= far_apart


def _ended(lines: list[Line]) -> list[Line]:
    """End the last line with a full stop, unless it has one, so that the next cell starts a sentence."""
    text, place = lines[-1]
    return lines if text.endswith((".", "!", "?", ":")) else [*lines[:-1], Line(f"{text}.", place)]
