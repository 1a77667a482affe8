"""The sheets of an .xlsx, .ods or .xls file.

The libraries for the first two either fill in every cell up to the farthest, or hide formats or merged cells.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator
from typing import Any

from lxml import etree

from reader.errors import InputError
from reader.formats.cells import Cell, Number, Sheet, general, number
from reader.formats.files import ZIP_SIGNATURE, check_packing, check_size

REPEATED_CELLS, REPEATED_SPACES = 1_000_000, 100_000_000  # that an .ods file's counts may stand for

# The formats that an .xlsx file names only by number. 14 and 22 follow the viewer's locale, and are taken as ISO.
_BUILT_IN = {
    0: "General", 1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 14: "yyyy-mm-dd", 15: "d-mmm-yy",
    16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 19: "h:mm:ss AM/PM", 20: "h:mm", 21: "h:mm:ss", 22: "yyyy-mm-dd h:mm",
    37: "#,##0;(#,##0)", 38: "#,##0;(#,##0)", 39: "#,##0.00;(#,##0.00)", 40: "#,##0.00;(#,##0.00)",
    45: "mm:ss", 49: "@",
}  # fmt: skip
_TRUE, _COLUMNS = ("1", "true"), 16_384
_ESCAPED = re.compile("_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
_ODF = "{{urn:oasis:names:tc:opendocument:xmlns:{}:1.0}}"
_OFFICE, _TABLE, _TEXT = map(_ODF.format, ("office", "table", "text"))

Element = Any


def sheets_in(content: bytes) -> Iterator[Sheet]:
    if not content.startswith(ZIP_SIGNATURE):
        yield from _xls(content)
        return
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(size := sum(member.file_size for member in archive.infolist()))
        check_packing(size, len(content))
        yield from _Ods().sheets(archive) if "content.xml" in archive.namelist() else _xlsx(archive)


def shown_sheets(content: bytes) -> Iterator[Sheet]:
    """Of an .xlsx file, without its hidden sheets, rows and columns, or its struck-out cells."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        yield from _xlsx(archive, only_shown=True)


def _elements(archive: zipfile.ZipFile, name: str | None, *tags: str) -> Iterator[Element]:
    """Each is whole when it is given, and is then forgotten. A part with no name has none."""
    if name is None:
        return
    with archive.open(name) as part:
        for _, element in etree.iterparse(part, tag=tags, resolve_entities=False):
            yield element
            element.clear()
            while element.getprevious() is not None:
                del element.getparent()[0]


def _related(archive: zipfile.ZipFile, name: str) -> dict[str, str]:
    """The parts that a part refers to, each by its id and by its kind."""
    (folder, file), found = posixpath.split(name), dict[str, str]()
    for link in _elements(archive, posixpath.join(folder, "_rels", f"{file}.rels"), "{*}Relationship"):
        target = posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
        found |= dict.fromkeys((link.get("Id"), posixpath.basename(link.get("Type"))), target)
    return found


def _xlsx(archive: zipfile.ZipFile, only_shown: bool = False) -> Iterator[Sheet]:
    parts = _related(archive, book := _related(archive, "")["officeDocument"])
    texts = [*map(_rich_text, _elements(archive, parts.get("sharedStrings"), "{*}si"))]
    codes, formats, from_1904 = dict(_BUILT_IN), [], False
    strikes: list[bool] = []  # whether each font does
    struck: set[int] = set()  # the styles that have such a font
    for table in _elements(archive, parts.get("styles"), "{*}numFmts", "{*}fonts", "{*}cellXfs"):
        strikes += [
            any(x.get("val", "1") in _TRUE for x in one.iterfind("{*}strike")) for one in table.iterfind("{*}font")
        ]
        fonts = enumerate(int(one.get("fontId", 0)) for one in table.iterfind("{*}xf"))
        struck |= {style for style, font in fonts if only_shown and any(strikes[font : font + 1])}
        codes |= {int(one.get("numFmtId")): one.get("formatCode") for one in table.iterfind("{*}numFmt")}
        formats += [codes.get(int(one.get("numFmtId", 0))) for one in table.iterfind("{*}xf")]

    def read(cell: Element) -> Cell:
        kind, stored, style = cell.get("t", "n"), cell.findtext("{*}v") or "", int(cell.get("s", 0))
        if style in struck:
            return ""
        if kind == "inlineStr":
            return "".join(map(_rich_text, cell.iterfind("{*}is")))
        if not stored or kind == "e":
            return ""
        if kind == "n":
            return number(stored, formats[style] if style < len(formats) else "General", from_1904)
        if kind == "d":
            return Number(stored, None)
        return texts[int(stored)] if kind == "s" else str(stored == "1") if kind == "b" else _unescaped(stored)

    for entry in _elements(archive, book, "{*}workbookPr", "{*}sheet"):
        from_1904 |= entry.get("date1904") in _TRUE
        if only_shown and entry.get("state", "visible") != "visible":
            continue
        if part := next((parts[value] for key, value in entry.items() if key.endswith("}id") and value), None):
            spread, hidden_rows, hidden_columns = dict[tuple[int, int], int](), set[int](), set[int]()
            sheet, row = Sheet(entry.get("name"), {}, {}, spread, hidden_rows), -1
            for element in _elements(archive, part, "{*}col", "{*}row", "{*}mergeCell"):
                is_hidden = only_shown and element.get("hidden") in _TRUE
                if corners := element.get("ref"):
                    first = _position(corners.partition(":")[0])
                    sheet.merged[first], spread[first] = _position(corners.rpartition(":")[2])
                    continue
                if start := element.get("min"):
                    hidden_columns.update(range(int(start) - 1, min(int(element.get("max")), _COLUMNS) * is_hidden))
                    continue
                row, column = int(element.get("r", row + 2)) - 1, -1
                hidden_rows.update([row] * is_hidden)
                for cell in () if is_hidden else element.iterfind("{*}c"):
                    column = _position(name)[1] if (name := cell.get("r")) else column + 1
                    if len(cell) and column not in hidden_columns and (value := read(cell)):
                        sheet.rows.setdefault(row, {})[column] = value
            yield sheet


def _position(name: str) -> tuple[int, int]:
    letters, column = name.rstrip("0123456789"), 0
    for letter in letters[:3].upper():
        column = 26 * column + ord(letter) - ord("@")
    return int(name[len(letters) :]) - 1, column - 1


def _rich_text(item: Element) -> str:
    """Without the phonetic guides that may stand beside it."""
    return _unescaped("".join(x.text or "" for x in item.iter("{*}t") if not x.getparent().tag.endswith("rPh")))


def _unescaped(text: str) -> str:
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text)


class _Ods:
    """It stores each number as it is shown, and a run of equal rows, cells or spaces as one with a count."""

    def __init__(self) -> None:
        self._cells = self._spaces = 0

    def sheets(self, archive: zipfile.ZipFile) -> Iterator[Sheet]:
        sheet, row = Sheet("", {}, {}), 0
        for element in _elements(archive, "content.xml", f"{_TABLE}table-row", f"{_TABLE}table"):
            if element.tag == f"{_TABLE}table":
                yield sheet._replace(name=element.get(f"{_TABLE}name", ""))
                sheet, row = Sheet("", {}, {}), 0
                continue
            column, height, cells = 0, _count(element, f"{_TABLE}number-rows-repeated"), dict[int, Cell]()
            for cell in element.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"):
                width = _count(cell, f"{_TABLE}number-columns-repeated")
                if (down := _count(cell, f"{_TABLE}number-rows-spanned")) > 1:
                    sheet.merged[row, column] = row + down - 1
                if cell.tag == f"{_TABLE}table-cell" and (value := self._read(cell)):
                    self._cells += width * height - 1
                    _check_repeats(self._cells, REPEATED_CELLS, "cells")
                    cells |= dict.fromkeys(range(column, column + width), value)
                column += width
            sheet.rows.update(dict.fromkeys(range(row, row + height) if cells else (), cells))
            row += height

    def _read(self, cell: Element) -> Cell:
        text, kind = "\n".join(map(self._text, cell.iterfind(f"{_TEXT}p"))), cell.get(f"{_OFFICE}value-type", "string")
        if kind == "string":
            return cell.get(f"{_OFFICE}string-value", text)
        if kind == "boolean":
            return str(cell.get(f"{_OFFICE}boolean-value", "").lower() == "true")
        if (stored := cell.get(f"{_OFFICE}value")) is None:  # a date or a time
            return Number(text, text) if text else ""
        value = number(stored, None).value
        if text in ("", stored) or (value.isdecimal() and len(value) > 15):  # it has no format, or is shown rounded
            return Number(value, value)
        return Number(value, None if "E+" in text or text.startswith("##") else text)

    def _text(self, element: Element) -> str:
        if element.tag == f"{_TEXT}s":
            self._spaces += (count := _count(element, f"{_TEXT}c"))
            _check_repeats(self._spaces, REPEATED_SPACES, "spaces")
            return " " * count
        own = {f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}.get(element.tag, element.text or "")
        return own + "".join(self._text(child) + (child.tail or "") for child in element)


def _count(element: Element, name: str) -> int:
    return max(1, int(element.get(name, 1)))


def _check_repeats(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"it repeats {count:,} {what} or more; the limit is {limit:,}")


def _xls(content: bytes) -> Iterator[Sheet]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

    def read(cell: Any) -> Cell:
        if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
            key = book.xf_list[cell.xf_index].format_key
            code = _BUILT_IN.get(key) or getattr(book.format_map.get(key), "format_str", None)
            return number(general(float(cell.value)), code, bool(book.datemode))
        return {xlrd.XL_CELL_TEXT: cell.value, xlrd.XL_CELL_BOOLEAN: str(bool(cell.value))}.get(cell.ctype, "")

    for one in book.sheets():
        rows = ({column: value for column, cell in enumerate(row) if (value := read(cell))} for row in one.get_rows())
        merged = {(top, left): end - 1 for top, end, left, _ in one.merged_cells}
        yield Sheet(one.name, {row: cells for row, cells in enumerate(rows) if cells}, merged)
