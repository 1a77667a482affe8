"""The structures of a binary .doc file, as Microsoft's specification [MS-DOC] lays them out.

A position counts characters in the document's text, and an offset counts bytes in one of the file's streams.
"""

import io
import re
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
from reader.documents.office.runs import western_text
from reader.formats import limits
from reader.formats.refusals import encrypted, misnamed

Properties = dict[int, bytes]  # The operand of each property modifier, or "sprm", by its code.

FLAGS_OFFSET = 0x0A
SHAPE_ANCHOR_SIZE = 26
PARAGRAPH_END = re.compile("[\r\x07\x0c]")  # These are the marks of a paragraph, a cell, and a page or a section.
# These are codes of property modifiers.
PARAGRAPH_STYLE, IN_TABLE, TABLE_DEFINITION, DATA_OFFSET = 0x4600, 0x2416, 0xD608, 0x6A03
_TAB_CHANGES, _MORE_PROPERTIES = 0xC615, (0x6646, 0x646B)
_OPERAND_SIZES = (1, 1, 2, 4, 2, 2, None, 3)  # The top three bits of a code choose one. None stands for a stated size.
# A fast save can change a piece of text by one modifier, which it names by a shorter code.
_SHORT_CODES = {0x18: 0x2416, 0x19: 0x2417, 0x41: 0x0800, 0x55: 0x0835, 0x57: 0x0837, 0x5C: 0x083C, 0x68: 0x2A48}
_IS_ENCRYPTED, _USES_SECOND_TABLE, _IS_COMPRESSED = 0x100, 0x200, 0x4000_0000
_PARTS_OFFSET, _FONT_NAME_OFFSET = 0x9A, 39
_PAGE, _BOX_SIZE = 512, 22
_BEYOND_ALL = 1 << 40  # This is greater than any position or offset.
_LIST_OF_CHANGES = 1  # This byte starts each list of modifiers that stands before the table of pieces.


class Part(IntEnum):
    """The index of a structure in the header's list of offsets and sizes."""

    STYLES = 1
    FOOTNOTE_ANCHORS = 2
    FOOTNOTES = 3
    SECTIONS = 6
    RUN_PAGES = 12
    PARAGRAPH_PAGES = 13
    FONTS = 15
    PIECES = 33
    SHAPE_ANCHORS = 40
    HEADER_SHAPE_ANCHORS = 41
    ENDNOTE_ANCHORS = 46
    ENDNOTES = 47
    DRAWINGS = 50
    BOXES = 56
    LISTS = 73
    LIST_OVERRIDES = 74


class TextPiece(NamedTuple):
    """A stretch of the text that is stored in one place."""

    start: int
    end: int
    offset: int
    width: int  # The bytes of each character.
    changes: bytes


class Box(NamedTuple):
    """A text box, with the id of its shape and the positions between which its text lies."""

    shape: int | None
    start: int
    end: int


class Spans(NamedTuple):
    """Stretches of the text, each with its properties in their stored form."""

    ends: list[int]
    properties: list[bytes]

    def at(self, position: int) -> tuple[int, bytes]:
        """Give the end and the properties of the stretch that holds a position."""
        index = bisect(self.ends, position)
        return (self.ends[index], self.properties[index]) if index < len(self.ends) else (_BEYOND_ALL, b"")


class Streams(NamedTuple):
    main: bytes
    table: bytes
    data: bytes

    @property
    def version(self) -> int:
        return number(self.main, 2, 2)


def streams_of(content: bytes) -> Streams:
    """Open the container. A stream that it lacks, other than the main one, is given as empty."""
    try:
        with olefile.OleFileIO(io.BytesIO(content)) as file:
            if not file.exists("WordDocument"):
                raise _not_word(file)
            main = file.openstream("WordDocument").read()
            if (flags := number(main, FLAGS_OFFSET, 2)) & _IS_ENCRYPTED:
                raise encrypted()
            names = "1Table" if flags & _USES_SECOND_TABLE else "0Table", "Data"
            return Streams(main, *(file.openstream(name).read() if file.exists(name) else b"" for name in names))
    except OSError as error:  # olefile raises this for a damaged file, although nothing is read from a disk here.
        raise ValueError(error) from None


class DocFile:
    """The text and the properties of a file of Word 97 or later. `Word95File` overrides what differed before that."""

    lengths_offset, paragraph_entry_size = 0x4C, 13

    def __init__(self, streams: Streams) -> None:
        self.main, self.table, self.data = streams
        # The text holds the body, and then the footnotes, headers, macros, comments, endnotes and text boxes.
        starts = list(accumulate(struct.unpack_from("<7I", self.main, self.lengths_offset)))
        self.body_end, self.boxes_end = starts[0], starts[6]
        self.starts = {Part.FOOTNOTES: starts[0], Part.ENDNOTES: starts[4], Part.BOXES: starts[5]}
        pieces = list(self.pieces())
        sizes.check(sum(piece.end - piece.start for piece in pieces), limits.DOCUMENT_CHARACTERS, "characters")
        self.text = "".join(map(self._text, pieces))
        self.runs = _spans(pieces, self._formatted(Part.RUN_PAGES))
        self.paragraphs = _spans(pieces, self._formatted(Part.PARAGRAPH_PAGES))

    def extent(self, part: Part) -> tuple[int, int]:
        """Give the offset and the size of a structure in the table stream."""
        return struct.unpack_from("<II", self.main, _PARTS_OFFSET + 8 * part)

    def part(self, part: Part) -> bytes:
        offset, size = self.extent(part)
        return self.table[offset : offset + size]

    def modifiers(self, stored: bytes) -> bytes:
        """Give a list of property modifiers in the form that `properties` reads."""
        return stored

    def style_name(self, stored: bytes, offset: int) -> tuple[str, int]:
        """Read the name of a style, and give the offset after it."""
        name, end = counted_text(stored, offset)
        return name, end + 2

    def fonts(self) -> Iterator[str]:
        """Give the names of the fonts, which runs refer to by their index."""
        for entry in sized_entries(self.part(Part.FONTS)[4:]):
            yield entry[_FONT_NAME_OFFSET:].decode("utf-16-le", "replace").partition("\0")[0]

    def narrow_text(self, stored: bytes) -> str:
        """Decode text that has one byte for each character."""
        return western_text(stored)

    def boxes(self) -> Iterator[Box]:
        """Give the text boxes. The last entry of their list, and any that is marked for reuse, holds none."""
        first = self.starts[Part.BOXES]
        for start, end, entry in stretches(self.part(Part.BOXES), _BOX_SIZE)[:-1]:
            is_for_reuse = number(entry, 8, 2)
            if not is_for_reuse:
                yield Box(number(entry, 14), first + start, first + end)

    def pages(self, part: Part) -> list[int]:
        """List the pages of the main stream that hold the properties of runs or of paragraphs."""
        return [number(entry) & 0x3F_FFFF for _, _, entry in stretches(self.part(part), 4)]

    def paragraph_entry(self, page: bytes, start: int) -> bytes:
        """Give the index of a paragraph's style, and then its modifiers."""
        size = page[start]
        return page[start + 1 : start + 2 * size] if size else page[start + 2 : start + 2 + 2 * page[start + 1]]

    def paragraph_properties(self, stored: bytes) -> Properties:
        """Parse a paragraph's modifiers. A long list of them, such as a table row's, is kept in the data stream."""
        found = properties(stored)
        for code in _MORE_PROPERTIES:
            if code in found:
                offset = number(found[code])
                found = found | properties(self.data[offset + 2 : offset + 2 + number(self.data, offset, 2)])
        return found

    def pieces(self) -> Iterator[TextPiece]:
        """Give the pieces of the text in order, each with the changes that a fast save has made to its properties."""
        stored, at = self.part(Part.PIECES), 0
        changes: list[bytes] = []
        while stored[at] == _LIST_OF_CHANGES:
            end = at + 3 + number(stored, at + 1, 2)
            changes.append(self.modifiers(stored[at + 3 : end]))
            at = end
        for start, end, entry in stretches(stored[at + 5 :], 8):
            if end < start:
                raise ValueError("its pieces are out of order")
            change = number(entry, 6, 2)
            is_listed = change & 1
            own = changes[change >> 1] if is_listed else self.short_modifier(change >> 1 & 0x7F, change >> 8)
            yield TextPiece(start, end, *self.storage(number(entry, 2, 4)), own)

    def storage(self, stated_offset: int) -> tuple[int, int]:
        """Give the true offset of a piece's text, and the bytes of each of its characters."""
        if stated_offset & _IS_COMPRESSED:
            return (stated_offset - _IS_COMPRESSED) // 2, 1
        return stated_offset, 2

    def short_modifier(self, code: int, operand: int) -> bytes:
        """Give the one modifier that a piece names by a short code, in the form that `properties` reads."""
        return struct.pack("<HB", _SHORT_CODES[code], operand) if code in _SHORT_CODES else b""

    def _text(self, piece: TextPiece) -> str:
        """Give one character for each position, so the two halves of a surrogate pair stay apart."""
        length = piece.end - piece.start
        stored = self.main[piece.offset : piece.offset + length * piece.width]
        if len(stored) < length * piece.width:
            raise ValueError("its text is cut short")
        if piece.width == 1:
            return self.narrow_text(stored)
        text = stored.decode("utf-16-le", "surrogatepass")
        return str(text) if len(text) == length else "".join(map(chr, array("H", stored)))

    def _formatted(self, part: Part) -> list[tuple[int, bytes]]:
        """List the offset at which each run or each paragraph ends, with its properties."""
        found = []
        step = 1 if part is Part.RUN_PAGES else self.paragraph_entry_size
        for index in dict.fromkeys(self.pages(part)):
            page = self.main[index * _PAGE : (index + 1) * _PAGE]
            count = number(page, _PAGE - 1, 1)
            for at in range(count):
                start = 2 * number(page, 4 * (count + 1) + at * step, 1)
                if not start:
                    stored = b""
                elif part is Part.RUN_PAGES:
                    stored = self.modifiers(page[start + 1 : start + 1 + page[start]])
                else:
                    entry = self.paragraph_entry(page, start)
                    stored = struct.pack("<H", PARAGRAPH_STYLE) + entry[:2] + self.modifiers(entry[2:])
                found.append((number(page, 4 * (at + 1), 4), stored))
        return sorted(found, key=lambda one: one[0])


def number(stored: bytes, offset: int = 0, size: int = 4, signed: bool = False) -> int:
    """Read a little-endian integer. Bytes past the end count as zero."""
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
    """Parse a list of property modifiers. Of two with one code, the later wins."""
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


def sized_entries(stored: bytes) -> Iterator[bytes]:
    """Read a list in which each entry follows a byte that gives its size."""
    at = 0
    while at < len(stored):
        end = at + 1 + stored[at]
        yield stored[at + 1 : end]
        at = end


def _spans(pieces: list[TextPiece], formatted: list[tuple[int, bytes]]) -> Spans:
    """Turn the ends of runs or paragraphs from offsets into positions."""
    spans, offsets = Spans([], []), [offset for offset, _ in formatted]
    for piece in pieces:
        at, end = bisect(offsets, piece.offset), piece.start
        while end < piece.end:
            offset, stored = formatted[at] if at < len(formatted) else (_BEYOND_ALL, b"")
            end = min(piece.end, piece.start + (offset - piece.offset) // piece.width)
            spans.ends.append(end)
            spans.properties.append(stored + piece.changes)
            at += 1
    return spans


def _not_word(file: olefile.OleFileIO) -> Exception:
    if file.exists("Workbook") or file.exists("Book"):
        return misnamed(".xls")
    return misnamed(".ppt") if file.exists("PowerPoint Document") else ValueError("it has no Word stream")
