"""One file to its passages, or to the reason why it has none."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from reader.documents import plain, sizes
from reader.documents.passages import Block, Passage, passages
from reader.errors import InputError, one_line
from reader.formats import limits
from reader.formats.files import OFFICE_SIGNATURE, read_text

KINDS = {
    **dict.fromkeys((".txt", ".text", ".rst"), "text"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "Markdown"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "HTML"),
    ".pdf": "PDF",
    **dict.fromkeys((".docx", ".docm"), "Word"),
}
# People may take these for documents that were searched, so they are named. Pictures and the like are not.
OTHERS = ".doc .rtf .odt .pages .epub .mht .mhtml .eml .msg .ppt .pptx .odp .xls .xlsx .ods .csv .zip".split()  # noqa: SIM905


class Content(NamedTuple):
    passages: list[Passage]
    problem: str = ""  # why there are none, or what they lack


class Mishap(Content):
    """The fault may not be the file's, so it is worth another try."""


def kind_of(path: Path) -> str:
    return KINDS.get(path.suffix.lower(), "text")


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
    except RecursionError:
        return Content([], "its markup is nested deeper than the limit of about 450 levels")
    except ImportError:
        raise
    except Exception as error:  # each library has errors of its own for a file that is not what its name says
        return Content([], f"it is damaged, or is not {kind} ({type(error).__name__})")
    if scanned:
        what = f"{scanned:,} of its pages {'is' if scanned == 1 else 'are'}" if found else "it is"
        return Content(found, f"{what} scanned, with no text; run OCR on it first")
    return Content(found, "" if found else "it holds no text")


def _failure(error: BaseException | None, problem: str) -> Content:
    """A refusal ends only with a change that the walk notices. A disk or a network may simply work next time."""
    lasts = isinstance(error, PermissionError) or not getattr(error, "errno", None)
    return Content([], problem) if lasts else Mishap([], problem)


def _blocks(path: Path, kind: str) -> tuple[Iterable[Block], int]:
    """Also the number of scanned pages."""
    if path.suffix.lower() in OTHERS:
        raise InputError(f"{path.suffix.lower()} files are not read; save it as .docx, PDF, HTML or text")
    most = limits.DOCUMENT_BYTES if kind in ("PDF", "Word") else limits.DOCUMENT_TEXT_BYTES
    sizes.check(path.stat().st_size, most, "bytes")
    if kind == "PDF":
        from reader.documents import layout, printed

        pages, scanned = printed.printed_pages(path.read_bytes())
        return layout.blocks(pages), scanned
    from reader.documents import tagged

    if kind == "Word":
        if (content := path.read_bytes()).startswith(OFFICE_SIGNATURE):
            raise InputError("it is encrypted, or in Word's old format; save it as .docx with no password")
        sizes.check_archive(content)
        return tagged.word_blocks(content), 0
    with warnings.catch_warnings(action="ignore"):  # that it is in Windows-1252
        text = read_text(path, most)
    if kind == "Markdown":
        sizes.check_markdown(text)
    return {"text": plain.blocks, "Markdown": tagged.markdown_blocks, "HTML": tagged.html_blocks}[kind](text), 0
