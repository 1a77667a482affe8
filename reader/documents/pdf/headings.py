"""Which of a PDF's paragraphs are headings.

A heading is repeated in each passage under it, so a paragraph is one only if it reads as one, is set as one, and has
more under it than a label's value.
"""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from reader.documents.blocks import ITEM
from reader.documents.pdf.parts import AUTHORS, CAPTION, LARGER, NUMBERED, Paragraph, Part, section_number
from reader.documents.pdf.runs import LEADER
from reader.documents.sentences import is_ended, leads_on

_MOST_LINES, _MOST_WORDS, _MOST_PLAIN_WORDS = 3, 20, 12  # the last is for a heading in the body's size
_FEWEST_WORDS_UNDER = 12  # unless they make a sentence
_SMALLEST, _SMALL_CAPITALS = 0.95, 0.7  # a heading's size against the body's
_SLIGHTLY_LARGER = 1.07  # which is enough for a heading that has a number
_COVER_WORDS, _COVERED_PAGES = 20, 3  # a cover has fewer words in sentences, and a file with one has more pages
_TOP_LEVEL = 10_000  # from which a heading's size is taken, as larger type is less deep
_DIVISION = re.compile(r"(?i)(?:chapter|part|appendix|article|section) +(?:\d+|[IVX]+|[A-Z])\b\.?")
_SUBSECTION = re.compile(r"\d{1,2}(?:\.\d{1,2})+\.?  [A-Z]\S*(?: \S+){0,6}")
_YEAR = re.compile(r"\b(?:19|20)\d\d\b")
_BYLINE = re.compile(rf"\S+@\S+|(?:\d\d? )?[A-Z][a-z]+ (?:\d\d?, )?\d{{4}}|{AUTHORS.pattern}")
_LABEL_WORDS = 4
_LABEL_STEP, _BARE_LABEL_STEP = 2, 1.35  # ems from a label's baseline to its value's, with a colon and without
_CENTRED = 50  # points from the margin
_LONE_SIGN = re.compile(r"(?<!\S)[^\w\s]+(?!\S)")
_SENTENCE = re.compile(r"[^\W\d]{2}\.$")
_MOST_CLAUSE_WORDS = 5  # in the heading of a contract's clause, which may end as a sentence does
_NO_HEADING = re.compile(r":$|: +\S*\d| = ")  # a label, a label with its value, a formula


class Headings(NamedTuple):
    """Levels by the index of a part. A lower one stands over a higher."""

    levels: dict[int, float]
    doubtful: dict[int, float]  # of paragraphs that are set as headings are, but are not taken for any


def find_headings(parts: list[Part], body: float) -> Headings:
    """Find the headings and their levels. `body` is the size of most of the file's type."""
    levels, doubtful = dict[int, float](), dict[int, float]()
    for at in reversed(range(len(parts) - 1)):
        part = parts[at]
        if not isinstance(part, Paragraph) or not _may_be_heading(parts, at, part):
            continue
        level, stands_out = _level(part, body), _stands_out(part, parts[at + 1], at + 1 in levels, body)
        is_heading = stands_out and _reads_as_heading(part)
        is_large_text = _is_large(part, body) and any(map(str.isalpha, part.text))
        if is_heading and _has_content(parts, at, level, levels, body):
            levels[at] = level
        elif is_heading or is_large_text or (stands_out and NUMBERED.match(part.text)):
            doubtful[at] = level
    levels = dict(sorted(levels.items()))
    for at in list(_subtitles(parts, levels)):
        del levels[at]
    _follow_numbering(parts, levels, doubtful)
    levels = dict(sorted(levels.items()))
    for at, following in pairwise(list(levels)):
        # "Chapter 3" is set over the chapter's name in smaller type, but it ends the chapter before.
        if following == at + 1 and _DIVISION.fullmatch(_text(parts[at])):
            levels[at] = min(levels[at], levels[following] - 0.5)
    return Headings(levels, doubtful)


def _follow_numbering(parts: list[Part], levels: dict[int, float], doubtful: dict[int, float]) -> None:
    """Add the paragraphs that bear the next number after a heading above them. One that is no name ends the section."""
    found = [at for at in levels if section_number(parts[at])]
    above: dict[tuple[int, ...], tuple[Paragraph, float]] = {}  # the open sections, by the number that would follow
    for at, part in enumerate(parts[:-1]):
        if not isinstance(part, Paragraph) or not (number := tuple(section_number(part))):
            continue
        if at in levels:
            level = levels[at]
        elif number in above and _is_sibling(part, above[number][0]):
            following = found[(rank := bisect_right(found, at)) : rank + 1]
            if any(tuple(section_number(parts[one])) == number for one in following):
                continue  # It only mentions the heading that is still to come.
            level = above[number][1]
            is_name = _may_be_heading(parts, at, part) and _reads_as_heading(part) and _is_set_as_name(part)
            (levels if is_name else doubtful)[at] = level
        else:
            continue
        above = {key: section for key, section in above.items() if len(key) < len(number)}
        above[(*number[:-1], number[-1] + 1)] = part, level


def _is_sibling(part: Paragraph, heading: Paragraph) -> bool:
    """Whether it starts as a heading does. A list's item may have the next whole number, but has other type."""
    first, other = part.lines[0], heading.lines[0]
    number, name = first.text.split(maxsplit=1)[0], part.text.split(maxsplit=1)[1]
    if number[0].isalpha() != other.text[0].isalpha() or LEADER.search(part.text) or first.is_row or first.is_aside:
        return False
    if "." in number.rstrip("."):
        return first.style.bold or (name[0].isupper() and not part.is_code)
    is_alike = first.is_sized_as(other) and first.style.bold == other.style.bold
    return is_alike and first.style.bold and number.endswith(".") == other.text.split()[0].endswith(".")


def _is_set_as_name(part: Paragraph) -> bool:
    is_short = len(part.lines) == 1 and len(part.text.split()) <= _MOST_PLAIN_WORDS and part.text[-1] not in ",;"
    return is_short or all(line.style.bold for line in part.lines)


def _text(part: Part) -> str:
    return part.text if isinstance(part, Paragraph) else ""


def _is_large(part: Paragraph, body: float) -> bool:
    return part.lines[-1].style.size > LARGER * body


def _level(part: Paragraph, body: float) -> float:
    """Larger type stands over smaller, and in one size "2" stands over "2.1"."""
    number = NUMBERED.match(part.text)
    size = max(part.lines[0].style.size, body)
    return _TOP_LEVEL - 10 * round(2 * size) + (number[1].count(".") if number else 0)


def _may_be_heading(parts: list[Part], at: int, part: Paragraph) -> bool:
    first, last = part.lines[0], part.lines[-1]
    if len(part.lines) > _MOST_LINES or first.is_aside or first.style.size > LARGER * last.style.size:
        return False
    if NUMBERED.match(part.text) and _ends_entry(_text(parts[at + 1])):
        return False
    return not _is_value(parts, at, part)


def _ends_entry(text: str) -> bool:
    """Whether it is the last line of an entry that has wrapped in a table of contents."""
    return text[:1].islower() and LEADER.search(text) is not None


def _stands_out(part: Paragraph, after: Part, is_over_heading: bool, body: float) -> bool:
    """Whether its type sets it apart, both from the file's and from that of the text under it."""
    style, is_numbered = part.lines[0].style, bool(NUMBERED.match(part.text) or _DIVISION.match(part.text))
    below = after.lines[0].style.size if isinstance(after, Paragraph) else body
    is_over_bold = isinstance(after, Paragraph) and not after.is_term and all(x.style.bold for x in after.lines[:2])
    is_bolder = all(line.style.bold for line in part.lines) and (is_numbered or is_over_heading or not is_over_bold)
    if _is_large(part, body):
        return is_numbered or is_bolder or style.size > below * (1 if style.bold else LARGER)
    if is_numbered and style.size > max(below, body) * _SLIGHTLY_LARGER:
        return True
    if part.is_term or part.is_code or len(part.text.split()) > _MOST_PLAIN_WORDS:
        return False
    if is_bolder:
        return style.size >= _SMALLEST * body and not part.text[0].islower()
    return is_numbered and _stands_out_by_number(part, after, body)


def _stands_out_by_number(part: Paragraph, after: Part, body: float) -> bool:
    """Whether a numbered line in plain type is a short subsection's name, or is in capitals over prose."""
    size = part.lines[0].style.size
    if len(part.lines) == 1 and _SUBSECTION.fullmatch(part.text):
        return size >= _SMALLEST * body and not NUMBERED.match(_text(after))
    is_over_prose = isinstance(after, Paragraph) and len(after.lines) > 1 and not after.text.isupper()
    return part.text.isupper() and size >= _SMALL_CAPITALS * body and is_over_prose


def _is_value(parts: list[Part], at: int, value: Paragraph) -> bool:
    """Whether a label of a few words stands just over it. Then it is that label's value, however large."""
    label = parts[at - 1]
    if not at or not isinstance(label, Paragraph) or label.column != value.column:
        return False
    last, first = label.lines[-1], value.lines[0]
    step, is_smaller = (first.baseline - last.baseline) / first.style.size, last.style.size * LARGER < first.style.size
    if last.text.count(" ") >= _LABEL_WORDS or step >= _LABEL_STEP:
        return False
    if last.text.endswith(":"):
        return is_smaller or not last.style.bold
    is_name = len(label.lines) == 1 and last.text[0].isupper() and last.text[-1].isalpha()
    is_flush = abs(last.left - first.left) < 1 and step < _BARE_LABEL_STEP
    return is_name and is_smaller and is_flush and not _DIVISION.match(last.text) and not NUMBERED.match(first.text)


def _reads_as_heading(part: Paragraph) -> bool:
    text = part.text
    name = text[number.end() :].strip() if (number := NUMBERED.match(text) or _DIVISION.match(text)) else text
    if len(name.split()) > _MOST_WORDS or "  " in name or LEADER.search(name) or CAPTION.match(text):
        return False
    if (ITEM.match(text) and not text[0].isalnum()) or len(_LONE_SIGN.findall(text)) > 2:
        return False
    if leads_on(text) or _NO_HEADING.search(text):
        return False
    if _SENTENCE.search(text) and not (number and name.count(" ") < _MOST_CLAUSE_WORDS and part.lines[0].style.bold):
        return False
    letters = sum(map(str.isalpha, text))
    return letters > 1 and 3 * letters > len(name.replace(" ", ""))


def _has_content(parts: list[Part], start: int, level: float, later: dict[int, float], body: float) -> bool:
    """Whether a sentence, a table, a list or a lower heading comes under it."""
    words, heading = 0, parts[start]
    if (number := NUMBERED.match(_text(heading))) and number[1]:
        return True  # A number such as 2.1 is evidence enough.
    is_boxed = isinstance(heading, Paragraph) and heading.lines[0].is_boxed
    for at in range(start + 1, len(parts)):
        part = parts[at]
        if is_boxed and part.column != heading.column:
            break
        if at in later:
            return later[at] > level or _DIVISION.fullmatch(_text(parts[start])) is not None
        if not isinstance(part, Paragraph):
            return True
        if part.lines[0].style.size < _SMALL_CAPITALS * body:
            return False  # Such small type is a diagram's.
        words += len(part.text.split())
        if words >= _FEWEST_WORDS_UNDER or part.is_code or (" " in part.text and is_ended(part.text.rstrip(":"))):
            return True
    return False


def _subtitles(parts: list[Part], levels: dict[int, float]) -> Iterator[int]:
    """What only accompanies the title, as an author or a date does, on a cover or above the first sentence."""
    first_page = [at for at, part in enumerate(parts) if part.page == parts[0].page]
    sentences = [at for at in first_page if _text(parts[at]).endswith(".")]
    opening = [at for at in first_page if at in levels]
    if not opening:
        return
    words = sum(len(_text(parts[at]).split()) for at in sentences)
    is_cover = words < _COVER_WORDS and parts[-1].page > _COVERED_PAGES
    title, uses = min(opening, key=levels.__getitem__), Counter(levels.values())
    for at in opening:
        text, is_centred = _text(parts[at]), parts[at].left > _CENTRED
        heads_text = at + 1 in sentences or not isinstance(parts[at + 1], Paragraph)
        is_odd = uses[levels[at]] == 1 and (is_centred or not heads_text)
        is_date = is_centred and _YEAR.search(text)
        is_byline = uses[levels[at]] == 1 and _BYLINE.fullmatch(text)
        is_under_title = title < at < min(sentences, default=len(parts))
        accompanies = is_cover or is_byline or (is_under_title and (is_odd or is_date))
        if at != title and accompanies and not NUMBERED.match(text):
            yield at
