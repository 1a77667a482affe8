"""A workbook's sheets, each a heading over its tables. A place is a row."""

from bisect import bisect
from collections.abc import Iterator
from itertools import pairwise

from reader.documents import sizes
from reader.documents.blocks import Block, Kind, Line
from reader.documents.office.runs import is_bold, seen, text_of_runs
from reader.documents.tables import Cell, is_figure, reads_as_titles, row_blocks
from reader.formats import limits
from reader.formats.cells import Sheet, text_of
from reader.formats.grids import sheets_in
from reader.formats.looks import sets_apart

Grid = dict[int, dict[int, Cell]]  # The cells that show something, by row and then by column, both in order.


def sheet_blocks(content: bytes) -> Iterator[Block]:
    """Read an .xlsx, .xls or .ods file, without what is hidden or struck out in it."""
    cells = 0
    for sheet in sheets_in(content, with_hidden=False):
        cells += sum(map(len, sheet.rows.values()))
        sizes.check(cells, limits.DOCUMENT_BOOK_CELLS, "cells or more")
        grid = _shown(sheet)
        boxes = [text for runs in sheet.boxes if (text := text_of_runs(seen(runs)).strip())]
        if grid or boxes:
            yield Block([Line(sheet.name, 1)], Kind.HEADING)
        yield from (Block([Line(text, 1)]) for text in boxes)
        for band in _one_under_another(grid, sheet):
            for table in _side_by_side(band, sheet):
                yield from _table_blocks(table, sheet)


def _table_blocks(table: Grid, sheet: Sheet) -> Iterator[Block]:
    """Give a table's rows. Single cells, one under another, are lines of text unless the file declares them a table."""
    if all(len(cells) == 1 and (row, *cells) not in sheet.titles for row, cells in table.items()):
        return (Block(cell.lines) for row in sorted(table) for cell in table[row].values())
    return row_blocks(_rows(table, sheet))


def _shown(sheet: Sheet) -> Grid:
    """Give the cells that a person sees, with those marked that are set apart as titles would be."""
    texts: dict[int, dict[int, tuple[str, bool]]] = {}  # Each has whether it is bold.
    for row, values in sheet.rows.items():
        texts[row] = {column: (text_of(value), False) for column, value in values.items()}
    for (row, column), runs in sheet.runs.items():
        runs = seen(runs, sheet.background)
        texts.setdefault(row, {})[column] = text_of_runs(runs), is_bold(runs)
    grid: Grid = {}
    for row in sorted(texts.keys() - sheet.hidden_rows):
        cells = {
            column: Cell([Line(text, row + 1)], is_stressed or (row, column) in sheet.titles)
            for column, (text, is_stressed) in sorted(texts[row].items())
            if text.strip() and column not in sheet.hidden_columns
        }
        if cells:
            grid[row] = cells
    _mark_shaded_titles(grid, sheet)
    return grid


def _mark_shaded_titles(grid: Grid, sheet: Sheet) -> None:
    """Mark a row of several cells that starts a table, and has a fill that sets it apart from the rows after it."""

    def fills(row: int) -> set[str | None]:
        return {runs[0][1].fill if (runs := sheet.runs.get((row, column))) else None for column in grid.get(row, ())}

    for row, cells in grid.items():
        is_first = len(cells) > 1 and len(grid.get(row - 1, ())) < 2
        if is_first and sets_apart(fills(row), fills(row + 1) | fills(row + 2)):
            grid[row] = {column: cell._replace(is_marked=True) for column, cell in cells.items()}


def _is_words(cells: dict[int, Cell]) -> bool:
    return not any(is_figure(cell.lines[0].text) for cell in cells.values())


def _one_under_another(grid: Grid, sheet: Sheet) -> list[Grid]:
    """Part the tables of a sheet at blank rows. A blank row can also lie within a table, as it does under titles."""
    tables: list[Grid] = []
    above: dict[int, Cell] = {}  # The latest row of several cells.
    last, columns = -1, set[int]()
    for row, cells in grid.items():
        has_gap = any(between not in sheet.hidden_rows for between in range(last + 1, row))
        if not tables or (has_gap and _starts_table(cells, above, columns, grid.get(row + 1) or grid.get(row + 2, {}))):
            tables.append({})
            columns = set()
        tables[-1][row] = cells
        last = row
        if len(cells) > 1:
            above = cells
        columns.update(cells)
    return tables


def _starts_table(cells: dict[int, Cell], above: dict[int, Cell], columns: set[int], below: dict[int, Cell]) -> bool:
    """Whether a row that follows a blank one starts a new table. `above` and `columns` are of the table so far."""
    if len(columns) < 2:
        return False  # Only a title has come, and it belongs to what follows.
    if not cells.keys() <= columns:
        return len(cells.keys() & columns) <= len(cells) / 2 or _is_words(cells)
    if len(cells) == 1:  # Over more rows of the same table, it only names their section.
        return len(below) < 2 or _starts_table(below, above, columns, {})
    if not reads_as_titles([cell.lines[0].text for cell in cells.values()]):
        return False
    return all(cell.is_marked for cell in cells.values()) or not _is_words(above)


def _side_by_side(band: Grid, sheet: Sheet) -> list[Grid]:
    """Part tables at blank columns, where the table to the right has its own titles and names for its rows."""
    columns = sorted({column for cells in band.values() for column in cells})
    gaps = [right for left, right in pairwise(columns) if right - left > 1 and right - 1 not in sheet.hidden_columns]
    if not gaps:
        return [band]
    parts: list[Grid] = [{} for _ in range(len(gaps) + 1)]
    for row, cells in band.items():
        for column, cell in cells.items():
            parts[bisect(gaps, column)].setdefault(row, {})[column] = cell
    tables = [parts[0]]
    for part in parts[1:]:
        if _stands_alone(part) and any(len(cells) > 1 for cells in tables[-1].values()):
            tables.append(part)
        else:
            for row, cells in part.items():
                tables[-1].setdefault(row, {}).update(cells)
    return tables


def _stands_alone(part: Grid) -> bool:
    """Whether some columns have titles of their own, and a name at the start of each row."""
    rows = [[cell.lines[0].text for cell in cells.values()] for cells in part.values() if len(cells) > 1]
    return len(rows) > 1 and reads_as_titles(rows[0]) and not any(is_figure(row[0]) for row in rows)


def _rows(table: Grid, sheet: Sheet) -> Iterator[list[Cell]]:
    """List the cells that start in each row, with an empty one wherever there is none."""
    rows, columns = sorted(table), sorted({column for cells in table.values() for column in cells})
    sizes.check(len(rows) * len(columns), limits.DOCUMENT_SHEET_CELLS, "cells in one table")
    empty = Cell([])
    covered: dict[int, int] = {}  # By column, the last row that a merged cell reaches.
    for index, row in enumerate(rows):
        cells, filled = [], table[row]
        for at, column in enumerate(columns):
            if covered.get(column, -1) >= row:
                continue
            cell = filled.get(column, empty)
            if corner := sheet.merged.get((row, column)):
                bottom, right = corner
                across, down = max(1, bisect(columns, right) - at), max(1, bisect(rows, bottom) - index)
                covered |= dict.fromkeys(columns[at : at + across], bottom)
                cell = cell._replace(across=across, down=down)
            cells.append(cell)
        yield cells
