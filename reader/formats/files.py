"""From a path to text and JSON values: gzip, encodings, and the limits on size and nesting."""

import gzip
import io
import json
import math
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from reader.errors import InputError

StrPath = str | os.PathLike[str]

UNPACKED_BYTES = 1 << 30
PACKING = 100  # a file may unpack to this many times its size. Prose gives 3
ANY_PACKING_BYTES = 1 << 26  # any file may unpack to this size, however small it is
NESTING_LEVELS = 100
ZIP_SIGNATURE = b"PK\x03\x04"
OFFICE_SIGNATURE, PARQUET_SIGNATURE = b"\xd0\xcf\x11\xe0", b"PAR1\x15"

_HEAD_BYTES, _BLOCK_BYTES = 4096, 1 << 20
_SIGNATURES = {
    ZIP_SIGNATURE: "a zip archive or an Office file (.xlsx, .docx); unpack it, or save it as CSV or plain text",
    OFFICE_SIGNATURE: "an Office file (.xls, .doc); save it as CSV or plain text",
    b"%PDF-": "a PDF file; extract its text first",
    PARQUET_SIGNATURE: "a Parquet file",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_JSON_SPACE = re.compile("[ \t\r\n\ufeff]*")


class _Gzip(gzip.GzipFile):
    """A gzip reader that enforces the limit on compression ratio as it reads.

    A pipe is exempt, because it cannot tell how much has been read from it.
    """

    def __init__(self, packed: BinaryIO) -> None:
        super().__init__(fileobj=packed)
        self._packed = packed

    def read1(self, size: int = -1) -> bytes:
        if self._packed.seekable():
            check_packing(self.tell(), self._packed.tell())
        return super().read1(size)


@contextmanager
def open_unpacked(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file or pipe, plain or gzipped. A failure to read it becomes an InputError that names the path."""
    try:
        with open(path, "rb") as file:
            yield cast(BinaryIO, _Gzip(file)) if peek(file).startswith(b"\x1f\x8b") else file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeError:
        raise InputError(f"{path}: expected UTF-8 text, got other bytes") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the archive is damaged or cut short ({error})") from None
    except OSError as error:
        cause = "expected a file, got a folder" if os.path.isdir(path) else error.strerror or error
        raise InputError(f"{path}: {cause}") from error


def is_repository(name: StrPath, base: Path = Path()) -> bool:
    """Whether a name should be looked up as a Hugging Face repository.

    A name such as "runs/v8" beside an existing "runs" is a mistyped path, and is not sent to the network.
    """
    is_id = isinstance(name, str) and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name, re.ASCII)
    return bool(is_id) and not (base / name).parent.exists()


def peek(file: BinaryIO) -> bytes:
    """The first bytes of an open file, without consuming them."""
    return cast(io.BufferedReader, file).peek(_HEAD_BYTES)[:_HEAD_BYTES]


def text_head(file: BinaryIO) -> bytes:
    """The first bytes of an open file, without consuming them. Raises if it is a known binary format."""
    head = peek(file)
    check_is_text(head)
    return head


def check_is_text(head: bytes) -> None:
    """Raise, with advice, if `head` begins a common kind of file that is not text."""
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(f"expected text, got {kind}")


def read_text(path: StrPath, most_bytes: int | None = None) -> str:
    """The text of a file, plain or gzipped, with its line endings untouched."""
    with open_unpacked(path) as file:
        text, is_unicode = decode_file(file, most_bytes)
    if not is_unicode:
        warnings.warn(f"{path} is not UTF-8, so its text was read as Windows-1252", stacklevel=2)
    return text


def read_bytes(file: BinaryIO, most_bytes: int | None = None) -> bytes:
    check_size(os.fstat(file.fileno()).st_size, most_bytes)
    content = io.BytesIO()
    while content.write(cast(io.BufferedReader, file).read1(_BLOCK_BYTES)):
        check_size(content.tell(), most_bytes)
    return content.getvalue()


def check_size(size: int, most_bytes: int | None = None) -> None:
    if size > (limit := most_bytes or UNPACKED_BYTES):
        raise InputError(f"larger than the limit of {limit:,} bytes, unpacked")


def check_packing(unpacked: int, packed: int) -> None:
    if unpacked > max(ANY_PACKING_BYTES, PACKING * packed):
        raise InputError(
            f"it unpacks to more than the limit of {PACKING} times its size; unpack it, or save it as text"
        )


def decode_file(file: BinaryIO, most_bytes: int | None = None) -> tuple[str, bool]:
    """All the text of an open file, and whether it was in Unicode. Otherwise it was read as Windows-1252."""
    text_head(file)
    return decode_bytes(read_bytes(file, most_bytes))


def decode_bytes(content: bytes) -> tuple[str, bool]:
    """The text of some bytes, and whether they were in Unicode. Otherwise they were read as Windows-1252."""
    from charset_normalizer import from_bytes

    check_is_text(content)
    encodings = [json.detect_encoding(content).removesuffix("-sig"), "cp1252"]
    # Valid Unicode always wins. The library would otherwise guess by appearance, or by a charset that the text names.
    readings = from_bytes(
        content,
        cp_isolation=encodings,
        threshold=math.inf,
        preemptive_behaviour=False,
        enable_fallback=False,
    )
    reading = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
    text = str(reading or "")
    is_unicode = reading is not None and reading.encoding != "cp1252"
    # One random byte in ten is a control character. Text from PDFs and terminals has some too, but it is Unicode.
    allowed_share = 0.3 if is_unicode else 0.03
    head = text[:_HEAD_BYTES]
    if reading is None or len(_CONTROL.findall(head)) > allowed_share * len(head):
        raise InputError("expected text, got binary data or a damaged encoding; save the file as UTF-8")
    return text, is_unicode


def parse_json(text: str, first_line: int = 1) -> object:
    """The one JSON value in `text`."""
    values = list(json_values(text, first_line))
    if len(values) != 1:
        raise InputError(f"expected one JSON value, got {len(values):,}")
    return values[0]


def json_values(text: str, first_line: int = 1) -> Iterator[object]:
    """Each top-level value of `text`: one for a JSON file, one a line for JSON Lines."""
    decoder = json.JSONDecoder()
    too_deep = f"JSON is nested deeper than the limit of {NESTING_LEVELS} levels"
    position = 0
    while (position := cast(re.Match[str], _JSON_SPACE.match(text, position)).end()) < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            line = first_line + error.lineno - 1
            raise InputError(f"not valid JSON at line {line}, column {error.colno} ({error.msg})") from None
        except RecursionError:
            raise InputError(too_deep) from None
        except ValueError:
            raise InputError("a JSON number has thousands of digits") from None
        if _is_too_deep(value):
            raise InputError(too_deep)
        yield value


def _is_too_deep(value: object) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(NESTING_LEVELS):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True
