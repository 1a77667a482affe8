"""How the paragraphs of a .doc file are set: their fonts, indents and spacing, and the width of their column."""

import re
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property

from reader.documents.office.covers import FILLER
from reader.documents.office.doc_file import (
    DATA_OFFSET,
    IN_TABLE,
    PARAGRAPH_END,
    DocFile,
    Part,
    Properties,
    number,
    properties,
    stretches,
)
from reader.documents.office.doc_styles import Styles
from reader.documents.office.typesetting import PICTURE, TWIPS, Setting, Span, TypesetParagraph

# These are the codes of the property modifiers that are read. Of a pair, the second is Word 97's.
_LEFT, _RIGHT, _FIRST_LINE, _ALIGNMENT = (0x845E, 0x840F), (0x845D, 0x840E), (0x8460, 0x8411), (0x2461, 0x2403)
_BEFORE, _AFTER, _SPACING, _STARTS_PAGE, _TABS, _LIST = 0xA413, 0xA414, 0x6412, 0x2407, 0xC60D, 0x460B
_PAGE_WIDTH, _LEFT_MARGIN, _RIGHT_MARGIN, _MORE_COLUMNS, _COLUMN_GAP = 0xB01F, 0xB021, 0xB022, 0x500B, 0x900C
_SECTION_DEFAULTS = {_PAGE_WIDTH: 12_240, _LEFT_MARGIN: 1800, _RIGHT_MARGIN: 1800, _MORE_COLUMNS: 0, _COLUMN_GAP: 720}
_ALIGNMENTS = {1: "center", 2: "right", 3: "both"}
_SECTION_SIZE, _PICTURE_SIZE_OFFSET = 12, 28
_UNDRAWN = re.compile("\x13[^\x13\x14\x15]*|[\x00\x03-\x08\x14\x15\x1f]")  # A field's code is among them.


class Pages:
    """Works out how the paragraphs of a body are set, outside its tables. Each is named by its first position."""

    def __init__(self, file: DocFile, styles: Styles) -> None:
        self._file, self._styles = file, styles

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *(mark.end() for mark in PARAGRAPH_END.finditer(self._file.text, 0, self._file.body_end))]

    @cached_property
    def _sections(self) -> list[tuple[int, int, bytes]]:
        return stretches(self._file.part(Part.SECTIONS), _SECTION_SIZE)

    def left_margin(self, position: int) -> float:
        return self._section(position)[_LEFT_MARGIN] / TWIPS

    def holding(self, position: int) -> int | None:
        """Name the paragraph that holds a position, unless it is in a table or outside the body."""
        if not 0 <= position < self._starts[-1]:
            return None
        start = self._starts[bisect(self._starts, position) - 1]
        found = self._styles.paragraph(self._stored(start)).properties
        return None if number(found.get(IN_TABLE, b"")) else start

    def neighbour(self, start: int, step: int) -> int | None:
        """Name the paragraph after (1) or before (-1) one, unless that is in a table."""
        return self.holding(self._end(start) if step > 0 else start - 1)

    def _section(self, position: int) -> dict[int, int]:
        """Give the width, the margins and the columns of the page that a position is on."""
        offset = next((number(entry, 2) for _, end, entry in self._sections if position < end), len(self._file.main))
        found = properties(self._file.main[offset + 2 : offset + 2 + number(self._file.main, offset, 2)])
        return {code: number(found[code]) if code in found else usual for code, usual in _SECTION_DEFAULTS.items()}

    def typeset(self, start: int) -> TypesetParagraph:
        found = self._styles.paragraph(self._stored(start)).properties
        starts_page = bool(number(found.get(_STARTS_PAGE, b"")))
        return TypesetParagraph(_setting(found, self._section(start)), list(self._spans(start)), starts_page)

    def _end(self, start: int) -> int:
        return self._starts[bisect(self._starts, start)]

    def _stored(self, start: int) -> bytes:
        return self._file.paragraphs.at(self._end(start) - 1)[1]

    def _spans(self, start: int) -> Iterator[Span]:
        """Give a span for each run, with one character for each position but that of the paragraph's mark."""
        position, end, paragraph = start, self._end(start), self._stored(start)
        text = _UNDRAWN.sub(lambda found: FILLER * len(found[0]), self._file.text[start:end])
        text = text.replace("\x0b", "\n").removesuffix("\r")
        while position < end:
            run_end, stored = self._file.runs.at(position)
            own, found = text[position - start : run_end - start], properties(stored)
            look = self._styles.look(self._styles.paragraph(paragraph).look, stored)
            if look.is_hidden or look.is_deleted:
                own = FILLER * len(own)
            if own == "\x01" and DATA_OFFSET in found:
                yield self._picture(number(found[DATA_OFFSET]) + _PICTURE_SIZE_OFFSET)
            else:
                yield Span(own, *self._styles.size_and_font(paragraph, stored), look.is_bold)
            position = run_end

    def _picture(self, offset: int) -> Span:
        """Read a picture's size, which is stored in twips with its scales in thousandths."""
        width, height, across, down = (number(self._file.data, offset + 2 * at, 2) for at in range(4))
        return Span(PICTURE, height * down / 1000 / TWIPS, picture_width=width * across / 1000 / TWIPS)


def _setting(found: Properties, section: dict[int, int]) -> Setting:
    def value(*codes: int) -> int:
        return next((number(found[code], signed=True) for code in codes if code in found), 0)

    columns, gap = section[_MORE_COLUMNS] + 1, section[_COLUMN_GAP]
    width = (section[_PAGE_WIDTH] - section[_LEFT_MARGIN] - section[_RIGHT_MARGIN] + gap) / columns - gap
    first_line = value(*_FIRST_LINE)
    if value(_LIST):
        first_line = max(first_line, 0)  # The item's label fills the hanging indent.
    setting = Setting(
        left=value(*_LEFT) / TWIPS,
        right=(width - value(*_RIGHT)) / TWIPS,
        first_line=first_line / TWIPS,
        alignment=_ALIGNMENTS.get(value(*_ALIGNMENT), "left"),
        before=value(_BEFORE) / TWIPS,
        after=value(_AFTER) / TWIPS,
        tabs=_tabs(found.get(_TABS, b"")),
    )
    height, is_multiple = number(found.get(_SPACING, b""), 0, 2, signed=True), number(found.get(_SPACING, b""), 2, 2)
    if height < 0:
        return setting.spaced("exact", -height)
    return setting.spaced("auto" if is_multiple else "atLeast", height)


def _tabs(stored: bytes) -> tuple[float, ...]:
    """Read the tab stops that a paragraph adds, which follow those that it removes."""
    start = 1 + 2 * number(stored, 0, 1)
    return tuple(number(stored, start + 1 + 2 * at, 2, signed=True) / TWIPS for at in range(number(stored, start, 1)))
