"""Word vectors from GloVe, word2vec or fastText text: plain, gzipped, or in a zip such as GloVe's own."""

import io
import json
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from typing import BinaryIO, TextIO, cast

import numpy as np
from numpy.typing import NDArray

from reader.errors import InputError
from reader.formats.examples import excerpt
from reader.formats.files import ZIP_SIGNATURE, StrPath, check_packing, open_unpacked, peek, text_head

UNPACKED_BYTES = 8 << 30  # the largest GloVe file, 840B, has 5.6 GB
LINE_CHARACTERS = 1 << 20

_DEFAULT_DIMENSIONS = 300
_BLANK_LINES = 2_000
_BLOCK_CHARACTERS = 1 << 18
_BAD_BYTE = re.compile("[\udc80-\udcff]")
_HEADER = re.compile(r"\s*(\d{1,12})[ \t]+([1-9]\d{0,5})\s*", re.ASCII)

_Line = tuple[int, str]  # its number in the file, and its text


def load_vectors(path: StrPath, *, dimensions: int | None = None) -> tuple[list[str], NDArray[np.float32]]:
    """The words of a file in order, and their vectors [words, dimensions]. A repeated word keeps its first vector.

    In a zip of several files, `dimensions` picks the member, and is 300 by default. Otherwise it is only checked.
    """
    with open_unpacked(path) as file:
        if not peek(file).startswith(ZIP_SIGNATURE):
            return _read_vectors(file, dimensions)
        with zipfile.ZipFile(file) as archive, _open_member(archive, dimensions) as member:
            return _read_vectors(member, dimensions)


def _open_member(archive: zipfile.ZipFile, dimensions: int | None) -> BinaryIO:
    names = [name for name in archive.namelist() if name.endswith((".txt", ".vec")) and "__MACOSX/" not in name]
    wanted = dimensions or _DEFAULT_DIMENSIONS
    chosen = names if len(names) == 1 else [name for name in names if re.search(rf"(?<!\d){wanted}d", name)]
    if len(chosen) != 1:
        held = excerpt(", ".join(archive.namelist()), 200)
        raise InputError(f"expected one .txt or .vec file of {wanted}d vectors in the archive, which holds: {held}")
    member = archive.getinfo(chosen[0])
    _check_size(member.file_size)
    check_packing(member.file_size, member.compress_size)
    try:
        return cast(BinaryIO, archive.open(chosen[0]))
    except RuntimeError as error:  # encrypted, or packed by a method that Python lacks
        raise InputError(f"cannot unpack {excerpt(chosen[0])} ({error}); unpack it yourself") from None


def _check_size(size: int) -> None:
    if size > UNPACKED_BYTES:
        raise InputError(f"larger than the limit of {UNPACKED_BYTES:,} bytes, unpacked")


def _read_vectors(file: BinaryIO, dimensions: int | None) -> tuple[list[str], NDArray[np.float32]]:
    blocks = _blocks(io.TextIOWrapper(file, json.detect_encoding(text_head(file)), "surrogateescape"))
    first = next(blocks, None)
    if first is None:
        raise InputError("expected word vectors, got an empty file")
    header = _HEADER.fullmatch(first[0][1])
    width = int(header[2]) if header else _count_numbers(first[0])
    if dimensions not in (None, width):
        raise InputError(f"expected vectors of {dimensions} dimensions, got {width}")

    words: dict[str, None] = {}
    values = bytearray()  # grows in place, where joining blocks would hold every vector twice
    rows, cut = 0, []
    for block in filter(None, chain([first[1:] if header else first], blocks)):
        block_words, vectors = _parse_block(block, width)
        rows += len(block)
        for (number, _), word, vector in zip(block, block_words, vectors, strict=True):
            if not word.isascii() and _BAD_BYTE.search(word):
                cut.append(str(number))
            elif word not in words:
                words[word] = None
                values += vector.data
    if header and int(header[1]) != rows:
        raise InputError(f"the header line promises {int(header[1]):,} vectors, but the file has {rows:,}")
    if cut:  # word2vec cuts a long word at a number of bytes, which can fall within a character
        lines = excerpt(", ".join(cut))
        warnings.warn(f"skipped {len(cut):,} of the vectors, whose word is not UTF-8: line {lines}", stacklevel=3)
    if not words:
        raise InputError("expected word vectors, got only a header line")
    return list(words), np.frombuffer(values, np.float32).reshape(-1, width)


def _blocks(stream: TextIO) -> Iterator[list[_Line]]:
    """The lines that are not blank, a block at a time."""
    number, size, unfinished = 1, 0, ""
    for text in chain(iter(lambda: stream.read(_BLOCK_CHARACTERS), ""), "\n"):
        size += len(text)
        _check_size(size)
        *lines, unfinished = (unfinished + text).split("\n")
        if len(unfinished) > LINE_CHARACTERS:
            raise InputError(f"line {number + len(lines)}: expected a word and its vector, got a far longer line")
        if block := [(index, line) for index, line in enumerate(lines, number) if line and not line.isspace()]:
            yield block
        elif len(lines) > _BLANK_LINES:
            raise InputError(f"line {number}: expected a word and its vector, got thousands of blank lines")
        number += len(lines)


def _numbers(rows: Sequence[str], width: int) -> NDArray[np.float32] | None:
    """Parse rows as [rows, width], or None unless each is `width` finite numbers with single spaces between them."""
    try:
        values = np.loadtxt(rows, np.float32, comments=None, delimiter=" ", ndmin=2) if all(rows) else np.empty(0, "f")
    except ValueError:
        return None
    return values if values.shape == (len(rows), width) and np.isfinite(values).all() else None


def _parse_block(block: list[_Line], width: int) -> tuple[list[str], NDArray[np.float32]]:
    # Nearly always the word ends at the first space. Where it does not, the numbers fail to parse.
    words, _, numbers = zip(*(line.rstrip(" ").partition(" ") for _, line in block), strict=True)
    if all(words) and (vectors := _numbers(numbers, width)) is not None:
        return list(words), vectors
    words, numbers = zip(*(_split_line(line, width) for line in block), strict=True)
    if (vectors := _numbers(numbers, width)) is not None:
        return list(words), vectors
    number, bad = next(
        (number, field)
        for (number, _), row in zip(block, numbers, strict=True)
        if _numbers([row], width) is None
        for field in row.split(" ")
        if _numbers([field], 1) is None
    )
    raise InputError(f"line {number}: expected a finite number, got '{excerpt(bad)}'")


def _split_line(line: _Line, width: int) -> tuple[str, str]:
    """Split a line into its word and its numbers. It splits from the right, since a word may contain white space."""
    number, text = line
    fields = _fields(text)
    # A word that ends in a number cannot be told from a row that is too long.
    if len(fields) <= width or (len(fields) > width + 1 and _is_number(fields[-width - 1])):
        raise InputError(f"line {number}: expected a word and {width} numbers, got {len(fields) - 1}")
    return " ".join(fields[:-width]) or " ", " ".join(fields[-width:])


def _count_numbers(line: _Line) -> int:
    number, text = line
    width = sum(1 for _ in takewhile(_is_number, reversed(_fields(text)[1:])))
    if not width:
        raise InputError(f"line {number}: expected a word and its vector, got '{excerpt(text, 40)}'")
    return width


def _fields(text: str) -> list[str]:
    return re.split(r"[ \t]+", text.rstrip(" \t"))


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
