"""Plain text, whether its paragraphs are hard-wrapped or each on one line. A place is a line."""

import re
from collections.abc import Iterator
from itertools import groupby

from reader.documents.furniture import furniture
from reader.documents.passages import Block, Line

LINE_END = re.compile(r"\r\r\n|\r\n?|\n")
ITEM = re.compile(r"\s*(?:[-*+•◦▪‣–\ue000-\uf8ff]|\(?(?:\d{1,2}|[a-z])[.)])(?:\s|$)")
ENDED = re.compile(r"[.!?:][\"”’)\]]*\s*$")

_RULE = re.compile(r"\s*([-=~*_])\1{2,}\s*")
_UNWRAPPED = 200  # characters of a line that no editor has wrapped


def blocks(text: str) -> Iterator[Block]:
    for filled, group in groupby(_lines(text), lambda line: bool(line.text.strip())):
        if filled:
            yield from _paragraphs(list(group))


def _paragraphs(lines: list[Line]) -> Iterator[Block]:
    paragraph: list[Line] = []
    for line in lines:
        if rule := _RULE.fullmatch(line.text):
            yield Block(paragraph, level=(1 if rule[1] == "=" else 2) * (len(paragraph) == 1))
            paragraph = []
            continue
        if paragraph and (ITEM.match(line.text) or len(paragraph[-1].text) > _UNWRAPPED):
            yield Block(paragraph)
            paragraph = []
        paragraph.append(line)
    is_title = len(lines) == len(paragraph) == 1 and lines[0].text.isupper() and not ENDED.search(lines[0].text)
    yield Block(paragraph, level=3 * (is_title and len(lines[0].text.strip()) < 60))


def _lines(text: str) -> list[Line]:
    """Text that was printed or taken from a PDF has form feeds, and furniture around them."""
    pages, number = [], 1
    for page in text.split("\f"):
        pages.append([Line(line, place) for place, line in enumerate(LINE_END.split(page), number)])
        number = pages[-1][-1].place
    if len(pages) == 1:
        return pages[0]
    filled = [[line for line in page if line.text.strip()] for page in pages]
    dropped = {filled[page][index] for page, index in furniture([[x.text for x in page] for page in filled])}
    lines: list[Line] = []
    for whole in pages:
        kept = [line for line in whole if line not in dropped]
        if places := [index for index, line in enumerate(kept) if line.text.strip()]:
            lines += [Line("", 0)] * bool(lines and ENDED.search(lines[-1].text)) + kept[places[0] : places[-1] + 1]
    return lines
