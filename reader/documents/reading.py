"""One file to its passages, or to the reason why it has none.

Asking imports this module, so each kind's reader and its libraries are imported only when such a file is read.
"""

import os
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import Block, Kind, Line
from reader.documents.linked import LinkedFiles
from reader.documents.passages import Passage, passages
from reader.errors import InputError, one_line
from reader.formats import limits, refusals
from reader.formats.files import OFFICE_SIGNATURE, ZIP_SIGNATURE, check_is_text, decode_bytes, open_unpacked, read_bytes

KINDS = {
    **dict.fromkeys((".txt", ".text"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".mht", ".mhtml"), "MHTML"),
    **dict.fromkeys((".docx", ".docm", ".doc"), "Word"),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx"), "PowerPoint"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "a workbook"),
    **dict.fromkeys((".csv", ".tsv"), "CSV"),
    ".rst": "reStructuredText",
    ".pdf": "PDF",
    ".odt": "OpenDocument",
    ".rtf": "RTF",
    ".epub": "EPUB",
    ".eml": "mail",
    ".ipynb": "a notebook",
}
# What a place counts, where it is not lines. The other kinds are text, and have the lower limit on size.
UNITS = {"PDF": "page", "PowerPoint": "slide", "a workbook": "row", "a notebook": "cell"}
UNITS |= dict.fromkeys(("Word", "OpenDocument", "RTF", "EPUB", "MHTML", "mail"), "paragraph")
# People may take these for documents that were searched, so they are named. Pictures and the like are not.
OTHERS = ".pages", ".msg", ".mbox", ".ppt", ".odp", ".xlsb", ".zip"

_MOST_NAMED = 5  # scanned pages
_MIME_HEADERS = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*(?:[\w-]+:.*\n(?:[ \t].*\n)*)*?(?:mime-version|content-type):")
_HTML_START = re.compile(
    rb"(?i)(?:\xef\xbb\xbf|\xff\xfe)?\s*<(?:!doctype|html|head|body|meta|table|\?xml[^>]*>\s*<(?:!d|html))"
)
_HEAD_BYTES = 4096


class Content(NamedTuple):
    passages: list[Passage]
    problem: str = ""  # why there are none, or what they lack


class Mishap(Content):
    """The fault may not be the file's, so it is worth another try."""


def kind_of(path: Path) -> str:
    return KINDS.get(os.path.splitext(path.name.lower().replace(".rst.txt", ".rst"))[1], "text")


def unit_of(file: str) -> str:
    return UNITS.get(kind_of(Path(file)), "line")


def read_document(path: Path, linked: LinkedFiles | None = None) -> Content:
    """`linked` opens a page's style sheets. Without it, those are read that lie in the page's folder or below."""
    try:
        blocks, problem = _blocks(path, _content(path), linked or LinkedFiles([path]))
        if unit_of(path.name) == "paragraph":
            blocks = (_at(place, block) for place, block in enumerate(blocks, 1))
        found = list(passages(blocks))
    except InputError as error:
        return _failure(error.__cause__, one_line(error).removeprefix(f"{one_line(str(path))}: "))
    except OSError as error:
        return _failure(error, error.strerror or one_line(error))
    except MemoryError:
        return Content([], f"reading it ran out of memory; the limit is {limits.DOCUMENT_MEMORY_BYTES:,} bytes")
    except (ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # Each library has its own for a file that is not what its name says, or panics.
        return Content([], _damaged(path, error))
    return Content(found, problem if found or problem else "it holds no text")


def _at(place: int, block: Block) -> Block:
    return block._replace(lines=[Line(line.text, place) for line in block.lines])


def _damaged(path: Path, error: BaseException) -> str:
    return f"it is damaged, or is not {kind_of(path)} ({type(error).__name__})"


def _failure(error: BaseException | None, problem: str) -> Content:
    """A refusal ends only with a change that the walk notices. A disk or a network may simply work next time."""
    lasts = isinstance(error, PermissionError) or not getattr(error, "errno", None)
    return Content([], problem) if lasts else Mishap([], problem)


def _content(path: Path) -> bytes:
    """The file's bytes. Text may be gzipped."""
    _check_name_and_size(path, path.stat().st_size)
    if kind_of(path) in UNITS:
        return path.read_bytes()
    with open_unpacked(path) as file:
        return read_bytes(file, limits.DOCUMENT_TEXT_BYTES)


def _check_name_and_size(path: Path, size: int) -> None:
    if path.suffix.lower() in OTHERS:
        raise InputError(f"{path.suffix.lower()} files are not read; save it as .docx, .pptx, .xlsx, PDF, HTML or text")
    sizes.check(size, limits.DOCUMENT_BYTES if kind_of(path) in UNITS else limits.DOCUMENT_TEXT_BYTES, "bytes")


def _kind_of_content(path: Path, content: bytes) -> str:
    """Wikis and other web programs export a page, or a table with tabs, under the suffix of Word or Excel."""
    kind, head = kind_of(path), content[:_HEAD_BYTES]
    if kind not in ("Word", "a workbook", "MHTML"):
        return kind
    if _HTML_START.match(head.replace(b"\0", b"")):
        kind = "HTML"
    elif _MIME_HEADERS.match(head):
        return "MHTML"
    elif path.suffix.lower() == ".xls" and b"\t" in head and not head.startswith((ZIP_SIGNATURE, OFFICE_SIGNATURE)):
        kind = "CSV"
    if kind not in UNITS:
        sizes.check(len(content), limits.DOCUMENT_TEXT_BYTES, "bytes")
    return kind


def _blocks(path: Path, content: bytes, linked: LinkedFiles, nesting: int = 0) -> tuple[Iterable[Block], str]:
    """The blocks of a file, and what they lack. `nesting` counts the mails that the file is attached within."""
    if not content:
        return [], ""
    kind = _kind_of_content(path, content)
    blocks, problem = _blocks_of_kind(kind, path, content, linked, nesting)
    if kind_of(path) == "a workbook" and kind != "a workbook":
        # A row is cited with its sheet, which Excel names after such a file. A page's rows count on from its titles.
        rows = blocks if kind == "CSV" else (_at(row, block) for row, block in enumerate(blocks, 2))
        blocks = [Block([Line(path.stem, 1)], Kind.HEADING, 0), *rows]
    return blocks, problem


def _blocks_of_kind(
    kind: str, path: Path, content: bytes, linked: LinkedFiles, nesting: int
) -> tuple[Iterable[Block], str]:
    if kind == "HTML":
        from reader.documents import markup, styles

        check_is_text(content)
        read = markup.xhtml_blocks if path.suffix.lower() == ".xhtml" else markup.html_blocks
        return read(content, styles.Links(path.absolute().as_uri(), linked.read)), ""
    if kind not in UNITS or kind == "a notebook":
        return _text_blocks(kind, decode_bytes(content)[0]), ""
    if kind in ("mail", "MHTML"):
        from reader.documents import mail

        if kind == "MHTML":
            return mail.mhtml_blocks(content), ""
        return mail.mail_blocks(content, partial(_attachment, nesting + 1))
    if content.startswith(ZIP_SIGNATURE):
        sizes.check_archive(content)
    elif content.startswith(OFFICE_SIGNATURE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise refusals.encrypted()
    if kind == "PDF":
        from reader.documents.pdf import pdf_blocks

        blocks, scanned = pdf_blocks(content)
        return blocks, _about_scans(scanned)
    return _packed_blocks(kind, content), ""


def _text_blocks(kind: str, text: str) -> Iterable[Block]:
    match kind:
        case "Markdown":
            from reader.documents.markdown import markdown_blocks

            return markdown_blocks(text)
        case "reStructuredText":
            from reader.documents.rst import rst_blocks

            return rst_blocks(text)
        case "CSV":
            from reader.documents.delimited import csv_blocks

            return csv_blocks(text)
        case "a notebook":
            from reader.documents.notebook import notebook_blocks

            return notebook_blocks(text)
    from reader.documents.plain import text_blocks

    return text_blocks(text)


def _packed_blocks(kind: str, content: bytes) -> Iterable[Block]:
    match kind:
        case "EPUB":
            from reader.documents.epub import epub_blocks

            return epub_blocks(content)
        case "a workbook":
            from reader.documents.sheets import sheet_blocks

            return sheet_blocks(content)
    from reader.documents.office import office_blocks

    return office_blocks(content)


def _attachment(nesting: int, name: str, content: bytes) -> tuple[list[Block], str]:
    """An attachment that cannot be read costs the mail nothing else. It may open no file, not even a style sheet."""
    path = Path(name.replace("\0", ""))
    if path.suffix.lower() not in KINDS:
        return [], "its kind is not read"
    try:
        sizes.check(nesting, limits.DOCUMENT_MAIL_NESTING, "mails around it")
        _check_name_and_size(path, len(content))
        blocks, problem = _blocks(path, content, LinkedFiles([]), nesting)
        return list(blocks), problem
    except InputError as error:
        return [], one_line(error)
    except (ImportError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except BaseException as error:
        return [], _damaged(path, error)


def _about_scans(pages: list[int]) -> str:
    if not pages:
        return ""
    named = ", ".join(map(str, pages[:_MOST_NAMED]))
    if len(pages) > _MOST_NAMED:
        named += f" and {len(pages) - _MOST_NAMED:,} more"
    subject = f"page {named} is" if len(pages) == 1 else f"pages {named} are"
    return f"{subject} scanned, or in a font that cannot be read; run OCR on it first"
