"""An estimate of where a paragraph's words stand, which no Word file stores. Lengths are in points."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

PICTURE = "\ufffc"  # This character stands for a picture within a line.
USUAL_HALF_POINTS = 20  # Text that is given no size has this one.
TWIPS = 20  # A point has this many of the units in which Word states lengths.

# The widths of Arial's characters, as shares of its size. Other fonts are taken to be Arial, stretched.
_WIDTHS = {
    character: width
    for width, characters in {
        0.22: "ijl'‘’|", 0.28: " !,./:;I[]ft\xa0", 0.33: "()-r“”", 0.5: "Jcksvxyz", 0.61: "FTZ", 0.67: "ABEKPSVXY&",
        0.72: "CDHNRUw", 0.78: "GOQ", 0.83: "Mm", 0.94: "W%@—", 0: "\xad\n\f",
    }.items()
    for character in characters
}  # fmt: skip
_USUAL_WIDTH, _FIXED_WIDTH, _BOLD = 0.56, 0.6, 1.06
_MIDDLE_OVER_FOOT = 0.55  # The middle of the letters lies this share of their size over the foot of their line.
_FIRST_IDEOGRAPH = "\u2e80"  # From here on, a character is as wide as it is high, and a line may end after each.
_FIXED_FONTS = "courier", "consolas", "mono"
_ALONE = f"\t\n\f{_FIRST_IDEOGRAPH}-\uffff"  # Each of these is a word by itself. The sign of a picture is among them.
_WORD = re.compile(f"[{_ALONE}]|[^ \xad{_ALONE}][^ {_ALONE}]*")
_USUAL_TAB, _SINGLE_SPACING = 36, 240


class _Font(NamedTuple):
    stretch: float  # The width of English text, against Arial's.
    line: float  # The height of a line, against the size.


_USUAL_FONT = _Font(1, 1.15)
_FONTS = {
    "calibri": _Font(0.91, 1.22), "times": _Font(0.9, 1.15), "cambria": _Font(0.95, 1.17),
    "garamond": _Font(0.86, 1.13), "verdana": _Font(1.14, 1.22), "aptos": _Font(0.96, 1.22),
}  # fmt: skip


class Span(NamedTuple):
    """Text in one font. A picture is a span whose size is its height."""

    text: str
    size: float
    font: str = ""
    is_bold: bool = False
    picture_width: float = 0


class Setting(NamedTuple):
    """How a paragraph is set. Its edges are measured from the left of its column or its cell."""

    left: float
    right: float
    first_line: float = 0  # The first line starts this far from `left`.
    alignment: str = "left"  # The others are "center", "right" and "both".
    before: float = 0
    after: float = 0
    spacing: float = 1  # Each line is this many times as high as its fonts ask, unless the next two say otherwise.
    least_height: float = 0
    exact_height: float = 0
    tabs: tuple[float, ...] = ()

    def spaced(self, rule: str, amount: int) -> "Setting":
        """Set the height of lines as Word states it: in twips, or by the rule "auto" in 240ths of the usual height."""
        if rule == "exact":
            return self._replace(exact_height=amount / TWIPS)
        if rule == "atLeast":
            return self._replace(least_height=amount / TWIPS)
        return self._replace(spacing=amount / _SINGLE_SPACING or 1)


class Word(NamedTuple):
    start: int  # These two are offsets in the paragraph's text.
    end: int
    left: float
    right: float


class TypesetLine(NamedTuple):
    words: list[Word]
    middle: float  # The middle of its letters lies this far under the top of the paragraph's first line.
    bottom: float


@dataclass
class TypesetParagraph:
    """The last span stands for the paragraph's mark, which gives an empty paragraph its height."""

    setting: Setting
    spans: list[Span]
    starts_page: bool = False
    _lines: dict[float, list[TypesetLine]] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)

    def lines(self, scale: float) -> list[TypesetLine]:
        """Set the paragraph as if its fonts were so many times as wide as they are thought to be."""
        if scale not in self._lines:
            self._lines[scale] = list(self._placed(scale))
        return self._lines[scale]

    def _placed(self, scale: float) -> Iterator[TypesetLine]:
        setting, text, top = self.setting, self.text, 0.0
        span_at = [span for span in self.spans for _ in span.text]
        edges = [0, *accumulate(_width(character, span, scale) for character, span in zip(text, span_at, strict=True))]
        for words, is_wrapped in _broken(text, edges, setting):
            spans = [span_at[word.start] for word in words]
            type_span = max((span for span in spans if span.text != PICTURE), key=_height, default=self.spans[-1])
            natural = max(map(_height, [type_span, *spans]))
            leading = (setting.spacing - 1) * _height(type_span)  # It is added under the line.
            stated = setting.exact_height or max(setting.least_height, natural)
            middle = top + stated - _MIDDLE_OVER_FOOT * type_span.size
            top += stated + leading
            yield TypesetLine(_aligned(words, setting, is_wrapped), middle, top)


def _font(span: Span) -> _Font:
    return _FONTS.get(span.font.lower().partition(" ")[0], _USUAL_FONT)


def _height(span: Span) -> float:
    return span.size if span.text == PICTURE else span.size * _font(span).line


def _width(character: str, span: Span, scale: float) -> float:
    if span.text == PICTURE:
        return span.picture_width
    if character >= _FIRST_IDEOGRAPH:
        return span.size
    if any(name in span.font.lower() for name in _FIXED_FONTS):
        return span.size * _FIXED_WIDTH
    width = scale * span.size * _font(span).stretch * _WIDTHS.get(character, _USUAL_WIDTH)
    return width * _BOLD if span.is_bold else width


def _broken(text: str, edges: list[float], setting: Setting) -> Iterator[tuple[list[Word], bool]]:
    """Give the words of each line, and whether it ends because it is full. `edges` sums the characters' widths."""
    words: list[Word] = []
    position, last_end = setting.left + setting.first_line, 0
    for found in _WORD.finditer(text):
        start, end = found.span()
        position += edges[start] - edges[last_end]
        width, last_end = edges[end] - edges[start], end
        if found[0] == "\t":
            position = _next_tab(position, setting)
        elif found[0] == "\f":
            break  # What follows is on another page.
        elif found[0] == "\n":
            yield words, False
            words, position = [], setting.left
        else:
            if words and position + width > setting.right:
                yield words, True
                words, position = [], setting.left
            words.append(Word(start, end, position, position + width))
            position += width
    yield words, False


def _next_tab(position: float, setting: Setting) -> float:
    """A hanging indent is a tab stop too. After the paragraph's own stops, there is one every half inch."""
    stops = [stop for stop in (*setting.tabs, setting.left) if stop > position]
    return min(stops, default=(position // _USUAL_TAB + 1) * _USUAL_TAB)


def _aligned(words: list[Word], setting: Setting, is_wrapped: bool) -> list[Word]:
    spare = setting.right - words[-1].right if words else 0
    if setting.alignment == "both" and is_wrapped and len(words) > 1:
        shifts = [spare * at / (len(words) - 1) for at in range(len(words))]
    else:
        shifts = [{"center": spare / 2, "right": spare}.get(setting.alignment, 0)] * len(words)
    return [
        word._replace(left=word.left + shift, right=word.right + shift)
        for word, shift in zip(words, shifts, strict=True)
    ]
