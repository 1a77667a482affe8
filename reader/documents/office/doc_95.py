"""A .doc file of Word 6 or 95, which has the structures of later versions in narrower forms.

A file is refused if it has what would be lost or misread: automatic numbers, a form, or text whose code page is not
known for sure.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.office.doc_file import (
    FLAGS_OFFSET,
    TABLE_DEFINITION,
    Box,
    DocFile,
    Part,
    Streams,
    TextPiece,
    number,
    sized_entries,
    stretches,
)
from reader.formats.refusals import too_old

_WORD_6, _IS_FAST_SAVED = 101, 0x4
_LANGUAGE_OFFSET, _MAC_TEXT_OFFSET, _TEXT_OFFSET, _PARTS_OFFSET, _PAGES_OFFSET = 0x06, 0x14, 0x18, 0x58, 0x18A
_LATER_PARTS, _LATER_PARTS_SHIFT, _DRAWINGS = 38, 10, 38  # The header has five numbers in the midst of its parts.
_WESTERN_LANGUAGES = {0x00, 0x03, 0x06, 0x07, 0x09, 0x0A, 0x0B, 0x0C, 0x0F, 0x10, 0x13, 0x14, 0x16, 0x1D}
_WESTERN_CHARSETS, _FONT_CHARSET_OFFSET, _FONT_NAME_OFFSET = (0, 1, 2, 77, 255), 3, 5
# A font tells its code page by its character set or, as in Windows 3.1, by the last word of its name.
_CHARSET_PAGES = {238: "cp1250", 204: "cp1251", 161: "cp1253", 162: "cp1254", 186: "cp1257"}
_NAME_PAGES = {"CE": "cp1250", "Cyr": "cp1251", "Greek": "cp1253", "Tur": "cp1254", "Baltic": "cp1257"}

# A modifier's code is one byte, which does not tell the size of its operand. Any that is not listed states its size.
_SIZES = {
    **dict.fromkeys((0, 52, 83), 0),
    **dict.fromkeys((*range(4, 12), 13, 14, 24, 25, 29, 37, 44, 50, 51, 65, 66, 67, 71, 75, *range(85, 93)), 1),
    **dict.fromkeys((94, 98, 100, 102, 104, 117, 118, 119, 185, 186), 1),
    **dict.fromkeys((2, *range(16, 20), 21, 22, 26, 27, 28, *range(30, 37), *range(38, 44), *range(45, 50)), 2),
    **dict.fromkeys((69, 72, 80, 93, 96, 97, 99, 101, 107, 109, 110, 182, 183, 184, 189, 195, 197, 198), 2),
    **dict.fromkeys((20, 70, 192, 194, 196, 200), 4),
    73: 3, 95: 3, 187: 12, 193: 5, 199: 5,
}  # fmt: skip
# The modifiers that are read, each with the code that it has had since Word 97.
_NEW_CODES = {
    24: 0x2416, 25: 0x2417, 46: 0x442C, 47: 0x442D, 65: 0x0800, 80: 0x4A30, 85: 0x0835, 87: 0x0837, 88: 0x0838,
    89: 0x0839, 92: 0x083C, 93: 0x4A4F, 98: 0x2A42, 99: 0x4A43, 101: 0x4845, 104: 0x2A48, 186: 0x3404,
}  # fmt: skip
_NUMBERING, _FORM_DATA, _SYMBOL, _NEW_SYMBOL, _TABLE_DEFINITIONS = 13, 71, 74, 0x6A09, (188, 190)
_NUMBERED_LEVELS = range(1, 11)  # The level after these is a bullet.


class _Font(NamedTuple):
    name: str
    charset: int
    code_page: str | None  # A Western font, or one whose code page is not known, has none.


class Word95File(DocFile):
    """Gives the parts of an old file in the forms that later ones have."""

    lengths_offset, paragraph_entry_size = 0x34, 7

    def __init__(self, streams: Streams) -> None:
        main = streams.main
        if streams.version < _WORD_6:
            raise too_old("it is from Word 5 or older")
        super().__init__(Streams(main, main, b""))
        if not (self.text.isascii() or self._has_known_code_pages()):
            raise too_old("it is from Word 95 or 6, and the code page of its text is not known")

    def _has_known_code_pages(self) -> bool:
        """Whether a Western edition saved the file, and each font's code page is known.

        The first font must be Western, because text that names no font is taken to be.
        """
        if number(self.main, _LANGUAGE_OFFSET, 1) not in _WESTERN_LANGUAGES:
            return False
        fonts = list(self._font_entries())
        if any(font.code_page for font in fonts[:1]):
            return False
        return all(font.code_page or font.charset in _WESTERN_CHARSETS for font in fonts)

    def _font_entries(self) -> Iterator[_Font]:
        for entry in sized_entries(self.part(Part.FONTS)[2:]):
            name = entry[_FONT_NAME_OFFSET:].decode("latin-1").partition("\0")[0]
            charset = number(entry, _FONT_CHARSET_OFFSET, 1)
            yield _Font(name, charset, _CHARSET_PAGES.get(charset) or _NAME_PAGES.get(name.rpartition(" ")[2]))

    def fonts(self) -> Iterator[str]:
        """Give each font's name, or its code page if that is not Western."""
        return (font.code_page or font.name for font in self._font_entries())

    def narrow_text(self, stored: bytes) -> str:
        return stored.decode("mac_roman") if number(self.main, _MAC_TEXT_OFFSET, 2) else super().narrow_text(stored)

    def boxes(self) -> Iterator[Box]:
        """Give the text of all boxes as that of one, which is anchored nowhere."""
        yield Box(None, self.starts[Part.BOXES], self.boxes_end)

    def extent(self, part: Part) -> tuple[int, int]:
        if part >= Part.DRAWINGS:  # Lists came with Word 97, and drawings and boxes had other forms.
            return 0, 0
        index = _DRAWINGS if part is Part.SHAPE_ANCHORS else part
        offset = _PARTS_OFFSET + 8 * index + (_LATER_PARTS_SHIFT if index >= _LATER_PARTS else 0)
        return struct.unpack_from("<II", self.main, offset)

    def pieces(self) -> Iterator[TextPiece]:
        """Give the pieces of the text. Only a fast save makes more than one."""
        if number(self.main, FLAGS_OFFSET, 2) & _IS_FAST_SAVED:
            return super().pieces()
        start, end = struct.unpack_from("<II", self.main, _TEXT_OFFSET)
        return iter([TextPiece(0, max(0, end - start), start, 1, b"")])

    def storage(self, stated_offset: int) -> tuple[int, int]:
        return stated_offset, 1

    def short_modifier(self, code: int, operand: int) -> bytes:
        return self.modifiers(bytes([code, operand])) if _SIZES.get(code) == 1 else b""

    def pages(self, part: Part) -> list[int]:
        """List the pages of properties. The file may name only the first, which the others then follow in order."""
        named = [number(entry) for _, _, entry in stretches(self.part(part), 2)]
        offset = _PAGES_OFFSET + (0 if part is Part.RUN_PAGES else 2)
        first, count = number(self.main, offset, 2), number(self.main, offset + 4, 2)
        return named if len(named) >= count else list(range(first, first + count))

    def paragraph_entry(self, page: bytes, start: int) -> bytes:
        return page[start + 1 : start + 1 + 2 * page[start]]

    def style_name(self, stored: bytes, offset: int) -> tuple[str, int]:
        end = offset + 1 + number(stored, offset, 1)
        return stored[offset + 1 : end].decode("latin-1"), end + 1

    def modifiers(self, stored: bytes) -> bytes:
        found = b""
        for code, operand in _old_modifiers(stored):
            if code == _NUMBERING and number(operand) in _NUMBERED_LEVELS:
                raise too_old("it is from Word 95 or 6, and its automatic numbers would be lost")
            if code == _FORM_DATA and any(operand):
                raise too_old("it is from Word 95 or 6, and its form's choices would be lost")
            if code in _NEW_CODES:
                found += struct.pack("<H", _NEW_CODES[code]) + operand
            elif code == _SYMBOL:
                found += struct.pack("<HHH", _NEW_SYMBOL, number(operand, 0, 2), number(operand, 2, 1))
            elif code in _TABLE_DEFINITIONS:
                borders = operand[: 3 + 2 * number(operand, 0, 1)]  # No cell could be merged downwards yet.
                found += struct.pack("<HH", TABLE_DEFINITION, len(borders) + 1) + borders
        return found


def _old_modifiers(stored: bytes) -> Iterator[tuple[int, bytes]]:
    """Give the code and the operand of each modifier in a list."""
    at = 0
    while at + 1 < len(stored):
        code, at = stored[at], at + 1
        if code in _TABLE_DEFINITIONS:
            size, at = max(0, number(stored, at, 2) - 1), at + 2
        elif code in _SIZES:
            size = _SIZES[code]
        else:
            size, at = stored[at], at + 1
        yield code, stored[at : at + size]
        at += size
