"""Two things that tantivy can do to its own files, and does not offer to Python."""

import json
import struct
import zlib
from contextlib import suppress
from pathlib import Path

_TAIL = struct.Struct("<II")  # each file ends in JSON with the CRC-32 of the rest, that JSON's length, and a constant
_BLOCK_BYTES = 1 << 20


def sweep(folder: Path) -> list[Path]:
    """Delete the files of segments that are no longer part of the index, and give the others."""
    live = {one["segment_id"].replace("-", "") for one in json.loads((folder / "meta.json").read_bytes())["segments"]}
    kept = []
    for path in folder.iterdir():
        if (segment := path.name.partition(".")[0]) in live:
            kept.append(path)
        elif segment not in ("", "meta"):
            with suppress(OSError):  # Windows keeps a file that is still mapped
                path.unlink()
    return kept


def verify(folder: Path) -> None:
    """Raises ValueError, as tantivy does, if anything is damaged."""
    try:
        is_sound = not any(folder.iterdir()) or all(map(_matches_checksum, sweep(folder)))
    except (OSError, KeyError, TypeError):  # in the list of segments, or in a file's ending
        is_sound = False
    if not is_sound:
        raise ValueError("a file does not match its checksum")


def _matches_checksum(path: Path) -> bool:
    with path.open("rb") as file:
        end = file.seek(-_TAIL.size, 2)
        size = file.seek(end - _TAIL.unpack(file.read())[0])
        expected, found = json.loads(file.read(end - size))["crc"], 0
        file.seek(0)
        for start in range(0, size, _BLOCK_BYTES):
            found = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), found)
    return found == expected
