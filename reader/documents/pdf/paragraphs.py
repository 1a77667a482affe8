"""From a PDF's lines to its paragraphs, by their gaps, type and indentation."""

import re
import statistics
from collections.abc import Iterator
from itertools import pairwise

from reader.documents.blocks import ITEM
from reader.documents.pdf.parts import LARGER, NUMBERED, Item, Paragraph, Part, TextLine
from reader.documents.pdf.runs import is_figure
from reader.documents.pdf.terms import term_of, with_synopsis
from reader.documents.sentences import is_ended, leads_on

_APART = 1.25  # a paragraph's gap against a line's
_USUAL_LEADING, _TIGHTEST_LEADING = 1.2, 1.1  # ems from one baseline to the next
_CAPTION_STEP = 2  # ems from a key figure's baseline to its caption's
_FIRST_LINE_INDENT = 4  # ems: the most by which a paragraph's first line is further in than the rest
_NARROWEST = 25  # characters in a line of a narrow column
_FIRST_LINES = 20  # of code, which show how far it is indented
_LABELLED = re.compile(r"[A-Z][^\s:]*(?: [^\s:]+){0,2} ?: ")


def paragraphs(items: list[Item], body: float) -> Iterator[Part]:
    """Group the lines into paragraphs and terms. `body` is the size of most of the file's type."""
    lines, leading = list[TextLine](), _leading(items, body)
    for item, after in pairwise([*items, None]):
        term = term_of(item, after) if isinstance(item, TextLine) and item.style.size <= LARGER * body else ""
        may_go_on = lines and not (term and (is_ended(lines[-1].text) or lines[0].style.bold))
        if may_go_on and isinstance(item, TextLine) and _goes_on(Paragraph(lines), item, body, leading):
            lines.append(item)
            continue
        if lines:
            yield from with_synopsis(Paragraph(lines), item)
        lines = []
        if isinstance(item, TextLine) and term:
            yield Paragraph([item._replace(text=term)], is_term=True)
            if rest := item.text[len(term) :].strip():
                lines = [item._replace(text=rest, left=item.second, second=0, is_row=False)]
        elif isinstance(item, TextLine):
            lines = [item]
        elif item:
            yield item
    if lines:
        yield Paragraph(lines)


def _leading(items: list[Item], body: float) -> float:
    """The usual step from one line of a paragraph to the next, in ems."""
    lines = [item for item in items if isinstance(item, TextLine) and item.style.size == body]
    steps = [b.baseline - a.baseline for a, b in pairwise(lines) if a.column == b.column and b.baseline > a.baseline]
    if len(steps) < 2:
        return _USUAL_LEADING
    return max(_TIGHTEST_LEADING, statistics.quantiles(steps, method="inclusive")[0] / body)


def _runs_on(before: TextLine, line: TextLine) -> bool:
    """Whether a line starts in the middle of the sentence of the one before."""
    return line.text[0].islower() and not is_ended(before.text) and not ITEM.match(line.text)


def _goes_on(paragraph: Paragraph, line: TextLine, body: float, leading: float) -> bool:
    first, before = paragraph.lines[0], paragraph.lines[-1]
    if before.is_aside or line.is_aside:
        return before.column == line.column and before.style.turn == line.style.turn != 0
    step = (line.baseline - before.baseline) / max(before.style.size, line.style.size)
    is_near = line.column == before.column and 0 < step < _APART * leading
    if first.style.fixed and before.style.fixed:
        return _continues_code(paragraph, line, is_near)
    if is_figure(first.text) and first.style.size > LARGER * body:
        is_caption = first.is_boxed or _runs_on(before, line)
        return is_caption and line.column == before.column and step < _CAPTION_STEP
    if not is_near or ITEM.match(line.text):
        return False
    if _LABELLED.match(line.text) and _LABELLED.match(before.text):
        return False
    if before.style.size > LARGER * body and not (before.is_long and _runs_on(before, line)):
        return before.is_sized_as(line) and before.style.bold == line.style.bold and not NUMBERED.match(line.text)
    return _continues_text(paragraph, line)


def _continues_code(code: Paragraph, line: TextLine, is_near: bool) -> bool:
    before = code.lines[-1]
    if line.style.fixed:
        return line.left >= Paragraph(code.lines[:_FIRST_LINES]).left - 2 * before.style.size
    # What looked like code may be prose that starts with a long name.
    return is_near and _runs_on(before, line) and abs(line.left - before.left) < 1 and not line.second


def _continues_text(paragraph: Paragraph, line: TextLine) -> bool:
    before, is_second_line = paragraph.lines[-1], len(paragraph.lines) == 1
    indent = (line.left - before.left) / before.style.size
    is_wrapped, is_open, runs_on = (
        before.wraps_to(line, paragraph.edge),
        not is_ended(before.text),
        _runs_on(before, line),
    )
    if line.is_row or (before.is_row and indent < 1):
        return False
    is_outdented = indent < -(_FIRST_LINE_INDENT if is_second_line else 1)
    if is_outdented and not (runs_on and is_wrapped and line.is_long):
        return False
    if line.style.fixed and not (is_open and is_wrapped and indent < _FIRST_LINE_INDENT - 1):
        return False
    if not before.is_sized_as(line) or line.style.bold != before.style.bold:
        return is_open and is_wrapped and len(before.text) > _NARROWEST and (runs_on or not before.style.bold)
    if runs_on or leads_on(before.text):
        return True
    starts_paragraph = indent > 0.8 and not is_second_line and not is_open
    return is_wrapped and not starts_paragraph
