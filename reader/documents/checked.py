"""Named arrays in one file, with a checksum for each block of it.

Only what is read is checked, and it is checked each time. So opening a large file is quick, and damage is noticed even
if it comes days after the opening. The exception is `mapped`. The file holds its header's checksum and size, the header
in JSON, and the arrays.
"""

import json
import struct
import zlib
from collections.abc import Mapping
from mmap import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.errors import InputError

_OPENING = struct.Struct("<II")
_BLOCK_BYTES = 8192


class Damaged(InputError):
    """A file of the index is not as it was written."""

    def __init__(self) -> None:
        super().__init__("the index does not match its checksums. Is the disk failing?")


def packed(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """The content of a file with these arrays, each of which has one dimension."""
    layout, offset = {}, 0
    for name, array in arrays.items():
        layout[name] = array.dtype.str, offset, len(array)
        offset += array.nbytes
    body = b"".join(array.data for array in arrays.values())
    header = json.dumps({"arrays": layout, "checksums": _checksums(body)}).encode()
    return b"".join([_OPENING.pack(zlib.crc32(header), len(header)), header, body])


class CheckedArrays:
    """Reads what `packed` made. Each method raises `Damaged` if a checksum differs."""

    def __init__(self, content: bytes | mmap) -> None:
        if len(content) < _OPENING.size:
            raise Damaged
        checksum, size = _OPENING.unpack_from(content)
        self._content, self._body_start = content, _OPENING.size + size
        header = content[_OPENING.size : self._body_start]
        if not header or zlib.crc32(header) != checksum:
            raise Damaged
        stored = json.loads(header)
        self._layout, self._checksums = stored["arrays"], stored["checksums"]

    def length(self, name: str) -> int:
        return self._layout[name][2]

    def read(self, name: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """A copy of `array[start:stop]`, which later changes to the file cannot reach."""
        code, offset, length = self._layout[name]
        dtype, count = np.dtype(code), (length if stop is None else stop) - start
        first, skipped = divmod(offset + start * dtype.itemsize, _BLOCK_BYTES)
        end = skipped + count * dtype.itemsize
        last = first + (end + _BLOCK_BYTES - 1) // _BLOCK_BYTES
        blocks = self._content[self._body_start + first * _BLOCK_BYTES : self._body_start + last * _BLOCK_BYTES]
        if _checksums(blocks) != self._checksums[first:last]:
            raise Damaged
        return np.frombuffer(blocks[skipped:end], dtype)

    def mapped(self, name: str) -> NDArray[Any]:
        """The whole array in place, for one that is too large to copy and check at each use. It is checked only now."""
        self.read(name)
        code, offset, length = self._layout[name]
        return np.frombuffer(self._content, code, length, self._body_start + offset)

    def is_valid(self) -> bool:
        """Check the whole file."""
        return _checksums(self._content[self._body_start :]) == self._checksums


def _checksums(content: bytes) -> list[int]:
    view = memoryview(content)
    return [zlib.crc32(view[start : start + _BLOCK_BYTES]) for start in range(0, len(view), _BLOCK_BYTES)]
