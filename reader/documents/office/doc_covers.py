"""The opaque shapes that float in front of the text of a .doc file.

The shapes are stored as Microsoft's specification [MS-ODRAW] lays them out.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.office.covers import Cover, Covered
from reader.documents.office.doc_file import (
    SHAPE_ANCHOR_SIZE,
    DocFile,
    Part,
    number,
    stretches,
)
from reader.documents.office.doc_pages import Pages
from reader.documents.office.doc_styles import Styles
from reader.documents.office.positions import Area
from reader.documents.office.typesetting import TWIPS

# These are the kinds of a drawing's records, the kinds of shape, and the codes of a shape's options.
_SHAPE, _OPTIONS, _CONTAINER = 0xF00A, (0xF00B, 0xF122), 0xF
_RECTANGLES = 1, 2, 109, 202
_ROTATION, _FILL_KIND, _FILL_COLOUR, _OPACITY, _FILL_FLAGS, _FLAGS = 0x004, 0x180, 0x181, 0x182, 0x1BF, 0x3BF
_ALIGNED_ACROSS, _ALIGNED_DOWN = 0x38F, 0x391
_OPAQUE, _WHITE, _IS_FILLED, _IS_HIDDEN, _IS_BEHIND = 0x10000, 0xFFFFFF, 0x10, 0x02, 0x20
_FROM_PAGE, _FROM_PARAGRAPH, _NO_WRAPPING, _BELOW_TEXT = 1, 2, 3, 0x4000


class _Anchor(NamedTuple):
    """Where a floating shape is tied to the text, and how it is placed."""

    position: int
    shape: int
    area: Area
    is_from_page: bool  # Its left edge is measured from the page's.
    pushes_text_aside: bool
    may_cover: bool  # It lies in front of the text, and is measured down from its paragraph.


def masked_text(file: DocFile, styles: Styles) -> str:
    """Give a file's text without the words that shapes cover. Each character keeps its position."""
    if not (anchors := list(_anchors(file))):
        return file.text
    pages, shapes = Pages(file, styles), _rectangles(file.part(Part.DRAWINGS))
    with_floats = {pages.holding(anchor.position) for anchor in anchors if anchor.pushes_text_aside}
    covered = Covered(pages.typeset, pages.neighbour, with_floats)
    for anchor in anchors:
        options, paragraph = shapes.get(anchor.shape), pages.holding(anchor.position)
        if options is not None and paragraph is not None and anchor.may_cover and _can_cover(options):
            margin = pages.left_margin(anchor.position) if anchor.is_from_page else 0
            covered.add(Cover(anchor.area, options.get(_FILL_COLOUR, _WHITE) == _WHITE), paragraph, margin)
    if not (masked := list(covered.masked())):
        return file.text
    text = list(file.text)
    for start, own in masked:
        for offset, (before, after) in enumerate(zip(pages.typeset(start).text, own, strict=True)):
            if before != after:
                text[start + offset] = after
    return "".join(text)


def _anchors(file: DocFile) -> Iterator[_Anchor]:
    for position, _, entry in stretches(file.part(Part.SHAPE_ANCHORS), SHAPE_ANCHOR_SIZE):
        shape, *edges, flags = struct.unpack_from("<I4iH", entry)
        across, down, wrapping = (flags >> 1) & 0x3, (flags >> 3) & 0x3, (flags >> 5) & 0xF
        is_wrapped = wrapping != _NO_WRAPPING
        may_cover = down == _FROM_PARAGRAPH and not is_wrapped and not flags & _BELOW_TEXT
        area = Area(*(edge / TWIPS for edge in edges))
        yield _Anchor(position, shape, area, across == _FROM_PAGE, is_wrapped, may_cover)


def _rectangles(drawings: bytes) -> dict[int, dict[int, int]]:
    """Give the options of each rectangle by its id. A byte stands before each drawing, and none before their header."""
    found: dict[int, dict[int, int]] = {}
    options: dict[int, int] = {}
    at = end_of_drawing = 8 + number(drawings, 4)
    while at + 8 < len(drawings):
        if at >= end_of_drawing:
            at += 1
            end_of_drawing = at + 8 + number(drawings, at + 4)
        head, kind, size = struct.unpack_from("<HHI", drawings, at)
        detail, version = divmod(head, 0x10)  # The detail is a shape's kind, or the count of its options.
        at += 8
        if kind == _SHAPE:
            options = {}
            if detail in _RECTANGLES:
                found[number(drawings, at)] = options
        elif kind in _OPTIONS:
            entries = range(at, at + min(size, 6 * detail), 6)
            options |= {number(drawings, entry, 2) & 0x3FFF: number(drawings, entry + 2) for entry in entries}
        if version != _CONTAINER:
            at += size
    return found


def _can_cover(options: dict[int, int]) -> bool:
    """Whether a shape is upright, opaque, seen, and placed by its offsets."""

    def flag(code: int, bit: int, default: bool) -> bool:
        flags = options.get(code, 0)
        is_stated = flags & (bit << 16)
        return bool(flags & bit) if is_stated else default

    if any(options.get(code) for code in (_ROTATION, _FILL_KIND, _ALIGNED_ACROSS, _ALIGNED_DOWN)):
        return False
    is_opaque = flag(_FILL_FLAGS, _IS_FILLED, True) and options.get(_OPACITY, _OPAQUE) >= _OPAQUE
    return is_opaque and not flag(_FLAGS, _IS_HIDDEN, False) and not flag(_FLAGS, _IS_BEHIND, False)
