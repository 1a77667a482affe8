"""From a PDF's pages to its headings, paragraphs, terms, code and tables. A place is a page."""

import re
import statistics
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, pairwise

import pypdfium2
from pypdfium2 import raw

from reader.documents import sizes
from reader.documents.blocks import ENDED, ITEM, Block, Kind, Line, text_of
from reader.documents.columns import Table, tables
from reader.documents.furniture import furniture
from reader.documents.marks import Marks
from reader.documents.printed import Run, read_page
from reader.documents.tables import row_blocks
from reader.errors import InputError
from reader.formats import limits

_LARGER, _APART = 1.12, 1.25  # a heading's size against the body's, and a paragraph's gap against a line's
_TITLE_WORDS, _STAMP_WORDS = 12, 15  # the most of a heading that is only bold or a term, and of a scanned page
_TITLE, _MARGIN = 1.3, 0.12  # no larger line is furniture. A label such as "Room 101" is only so near the page's edge


def pdf_blocks(content: bytes) -> tuple[list[Block], list[int]]:
    """Also the pages that have no text to read: scans, and those whose fonts do not say what their letters are."""
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("it is encrypted; save a copy with no password") from None
        raise InputError("it is damaged, or is not a PDF") from None
    pages, unread = [], []
    with closing(document):
        sizes.check(len(document), limits.DOCUMENT_PAGES, "pages")
        document.init_forms()
        for number, page in enumerate(document, 1):
            with closing(page):
                runs, marks = read_page(page, number, document.formenv)
                marks.close()
            text = " ".join(run.text for run in runs)
            is_scan = len(text.split()) <= _STAMP_WORDS and marks.pictured > (0.5 if runs else 0)
            unread += [number] * (is_scan or text.count("\ufffd") > len(text) / 4)
            pages.append((runs, marks))
    fixed = [run.style.fixed for runs, _ in pages for run in runs if len(run.text) > 40]
    if sum(fixed) > 0.9 * len(fixed):  # it was typed, and is not all code
        pages = [([x._replace(style=x.style._replace(fixed=False)) for x in runs], marks) for runs, marks in pages]
    return list(_blocks(pages)), unread


def _blocks(pages: list[tuple[list[Run], Marks]]) -> Iterator[Block]:
    weights = Counter[float]()
    for run in chain(*(runs for runs, _ in pages)):
        weights[run.style.size] += len(run.text)
    body = max(weights, key=weights.__getitem__, default=1)
    items = list(_items(pages, body))
    lines = [item for item in items if isinstance(item, Run)]
    gaps = [b.top - a.top for a, b in pairwise(lines) if a.style.size == b.style.size == body and a.top < b.top]
    leading = statistics.quantiles(gaps, method="inclusive")[0] if len(gaps) > 1 else 1.2 * body
    paragraph: list[Run] = []
    for item, after in zip(items, [*items[1:], None], strict=False):
        term = isinstance(item, Run) and _term(item, after, not paragraph or item.left < paragraph[-1].left - body)
        if paragraph and (isinstance(item, Table) or not _goes_on(paragraph, item, body, leading)):
            yield _block(paragraph, body)
            paragraph, term = [], isinstance(item, Run) and _term(item, after, True)
        if isinstance(item, Table):
            yield from row_blocks(item.rows, depth=0)
        elif term and not paragraph and item.style.size <= _LARGER * body:
            yield Block([Line(term, item.page)], Kind.TERM, item.left // 3)
            if rest := item.text[len(term) :].strip():
                paragraph = [item._replace(text=rest, left=item.second, second=0)]
        else:
            paragraph.append(item)
    yield from [_block(paragraph, body)] if paragraph else []


def _items(pages: list[tuple[list[Run], Marks]], body: float) -> Iterator[Run | Table]:
    """Whole lines and tables, without furniture. A line's `left` counts from its page's margin."""
    downward = [sorted(_lines(runs), key=lambda line: line.top) for runs, _ in pages]
    dropped = set()
    for page, at in furniture([[(line.text, line.top) for line in lines] for lines in downward], 2.1 * body):
        line, height = downward[page][at], pages[page][1].height
        is_label = line.style.size > _LARGER * body or re.fullmatch(r"(?!page)[^\W\d]+ \d+", line.text, re.I)
        if line.style.size <= _TITLE * body and not (is_label and _MARGIN < line.top / height < 1 - _MARGIN):
            dropped.add((page, round(line.top)))
    aslant = Counter(run.text for runs, _ in pages for run in runs if run.style.turn % 1)  # as watermarks are
    last, since = None, 0  # the latest table, and the lines after it
    for page, (runs, marks) in enumerate(pages):
        margin = min((run.left for run in runs if not run.style.turn), default=0)
        runs = [
            x for x in runs if (page, round(x.top)) not in dropped and not (x.style.turn % 1 and aslant[x.text] > 1)
        ]
        within, waiting = {id(run): table for table in tables(runs, marks) for run in table.runs}, list[Run]()
        for run in (*runs, None):
            table = within.get(id(run))
            goes_on = (
                table
                and last
                and since + len(waiting) < 6
                and not any(x.style.bold for x in waiting)
                and _goes_on_from(last, table)
            )
            if run and not (table and (table.is_sure or goes_on or table is last)):
                waiting.append(run)
            elif not table or run is table.runs[0]:
                yield from (_from_margin(line, margin, marks.width) for line in _lines(waiting))
                since, waiting = since + len(waiting), []
                if table and last and goes_on:
                    last.rows.extend(table.rows)
                    last.runs.append(table.runs[-1])
                    within |= {id(one): last for one in table.runs}
                elif table:
                    yield (last := table)
                since = 0 if table else since


def _goes_on_from(last: Table, table: Table) -> bool:
    """It is on the next page, in the same columns, with the same titles or none."""
    first, titles = ([text_of(cell.lines) for cell in one.rows[0]] for one in (table, last))
    pairs = zip(last.columns, table.columns, strict=False)
    is_alike = len(last.columns) == len(table.columns) and all(a[0] < b[1] + 20 and b[0] < a[1] + 20 for a, b in pairs)
    is_titled = all(cell.is_marked for cell in table.rows[0] if cell.lines) and first != titles
    return is_alike and not is_titled and table.runs[0].page == last.runs[-1].page + 1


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


def _term(line: Run, after: Run | Table | None, starts: bool) -> str:
    """The line, or its first words, if they stand to the left of a definition."""
    if not starts or ITEM.match(line.text):
        return ""
    is_deeper = isinstance(after, Run) and after.left > line.left + line.style.size and not after.style.fixed
    head, gap, rest = line.text.partition("  ")
    if not gap and isinstance(after, Run) and is_deeper and abs(after.left - line.second) < 1:
        head, gap, rest = line.text.partition(" ")
    if (
        gap
        and not line.style.fixed
        and head.count(" ") < 4
        and rest.count(" ") > 1
        and not re.fullmatch(r"[\W\d]+", head)
    ):
        return head if "  " not in rest else ""
    is_short = line.text.count(" ") < _TITLE_WORDS and not re.search(r"\w[.,:;!?-]$", line.text)
    stands_out = line.style.bold or line.style.fixed or line.second
    is_twin = isinstance(after, Run) and line.style.fixed and abs(after.left - line.left) < 1 and after.second > 0
    return line.text if is_short and stands_out and (is_deeper or is_twin) else ""


def _goes_on(paragraph: list[Run], line: Run, body: float, leading: float) -> bool:
    before, size = paragraph[-1], paragraph[-1].style.size
    is_alike, is_next = abs(line.style.size - size) <= 0.1 * size, line.page != before.page or line.top < before.top
    is_near = (line.top - before.top) * body < _APART * leading * max(line.style.size, body)
    if all(one.style.fixed for one in (paragraph[0], before)):
        return line.style.fixed or (
            line.text[0].islower() and is_near and not is_next and not line.second and abs(line.left - before.left) < 1
        )
    is_outdented = line.left < before.left - 2.5 * size or (len(paragraph) > 1 and line.left < before.left - size)
    if ITEM.match(line.text) or (size > _LARGER * body and not is_alike) or (is_outdented and not is_next):
        return False
    if line.style.fixed and (ENDED.search(before.text) or not is_near or line.left > before.left + size):
        return False
    if line.text[0].islower() and not ENDED.search(before.text):
        return True
    if line.style.bold != before.style.bold or not is_alike:
        return False
    return not ENDED.search(before.text) if is_next else is_near


def _block(paragraph: list[Run], body: float) -> Block:
    style, words = paragraph[0].style, sum(len(line.text.split()) for line in paragraph)
    left, lines = min(line.left for line in paragraph), [Line(line.text, line.page) for line in paragraph]
    if (style.size > _LARGER * body or (style.bold and words <= _TITLE_WORDS)) and not lines[-1].text.endswith("."):
        return Block(lines, Kind.HEADING, 1 / (1 + round(style.size)))
    if all(line.style.fixed for line in paragraph):
        indented = [Line(" " * round((x.left - left) / (0.55 * style.size)) + x.text, x.page) for x in paragraph]
        return Block(indented, Kind.CODE, left // 3)
    return Block(lines, depth=(left - 2) // 3)
