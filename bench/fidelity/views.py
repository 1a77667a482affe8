"""A renderer's view as lines of text, with the running heads of a PDF set apart."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

TOUCHING = "\u2063"  # stands between two of pdftotext's words that no space parts, as where the font changes

_MARGIN = 0.15  # the share of a page, at its top and at its foot, in which a running head can be
_SPACE = 0.12  # the narrowest space between words, as a share of their height
_NUMBERS_MARGIN = 0.3  # the same for a page number, which TeX puts high on tall paper
# TeX's bitmap fonts name no characters, so pdftotext gives the codes of their ligatures.
_LIGATURES = dict(
    zip(
        b"\x0b\x0c\x0e\x0f\x1b\x1c\x1d\x1e\x1f", ["ff", "fi", "ffi", "ffl", "ff", "fi", "fl", "ffi", "ffl"], strict=True
    )
)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u06ff\ufb1d-\ufdff\ufe70-\ufefc]+")  # whose letters it gives from the left
# A bullet in Courier, and LibreOffice's own words for a reference or a formula that it cannot work out.
_NO_WORDS = re.compile(r"^o(?= |$)|Error: Reference source not found|Err:\d{3}")
_PAGE_NUMBER = re.compile(r"\W*(?:page )?(?:\d{1,4}|[ivx]{1,5})(?: ?(?:of|/) ?\d{1,4})?\W*", re.I)


class SeenLine(NamedTuple):
    text: str
    block: int  # the lines of a paragraph share it
    page: int = 0
    top: float = 0.5  # as a share of the page's height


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
    rows = [row for line in table.split("\n")[1:] if len(row := line.split("\t", 11)) == 12]
    heights = {row[1]: float(row[9]) for row in rows if row[0] == "1"}
    words = (row for row in rows if row[0] == "5")
    for block, ((page, *_), in_block) in enumerate(groupby(words, lambda row: row[1:4])):
        for _, in_line in groupby(in_block, lambda row: row[4]):
            line = list(in_line)
            text = _word(line[0]) + "".join(_gap(before, word) + _word(word) for before, word in pairwise(line))
            yield SeenLine(_NO_WORDS.sub("", text), block, int(page), float(line[0][7]) / heights[page])


def _word(row: list[str]) -> str:
    text = row[11].translate(_LIGATURES) if re.search("[a-z]", row[11]) else row[11]
    return _RIGHT_TO_LEFT.sub(lambda letters: letters[0][::-1], text)


def _gap(before: list[str], word: list[str]) -> str:
    left, _, width, height = map(float, before[6:10])
    return TOUCHING if abs(float(word[6]) - left - width) < _SPACE * height else " "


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
