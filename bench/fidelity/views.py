"""A renderer's view as lines of text, with the running heads of a PDF set apart."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

TOUCHING = "\x1f"  # stands between two of pdftotext's words that no space parts, as where the font changes

_MARGIN = 0.15  # the share of a page, at its top and at its foot, in which a running head can be
_SPACE = 0.12  # the narrowest space between words, as a share of their height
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
    paragraphs = re.split(r"\n\s*\n", text)
    return [SeenLine(line, block) for block, paragraph in enumerate(paragraphs) for line in paragraph.splitlines()]


def _printed_lines(table: str) -> Iterator[SeenLine]:
    rows = [row for line in table.split("\n")[1:] if len(row := line.split("\t", 11)) == 12]
    heights = {row[1]: float(row[9]) for row in rows if row[0] == "1"}
    words = (row for row in rows if row[0] == "5")
    for block, ((page, *_), in_block) in enumerate(groupby(words, lambda row: row[1:4])):
        for _, in_line in groupby(in_block, lambda row: row[4]):
            line = list(in_line)
            text = line[0][11] + "".join(_gap(before, word) + word[11] for before, word in pairwise(line))
            yield SeenLine(text, block, int(page), float(line[0][7]) / heights[page])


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
    in_margins = [line for line in lines if not _MARGIN < line.top < 1 - _MARGIN]
    heads = set()
    for line in in_margins:
        is_outermost = row(line) in (min(rows_of_page[line.page]), max(rows_of_page[line.page]))
        recurs = len(pages_of_form[form(line)]) > 1 and re.search(r"[^\W\d]{2}", line.text)
        if recurs or (is_outermost and _PAGE_NUMBER.fullmatch(line.text)):
            heads.add((line.page, row(line)))
    return {line for line in in_margins if (line.page, row(line)) in heads}
