"""A PDF's blocks. A place is a page.

Each page is read by itself (pages.py), into the runs of text that runs.py describes:

    glyphs.py         the characters that it draws, with tracking.py and undrawn.py
    drawing.py        its rules, shapes and pictures
    visibility.py     which characters a person sees, and strikes.py which are struck out
    words.py          from those to words and phrases
    fields.py         what was typed into its form
    line_numbers.py   the numbers in its margin

Then all the pages are read together (flow.py), into the paragraphs and tables that parts.py describes:

    margins.py        running heads and page numbers
    columns.py        the order in which the rest is read, with gutters.py
    regions.py        what may be a table; grids.py finds its rows and columns, and cells.py judges it
    paragraphs.py     which lines belong together, and terms.py which are terms
    interruptions.py  whole sentences, and hyphens.py whole words
    headings.py       which paragraphs are headings, and outline.py where their sections end
    layout.py         from all of those to blocks
"""

from bisect import bisect_left
from collections import Counter
from contextlib import closing
from itertools import accumulate

import pypdfium2
from pypdfium2 import raw

from reader.documents import sizes
from reader.documents.blocks import Block
from reader.documents.pdf.flow import flow
from reader.documents.pdf.hyphens import settle_hyphens
from reader.documents.pdf.interruptions import rejoined
from reader.documents.pdf.layout import blocks
from reader.documents.pdf.margins import without_repeats
from reader.documents.pdf.pages import Page, read_page
from reader.documents.pdf.paragraphs import paragraphs
from reader.documents.pdf.runs import Run
from reader.errors import InputError
from reader.formats import limits, refusals

_STAMP_WORDS = 15  # the most on a page that counts as scanned
_LONG_RUN = 40  # characters
_TYPED = 0.9  # if this share of a file's long runs is of fixed width, it was typed, and is not all code
_PROSE_WEIGHT = 5
_SLIDE_HEIGHT = 42  # ems: the most for a wide page that is a slide, whose headings end with it


def pdf_blocks(content: bytes) -> tuple[list[Block], list[int]]:
    """A PDF's blocks, and its pages with no text to read: scans, and those whose fonts do not name their letters."""
    pages = _pages(content)
    unread = [page.number for page in pages if _is_unreadable(page)]
    if _was_typed(pages):
        pages = [page._replace(lines=[list(map(_as_prose, line)) for line in page.lines]) for page in pages]
    body = _body_size(pages)
    margins = [min((line[0].left for line in page.lines), default=0) for page in pages]
    items = flow(list(without_repeats(pages, body)), margins)
    parts = list(rejoined(list(paragraphs(items, body)), body))
    settle_hyphens(parts)
    are_slides = all(page.height < min(page.width, _SLIDE_HEIGHT * body) for page in pages)
    return list(blocks(parts, body, are_slides)), unread


def _pages(content: bytes) -> list[Page]:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise refusals.encrypted() from None
        raise InputError("it is damaged, or is not a PDF") from None
    pages = []
    with closing(document):
        sizes.check(len(document), limits.DOCUMENT_PAGES, "pages")
        document.init_forms()
        for number, page in enumerate(document, 1):
            with closing(page):
                pages.append(read_page(page, number, document.formenv))
    return pages


def _is_unreadable(page: Page) -> bool:
    text = " ".join(run.text for run in page.runs())
    is_scan = len(text.split()) <= _STAMP_WORDS and page.pictured > (0.5 if text else 0)
    return is_scan or text.count("\ufffd") > len(text) / 4


def _was_typed(pages: list[Page]) -> bool:
    fixed = [run.style.fixed for page in pages for run in page.runs() if len(run.text) > _LONG_RUN]
    return sum(fixed) > _TYPED * len(fixed)


def _as_prose(run: Run) -> Run:
    return run._replace(style=run.style._replace(fixed=False), plain_from=0)


def _body_size(pages: list[Page]) -> float:
    """The size of most of the type. Code, tables and labels are often smaller than prose, so they count for little."""
    weights: Counter[float] = Counter()
    for page in pages:
        for run in page.runs():
            is_prose = len(run.text) > _LONG_RUN and not run.style.fixed
            weights[run.style.size] += len(run.text) * (_PROSE_WEIGHT if is_prose else 1)
    if not weights:
        return 1
    ordered = sorted(weights)
    totals = list(accumulate(weights[size] for size in ordered))
    # Where sizes are mixed, as on an invoice, the commonest may be that of the small print.
    return max(weights.most_common(1)[0][0], ordered[bisect_left(totals, totals[-1] / 2)])
