"""The text of an .odt file."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from reader.documents.blocks import raised
from reader.documents.office.equations import mathml
from reader.documents.office.fields import check_box, chosen
from reader.documents.office.numbering import Counters, Level
from reader.documents.office.story import (
    BODY,
    NOTE_MARK,
    TITLE_LEVEL,
    Draft,
    Paragraph,
    Piece,
    Role,
    Table,
    TableCell,
    role_of_style,
)
from reader.formats import limits
from reader.formats.looks import PLAIN, WHITE, Look, Run
from reader.formats.odf import DRAW, FO, OFFICE, STYLE, TABLE, TEXT, Styles, check_repeats, check_unlocked, count
from reader.formats.packages import Element, Package, integer, local_name
from reader.formats.refusals import misnamed

_FORM = "{urn:oasis:names:tc:opendocument:xmlns:form:1.0}"
_FIELD = "{urn:openoffice:names:experimental:ooo-ms-interop:xmlns:field:1.0}"
_LINK, _ID = "{http://www.w3.org/1999/xlink}href", "{http://www.w3.org/XML/1998/namespace}id"
_STYLE_NAME, _HEADING = f"{TEXT}style-name", f"{TEXT}h"
_NUMERALS = {"a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman", "": "none"}
_OUTLINE = "the outline"  # This names the list that numbers the headings.
_ROW_GROUPS = {f"{TABLE}table-{name}" for name in ("header-rows", "rows", "row-group")}
_CHARACTERS_PER_CELL = 100
_OTHER_BODIES = {"spreadsheet": ".ods", "presentation": ".odp", "drawing": ".odg"}


class _Item(NamedTuple):
    """Where a paragraph stands in a list."""

    key: object  # Lists that go on from each other have one key.
    style: str | None
    depth: int
    start: int | None = None


def odt_pieces(package: Package) -> list[Piece]:
    """Read an OpenDocument text, and refuse any other kind of OpenDocument file by its name."""
    check_unlocked(package)
    content = package.parse("content.xml")
    body = content.find(f"{OFFICE}body/*")
    if local_name(body) in _OTHER_BODIES:
        raise misnamed(_OTHER_BODIES[local_name(body)])
    roots = package.parse("styles.xml"), content
    return _Reader(package, *roots).content(body, _paper(*roots))


def _paper(styles: Element, content: Element) -> str | None:
    """Give the colour of the page, which is known only if no shape, picture or colour can lie behind the text."""
    for root in (styles, content):
        if any(shape.get(f"{TEXT}anchor-type") not in (None, "as-char") for shape in root.iter(f"{DRAW}*")):
            return None
        for area in root.iter(*(f"{STYLE}{name}-properties" for name in ("page-layout", "section", "drawing-page"))):
            if _fill(dict(area.items())) not in (None, WHITE) or area.find(f"*[@{_LINK}]") is not None:
                return None
    return WHITE


def _fill(properties: dict[str, str]) -> str | None:
    """Name the fill that a style's properties give, if they give one."""
    if (kind := properties.get(f"{DRAW}fill", "none")) != "none":
        return properties.get(f"{DRAW}fill-color", kind).lstrip("#").upper() if kind == "solid" else kind
    colour = properties.get(f"{FO}background-color", "")
    return colour[1:].upper() if colour.startswith("#") else None


class _Reader:
    def __init__(self, package: Package, styles: Element, content: Element) -> None:
        self._package, self._styles, self._counters = package, Styles(), Counters()
        self._list_styles: dict[str | None, Element] = {}
        self._levels: dict[str | None, dict[int, Level]] = {}
        for group in (*styles.iterchildren(f"{OFFICE}styles"), *content.iterchildren(f"{OFFICE}automatic-styles")):
            self._styles.add(group)
            for style in group.iterchildren(f"{TEXT}list-style", f"{TEXT}outline-style"):
                name = _OUTLINE if style.tag == f"{TEXT}outline-style" else style.get(f"{STYLE}name")
                self._list_styles[name] = style
        self._formats: dict[str | None, tuple[Look, Role, str | None]] = {}
        self._list_keys: dict[str | None, object] = {}  # Each is kept by its list's id, and by its style's name.
        self._controls = {one.get(f"{_FORM}id") or one.get(_ID): one for one in content.iter(f"{_FORM}*")}
        marks = (mark for mark in content.iter(f"{TEXT}hidden-paragraph") if mark.get(f"{TEXT}is-hidden") == "true")
        self._hidden = {next(mark.iterancestors(f"{TEXT}p", _HEADING), None) for mark in marks}
        self._formulas: dict[str, str] = {}
        self._repeats = 0

    def content(self, parent: Element, background: str | None, item: _Item | None = None) -> list[Piece]:
        """Read what a body, a cell, a box or an item of a list holds. An item's number goes to its first paragraph."""
        pieces: list[Piece] = []
        is_numbered = local_name(parent) == "list-item"
        for child in parent:
            name = local_name(child)
            if name in ("p", "h"):
                pieces += self._paragraph(child, background, item, is_numbered)
            elif name == "list":
                pieces += self._list(child, background, item)
            elif name == "table":
                pieces.append(Table(list(self._rows(child, self._fill("table", child) or background))))
            elif name in ("frame", "custom-shape", "g", "a", "rect"):
                draft = Draft()
                draft.runs = self._anchored(draft, child, PLAIN)
                pieces += draft.finish(None)
            elif _holds_text(child):
                pieces += self.content(child, background)
            is_numbered = is_numbered and name not in ("p", "h", "list")
        return pieces

    def _paragraph(
        self, element: Element, background: str | None, item: _Item | None, is_numbered: bool
    ) -> list[Piece]:
        """Read a paragraph or a heading. `is_numbered` tells that it takes the number of its list's item."""
        if element in self._hidden:
            return []
        look, role, list_style = self._format(element.get(_STYLE_NAME))
        if element.tag == _HEADING:
            level = integer(element.get(f"{TEXT}outline-level"), 1)
            if role.level != TITLE_LEVEL:
                role = Role(TITLE_LEVEL + max(level, 1))
            if item is None and list_style != "":  # An empty name takes a heading out of the outline's numbering.
                is_restarted = element.get(f"{TEXT}restart-numbering") == "true"
                item = _Item(_OUTLINE, _OUTLINE, level - 1, _start(element) if is_restarted else None)
                is_numbered = element.get(f"{TEXT}is-list-header") != "true"
        draft = Draft()
        if item and is_numbered:
            draft.label = self._label(item, item.style or list_style)
        draft.runs = self._styles.runs(element, look, partial(self._anchored, draft))
        return draft.finish(background, role)

    def _label(self, item: _Item, style: str | None) -> str:
        if style not in self._levels:
            self._levels[style] = dict(map(_level, self._list_styles.get(style, ())))
        return self._counters.label(item.key, self._levels[style], item.depth, item.start)

    def _format(self, style: str | None) -> tuple[Look, Role, str | None]:
        """Give the look, the role and the list style that a paragraph's style sets."""
        if style not in self._formats:
            properties = self._styles.properties("paragraph", style)
            names = (one.get(f"{STYLE}name", "") for one in reversed(self._styles.lineage("paragraph", style)))
            roles = (role_of_style(name.replace("_20_", " ")) for name in names)
            role = next(filter(None, roles), BODY)
            look = self._styles.look("paragraph", style)
            look = look._replace(fill=look.fill or _fill(properties))
            self._formats[style] = look, role, properties.get(f"{STYLE}list-style-name")
        return self._formats[style]

    def _list(self, element: Element, background: str | None, outer: _Item | None) -> Iterator[Piece]:
        style = element.get(_STYLE_NAME)
        if outer:
            item = _Item(outer.key, style or outer.style, outer.depth + 1)
        else:
            previous = style if element.get(f"{TEXT}continue-numbering") == "true" else ""
            item = _Item(self._list_keys.get(element.get(f"{TEXT}continue-list", previous), object()), style, 0)
            self._list_keys[style] = self._list_keys[element.get(_ID, style)] = item.key
        for child in element:
            own = item._replace(style=child.get(f"{TEXT}style-override", item.style), start=_start(child))
            yield from self.content(child, background, own)

    def _anchored(self, draft: Draft, element: Element, look: Look) -> list[Run]:
        """Put a note's or a drawing's text aside, and give the runs that stand in the line for it."""
        name, runs = local_name(element), list[Run]()
        if look.is_hidden:
            return runs
        if name == "note" and look.is_seen():
            mark = element.findtext(f"{TEXT}note-citation", "")
            pieces = [x for body in element.iterchildren(f"{TEXT}note-body") for x in self.content(body, None)]
            draft.add_aside(_led_by(mark, pieces))
            runs.append((mark, NOTE_MARK))
        elif name == "control" and (control := self._controls.get(element.get(f"{DRAW}control"))) is not None:
            runs.append((_control_text(control), look))
        elif name == "fieldmark":
            runs.append((_field_text(element), look))
        elif name == "object":
            runs.append((self._formula(element), look._replace(font="")))
        elif name in ("frame", "g", "a"):
            runs += [run for child in element for run in self._anchored(draft, child, look)]
        elif name == "table":
            draft.add_aside([Table(list(self._rows(element, None)))])
        elif element.tag.startswith(DRAW) and element.get(f"{DRAW}display") != "none":
            draft.add_aside(self.content(element, None))
        return runs

    def _formula(self, element: Element) -> str:
        """An embedded object is read only if it is an equation."""
        name = f"{element.get(_LINK, '').removeprefix('./').rstrip('/')}/content.xml"
        if name not in self._formulas:
            root = element[0] if len(element) else self._package.parse(name)
            self._formulas[name] = mathml(root) if local_name(root) == "math" else ""
        return self._formulas[name]

    def _fill(self, family: str, element: Element) -> str | None:
        return _fill(self._styles.properties(family, element.get(f"{TABLE}style-name")))

    def _rows(self, parent: Element, background: str | None) -> Iterator[list[TableCell]]:
        for row in parent:
            if row.tag in _ROW_GROUPS:
                yield from self._rows(row, background)
            elif row.tag == f"{TABLE}table-row" and row.get(f"{TABLE}visibility") != "collapse":
                is_title, fill = parent.tag == f"{TABLE}table-header-rows", self._fill("table-row", row)
                cells: list[TableCell] = []
                for cell in row.iterchildren(f"{TABLE}table-cell"):
                    cells += self._cells(cell, fill, background, is_title)
                times = count(row, f"{TABLE}number-rows-repeated")
                self._count_repeats(times, row, len(cells))
                yield from [cells] * times

    def _cells(self, element: Element, fill: str | None, background: str | None, is_title: bool) -> list[TableCell]:
        """Give a cell as many times as it is repeated."""
        fill, times = self._fill("table-cell", element) or fill, count(element, f"{TABLE}number-columns-repeated")
        self._count_repeats(times, element, 1)
        across, down = (count(element, f"{TABLE}number-{name}-spanned") for name in ("columns", "rows"))
        return [TableCell(self.content(element, fill or background), across, down, fill, is_title)] * times

    def _count_repeats(self, times: int, element: Element, cells: int) -> None:
        """Refuse a file whose counts stand for too many cells. Long text counts as more of them."""
        if times > 1:
            self._repeats += (times - 1) * (1 + cells + sum(map(len, element.itertext())) // _CHARACTERS_PER_CELL)
            check_repeats(self._repeats, limits.DOCUMENT_MERGED_CELLS, "cells")


def _holds_text(element: Element) -> bool:
    """Whether an element is a section that is shown, or an index such as the table of contents."""
    name = local_name(element)
    if name == "section":
        return element.get(f"{TEXT}display") != "none" and element.get(f"{TEXT}is-hidden") != "true"
    is_index = name.endswith("-index") or name in ("table-of-content", "bibliography", "index-body", "index-title")
    return is_index or name == "numbered-paragraph"


def _start(element: Element) -> int | None:
    """Give the number that an item or a heading takes in place of the next one, if it names one."""
    start = element.get(f"{TEXT}start-value")
    return None if start is None else integer(start)


def _level(element: Element) -> tuple[int, Level]:
    """Read one level of a list style, and give it after its depth."""
    depth = min(integer(element.get(f"{TEXT}level"), 1), 10)
    if local_name(element) not in ("list-level-style-number", "outline-level-style"):
        return depth - 1, Level("bullet")
    style = _NUMERALS.get(element.get(f"{STYLE}num-format", ""), "decimal")
    first = max(1, depth + 1 - count(element, f"{TEXT}display-levels"))
    numbers = "" if style == "none" else ".".join(f"%{at}" for at in range(first, depth + 1))
    pattern = element.get(f"{STYLE}num-prefix", "") + numbers + element.get(f"{STYLE}num-suffix", "")
    return depth - 1, Level(style, pattern, integer(element.get(f"{TEXT}start-value"), 1))


def _led_by(mark: str, pieces: list[Piece]) -> list[Piece]:
    """Start a note's text with its mark, which the file stores only at the anchor."""
    if pieces and isinstance(first := pieces[0], Paragraph):
        return [first._replace(text=f"{raised(mark)} {first.text}"), *pieces[1:]]
    return pieces


def _field_text(field: Element) -> str:
    """Give what a check box or a drop-down list shows, in a form that came from Word."""
    settings = [(one.get(f"{_FIELD}name"), one.get(f"{_FIELD}value", "")) for one in field]
    if field.get(f"{_FIELD}type", "").endswith("FORMCHECKBOX"):
        return check_box(("Checkbox_Checked", "true") in settings)
    choices = (value for name, value in settings if name == "Dropdown_ListEntry")
    return chosen(choices, integer(dict(settings).get("Dropdown_Selected")))


def _control_text(control: Element) -> str:
    """Give what a field of a form shows."""
    name, label = local_name(control), control.get(f"{_FORM}label", "")
    if name in ("checkbox", "radio"):
        state = control.get(f"{_FORM}current-state") or control.get(f"{_FORM}current-selected")
        return f" {check_box(state in ('checked', 'true'))}{label} "
    if name in ("password", "hidden"):
        return ""
    selected = [
        option.get(f"{_FORM}label", "") for option in control if option.get(f"{_FORM}current-selected") == "true"
    ]
    return f" {control.get(f'{_FORM}current-value') or ', '.join(selected) or label} "
