"""HTML as a browser shows it. A place is a line of the source."""

import re
from html import escape
from typing import Any
from xml.etree import ElementTree

import turbohtml
from turbohtml import Element, Text

from reader.documents.blocks import Block, Kind, Line, lowered, ordinal, raised
from reader.documents.styles import Links, cascade
from reader.documents.tables import Cell, row_blocks
from reader.documents.visibility import draw_symbol_fonts, hidden

SOURCE_LINE = "data-source-line"  # an attribute that stands for the line, in markup that we generate
NO_LINKS = Links()

_KINDS = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), Kind.HEADING),
    **dict.fromkeys(("pre", "listing", "xmp", "plaintext"), Kind.CODE),
    "dt": Kind.TERM,
    **dict.fromkeys((
        "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "dialog", "dir",
        "div", "dl", "fieldset", "figcaption", "figure", "footer", "form", "header", "hgroup", "hr", "legend", "li",
        "main", "menu", "ol", "p", "search", "section", "summary", "table", "td", "th", "tr", "ul",
    ), Kind.TEXT),
}  # fmt: skip
_OWN_BOX = {"br", "button", "textarea", "rt"}  # inline elements whose words never run into their neighbours'
_BOXES, _ROWS_OF_BOXES = ("block", "flex", "grid", "list-item", "table"), ("flex", "grid", "inline-flex", "inline-grid")
_FIELDS = "input", "select"
_NUMBERINGS = {
    "decimal": "1", "decimal-leading-zero": "1", "lower-roman": "i", "upper-roman": "I",
    "lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A",
    **dict.fromkeys(("none", "disc", "circle", "square"), ""),
}  # fmt: skip
# MathML's signs for applying a function, a product, a list and a mixed number, and what is drawn for each.
_UNSEEN_SIGNS = {"\u2061": "mspace", "\u2062": "mrow", "\u2063": "mspace", "\u2064": "mspace"}
_ALL_ROWS = 1 << 16  # what rowspan=0 stands for
_NOT_HTML = re.compile(rb"<(?!br\b)([\w:]++)((?:\s[^<>]*)?)/>|<!\[CDATA\[((?:[^\]]++|\](?!\]>))*+)(?:\]\]>)?")


def html_blocks(markup: bytes, links: Links = NO_LINKS, with_title: bool = True) -> list[Block]:
    """The bytes are decoded as a browser does it. The title, if it is wanted, heads a page that has no <h1>."""
    page = turbohtml.parse(markup, source_locations=True)
    blocks = _Walk(page, links, is_generated=False).blocks
    if with_title and (title := page.select_one("head > title")) and not page.select_one("h1"):
        return [Block([Line(title.text, title.source_line or 1)], Kind.HEADING), *blocks]
    return blocks


def generated_blocks(markup: str) -> list[Block]:
    """For HTML that was made from another format, whose lines are in SOURCE_LINE."""
    return _Walk(turbohtml.parse(markup, positions=False), NO_LINKS, is_generated=True).blocks


def xhtml_blocks(markup: bytes, links: Links = NO_LINKS) -> list[Block]:
    """It is rewritten as HTML, since an XML parser would refuse the named entities that many books have."""

    def as_html(found: re.Match[bytes]) -> bytes:
        return found.expand(rb"<\1\2></\1>") if found[1] else escape(found[3].decode("latin-1")).encode("latin-1")

    return html_blocks(_NOT_HTML.sub(as_html, markup), links)


class _Paragraph:
    """The text of one block as it is gathered, in the lines of its source."""

    def __init__(self) -> None:
        self.lines: list[tuple[list[str], int]] = []  # each line's pieces, and its place
        self.is_open = False  # whether more text would go on the last line
        self.marker = ""  # an item's number, which waits for the item's first word

    def add(self, piece: str, place: int, is_code: bool) -> None:
        """A tag may span lines in the middle of a word, so a new line starts only at a space."""
        if self.is_open:
            pieces, start = self.lines[-1]
            if is_code or start == place or " " not in (pieces[-1][-1:], piece[:1]):
                pieces.append(piece)
                return
        if piece.strip() or self.lines or is_code:
            self.lines.append(([self.marker, piece], place))
            self.is_open, self.marker = True, ""

    def ends_in_digit(self) -> bool:
        return self.is_open and self.lines[-1][0][-1][-1:].isdigit()

    def take(self, is_code: bool) -> list[Line]:
        """A word that ends in a hyphen goes down to the next line, since in HTML no line's end breaks a word."""
        lines, carried = [], ""
        for pieces, place in self.lines:
            text, carried = carried + "".join(pieces), ""
            if not is_code and text.rstrip().endswith("-"):
                text, _, word = text.rstrip().rpartition(" ")
                carried = f"{word} "
            lines.append(Line(text, place))
        if carried:
            lines[-1] = Line(f"{lines[-1].text} {carried}", lines[-1].place)
        self.lines, self.is_open = [], False
        return lines


class _Walk:
    """One pass over a page, which leaves its content in `blocks`."""

    def __init__(self, page: Any, links: Links, is_generated: bool) -> None:
        self.blocks: list[Block] = []
        self._styles, self._is_generated = cascade(page, links), is_generated
        self._removed, self._blank = hidden(page, self._styles)
        draw_symbol_fonts(page, self._styles)
        self._boxes, self._raised = set(page.iter_elements(_OWN_BOX)), set(page.iter_elements("sup"))
        for element, style in self._styles.items():
            if style.get("display") in _BOXES:
                self._boxes.add(element)
            if style.get("display") in _ROWS_OF_BOXES:
                self._boxes.update(child for child in element if type(child) is Element)
            if style.get("vertical-align") == "super" and element.tag not in _KINDS:
                self._raised.add(element)
        self._paragraph, self._kind, self._depth, self._line = _Paragraph(), Kind.TEXT, 0, 1
        self._anchor: str | None = None  # the last id before the open block's text
        self._visit(page.root)

    def _visit(self, element: Any) -> None:
        """It recurses with each level of elements, of which the parser makes at most 512."""
        tag, end = element.tag, self._move_to(element)
        if element in self._removed:
            self._line = end or self._line + element.text.count("\n")
            return
        kind, is_box = _KINDS.get(tag), element in self._boxes
        if kind is Kind.HEADING and self._depth:
            kind = Kind.TEXT  # As a heading it would end the definition that it is in.
        if kind:
            self._close()
        if is_box:
            self._paragraph.is_open = False
        if not self._paragraph.lines:
            self._anchor = element.attr("id") or element.attr("name") or self._anchor
        if tag == "math" or tag in _FIELDS or element in self._raised:
            self._add(self._inline_text(element))
        elif tag == "sub" and self._paragraph.ends_in_digit():
            self._add(lowered(self._inline_text(element)))
        elif tag == "table" and (rows := self._data_rows(element)):
            caption = [line for one in self._within(element, "caption") for line in self._cell(one).lines]
            self.blocks += row_blocks([[self._cell(cell) for cell in row] for row in rows], caption, self._depth)
        else:
            outer = self._enter(tag, kind)
            markers = self._markers(element) if tag in ("ol", "ul") else None
            for child in element:
                if type(child) is Element:
                    if markers and child in markers:
                        self._close()
                        self._paragraph.marker = markers[child]
                    self._visit(child)
                elif type(child) is Text and element not in self._blank:
                    self._add(child.data)
                else:
                    self._line += getattr(child, "data", "").count("\n")
            if kind:
                self._leave(element, kind, outer)
        if is_box:
            self._paragraph.is_open = False
        self._line = end or self._line

    def _enter(self, tag: str, kind: Kind | None) -> tuple[Kind, int]:
        """Start an element's content, and give the kind and depth to go back to."""
        outer = self._kind, self._depth
        if kind and kind is not Kind.TEXT:
            self._kind = kind
        if tag == "dd":
            self._depth += 1
        return outer

    def _leave(self, element: Any, kind: Kind, outer: tuple[Kind, int]) -> None:
        self._close(int(element.tag[1]) if kind is Kind.HEADING else None, element.attr("id"))
        self._kind, self._depth = outer
        if element.tag == "li":
            self._paragraph.marker = ""

    def _move_to(self, element: Any) -> int:
        """Go to the line on which its content starts. Gives the line on which it ends, or 0 if that is unknown."""
        if self._is_generated:
            self._line = _number(element, SOURCE_LINE, self._line)
        elif where := element.source_location:
            self._line = where.start_tag.end_line
            end = where.end_tag.end_line if where.end_tag else 0
            if element.tag == "pre" and end - self._line == element.text.count("\n") + 1:
                self._line += 1  # The parser has dropped a line's end right after the tag.
            return end
        return 0

    def _add(self, text: str) -> None:
        is_code = self._kind is Kind.CODE
        first, *others = text.split("\n")
        self._paragraph.add(first, self._line, is_code)
        for piece in others:
            self._line += 1
            self._paragraph.is_open = False
            self._paragraph.add(piece, self._line, is_code)

    def _close(self, level: int | None = None, anchor: str | None = None) -> None:
        """End the open block. Only a heading's own end, which has its level, makes it a heading."""
        if self._paragraph.lines:
            kind = Kind.TEXT if self._kind is Kind.HEADING and not level else self._kind
            lines = self._paragraph.take(kind is Kind.CODE)
            self.blocks.append(Block(lines, kind, level or self._depth, anchor or self._anchor))
            self._anchor = None

    def _markers(self, items: Any) -> dict[Element, str]:
        """The number that is shown before each item of a list."""

        def numbering(element: Any, inherited: str) -> str:
            words = self._styles.get(element, {}).get("list-style", "").split()
            return next((_NUMBERINGS[word] for word in words if word in _NUMBERINGS), inherited)

        if not (usual := numbering(items, items.attr("type") or "1" if items.tag == "ol" else "")):
            return {}
        shown, markers = self._within(items, "li"), {}
        step = -1 if items.attr("reversed") is not None else 1
        number = _number(items, "start", 1 if step == 1 else len(shown)) - step
        for item in shown:
            number = _number(item, "value", number + step)
            if style := numbering(item, usual):
                markers[item] = f"{ordinal(number, style)} "
        return markers

    def _inline_text(self, element: Any) -> str:
        """The text of a superscript, a formula or a form's field."""
        is_blank, tag, parts = element in self._blank, element.tag, []
        if element in self._removed:
            return ""
        if tag in _FIELDS:
            return "" if is_blank else f" {_field(element)} "
        if tag == "math":
            from reader.documents.office.equations import mathml

            return "" if is_blank else mathml(self._as_xml(element))
        for child in element:
            if type(child) is Element:
                parts.append(self._inline_text(child))
            elif type(child) is Text and not is_blank:
                parts.append(child.data)
        text = "".join(parts)
        return raised(text) if element in self._raised else text

    def _as_xml(self, element: Any) -> Any:
        """A formula without its hidden parts, in the form in which office files hold one."""
        if element.tag == "mo" and element.text.strip() in _UNSEEN_SIGNS:
            return ElementTree.Element(_UNSEEN_SIGNS[element.text.strip()])
        copy = ElementTree.Element(element.tag, linethickness=element.attr("linethickness") or "")
        copy.text = "".join(child.data for child in element if type(child) is Text)
        copy.extend(self._as_xml(child) for child in element if type(child) is Element and child not in self._removed)
        return copy

    def _within(self, element: Any, *tags: str) -> list[Any]:
        return [
            child for child in element if type(child) is Element and child.tag in tags and child not in self._removed
        ]

    def _data_rows(self, table: Any) -> list[list[Element]]:
        """The cells of each row, or nothing for a table that only lays out a page or a mail."""
        if table.attr("role") == "presentation":
            return []
        parts = sorted(self._within(table, "thead", "tbody", "tfoot"), key=lambda part: part.tag == "tfoot")
        rows = [self._within(row, "td", "th") for part in parts for row in self._within(part, "tr")]
        if any(cell.tag == "th" for row in rows[:2] for cell in row) and not table.closest("td table"):
            return rows
        is_layout = table.select_one("table, h1, h2, h3, pre") or all(len(row) < 2 for row in rows)
        return [] if is_layout else rows

    def _cell(self, element: Any) -> Cell:
        outer, self.blocks = self.blocks, []
        self._line = _number(element.parent, SOURCE_LINE, self._line)
        self._visit(element)
        lines = [line for block in self.blocks for line in block.lines if line.text.strip()]
        self.blocks = outer
        bold = "".join(one.text for one in element.iter_elements(("b", "strong")))
        is_marked = element.tag == "th" or element.parent.parent.tag == "thead" or bold.split() == element.text.split()
        across, down = max(1, _number(element, "colspan", 1)), _number(element, "rowspan", 1) or _ALL_ROWS
        return Cell(lines, is_marked and bool(lines), across, down)


def _field(element: Any) -> str:
    if element.tag == "select":
        chosen = element.select("option[selected]") or element.select("option")[:1]
        return ", ".join(option.text for option in chosen)
    kind = (element.attr("type") or "").lower()
    if kind in ("checkbox", "radio"):
        return "☒" if element.checked else "☐"
    return "" if kind in ("hidden", "password", "submit", "button", "reset") else element.attr("value") or ""


def _number(element: Any, name: str, default: int) -> int:
    value = (element.attr(name) or "").strip()[:9]
    return int(value) if value.isdecimal() else default
