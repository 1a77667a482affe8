"""The words that a PDF's page shows, in the order in which it draws them, with the page turned upright.

Positions are in points from its top left corner. `top` is that of a baseline.
"""

import ctypes
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from reader.documents.blocks import raised
from reader.documents.pdf.marks import Box, Marks

_WORD = re.compile(r"(?:\. ){4,}\.|[^\s\x02\ufffe]+[\x02\ufffe]?")
# PDFium marks a hyphen at a line's end in two ways, and gives a glyph with no Unicode as its code.
_SPELLING = {code: "\ufffd" for code in range(32) if not chr(code).isspace()} | {2: "-", 0xFFFE: "-"}
_BOLD, _FIXED = re.compile(rb"bold|black|cmbx|sfbx|-medi$"), re.compile(rb"mono|courier|consol|cm\w{0,2}tt|sftt|monl")
_LETTER = re.compile(r"[A-Za-z\d]")  # which leaves ink at half its height, in any font that stands in for its own
_FIGURE = re.compile(r"[-–−(]?[$€£]?\d[\d.,]*[%)]?")
_GUTTER, _SPACE = 1.0, 0.45  # as shares of the type's size: what parts two runs, or two numbers, or words at a rule


class Style(NamedTuple):
    size: float
    bold: bool
    fixed: bool  # in width, as code is
    turn: float  # in right angles, from the upright page
    order: float  # of its object, among those that the page draws


class Run(NamedTuple):
    """Words of one line with no wide gap between them."""

    text: str
    left: float
    right: float
    top: float
    style: Style  # of most of it, but bold and fixed only if all of it is
    page: int
    second: float = 0  # where the prose begins, if the words before it are bold or fixed
    parts: tuple[Any, ...] = ()  # the runs that it falls into at narrower gaps, which a table's columns may show


def read_page(page: Any, number: int, forms: Any) -> tuple[list[Run], Marks]:
    text = page.get_textpage()
    step = max(1, text.count_chars() // 40)
    angles = (raw.FPDFText_GetCharAngle(text, at) for at in range(0, text.count_chars(), step))
    turns = Counter(-round(angle * 2 / math.pi) % 4 for angle in angles)
    if (turn := max(turns, key=turns.__getitem__, default=None)) is not None and turn * 90 != page.get_rotation():
        page.set_rotation(turn * 90)  # PDFium orders the words by how the page is shown
        text = page.get_textpage()
    marks = Marks(page)
    words = list(_words(text.raw, marks, number))
    for value, box in marks.fields(forms):
        _fill_in(words, value, box, number)
    return list(_runs(words, marks)), marks


def _words(page: Any, marks: Marks, number: int) -> Iterator[Run]:
    count = raw.FPDFText_CountChars(page)
    codes = (ctypes.c_ushort * (2 * count + 2))()
    is_whole = raw.FPDFText_GetText(page, 0, count, codes) == count + 1  # it leaves out some glyphs
    each = codes[:count] if is_whole else (min(raw.FPDFText_GetUnicode(page, at), 0x10FFFF) for at in range(count))
    text, x, y, box = "".join(map(chr, each)), ctypes.c_double(), ctypes.c_double(), raw.FS_RECTF()
    styles: dict[bytes, Style] = {}

    def style_at(index: int) -> Style:
        if (key := bytes(raw.FPDFText_GetTextObject(page, index))) not in styles:
            matrix, name = raw.FS_MATRIX(), ctypes.create_string_buffer(128)
            raw.FPDFText_GetMatrix(page, index, matrix)
            raw.FPDFText_GetFontInfo(page, index, name, len(name), None)
            size = round(abs(raw.FPDFText_GetFontSize(page, index)) * math.hypot(matrix.c, matrix.d), 1) or 1
            turn = (round(math.atan2(matrix.b, matrix.a) * 2 / math.pi, 1) - marks.turn) % 4
            styles[key] = Style(size, *_face(name.value), turn, marks.order.get(key, math.inf))
        return styles[key]

    is_seen = True
    for word in _WORD.finditer(text):
        start, end = word.span()
        is_even = (style := style_at(start)).size == (style if end - start < 2 else style_at(end - 1)).size
        cuts = [] if is_even else [at for at in range(start + 1, end) if style_at(at).size != style_at(at - 1).size]
        for first, after in zip([start, *cuts], [*cuts, end], strict=True):
            raw.FPDFText_GetCharOrigin(page, first, x, y)
            raw.FPDFText_GetLooseCharBox(page, after - 1, box)
            (left, top), style = marks.upright(x.value, y.value), style if is_even else style_at(first)
            right = marks.upright(*((box.right, box.top) if marks.turn < 2 else (box.left, box.bottom)))[0]
            spelled = text[first:after].translate(_SPELLING)
            if not spelled.isascii():
                spelled = spelled.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            has_body = not style.turn and _LETTER.search(spelled)
            if is_seen := marks.shows(left, right, top, style.size, style.order) if has_body else is_seen:
                yield Run(spelled, left, right, top, style, number)


@cache
def _face(font: bytes) -> tuple[bool, bool]:
    return bool(_BOLD.search(font.lower())), bool(_FIXED.search(font.lower()))


def _fill_in(words: list[Run], value: str, box: Box, number: int) -> None:
    """A field's value follows its label, which is to its left or else above it. A ticked box may lead its label."""
    beside = [(abs(x.left - box.left), at) for at, x in enumerate(words) if box.top < x.top <= box.bottom + 2]
    after = [(gap, at) for gap, at in beside if value in "☐☒" and words[at].left > box.left and gap < 30]
    before = [(gap, at + 1) for gap, at in beside if words[at].left < box.left]
    over = [
        (box.top - x.top, -at - 1) for at, x in enumerate(words) if x.top <= box.top and box.left < x.right < box.right
    ]
    at = abs(min(after or before or over or [(0, len(words))])[1])
    label = words[at - (not after)] if words else Run("", 0, 0, 0, Style(10, False, False, 0, 0), number)
    top, style = label.top if after or before else box.bottom, label.style._replace(bold=False, fixed=False)
    left = label.right + style.size / 3 if before and not after and label.text.endswith(":") else box.left
    words.insert(at, Run(value, left, min(box.right, left + len(value) * style.size / 2), top, style, number))


def _runs(words: list[Run], marks: Marks) -> Iterator[Run]:
    start = 0
    for end, (last, word) in enumerate(pairwise([*words, None]), 1):
        if not (last and word and _goes_on(last, word, marks)):
            yield _joined(words[start:end])
            start = end


def _goes_on(last: Run, word: Run, marks: Marks) -> bool:
    size = max(last.style.size, word.style.size)
    if word.style.turn or last.style.turn:
        return last.style.turn == word.style.turn and (
            bool(word.style.turn % 1) or abs(word.left - last.left) < 3 * size
        )
    gap = 0 if not word.text.strip(". ") else (word.left - last.right) / size  # a leader's dots may all claim one place
    if abs(word.top - last.top) >= 0.6 * size or not -1 < gap < _GUTTER:
        return False
    are_figures = (
        gap > _SPACE and not word.style.fixed and _FIGURE.fullmatch(last.text) and _FIGURE.fullmatch(word.text)
    )
    is_led = last.text.endswith(".") and not last.text.strip(". ") and _FIGURE.fullmatch(word.text)
    return not (are_figures or is_led) and not (
        gap > _SPACE and marks.parts(last.right, word.left, word.top - size / 3)
    )


def _joined(words: list[Run]) -> Run:
    if len(words) == 1:
        return words[0]
    sizes = defaultdict[float, float](float)
    for word in words:
        sizes[word.style.size] += len(word.text) + word.style.size / 100
    size, text, second = max(sizes, key=sizes.__getitem__), "", 0.0
    main = next(word for word in words if word.style.size == size)
    for last, word in zip([words[0], *words], words, strict=False):
        is_raised = word.style.size < 0.9 * size and main.top - word.top > 0.2 * size and not main.style.turn
        is_close = word.left - last.right < 0.12 * size and word.style.size != last.style.size and not main.style.turn
        is_close = is_close or (last.text in "−\ufffd" and word.left - last.right < 0.12 * size)
        text += " " * (not is_close) + (raised(word.text) if is_raised else word.text)
        second = second or (0 if word.style.bold or word.style.fixed else word.left)
    style = main.style._replace(bold=all(x.style.bold for x in words), fixed=all(x.style.fixed for x in words))
    cuts = [at for at in range(1, len(words)) if words[at].left - words[at - 1].right > _SPACE * size]
    parts = tuple(_joined(words[a:b]) for a, b in pairwise([0, *cuts, len(words)])) if cuts and not style.fixed else ()
    left, right = words[0].left, words[-1].right
    return Run(text.strip(), left, max(left, right), main.top, style, main.page, second if second > left else 0, parts)
