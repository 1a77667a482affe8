"""The letters that PDFium's stand-in for a missing font lacks, and that a viewer with the font shows.

PDFium's text leaves out an object that has no width, as one has whose only letters cannot be drawn.
"""

import ctypes
from typing import Any

from pypdfium2 import raw

from reader.documents.pdf.drawing import Drawing
from reader.documents.pdf.glyphs import Glyphs


def text_with_undrawn(page: Any, text_page: Any, glyphs: Glyphs, drawing: Drawing) -> Any | None:
    """The page's text with such letters, if it has any. `glyphs` are those of `text_page`."""
    left_out = (drawing.texts[address][1] for address in drawing.texts.keys() - set(glyphs["object"].tolist()))
    undrawn = list(filter(_is_undrawn, left_out))
    if not undrawn:
        return None
    for drawn in undrawn:
        _widen(drawn)
    fuller = page.get_textpage()
    return fuller if _length(fuller) > _length(text_page) else None  # Most such objects are only spaces.


def _is_undrawn(drawn: Any) -> bool:
    if raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(drawn)) == 1:
        return False
    left, bottom, right, top = (ctypes.c_float() for _ in range(4))
    raw.FPDFPageObj_GetBounds(drawn, left, bottom, right, top)
    return left.value == right.value and raw.FPDFTextObj_GetTextRenderMode(drawn) == raw.FPDF_TEXTRENDERMODE_FILL


def _widen(drawn: Any) -> None:
    """The bounds of outlined text include its stroke, and are worked out again only when it is moved."""
    raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_STROKE)
    raw.FPDFPageObj_SetStrokeWidth(drawn, 1)
    raw.FPDFPageObj_Transform(drawn, 1, 0, 0, 1, 0, 0)
    raw.FPDFTextObj_SetTextRenderMode(drawn, raw.FPDF_TEXTRENDERMODE_FILL)


def _length(text_page: Any) -> int:
    """The number of a page's characters, without white space."""
    return sum(map(len, text_page.get_text_range().split()))
