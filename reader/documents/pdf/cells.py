"""Whether a grid of runs is a table, and if so its cells: which are titles, and which are merged.

liteparse is not used: on real manuals it makes tables of prose and code, and takes rows of data for titles.
"""

import re
import statistics
from collections.abc import Iterator
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from reader.documents import blocks
from reader.documents.pdf.grids import Grid, Row, Span, cell_lines, top_of
from reader.documents.pdf.runs import LEADER, Run, is_figure, usual_words
from reader.documents.tables import Cell, row_blocks

_PROSE_WORDS = 4  # in a line of a definition, where a cell usually has fewer
_FILLED, _ALIGNED = 0.6, 0.75  # the least shares of an unruled table's cells
_FLUSH = 2  # points by which aligned cells may differ
_OFF_CENTRE = 0.4  # of a column's pitch, for a title over several
_SMALL = 0.85  # the size of a note against that of its text
_SECTION = re.compile(r"\d{1,2}(?:\.\d{1,2})+")
_AMOUNT = re.compile(r"\W*\d+[,.][\d\W]+")
_TRAILING_DOTS = re.compile(r"(?: ?\.){4,}$")


class Table(NamedTuple):
    columns: list[Span]
    rows: list[list[Cell]]
    may_have_titles: bool

    def blocks(self, depth: float) -> Iterator[blocks.Block]:
        for rows in [self.rows] if self.may_have_titles else ([row] for row in self.rows):
            yield from row_blocks(rows, depth=depth)


def is_table(grid: Grid) -> bool:
    """Code, lists of terms, formulas and the labels of a diagram also fall into columns."""
    rows = grid.rows
    runs = [run for row in rows for cell in row.values() for run in cell]
    if sum(len(row) > 1 for row in rows) < 2 or (len(grid.columns) < 4 and any(LEADER.search(x.text) for x in runs)):
        return False
    if not grid.is_boxed and sum(any(map(str.isalnum, run.text)) for run in runs) < _FILLED * len(runs):
        return False
    if not grid.is_boxed and (_has_margin_notes(rows) or _is_contents(rows)):
        return False
    if grid.is_ruled and (grid.is_boxed or _is_regular(grid)):
        return True
    if _is_marked(grid, rows[0]) and len(rows[0]) > 1 and not _is_marked(grid, rows[-1] if len(rows) < 3 else rows[-2]):
        return _is_aligned(grid)
    later = [run for row in rows for column, cell in row.items() if column for run in cell]
    is_code = all(run.style.fixed for row in rows for run in next(iter(row.values())))
    has_figures = any(is_figure(run.text) for run in later)
    if is_code or usual_words(later) > _PROSE_WORDS or (len(rows) < 3 and not has_figures):
        return False
    is_named = all(row[0][0].text.count(" ") < _PROSE_WORDS - 1 for row in rows if 0 in row)
    return _is_regular(grid) and (len(grid.columns) > 2 or has_figures or (is_named and not _are_lists(grid)))


def _has_margin_notes(rows: list[Row]) -> bool:
    """Whether many rows start with a small number or date, as a listing's lines and a text with notes beside it do."""
    pairs = [(row[0][0], row[1][0]) for row in rows if row.keys() == {0, 1}]
    notes = [note for note, text in pairs if note.style.size < _SMALL * text.style.size and not is_figure(text.text)]
    return bool(notes) and 3 * len(notes) >= len(pairs) and all(any(map(str.isdigit, note.text)) for note in notes)


def _is_contents(rows: list[Row]) -> bool:
    """Whether a section's number starts a row in which dots lead to a page."""
    texts = [[run.text for run in chain(*row.values())] for row in rows]
    return any(_SECTION.fullmatch(first) and any(text.endswith(" . .") for text in rest) for first, *rest in texts)


def _are_lists(grid: Grid) -> bool:
    """Whether two columns are so alike in type, length and case that neither can be taken to name the other."""

    def looks(column: int) -> tuple[object, ...]:
        runs = [run for row in grid.rows for run in row.get(column, ())]
        shapes = {(run.style, run.text[0].isupper(), run.text[-1].isalpha()) for run in runs}
        return shapes, round(usual_words(runs))

    return looks(0) == looks(1)


def table_of(grid: Grid, page: int) -> Table:
    rows = _with_tall_cells(grid) if grid.is_boxed else grid.rows
    cells = []
    for at, row in enumerate(rows):
        is_shaded = at < 2 and _is_shaded(grid, row)
        is_upper = at == 0 and len(rows) > 2 and len(rows[1]) > len(grid.rows[0]) and not _has_figures(rows[1])
        if len(row) < len(grid.columns) and grid.is_boxed and _is_divided(grid, grid.rows[at]):
            owners = _owners_by_rules(grid, row, top_of(grid.rows[at]) - 2)
        else:
            owners = _owners_by_position(grid.columns, row) if is_upper else {}
        spans = groupby(owners.get(column, column) for column in range(len(grid.columns)))
        cells.append([_cell(row.get(owner, []), len(list(group)), is_shaded, page) for owner, group in spans])
    return Table(grid.columns, cells, _may_have_titles(grid))


def _may_have_titles(grid: Grid) -> bool:
    """Whether the first row is set apart, or else is in capitals over figures or over three or more columns."""
    first, *rest = grid.rows
    if rest and len(first) == 1 and 0 in first and len(grid.columns) == 2:
        return _is_marked(grid, rest[0])
    if any(_is_marked(grid, row) for row in grid.rows[:2]) and not all(_is_marked(grid, row) for row in grid.rows):
        return True
    if len(grid.columns) < 3:
        return all(is_figure(row[1][0].text) for row in rest if 1 in row) or (grid.is_ruled and not grid.is_boxed)
    return grid.is_ruled or not any(cell[0].text[0].islower() for cell in first.values())


def _has_figures(row: Row) -> bool:
    return any(_AMOUNT.fullmatch(cell[0].text) for cell in row.values())


def _is_regular(grid: Grid) -> bool:
    return sum(map(len, grid.rows)) >= _FILLED * len(grid.rows) * len(grid.columns) and _is_aligned(grid)


def _is_aligned(grid: Grid) -> bool:
    """Whether most cells under the first row are flush with their column's others, or centred as they are."""
    aligned = total = 0
    for column in range(len(grid.columns)):
        runs = [row[column][0] for row in (grid.rows[1:] if len(grid.rows) > 2 else grid.rows) if column in row]
        total += len(runs)
        if all(is_figure(run.text) for run in runs):
            aligned += len(runs)
            continue
        edges = [[run.left for run in runs], [(run.left + run.right) / 2 for run in runs]]
        if not all(run.text.rstrip(".,").islower() for run in runs):  # Justified prose is flush to the right too.
            edges.append([run.right for run in runs])
        aligned += max(map(_count_flush, edges))
    return aligned >= _ALIGNED * total


def _count_flush(edges: list[float]) -> int:
    usual = statistics.median_low(edges)
    return sum(abs(edge - usual) < _FLUSH for edge in edges)


def _is_shaded(grid: Grid, row: Row) -> bool:
    """Whether a row has a shade that none of the rows of data has."""

    def shade(one: Row) -> float:
        run = one[max(one)][0]
        return grid.ruling.shade_at((run.left + run.right) / 2, run.baseline - 2)

    data = grid.rows[2:4] if len(grid.rows) > 3 else grid.rows[-1:]
    return (own := shade(row)) < 255 and all(shade(one) != own for one in data)


def _is_marked(grid: Grid, row: Row) -> bool:
    return all(run.style.bold for run in chain(*row.values())) or _is_shaded(grid, row)


def _cell(runs: list[Run], across: int, is_shaded: bool, page: int) -> Cell:
    texts = [" ".join(run.text for run in line) for line in cell_lines(runs) if line]
    # A total is bold too, and is no title.
    is_marked = bool(runs) and all((is_shaded or run.style.bold) and not _AMOUNT.fullmatch(run.text) for run in runs)
    return Cell([blocks.Line(_TRAILING_DOTS.sub("", text), page) for text in texts], is_marked, across)


def _with_tall_cells(grid: Grid) -> list[Row]:
    """Where a rule between two rows stops short of a column, that column's cell belongs to both."""
    rows, tops = [dict(row) for row in grid.rows], list(map(top_of, grid.rows))
    bottoms = [max(cell[-1].baseline for cell in row.values()) for row in rows]
    gaps = list(zip(bottoms, tops[1:], strict=False))
    for column in range(len(grid.columns)):
        starts = [at for at, gap in enumerate(gaps, 1) if grid.has_rule(*gap, column) or not grid.has_rule(*gap)]
        for first, end in pairwise([0, *starts, len(rows)]):
            filled = [row[column] for row in rows[first:end] if column in row]
            if len(filled) == 1:
                for row in rows[first:end]:
                    row[column] = filled[0]
    return rows


def _is_divided(grid: Grid, row: Row) -> bool:
    height = top_of(row) - 2
    return len(row) == 1 or grid.ruling.parts(grid.columns[0].right, grid.columns[-1].left, height)


def _owners_by_rules(grid: Grid, row: Row, height: float) -> dict[int, int]:
    """For each empty column, the filled one from which no rule parts it, if there is just one."""
    borders = [at for at, (a, b) in enumerate(pairwise(grid.columns), 1) if grid.ruling.parts(a.right, b.left, height)]
    owners: dict[int, int] = {}
    for first, end in pairwise([0, *borders, len(grid.columns)]):
        if len(filled := [column for column in range(first, end) if column in row]) == 1:
            owners |= dict.fromkeys(range(first, end), filled[0])
    return owners


def _owners_by_position(columns: list[Span], row: Row) -> dict[int, int]:
    """For each column, the upper title that spans it: the one that starts before it, or that is centred over it."""
    titles = [column for column in sorted(row) if column]
    is_flush_left = all(abs(row[column][0].left - columns[column].left) < _FLUSH for column in titles)
    owners, free = dict[int, int](), 1
    for title, following in pairwise([*titles, len(columns)]):
        if is_flush_left and len(titles) > 1 and titles[0] == 1:
            first, last = title, following - 1
        else:
            first, last = _centred_on(row[title][0], columns, range(free, title + 1), range(title, following))
        owners |= dict.fromkeys(range(first, last + 1), title)
        free = last + 1
    return owners


def _centred_on(title: Run, columns: list[Span], firsts: range, lasts: range) -> tuple[int, int]:
    """The most columns that have a title at their middle."""
    middle, pitch = (title.left + title.right) / 2, (columns[-1].middle - columns[1].middle) / max(1, len(columns) - 2)
    for first in firsts:
        off = {last: abs((columns[first].left + columns[last].right) / 2 - middle) for last in lasts}
        if off[last := min(off, key=off.__getitem__)] <= _OFF_CENTRE * pitch:
            return first, last
    return lasts[0], lasts[0]
