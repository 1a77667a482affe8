"""Large arrays that took long to prepare, kept in the cache and mapped, so that only what is used takes memory.

A file is a checksum, a line of JSON that says where each array lies, and the arrays, each from the start of a page.
"""

import json
import mmap
import warnings
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from io import BufferedReader
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reader.data.prepared import Arrays, prepared_folder
from reader.errors import one_line
from reader.formats.storage import atomic_write, erase

_PAGE = 4096
_READ_AT_ONCE = 64 * _PAGE  # which stays in the processor's cache
_CHECKSUM_BYTES = 8


def mapped(name: str, build: Callable[[], Arrays]) -> Arrays:
    """The arrays that are kept under this name. If there are none, or they are damaged, they are built and kept.

    Of two processes that want them at once, one builds them while the other waits.
    """
    path = prepared_folder() / "mapped" / f"{name}.arrays"
    if arrays := _read(path):
        return arrays
    from filelock import FileLock  # which a start with a filled cache need not wait for

    with ExitStack() as held:
        with suppress(OSError):  # writing will then say what is wrong
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))
        if arrays := _read(path):
            return arrays
        arrays = build()
        try:
            _write(path, arrays)
        except OSError as error:
            warnings.warn(f"the next start will be as slow: cannot write the cache ({one_line(error)})", stacklevel=2)
        return _read(path) or arrays


def _read(path: Path) -> Arrays | None:
    """None if the file is absent or damaged."""
    try:
        with path.open("rb") as file:
            header = file.read(_PAGE)
            checksum, index = header[:_CHECKSUM_BYTES], header[_CHECKSUM_BYTES:]
            if checksum != _checksum(path.name.encode() + index, _blocks(file)):
                return None
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError):  # the latter if it ends within a page
        return None
    return {name: np.ndarray(shape, dtype, content, start) for name, dtype, shape, start in json.loads(index)}


def _blocks(file: BufferedReader) -> Iterator[NDArray[np.uint8]]:
    """The rest of a file, through one buffer. To check it through the map would bring all of it into this process."""
    buffer = np.empty(_READ_AT_ONCE, np.uint8)
    while count := file.readinto(buffer.data):
        yield buffer[:count]


def _checksum(header: bytes, blocks: Iterable[NDArray[np.uint8]]) -> bytes:
    """A CRC of each page's sum, which is several times as fast as a CRC of the pages. Blocks hold whole pages."""
    value = zlib.crc32(header)
    for block in blocks:
        value = zlib.crc32(block.view(np.uint64).reshape(-1, _PAGE // 8).sum(1).data, value)
    return f"{value:0{_CHECKSUM_BYTES}x}".encode()


def _write(path: Path, arrays: Arrays) -> None:
    """The caller holds the file's lock, so any partial file is that of a writer that was killed."""
    for partial in path.parent.glob(f".{path.name}.*.partial"):
        erase(partial)
    entries, blocks, start = [], [], _PAGE
    for name, array in arrays.items():
        content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        whole_pages, rest = np.split(content, [len(content) // _PAGE * _PAGE])
        last_page = np.pad(rest, (0, _PAGE - len(rest)))
        entries.append((name, array.dtype.str, array.shape, start))
        blocks += [whole_pages, last_page]
        start += len(whole_pages) + _PAGE
    index = json.dumps(entries).encode().ljust(_PAGE - _CHECKSUM_BYTES)
    with atomic_write(path) as file:
        file.write(_checksum(path.name.encode() + index, blocks) + index)
        for block in blocks:
            file.write(block.data)
