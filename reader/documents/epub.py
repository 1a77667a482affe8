"""EPUB: the chapters of its spine in order, each with the book's own style sheets."""

import io
import zipfile
from urllib.parse import quote, unquote, urljoin, urlsplit

import turbohtml

from reader.documents import sizes
from reader.documents.blocks import Block
from reader.documents.markup import xhtml_blocks
from reader.documents.styles import Links
from reader.errors import InputError
from reader.formats import limits

_TOP = "file:///"  # the URL that the top of the archive is given, so that links within it can be resolved


def epub_blocks(content: bytes) -> list[Block]:
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        names = set(book.namelist())
        if "META-INF/rights.xml" in names:
            raise InputError("it is encrypted; use a copy with no DRM")

        def read(url: str) -> bytes:
            name = _name(url)
            sizes.check(book.getinfo(name).file_size, limits.DOCUMENT_XML_BYTES, "bytes in one of its parts")
            return book.read(name)

        def read_sheet(url: str) -> bytes:
            is_there = url.startswith(_TOP) and _name(url) in names
            return read(url) if is_there and book.getinfo(_name(url)).file_size <= limits.STYLE_SHEET_BYTES else b""

        container = turbohtml.parse(read(f"{_TOP}META-INF/container.xml"))
        package_url = _TOP + quote(container.select("[full-path]")[0].attr("full-path") or "")
        package = turbohtml.parse(read(package_url))
        hrefs = {item.attr("id"): item.attr("href") or "" for item in package.select("[id][href]")}
        spine = (urljoin(package_url, hrefs[item.attr("idref")]) for item in package.select("[idref]"))
        chapters = {_name(url): url for url in spine}
        blocks = (block for url in chapters.values() for block in xhtml_blocks(read(url), Links(url, read_sheet)))
        return [block._replace(anchor=None) for block in blocks]


def _name(url: str) -> str:
    return unquote(urlsplit(url).path).lstrip("/")
