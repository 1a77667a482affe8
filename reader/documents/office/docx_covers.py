"""The opaque shapes that float in front of the text of a .docx file."""

import re
from collections.abc import Iterator

from reader.documents.office.covers import Cover, Covered
from reader.documents.office.docx_pages import EMU, OUT_OF_FLOW, PLACED, Pages, neighbour
from reader.documents.office.docx_styles import Styles, W
from reader.documents.office.drawings import A, opaque_colour, solid_fill
from reader.documents.office.positions import Area
from reader.formats.looks import WHITE
from reader.formats.packages import TRUE, Element, Package, child, integer, local_name

VML = "{urn:schemas-microsoft-com:vml}"

_SHAPES = f"{PLACED}anchor", f"{VML}rect", f"{VML}roundrect", f"{VML}shape"
_RECTANGLES = "rect", "roundRect", "flowChartProcess"
_TEXT_BOX_TYPE = "#_x0000_t202"
_WHITES = WHITE, "BG1", "LT1", "WINDOW", "WHITE"
_LENGTH = re.compile(r"(-?\d*\.?\d+)(pt|in|cm|mm|px)")
_POINTS_IN = {"pt": 1, "in": 72, "cm": 28.35, "mm": 2.835, "px": 0.75}


def mask_covered_words(document: Element, styles: Styles, package: Package, parts: dict[str, str]) -> None:
    """Take the words that shapes cover out of a document's tree. `parts` are those that the document refers to."""
    anchors = dict(_anchors(document))
    pages = Pages(document, styles, package, parts)
    covered = Covered(pages.typeset, neighbour, {anchors[shape] for shape in anchors if _pushes_text_aside(shape)})
    for shape, paragraph in anchors.items():
        found = _drawn_cover(shape) if shape.tag == f"{PLACED}anchor" else _vml_cover(shape)
        if found:
            cover, is_from_page = found
            covered.add(cover, paragraph, pages.left_margin(paragraph) if is_from_page else 0)
    for paragraph, text in covered.masked():
        for element, span in pages.spans(paragraph):
            if element.tag == f"{W}t":
                element.text = text[: len(span.text)]
            text = text[len(span.text) :]


def _anchors(document: Element) -> Iterator[tuple[Element, Element]]:
    """Give each shape that is in no group and no text box, with the paragraph that it is anchored in."""
    for shape in document.iter(*_SHAPES):
        paragraph = next(shape.iterancestors(f"{W}p"), None)
        if paragraph is not None and next(shape.iterancestors(*OUT_OF_FLOW, f"{VML}group"), None) is None:
            yield shape, paragraph


def _pushes_text_aside(shape: Element) -> bool:
    if shape.tag == f"{PLACED}anchor":
        return child(shape, f"{PLACED}wrapNone") is None
    return any(wrap.get("type", "none") != "none" for wrap in shape.iterchildren("{*}wrap"))


def _drawn_cover(anchor: Element) -> tuple[Cover, bool] | None:
    """Read a DrawingML shape, if it can cover text. Also tell whether it is measured from the page's left edge."""
    shape = anchor.find(f"{A}graphic/{A}graphicData/{{*}}wsp")
    if shape is None or anchor.get("behindDoc") in TRUE or _pushes_text_aside(anchor):
        return None
    if any(one.get("hidden") in TRUE for one in anchor.iterchildren(f"{PLACED}docPr")):
        return None
    across, down, extent = (child(anchor, f"{PLACED}{name}") for name in ("positionH", "positionV", "extent"))
    left, top = (child(position, f"{PLACED}posOffset") for position in (across, down))
    if left is None or top is None or extent is None or not (fill := _rectangle_fill(shape)):
        return None
    if down.get("relativeFrom") != "paragraph" or across.get("relativeFrom") not in ("column", "margin", "page"):
        return None
    x, y, width, height = (integer(one) / EMU for one in (left.text, top.text, extent.get("cx"), extent.get("cy")))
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
    is_wrapped = _pushes_text_aside(shape)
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
