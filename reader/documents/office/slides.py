"""The slides of a .pptx file, each under its title and followed by the speaker's notes."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from reader.documents import sizes
from reader.documents.blocks import Block, Kind, Line
from reader.documents.office.drawings import (
    GRAPHICS,
    A,
    chosen_branch,
    graphic_pieces,
    solid_fill,
    table_pieces,
    text_pieces,
)
from reader.documents.office.positions import Area, Box, in_reading_order
from reader.documents.office.story import Piece, blocks
from reader.formats import limits
from reader.formats.packages import RELATION, TRUE, Element, Package, integer, local_name

P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"

_TITLES, _FOOTERS = ("title", "ctrTitle"), ("ftr", "hdr", "dt", "sldNum")
_USUAL_SIZE = 1800  # This is the size of type, in hundredths of a point, in a box that names none.
_TITLE_SIZE_RATIO, _TITLE_ZONE, _LONGEST_TITLE = 1.3, 1 / 4, 100
_MOST_COVERS = 100  # Only this many of a slide's filled shapes, the topmost, are tested for covering text.

Placing = Callable[[Area], Area]  # It maps an area in a group to the same area on the slide.


class _Placeholder(NamedTuple):
    """What a shape takes from its slide's layout, and the layout from its master."""

    area: Area | None = None
    lists: tuple[Element, ...] = ()


def slide_blocks(package: Package, name: str, presentation: Element) -> Iterator[Block]:
    parts, deck = package.related(name), _Deck(package, presentation)
    entries = presentation.findall(f"{P}sldIdLst/{P}sldId")
    sizes.check(len(entries), limits.DOCUMENT_PAGES, "slides")
    for number, entry in enumerate(entries, 1):
        if (part := parts.pop(entry.get(f"{RELATION}id"), None)) is not None:
            yield from deck.slide(part, number)


class _Deck:
    def __init__(self, package: Package, presentation: Element) -> None:
        self._package = package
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
        for shape in self._package.parse(parts.get("notesSlide")).iter(f"{P}sp"):
            if _placeholder(shape).get("type") == "body":
                yield from blocks(_text(shape, ()), number)

    def _boxes(self, slide: Element, parts: dict[str, str]) -> tuple[list[Box], list[Box]]:
        """Give the titles and the other boxes that are seen."""
        layout = self._layout(parts.get("slideLayout"))
        animated = {target.get("spid") for target in slide.iter(f"{P}spTgt")}
        titles, boxes, covers = list[Box](), list[Box](), list[Area]()
        for shape, placing in reversed(list(_shapes(slide.find(f"{P}cSld/{P}spTree"), lambda area: area))):
            settings = _placeholder(shape)
            inherited = _inherited(settings, layout)
            own = _area(shape)
            area = placing(own) if own else inherited.area or self._page
            if settings.get("type") in _FOOTERS or not area.meets(self._page):
                continue
            if not any(cover.holds(area) for cover in covers) and (pieces := self._pieces(shape, inherited, parts)):
                size = max((integer(run.get("sz")) for run in shape.iter(f"{A}rPr", f"{A}defRPr")), default=0)
                (titles if settings.get("type") in _TITLES else boxes).append(Box(area, pieces, size))
            if own and not animated and len(covers) < _MOST_COVERS and _is_opaque(shape):
                covers.append(area)
        return titles[::-1], boxes[::-1]

    def _pieces(self, shape: Element, inherited: _Placeholder, parts: dict[str, str]) -> list[Piece]:
        if shape.tag != f"{P}graphicFrame":
            return _text(shape, inherited.lists)
        pieces = [piece for table in shape.iter(f"{A}tbl") for piece in table_pieces(table)]
        return pieces + [x for graphic in shape.iter(*GRAPHICS) for x in graphic_pieces(graphic, self._package, parts)]

    def _layout(self, name: str | None, is_master: bool = False) -> dict[str, _Placeholder]:
        """Give the placeholders of a layout or a master, each by its index and by its type."""
        if name is not None and name not in self._layouts:
            master = {} if is_master else self._layout(self._package.related(name).get("slideMaster"), is_master=True)
            found = self._layouts[name] = dict(master)
            for shape in self._package.parse(name).iter(f"{P}sp"):
                if settings := _placeholder(shape):
                    inherited = _inherited({"type": settings["type"]}, master)
                    lists = (*shape.iterfind(f"{P}txBody/{A}lstStyle"), *inherited.lists)
                    own = _Placeholder(_area(shape) or inherited.area, lists)
                    found |= dict.fromkeys((settings["type"], settings.get("idx", "0")), own)
        return self._layouts[name]

    def _is_title(self, box: Box, others: list[Box]) -> bool:
        """Whether a plain box serves as the title: it is short, at the top, above the rest and in much larger type."""
        is_short = len(box.pieces) == 1 and 0 < len(box.text) <= _LONGEST_TITLE and any(map(str.isalpha, box.text))
        middle = (box.area.top + box.area.bottom) / 2
        is_on_top = box.area.top < _TITLE_ZONE * self._page.bottom and all(middle < other.area.top for other in others)
        largest = max((other.size or _USUAL_SIZE for other in others), default=0)
        return is_short and is_on_top and box.size >= _TITLE_SIZE_RATIO * largest


def _shapes(group: Element, placing: Placing) -> Iterator[tuple[Element, Placing]]:
    """Give the shapes that are not hidden, in the order in which they are drawn."""
    for shape in () if group is None else group:
        name = local_name(shape)
        if name == "AlternateContent":
            yield from _shapes(chosen_branch(shape), placing)
        elif name in ("grpSp", "sp", "graphicFrame"):
            if any(one.get("hidden") in TRUE for one in shape.iterfind(f"*/{P}cNvPr")):
                continue
            yield from _shapes(shape, _placing_within(shape, placing)) if name == "grpSp" else [(shape, placing)]


def _placing_within(group: Element, outer: Placing) -> Placing:
    """A group has coordinates of its own, which are moved and stretched to fit its area."""
    area, inner = _area(group), _rectangle(group.find(f"{P}grpSpPr/{A}xfrm"), "chOff", "chExt")
    if area is None or inner is None:
        return outer
    across = (area.right - area.left) / (inner.right - inner.left or 1)
    down = (area.bottom - area.top) / (inner.bottom - inner.top or 1)

    def placing(own: Area) -> Area:
        left, right = (area.left + (x - inner.left) * across for x in (own.left, own.right))
        top, bottom = (area.top + (y - inner.top) * down for y in (own.top, own.bottom))
        return outer(Area(left, top, right, bottom))

    return placing


def _area(shape: Element) -> Area | None:
    transform = shape.find(f"{P}xfrm" if shape.tag == f"{P}graphicFrame" else f"*/{A}xfrm")
    return _rectangle(transform, "off", "ext")


def _rectangle(transform: Element, offset: str, extent: str) -> Area | None:
    parts = {} if transform is None else {local_name(child): child for child in transform}
    if offset not in parts or extent not in parts:
        return None
    left, top = integer(parts[offset].get("x")), integer(parts[offset].get("y"))
    return Area(left, top, left + integer(parts[extent].get("cx")), top + integer(parts[extent].get("cy")))


def _placeholder(shape: Element) -> dict[str, str]:
    found = shape.find(f"*/{P}nvPr/{P}ph")
    return {} if found is None else {"type": "body", **found.attrib}


def _inherited(settings: dict[str, str], layout: dict[str, _Placeholder]) -> _Placeholder:
    kind = settings.get("type", "")
    names = settings.get("idx", ""), kind, "title" if kind in _TITLES else "body"
    return next((layout[name] for name in names if settings and name in layout), _Placeholder())


def _text(shape: Element, lists: tuple[Element, ...]) -> list[Piece]:
    body = shape.find(f"{P}txBody")
    return [] if body is None else text_pieces(body, solid_fill(shape.find(f"{P}spPr")), lists)


def _is_opaque(shape: Element) -> bool:
    """Whether a shape is an upright rectangle that nothing shows through."""
    is_rectangle = shape.find(f"{P}spPr/{A}prstGeom[@prst='rect']") is not None
    is_upright = not any(integer(transform.get("rot")) for transform in shape.iter(f"{A}xfrm"))
    return is_rectangle and is_upright and solid_fill(shape.find(f"{P}spPr")) is not None
