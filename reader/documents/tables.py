"""From a table of any format to its rows, in which each cell follows its column's title.

A title is repeated in every row under it, so a false one mislabels many facts. In doubt, a row stays a plain line.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import TITLE, Block, Kind, Line, cleaned
from reader.formats import limits

_WIDEST = 200  # The most columns that one cell can span.
_SAMPLE = 20  # The rows that are looked at to tell what a column holds.
_MOST_LEVELS = 5  # The most rows that one set of titles can have.
_LONGEST_TITLE, _LONGEST_UNMARKED_TITLE = TITLE // 2, 60
_CHARACTERS_PER_PLACE = 100  # A merged cell's text is repeated, so this much of it counts as one more place.

_FIGURE = re.compile(
    r"\W{0,3}\d[\d\W]{0,30}+(?:[^\W\d]{1,10}[\d\W]{0,15})?"  # An amount, a time or a date has at most one word.
    r"|[A-Z]{3} ?\d[\d,. ]*"  # An amount may follow the code of its currency.
    r"|(?:\w+, )?[^\W\d]{3,9}\.?[ -](?:\d\d?,? )?\d{2,4}"  # A date may start with its weekday or its month.
)
_SENTENCE = re.compile(r"(?:\S+ ){5}.*[.!?]")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[-–/]\d\d|\D.*)?")
_NAME = re.compile(r"[#%№].*|\(?[^\W\d].*")
_TOTAL = re.compile(r"(?i)(?:sub-? ?|grand )?totals?:?")
# Accounts give the sign of an amount a cell of its own. The tab stands for the border between the two cells.
_PARTED_AMOUNT = re.compile(r"[$€£¥(]\t\(?\d.*|.*\d\t[)%]+")


class Cell(NamedTuple):
    lines: list[Line]
    is_marked: bool = False  # The file sets it apart as a title would be: by a tag, in bold or by its shading.
    across: int = 1
    down: int = 1


_EMPTY = Cell([])


class _Row(NamedTuple):
    """A merged cell stands in each column that it covers."""

    cells: list[Cell]
    texts: list[str]
    filled: list[int]  # The columns in which a cell with text starts.

    @property
    def is_marked(self) -> bool:
        return all(self.cells[column].is_marked for column in self.filled)

    @property
    def values(self) -> list[str]:
        return [self.texts[column] for column in self.filled]


def row_blocks(rows: Sequence[Iterable[Cell]], caption: Sequence[Line] = (), depth: float = 0) -> Iterator[Block]:
    """Give each row of data as a block, led by the caption and by the row that names its section of the table.

    A row lists only the cells that start in it. A title, caption or section that no row has used comes as plain text.
    """
    for lines, kind in _Table([row for row in _grid(rows) if row.filled], list(caption)).read():
        yield Block(lines, kind, depth)


def is_figure(text: str) -> bool:
    return _FIGURE.fullmatch(text) is not None


def reads_as_titles(texts: Sequence[str]) -> bool:
    """Whether each text is a short name or a year, as a column's title is. Labels among their values are not."""
    if len({text.endswith(":") for text in texts}) > 1:
        return False
    return all(
        len(text) <= _LONGEST_UNMARKED_TITLE and (_NAME.fullmatch(text) or _YEAR.fullmatch(text)) for text in texts
    )


class _Table:
    """Goes down a table, and keeps the titles and the section that stand over the current row."""

    def __init__(self, rows: list[_Row], caption: list[Line]) -> None:
        self._rows, self._caption = rows, caption
        self._width = max((len(row.filled) for row in rows), default=0)
        self._is_all_marked = self._width > 1 and all(row.is_marked for row in rows)
        self._is_top = True  # No full row of data has come yet.
        self._section: list[Line] = []
        self._titles: list[str] = []
        self._title_rows: list[_Row] = []
        self._last_full: list[str] = []  # The texts of the latest full row of data.
        self._unused_titles: dict[int, Line] = {}
        self._unused_section: list[Line] = []

    def read(self) -> Iterator[tuple[list[Line], Kind]]:
        unused_caption, at = self._caption, 0
        while at < len(self._rows):
            row, taken = self._rows[at], 1
            if any(row.texts == titles.texts for titles in self._title_rows):
                pass  # Titles are repeated at the top of each page.
            elif len(self._title_rows) > 1 and self._repeats_lower_titles(at):
                taken = len(self._title_rows)
                yield from self._start_titles(at, taken)
            elif self._names_section(at):
                yield from self._start_section(row)
            elif self._holds_titles(at):
                taken = self._count_levels(at)
                yield from self._start_titles(at, taken)
            else:
                yield self._data(row), Kind.ROW
                unused_caption = []
            at += taken
        for lines in (unused_caption, self._unused_section, list(self._unused_titles.values())):
            if lines:
                yield lines, Kind.TEXT

    def _below(self, at: int) -> list[_Row]:
        return self._rows[at + 1 : at + 1 + _SAMPLE]

    def _is_full(self, row: _Row) -> bool:
        return len(row.filled) > 1 and 2 * sum(map(bool, row.texts)) > self._width

    def _is_wide(self, row: _Row) -> bool:
        return len(row.filled) == 1 and row.cells[row.filled[0]].across >= max(2, len(self._titles))

    def _repeats_lower_titles(self, at: int) -> bool:
        """Whether the lower rows of the titles come again under this row, which then takes the place of the top one."""
        following = self._rows[at + 1 : at + len(self._title_rows)]
        is_repeated = [row.texts for row in following] == [row.texts for row in self._title_rows[1:]]
        return is_repeated and reads_as_titles(self._rows[at].values)

    def _names_section(self, at: int) -> bool:
        """Whether the row says what the rows below it are about, as "Winter timetable" does."""
        row = self._rows[at]
        if (len(row.filled) > 1 and not self._is_top) or at + 1 == len(self._rows):
            return False
        below = self._rows[at + 1]
        if not row.texts[0] or sum(map(len, row.values)) > TITLE or len(below.filled) < 2:
            return False
        if len(row.filled) > 1:
            # Accounts state their unit and period over titles that have an empty corner.
            is_over_corner = not below.texts[0] and row.cells[0].down == 1 and self._holds_titles(at + 1)
            return is_over_corner and not self._is_full(row) and not row.is_marked
        if row.cells[0].down > 1 or _SENTENCE.fullmatch(row.texts[0]):
            return False
        if self._is_wide(row):
            return True
        if self._is_top and self._holds_titles(at + 1):
            return True
        # Where each row starts with a label, this is only a label that has no value.
        if row.is_marked and (below.is_marked or not below.cells[0].is_marked):
            return not self._is_all_marked
        return bool(self._titles) and row.texts[0].endswith(":") and not below.texts[0].endswith(":")

    def _holds_titles(self, at: int) -> bool:
        row = self._rows[at]
        is_marked = row.is_marked and not self._is_all_marked
        if not (self._is_top or is_marked) or at + 1 == len(self._rows):
            return False
        if max(map(len, row.values)) > _LONGEST_TITLE or _is_row_of_labels(row):
            return False
        if not self._is_top:
            return self._starts_new_titles(at)
        return self._are_marked_titles(at) if is_marked else self._are_unmarked_titles(at)

    def _covers_most(self, row: _Row) -> bool:
        return self._is_full(row) or (not row.texts[0] and 2 * sum(map(bool, row.texts)) >= self._width)

    def _are_marked_titles(self, at: int) -> bool:
        row, levels = self._rows[at], self._count_levels(at)
        if row.cells[0].down > levels:
            return False  # Its first cell names a group of rows of data.
        if len(row.filled) > 1:
            return self._covers_most(row) or levels > 1 or not row.texts[0]
        if self._width == 1:
            return True
        return self._covers_most(row) and (levels > 1 or _stands_over_figures(row, self._below(at)))

    def _are_unmarked_titles(self, at: int) -> bool:
        row = self._rows[at]
        is_label_first = row.cells[0].is_marked and not self._is_all_marked
        if is_label_first or not self._covers_most(row) or not reads_as_titles(row.values):
            return False
        levels = self._count_levels(at)
        below = self._below(at + levels - 1)
        if row.cells[0].down > levels or _recurs(row, below):
            return False
        return _stands_over_figures(row, below) or (levels == 1 and _is_row_of_names(row, below))

    def _starts_new_titles(self, at: int) -> bool:
        """Further down a table, a marked row may as well be a total or a row that is stressed."""
        levels = self._count_levels(at)
        above, row, below = self._rows[at - 1], self._rows[at], self._rows[at + levels]
        is_words = reads_as_titles(row.values) and not _TOTAL.fullmatch(row.values[0])
        is_over_data = not (below.is_marked and row.texts[0])
        return is_words and is_over_data and (self._is_full(row) or levels > 1) and row.cells[0] is not above.cells[0]

    def _count_levels(self, at: int) -> int:
        """Count the rows of titles from this one down, as "Summer" over "Adults" and "Children" makes two."""
        for count in range(1, _MOST_LEVELS):
            below = self._below(at + count)
            if not below:
                return count
            upper, lower = self._rows[at + count - 1 : at + count + 1]
            if not (_divides_titles(upper, lower) or _completes_titles(upper, lower, below)):
                return count
        return _MOST_LEVELS

    def _start_section(self, row: _Row) -> Iterator[tuple[list[Line], Kind]]:
        if self._unused_section:
            yield self._unused_section, Kind.TEXT
        lines = [line for column in row.filled for line in _ended(row.cells[column].lines)]
        self._section = self._unused_section = lines

    def _start_titles(self, at: int, levels: int) -> Iterator[tuple[list[Line], Kind]]:
        if self._unused_titles:
            yield list(self._unused_titles.values()), Kind.TEXT
        if not self._is_top and not self._unused_section:
            self._section = []  # It belonged to the table that these titles end.
        top, below = self._rows[at], self._below(at)
        self._is_top, self._title_rows, self._titles = False, self._rows[at : at + levels], []
        for row in self._title_rows:
            pairs = zip_longest(self._titles, row.texts, fillvalue="")
            self._titles = [_joined_title(upper, lower) for upper, lower in pairs]
        place = top.cells[top.filled[0]].lines[0].place
        self._unused_titles = {column: Line(title, place) for column, title in enumerate(self._titles) if title}
        if not top.is_marked and levels == 1 and not _stands_over_figures(top, below):
            # The evidence is weakest here, so the row is also kept whole, in case it is data.
            yield _labelled(top, {}), Kind.ROW

    def _data(self, row: _Row) -> list[Line]:
        self._unused_section = []
        titles = self._titles_for(row)
        if self._is_full(row):
            self._is_top, self._last_full = False, row.texts
        lines = []
        for lead in (self._caption, self._section):
            if lead:
                lines += [*_ended(lead), Line("", lead[-1].place)]
        return lines + _labelled(row, titles)

    def _titles_for(self, row: _Row) -> dict[int, str]:
        """Give the title of each filled cell that has one, by its column."""
        if not self._titles or self._is_wide(row):
            return {}
        columns, first = row.filled, row.filled[0]
        is_prose = len(row.texts[0]) > _LONGEST_UNMARKED_TITLE or _SENTENCE.fullmatch(row.texts[0])
        if columns == [0] and self._width > 1 and is_prose:
            return {}  # It is a note on the rows above.
        is_under_figure = 0 < first < len(self._last_full) and is_figure(self._last_full[first])
        if is_under_figure and len(columns) == 2 and not is_figure(row.texts[first]):
            return {}  # An invoice puts "Tax" and its amount under whichever columns come last.
        if len(columns) > 1 and _TOTAL.fullmatch(row.texts[first]):
            columns = columns[1:]
        titles = {}
        for column in columns:
            end = column + row.cells[column].across
            spanned = self._titles[column:end]
            title = spanned[0] if len(spanned) == 1 else ", ".join(dict.fromkeys(filter(None, spanned)))
            if 0 < len(title) <= TITLE:
                titles[column] = title.rstrip(":")
                for used in range(column, end) if self._unused_titles else ():
                    self._unused_titles.pop(used, None)
        return titles


def _share_of_figures(column: int, rows: list[_Row]) -> float:
    texts = [text for row in rows for text in row.texts[column : column + 1] if any(map(str.isalnum, text))]
    return sum(map(is_figure, texts)) / len(texts) if texts else 0


def _stands_over_figures(row: _Row, below: list[_Row]) -> bool:
    """Whether some column has a name or a year at its top and figures under it."""
    if any(one.texts[0].endswith(":") and len(one.filled) == 2 for one in below[:1]):
        return False
    years = [column for column in row.filled if _YEAR.fullmatch(row.texts[column])]
    if years and not row.texts[0]:
        return True
    if len(years) == 1 or any(_YEAR.fullmatch(text) for column in years for text in below[0].texts[column:][:1]):
        return False
    # In two columns, a mix of words and figures is a list of names and their values.
    least = 1 if len(row.texts) == 2 else 0.6
    names = [column for column in row.filled if column in years or not is_figure(row.texts[column])]
    return any(
        _share_of_figures(column + offset, below) >= least
        for column in names
        for offset in range(row.cells[column].across)
    )


def _is_row_of_labels(row: _Row) -> bool:
    """Whether it is a line of a form, in which a label is followed by its value or by a blank."""
    if len(row.filled) == 2 and row.texts[0]:
        value = row.values[1]
        if is_figure(value) and not _YEAR.fullmatch(value) and row.cells[row.filled[1]].across == 1:
            return True
    if sum(text.endswith(":") for text in row.values) == len(row.values) / 2:
        return True
    for column in row.filled:
        after = row.texts[column + row.cells[column].across :][:1]
        if row.texts[column].endswith(":") and after == [""]:
            return True
    return False


def _is_row_of_names(row: _Row, below: list[_Row]) -> bool:
    """Whether three or more columns each start with a different name of a few words, all in one style."""
    names = row.values
    if len(below) < 2 or len(names if row.texts[0] else ["", *names]) < 3:
        return False
    if len(set(names)) < len(names) or len({name[0].islower() for name in names}) > 1:
        return False
    has_gaps = any(column and not any(row.texts[column : column + 1]) for one in below for column in one.filled)
    return not has_gaps and not any(re.search(r"\d|[.!,]$|(?: \S+){4}", name) for name in names)


def _recurs(row: _Row, below: list[_Row]) -> bool:
    """Whether one of the row's texts comes again in its own column, as data does, and not with the whole row."""
    others = (one.texts for one in below if one.texts != row.texts)
    return any(name and name == text for texts in others for name, text in zip(row.texts, texts, strict=False))


def _divides_titles(upper: _Row, lower: _Row) -> bool:
    """Whether the lower row goes on with the titles: it divides one of them, or shares the first column's."""
    if max(map(len, lower.values)) > _LONGEST_TITLE:
        return False
    own = [lower.texts[at] for at in lower.filled if not any(lower.cells[at] is cell for cell in upper.cells[at:][:1])]
    if not (lower.is_marked or all(map(_NAME.fullmatch, own)) or reads_as_titles(own)):
        return False
    shares_first = upper.cells[0] is lower.cells[0] and upper.cells[0].down > 1
    if shares_first and upper.is_marked and lower.is_marked:
        return True
    neighbours = pairwise(zip(upper.cells, lower.cells, strict=False))
    divides = any(a is b and a.lines and c is not d and d.lines for (a, c), (b, d) in neighbours)
    return divides and (shares_first or not lower.texts[0] or lower.is_marked or not upper.is_marked)


def _completes_titles(upper: _Row, lower: _Row, below: list[_Row]) -> bool:
    """Whether the lower row, with no merged cell to show it, gives the units of figures or fills gaps in the titles."""
    if len(below) < 2 or any(is_figure(text) or len(text) > _LONGEST_UNMARKED_TITLE for text in lower.values):
        return False
    over_figures = [_share_of_figures(column, below) == 1 for column in lower.filled]
    if not lower.texts[0]:
        return all(over_figures) and all(row.texts[0] for row in below[:2])
    gaps = [column for column in lower.filled[1:] if not any(upper.texts[column : column + 1])]
    return bool(gaps) and any(over_figures) and reads_as_titles(lower.values)


def _joined_title(upper: str, lower: str) -> str:
    return upper if lower == "-" or f" {upper}".endswith(f" {lower}") else f"{upper} {lower}".strip()


def _labelled(row: _Row, titles: dict[int, str]) -> list[Line]:
    """Put each cell after its title. Two cells with no titles are a name and its value."""
    named: list[tuple[str, list[Line]]] = []
    for column in row.filled:
        title, lines = titles.get(column, ""), row.cells[column].lines
        if named and _PARTED_AMOUNT.fullmatch(f"{named[-1][1][-1].text}\t{lines[0].text}"):
            title_before, (*before, last) = named.pop()
            title, lines = title_before or title, [*before, Line(last.text + lines[0].text, last.place), *lines[1:]]
        named.append((title, lines))
    if len(named) == 2 and not titles:
        name = " ".join(line.text for line in named[0][1]).rstrip(":")
        if 0 < len(name) <= TITLE:
            named = [(name, named[1][1])]
    found = []
    for title, lines in named:
        found += _ended([Line(f"{title}: {lines[0].text}", lines[0].place), *lines[1:]] if title else lines)
    return found


def _ended(lines: list[Line]) -> list[Line]:
    """End the last line with a full stop, unless it has one, so that the next cell starts a sentence."""
    text, place = lines[-1]
    return lines if text.endswith((".", "!", "?", ":")) else [*lines[:-1], Line(f"{text}.", place)]


def _grid(rows: Sequence[Iterable[Cell]]) -> Iterator[_Row]:
    reaching: dict[int, tuple[Cell, int]] = {}  # By column, a merged cell and the last row that it covers.
    repeated = 0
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
        cells = [placed.get(column, _EMPTY) for column in range(max(placed, default=-1) + 1)]
        texts = [" ".join([line.text for line in cell.lines]) for cell in cells]
        filled = [at for at, cell in enumerate(cells) if cell.lines and (not at or cell is not cells[at - 1])]
        yield _Row(cells, texts, filled)
