"""The plain background of a slide, which hides text of its own colour unless something else is drawn there."""

from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.office.drawings import A, P, area_of, opaque_colour, solid_fill
from reader.documents.office.positions import Area
from reader.formats.packages import Element, Package, child, holds, integer, local_name

_EVERYWHERE = Area(-float("inf"), -float("inf"), float("inf"), float("inf"))
_FIRST_THEME_FILL = "1001"
_FILLS = tuple(f"{A}{kind}Fill" for kind in ("solid", "grad", "blip", "patt", "grp"))
_EFFECTS = tuple(f"{A}{name}" for name in ("outerShdw", "innerShdw", "prstShdw", "glow", "sp3d"))
_MOST_DRAWN = 100  # On a slide with more shapes than this that draw something, the background is not judged.


class _Backdrop(NamedTuple):
    """What a master shows, or a layout or a slide together with what it inherits."""

    colour: str | None
    drawn: list[Area]  # These hold pictures, fills and effects.
    theme: dict[str, str]  # The digits of each colour that has a name.
    has_plain_theme: bool  # The theme's first background is one colour.


class Backgrounds:
    """Works out what lies behind the shapes of a deck's slides, and keeps that of each layout and master."""

    def __init__(self, package: Package) -> None:
        self._package = package
        self._layouts: dict[str | None, _Backdrop] = {}
        self._slide: Element = None  # This is the latest slide that was asked about, and the next is what it shows.
        self._backdrop = _Backdrop(None, [], {}, False)

    def behind(self, shape: Element, area: Area, slide: Element, layout: str | None) -> str | None:
        """Name the background as a shape's text names that colour, if the text has it and nothing else lies near."""
        colours = [colour for run in shape.iter(f"{A}rPr") if (colour := solid_fill(run))]
        if not colours:
            return None
        if slide is not self._slide:
            self._slide, self._backdrop = slide, _over(slide, self._of_layout(layout))
        colour, drawn, theme, _ = self._backdrop
        same = next((one for one in colours if colour and theme.get(one, one) == theme.get(colour, colour)), None)
        if same is None or len(drawn) > _MOST_DRAWN or _is_turned(shape):
            return None
        margin = area.bottom - area.top  # Text can run over the edge of its box.
        near = Area(area.left - margin, area.top - margin, area.right + margin, area.bottom + margin)
        return None if any(near.meets(one) for one in drawn) else same

    def _of_layout(self, name: str | None) -> _Backdrop:
        if name not in self._layouts:
            master = self._package.related(name).get("slideMaster") if name else None
            if master not in self._layouts:
                self._layouts[master] = self._of_master(master)
            self._layouts[name] = _over(self._package.parse(name), self._layouts[master])
        return self._layouts[name]

    def _of_master(self, name: str | None) -> _Backdrop:
        master = self._package.parse(name)
        theme = self._package.parse(self._package.related(name).get("theme") if name else None)
        digits = {
            local_name(entry).upper(): (entry[0].get("lastClr") or entry[0].get("val", "")).upper()
            for entry in theme.iterfind(f"{A}themeElements/{A}clrScheme/*")
            if len(entry) and not len(entry[0])
        }
        for mapping in master.iterchildren(f"{P}clrMap"):
            digits |= {role.upper(): digits[to.upper()] for role, to in mapping.items() if to.upper() in digits}
        is_plain = solid_fill(theme.findall(f".//{A}bgFillStyleLst/*")[:1]) == "PHCLR"
        return _over(master, _Backdrop(None, [], digits, is_plain))


def _over(page: Element, under: _Backdrop) -> _Backdrop:
    """Lay a slide, a layout or a master over what it inherits from."""
    colour, background = under.colour, child(page, f"{P}cSld", f"{P}bg")
    if (reference := child(background, f"{P}bgRef")) is not None:
        is_plain = under.has_plain_theme and reference.get("idx") == _FIRST_THEME_FILL
        colour = opaque_colour(reference) if is_plain else None
    elif background is not None:
        colour = solid_fill(child(background, f"{P}bgPr"))
    # An animation can move a shape behind the text, and a page can give the theme's colours other roles.
    is_unsure = holds(page, f"{P}spTgt", f"{A}overrideClrMapping")
    if is_unsure or any(_has_effect(styles) for styles in page.iterchildren(f"{P}txStyles")):
        return under._replace(drawn=[_EVERYWHERE])
    return under._replace(colour=colour, drawn=[*under.drawn, *_drawn(child(page, f"{P}cSld", f"{P}spTree"))])


def _drawn(tree: Element) -> Iterator[Area]:
    """Give the area of each shape that is more than bare text. A placeholder passes its fill on to any place."""
    for shape in () if tree is None else tree:
        if local_name(shape) in ("nvGrpSpPr", "grpSpPr", "extLst") or _is_bare(shape):
            continue
        area = area_of(next(shape.iter(f"{A}xfrm", f"{P}xfrm"), None))
        is_placeholder = shape.tag == f"{P}sp" and holds(shape, f"{P}ph")
        yield _EVERYWHERE if area is None or is_placeholder or _is_turned(shape) else area


def _is_bare(shape: Element) -> bool:
    """Whether a shape draws nothing but its text."""
    if shape.tag != f"{P}sp" or child(shape, f"{P}style") is not None or _has_effect(shape):
        return False
    return not any(holds(own, *_FILLS) for own in shape.iterchildren(f"{P}spPr"))


def _has_effect(element: Element) -> bool:
    """Whether an element has a shadow, a glow or an outline, which shows letters whatever their colour."""
    outlines = (line for run in element.iter(f"{A}rPr", f"{A}defRPr") for line in run.iterchildren(f"{A}ln"))
    return holds(element, *_EFFECTS) or any(child(line, f"{A}noFill") is None for line in outlines)


def _is_turned(shape: Element) -> bool:
    return any(integer(transform.get("rot")) for transform in shape.iter(f"{A}xfrm"))
