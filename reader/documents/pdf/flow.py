"""All of a PDF's lines and tables in one sequence. `body` is the size of most of its type."""

import re
from collections import Counter
from collections.abc import Iterator

from reader.documents.blocks import text_of
from reader.documents.furniture import furniture
from reader.documents.pdf.columns import Table, tables
from reader.documents.pdf.marks import Marks
from reader.documents.pdf.words import Run
from reader.documents.tables import Cell

LARGER, _TITLE = 1.12, 1.3  # against the body's size: a heading's, and one at which a line is never furniture
_MARGIN = 0.12  # of a page's height. Further in, a label such as "Room 101" is no furniture
_BETWEEN = 6  # runs, such as a note, may stand between the parts of a table

Page = tuple[list[Run], Marks]


def flow(pages: list[Page], body: float) -> Iterator[Run | Table]:
    """A table that goes on over a page is given once, and gains its later rows afterwards."""
    last, between = None, list[Run]()  # the latest table, and what has come since
    for (all_runs, marks), runs in zip(pages, _without_furniture(pages, body), strict=True):
        margin = min((run.left for run in all_runs if not run.style.turn), default=0)
        found = list(tables(runs, marks))
        number_of, waiting = {id(run): at for at, table in enumerate(found) for run in table.runs}, list[Run]()
        taken = {-1: False}  # whether each of those is read as a table
        for run in runs:
            if (at := number_of.get(id(run), -1)) not in taken:
                table, goes_on = found[at], last is not None and _goes_on_from(last, between + waiting, found[at])
                if taken.setdefault(at, goes_on or table.is_sure):
                    yield from (_from_margin(line, margin, marks.width) for line in _lines(waiting))
                    between, waiting = [], []
                    if last and goes_on:
                        _extend(last, table)
                    else:
                        yield (last := table)
            waiting += [] if taken[at] else [run]
        yield from (_from_margin(line, margin, marks.width) for line in _lines(waiting))
        between = (between + waiting)[: _BETWEEN + 1]


def _without_furniture(pages: list[Page], body: float) -> Iterator[list[Run]]:
    downward, dropped = [sorted(_lines(runs), key=lambda line: line.top) for runs, _ in pages], set()
    for page, at in furniture([[(line.text, line.top) for line in lines] for lines in downward], 2.1 * body):
        line, height = downward[page][at], pages[page][1].height
        is_label = line.style.size > LARGER * body or re.fullmatch(r"(?!page)[^\W\d]+ \d+", line.text, re.I)
        if line.style.size <= _TITLE * body and not (is_label and _MARGIN < line.top / height < 1 - _MARGIN):
            dropped.add((page, round(line.top)))
    aslant = Counter(run.text for runs, _ in pages for run in runs if run.style.turn % 1)  # as watermarks are
    for page, (runs, _) in enumerate(pages):
        kept = (run for run in runs if (page, round(run.top)) not in dropped)
        yield [run for run in kept if not (run.style.turn % 1 and aslant[run.text] > 1)]


def _goes_on_from(last: Table, between: list[Run], table: Table) -> bool:
    """It is on the next page, in the same columns, with the same titles or none, and under no heading."""
    if len(between) > _BETWEEN or any(run.style.bold for run in between):
        return False
    first, titles = _texts(table.rows[0]), _texts(last.rows[0])
    pairs = zip(last.columns, table.columns, strict=False)
    is_alike = len(last.columns) == len(table.columns) and all(a[0] < b[1] + 20 and b[0] < a[1] + 20 for a, b in pairs)
    is_titled = all(cell.is_marked for cell in table.rows[0] if cell.lines) and first != titles
    return is_alike and not is_titled and table.runs[0].page == last.runs[-1].page + 1


def _extend(last: Table, table: Table) -> None:
    """Words with no first cell are the rest of a row that the page's end cut."""
    rows, above = table.rows[_texts(table.rows[0]) == _texts(last.rows[0]) :], last.rows[-1]
    if rows and not rows[0][0].lines and len(rows[0]) == len(above) and not any(map(str.isdigit, _texts(rows[0]))):
        above[:] = [cell._replace(lines=cell.lines + more.lines) for cell, more in zip(above, rows.pop(0), strict=True)]
    last.rows.extend(rows)
    last.runs.append(table.runs[-1])


def _texts(row: list[Cell]) -> list[str]:
    return [text_of(cell.lines) for cell in row]


def _lines(runs: list[Run]) -> Iterator[Run]:
    """Runs that follow one another on a line are joined, with two spaces."""
    line = None
    for run in runs:
        if line and abs(run.top - line.top) < 0.6 * line.style.size and run.left > line.left and not run.style.turn:
            style = max(line, run, key=lambda x: len(x.text)).style
            style = style._replace(bold=line.style.bold and run.style.bold, fixed=line.style.fixed and run.style.fixed)
            line = line._replace(
                text=f"{line.text}  {run.text}", right=run.right, style=style, second=line.second or run.left
            )
        else:
            yield from [line] if line else []
            line = run
    yield from [line] if line else []


def _from_margin(line: Run, margin: float, width: float) -> Run:
    margin = line.left if line.left - margin > 0.4 * width else margin  # in a second column
    return line._replace(
        left=line.left - margin, right=line.right - margin, second=line.second and line.second - margin
    )
