"""A renderer's view as lines of text, with the running heads of a PDF set apart."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.fidelity import poppler

TOUCHING = "\u2063"  # stands between two of pdftotext's words that no space parts, as where the font changes

_MARGIN = 0.15  # the share of a page, at its top and at its foot, in which a running head can be
_NUMBERS_MARGIN = 0.3  # the same for a page number, which TeX puts high on tall paper
# These are shares of a word's height.
_SPACE, _GUTTER = 0.12, 1  # the narrowest gap between two words, and between two cells or columns
_KERN = 0.2  # a narrower gap is no space either, if the line's spaces are twice as wide
_OVERHANG = 0.3  # by which a letter may reach over the next
# TeX's bitmap fonts name no characters, so pdftotext gives the codes of their ligatures.
_LIGATURES = dict(
    zip(
        b"\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f", ["ff", "fi", "ffi", "ffl", "ff", "fi", "fl", "ffi", "ffl"], strict=True
    )
)
_RIGHT_TO_LEFT = re.compile("(?:(?!\\d)[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc])+")  # It gives these from the left.
# A bullet in Courier, and LibreOffice's own words for a reference or a formula that it cannot work out.
_NO_WORDS = re.compile(r"^o(?= |$)|Error: Reference source not found|\*\* Expression is faulty \*\*|Err:\d{3}")
_PAGE_NUMBER = re.compile(r"\W*(?:page )?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d{1,4})?\W*", re.I)


class SeenLine(NamedTuple):
    text: str
    block: int  # the lines of a paragraph share it
    page: int = 0
    top: float = 0.5  # as a share of the page's height
    is_full: bool = False  # its last word takes the whole width of its cell, and so may go on in the next line
    is_last: bool = False  # the next line is not where its text would have wrapped to


class _Word(NamedTuple):
    text: str
    page: int
    block: tuple[str, ...]
    line: str  # in its block
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return max(self.bottom - self.top, 0.01)


def seen_lines(view: Path) -> list[SeenLine]:
    content = view.read_bytes()
    if content.startswith(b"level\tpage_num"):
        return list(_printed_lines(content.decode(errors="replace")))
    try:
        text = content.decode()
    except UnicodeDecodeError:
        text = content.decode("cp1252", "replace")
    paragraphs = re.split(r"\n\s*\n", _NO_WORDS.sub("", text))
    return [SeenLine(line, block) for block, paragraph in enumerate(paragraphs) for line in paragraph.splitlines()]


def _printed_lines(table: str) -> Iterator[SeenLine]:
    rows = [line.split("\t", poppler.COLUMNS - 1) for line in table.split("\n")[1:]]
    heights = {int(row[1]): float(row[9]) for row in rows if row[0] == poppler.PAGE}
    lines: list[list[_Word]] = []
    for word in (_word(row) for row in rows if row[0] == poppler.WORD):
        if lines and _is_next_in_line(lines[-1][-1], word):
            lines[-1].append(word)
        else:
            lines.append([word])
    blocks: dict[tuple[str, ...], int] = {}
    for at, (line, below) in enumerate(pairwise([*lines, []])):
        first, gaps = line[0], _gaps(line)
        text = _NO_WORDS.sub("", "".join(gap + word.text for gap, word in zip(["", *gaps], line, strict=True)))
        seen = SeenLine(text, blocks.setdefault(first.block, len(blocks)), first.page, first.top / heights[first.page])
        if below:
            edge = max(near[-1].right for near in lines[max(0, at - 2) : at + 3] if near[0].block == first.block)
            seen = seen._replace(is_full=_is_full(line, below[0]), is_last=_is_last(line, below, edge))
        yield seen


def _word(row: poppler.Row) -> _Word:
    text = row[11].translate(_LIGATURES) if re.search("[a-z]", row[11]) else row[11]
    text = _RIGHT_TO_LEFT.sub(lambda letters: letters[0][::-1], text)
    text = re.sub("(?<=[âêô])´", "\u0301", text)  # It puts only one accent on a letter.
    left, top, width, height = map(float, row[6:10])
    return _Word(text, int(row[1]), tuple(row[1:4]), row[4], left, top, left + width, top + height)


def _is_next_in_line(before: _Word, word: _Word) -> bool:
    """pdftotext starts a new line for a superscript or a large initial too, so positions decide as well."""
    if (before.block, before.line) == (word.block, word.line):
        return True
    shared = min(before.bottom, word.bottom) - max(before.top, word.top)
    is_level = before.page == word.page and shared > min(before.height, word.height) / 3
    return is_level and abs(word.left - before.right) < _GUTTER * max(before.height, word.height)


def _gaps(line: list[_Word]) -> list[str]:
    """What stands between each word and the next. pdftotext takes a kern after a slanted letter for a space too."""
    widths = [(word.left - before.right) / before.height for before, word in pairwise(line)]
    usual = median([width for width in widths if width >= _SPACE] or [0])
    narrowest = max(_SPACE, min(_KERN, usual / 2))
    return [TOUCHING if -_OVERHANG < width < narrowest else " " for width in widths]


def _is_last(line: list[_Word], below: list[_Word], edge: float) -> bool:
    """Whether the next line is the first cell of a row, or starts with a word that would have fitted before `edge`."""
    last, first = line[-1], below[0]
    if first.page == last.page and first.top > last.top and below[-1].right < line[0].left:
        return True
    width = below[[*_gaps(below), " "].index(" ")].right - first.left
    return last.right + width + 2 * last.height < edge


def _is_full(line: list[_Word], below: _Word) -> bool:
    """Whether the next line starts right under the last word. In prose it starts far to the left of that."""
    last, start = line[-1], line[-1 - [*reversed(_gaps(line)), " "].index(" ")]
    is_under = below.page == last.page and 0 < below.top - last.top < 2 * last.height
    return is_under and start.left - last.height < below.left < last.right


def running_heads(lines: list[SeenLine]) -> set[SeenLine]:
    """The rows in a page's margins that hold a page number, or a line that recurs at that height but for its digits.

    A page number counts only in the first or last row of its page. The whole row goes, since the title of a chapter
    may stand beside the number on one page only.
    """

    def row(line: SeenLine) -> int:
        return round(100 * line.top)

    def form(line: SeenLine) -> tuple[str, int]:
        return re.sub(r"\d+", "0", line.text), row(line)

    rows_of_page, pages_of_form = defaultdict(set), defaultdict(set)
    for line in lines:
        rows_of_page[line.page].add(row(line))
        pages_of_form[form(line)].add(line.page)
    heads = set()
    for line in lines:
        distance = min(line.top, 1 - line.top)
        is_outermost = row(line) in (min(rows_of_page[line.page]), max(rows_of_page[line.page]))
        is_number = distance < _NUMBERS_MARGIN and is_outermost and _PAGE_NUMBER.fullmatch(line.text)
        recurs = distance < _MARGIN and len(pages_of_form[form(line)]) > 1 and re.search(r"[^\W\d]{2}", line.text)
        if recurs or is_number:
            heads.add((line.page, row(line)))
    return {line for line in lines if (line.page, row(line)) in heads}
