"""One file to its passages, or to the reason why it has none."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import Block, Line
from reader.documents.passages import Passage, passages
from reader.errors import InputError, one_line
from reader.formats import limits
from reader.formats.files import OFFICE_SIGNATURE, ZIP_SIGNATURE, open_unpacked, read_bytes, read_text, text_head

KINDS = {
    **dict.fromkeys((".txt", ".text"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    **dict.fromkeys((".docx", ".docm", ".doc"), "Word"),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx"), "PowerPoint"),
    **dict.fromkeys((".xlsx", ".xlsm"), "Excel"),
    ".rst": "reStructuredText",
    ".pdf": "PDF",
    ".odt": "OpenDocument",
    ".rtf": "RTF",
    ".epub": "EPUB",
}
# What a place counts, where it is not lines.
UNITS = {"PDF": "page", "PowerPoint": "slide", "Excel": "row"}
UNITS |= dict.fromkeys(("Word", "OpenDocument", "RTF", "EPUB"), "paragraph")
# People may take these for documents that were searched, so they are named. Pictures and the like are not.
OTHERS = ".pages .mht .mhtml .eml .msg .ppt .odp .xls .ods .csv .zip".split()  # noqa: SIM905


class Content(NamedTuple):
    passages: list[Passage]
    problem: str = ""  # why there are none, or what they lack


class Mishap(Content):
    """The fault may not be the file's, so it is worth another try."""


def kind_of(path: Path) -> str:
    return KINDS.get(Path(path.name.lower().replace(".rst.txt", ".rst")).suffix, "text")


def unit_of(file: str) -> str:
    return UNITS.get(kind_of(Path(file)), "line")


def read_document(path: Path) -> Content:
    kind = kind_of(path)
    try:
        blocks, scanned = _blocks(path, kind)
        found = list(passages(blocks))
    except InputError as error:
        return _failure(error.__cause__, one_line(error).removeprefix(f"{one_line(str(path))}: "))
    except OSError as error:
        return _failure(error, error.strerror or one_line(error))
    except MemoryError:
        return Content([], f"reading it ran out of memory; the limit is {limits.DOCUMENT_MEMORY_BYTES:,} bytes")
    except (ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # each library has its own for a file that is not what its name says, or panics
        return Content([], f"it is damaged, or is not {kind} ({type(error).__name__})")
    if scanned:
        pages = ", ".join(map(str, scanned[:5])) + f" and {len(scanned) - 5:,} more" * (len(scanned) > 5)
        what = f"page {pages} is" if len(scanned) == 1 else f"pages {pages} are"
        return Content(found, f"{what} scanned, or in a font that cannot be read; run OCR on it first")
    return Content(found, "" if found else "it holds no text")


def _failure(error: BaseException | None, problem: str) -> Content:
    """A refusal ends only with a change that the walk notices. A disk or a network may simply work next time."""
    lasts = isinstance(error, PermissionError) or not getattr(error, "errno", None)
    return Content([], problem) if lasts else Mishap([], problem)


def _blocks(path: Path, kind: str) -> tuple[Iterable[Block], list[int]]:
    """Also the pages that could not be read. The readers are imported late, as only the workers need them."""
    if path.suffix.lower() in OTHERS:
        raise InputError(f"{path.suffix.lower()} files are not read; save it as .docx, .pptx, .xlsx, PDF, HTML or text")
    sizes.check(path.stat().st_size, limits.DOCUMENT_BYTES if kind in UNITS else limits.DOCUMENT_TEXT_BYTES, "bytes")
    if kind not in UNITS:
        return _text_blocks(path, kind), []
    if (content := path.read_bytes()).startswith(ZIP_SIGNATURE):
        sizes.check_archive(content)
    elif content.startswith(OFFICE_SIGNATURE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise InputError("it is encrypted; save a copy with no password")
    if kind == "PDF":
        from reader.documents.pdf import pdf_blocks

        return pdf_blocks(content)
    from reader.documents import markup, office, sheets

    blocks = {"Excel": sheets.sheet_blocks, "EPUB": markup.epub_blocks}.get(kind, office.office_blocks)(content)
    if UNITS[kind] == "paragraph":
        blocks = (x._replace(lines=[Line(line.text, place) for line in x.lines]) for place, x in enumerate(blocks, 1))
    return blocks, []


def _text_blocks(path: Path, kind: str) -> Iterable[Block]:
    from reader.documents import markdown, markup, plain

    if kind == "HTML":
        with open_unpacked(path) as file:
            text_head(file)
            content = read_bytes(file, limits.DOCUMENT_TEXT_BYTES)
        return markup.xhtml_blocks(content) if path.suffix.lower() == ".xhtml" else markup.html_blocks(content)
    with warnings.catch_warnings(action="ignore"):  # that it is in Windows-1252
        text = read_text(path, limits.DOCUMENT_TEXT_BYTES)
    if kind == "Markdown":
        sizes.check_markdown(text)
        return markdown.markdown_blocks(text)
    return plain.text_blocks(text) if kind == "text" else plain.rst_blocks(text)
