"""An independent view of each document, made by programs that share no code with our readers.

| Format | View |
| PDF | pdftotext |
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
import subprocess
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from lxml import etree, html

from bench.fidelity.chromium import OFFLINE, Chromium
from reader.errors import InputError

WORKBOOKS = "xlsx", "xls", "ods"
_FLAT_FORMATS = {"docx": "fodt", "doc": "fodt", "odt": "fodt", "rtf": "fodt", "pptx": "fodp"}
_PANDOC_FORMATS = {"md": "gfm", "rst": "rst", "ipynb": "ipynb"}
_PROGRAMS = "unshare", "pdftotext", "pdfunite", "soffice", "chromium", "pandoc", "mshow"
_SECONDS = 600
_SPHINX_ROLE = re.compile(rb"(?::\w+)+:`([^`]+?)(?:\s+<[^`<>]*>)?`")  # pandoc would show its domain and its target
# What docs/reading.md says is left out, and the fields that LibreOffice fills with its own dates, pages and counts.
_LEFT_OUT = """//style:master-page/* | //text:tracked-changes | //office:annotation | //draw:object | //draw:object-ole
    | //draw:image | //text:bookmark-ref[@text:reference-format='page'] | //*[@presentation:class='footer']
    | //*[@presentation:class='date-time'] | //*[@presentation:class='page-number']
    | //text:linenumbering-configuration"""
_FIELDS = """date time file-name page-number page-count word-count character-count paragraph-count editing-cycles
    editing-duration creation-date creation-time modification-date modification-time print-date print-time"""
# A workbook shows the values that were saved with it, and none that LibreOffice works out again.
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>1</value></prop><prop oor:name="ODFRecalcMode"><value>1</value></prop>
</item></oor:items>"""
_STRUCK_STYLES = "//style:style[style:text-properties/@style:text-line-through-style!='none']/@style:name"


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
        (settings := Path(scratch, "profile", "user")).mkdir(parents=True)
        (settings / "registrymodifications.xcu").write_text(_SETTINGS)
        _print_office_files(_of(missing, *_FLAT_FORMATS), Path(scratch))
        _print_pages(_of(missing, "html", "mhtml", "epub", *_PANDOC_FORMATS), Path(scratch))
        sheets = converted(_of(missing, *WORKBOOKS), "html", Path(scratch))
        for view, file in missing.items():
            view.write_bytes(_cells(sheets[view]) if view in sheets else _text(file, view.with_suffix(".pdf")))


def _of(documents: Mapping[Path, Path], *formats: str) -> dict[Path, Path]:
    return {view: file for view, file in documents.items() if _format(file) in formats}


def _format(file: Path) -> str:
    return file.name.lower().replace(".rst.txt", ".rst").rpartition(".")[2]


def run_offline(*command: object) -> bytes:
    return subprocess.run([*OFFLINE, *map(str, command)], capture_output=True, timeout=_SECONDS).stdout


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
    return run_offline("pdftotext", "-tsv", "-cropbox", printed, "-")


def converted(documents: Mapping[Path, Path], target: str, scratch: Path) -> dict[Path, Path]:
    """What LibreOffice makes of those that it can open. It takes seconds to start, so it gets them all at once."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    if copies := [shutil.copy(file, folder / f"{view.stem}{file.suffix}") for view, file in documents.items()]:
        profile = f"-env:UserInstallation={(scratch / 'profile').as_uri()}"
        run_offline("soffice", profile, "--headless", "--convert-to", target, "--outdir", folder, *copies)
    return {view: made for view in documents if (made := folder / f"{view.stem}.{target}").exists()}


def _print_office_files(documents: Mapping[Path, Path], scratch: Path) -> None:
    """Each goes by way of flat OpenDocument XML, from which the parts that are left out can be taken."""
    flat: dict[Path, Path] = {}
    for target in ("fodt", "fodp"):
        chosen = {view: file for view, file in documents.items() if _FLAT_FORMATS[_format(file)] == target}
        flat |= converted(chosen, target, scratch)
    for file in flat.values():
        tree = etree.parse(file, etree.XMLParser(huge_tree=True, recover=True))
        _take_out(tree)
        tree.write(file, encoding="UTF-8", xml_declaration=True)
    for view, printed in converted(flat, "pdf", scratch).items():
        shutil.copy(printed, view.with_suffix(".pdf"))


def _take_out(tree: Any) -> None:
    names = {"presentation": "urn:oasis:names:tc:opendocument:xmlns:presentation:1.0"} | tree.getroot().nsmap
    text = f"{{{names['text']}}}"
    deletions, is_deleted = set(tree.xpath("//text:changed-region[text:deletion]/@text:id", namespaces=names)), False
    for event, element in etree.iterwalk(tree, ("start", "end")):
        if element.get(f"{text}change-id") in deletions:
            is_deleted = element.tag == f"{text}change-start"
        if is_deleted:
            setattr(element, "text" if event == "start" else "tail", None)
    struck = set(tree.xpath(_STRUCK_STYLES, namespaces=names))
    styled = [one for one in tree.iter(f"{text}span", f"{text}p") if one.get(f"{text}style-name") in struck]
    fields = list(tree.iter([text + name for name in _FIELDS.split()]))
    for element in (*tree.xpath(_LEFT_OUT, namespaces=names), *styled, *fields):
        element.tag = "left-out"
    etree.strip_elements(tree, "left-out", with_tail=False)
    # Text with a shadow or in relief would be printed twice.
    etree.strip_attributes(tree, f"{{{names['fo']}}}text-shadow", f"{{{names['style']}}}font-relief")


def _cells(sheets: Path) -> bytes:
    page = html.parse(sheets)
    etree.strip_elements(page, "comment", "s", "strike", with_tail=False)
    for line_break in page.iter("br"):
        line_break.text = " "
    return "\n".join("\t".join(cell.text_content() for cell in row) for row in page.iter("tr")).encode()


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


def _pages(file: Path, folder: Path) -> list[Path]:
    """The files that a browser shows of it, in order."""
    if _format(file) in _PANDOC_FORMATS:
        if _format(file) == "rst":
            source, file = _SPHINX_ROLE.sub(rb"``\1``", file.read_bytes()), folder / "source.rst"
            file.write_bytes(source)
        body = run_offline("pandoc", "--sandbox", "--from", _PANDOC_FORMATS[_format(file)], "--to", "html", file)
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
