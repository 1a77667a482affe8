"""LibreOffice's view of office files, set up to show what the person who saved them saw."""

import math
import re
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import olefile
from lxml import etree, html

from bench.fidelity import biff
from bench.fidelity.programs import run_offline

FLAT_FORMATS = {"docx": "fodt", "doc": "fodt", "odt": "fodt", "rtf": "fodt", "pptx": "fodp"}
# What docs/reading.md says is left out, and the fields that LibreOffice fills with its own dates, pages and counts.
_LEFT_OUT = """//style:master-page/* | //text:tracked-changes | //office:annotation | //draw:object | //draw:object-ole
    | //draw:image[not(@draw:mime-type='image/png' or @draw:mime-type='image/jpeg')]
    | //text:bookmark-ref[@text:reference-format='page'] | //*[@presentation:class='footer']
    | //*[@presentation:class='date-time'] | //*[@presentation:class='page-number']
    | //text:linenumbering-configuration"""
_FIELDS = """date time file-name page-number page-count word-count character-count paragraph-count editing-cycles
    editing-duration creation-date creation-time modification-date modification-time print-date print-time"""
# A workbook shows the values that were saved with it, and none that LibreOffice works out again.
_SETTINGS = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>1</value></prop><prop oor:name="ODFRecalcMode"><value>1</value></prop></item>
</oor:items>"""
_STRUCK_STYLES = "//style:style[style:text-properties/@style:text-line-through-style!='none']/@style:name"
_SYMBOL_STYLES = """//style:style[style:text-properties/@style:font-name
    = //style:font-face[@svg:font-family='Symbol']/@style:name]/@style:name"""
_ROTATION = re.compile(r"rotate *\(([^)]*)\) *")  # in radians
_LATIN = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
_GREEK = "ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖαβχδεφγηιϕκλμνοπθρστυϖωξψζ"  # what the Symbol font draws for those
_PRIVATE = 0xF000  # Word adds this to the code of a symbol
_SYMBOL_LETTERS = {
    ord(latin) + shift: greek for latin, greek in zip(_LATIN, _GREEK, strict=True) for shift in (0, _PRIVATE)
}
_VALUE_ATTRIBUTES = "value-type", "value", "date-value", "time-value", "boolean-value", "string-value", "formula"


def converted(documents: Mapping[Path, Path], target: str, scratch: Path) -> dict[Path, Path]:
    """What LibreOffice makes of those that it can open. It takes seconds to start, so it gets them all at once."""
    folder, profile = Path(tempfile.mkdtemp(dir=scratch)), scratch / "profile"
    if copies := [shutil.copy(file, folder / f"{view.stem}{file.suffix}") for view, file in documents.items()]:
        (profile / "user").mkdir(parents=True, exist_ok=True)
        (profile / "user" / "registrymodifications.xcu").write_text(_SETTINGS)
        options = f"-env:UserInstallation={profile.as_uri()}", "--headless", "--convert-to", target, "--outdir", folder
        run_offline("soffice", *options, *copies)
    return {view: made for view in documents if (made := folder / f"{view.stem}.{target}").exists()}


def print_documents(documents: Mapping[Path, Path], scratch: Path) -> None:
    """Put a PDF beside each view, by way of flat OpenDocument XML, from which parts can be taken out."""
    flat: dict[Path, Path] = {}
    for target in ("fodt", "fodp"):
        chosen = {view: file for view, file in documents.items() if FLAT_FORMATS[file.suffix[1:].lower()] == target}
        flat |= converted(chosen, target, scratch)
    for file in flat.values():
        tree = etree.parse(file, etree.XMLParser(huge_tree=True, recover=True))
        names = {"presentation": "urn:oasis:names:tc:opendocument:xmlns:presentation:1.0"} | tree.getroot().nsmap
        _accept_deletions(tree, names)
        _take_out(tree, names)
        _spell_symbols(tree, names)
        _keep_words_whole(tree, names)
        tree.write(file, encoding="UTF-8", xml_declaration=True)
    for view, printed in converted(flat, "pdf", scratch).items():
        shutil.copy(printed, view.with_suffix(".pdf"))


def _accept_deletions(tree: Any, names: dict[str, str]) -> None:
    text = f"{{{names['text']}}}"
    deletions, is_deleted = set(tree.xpath("//text:changed-region[text:deletion]/@text:id", namespaces=names)), False
    for event, element in etree.iterwalk(tree, ("start", "end")):
        if element.get(f"{text}change-id") in deletions:
            is_deleted = element.tag == f"{text}change-start"
        if is_deleted:
            setattr(element, "text" if event == "start" else "tail", None)


def _styled(tree: Any, names: dict[str, str], styles: str) -> list[Any]:
    """The spans and paragraphs that have one of the styles whose names an XPath finds."""
    text, chosen = f"{{{names['text']}}}", set(tree.xpath(styles, namespaces=names))
    return [one for one in tree.iter(f"{text}span", f"{text}p", f"{text}h") if one.get(f"{text}style-name") in chosen]


def _take_out(tree: Any, names: dict[str, str]) -> None:
    fields = list(tree.iter([f"{{{names['text']}}}{name}" for name in _FIELDS.split()]))
    for element in (*tree.xpath(_LEFT_OUT, namespaces=names), *_styled(tree, names, _STRUCK_STYLES), *fields):
        element.tag = "left-out"
    etree.strip_elements(tree, "left-out", with_tail=False)


def _keep_words_whole(tree: Any, names: dict[str, str]) -> None:
    """Undo what makes pdftotext give a word twice or in pieces."""
    etree.strip_attributes(tree, f"{{{names['fo']}}}text-shadow", f"{{{names['style']}}}font-relief")
    etree.strip_elements(tree, f"{{{names['style']}}}drop-cap", with_tail=False)
    for link in tree.iter(f"{{{names['text']}}}a"):  # On a slide it would wrap in the middle of any word.
        link.tag = f"{{{names['text']}}}span"
    for transform in tree.xpath("//@draw:transform", namespaces=names):
        if (angle := _ROTATION.search(transform)) and abs(math.sin(2 * float(angle[1]))) > 0.01:  # It is aslant.
            transform.getparent().set(transform.attrname, transform.replace(angle[0], ""))


def _spell_symbols(tree: Any, names: dict[str, str]) -> None:
    """The PDF would show the Symbol font's Greek letters, but name them by their Latin or private codes."""
    for element in _styled(tree, names, _SYMBOL_STYLES):
        element.text = element.text and element.text.translate(_SYMBOL_LETTERS)


def workbook_cells(workbooks: Mapping[Path, Path], scratch: Path) -> dict[Path, bytes]:
    """The rows of each workbook that it can open, with tabs between their cells."""
    copies = {}
    for view, file in workbooks.items():
        copies[view] = scratch / f"{view.stem}{file.suffix}"
        try:
            (biff.copy_as_saved if olefile.isOleFile(file) else _copy_as_saved)(file, copies[view])
        except (OSError, zipfile.BadZipFile, etree.XMLSyntaxError):
            copies[view] = file
    return {view: _cells(page) for view, page in converted(copies, "html", scratch).items()}


def _copy_as_saved(file: Path, copy: Path) -> None:
    """LibreOffice would work out random numbers and pivot tables again, and show an .ods file in its own locale."""
    with zipfile.ZipFile(file) as book, zipfile.ZipFile(copy, "w") as made:
        for name in book.namelist():
            content = book.read(name)
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml|content\.xml", name):
                sheets = etree.fromstring(content, etree.XMLParser(huge_tree=True))
                _keep_saved_values(sheets)
                content = etree.tostring(sheets)
            if not name.startswith("xl/pivot"):
                made.writestr(name, content)


def _keep_saved_values(sheets: Any) -> None:
    """Excel saves each cell's value, and OpenDocument the text that it showed. A cell without one stays as it is."""
    for cell in sheets.iter("{*}c"):
        if cell.findtext("{*}v"):
            etree.strip_elements(cell, "{*}f")
    for cell in sheets.iter("{*}table-cell"):
        if cell.find("{*}p") is not None:
            etree.strip_attributes(cell, *(f"{{*}}{name}" for name in _VALUE_ATTRIBUTES))


def _cells(sheets: Path) -> bytes:
    page = html.parse(sheets)
    etree.strip_elements(page, "comment", "s", "strike", with_tail=False)
    for line_break in page.iter("br"):
        line_break.text = " "
    return "\n".join("\t".join(cell.text_content() for cell in row) for row in page.iter("tr")).encode()
