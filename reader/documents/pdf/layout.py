"""From a PDF's paragraphs and tables to blocks, each as deep as it is indented."""

import math
from collections.abc import Iterator

from reader.documents.blocks import Block, Kind, Line
from reader.documents.pdf.headings import find_headings
from reader.documents.pdf.outline import section_ends
from reader.documents.pdf.parts import LARGER, NUMBERED, Paragraph, Part

_INDENT = 3  # points to one level of depth
_NESTED = 2  # ems from the margin
_CHARACTER = 0.55  # ems: the width of one in code


def blocks(parts: list[Part], body: float, are_slides: bool) -> Iterator[Block]:
    """Give each part as a block. `body` is the size of most of the file's type."""
    found = find_headings(parts, body)
    nested = {at for at in found.levels if _is_nested(parts[at], parts[at + 1], body)}
    levels = {at: level for at, level in found.levels.items() if at not in nested}
    ends, term_left = section_ends(parts, levels, found.doubtful, are_slides), -math.inf
    definition_left = -math.inf
    for at, part in enumerate(parts):
        if at in ends:
            yield Block([], Kind.HEADING, ends[at])
        if not isinstance(part, Paragraph):
            yield from part.table.blocks(_depth(part.left))
            continue
        lines, left = [Line(line.text, line.page) for line in part.lines], part.left
        if at in levels:
            yield Block(lines, Kind.HEADING, levels[at])
        elif at in nested:
            yield Block(lines, Kind.TERM, _depth(left - _INDENT))
        elif part.is_term:
            # Terms that are flush to the right start in many places, but their definitions all start in one.
            following = parts[min(at + 1, len(parts) - 1)].left
            is_sibling = term_left < left < following and abs(following - definition_left) < 1
            if abs(left - term_left) >= _INDENT and not is_sibling:
                term_left = left
            definition_left = following
            yield Block(lines, Kind.TERM, term_left // _INDENT)
        elif part.is_code:
            yield Block(_indented(part, left), Kind.CODE, left // _INDENT)
        else:
            yield Block(lines, depth=_depth(left))


def _depth(left: float) -> float:
    """Text that is level with a term, give or take a point or two, is no deeper than it."""
    return (left - _INDENT + 1) // _INDENT


def _is_nested(heading: Part, after: Part, body: float) -> bool:
    """Whether a heading in the body's size is indented with its text. Then it stands over only what is as far in."""
    if not isinstance(heading, Paragraph) or heading.lines[0].style.size > LARGER * body:
        return False
    return _NESTED * body < heading.left < after.left + 1 and not NUMBERED.match(heading.text)


def _indented(code: Paragraph, left: float) -> list[Line]:
    return [Line(" " * round((x.left - left) / (_CHARACTER * x.style.size)) + x.text, x.page) for x in code.lines]
