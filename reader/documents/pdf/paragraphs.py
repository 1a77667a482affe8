"""From a PDF's lines to its paragraphs, with each sentence whole across columns, pages, notes and figures."""

import re
import statistics
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from reader.documents.blocks import ITEM
from reader.documents.pdf.flow import Item, PlacedTable, TextLine
from reader.documents.pdf.runs import is_figure
from reader.documents.sentences import is_ended, leads_on

LARGER = 1.12  # a heading's size against the body's
NUMBERED = re.compile(r"(?:\d{1,2}|[A-Z](?=\.\d))((?:\.\d{1,2})*)\.? +(?=\w)")  # as a heading is
CAPTION = re.compile(
    r"(?i)(?:fig(?:ure|\.)|table|listing|algorithm|chart|exhibit) ?[A-Z]?[\dIVX][\d.-]*"
    r"(?:[:.]|$| +[-–—(]| +(?-i:[A-Z]))"
)

_LABELLED = re.compile(r"[A-Z][^\s:]*(?: [^\s:]+){0,2} ?: ")
_APART = 1.25  # a paragraph's gap against a line's
_ALIKE = 0.06  # the share by which two sizes may differ and be one
_PROSE_WORDS = 6  # in a line that was wrapped
_NARROWEST = 25  # characters in a line of a narrow column
_TERM_WORDS = 12
_DEEPEST = 9  # ems by which a definition may be indented
_FEWEST_LINES = 3  # of a paragraph that cannot be a heading
_MOST_SKIPPED = 60  # notes, captions and labels between the halves of a sentence


class Paragraph(NamedTuple):
    lines: list[TextLine]
    is_term: bool = False

    @property
    def page(self) -> int:
        return self.lines[0].page

    @property
    def column(self) -> int:
        return self.lines[0].column

    @property
    def left(self) -> float:
        return min(line.left for line in self.lines)

    @property
    def text(self) -> str:
        return " ".join(line.text for line in self.lines)

    @property
    def is_code(self) -> bool:
        return all(line.style.fixed for line in self.lines)


Part = Paragraph | PlacedTable


def paragraphs(items: list[Item], body: float) -> list[Part]:
    """`body` is the size of most of the file's type."""
    lines = [item for item in items if isinstance(item, TextLine) and item.style.size == body]
    steps = [b.baseline - a.baseline for a, b in pairwise(lines) if a.column == b.column and b.baseline > a.baseline]
    leading = statistics.quantiles(steps, method="inclusive")[0] / body if len(steps) > 1 else 1.2
    return list(_rejoined(list(_grouped(items, body, max(leading, 1.1))), body))


def _grouped(items: list[Item], body: float, leading: float) -> Iterator[Part]:
    lines: list[TextLine] = []
    for item, after in pairwise([*items, None]):
        term = _term(item, after) if isinstance(item, TextLine) and item.style.size <= LARGER * body else ""
        may_go_on = lines and not (term and (is_ended(lines[-1].text) or lines[0].style.bold))
        if may_go_on and isinstance(item, TextLine) and _goes_on(lines, item, body, leading):
            lines.append(item)
            continue
        if lines:
            yield from _with_synopsis(lines, item)
        lines = []
        if isinstance(item, PlacedTable):
            yield item
        elif item and term:
            yield Paragraph([item._replace(text=term)], is_term=True)
            if rest := item.text[len(term) :].strip():
                lines = [item._replace(text=rest, left=item.second, second=0, is_row=False)]
        elif item:
            lines = [item]
    if lines:
        yield Paragraph(lines)


def _with_synopsis(lines: list[TextLine], after: Item | None) -> Iterator[Paragraph]:
    """In a reference, a command's name is a term over how it is called, in code, and then over what it does."""
    name, size = lines[0], lines[0].style.size
    is_named = len(lines) > 1 and name.text.count(" ") < 3 and Paragraph(lines).is_code
    indent = after.left if isinstance(after, TextLine) and not after.style.fixed else name.left
    if is_named and name.left + 2 * size < indent <= min(line.left for line in lines[1:]):
        yield Paragraph([name], is_term=True)
        lines = lines[1:]
    yield Paragraph(lines)


def _term(line: TextLine, after: Item | None) -> str:
    """The line, or its first words, if they stand to the left of their definition."""
    if not (line.style.bold or line.style.fixed or line.second) or not isinstance(after, TextLine):
        return ""
    if ITEM.match(line.text) or NUMBERED.match(line.text) or line.is_aside:
        return ""
    size = line.style.size
    is_deeper = size < after.left - line.left < _DEEPEST * size and not after.style.fixed
    is_hanging = after.left > line.left + size and abs(after.left - line.second) < 1
    head, gap, rest = line.text.partition("  ")
    if not gap and is_hanging and is_deeper:
        head, gap, rest = line.text.partition(" ")
    if gap and not line.style.fixed:
        is_name = head.count(" ") < 4 and not is_figure(head) and not re.search(r"\w[.,;]$|[. ]\.$| =$", head)
        is_defined = rest.count(" ") > 1 and "  " not in rest and (is_hanging or rest.endswith("."))
        return head if is_name and is_defined else ""
    is_short = line.text.count(" ") < _TERM_WORDS and not re.search(r"\w(?:[.,;!?-]| ?:| =)$", line.text)
    is_twin = line.style.fixed and abs(after.left - line.left) < 1 and after.second > 0
    is_defined = is_deeper and not after.is_row and not after.style.bold and after.style.size <= LARGER * size
    is_wrapped = _is_long(line) and after.text[0].islower() and _is_wrapped([line], after) and not line.style.bold
    return line.text if is_short and not is_wrapped and (is_defined or is_twin) else ""


def _is_alike(a: TextLine, b: TextLine) -> bool:
    return abs(a.style.size - b.style.size) <= _ALIKE * a.style.size


def _is_long(line: TextLine) -> bool:
    return line.text.count(" ") + 1 >= _PROSE_WORDS or len(line.text) > 8 * _PROSE_WORDS


def _is_wrapped(lines: list[TextLine], line: TextLine) -> bool:
    """Whether the last line ends where it does because the next one's first word would not have fitted."""
    edge = max(one.right for one in (*lines[-3:], line))
    word = (line.right - line.left) * len(line.text.partition(" ")[0]) / len(line.text)
    return lines[-1].right + word + 2 * line.style.size > edge


def _goes_on(lines: list[TextLine], line: TextLine, body: float, leading: float) -> bool:
    before, size = lines[-1], lines[-1].style.size
    if before.is_aside or line.is_aside:
        return before.column == line.column and before.style.turn == line.style.turn != 0
    step = (line.baseline - before.baseline) / max(size, line.style.size)
    is_near = line.column == before.column and step < _APART * leading
    is_running_on = line.text[0].islower() and not is_ended(before.text) and not ITEM.match(line.text)
    if lines[0].style.fixed and before.style.fixed:
        is_level = abs(line.left - before.left) < 1
        is_outdented = line.left < min(one.left for one in lines[:20]) - 2 * size
        return not is_outdented if line.style.fixed else is_running_on and is_near and is_level and not line.second
    if is_figure(lines[0].text) and lines[0].style.size > LARGER * body:  # a key figure, and then its caption
        return is_running_on and line.column == before.column and step < 2
    if (
        not is_near
        or step < 0.3
        or ITEM.match(line.text)
        or (_LABELLED.match(line.text) and _LABELLED.match(before.text))
    ):
        return False
    if size > LARGER * body and not (_is_long(before) and is_running_on):
        return _is_alike(before, line) and before.style.bold == line.style.bold and not NUMBERED.match(line.text)
    return _continues_text(lines, line, is_running_on)


def _continues_text(lines: list[TextLine], line: TextLine, is_running_on: bool) -> bool:
    """Whether a line of text goes on from the one just above it."""
    before, size = lines[-1], lines[-1].style.size
    is_wrapped, is_open = _is_wrapped(lines, line), not is_ended(before.text)
    if line.is_row or (before.is_row and line.left < before.left + size):
        return False
    # A single line that is a little further in only begins its paragraph.
    if line.left < before.left - (size if len(lines) > 1 else 4 * size) and not (
        is_running_on and _is_long(line) and is_wrapped
    ):
        return False
    if line.style.fixed and (not is_open or not is_wrapped or line.left > before.left + 3 * size):
        return False
    if not _is_alike(before, line) or line.style.bold != before.style.bold:
        return is_open and is_wrapped and len(before.text) > _NARROWEST and (is_running_on or not before.style.bold)
    if is_running_on or leads_on(before.text):
        return True
    is_indented = line.left > before.left + 0.8 * size and len(lines) > 1
    return is_wrapped and (is_open or not is_indented)


def _rejoined(parts: list[Part], body: float) -> Iterator[Part]:
    """What interrupts a sentence waits for the end of its paragraph."""
    at = 0
    while at < len(parts):
        part, waiting = parts[at], []
        at += 1
        while isinstance(part, Paragraph) and (rest := _rest_of(part, parts, at, body)):
            waiting += parts[at : rest[0]]
            part.lines.extend(rest[1].lines)
            at = rest[0] + 1
        yield part
        yield from _rejoined(waiting, body) if len(waiting) > 1 else waiting


def _rest_of(paragraph: Paragraph, parts: list[Part], start: int, body: float) -> tuple[int, Paragraph] | None:
    """The later paragraph that finishes this one's last sentence, and its index."""
    last = paragraph.lines[-1]
    if paragraph.is_term or last.is_row or last.is_aside or is_ended(last.text):
        return None
    if not (_is_long(last) or leads_on(last.text)) or (last.style.fixed and paragraph.is_code):
        return None
    may_be_heading = (last.style.bold or last.style.size > LARGER * body) and len(paragraph.lines) < _FEWEST_LINES
    has_caption = has_labels = False
    for at in range(start, min(len(parts), start + (1 if may_be_heading else _MOST_SKIPPED))):
        part = parts[at]
        if isinstance(part, PlacedTable):
            continue
        first = part.lines[0]
        has_turned = first.column != last.column
        if first.page > last.page + 2:
            break
        if CAPTION.match(first.text):
            has_caption = True
        elif first.page > last.page and _is_label(part, last):
            has_labels = True
        elif not _is_aside(part, last):
            is_sure = first.text[0].islower() or not (has_labels or may_be_heading)
            may_skip = at == start or has_turned or has_caption
            return (at, part) if is_sure and may_skip and _finishes(paragraph, part, has_turned) else None
    return None


def _is_aside(part: Paragraph, last: TextLine) -> bool:
    """Whether it is a footnote or a figure's label, to judge by its type."""
    first = part.lines[0]
    is_smaller = first.style.size < last.style.size and not _is_alike(last, first)
    return first.is_aside or (is_smaller and not part.is_code and not first.style.bold)


def _is_label(part: Paragraph, last: TextLine) -> bool:
    """Whether it is a few words of no sentence, indented as those of a figure at the top of a page are."""
    first = part.lines[0]
    if part.is_code or part.is_term or first.style.bold or ITEM.match(first.text) or is_ended(part.lines[-1].text):
        return False
    is_indented = first.left > last.left + 2 * last.style.size or first.is_boxed or first.is_row
    return is_indented and not any(_is_long(line) and not line.is_row for line in part.lines)


def _finishes(paragraph: Paragraph, part: Paragraph, has_turned: bool) -> bool:
    last, first = paragraph.lines[-1], part.lines[0]
    if part.is_term or part.is_code or first.is_row or ITEM.match(first.text) or not _is_alike(last, first):
        return False
    if first.text[0].islower():
        return last.style.bold == first.style.bold or len(paragraph.lines) > 1
    if first.style.bold != last.style.bold or (NUMBERED.match(first.text) and first.text.isupper()):
        return False
    if has_turned and (last.is_boxed or first.is_boxed) and len(paragraph.lines) < 2:
        return False
    is_open = leads_on(last.text) and not last.text.endswith(";")
    is_full = last.right > 0.85 * max(line.right for line in (*paragraph.lines[-3:], first))
    return is_open and (has_turned or is_full) or (is_full and has_turned)
