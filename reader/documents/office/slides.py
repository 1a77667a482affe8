"""The slides of a .pptx file, each under its title and followed by the speaker's notes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import Block, Kind, Line
from reader.documents.office.backgrounds import Backgrounds
from reader.documents.office.drawings import (
    A,
    P,
    area_of,
    chosen_branch,
    numbering_styles,
    solid_fill,
    table_pieces,
    text_pieces,
)
from reader.documents.office.graphics import GRAPHICS, graphic_pieces
from reader.documents.office.positions import Area, Box, in_reading_order
from reader.documents.office.story import Piece, blocks
from reader.formats import limits
from reader.formats.packages import RELATION, TRUE, Element, Package, child, holds, integer

_TITLES, _FOOTERS = ("title", "ctrTitle"), ("ftr", "hdr", "dt", "sldNum")
# Each kind of shape that can hold text has its name and its placeholder in a child of its own.
_SHAPES = {f"{P}sp": f"{P}nvSpPr", f"{P}grpSp": f"{P}nvGrpSpPr", f"{P}graphicFrame": f"{P}nvGraphicFramePr"}
_USUAL_SIZE = 1800  # This is the size of type, in hundredths of a point, in a box that names none.
_TITLE_SIZE_RATIO, _TITLE_ZONE, _LONGEST_TITLE = 1.3, 1 / 4, 100
_MOST_COVERS = 100  # Only this many of a slide's filled shapes, the topmost, are tested for covering text.

Placing = Callable[[Area], Area]  # It maps an area in a group to the same area on the slide.


class _Shape(NamedTuple):
    element: Element
    area: Area | None  # A shape that its layout places has none.
    kind: str  # This and the slot name the placeholder that the shape fills, and are empty if it fills none.
    slot: str
    fill: str | None
    is_opaque: bool  # The shape is an upright rectangle that nothing shows through.


class _Placeholder(NamedTuple):
    """What a shape takes from its slide's layout, and the layout from its master."""

    area: Area | None = None
    lists: tuple[Element, ...] = ()


def slide_blocks(package: Package, name: str, presentation: Element) -> Iterator[Block]:
    """Read the slides that the main part lists, which has the name and the root that are given."""
    parts, deck = package.related(name), _Deck(package, presentation)
    entries = presentation.findall(f"{P}sldIdLst/{P}sldId")
    sizes.check(len(entries), limits.DOCUMENT_PAGES, "slides")
    for number, entry in enumerate(entries, 1):
        if (part := parts.pop(entry.get(f"{RELATION}id"), None)) is not None:
            yield from deck.slide(part, number)


class _Deck:
    def __init__(self, package: Package, presentation: Element) -> None:
        self._package, self._backgrounds = package, Backgrounds(package)
        self._layouts: dict[str | None, dict[str, _Placeholder]] = {None: {}}
        size: dict[str, str] = next((one.attrib for one in presentation.iterchildren(f"{P}sldSz")), {})
        self._page = Area(0, 0, integer(size.get("cx"), 1 << 31), integer(size.get("cy"), 1 << 31))

    def slide(self, name: str, number: int) -> Iterator[Block]:
        slide, parts = self._package.parse(name), self._package.related(name)
        if slide.get("show", "1") not in TRUE:
            return
        titles, boxes = self._boxes(slide, parts)
        boxes = in_reading_order(boxes)
        if not titles and boxes and self._is_title(boxes[0], boxes[1:]):
            titles, boxes = boxes[:1], boxes[1:]
        yield Block([Line(title.text, number) for title in titles[:1]], Kind.HEADING)
        for box in (*titles[1:], *boxes):
            yield from blocks(box.pieces, number)
        for shape in _top_shapes(self._package.parse(parts.get("notesSlide"))):
            if shape.kind == "body":
                yield from blocks(_text(shape, ()), number)

    def _boxes(self, slide: Element, parts: dict[str, str]) -> tuple[list[Box], list[Box]]:
        """Give the titles and the other boxes that are seen. On a slide that is animated, a cover may move away."""
        layout = self._layout(parts.get("slideLayout"))
        is_still = not holds(slide, f"{P}spTgt")
        titles, boxes, covers = list[Box](), list[Box](), list[Area]()
        for shape in reversed(_top_shapes(slide)):
            inherited = _inherited(shape.kind, shape.slot, layout)
            area = shape.area or inherited.area or self._page
            if shape.kind in _FOOTERS or not area.meets(self._page) or any(cover.holds(area) for cover in covers):
                continue
            fill = shape.fill or self._backgrounds.behind(shape.element, area, slide, parts.get("slideLayout"))
            if pieces := self._pieces(shape._replace(fill=fill), inherited, parts):
                (titles if shape.kind in _TITLES else boxes).append(Box(area, pieces, shape.element))
            if shape.is_opaque and is_still and len(covers) < _MOST_COVERS:
                covers.append(area)
        return titles[::-1], boxes[::-1]

    def _pieces(self, shape: _Shape, inherited: _Placeholder, parts: dict[str, str]) -> list[Piece]:
        if shape.element.tag == f"{P}sp":
            return _text(shape, inherited.lists)
        pieces = [piece for table in shape.element.iter(f"{A}tbl") for piece in table_pieces(table)]
        for graphic in shape.element.iter(*GRAPHICS):
            pieces += graphic_pieces(graphic, self._package, parts)
        return pieces

    def _layout(self, name: str | None, is_master: bool = False) -> dict[str, _Placeholder]:
        """Give the placeholders of a layout or a master, each by its slot and by its kind."""
        if name is not None and name not in self._layouts:
            master = {} if is_master else self._layout(self._package.related(name).get("slideMaster"), is_master=True)
            found = self._layouts[name] = dict(master)
            for shape in _top_shapes(self._package.parse(name)):
                if shape.kind:
                    inherited = _inherited(shape.kind, "", master)
                    lists = (*numbering_styles(child(shape.element, f"{P}txBody")), *inherited.lists)
                    own = _Placeholder(shape.area or inherited.area, lists)
                    found |= dict.fromkeys(filter(None, (shape.kind, shape.slot)), own)
        return self._layouts[name]

    def _is_title(self, box: Box, others: list[Box]) -> bool:
        """Whether a plain box serves as the title: it is short, at the top, above the rest and in much larger type."""
        is_short = len(box.pieces) == 1 and 0 < len(box.text) <= _LONGEST_TITLE and any(map(str.isalpha, box.text))
        middle = (box.area.top + box.area.bottom) / 2
        is_on_top = box.area.top < _TITLE_ZONE * self._page.bottom and all(middle < other.area.top for other in others)
        largest = max((_largest_size(other.shape) or _USUAL_SIZE for other in others), default=0)
        return is_short and is_on_top and _largest_size(box.shape) >= _TITLE_SIZE_RATIO * largest


def _shapes(group: Element, placing: Placing) -> Iterator[_Shape]:
    """Give the shapes that are not hidden, in the order in which they are drawn."""
    for element in () if group is None else group:
        tag = element.tag
        if tag.endswith("}AlternateContent"):
            yield from _shapes(chosen_branch(element), placing)
        if tag not in _SHAPES:
            continue
        names = child(element, _SHAPES[tag])
        if (identity := child(names, f"{P}cNvPr")) is not None and identity.get("hidden") in TRUE:
            continue
        if tag == f"{P}grpSp":
            yield from _shapes(element, _placing_within(child(element, f"{P}grpSpPr", f"{A}xfrm"), placing))
        else:
            yield _shape(element, child(names, f"{P}nvPr", f"{P}ph"), placing)


def _shape(element: Element, placeholder: Element, placing: Placing) -> _Shape:
    properties = child(element, f"{P}spPr")
    transform = child(element, f"{P}xfrm") if properties is None else child(properties, f"{A}xfrm")
    area, fill = area_of(transform), solid_fill(properties)
    outline = child(properties, f"{A}prstGeom") if area and fill else None
    is_opaque = outline is not None and outline.get("prst") == "rect" and not integer(transform.get("rot"))
    kind, slot = ("", "") if placeholder is None else (placeholder.get("type", "body"), placeholder.get("idx", ""))
    return _Shape(element, area and placing(area), kind, slot, fill, is_opaque)


def _top_shapes(slide: Element) -> list[_Shape]:
    return list(_shapes(child(slide, f"{P}cSld", f"{P}spTree"), lambda area: area))


def _placing_within(transform: Element, outer: Placing) -> Placing:
    """Map a group's own coordinates to the slide's. They are moved and stretched to fit the group's area."""
    area, inner = area_of(transform), area_of(transform, f"{A}chOff", f"{A}chExt")
    if area is None or inner is None:
        return outer
    across = (area.right - area.left) / (inner.right - inner.left or 1)
    down = (area.bottom - area.top) / (inner.bottom - inner.top or 1)

    def placing(own: Area) -> Area:
        left, right = (area.left + (x - inner.left) * across for x in (own.left, own.right))
        top, bottom = (area.top + (y - inner.top) * down for y in (own.top, own.bottom))
        return outer(Area(left, top, right, bottom))

    return placing


def _inherited(kind: str, slot: str, layout: dict[str, _Placeholder]) -> _Placeholder:
    """Find the placeholder that a shape fills: by its slot, else by its kind, else the title's or the body's."""
    if not kind:
        return _Placeholder()
    return layout.get(slot) or layout.get(kind) or layout.get("title" if kind in _TITLES else "body", _Placeholder())


def _text(shape: _Shape, lists: tuple[Element, ...]) -> list[Piece]:
    body = child(shape.element, f"{P}txBody")
    return [] if body is None else text_pieces(body, shape.fill, lists)


def _largest_size(shape: Element) -> int:
    return max((integer(run.get("sz")) for run in shape.iter(f"{A}rPr", f"{A}defRPr")), default=0)
