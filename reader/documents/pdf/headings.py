"""Which of a PDF's paragraphs are headings.

A heading is repeated in each passage under it, so a paragraph is one only if it reads as one, is set as one, and has
more under it than a label's value.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from reader.documents.blocks import ITEM
from reader.documents.pdf.paragraphs import CAPTION, LARGER, NUMBERED, Paragraph, Part
from reader.documents.pdf.runs import LEADER
from reader.documents.sentences import is_ended, leads_on

_MOST_LINES, _MOST_WORDS, _MOST_PLAIN_WORDS = 3, 20, 12  # the last is for a heading in the body's size
_FEWEST_WORDS_UNDER = 12  # unless they make a sentence
_SMALL_CAPITALS = 0.7  # their size against the body's
_COVER_WORDS, _COVERED_PAGES = 20, 3  # a cover has fewer words in sentences, and a file with one has more pages
_TOP_LEVEL = 10_000  # from which a heading's size is taken, as larger type is less deep
_DIVISION = re.compile(r"(?i)(?:chapter|part|appendix|article|section) +(?:\d+|[IVX]+|[A-Z])\b\.?")
_LONE_SIGN = re.compile(r"(?<!\S)[^\w\s]+(?!\S)")
_NO_HEADING = re.compile(r"[^\W\d]{2}\.$|:$|: +\S*\d| = ")  # a sentence, a label, a label with its value, a formula


def heading_levels(parts: list[Part], body: float) -> dict[int, float]:
    """The level of each part that is a heading, by its index. `body` is the size of most of the file's type."""
    levels: dict[int, float] = {}
    for at in reversed(range(len(parts) - 1)):
        part = parts[at]
        if isinstance(part, Paragraph) and _is_set_as_heading(parts, at, part, body) and _reads_as_heading(part):
            level = _level(part, body)
            if _has_content(parts, at, level, levels):
                levels[at] = level
    levels = dict(sorted(levels.items()))
    for at in list(_subtitles(parts, levels)):
        del levels[at]
    for at, following in pairwise(list(levels)):
        # "Chapter 3" is set over the chapter's name in smaller type, but it ends the chapter before.
        if following == at + 1 and _DIVISION.fullmatch(_text(parts[at])):
            levels[at] = min(levels[at], levels[following] - 0.5)
    return levels


def doubtful_level(parts: list[Part], at: int, body: float) -> float | None:
    """The level of a paragraph that is large enough for a heading, though it is not taken for one."""
    part = parts[at]
    if not isinstance(part, Paragraph) or len(part.lines) > _MOST_LINES or not _is_large(part, body):
        return None
    return None if _is_value(parts, at, part) or not any(map(str.isalpha, part.text)) else _level(part, body)


def _text(part: Part) -> str:
    return part.text if isinstance(part, Paragraph) else ""


def _is_large(part: Paragraph, body: float) -> bool:
    return part.lines[-1].style.size > LARGER * body and not part.lines[0].style.turn


def _level(part: Paragraph, body: float) -> float:
    """Larger type stands over smaller, and in one size "2" stands over "2.1"."""
    number = NUMBERED.match(part.text)
    size = max(part.lines[0].style.size, body)
    return _TOP_LEVEL - 10 * round(2 * size) + (number[1].count(".") if number else 0)


def _is_set_as_heading(parts: list[Part], at: int, part: Paragraph, body: float) -> bool:
    style, after = part.lines[0].style, parts[at + 1]
    if len(part.lines) > _MOST_LINES or style.turn or style.size > LARGER * part.lines[-1].style.size:
        return False
    if _is_value(parts, at, part):
        return False
    if _is_large(part, body):
        if not isinstance(after, Paragraph) or NUMBERED.match(part.text) or _DIVISION.match(part.text):
            return True
        below = after.lines[0].style
        return below.size * LARGER < style.size or (below.size < style.size or not below.bold) and style.bold
    if part.is_term or part.is_code or len(part.text.split()) > _MOST_PLAIN_WORDS:
        return False
    if all(line.style.bold for line in part.lines):
        return style.size >= 0.95 * body and not part.text[0].islower()
    is_over_prose = isinstance(after, Paragraph) and len(after.lines) > 1 and not after.text.isupper()
    is_in_capitals = part.text.isupper() and style.size >= _SMALL_CAPITALS * body
    return is_in_capitals and is_over_prose and NUMBERED.match(part.text) is not None


def _is_value(parts: list[Part], at: int, value: Paragraph) -> bool:
    """Whether a few words with a colon stand just over it. Then it is their value, however large."""
    label = parts[at - 1]
    if not at or not isinstance(label, Paragraph):
        return False
    last, first = label.lines[-1], value.lines[0]
    is_near = last.column == first.column and first.baseline - last.baseline < 2 * first.style.size
    return is_near and last.text.endswith(":") and last.text.count(" ") < 4


def _reads_as_heading(part: Paragraph) -> bool:
    text = part.text
    name = text[number.end() :].strip() if (number := NUMBERED.match(text) or _DIVISION.match(text)) else text
    if len(name.split()) > _MOST_WORDS or "  " in name or LEADER.search(name) or CAPTION.match(text):
        return False
    if (ITEM.match(text) and not text[0].isalnum()) or len(_LONE_SIGN.findall(text)) > 2:
        return False
    letters = sum(map(str.isalpha, text))
    return letters > 1 and 3 * letters > len(name.replace(" ", "")) and not (leads_on(text) or _NO_HEADING.search(text))


def _has_content(parts: list[Part], start: int, level: float, later: dict[int, float]) -> bool:
    """Whether a sentence, a table, a list or a lower heading comes under it."""
    words, heading = 0, parts[start]
    is_boxed = isinstance(heading, Paragraph) and heading.lines[0].is_boxed
    for at in range(start + 1, len(parts)):
        part = parts[at]
        if is_boxed and part.column != heading.column:
            break
        if at in later:
            return later[at] > level or _DIVISION.fullmatch(_text(parts[start])) is not None
        if not isinstance(part, Paragraph):
            return True
        words += len(part.text.split())
        if words >= _FEWEST_WORDS_UNDER or part.is_code or (" " in part.text and is_ended(part.text.rstrip(":"))):
            return True
    return False


def _subtitles(parts: list[Part], levels: dict[int, float]) -> Iterator[int]:
    """A subtitle, an author or a date: it is on a cover, or follows the title in type that no heading shares."""
    pages = {at: part.lines[0].page for at, part in enumerate(parts) if isinstance(part, Paragraph)}
    first = min(pages.values(), default=0)
    texts = [_text(parts[at]) for at, page in pages.items() if page == first]
    words = sum(len(text.split()) for text in texts if text.endswith("."))
    is_cover = words < _COVER_WORDS and max(pages.values(), default=0) > _COVERED_PAGES
    opening = [at for at in levels if pages[at] == first]
    title, uses = min(opening, key=levels.__getitem__, default=None), Counter(levels.values())
    for at in opening:
        is_alone = at - 1 in levels and uses[levels[at]] == 1
        if at != title and not NUMBERED.match(_text(parts[at])) and (is_cover or is_alone):
            yield at
