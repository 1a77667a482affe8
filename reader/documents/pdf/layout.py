"""From a PDF's paragraphs and tables to blocks, each as deep as it is indented."""

import math
from collections.abc import Iterator

from reader.documents.blocks import Block, Kind, Line
from reader.documents.pdf.headings import doubtful_level, heading_levels
from reader.documents.pdf.paragraphs import Paragraph, Part

_INDENT = 3  # points to one level of depth
_CHARACTER = 0.55  # ems: the width of one in code


def blocks(parts: list[Part], body: float) -> Iterator[Block]:
    """`body` is the size of most of the file's type."""
    headings = heading_levels(parts, body)
    levels, term_left = set(headings.values()), -math.inf
    box: tuple[int, float] | None = None  # the column and level of a heading that stands over only its own box
    for at, part in enumerate(parts):
        if box and part.column != box[0]:
            yield Block([], Kind.HEADING, box[1])
            box = None
        if not isinstance(part, Paragraph):
            yield from part.table.blocks()
            continue
        lines, left = [Line(line.text, line.page) for line in part.lines], min(line.left for line in part.lines)
        if at in headings:
            yield Block(lines, Kind.HEADING, headings[at])
            if part.lines[0].is_boxed and not (box and box[1] < headings[at]):
                box = part.column, headings[at]
            continue
        if (level := doubtful_level(parts, at, body)) and level in levels:
            yield Block([], Kind.HEADING, level)  # It may be a heading after all, so it ends the last.
        if part.is_term:
            term_left = term_left if abs(left - term_left) < _INDENT else left
            yield Block(lines, Kind.TERM, term_left // _INDENT)
        elif part.is_code:
            yield Block(_indented(part, left), Kind.CODE, left // _INDENT)
        else:
            yield Block(lines, depth=(left - _INDENT + 1) // _INDENT)


def _indented(code: Paragraph, left: float) -> list[Line]:
    return [Line(" " * round((x.left - left) / (_CHARACTER * x.style.size)) + x.text, x.page) for x in code.lines]
