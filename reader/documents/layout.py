"""From a PDF's printed lines to its headings, paragraphs and tables. A place is a page."""

import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

from reader.documents.furniture import furniture
from reader.documents.passages import Block, Line, are_titles, row_block
from reader.documents.plain import ENDED, ITEM
from reader.documents.printed import Cell, Printed

_LARGER, _APART = 1.12, 1.25  # a heading's size against the body's, and a paragraph's gap against a line's
_TITLE, _TITLE_WORDS = 1.3, 12  # a size at which a line is never furniture, and the longest heading that is only bold


def blocks(pages: Sequence[Sequence[Printed]]) -> Iterator[Block]:
    sizes = Counter[float]()
    for line in chain(*pages):
        sizes[line.size] += len(line.text)
    body = max(sizes, key=sizes.__getitem__, default=0)
    downward = [sorted(page, key=lambda line: line.top) for page in pages]
    dropped = {id(downward[page][at]) for page, at in furniture([[x.text for x in page] for page in downward])}
    lines = [line for line in chain(*pages) if id(line) not in dropped or line.size > _TITLE * body]
    gaps = [b.top - a.top for a, b in pairwise(lines) if a.size == b.size == body and a.top < b.top]
    leading = statistics.quantiles(gaps, method="inclusive")[0] if len(gaps) > 1 else 1.2 * body
    paragraph: list[Printed] = []
    at = 0
    while at < len(lines):
        rows, end = _table(lines, at)
        if paragraph and (rows or not _goes_on(paragraph[-1], lines[at], body, leading)):
            yield _block(paragraph, body)
            paragraph = []
        yield from rows
        paragraph += [] if rows else [lines[at]]
        at = end if rows else at + 1
    yield from [_block(paragraph, body)] if paragraph else []


def _goes_on(before: Printed, line: Printed, body: float, leading: float) -> bool:
    is_alike = abs(line.size - before.size) <= 0.1 * before.size
    if ITEM.match(line.text) or (before.size > _LARGER * body and not is_alike):
        return False
    if line.text[0].islower() and not ENDED.search(before.text):
        return True
    if line.bold != before.bold or not is_alike:
        return False
    if line.page != before.page or line.top < before.top:  # the next page or column
        return not ENDED.search(before.text)
    return (line.top - before.top) * body < _APART * leading * max(line.size, body)


def _block(paragraph: list[Printed], body: float) -> Block:
    first, words = paragraph[0], sum(len(line.text.split()) for line in paragraph)
    stands_out = first.size > _LARGER * body or (first.bold and words <= _TITLE_WORDS)
    is_heading = stands_out and not paragraph[-1].text.endswith(".")
    return Block([Line(line.text, line.page) for line in paragraph], is_heading / (1 + round(first.size)))


def _table(lines: Sequence[Printed], start: int) -> tuple[list[Block], int]:
    """The rows of a table that starts at this line, if one does, and the line after it.

    The first line's cells mark out the columns. A file draws a table cell by cell, so a new row begins where the
    column goes back, and the table ends where text crosses from one column into the next.
    """
    head = lines[start]
    columns = head.cells
    if len(columns) < 2 or ITEM.fullmatch(columns[0].text) or any(len(x.text.split()) > 6 for x in columns):
        return [], start
    rows: list[list[list[Line]]] = [[[Line(cell.text, head.page)] for cell in columns]]
    last, end, count = len(columns) - 1, start, 0
    for at in range(start + 1, len(lines)):
        line, before = lines[at], lines[at - 1]
        found = [_column(cell, columns) for cell in line.cells]
        is_far = line.page == before.page and line.top - before.top > 4 * line.size
        if None in found or line.size > _LARGER * head.size or (is_far and len(found) == 1):
            break
        if line.text == head.text:  # repeated on a new page
            continue
        for column, cell in zip(found, line.cells, strict=True):
            assert column is not None
            if column < last:
                rows.append([[] for _ in columns])
            rows[-1][last := column].append(Line(cell.text, line.page))
        if sum(map(bool, rows[-1])) > 1:
            end, count = at + 1, len(rows)
    if count < 2:
        return [], start
    texts = [[" ".join(line.text for line in cell) for cell in row] for row in rows[:count]]
    if head.bold or are_titles(texts[0]):
        unsure = [] if head.bold else [row_block([], rows[0])]
        return unsure + [row_block(texts[0], row) for row in rows[1:count]], end
    return [row_block([], row) for row in rows[:count]], end


def _column(cell: Cell, columns: Sequence[Cell]) -> int | None:
    """The column that it is under or nearest to, unless it lies under two."""
    overlaps = [min(cell.right, one.right) - max(cell.left, one.left) for one in columns]
    return None if sum(overlap > 0 for overlap in overlaps) > 1 else overlaps.index(max(overlaps))
