"""The structures of a binary .doc file, as Microsoft's specification [MS-DOC] lays them out.

A position counts characters in the document's text, and an offset counts bytes in one of the file's streams.
"""

import io
import struct
from array import array
from bisect import bisect
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import olefile

from reader.documents import sizes
from reader.formats import limits
from reader.formats.refusals import encrypted, misnamed, too_old

Properties = dict[int, bytes]  # The operand of each property modifier, or "sprm", by its code.

TABLE_DEFINITION = 0xD608
_TAB_CHANGES, _MORE_PROPERTIES = 0xC615, (0x6646, 0x646B)
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)  # The top three bits of a code choose one. None stands for a stated size.
# A fast save can change a piece of text by one modifier, which it names by a shorter code.
_SHORT_CODES = {0x18: 0x2416, 0x19: 0x2417, 0x41: 0x0800, 0x55: 0x0835, 0x57: 0x0837, 0x5C: 0x083C, 0x68: 0x2A48}
_WORD_97, _IS_ENCRYPTED, _USES_SECOND_TABLE, _IS_COMPRESSED = 0xC0, 0x100, 0x200, 0x4000_0000
_LENGTHS_OFFSET, _PARTS_OFFSET, _PAGE = 0x4C, 0x9A, 512
_WINDOWS_1252 = {code: bytes([code]).decode("cp1252", "replace") for code in range(0x80, 0xA0)}


class Part(IntEnum):
    """The index of a structure in the header's list of offsets and sizes."""

    STYLES = 1
    FOOTNOTE_ANCHORS = 2
    FOOTNOTES = 3
    RUN_PAGES = 12
    PARAGRAPH_PAGES = 13
    FONTS = 15
    PIECES = 33
    SHAPE_ANCHORS = 40
    HEADER_SHAPE_ANCHORS = 41
    ENDNOTE_ANCHORS = 46
    ENDNOTES = 47
    BOXES = 56
    LISTS = 73
    LIST_OVERRIDES = 74


class _Piece(NamedTuple):
    """A stretch of the text that is stored in one place."""

    start: int
    end: int
    offset: int
    width: int  # The bytes of each character.
    changes: bytes


class Spans(NamedTuple):
    """Stretches of the text, each with its properties in their stored form."""

    ends: list[int]
    properties: list[bytes]

    def at(self, position: int) -> tuple[int, bytes]:
        """Give the end and the properties of the stretch that holds a position."""
        index = bisect(self.ends, position)
        return (self.ends[index], self.properties[index]) if index < len(self.ends) else (1 << 32, b"")


class DocFile:
    def __init__(self, content: bytes) -> None:
        with olefile.OleFileIO(io.BytesIO(content)) as streams:
            if not streams.exists("WordDocument"):
                raise _not_word(streams)
            self._main = streams.openstream("WordDocument").read()
            version, flags = number(self._main, 2, 2), number(self._main, 10, 2)
            if flags & _IS_ENCRYPTED:
                raise encrypted()
            if version < _WORD_97:
                raise too_old()
            self.table = streams.openstream("1Table" if flags & _USES_SECOND_TABLE else "0Table").read()
            self.data = streams.openstream("Data").read() if streams.exists("Data") else b""
        # The text holds the body, and then the footnotes, headers, macros, comments, endnotes and text boxes.
        starts = list(accumulate(struct.unpack_from("<6I", self._main, _LENGTHS_OFFSET)))
        self.body_end = starts[0]
        self.starts = {Part.FOOTNOTES: starts[0], Part.ENDNOTES: starts[4], Part.BOXES: starts[5]}
        pieces = list(self._pieces())
        sizes.check(sum(piece.end - piece.start for piece in pieces), limits.DOCUMENT_CHARACTERS, "characters")
        self.text = "".join(map(self._text, pieces))
        self.runs = _spans(pieces, self._formatted(Part.RUN_PAGES))
        self.paragraphs = _spans(pieces, self._formatted(Part.PARAGRAPH_PAGES))

    def offset_of(self, part: Part) -> int:
        return number(self._main, _PARTS_OFFSET + 8 * part, 4)

    def part(self, part: Part) -> bytes:
        offset, size = struct.unpack_from("<II", self._main, _PARTS_OFFSET + 8 * part)
        return bytes(self.table[offset : offset + size])

    def paragraph_properties(self, stored: bytes) -> Properties:
        """A long list of properties, such as a table row's, is kept in the data stream."""
        found = properties(stored)
        for code in _MORE_PROPERTIES:
            if code in found:
                offset = number(found[code])
                found = found | properties(self.data[offset + 2 : offset + 2 + number(self.data, offset, 2)])
        return found

    def _pieces(self) -> Iterator[_Piece]:
        stored, at, changes = self.part(Part.PIECES), 0, []
        while stored[at] == 1:
            end = at + 3 + number(stored, at + 1, 2)
            changes.append(stored[at + 3 : end])
            at = end
        for start, end, entry in stretches(stored[at + 5 :], 8):
            offset, change = number(entry, 2, 4), number(entry, 6, 2)
            if change & 1:
                own = changes[change >> 1]
            else:
                code = _SHORT_CODES.get(change >> 1 & 0x7F)
                own = struct.pack("<HB", code, change >> 8) if code else b""
            if end < start:
                raise ValueError("its pieces are out of order")
            if offset & _IS_COMPRESSED:
                yield _Piece(start, end, (offset - _IS_COMPRESSED) // 2, 1, own)
            else:
                yield _Piece(start, end, offset, 2, own)

    def _text(self, piece: _Piece) -> str:
        """Give one character for each position, so the two halves of a surrogate pair stay apart."""
        length = piece.end - piece.start
        stored = self._main[piece.offset : piece.offset + length * piece.width]
        if len(stored) < length * piece.width:
            raise ValueError("its text is cut short")
        if piece.width == 1:
            return str(stored.decode("latin-1").translate(_WINDOWS_1252))
        text = stored.decode("utf-16-le", "surrogatepass")
        return str(text) if len(text) == length else "".join(map(chr, array("H", stored)))

    def _formatted(self, part: Part) -> list[tuple[int, bytes]]:
        """List the offset at which each run or each paragraph ends, with its properties."""
        found = []
        for index in dict.fromkeys(number(entry) & 0x3F_FFFF for _, _, entry in stretches(self.part(part), 4)):
            page = self._main[index * _PAGE : (index + 1) * _PAGE]
            count, step = number(page, _PAGE - 1, 1), 1 if part is Part.RUN_PAGES else 13
            for at in range(count):
                start = 2 * number(page, 4 * (count + 1) + at * step, 1)
                stored = _page_entry(page, start, part) if start else b""
                found.append((number(page, 4 * (at + 1), 4), stored))
        return sorted(found, key=lambda one: one[0])


def number(stored: bytes, offset: int = 0, size: int = 4, signed: bool = False) -> int:
    return int.from_bytes(stored[offset : offset + size], "little", signed=signed)


def counted_text(stored: bytes, offset: int) -> tuple[str, int]:
    """Read a text that follows its length, and give the offset after it."""
    end = offset + 2 + 2 * number(stored, offset, 2)
    return stored[offset + 2 : end].decode("utf-16-le", "replace"), end


def stretches(stored: bytes, entry_size: int) -> list[tuple[int, int, bytes]]:
    """Read a "PLC": a list of bounds, and then an entry for the stretch between each two."""
    count = max(0, (len(stored) - 4) // (4 + entry_size))
    bounds = [number(stored, 4 * at) for at in range(count + 1)]
    entries = stored[4 * (count + 1) :]
    return [(*ends, entries[at * entry_size : (at + 1) * entry_size]) for at, ends in enumerate(pairwise(bounds))]


@lru_cache(maxsize=4096)
def properties(stored: bytes) -> Properties:
    found, at = {}, 0
    while at + 2 < len(stored):
        code, at = stored[at] | stored[at + 1] << 8, at + 2
        size = _OPERAND_SIZES[code >> 13]
        if code == TABLE_DEFINITION:
            size, at = max(0, number(stored, at, 2) - 1), at + 2
        elif code == _TAB_CHANGES and stored[at] == 0xFF:
            removed = 2 + 4 * number(stored, at + 1, 1)
            size = removed + 1 + 3 * number(stored, at + removed, 1)
        elif size is None:
            size, at = stored[at], at + 1
        found[code] = stored[at : at + size]
        at += size
    return found


def _page_entry(page: bytes, start: int, part: Part) -> bytes:
    """A paragraph's entry starts with the index of its style, which is given here as the modifier that sets it."""
    size = page[start]
    if part is Part.RUN_PAGES:
        return page[start + 1 : start + 1 + size]
    stored = page[start + 1 : start + 2 * size] if size else page[start + 2 : start + 2 + 2 * page[start + 1]]
    return b"\x00\x46" + stored


def _spans(pieces: list[_Piece], formatted: list[tuple[int, bytes]]) -> Spans:
    """Turn the ends of runs or paragraphs from offsets into positions."""
    spans, offsets = Spans([], []), [offset for offset, _ in formatted]
    for piece in pieces:
        at, end = bisect(offsets, piece.offset), piece.start
        while end < piece.end:
            offset, stored = formatted[at] if at < len(formatted) else (1 << 33, b"")
            end = min(piece.end, piece.start + (offset - piece.offset) // piece.width)
            spans.ends.append(end)
            spans.properties.append(stored + piece.changes)
            at += 1
    return spans


def _not_word(streams: olefile.OleFileIO) -> Exception:
    if streams.exists("Workbook") or streams.exists("Book"):
        return misnamed(".xls")
    return misnamed(".ppt") if streams.exists("PowerPoint Document") else ValueError("it has no Word stream")
