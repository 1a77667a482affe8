"""DrawingML, in which slides, diagrams and charts keep their text."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from reader.documents.office.equations import equation
from reader.documents.office.numbering import Counters, Level
from reader.documents.office.runs import in_font
from reader.documents.office.story import Draft, Paragraph, Piece, Table, TableCell
from reader.formats.cells import text_of
from reader.formats.looks import PLAIN, Look, script_of
from reader.formats.number_formats import number
from reader.formats.packages import RELATION, TRUE, Element, Package, integer, local_name

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_CHART = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"
_DIAGRAM = "{http://schemas.openxmlformats.org/drawingml/2006/diagram}"
GRAPHICS = (f"{_CHART}chart", f"{_DIAGRAM}relIds")  # Each refers to a part of its own.

_NUMERALS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}
_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}


def chosen_branch(alternatives: Element) -> Element:
    """A file may hold one thing twice, for newer programs and for older ones. The first form is the one read."""
    return next(alternatives.iterchildren("*"), alternatives[:0])


def text_pieces(body: Element, background: str | None = None, lists: tuple[Element, ...] = ()) -> list[Piece]:
    """Read the paragraphs of a shape or a cell. `lists` are the list styles that it inherits, nearest first."""
    pieces: list[Piece] = []
    draft, counters, lists = Draft(), Counters(), (*body.iterchildren(f"{A}lstStyle"), *lists)
    numberings: dict[int, tuple[str, int] | None] = {}  # What the latest paragraph at each depth had.
    levels: dict[int, Level] = {}
    for paragraph in body.iterchildren(f"{A}p"):
        _add_runs(paragraph, draft)
        label = ""
        if draft.runs:
            depth, numbering = _numbering(paragraph, lists)
            levels[depth] = _level(numbering, depth)
            restart = levels[depth].start if numberings.get(depth) != numbering else None
            label, numberings[depth] = counters.label(None, levels, depth, restart), numbering
        pieces += draft.finish(background, label=label)
    return pieces


def solid_fill(properties: Element) -> str | None:
    """Name the colour that wholly fills a shape, a cell or a run's letters, if one does."""
    colour = None if properties is None else properties.find(f"{A}solidFill/*")
    if colour is None or any(integer(alpha.get("val")) < 100_000 for alpha in colour.iterchildren(f"{A}alpha")):
        return None
    return _colour(colour)


def table_pieces(table: Element) -> list[Piece]:
    has_titles = any(one.get("firstRow") in TRUE for one in table.iterchildren(f"{A}tblPr"))
    rows: list[list[TableCell]] = []
    for row in table.iterchildren(f"{A}tr"):
        cells = []
        for cell in row.iterchildren(f"{A}tc"):
            if cell.get("hMerge") not in TRUE and cell.get("vMerge") not in TRUE:
                fill = solid_fill(cell.find(f"{A}tcPr"))
                content = [piece for body in cell.iterchildren(f"{A}txBody") for piece in text_pieces(body, fill)]
                across, down = (max(1, integer(cell.get(name))) for name in ("gridSpan", "rowSpan"))
                cells.append(TableCell(content, across, down, fill, has_titles and not rows))
        rows.append(cells)
    return [Table(rows)]


def graphic_pieces(reference: Element, package: Package, parts: dict[str, str]) -> list[Piece]:
    """Read a chart or a diagram. Its part is taken out of `parts`, so that many references cost no more than one."""
    root = package.parse(parts.pop(reference.get(f"{RELATION}id") or reference.get(f"{RELATION}dm"), None))
    return list(_chart(root) if local_name(reference) == "chart" else _diagram(root))


def _add_runs(paragraph: Element, draft: Draft) -> None:
    for child in paragraph:
        name = local_name(child)
        if name in ("r", "fld"):
            properties, text = child.find(f"{A}rPr"), child.findtext(f"{A}t", "")
            if properties is None:
                draft.runs.append((text, PLAIN))
            else:
                draft.runs.append((text if text.isascii() else _with_symbols(text, properties), _look(properties)))
        elif name == "br":
            draft.runs.append(("\n", PLAIN))
        elif name == "m":
            draft.runs.append((equation(child), PLAIN))
        elif name == "AlternateContent":
            _add_runs(chosen_branch(child), draft)


def _with_symbols(text: str, properties: Element) -> str:
    """A run's symbol font draws only its characters from the private area."""
    font = next((one.get("typeface", "") for one in properties.iterchildren(f"{A}sym")), "")
    return "".join(in_font(x, font) if "\uf000" <= x <= "\uf0ff" else x for x in text) if font else text


def _look(properties: Element) -> Look:
    look = Look(
        is_struck=properties.get("strike", "noStrike") != "noStrike",
        is_bold=properties.get("b") in TRUE,
        script=script_of(integer(properties.get("baseline", "").removesuffix("%"))),
    )
    children = {local_name(child): child for child in properties}
    if not children:
        return look
    is_clear = "noFill" in children or properties.find(f"{A}solidFill/*/{A}alpha[@val='0']") is not None
    return look._replace(
        is_hidden=is_clear and "ln" not in children,
        font=children["latin"].get("typeface", "") if "latin" in children else "",
        colour=solid_fill(properties),
        highlight=next(map(_colour, children.get("highlight", ())), None),
    )


def _colour(colour: Element) -> str:
    changes = [f"{local_name(change)} {change.get('val')}" for change in colour if local_name(change) != "alpha"]
    return " ".join([colour.get("val", str(colour.attrib)).upper(), *changes])


def _numbering(paragraph: Element, lists: tuple[Element, ...]) -> tuple[int, tuple[str, int] | None]:
    """Give a paragraph's depth, and the scheme and the start of its automatic number, if it has one."""
    own = paragraph.find(f"{A}pPr")
    depth = 0 if own is None else min(max(integer(own.get("lvl")), 0), 8)
    for properties in (own, *(style.find(f"{A}lvl{depth + 1}pPr") for style in lists)):
        for setting in () if properties is None else properties:
            if setting.tag == f"{A}buAutoNum":
                return depth, (setting.get("type", ""), integer(setting.get("startAt"), 1))
            if setting.tag in (f"{A}buNone", f"{A}buChar", f"{A}buBlip"):
                return depth, None
    return depth, None


def _level(numbering: tuple[str, int] | None, depth: int) -> Level:
    if numbering is None:
        return Level("bullet")
    scheme, start = numbering
    pattern = next((pattern for ending, pattern in _PATTERNS.items() if scheme.endswith(ending)), "{}.")
    return Level(_NUMERALS.get(scheme[:7], "decimal"), pattern.format(f"%{depth + 1}"), start)


def _diagram(data: Element) -> Iterator[Piece]:
    """Each box comes before those that hang from it."""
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
    """Give its titles, and then what it plots as a table, with a column for each series."""
    for title in chart.iter(f"{_CHART}title"):
        for body in title.iter(f"{_CHART}rich"):
            yield from text_pieces(body)
        yield from map(Paragraph, _points(title).values())
    names, rows = [""], defaultdict[tuple[int, str], dict[int, str]](dict)
    for series in chart.iter(f"{_CHART}ser"):
        parts = {local_name(child): child for child in series}
        categories = _points(parts.get("cat", parts.get("xVal")))
        for at, value in _points(parts.get("val", parts.get("yVal"))).items():
            rows[at, categories.get(at, "")][len(names)] = value
        names.append(" ".join(value.text or "" for value in series.iterfind(f"{_CHART}tx//{_CHART}v")))
    texts = [[category, *(values.get(at, "") for at in range(1, len(names)))] for (_, category), values in rows.items()]
    titles = [TableCell([Paragraph(name)] if name else [], is_title=True) for name in names]
    yield Table([titles, *([TableCell([Paragraph(text)] if text else []) for text in row] for row in texts)])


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
