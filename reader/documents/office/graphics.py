"""Charts and diagrams, which a Word or PowerPoint file keeps in parts of their own."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from reader.documents.blocks import TITLE, cleaned
from reader.documents.office.drawings import text_pieces
from reader.documents.office.story import Paragraph, Piece, Table, TableCell
from reader.formats.cells import text_of
from reader.formats.number_formats import number
from reader.formats.packages import RELATION, Element, Package, integer, local_name

_CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_DIAGRAM = "{http://schemas.openxmlformats.org/drawingml/2006/diagram}"
GRAPHICS = (f"{_CHART}chart", f"{_DIAGRAM}relIds")  # These are the tags that refer to such a part.


def graphic_pieces(reference: Element, package: Package, parts: dict[str, str]) -> list[Piece]:
    """Read a chart or a diagram. Its part is taken out of `parts`, so that many references cost no more than one."""
    root = package.parse(parts.pop(reference.get(f"{RELATION}id") or reference.get(f"{RELATION}dm"), None))
    return list(_chart(root) if local_name(reference) == "chart" else _diagram(root))


def _diagram(data: Element) -> Iterator[Piece]:
    """Read the boxes of a SmartArt diagram, each before those that hang from it."""
    points = {point.get("modelId"): point for point in data.iter(f"{_DIAGRAM}pt")}
    children = defaultdict(list)
    for link in sorted(data.iter(f"{_DIAGRAM}cxn"), key=lambda link: integer(link.get("srcOrd"))):
        if link.get("type", "parOf") == "parOf":
            children[link.get("srcId")].append(link.get("destId"))
    waiting = list(reversed(points))
    while waiting:
        name = waiting.pop()
        if name in points:
            for body in points.pop(name).iterchildren(f"{_DIAGRAM}t"):
                yield from text_pieces(body)
            waiting += reversed(children[name])


def _chart(chart: Element) -> Iterator[Piece]:
    """Give the titles of its axes, and then what it plots as a table under its own title."""
    caption = ""
    for title in chart.iter(f"{_CHART}title"):
        pieces = [piece for body in title.iter(f"{_CHART}rich") for piece in text_pieces(body)]
        text = cleaned(" ".join([*(x.text for x in pieces if isinstance(x, Paragraph)), *_points(title).values()]))
        if title.getparent().tag == f"{_CHART}chart" and len(text) <= TITLE:
            caption = text
        elif text:
            yield Paragraph(text)
    yield Table(_plotted(chart), caption)


def _plotted(chart: Element) -> list[list[TableCell]]:
    """Give the rows of a table that has a column for each series and a row for each category."""
    names = [""]
    values: dict[tuple[int, str], dict[int, str]] = defaultdict(dict)  # By a category's index and name, then by column.
    for column, series in enumerate(chart.iter(f"{_CHART}ser"), 1):
        parts = {local_name(part): part for part in series}
        categories = _points(parts.get("cat", parts.get("xVal")))
        for at, value in _points(parts.get("val", parts.get("yVal"))).items():
            values[at, categories.get(at, "")][column] = value
        names.append(" ".join(value.text or "" for value in series.iterfind(f"{_CHART}tx//{_CHART}v")))
    rows = [[_cell(name, is_title=True) for name in names]]
    for (_, category), own in values.items():
        rows.append([_cell(category), *(_cell(own.get(column, "")) for column in range(1, len(names)))])
    return rows


def _cell(text: str, is_title: bool = False) -> TableCell:
    return TableCell([Paragraph(text)] if text else [], is_title=is_title)


def _points(source: Element) -> dict[int, str]:
    """Give the values that a chart has copied from its workbook, by their index."""
    found: dict[int, str] = {}
    if source is None:
        return found
    pattern = source.findtext(f".//{_CHART}formatCode")
    for point in source.iter(f"{_CHART}pt"):
        at, text = integer(point.get("idx")), point.findtext(f"{_CHART}v", "")
        if pattern and text[-1:].isdigit():
            with suppress(ValueError):
                text = text_of(number(text, point.get("formatCode", pattern)))
        found[at] = f"{text} {found[at]}" if at in found else text  # Categories may have several levels.
    return found
