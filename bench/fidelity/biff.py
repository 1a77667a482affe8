"""An .xls file with each formula replaced by its saved value. No setting keeps LibreOffice from working them out."""

import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

import olefile

_FORMULA, _STRING, _NUMBER, _LABEL, _BOOLERR, _BLANK, _FILEPASS = 0x6, 0x207, 0x203, 0x204, 0x205, 0x201, 0x2F
_IGNORED = 0x7FFF  # no record has this type
_HEADER = struct.Struct("<HH")  # a record's type and length
_CELL = 6  # bytes of a cell's row, column and format, which its value follows
_TEXT, _TRUTH, _ERROR = range(3)  # the first byte of a formula's value, if that is no number

Record = tuple[int, bytes]


def copy_as_saved(file: Path, copy: Path) -> None:
    """The stream of records keeps its length, so the offsets of its sheets still hold."""
    shutil.copy(file, copy)
    with olefile.OleFileIO(str(copy), write_mode=True) as container:
        name = "Workbook" if container.exists("Workbook") else "Book"
        stream = container.openstream(name).read()
        records = list(_records(stream))
        if all(kind != _FILEPASS for kind, _ in records):
            made = b"".join(_HEADER.pack(kind, len(body)) + body for kind, body in _with_values(records))
            container.write_stream(name, made + stream[len(made) :])


def _records(stream: bytes) -> Iterator[Record]:
    at = 0
    while at + _HEADER.size <= len(stream):
        kind, length = _HEADER.unpack_from(stream, at)
        at += _HEADER.size + length
        if at <= len(stream):
            yield kind, stream[at - length : at]


def _with_values(records: list[Record]) -> list[Record]:
    """A text comes in a record of its own, soon after its formula, which hands the cell's place on to it."""
    made, waiting = list(records), None
    for at, (kind, body) in enumerate(records):
        if kind == _STRING and waiting is not None:
            formula = records[waiting][1]
            made[waiting], made[at], waiting = (_IGNORED, formula[_CELL:]), (_LABEL, formula[:_CELL] + body), None
        elif kind == _FORMULA:
            value, waiting = body[_CELL : _CELL + 8], None
            if not value.endswith(b"\xff\xff"):
                made[at] = _NUMBER, body
            elif value[0] == _TEXT:
                waiting = at
            elif value[0] in (_TRUTH, _ERROR):
                made[at] = _BOOLERR, body[:_CELL] + bytes([value[2], value[0] == _ERROR]) + body[_CELL + 2 :]
            else:
                made[at] = _BLANK, body
    return made
