"""The words of a PDF as Poppler sees them: pdftotext's table, in the order in which each page draws its words.

pdftotext's own order runs across a table's rows and down its columns by turns. That parts the halves of a word that
wraps in its cell, and makes the cell below look like the rest of a sentence.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np

from bench.fidelity.programs import run_offline

PAGE, WORD = "1", "5"  # the levels of the table's rows
COLUMNS = 12  # level, page, paragraph, block, line, word, left, top, width, height, confidence and text

_DRAWN_WORD = re.compile(r'<page |<word xMin="(\S+)" yMin="(\S+)"')
_PICTURE = re.compile(rb"P5\n(\d+) (\d+)\n255\n")
_CONTRAST = 8  # of 255: a smaller difference is not seen

Row = list[str]


def word_table(pdf: Path, needs_ink: bool) -> bytes:
    """With `needs_ink`, a word is left out if the picture of its page is of one shade where it stands."""
    header, *lines = run_offline("pdftotext", "-tsv", "-cropbox", pdf, "-").decode(errors="replace").split("\n")
    rows = [row for line in lines if len(row := line.split("\t", COLUMNS - 1)) == COLUMNS]
    words = _in_drawing_order([row for row in rows if row[0] == WORD], pdf)
    if needs_ink:
        pictures = dict(enumerate(_pictures(pdf), 1))
        words = [word for word in words if not _is_blank(word, pictures.get(int(word[1])))]
    pages = [row for row in rows if row[0] == PAGE]
    return "\n".join([header, *map("\t".join, pages + words)]).encode()


def _in_drawing_order(words: list[Row], pdf: Path) -> list[Row]:
    """A word that pdftotext has put together from several stays after the one before it."""
    drawn = run_offline("pdftotext", "-raw", "-bbox", "-cropbox", pdf, "-").decode(errors="replace")
    page, ranks = 0, dict[tuple[str, ...], int]()
    for rank, (left, top) in enumerate(_DRAWN_WORD.findall(drawn)):
        if left:
            ranks.setdefault((str(page), f"{float(left):.2f}", f"{float(top):.2f}"), rank)
        else:
            page += 1
    rank, ranked = 0, []
    for word in words:
        rank = ranks.get((word[1], word[6], word[7]), rank)
        ranked.append(((int(word[1]), rank), word))
    ordered = (word for _, word in sorted(ranked, key=lambda pair: pair[0]))
    # A letter from a stand-in font is drawn after its line, so within a line pdftotext's order holds.
    lines = (line for _, line in groupby(ordered, lambda word: word[1:5]))
    return [word for line in lines for word in sorted(line, key=lambda word: int(word[5]))]


def _pictures(pdf: Path) -> Iterator[np.ndarray]:
    """Each page in gray, with a pixel to a point."""
    pictures, at = run_offline("pdftoppm", "-gray", "-r", 72, "-cropbox", pdf), 0
    while header := _PICTURE.match(pictures, at):
        width, height = int(header[1]), int(header[2])
        yield np.frombuffer(pictures, np.uint8, width * height, header.end()).reshape(height, width)
        at = header.end() + width * height


def _is_blank(word: Row, picture: np.ndarray | None) -> bool:
    if picture is None:
        return False
    left, top, width, height = map(float, word[6:10])
    upper, lower = top + height / 3, top + 2 * height / 3  # The lines above and below may reach into the rest.
    pixels = picture[max(0, int(upper)) : int(lower) + 1, max(0, int(left)) : int(left + width) + 1]
    return any(map(str.isalnum, word[11])) and min(pixels.shape) > 2 and bool(np.ptp(pixels) <= _CONTRAST)
