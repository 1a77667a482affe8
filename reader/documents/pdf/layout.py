"""From a PDF's paragraphs to blocks: which of them are headings, terms and code.

A heading is repeated in each passage under it, so a paragraph is one only on strong evidence.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from reader.documents.blocks import ITEM, Block, Kind, Line
from reader.documents.pdf.flow import PlacedTable
from reader.documents.pdf.paragraphs import CAPTION, LARGER, NUMBERED, Paragraph, Part
from reader.documents.pdf.runs import LEADER
from reader.documents.sentences import leads_on

_HEADING_LINES, _HEADING_WORDS, _PLAIN_HEADING_WORDS = 3, 20, 12  # the last is for one in the body's size
_SMALL_CAPITALS = 0.7  # their size against the body's
_COVER_WORDS, _COVERED_PAGES = 20, 3  # a cover has fewer words in sentences, and a file with one has more pages
_INDENT = 3  # points to one level of depth
_CHARACTER = 0.55  # ems: the width of one in code
_TOP_LEVEL = 10_000  # from which a heading's size is taken, as larger type is less deep
_DIVISION = re.compile(r"(?i)(?:chapter|part|appendix|article|section) +(?:\d+|[IVX]+|[A-Z])\.?")


def blocks(parts: list[Part], body: float) -> Iterator[Block]:
    """`body` is the size of most of the file's type."""
    headings = _headings(parts, body)
    levels, term_left = set(headings.values()), -math.inf
    for at, part in enumerate(parts):
        if isinstance(part, PlacedTable):
            yield from part.table.blocks(0)
            continue
        lines, left = [Line(line.text, line.page) for line in part.lines], min(line.left for line in part.lines)
        if at in headings:
            yield Block(lines, Kind.HEADING, headings[at])
            continue
        if _is_large(part, body) and len(lines) <= _HEADING_LINES and _level(part, body) in levels:
            yield Block([], Kind.HEADING, _level(part, body))  # It may be a heading after all, so it ends the last.
        if part.is_term:
            term_left = term_left if abs(left - term_left) < _INDENT else left
            yield Block(lines, Kind.TERM, term_left // _INDENT)
        elif part.is_code:
            spaces = (round((line.left - left) / (_CHARACTER * line.style.size)) for line in part.lines)
            indented = [Line(" " * count + text, page) for count, (text, page) in zip(spaces, lines, strict=True)]
            yield Block(indented, Kind.CODE, left // _INDENT)
        else:
            yield Block(lines, depth=(left - 2) // _INDENT)


def _headings(parts: list[Part], body: float) -> dict[int, float]:
    """The level of each part that is a heading, by its index."""
    levels = {}
    for at, (before, part, after) in enumerate(zip([None, *parts], parts, [*parts[1:], None], strict=False)):
        if isinstance(part, Paragraph) and _reads_as_heading(part) and _is_set_as_heading(before, part, after, body):
            levels[at] = _level(part, body)
    for at in list(_subtitles(parts, levels)):
        del levels[at]
    for at, following in pairwise(list(levels)):
        # "Chapter 3" is set over the chapter's name in smaller type, but ends the chapter before.
        part = parts[at]
        if following == at + 1 and isinstance(part, Paragraph) and _DIVISION.fullmatch(_text(part)):
            levels[at] = min(levels[at], levels[following] - 0.5)
    return levels


def _subtitles(parts: list[Part], levels: dict[int, float]) -> Iterator[int]:
    """A subtitle, an author or a date: it is on a cover, or follows the title in type that no heading shares."""
    pages = [part.lines[0].page if isinstance(part, Paragraph) else None for part in parts]
    opening = [at for at in levels if pages[at] == pages[0]]
    first_page = [part for part, page in zip(parts, pages, strict=True) if page in (pages[0], None)]
    words = sum(
        len(_text(part).split())
        for part in first_page
        if isinstance(part, Paragraph) and part.lines[-1].text.endswith(".")
    )
    is_cover = words < _COVER_WORDS and max(filter(None, pages), default=0) > _COVERED_PAGES
    title, uses = min(opening, key=levels.__getitem__, default=None), Counter(levels.values())
    for at in opening:
        is_alone = at - 1 in levels and uses[levels[at]] == 1
        if at != title and not _is_numbered(parts[at]) and (is_cover or is_alone):
            yield at


def _is_large(part: Paragraph, body: float) -> bool:
    return part.lines[-1].style.size > LARGER * body and not part.lines[0].style.turn


def _text(part: Paragraph) -> str:
    return " ".join(line.text for line in part.lines)


def _is_numbered(part: Part) -> bool:
    return isinstance(part, Paragraph) and NUMBERED.match(part.lines[0].text) is not None


def _reads_as_heading(part: Paragraph) -> bool:
    first, last = part.lines[0].style, part.lines[-1].style
    if len(part.lines) > _HEADING_LINES or first.turn or first.size > LARGER * last.size:
        return False
    text = _text(part)
    name = text[number.end() :] if (number := NUMBERED.match(text) or _DIVISION.match(text)) else text
    if len(name.split()) > _HEADING_WORDS or "  " in name.strip() or LEADER.search(name) or CAPTION.match(text):
        return False
    if ITEM.match(text) and not text[0].isalnum():
        return False
    if (
        len(re.findall(r"(?<!\S)[^\w\s]+(?!\S)", text)) > 2
        or leads_on(text)
        or re.search(r"[^\W\d]{2}\.$|: +\S*\d", text)
    ):
        return False
    letters = sum(map(str.isalpha, text))
    return letters > 1 and 3 * letters > len(name.replace(" ", ""))


def _is_set_as_heading(before: Part | None, part: Paragraph, after: Part | None, body: float) -> bool:
    style, text = part.lines[0].style, _text(part)
    if after is None or (isinstance(before, Paragraph) and _is_label_of(before, part)):
        return False
    below = after.lines[0].style if isinstance(after, Paragraph) else None
    if _is_large(part, body):
        is_like_its_text = below and below.size >= style.size and below.bold >= style.bold and not _is_numbered(part)
        return not is_like_its_text or (isinstance(after, Paragraph) and _reads_as_heading(after))
    if part.is_term or part.is_code or len(text.split()) > _PLAIN_HEADING_WORDS:
        return False
    if all(line.style.bold for line in part.lines):
        return style.size >= 0.95 * body and not text[0].islower()
    is_over_prose = isinstance(after, Paragraph) and len(after.lines) > 1 and not _text(after).isupper()
    return text.isupper() and _is_numbered(part) and style.size >= _SMALL_CAPITALS * body and is_over_prose


def _is_label_of(label: Paragraph, value: Paragraph) -> bool:
    """Whether a few words with a colon stand just over a value, however large that is."""
    last, first = label.lines[-1], value.lines[0]
    is_near = last.column == first.column and first.baseline - last.baseline < 2 * first.style.size
    return is_near and last.text.endswith(":") and last.text.count(" ") < 4


def _level(part: Paragraph, body: float) -> float:
    """Larger type stands over smaller, and in one size "2" stands over "2.1"."""
    number = NUMBERED.match(part.lines[0].text)
    size = max(part.lines[0].style.size, body)
    return _TOP_LEVEL - 10 * round(2 * size) + (number[1].count(".") if number else 0)
