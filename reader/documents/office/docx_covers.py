"""The opaque shapes that float in front of the text of a .docx file, and the paragraphs that they may cover."""

import re
from collections.abc import Iterator
from functools import cached_property

from reader.documents.office.covers import Cover, Covered
from reader.documents.office.docx_styles import VAL, Styles, W, value_of
from reader.documents.office.drawings import A, opaque_colour, solid_fill
from reader.documents.office.positions import Area
from reader.documents.office.typesetting import PICTURE, TWIPS, Setting, Span, TypesetParagraph
from reader.formats.looks import WHITE
from reader.formats.packages import TRUE, Element, Package, child, integer, local_name

VML = "{urn:schemas-microsoft-com:vml}"

_PLACED = "{http://schemas.openxmlformats.org/drawingml/2006/wordprocessingDrawing}"
_SHAPES = f"{_PLACED}anchor", f"{VML}rect", f"{VML}roundrect", f"{VML}shape"
_RECTANGLES = "rect", "roundRect", "flowChartProcess"
_TEXT_BOX_TYPE = "#_x0000_t202"
_WHITES = WHITE, "BG1", "LT1", "WINDOW", "WHITE"
_OUT_OF_FLOW = f"{W}txbxContent", f"{W}del", f"{W}moveFrom", "{*}Fallback"
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_ALIGNMENTS = {"center": "center", "right": "right", "end": "right", "both": "both"}
_LENGTH = re.compile(r"(-?\d*\.?\d+)(pt|in|cm|mm|px)")
_POINTS_IN = {"pt": 1, "in": 72, "cm": 28.35, "mm": 2.835, "px": 0.75}
_EMU = 12_700  # A point has this many of the units in which drawings state lengths.
_CELL_MARGIN, _USUAL_MARGIN, _USUAL_PAGE_WIDTH = 108, 1440, 12_240  # These are in twips.

Properties = dict[str, str]  # Each value by its element and its attribute, as "ind left".


def mask_covered_words(document: Element, styles: Styles, package: Package, parts: dict[str, str]) -> None:
    """Take the words that shapes cover out of a document's tree. `parts` are those that the document refers to."""
    pages = _Pages(document, styles, package, parts)
    covered = Covered(pages.typeset, _neighbour)
    for shape in document.iter(*_SHAPES):
        if next(shape.iterancestors(*_OUT_OF_FLOW, f"{VML}group"), None) is not None:
            continue
        paragraph = next(shape.iterancestors(f"{W}p"), None)
        found = _drawn_cover(shape) if shape.tag == f"{_PLACED}anchor" else _vml_cover(shape)
        if found and paragraph is not None:
            cover, is_from_page = found
            covered.add(cover, paragraph, pages.left_margin(paragraph) if is_from_page else 0)
    for paragraph, text in covered.masked():
        for element, span in pages.spans(paragraph):
            if element.tag == f"{W}t":
                element.text = text[: len(span.text)]
            text = text[len(span.text) :]


def _drawn_cover(anchor: Element) -> tuple[Cover, bool] | None:
    """Read a DrawingML shape, if it can cover text. Also tell whether it is measured from the page's left edge."""
    shape = anchor.find(f"{A}graphic/{A}graphicData/{{*}}wsp")
    if shape is None or anchor.get("behindDoc") in TRUE or child(anchor, f"{_PLACED}wrapNone") is None:
        return None
    if any(one.get("hidden") in TRUE for one in anchor.iterchildren(f"{_PLACED}docPr")):
        return None
    across, down, extent = (child(anchor, f"{_PLACED}{name}") for name in ("positionH", "positionV", "extent"))
    left, top = (child(position, f"{_PLACED}posOffset") for position in (across, down))
    if left is None or top is None or extent is None or not (fill := _rectangle_fill(shape)):
        return None
    if down.get("relativeFrom") != "paragraph" or across.get("relativeFrom") not in ("column", "margin", "page"):
        return None
    x, y, width, height = (integer(one) / _EMU for one in (left.text, top.text, extent.get("cx"), extent.get("cy")))
    return Cover(Area(x, y, x + width, y + height), fill in _WHITES), across.get("relativeFrom") == "page"


def _rectangle_fill(shape: Element) -> str | None:
    """Name the opaque colour of an upright rectangle. One that names no fill has that of its style."""
    properties = shape.find("{*}spPr")
    outline, transform = child(properties, f"{A}prstGeom"), child(properties, f"{A}xfrm")
    if outline is None or outline.get("prst") not in _RECTANGLES:
        return None
    if transform is not None and integer(transform.get("rot")):
        return None
    if any(local_name(one).endswith("Fill") for one in properties):
        return solid_fill(properties)
    reference = shape.find(f"{{*}}style/{A}fillRef")
    return None if reference is None or reference.get("idx") == "0" else opaque_colour(reference)


def _vml_cover(shape: Element) -> tuple[Cover, bool] | None:
    """Read a shape in the markup of Word 2007, and give the same as `_drawn_cover`."""
    style = dict(re.findall(r"([\w-]+):\s*([^;]*)", shape.get("style", "")))
    if shape.tag == f"{VML}shape" and shape.get("type") != _TEXT_BOX_TYPE:
        return None
    is_see_through = shape.get("filled") in ("f", "false") or any(
        "opacity" in fill.attrib or fill.get("on") in ("f", "false") for fill in shape.iterchildren(f"{VML}fill")
    )
    is_wrapped = any(wrap.get("type", "none") != "none" for wrap in shape.iterchildren("{*}wrap"))
    is_in_front = style.get("position") == "absolute" and integer(style.get("z-index")) >= 0
    if is_see_through or is_wrapped or not is_in_front or style.get("visibility") == "hidden" or "rotation" in style:
        return None
    if any(style.get(f"mso-position-{axis}", "absolute") != "absolute" for axis in ("horizontal", "vertical")):
        return None
    across, down = (style.get(f"mso-position-{axis}-relative", "text") for axis in ("horizontal", "vertical"))
    if down != "text" or across not in ("text", "margin", "page"):
        return None
    x, y, width, height = (_points(style.get(name, "")) for name in ("margin-left", "margin-top", "width", "height"))
    is_white = shape.get("fillcolor", "white").lower().startswith(("white", "window", "#fff"))
    return Cover(Area(x, y, x + width, y + height), is_white), across == "page"


def _points(length: str) -> float:
    return float(found[1]) * _POINTS_IN[found[2]] if (found := _LENGTH.fullmatch(length)) else 0


def _neighbour(paragraph: Element, step: int) -> Element:
    other = next(paragraph.itersiblings(f"{W}p", f"{W}tbl", f"{W}sdt", preceding=step < 0), None)
    return other if other is not None and other.tag == f"{W}p" else None


class _Pages:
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
            if look.is_hidden or next(run.iterancestors(*_OUT_OF_FLOW), None) is not None:
                continue
            span = self._font(paragraph, run)._replace(is_bold=look.is_bold)
            for element in run:
                if element.tag == f"{W}t":
                    yield element, span._replace(text=(element.text or "").replace("\n", " "))
                elif element.get(f"{W}type") == "page":
                    yield element, span._replace(text="\f")
                elif local_name(element) in _CHARACTERS:
                    yield element, span._replace(text=_CHARACTERS[local_name(element)])
                elif (extent := element.find(f"{_PLACED}inline/{_PLACED}extent")) is not None:
                    width, height = (integer(extent.get(name)) / _EMU for name in ("cx", "cy"))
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
        return Span("", integer(_merged(sources).get("sz val"), 20) / 2, font or "Times")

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
        own, following = (child(one, f"{W}pPr") for one in (paragraph, _neighbour(paragraph, 1)))
        return value_of(own, "pStyle") == value_of(following, "pStyle")

    def _section(self, paragraph: Element) -> Properties:
        """Give the properties of a paragraph's section, which are stored at its end."""
        top = [paragraph, *paragraph.iterancestors()][-3]  # This is a child of the body.
        later = (found for one in (top, *top.itersiblings()) for found in one.iter(f"{W}sectPr"))
        return _merged([next(later, None)])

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
