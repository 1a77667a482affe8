"""A PDF's blocks. A place is a page.

words.py      the words that a page shows, in runs
marks.py      its rules, patches, pictures and fields
columns.py    its tables
flow.py       all pages' lines and tables in one sequence, without furniture
layout.py     from those to headings, paragraphs, terms and code
"""

from collections import Counter
from contextlib import closing

import pypdfium2
from pypdfium2 import raw

from reader.documents import sizes
from reader.documents.blocks import Block
from reader.documents.pdf.flow import flow
from reader.documents.pdf.layout import blocks
from reader.documents.pdf.words import read_page
from reader.errors import InputError
from reader.formats import limits

_STAMP_WORDS = 15  # the most on a page that counts as scanned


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
    weights = Counter[float]()
    for run in (run for runs, _ in pages for run in runs):
        weights[run.style.size] += len(run.text)
    body = max(weights, key=weights.__getitem__, default=1)
    return list(blocks(list(flow(pages, body)), body)), unread
