"""Limits on a document that are checked on its bytes, before anything parses it."""

import io
import re
import zipfile

from reader.errors import InputError
from reader.formats import limits

_RULE = re.compile(r"[ \t>]*+[-:|][-:| \t]*+")  # the line under a table's titles


def check(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"it has {count:,} {what}; the limit is {limit:,}")


def check_archive(content: bytes) -> None:
    """For a zip of XML, as an office file or an EPUB is."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = [
            part for part in archive.infolist() if part.filename.endswith((".xml", ".rels", "html", ".htm", ".opf"))
        ]
        if sum(part.file_size for part in parts) > limits.DOCUMENT_XML_BYTES:
            raise InputError(f"it unpacks to more than the limit of {limits.DOCUMENT_XML_BYTES:,} bytes")
        tags = sum(xml.count(b"<") - xml.count(b"</") for xml in map(archive.read, parts))
    check(tags, limits.DOCUMENT_XML_TAGS, "XML elements")


def check_markdown(text: str) -> None:
    """Every row has as many cells as its table has columns, however few are written."""
    cells = columns = size = longest = 0
    for line in text.splitlines():
        if not line.strip():
            columns = size = 0
        elif not columns and "|" in line and _RULE.fullmatch(line):
            columns = line.strip(" \t>|").count("|") + 1
        if columns:
            cells, size = cells + columns, size + len(line)
            longest = max(longest, size)
    check(cells, limits.DOCUMENT_CELLS, "cells in its tables")
    check(longest, limits.DOCUMENT_TABLE_CHARACTERS, "characters in one table")
