"""HTML as a browser shows it, and EPUB, which is made of it. A place is a line of the source."""

import io
import posixpath
import re
import zipfile
from contextlib import suppress
from html import escape
from typing import Any
from urllib.parse import unquote

import turbohtml
from turbohtml import Element, Text
from turbohtml.cssom import StyleDeclaration, StyleSheet, computed_style

from reader.documents.blocks import Block, Kind, Line, grouped, ordinal, raised
from reader.documents.tables import Cell, row_blocks
from reader.errors import InputError

SOURCE_LINE = "data-source-line"  # which markup that we generate has in place of lines of its own

_KINDS = {
    **dict.fromkeys(("h1", "h2", "h3", "h4", "h5", "h6"), Kind.HEADING), "dt": Kind.TERM, "pre": Kind.CODE,
    **dict.fromkeys((
        "address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl",
        "fieldset", "figcaption", "figure", "footer", "header", "hr", "legend", "li", "main", "ol", "p", "section",
        "summary", "table", "td", "th", "tr", "ul",
    ), Kind.TEXT),
}  # fmt: skip
_UNREAD = """head, script, style, template, noscript, svg, nav, iframe, s, del, strike, annotation, annotation-xml, rp,
    dialog:not([open]), [hidden]:not([hidden=until-found]), .sr-only, .visually-hidden, [role=navigation],
    [role=search], [role=banner], [role=contentinfo], body > footer:not(:has(h1)), body > header:not(:has(h1))"""
_HIDING = {"display": "none", "visibility": "hidden|collapse", "opacity": "0", "font-size": "0[a-z%]*"}
_NOTE_LINK = re.compile(r"\[\d+\]|[¶↑#↩\ufe0e\ue000-\uf8ff]+")
_NOT_HTML = re.compile(rb"<(?!br\b)([\w:]++)((?:\s[^<>]*)?)/>|<!\[CDATA\[((?:[^\]]++|\](?!\]>))*+)(?:\]\]>)?")


def html_blocks(markup: bytes | str) -> list[Block]:
    """Bytes are decoded as a browser does. Text is our own markup, with SOURCE_LINE."""
    page = turbohtml.parse(markup, source_locations=isinstance(markup, bytes))
    walk, title = _Walk(_unseen(page), isinstance(markup, str)), page.select_one("head > title")
    if title and not page.select_one("h1"):
        walk.blocks.append(Block([Line(title.text, title.source_line or 1)], Kind.HEADING))
    walk.visit(page.root)
    return walk.blocks


def xhtml_blocks(markup: bytes) -> list[Block]:
    """Rewritten as HTML, since an XML parser would refuse the named entities that many books have."""

    def as_html(found: re.Match[bytes]) -> bytes:
        return found.expand(rb"<\1\2></\1>") if found[1] else escape(found[3].decode("latin-1")).encode("latin-1")

    return html_blocks(_NOT_HTML.sub(as_html, markup))


def epub_blocks(content: bytes) -> list[Block]:
    with zipfile.ZipFile(io.BytesIO(content)) as book:
        if "META-INF/rights.xml" in book.namelist():
            raise InputError("it is encrypted; use a copy with no DRM")
        name = turbohtml.parse(book.read("META-INF/container.xml")).select("[full-path]")[0].attr("full-path") or ""
        package = turbohtml.parse(book.read(name))
        files = {item.attr("id"): unquote(item.attr("href") or "") for item in package.select("[id][href]")}
        spine = (posixpath.join(posixpath.dirname(name), files[x.attr("idref")]) for x in package.select("[idref]"))
        chapters = map(book.read, dict.fromkeys(map(posixpath.normpath, spine)))
        return [block._replace(anchor=None) for chapter in chapters for block in xhtml_blocks(chapter)]


def _unseen(page: Any) -> set[Element]:
    """The cascade is slow, so it is asked only about elements that some rule would hide."""

    def hides(style: Any) -> bool:
        return any(name in style and re.fullmatch(values, style[name].lower()) for name, values in _HIDING.items())

    unseen, suspects = set(page.select(_UNREAD)), set[Element]()
    unseen.update(link for link in page.iter_elements("a") if _NOTE_LINK.fullmatch(link.text))
    rules = [rule for sheet in page.select("style:not([media=print])") for rule in StyleSheet(sheet.text).rules]
    inline = ((StyleDeclaration.parse(x.attr("style") or ""), x) for x in page.select("[style]"))
    for style, chosen in [*((rule.style, rule.selector_text) for rule in rules), *inline]:
        if (is_struck := "line-through" in style.text) or hides(style):
            with suppress(ValueError):  # a selector for what is no element
                (unseen if is_struck else suspects).update(page.select(chosen) if isinstance(chosen, str) else [chosen])
    # A page that hides all of itself is waiting for a script.
    return unseen | {x for x in suspects if x.tag not in ("html", "body") and hides(computed_style(x))}


class _Walk:
    def __init__(self, unseen: set[Element], is_generated: bool) -> None:
        self.blocks: list[Block] = []
        self._unseen, self._is_generated = unseen, is_generated
        self._open: list[tuple[list[str], int]] = []  # each line's pieces, and its place
        self._kind, self._depth, self._line, self._marker = Kind.TEXT, 0, 1, ""
        self._continues = False  # whether more text would join the last open line
        self._anchor: str | None = None  # the last id before the open block's text

    def visit(self, element: Any) -> None:
        """It calls itself once for each level, of which the parser makes at most 512."""
        tag, end, kind = element.tag, self._move_to(element), _KINDS.get(element.tag)
        kind = Kind.TEXT if kind is Kind.HEADING and self._depth else kind  # it would end the definition that it is in
        if element in self._unseen:
            self._line = end or self._line + element.text.count("\n")
            return
        if kind:
            self._close()
        self._anchor = self._anchor if self._open else element.attr("id") or element.attr("name") or self._anchor
        if tag == "br":
            self._continues = False
        elif tag in ("sup", "math", "input", "select"):
            self._add(self._text(element))
        elif tag == "table" and (rows := self._data_rows(element)):
            caption = [line for one in self._within(element, "caption") for line in self._cell(one).lines]
            self.blocks += row_blocks([[self._cell(cell) for cell in row] for row in rows], caption, self._depth)
        else:
            outer, count = (self._kind, self._depth), _number(element, "start", 1) - 1 if tag == "ol" else 0
            self._kind, self._depth = kind if kind not in (None, Kind.TEXT) else outer[0], outer[1] + (tag == "dd")
            for child in element:
                if type(child) is Text:
                    self._add(child.data)
                elif type(child) is Element:
                    if tag == "ol" and child.tag == "li" and child not in self._unseen:
                        self._close()
                        count = _number(child, "value", count + 1)
                        self._marker = f"{ordinal(count, element.attr('type'))} "
                    self.visit(child)
                else:
                    self._line += getattr(child, "data", "").count("\n")
            if kind:
                self._close(int(tag[1]) if kind is Kind.HEADING else None, element.attr("id"))
            (self._kind, self._depth), self._marker = outer, "" if tag == "li" else self._marker
        self._line = end or self._line

    def _move_to(self, element: Any) -> int:
        """Gives the line on which it ends, or 0."""
        if self._is_generated:
            self._line = _number(element, SOURCE_LINE, self._line)
        elif where := element.source_location:
            self._line = where.start_tag.end_line
            return where.end_tag.end_line if where.end_tag else 0
        return 0

    def _add(self, text: str) -> None:
        for index, piece in enumerate(text.split("\n")):
            self._continues, self._line = self._continues and not index, self._line + bool(index)
            pieces, place = self._open[-1] if self._continues else ([""], 0)
            is_next = place < self._line and " " in (pieces[-1][-1:], piece[:1]) and self._kind is not Kind.CODE
            if self._continues and not is_next:
                self._open[-1][0].append(piece)
            elif piece.strip() or self._open or self._kind is Kind.CODE:
                self._open.append(([self._marker, piece], self._line))
                self._continues, self._marker = True, ""

    def _close(self, level: int | None = None, anchor: str | None = None) -> None:
        if self._open:
            lines = [Line("".join(pieces), place) for pieces, place in self._open]
            kind = Kind.TEXT if self._kind is Kind.HEADING and not level else self._kind
            self.blocks.append(Block(lines, kind, level or self._depth, anchor or self._anchor))
            self._open, self._continues, self._anchor = [], False, None

    def _text(self, node: Any) -> str:
        """Of a superscript, a formula or a form's field."""
        if type(node) is not Element:
            return node.data if type(node) is Text else ""
        if node.tag in ("input", "select"):
            return f" {_field(node)} "
        parts = [] if node in self._unseen else list(map(self._text, node))
        if node.tag in ("msup", "mfrac") and len(pair := [x.strip() for x in parts if x.strip()]) == 2:
            return pair[0] + raised(pair[1]) if node.tag == "msup" else "/".join(map(grouped, pair))
        return {"sup": raised, "msqrt": "√({})".format}.get(node.tag, str)("".join(parts))

    def _within(self, element: Any, *tags: str) -> list[Any]:
        return [x for x in element if type(x) is Element and x.tag in tags and x not in self._unseen]

    def _data_rows(self, table: Any) -> list[list[Element]]:
        """Empty if it lays out a page or a mail."""
        parts = sorted(self._within(table, "thead", "tbody", "tfoot"), key=lambda part: part.tag == "tfoot")
        rows = [self._within(row, "td", "th") for part in parts for row in self._within(part, "tr")]
        is_titled = any(cell.tag == "th" for row in rows[:2] for cell in row) and not table.closest("td table")
        lays_out = table.attr("role") == "presentation" or (
            not is_titled and table.select_one("table, h1, h2, h3, pre")
        )
        return [] if lays_out or (not is_titled and all(len(row) < 2 for row in rows)) else rows

    def _cell(self, element: Any) -> Cell:
        outer, self.blocks = self.blocks, []
        self._line = _number(element.parent, SOURCE_LINE, self._line)
        self.visit(element)
        lines, self.blocks = [line for block in self.blocks for line in block.lines if line.text.strip()], outer
        bold = "".join(x.text for x in element.iter_elements(("b", "strong")))
        is_marked = element.tag == "th" or element.parent.parent.tag == "thead" or bold.split() == element.text.split()
        down = _number(element, "rowspan", 1) or 1 << 16
        return Cell(lines, is_marked and bool(lines), max(1, _number(element, "colspan", 1)), down)


def _field(element: Any) -> str:
    if (kind := (element.attr("type") or "").lower()) in ("checkbox", "radio"):
        return "☒" if element.checked else "☐"
    chosen = ", ".join(option.text for option in element.select("option[selected]"))
    return "" if kind in ("hidden", "password", "submit", "button", "reset") else element.attr("value") or chosen


def _number(element: Any, name: str, default: int) -> int:
    value = (element.attr(name) or "").strip()[:9]
    return int(value) if value.isdecimal() else default
