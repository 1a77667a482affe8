"""An independent view of each document, made by programs that share no code with our readers.

| Format | View |
| PDF | pdftotext, without the words that leave no ink |
| Word, ODT, RTF, slides | pdftotext, on the PDF that LibreOffice prints |
| Workbooks | The cells as LibreOffice shows them, from its HTML, since on paper it cuts long cells short |
| HTML, MHTML, EPUB | pdftotext, on the PDF that Chromium prints |
| Markdown, reStructuredText, notebooks | The same, of pandoc's HTML |
| Mail | mshow, of mblaze |
| CSV | The cells that Python's csv module finds |
| Text | The file itself |
"""

import csv
import re
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from lxml import etree

from bench.fidelity import libreoffice, poppler
from bench.fidelity.chromium import Chromium
from bench.fidelity.programs import run_offline
from reader.errors import InputError

WORKBOOKS = "xlsx", "xls", "ods"
# Jupyter reads the Markdown within a block of HTML.
_PANDOC_FORMATS = {"md": "gfm", "rst": "rst", "ipynb": "ipynb+markdown_in_html_blocks"}
_PROGRAMS = "unshare", "pdftotext", "pdftoppm", "pdfunite", "soffice", "chromium", "pandoc", "mshow"
_SPHINX_ROLE = re.compile(rb"((?::\w+)+):`([^`]+?)(\s+<[^`<>]*>)?`")
_SPHINX_OPTION = re.compile(rb"(?m)^( *\.\. (?:cmd)?option:: +)(.*\|.*)$")  # pandoc would drop the words between bars


def render(documents: Mapping[Path, Path]) -> None:
    """Make each view that is missing. `documents` gives the file of each view, which is empty if nothing opens it.

    A view is pdftotext's table of words, with the PDF beside it, or else plain text.
    """
    if not (missing := {view: file for view, file in documents.items() if not view.exists()}):
        return
    if absent := [program for program in _PROGRAMS if not shutil.which(program)]:
        raise InputError(f"this benchmark needs {', '.join(absent)}: docs/reading.md names the packages")
    with tempfile.TemporaryDirectory() as scratch:
        for view in missing:
            view.parent.mkdir(parents=True, exist_ok=True)
        libreoffice.print_documents(_of(missing, *libreoffice.FLAT_FORMATS), Path(scratch))
        _print_pages(_of(missing, "html", "mhtml", "epub", *_PANDOC_FORMATS), Path(scratch))
        cells = libreoffice.workbook_cells(_of(missing, *WORKBOOKS), Path(scratch))
        for view, file in missing.items():
            view.write_bytes(cells[view] if view in cells else _text(file, view.with_suffix(".pdf")))


def _of(documents: Mapping[Path, Path], *formats: str) -> dict[Path, Path]:
    return {view: file for view, file in documents.items() if _format(file) in formats}


def _format(file: Path) -> str:
    return file.name.lower().replace(".rst.txt", ".rst").rpartition(".")[2]


def _text(file: Path, printed: Path) -> bytes:
    match _format(file):
        case "txt":
            return file.read_bytes()
        case "csv":
            rows = csv.reader(file.read_text("latin-1").split("\n"))  # Latin-1 gives back the bytes that it took.
            return "\n".join(map("\t".join, rows)).encode("latin-1")
        case "eml":
            shown = run_offline("mshow", "-N", "-h", "subject:from:to:cc:date", file.absolute())
            return re.sub(rb"(?m)^(Date: .*) \(.*\)$|^--- .* ---$|\ASubject: ", rb"\1", shown)  # its own remarks
        case "pdf":
            shutil.copy(file, printed)
    # Slides and web pages are printed without their backgrounds, so pale words that stood on one would leave no ink.
    needs_ink = _format(file) == "pdf" or libreoffice.FLAT_FORMATS.get(_format(file)) == "fodt"
    return poppler.word_table(printed, needs_ink)


def _print_pages(documents: Mapping[Path, Path], scratch: Path) -> None:
    if not documents:
        return
    with Chromium() as browser:
        for view, file in documents.items():
            (folder := scratch / view.stem).mkdir()
            with suppress(RuntimeError):
                parts = []
                for index, page in enumerate(_pages(file, folder)):
                    parts.append(folder / f"{index}.pdf")
                    parts[-1].write_bytes(browser.printed(page))
                run_offline("pdfunite", *parts, view.with_suffix(".pdf"))


def _plain_role(role: re.Match[bytes]) -> bytes:
    """pandoc would show its domain and its target. It keeps its length, on which a table's borders depend."""
    return b":%b:`%b%b`" % (b"x" * (len(role[1]) - 1), role[2], re.sub(rb"\S", b" ", role[3] or b""))


def _pages(file: Path, folder: Path) -> list[Path]:
    """The files that a browser shows of it, in order."""
    if _format(file) in _PANDOC_FORMATS:
        if _format(file) == "rst":
            source, file = _SPHINX_ROLE.sub(_plain_role, file.read_bytes()), folder / "source.rst"
            file.write_bytes(_SPHINX_OPTION.sub(rb"\1``\2``", source))
        body = run_offline("pandoc", "--sandbox", "--mathml", "--from", _PANDOC_FORMATS[_format(file)], file)
        (folder / "page.html").write_bytes(b"<!doctype html><meta charset=utf-8>" + body)
        return [folder / "page.html"]
    if _format(file) != "epub":
        return [file]
    with zipfile.ZipFile(file) as book:
        book.extractall(folder)
    package = folder / etree.parse(folder / "META-INF/container.xml").xpath("//@full-path")[0]
    tree = etree.parse(package)
    chapters = {item.get("id"): unquote(item.get("href")).partition("#")[0] for item in tree.iter("{*}item")}
    return [package.parent / name for name in dict.fromkeys(chapters[name] for name in tree.xpath("//@idref"))]
