"""From a table of any format to its rows, in which each cell follows its column's title."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import TITLE, Block, Kind, Line, cleaned, text_of
from reader.formats import limits

_WIDEST = 200  # columns that one cell can span
_PARTED = re.compile(r"[$€£¥(]\t\(?\d.*|.*\d\t[)%]+")  # an amount whose sign has a cell of its own, as in accounts


class Cell(NamedTuple):
    lines: list[Line]
    is_marked: bool = False  # as a title, or in bold
    across: int = 1
    down: int = 1


_EMPTY = Cell([])


def row_blocks(rows: Sequence[Iterable[Cell]], caption: Sequence[Line] = (), depth: float = 0) -> Iterator[Block]:
    """A row lists only the cells that start in it. The caption, and a row that is one title, lead the rows below."""
    titles: list[str] = []
    section: list[Line] = []
    unshown: dict[int, list[Line]] = {}  # titles and headings that no row has had yet, by column or by -1 and -2
    is_top, grid = True, [row for row in _grid(rows) if any(cell.lines for cell in row)]
    width, unshown[-2] = max((sum(bool(cell.lines) for cell in row) for row in grid), default=0), list(caption)
    for row, below in zip(grid, [*grid[1:], []], strict=False):
        filled, texts = [cell for cell, _ in groupby(row) if cell.lines], [text_of(cell.lines) for cell in row]
        is_marked, is_wide = all(cell.is_marked for cell in filled), filled[0].across >= max(2, len(titles))
        is_lone = len(filled) == 1 and row[0].lines and (is_marked or is_wide or not titles or texts[0].endswith(":"))
        # A name and its value, or a note, may stand above a table's titles.
        is_full = len(filled) > 1 and (is_marked or 2 * sum(map(bool, texts)) > width)
        is_full = is_full or not row[0].lines or (is_marked and width == 1)
        may_be_titles = is_top and below and is_full and max(map(len, texts)) <= TITLE / 2
        if is_lone and len(texts[0]) <= TITLE and len({id(cell) for cell in below if cell.lines}) > 1:
            yield from [Block(section, depth=depth)] * (-1 in unshown)
            section = unshown[-1] = filled[0].lines
        elif may_be_titles and (is_marked or _are_titles(texts, row[0], bool(titles))):
            is_top = _has_lower_level(row, below, is_marked)
            if not (is_marked or is_top or titles or any(text_of(cell.lines)[:1].isdigit() for cell in below)):
                yield Block(_row([], row), Kind.ROW, depth)  # in case it was data after all
            pairs = zip_longest(titles, texts, fillvalue="")
            titles = [upper if upper.endswith(lower) else f"{upper} {lower}".strip() for upper, lower in pairs]
            unshown |= {at: [Line(title, filled[0].lines[0].place)] for at, title in enumerate(titles) if title}
        elif texts != titles:
            led = [line for part in (caption, section) if part for line in (*_ended(part), Line("", part[-1].place))]
            own = [] if is_lone and is_wide else titles
            yield Block(led + _row(own, row), Kind.ROW, depth)
            shown = {title for title, text in zip(own, texts, strict=False) if text}
            unshown = {at: lines for at, lines in unshown.items() if at >= 0 and lines[0].text not in shown}
            is_top = is_top and (bool(is_lone) or not (is_full or titles))
    yield from (Block(lines, depth=depth) for lines in unshown.values() if lines)


def _has_lower_level(row: list[Cell], below: list[Cell], is_marked: bool) -> bool:
    """It divides a title, or shares the first column's."""
    divides = any(a is b and a.lines and c is not d for (a, c), (b, d) in pairwise(zip(row, below, strict=False)))
    return (divides and (not below[0].lines or below[-1].is_marked >= is_marked)) or row[0].down > 1


def _grid(rows: Sequence[Iterable[Cell]]) -> Iterator[list[Cell]]:
    """A merged cell stands in each place that it covers."""
    held: dict[int, tuple[int, Cell]] = {}  # by column: the first row that the cell does not reach
    repeated = 0
    for index, row in enumerate(rows):
        held, column = {at: one for at, one in held.items() if one[0] > index}, 0
        repeated += sum(1 + sum(len(line.text) for line in cell.lines) // 100 for _, cell in held.values())
        sizes.check(repeated, limits.DOCUMENT_MERGED_CELLS, "places or more that merged cells cover in one table")
        for cell in row:
            while column in held:
                column += 1
            cell = cell._replace(lines=[Line(text, place) for raw, place in cell.lines if (text := cleaned(raw))])
            across = min(cell.across, _WIDEST) if column < _WIDEST else 1
            held |= dict.fromkeys(range(column, column + across), (index + cell.down, cell))
            repeated += across - 1
        yield [held.get(column, (0, _EMPTY))[1] for column in range(max(held, default=-1) + 1)]


def _are_titles(texts: Sequence[str], first: Cell, is_lower: bool) -> bool:
    """Whether a row that is not marked names its columns, and is not data, or a name and its value."""
    if is_lower and not any(re.fullmatch(r"[\d\W]+", text) for text in texts):
        return True
    if first.is_marked or (len(texts) == 2 and (texts[0].endswith(":") or re.search(r"\d|\.$|(?: \S+){4}", texts[1]))):
        return False
    return all(re.fullmatch(r"|[#%]|(?:19|20)\d\d(?:\D.*)?|\(?[^\W\d].{0,60}", text) for text in texts)


def _row(titles: Sequence[str], row: list[Cell]) -> list[Line]:
    named: list[tuple[str, list[Line]]] = []
    for column, cell in enumerate(row):
        if not cell.lines or (column and cell is row[column - 1]):
            continue
        title = ", ".join(dict.fromkeys(filter(None, titles[column : column + cell.across])))[:TITLE].rstrip(":")
        before, (text, place) = named[-1][1][-1].text if named else "", cell.lines[0]
        if _PARTED.fullmatch(f"{before}\t{text}"):
            named[-1] = named[-1][0] or title, [*named[-1][1][:-1], Line(before + text, place), *cell.lines[1:]]
        else:
            named.append((title, cell.lines))
    if len(named) == 2 and not any(titles) and len(name := text_of(named[0][1])) <= TITLE:
        named = [(name.rstrip(":"), named[1][1])]
    led = ([Line(f"{title}: " * bool(title) + first.text, first.place), *rest] for title, (first, *rest) in named)
    return [line for lines in led for line in _ended(lines)]


def _ended(lines: Sequence[Line]) -> list[Line]:
    return [*lines[:-1], Line(lines[-1].text + "." * (lines[-1].text[-1] not in ".!?:"), lines[-1].place)]
