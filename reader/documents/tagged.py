"""HTML, and Markdown and Word by way of it. A place is a line of the source, or in Word a paragraph or row."""

import io
import re
from typing import Any

from lxml import etree

from reader.documents.passages import Block, Line, are_titles, row_block
from reader.documents.plain import LINE_END

_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = {
    *_LEVELS, "address", "article", "aside", "blockquote", "body", "caption", "dd", "details", "div", "dl", "dt",
    "fieldset", "figcaption", "figure", "footer", "header", "hr", "li", "main", "ol", "p", "pre", "section", "summary",
    "table", "td", "th", "tr", "ul",
}  # fmt: skip
_UNREAD = {"head", "script", "style", "template", "noscript", "svg", "nav", "select", "iframe", "s", "del"}
_UNREAD_ROLES = {"navigation", "banner", "contentinfo", "search"}
_HIDDEN = re.compile(r"display\s*:\s*none", re.I)
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(?=[\w-]+:)(?:.*\n){1,100}?---[ \t]*\n")
_LINE = "data-source-line"
_MOST_COLUMNS = 200

Element = Any


def html_blocks(text: str) -> list[Block]:
    return _Walk(numbered=False).blocks_of(LINE_END.sub("\n", text))


def markdown_blocks(text: str) -> list[Block]:
    from markdown_it import MarkdownIt

    def as_text(found: re.Match[str]) -> str:
        return re.sub(
            r"(?m)^title:[ \t]*[\"']?(.*?)[\"']?$|^---[ \t]*$", lambda x: f"# {x[1]}" if x[1] else "", found[0]
        )

    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens = parser.parse(_FRONT_MATTER.sub(as_text, LINE_END.sub("\n", text.replace("\0", ""))))
    for token in tokens:
        if token.map and token.type == "html_block":
            token.content = f'<span {_LINE}="{token.map[0] + 1}"></span>{token.content}'
        elif token.map:
            token.attrSet(_LINE, token.map[0] + 1 + (token.type == "fence"))
        for child in token.children or ():
            if child.type == "html_inline" and not re.match(
                r"<!--|</?(br|a|b|i|em|strong|su[bp]|span|kbd|img)\b", child.content
            ):
                child.type = "text"  # a placeholder such as <title>, which as a tag could swallow the rest
    return _Walk(numbered=True).blocks_of(parser.renderer.render(tokens, parser.options, {}))


def word_blocks(content: bytes) -> list[Block]:
    """Tracked changes are taken as accepted. Headers and footers are left out, and footnotes come last."""
    import mammoth

    styles = "p[style-name='Title'] => h1.title:fresh"
    converted = mammoth.convert_to_html(
        io.BytesIO(content), style_map=styles, convert_image=lambda _: [], include_embedded_style_map=False
    )
    found = [x for x in _Walk(numbered=True).blocks_of(converted.value) if any(line.text.strip() for line in x.lines)]
    return [x._replace(lines=[Line(line.text, place) for line in x.lines]) for place, x in enumerate(found, 1)]


class _Walk:
    """`numbered` says that the markup was generated, so only its attributes know the source's lines."""

    def __init__(self, numbered: bool) -> None:
        self._numbered, self._line = numbered, 1
        self._blocks: list[Block] = []
        self._open: list[tuple[list[str], int]] = []  # each line's pieces, and its place
        self._continues = False  # whether more text would join the last open line

    def blocks_of(self, markup: str) -> list[Block]:
        parser = etree.HTMLParser(encoding="utf-8", huge_tree=True)
        if (root := etree.fromstring(markup.replace("\0", "").encode(), parser)) is None:
            return []
        if root.find(".//h1") is None and (title := root.find("head/title")) is not None and title.text:
            self._blocks.append(Block([Line(title.text, title.sourceline)], level=0.5))
        for top in (root, *root.itersiblings()):
            self._visit(top)
        self._close()
        return self._blocks

    def _visit(self, element: Element) -> None:
        if isinstance(tag := element.tag, str):
            self._move_to(element)
        if not isinstance(tag, str) or _is_unread(element):
            self._line += ("".join(element.itertext()) if isinstance(tag, str) else element.text or "").count("\n")
        elif tag == "table" and _holds_data(element):
            self._close()
            self._table(element)
        else:
            self._inside(element)
        self._add(element.tail)

    def _move_to(self, element: Element) -> None:
        if not self._numbered:
            self._line = max(self._line, element.sourceline)  # which stops counting at 65,535
        elif (stated := element.get(_LINE, "")).isdecimal():
            self._line = int(stated)

    def _inside(self, element: Element) -> None:
        if element.tag in _BLOCKS:
            self._close()
        self._add(" " if element.tag == "br" else element.text)
        for child in element:
            self._visit(child)
        if element.tag in _BLOCKS:
            level = _LEVELS.get(element.tag, 0)
            self._close(0.5 if level == 1 and element.get("class") == "title" else level)

    def _add(self, text: str | None) -> None:
        for index, piece in enumerate(text.split("\n") if text else ()):
            if index:
                self._continues = False
                self._line += 1
            if self._continues:
                self._open[-1][0].append(piece)
            elif piece.strip() or self._open:
                self._open.append(([piece], self._line))
                self._continues = True

    def _close(self, level: float = 0) -> None:
        if self._open:
            self._blocks.append(Block([Line("".join(pieces), place) for pieces, place in self._open], level))
        self._open, self._continues = [], False

    def _cell(self, element: Element) -> list[Line]:
        outer, self._blocks = self._blocks, []
        self._move_to(element)
        self._inside(element)
        inner, self._blocks = self._blocks, outer
        return [line for block in inner for line in block.lines]

    def _table(self, table: Element) -> None:
        self._blocks += [Block(self._cell(caption)) for caption in table.iterfind("caption")]
        titles: list[str] = []
        held: dict[
            int, tuple[int, list[Line]]
        ] = {}  # by column: the last row that a cell reaches down to, and its text
        in_head, rows = True, table.findall(".//tr")
        for index, row in enumerate(rows):
            self._move_to(row)
            elements, column = [cell for cell in row if cell.tag in ("td", "th")], 0
            for element in elements:
                while held.get(column, (-1,))[0] >= index:
                    column += 1
                cell, width = self._cell(element), _span(element, "colspan") if column < _MOST_COLUMNS else 1
                held |= dict.fromkeys(range(column, column + width), (index + _span(element, "rowspan") - 1, cell))
                column += width
            cells = [cell if last >= index else [] for _, (last, cell) in sorted(held.items())]
            texts = [" ".join(line.text for line in cell).strip() for cell in cells]
            marked = [_is_marked(cell) for cell in elements if "".join(cell.itertext()).strip()]
            if len(marked) == len(elements) == 1 and not titles:  # a title across the whole table
                self._blocks.append(Block(cells[0]))
                continue
            is_head = all(marked) or (not titles and not marked[0] and are_titles(texts))
            if in_head and is_head and index + 1 < len(rows):
                titles = [
                    a if a == b else f"{a} {b}".strip() for a, b in zip(titles + [""] * len(texts), texts, strict=False)
                ]
                if in_head := all(marked):
                    continue
                self._blocks.append(row_block([], cells))  # in case it was data after all
                continue
            in_head = False
            cells = [[] if at and cell is cells[at - 1] else cell for at, cell in enumerate(cells)]
            self._blocks.append(row_block(titles, cells))


def _is_unread(element: Element) -> bool:
    if element.tag in ("footer", "header") and element.getparent().tag == "body":
        return element.find(".//h1") is None
    is_note_link = element.tag == "a" and re.fullmatch(r"\[\d+\]|[¶↑#]", element.text or "")
    hidden = element.get("hidden") is not None or _HIDDEN.search(element.get("style", ""))
    return bool(element.tag in _UNREAD or element.get("role") in _UNREAD_ROLES or hidden or is_note_link)


def _holds_data(table: Element) -> bool:
    """As against a table that lays out a page or a mail."""
    lays_out = table.get("role") == "presentation" or table.xpath(".//table|.//td//h1|.//td//h2|.//td//h3")
    return not lays_out and bool(table.xpath(".//tr[count(td|th) > 1]"))


def _is_marked(cell: Element) -> bool:
    return cell.tag == "th" or not cell.xpath(".//text()[normalize-space() and not(ancestor::b or ancestor::strong)]")


def _span(cell: Element, name: str) -> int:
    value = cell.get(name, "").strip()[:4]
    return min(max(1, int(value)), _MOST_COLUMNS) if value.isdecimal() else 1
