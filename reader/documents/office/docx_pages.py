"""How the paragraphs of a .docx file are set: their fonts, indents and spacing, and the width of their column."""

from collections.abc import Iterator
from functools import cached_property

from reader.documents.office.docx_styles import CHARACTERS, VAL, Styles, W, value_of
from reader.documents.office.drawings import A
from reader.documents.office.typesetting import PICTURE, TWIPS, USUAL_HALF_POINTS, Setting, Span, TypesetParagraph
from reader.formats.packages import TRUE, Element, Package, child, integer, local_name

PLACED = "{http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing}"
EMU = 12_700  # A point has this many of the units in which drawings state lengths.
OUT_OF_FLOW = f"{W}txbxContent", f"{W}del", f"{W}moveFrom", "{*}Fallback"  # What these hold takes no room in a line.

_ALIGNMENTS = {"center": "center", "right": "right", "end": "right", "both": "both"}
_CELL_MARGIN, _USUAL_MARGIN, _USUAL_PAGE_WIDTH = 108, 1440, 12_240  # These are in twips.

Properties = dict[str, str]  # Each value by its element and its attribute, as "ind left".


def neighbour(paragraph: Element, step: int) -> Element:
    """Give the paragraph after (1) or before (-1) one, unless something else comes between."""
    other = next(paragraph.itersiblings(f"{W}p", f"{W}tbl", f"{W}sdt", preceding=step < 0), None)
    return other if other is not None and other.tag == f"{W}p" else None


class Pages:
    """Works out how a document's paragraphs are set."""

    def __init__(self, document: Element, styles: Styles, package: Package, parts: dict[str, str]) -> None:
        self._document, self._styles, self._package, self._parts = document, styles, package, parts

    @cached_property
    def _numbering(self) -> Element:
        return self._package.parse(self._parts.get("numbering"))

    @cached_property
    def _theme_font(self) -> str:
        font = self._package.parse(self._parts.get("theme")).find(f".//{A}minorFont/{A}latin")
        return "" if font is None else str(font.get("typeface", ""))

    def left_margin(self, paragraph: Element) -> float:
        return integer(self._section(paragraph).get("pgMar left"), _USUAL_MARGIN) / TWIPS

    def typeset(self, paragraph: Element) -> TypesetParagraph:
        found = self._paragraph_properties(paragraph)
        mark = self._font(paragraph, child(paragraph, f"{W}pPr"))
        spans = [*(span for _, span in self.spans(paragraph)), mark]
        if "sectPr val" in found:
            spans.insert(-1, mark._replace(text="\f"))
        return TypesetParagraph(self._setting(paragraph, found), spans, found.get("pageBreakBefore val") in TRUE)

    def spans(self, paragraph: Element) -> Iterator[tuple[Element, Span]]:
        """Give each element that takes room in a paragraph's lines, with its span."""
        inherited = self._styles.paragraph(child(paragraph, f"{W}pPr")).look
        for run in paragraph.iter(f"{W}r"):
            look = self._styles.look(inherited, run.iterfind(f"{W}rPr/*"))
            if look.is_hidden or next(run.iterancestors(*OUT_OF_FLOW), None) is not None:
                continue
            span = self._font(paragraph, run)._replace(is_bold=look.is_bold)
            for element in run:
                if element.tag == f"{W}t":
                    yield element, span._replace(text=(element.text or "").replace("\n", " "))
                elif element.get(f"{W}type") == "page":
                    yield element, span._replace(text="\f")
                elif element.tag in CHARACTERS:
                    yield element, span._replace(text=CHARACTERS[element.tag])
                elif (extent := element.find(f"{PLACED}inline/{PLACED}extent")) is not None:
                    width, height = (integer(extent.get(name)) / EMU for name in ("cx", "cy"))
                    yield element, Span(PICTURE, height, picture_width=width)

    def _font(self, paragraph: Element, run: Element) -> Span:
        """Give an empty span in the font of a run, or of the mark whose paragraph properties are given as `run`."""
        own = child(run, f"{W}rPr")
        styles = [*self._styles_of(paragraph), *self._styles.lineage(value_of(own, "rStyle"))]
        sources = [self._styles.run_defaults, *(child(style, f"{W}rPr") for style in styles), own]
        font = ""
        for names in (child(source, f"{W}rFonts") for source in sources):
            if names is not None:
                font = self._theme_font if names.get(f"{W}asciiTheme") else names.get(f"{W}ascii", font)
        return Span("", integer(_merged(sources).get("sz val"), USUAL_HALF_POINTS) / 2, font or "Times")

    def _styles_of(self, paragraph: Element) -> list[Element]:
        """List the styles that set a paragraph, the weakest first. Its table's style is among them."""
        table = next(paragraph.iterancestors(f"{W}tbl"), None)
        own = self._styles.paragraph(child(paragraph, f"{W}pPr")).style
        return self._styles.lineage(value_of(child(table, f"{W}tblPr"), "tblStyle")) + self._styles.lineage(own)

    def _paragraph_properties(self, paragraph: Element) -> Properties:
        own = child(paragraph, f"{W}pPr")
        styles = (child(style, f"{W}pPr") for style in self._styles_of(paragraph))
        return _merged([self._styles.paragraph_defaults, *styles, self._list_level(own), own])

    def _list_level(self, own: Element) -> Element:
        """Give the paragraph properties of the level of a list that a paragraph is in."""
        style = self._styles.paragraph(own)
        if not (style.list_id or "").isdecimal():
            return None
        key = integer(value_of(self._numbering.find(f"{W}num[@{W}numId='{style.list_id}']"), "abstractNumId"), -1)
        return self._numbering.find(f"*[@{W}abstractNumId='{key}']/*[@{W}ilvl='{style.depth or 0}']/{W}pPr")

    def _setting(self, paragraph: Element, found: Properties) -> Setting:
        def points(*names: str) -> float:
            return next((integer(found[name]) for name in names if name in found), 0) / TWIPS

        has_label = self._list_level(child(paragraph, f"{W}pPr")) is not None  # It fills the hanging indent.
        first_line = points("ind firstLine") - (0 if has_label else points("ind hanging"))
        stops = paragraph.iterfind(f"{W}pPr/{W}tabs/{W}tab")
        setting = Setting(
            left=points("ind left", "ind start"),
            right=self._width(paragraph) - points("ind right", "ind end"),
            first_line=first_line,
            alignment=_ALIGNMENTS.get(found.get("jc val", ""), "left"),
            before=points("spacing before"),
            after=points("spacing after"),
            tabs=tuple(integer(stop.get(f"{W}pos")) / TWIPS for stop in stops if stop.get(VAL) != "clear"),
        ).spaced(found.get("spacing lineRule", "auto"), integer(found.get("spacing line")))
        if found.get("contextualSpacing val") in TRUE and self._is_like_next(paragraph):
            return setting._replace(before=0, after=0)
        return setting

    def _is_like_next(self, paragraph: Element) -> bool:
        own, following = (child(one, f"{W}pPr") for one in (paragraph, neighbour(paragraph, 1)))
        return value_of(own, "pStyle") == value_of(following, "pStyle")

    @cached_property
    def _sections(self) -> dict[Element, Properties]:
        """The properties of the section of each child of the body. They are stored at the section's end."""
        found: dict[Element, Properties] = {}
        section: Properties = {}
        for element in reversed(self._document.findall(f"{W}body/*")):
            if (stored := next(element.iter(f"{W}sectPr"), None)) is not None:
                section = _merged([stored])
            found[element] = section
        return found

    def _section(self, paragraph: Element) -> Properties:
        return next(
            (self._sections[one] for one in (paragraph, *paragraph.iterancestors()) if one in self._sections), {}
        )

    def _width(self, paragraph: Element) -> float:
        """Give the width of the cell or the column that a paragraph is in."""
        cell = child(next(paragraph.iterancestors(f"{W}tc"), None), f"{W}tcPr", f"{W}tcW")
        if cell is not None and cell.get(f"{W}type") == "dxa":
            return (integer(cell.get(f"{W}w")) - 2 * _CELL_MARGIN) / TWIPS
        section = self._section(paragraph)
        margins = sum(integer(section.get(f"pgMar {side}"), _USUAL_MARGIN) for side in ("left", "right"))
        columns, gap = max(1, integer(section.get("cols num"))), integer(section.get("cols space"))
        return ((integer(section.get("pgSz w"), _USUAL_PAGE_WIDTH) - margins + gap) / columns - gap) / TWIPS


def _merged(sources: list[Element]) -> Properties:
    """Merge lists of properties, of which the later win. A switch that states no value is on."""
    found = {}
    for setting in (setting for source in sources if source is not None for setting in source):
        name = local_name(setting)
        found[f"{name} val"] = "on"
        found |= {f"{name} {key.rpartition('}')[2]}": value for key, value in setting.items()}
    return found
