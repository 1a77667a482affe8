"""From a PDF's lines to its headings, paragraphs, terms and code, by their sizes, fonts and indentation."""

import re
import statistics
from collections.abc import Iterator
from itertools import pairwise

from reader.documents.blocks import ENDED, ITEM, Block, Kind, Line
from reader.documents.pdf.columns import Table
from reader.documents.pdf.flow import LARGER
from reader.documents.pdf.words import Run
from reader.documents.tables import row_blocks

_APART, _SMALLER = 1.25, 0.92  # a paragraph's gap against a line's, and a footnote's size against the body's
_TITLE_WORDS = 12  # the most of a term, or of a heading that is only bold


def blocks(items: list[Run | Table], body: float) -> Iterator[Block]:
    """Footnotes that interrupt a sentence wait for the end of its paragraph."""
    lines = [item for item in items if isinstance(item, Run)]
    gaps = [b.top - a.top for a, b in pairwise(lines) if a.style.size == b.style.size == body and a.top < b.top]
    leading = statistics.quantiles(gaps, method="inclusive")[0] if len(gaps) > 1 else 1.2 * body
    paragraph, notes = list[Run](), list[Run]()
    for item, after in pairwise([*items, None, None]):
        if paragraph and isinstance(item, Run) and _interrupts(paragraph[-1], item, body):
            notes.append(item)
            continue
        if paragraph and not (isinstance(item, Run) and _goes_on(paragraph, item, body, leading)):
            yield from (_block(part, body) for part in (paragraph, notes) if part)
            paragraph, notes = [], []
        if isinstance(item, Table):
            yield from row_blocks(item.rows)
        elif item and not paragraph and item.style.size <= LARGER * body and (term := _term(item, after)):
            yield Block([Line(term, item.page)], Kind.TERM, item.left // 3)
            if rest := item.text[len(term) :].strip():
                paragraph = [item._replace(text=rest, left=item.second, second=0)]
        elif item:
            paragraph.append(item)


def _interrupts(last: Run, line: Run, body: float) -> bool:
    is_below = line.page == last.page and line.top > last.top + 1.5 * body and not line.style.fixed
    return is_below and line.style.size < _SMALLER * body and last.style.size == body and not ENDED.search(last.text)


def _term(line: Run, after: Run | Table | None) -> str:
    """The line, or its first words, if they stand to the left of a definition."""
    if ITEM.match(line.text):
        return ""
    is_deeper = isinstance(after, Run) and after.left > line.left + line.style.size and not after.style.fixed
    head, gap, rest = line.text.partition("  ")
    if not gap and isinstance(after, Run) and is_deeper and abs(after.left - line.second) < 1:
        head, gap, rest = line.text.partition(" ")
    is_pair = head.count(" ") < 4 and rest.count(" ") > 1 and not re.fullmatch(r"[\W\d]+", head)
    if gap and is_pair and not line.style.fixed:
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
    # One line that is a little further in only begins a paragraph.
    is_outdented = line.left < before.left - 2.5 * size
    is_outdented |= len(paragraph) > 1 and line.left < min(before.left, paragraph[-2].left) - size
    if ITEM.match(line.text) or (size > LARGER * body and not is_alike) or (is_outdented and not is_next):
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
    if (style.size > LARGER * body or (style.bold and words <= _TITLE_WORDS)) and not lines[-1].text.endswith("."):
        return Block(lines, Kind.HEADING, 1 / (1 + round(style.size)))
    if all(line.style.fixed for line in paragraph):
        indented = [Line(" " * round((x.left - left) / (0.55 * style.size)) + x.text, x.page) for x in paragraph]
        return Block(indented, Kind.CODE, left // 3)
    return Block(lines, depth=(left - 2) // 3)
