"""The sheets of an .xlsx file."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from reader.formats.cells import MOST_COLUMNS, Cell, Position, Sheet, text_of
from reader.formats.grids.conditions import Rule, apply_finer_formats
from reader.formats.looks import BLACK, LOWERED, PLAIN, RAISED, WHITE, Look, Run, symbol_font
from reader.formats.number_formats import BUILT_IN, number, serial, text_in
from reader.formats.packages import TRUE, Element, Package, integer, local_name

_ESCAPED = re.compile("_x((?![Dd][89A-Fa-f])[0-9A-Fa-f]{4})_")
_INDEXED = {"0": BLACK, "1": WHITE, "8": BLACK, "9": WHITE, "64": BLACK}
_THEMED = {"0": WHITE, "1": BLACK}
_SHEET_TAGS = ("col", "row", "mergeCell", "autoFilter", "tablePart", "conditionalFormatting", "drawing", "picture")


class _Style(NamedTuple):
    pattern: str | None
    look: Look


class _Text(NamedTuple):
    plain: str
    runs: list[tuple[str, Look | None]]  # Text in one look has none. A look of None stands for the cell's look.


_DEFAULT = _Style("General", PLAIN)


def xlsx_sheets(package: Package, with_hidden: bool) -> Iterator[Sheet]:
    """Read the sheets one at a time, with or without the hidden ones."""
    name = package.related("")["officeDocument"]
    parts, workbook = package.related(name), package.parse(name)
    if local_name(workbook) != "workbook":
        raise ValueError(f"its main part is a {local_name(workbook)}")
    from_1904 = any(one.get("date1904") in TRUE for one in workbook.iter("{*}workbookPr"))
    reader = _Reader(package, parts, from_1904)
    for entry in workbook.iter("{*}sheet"):
        if (with_hidden or entry.get("state", "visible") == "visible") and (part := _target(entry, parts)):
            yield reader.sheet(entry.get("name"), part)


class _Reader:
    def __init__(self, package: Package, parts: dict[str, str], from_1904: bool) -> None:
        self._package, self._from_1904 = package, from_1904
        self._texts = [_text(item) for item in package.stream(parts.get("sharedStrings"), "{*}si")]
        styles = package.parse(parts.get("styles"))
        self._styles, self._rule_patterns = _styles(styles), _rule_patterns(styles)

    def sheet(self, name: str, part: str) -> Sheet:
        if part not in self._package:
            raise KeyError(part)
        sheet, row, related = Sheet(name, background=WHITE), -1, self._package.related(part)
        rules: list[Rule] = []
        for element in self._package.stream(part, *(f"{{*}}{tag}" for tag in _SHEET_TAGS)):
            tag = local_name(element)
            if tag == "row":
                row = int(element.get("r", row + 2)) - 1
                self._read_row(sheet, row, element)
            elif tag == "col" and (element.get("hidden") in TRUE or element.get("width") == "0"):
                first, last = int(element.get("min")), min(int(element.get("max")), MOST_COLUMNS)
                sheet.hidden_columns.update(range(first - 1, last))
            elif tag == "mergeCell":
                corner, far_corner = _corners(element.get("ref"))
                sheet.merged[corner] = far_corner
            elif tag == "autoFilter":
                _note_filter(sheet, element)
            elif tag == "tablePart":
                _note_table(sheet, self._package.parse(_target(element, related)))
            elif tag == "drawing":
                sheet.boxes += _boxes(self._package.parse(_target(element, related)))
            elif tag == "conditionalFormatting":
                rules += self._rules(element)
            if tag in ("tablePart", "conditionalFormatting", "picture"):  # Each can colour cells that have no fill.
                sheet.background = None
        apply_finer_formats(sheet, rules)
        return sheet

    def _rules(self, formatting: Element) -> Iterator[Rule]:
        """Give those of an area's conditional rules that set a number format."""
        for rule in formatting:
            if pattern := self._rule_patterns.get(rule.get("dxfId")):
                yield from (Rule(pattern, *_corners(area)) for area in formatting.get("sqref", "").split())

    def _read_row(self, sheet: Sheet, row: int, element: Element) -> None:
        if element.get("hidden") in TRUE or element.get("ht") == "0":
            sheet.hidden_rows.add(row)
        cells: dict[int, Cell] = {}
        column = -1
        for cell in element:
            name = cell.get("r")
            column = _column(name.rstrip("0123456789")) if name else column + 1
            if len(cell):
                value, runs = self._read_cell(cell)
                if value:
                    cells[column] = value
                if runs:
                    sheet.runs[row, column] = runs
        if cells:
            sheet.rows[row] = cells

    def _read_cell(self, cell: Element) -> tuple[Cell, list[Run]]:
        """Give a cell's value, and its runs if it does not show that value in plain type."""
        kind, (pattern, look) = cell.get("t", "n"), self._styles.get(cell.get("s", "0"), _DEFAULT)
        if kind == "inlineStr":
            return _styled(_text(next(cell.iterchildren("{*}is"), cell)), pattern, look)
        stored = next((child.text for child in cell if child.tag[-2:] in ("}v", "v")), None)
        if not stored or stored.isspace():
            return "", []
        if kind == "s":
            return _styled(self._texts[int(stored)], pattern, look)
        if kind == "e":
            return "", [(stored, look)]
        if kind == "b":
            return str(stored == "1"), [(str(stored == "1").upper(), look)]
        if kind == "n":
            value = number(stored, pattern, self._from_1904)
        elif kind == "d":
            value = number(serial(stored), "yyyy-mm-dd" if pattern == "General" else pattern)
        else:
            return _styled(_Text(_unescaped(stored), []), pattern, look)
        return value, [] if look is PLAIN else [(text_of(value), look)]


def _styled(text: _Text, pattern: str | None, look: Look) -> tuple[str, list[Run]]:
    """Give a text's value, and its runs if it is not shown as it is and in plain type."""
    shown = text.plain if pattern == "General" else text_in(text.plain, pattern)
    if text.runs and shown.strip() == text.plain.strip():
        return text.plain, [(part, own._replace(fill=look.fill) if own else look) for part, own in text.runs]
    return text.plain, [] if look is PLAIN and shown == text.plain else [(shown, look)]


def _target(element: Element, parts: dict[str, str]) -> str | None:
    """Name the part that an element refers to by an id."""
    return next((parts.get(value) for key, value in element.items() if key.endswith("}id")), None)


def _styles(root: Element) -> dict[str, _Style]:
    """Give each cell style by its number, as a cell writes that."""
    patterns = BUILT_IN | {int(x.get("numFmtId")): x.get("formatCode") for x in root.iterfind("{*}numFmts/{*}numFmt")}
    fonts = dict(enumerate(map(_look, root.iterfind("{*}fonts/{*}font"))))
    fills = dict(enumerate(map(_fill, root.iterfind("{*}fills/{*}fill"))))
    styles = {}
    for index, style in enumerate(root.iterfind("{*}cellXfs/{*}xf")):
        look = fonts.get(integer(style.get("fontId")), PLAIN)._replace(fill=fills.get(integer(style.get("fillId"))))
        styles[str(index)] = _Style(patterns.get(integer(style.get("numFmtId"))), PLAIN if look.is_plain else look)
    return styles


def _rule_patterns(root: Element) -> dict[str, str]:
    """Give the number formats of the styles that conditional rules name, by their number as a rule writes that."""
    styles = enumerate(root.iterfind("{*}dxfs/{*}dxf"))
    return {str(index): one.get("formatCode") for index, style in styles for one in style.iterchildren("{*}numFmt")}


def _look(font: Element) -> Look:
    values = {local_name(child): child.get("val", "1") for child in font}
    return Look(
        is_struck=values.get("strike") in TRUE,
        is_bold=values.get("b") in TRUE,
        script={"superscript": RAISED, "subscript": LOWERED}.get(values.get("vertAlign", ""), 0),
        font=symbol_font(values.get("name") or values.get("rFont", "")),
        colour=_colour(font.find("{*}color")),
    )


def _fill(fill: Element) -> str | None:
    pattern = fill.find("{*}patternFill")
    kind = "gradient" if pattern is None else pattern.get("patternType", "none")
    if kind == "solid":
        return _colour(pattern.find("{*}fgColor"))
    return None if kind == "none" else kind


def _colour(colour: Element) -> str:
    if colour is None or colour.get("auto") in TRUE:
        return BLACK
    if rgb := colour.get("rgb"):
        name = rgb[-6:].upper()
    elif theme := colour.get("theme"):
        name = _THEMED.get(theme, f"theme {theme}")
    else:
        name = _INDEXED.get(colour.get("indexed", "64"), f"indexed {colour.get('indexed')}")
    return f"{name} tinted {tint}" if (tint := float(colour.get("tint", 0))) else str(name)


def _text(item: Element) -> _Text:
    """Read a stored text, without the phonetic guides that may stand beside it."""
    runs: list[tuple[str, Look | None]] = []
    for child in item:
        if (tag := local_name(child)) == "t":
            runs.append((_unescaped(child.text or ""), None))
        elif tag == "r":
            font = child.find("{*}rPr")
            runs.append((_unescaped(child.findtext("{*}t", "")), None if font is None else _look(font)))
    return _Text("".join([text for text, _ in runs]), runs if any(look for _, look in runs) else [])


def _unescaped(text: str) -> str:
    """Restore the control characters that XML cannot hold, which Excel writes as _x000D_."""
    return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), text) if "_x" in text else text


def _note_filter(sheet: Sheet, element: Element) -> None:
    """Mark the top row of a filter or a table as titles, and bring back the rows that a filter in use hides."""
    if not (area := element.get("ref")):
        return
    (top, left), (bottom, right) = _corners(area)
    sheet.titles.update((top, column) for column in sheet.rows.get(top, ()) if left <= column <= right)
    if element.find("{*}filterColumn") is not None:
        sheet.hidden_rows -= {row for row in sheet.hidden_rows if top < row <= bottom}


def _note_table(sheet: Sheet, table: Element) -> None:
    if table.get("headerRowCount") != "0":
        _note_filter(sheet, table)
    for element in table.iterchildren("{*}autoFilter"):
        _note_filter(sheet, element)


def _boxes(drawing: Element) -> Iterator[list[Run]]:
    """Give the runs of each paragraph in the shapes that float over a sheet."""
    for shape in drawing.iter("{*}sp"):
        is_fallback = next(shape.iterancestors("{*}Fallback"), None) is not None
        if is_fallback or any(name.get("hidden") in TRUE for name in shape.iter("{*}cNvPr")):
            continue
        for paragraph in shape.iter("{*}p"):
            yield [_box_run(run) for run in paragraph.iterchildren("{*}r", "{*}fld", "{*}br")]


def _box_run(run: Element) -> Run:
    is_struck = any(one.get("strike", "noStrike") != "noStrike" for one in run.iterchildren("{*}rPr"))
    is_raised = any(integer(one.get("baseline")) > 0 for one in run.iterchildren("{*}rPr"))
    return run.findtext("{*}t", "\n"), Look(is_struck=is_struck, script=RAISED if is_raised else 0)


def _corners(area: str) -> tuple[Position, Position]:
    names = area.replace("$", "").split(":")
    return _position(names[0]), _position(names[-1])


def _position(name: str) -> Position:
    letters = name.rstrip("0123456789")
    return integer(name[len(letters) :]) - 1, _column(letters[:3])


@cache
def _column(letters: str) -> int:
    """Give the index of a column from its letters, so that A is 0."""
    column = 0
    for letter in letters[:3].upper():
        column = 26 * column + ord(letter) - ord("@")
    return column - 1
