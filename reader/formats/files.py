"""From a path to text and JSON values: gzip, encodings, and the limits on size and nesting."""

import gzip
import io
import json
import os
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from reader.errors import InputError

StrPath = str | os.PathLike[str]

UNPACKED_BYTES = 1 << 30
NESTING_LEVELS = 100
FALLBACK_ENCODING = "cp1252"
ZIP_SIGNATURE = b"PK\x03\x04"

_HEAD_BYTES = 4096
_BLOCK_BYTES = 1 << 20
_SIGNATURES = {
    ZIP_SIGNATURE: "a zip archive or an Office file (.xlsx, .docx); unpack it, or save it as CSV or plain text",
    b"\xd0\xcf\x11\xe0": "an Office file (.xls, .doc); save it as CSV or plain text",
    b"%PDF-": "a PDF file; extract its text first",
    b"PAR1\x15": "a Parquet file; export it as JSON Lines",
}
_CONTROL = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_JSON_SPACE = re.compile("[ \t\r\n\ufeff]*")


@contextmanager
def open_unpacked(path: StrPath) -> Iterator[BinaryIO]:
    """Open a file or pipe, plain or gzipped. Whatever goes wrong inside becomes an InputError that names it."""
    try:
        with open(path, "rb") as file:
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if peek(file).startswith(b"\x1f\x8b") else file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: the archive is damaged or cut short ({error})") from None
    except OSError as error:
        cause = "expected a file, got a folder" if os.path.isdir(path) else error.strerror or error
        raise InputError(f"{path}: {cause}") from error


def peek(file: BinaryIO) -> bytes:
    """The first bytes of an open file, which stay unread."""
    return cast(io.BufferedReader, file).peek(_HEAD_BYTES)[:_HEAD_BYTES]


def text_encoding(head: bytes) -> str:
    """The Unicode encoding of a file that starts with `head`. Refuses a file that is not text."""
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(f"expected text, got {kind}")
    encoding = json.detect_encoding(head)
    if _is_binary(head.decode(encoding, "replace"), encoding):
        raise InputError("expected text, got binary data")
    return encoding


def _is_binary(sample: str, encoding: str) -> bool:
    # Without a byte-order mark, UTF-16 or UTF-32 is a guess from two zero bytes, which many binary files have.
    if encoding.endswith(("-le", "-be")) and sum(map(str.isascii, sample)) < len(sample) / 2:
        return True
    # One random byte in ten is a control character. Text from PDFs and terminals has some too, but decodes cleanly.
    share = 0.03 if "\ufffd" in sample[:-1] else 0.3
    return len(_CONTROL.findall(sample)) > share * len(sample)


def read_text(path: StrPath) -> str:
    """The text of a file, plain or gzipped, with its line endings untouched."""
    with open_unpacked(path) as file:
        return decode_file(file)[0]


def decode_file(file: BinaryIO) -> tuple[str, str]:
    """All the text of an open file, and the encoding that it was in."""
    data = bytearray(file.read(_BLOCK_BYTES))
    encoding = text_encoding(bytes(data[:_HEAD_BYTES]))
    stored_bytes = os.fstat(file.fileno()).st_size
    while block := file.read(_BLOCK_BYTES):
        data += block
        if max(len(data), stored_bytes) > UNPACKED_BYTES:
            raise InputError(f"larger than the limit of {UNPACKED_BYTES:,} bytes, unpacked")
    try:
        return data.decode(encoding), encoding
    except UnicodeDecodeError as error:
        if encoding == "utf-8" and (text := _decode_fallback(data)) is not None:
            return text, FALLBACK_ENCODING
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        raise InputError(f"line {line}: not valid {error.encoding.upper()} text; save the file as UTF-8") from None


def _decode_fallback(data: bytearray) -> str | None:
    """Read as Excel's plain CSV is written, unless this is UTF-8 with a few bad bytes, which that would garble."""
    valid = data.decode("utf-8", "ignore")
    valid_characters = len(valid) - len(valid.encode("ascii", "ignore"))
    if valid_characters >= len(data) - len(valid.encode()):
        return None
    try:
        return data.decode(FALLBACK_ENCODING)
    except UnicodeDecodeError:
        return None


def parse_json(text: str) -> object:
    """The one JSON value in `text`."""
    values = list(json_values(text))
    if len(values) != 1:
        raise InputError(f"expected one JSON value, got {len(values):,}")
    return values[0]


def json_values(text: str) -> Iterator[object]:
    """Each top-level value of `text`: one for a JSON file, one a line for JSON Lines."""
    decoder = json.JSONDecoder()
    too_deep = f"JSON is nested deeper than the limit of {NESTING_LEVELS} levels"
    position = 0
    while (position := cast(re.Match[str], _JSON_SPACE.match(text, position)).end()) < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            raise InputError(f"not valid JSON at line {error.lineno}, column {error.colno}: {cause}") from None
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
