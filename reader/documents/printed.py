"""The lines of a PDF's pages, with their sizes and positions, in the order in which the file draws them."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from reader.errors import InputError
from reader.formats.limits import DOCUMENT_PAGES

_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")
_HYPHENS = str.maketrans("\x02\ufffe", "--")  # what PDFium makes of one at the end of a line
_LETTER, _GUTTER = 0.55, 1.1  # a letter's width, and the least gap between cells, as shares of the type's size


class Cell(NamedTuple):
    text: str
    left: float
    right: float


class Printed(NamedTuple):
    """One line, parted at its wide gaps. Positions are along and across its own direction, so a turned page reads."""

    cells: list[Cell]
    top: float  # grows down the page
    size: float  # of most of it
    bold: bool
    page: int

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)


def printed_pages(content: bytes) -> tuple[list[list[Printed]], int]:
    """Also the number of pages that are only pictures."""
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise InputError("it is encrypted; save a copy with no password") from None
        raise InputError("it is damaged, or is not a PDF") from None
    pages, scanned = [], 0
    with closing(document):
        if len(document) > DOCUMENT_PAGES:
            raise InputError(f"it has {len(document):,} pages; the limit is {DOCUMENT_PAGES:,}")
        for number, page in enumerate(document, 1):
            with closing(page), closing(page.get_textpage()) as text:
                pages.append(list(_lines(text.raw, number)))
                scanned += not pages[-1] and any(page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return pages, scanned


def _lines(page: Any, number: int) -> Iterator[Printed]:
    text = "".join(chr(min(raw.FPDFText_GetUnicode(page, at), 0x10FFFF)) for at in range(raw.FPDFText_CountChars(page)))
    line: Printed | None = None
    for word in _WORD.finditer(text):
        (left, top, size), (last, _, _) = _position(page, word.start()), _position(page, word.end() - 1)
        spelled = word[0].translate(_HYPHENS).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        cell, bold = Cell(spelled, left, last + _LETTER * size), _is_bold(page, word.start())
        if line is None or abs(top - line.top) > 0.6 * max(size, line.size):
            yield from [line] if line else []
            line, sizes = Printed([cell], top, size, bold, number), Counter({size: len(spelled)})
            continue
        if abs(left - (before := line.cells[-1]).right) > _GUTTER * size:
            line.cells.append(cell)
        else:
            line.cells[-1] = Cell(f"{before.text} {spelled}", before.left, cell.right)
        sizes[size] += len(spelled)
        line = line._replace(bold=line.bold and bold, size=max(sizes, key=sizes.__getitem__))
    yield from [line] if line else []


def _position(page: Any, index: int) -> tuple[float, float, float]:
    """A character's place along its line, the line's place, and its size."""
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(page, index, x, y)
    raw.FPDFText_GetMatrix(page, index, matrix)
    scale = math.hypot(matrix.a, matrix.b) or 1
    cos, sin = matrix.a / scale, matrix.b / scale
    size = round(abs(raw.FPDFText_GetFontSize(page, index)) * scale, 1)
    return x.value * cos + y.value * sin, x.value * sin - y.value * cos, size


def _is_bold(page: Any, index: int) -> bool:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(page, index, name, len(name), None)
    return b"bold" in name.value.lower()
