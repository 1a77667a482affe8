"""A PDF's sentences made whole, across columns and pages, and past footnotes, figures and tables."""

from collections.abc import Iterator

from reader.documents.blocks import ITEM
from reader.documents.pdf.parts import CAPTION, LARGER, NUMBERED, Paragraph, Part, TextLine
from reader.documents.sentences import is_ended, leads_on

_FEWEST_LINES = 3  # of a paragraph that cannot be a heading
_MOST_PARTS, _MOST_PAGES = 60, 2  # between the halves of a sentence
_FULL = 0.85  # the share of its paragraph's width that a line fills, if its sentence goes on


def rejoined(parts: list[Part], body: float) -> Iterator[Part]:
    """What interrupts a sentence waits for the end of its paragraph. `body` is the size of most of the file's type."""
    at = 0
    while at < len(parts):
        part, waiting = parts[at], []
        at += 1
        while isinstance(part, Paragraph) and (found := _rest_of(part, parts, at, body)):
            index, rest = found
            waiting += parts[at:index]
            part.lines.extend(rest.lines)
            at = index + 1
        yield part
        yield from rejoined(waiting, body)


def _is_unfinished(paragraph: Paragraph) -> bool:
    last = paragraph.lines[-1]
    if paragraph.is_term or last.is_row or last.is_aside or is_ended(last.text) or paragraph.is_code:
        return False
    return last.is_long or leads_on(last.text)


def _rest_of(paragraph: Paragraph, parts: list[Part], start: int, body: float) -> tuple[int, Paragraph] | None:
    """The index of the later paragraph that finishes this one's last sentence, and that paragraph."""
    if not _is_unfinished(paragraph):
        return None
    last = paragraph.lines[-1]
    may_be_heading = (last.style.bold or last.style.size > LARGER * body) and len(paragraph.lines) < _FEWEST_LINES
    has_caption = has_labels = False
    for at, part in enumerate(parts[start : start + (1 if may_be_heading else _MOST_PARTS)], start):
        if part.page > last.page + _MOST_PAGES:
            break
        if not isinstance(part, Paragraph):
            continue
        if CAPTION.match(part.lines[0].text):
            has_caption = True
        elif part.page > last.page and _is_label(part, last):
            has_labels = True
        elif not _is_note(part, last):
            # Within a column, only a figure or a table with a caption floats into a sentence.
            may_skip = at == start or has_caption or part.column != last.column
            is_sure = part.lines[0].text[0].islower() or not (has_labels or may_be_heading)
            return (at, part) if may_skip and is_sure and _finishes(paragraph, part) else None
    return None


def _is_note(part: Paragraph, last: TextLine) -> bool:
    """Whether it is a footnote or belongs to a figure, to judge by its type."""
    first = part.lines[0]
    is_smaller = first.style.size < last.style.size and not last.is_sized_as(first)
    return first.is_aside or (is_smaller and not part.is_code and not first.style.bold)


def _is_label(part: Paragraph, last: TextLine) -> bool:
    """Whether it is a few words of no sentence, indented as those of a figure at the top of a page are."""
    first = part.lines[0]
    if part.is_code or part.is_term or first.style.bold or ITEM.match(first.text) or is_ended(part.lines[-1].text):
        return False
    is_indented = first.left > last.left + 2 * last.style.size or first.is_boxed or first.is_row
    return is_indented and not any(line.is_long and not line.is_row for line in part.lines)


def _finishes(paragraph: Paragraph, part: Paragraph) -> bool:
    last, first = paragraph.lines[-1], part.lines[0]
    if part.is_term or part.is_code or first.is_row or ITEM.match(first.text) or not last.is_sized_as(first):
        return False
    if first.text[0].islower():
        return last.style.bold == first.style.bold or len(paragraph.lines) > 1
    if first.style.bold != last.style.bold or (NUMBERED.match(first.text) and first.text.isupper()):
        return False
    is_open = leads_on(last.text) and not last.text.endswith(";")
    is_full = last.right > _FULL * max(paragraph.edge, first.right)
    if first.column == last.column:
        return is_open and is_full
    is_lone_in_box = (last.is_boxed or first.is_boxed) and len(paragraph.lines) == 1
    return (is_open or is_full) and not is_lone_in_box
