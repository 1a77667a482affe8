"""DrawingML, the markup of the text, the tables and the fills of shapes."""

from reader.documents.office.equations import equation
from reader.documents.office.numbering import DEEPEST_LEVEL, Counters, Level
from reader.documents.office.positions import Area
from reader.documents.office.runs import in_font
from reader.documents.office.story import Draft, Piece, Table, TableCell
from reader.formats.looks import PLAIN, Changes, Look, Run, is_tiny, script_of, symbol_font
from reader.formats.packages import TRUE, Element, child, holds, integer, local_name

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"

_RUN, _FIELD, _TEXT, _RUN_PROPERTIES = (f"{A}{name}" for name in ("r", "fld", "t", "rPr"))
_BULLETS = (f"{A}buNone", f"{A}buChar", f"{A}buBlip")
_OPAQUE = 100_000  # Opacity is given in thousandths of a percent.
_NUMERALS = {"alphaLc": "lowerLetter", "alphaUc": "upperLetter", "romanLc": "lowerRoman", "romanUc": "upperRoman"}
_PATTERNS = {"ParenBoth": "({})", "ParenR": "{})", "Plain": "{}"}


def chosen_branch(alternatives: Element) -> Element:
    """Give the first form of a thing that a file holds twice, for newer programs and for older ones."""
    return next(alternatives.iterchildren("*"), alternatives[:0])


def text_pieces(body: Element, background: str | None = None, lists: tuple[Element, ...] = ()) -> list[Piece]:
    """Read the paragraphs of a shape or a cell. `lists` are the list styles that it inherits, nearest first."""
    pieces: list[Piece] = []
    draft = Draft()
    is_numbered = lists or holds(body, f"{A}buAutoNum")
    numbers = _Numbers((*numbering_styles(body), *lists)) if is_numbered else None
    for paragraph in body:
        if paragraph.tag == f"{A}p":
            _add_runs(paragraph, draft)
            if numbers and draft.runs:
                draft.label = numbers.label(paragraph)
            pieces += draft.finish(background)
    return pieces


def numbering_styles(body: Element) -> list[Element]:
    """Give a shape's list style, if that turns automatic numbers on or off."""
    style = child(body, f"{A}lstStyle")
    return [style] if style is not None and holds(style, f"{A}buAutoNum", *_BULLETS) else []


def solid_fill(properties: Element) -> str | None:
    """Name the colour that wholly fills a shape, a cell or a run's letters, if one does."""
    return opaque_colour(child(properties, f"{A}solidFill"))


def opaque_colour(fill: Element) -> str | None:
    """Name the colour that an element holds, unless something shows through it."""
    if fill is None or not len(fill) or _opacity(fill[0]) < _OPAQUE:
        return None
    return _colour(fill[0])


def area_of(transform: Element, offset_tag: str = f"{A}off", extent_tag: str = f"{A}ext") -> Area | None:
    """Give the area that a transform states by an offset and an extent, if it has both."""
    offset, extent = child(transform, offset_tag), child(transform, extent_tag)
    if offset is None or extent is None:
        return None
    left, top = integer(offset.get("x")), integer(offset.get("y"))
    return Area(left, top, left + integer(extent.get("cx")), top + integer(extent.get("cy")))


def table_pieces(table: Element) -> list[Piece]:
    """Read a slide's table. The cells that a merged one covers are stored too, and are passed over."""
    has_titles = any(one.get("firstRow") in TRUE for one in table.iterchildren(f"{A}tblPr"))
    rows: list[list[TableCell]] = []
    for row in table.iterchildren(f"{A}tr"):
        cells = []
        for cell in row.iterchildren(f"{A}tc"):
            if cell.get("hMerge") not in TRUE and cell.get("vMerge") not in TRUE:
                fill = solid_fill(child(cell, f"{A}tcPr"))
                content = [piece for body in cell.iterchildren(f"{A}txBody") for piece in text_pieces(body, fill)]
                across, down = (max(1, integer(cell.get(name))) for name in ("gridSpan", "rowSpan"))
                cells.append(TableCell(content, across, down, fill, has_titles and not rows))
        rows.append(cells)
    return [Table(rows)]


def _add_runs(paragraph: Element, draft: Draft) -> None:
    for element in paragraph:
        tag = element.tag
        if tag in (_RUN, _FIELD):
            draft.runs.append(_run(element))
        elif tag == f"{A}br":
            draft.runs.append(("\n", PLAIN))
        elif tag.endswith("}m"):
            draft.runs += [(equation(math), PLAIN) for math in element]
        elif tag.endswith("}AlternateContent"):
            _add_runs(chosen_branch(element), draft)


def _run(element: Element) -> Run:
    text, properties = "", None
    for part in element:
        if part.tag == _TEXT:
            text = part.text or ""
        elif part.tag == _RUN_PROPERTIES:
            properties = part
    if properties is None:
        return text, PLAIN
    return text if text.isascii() else _with_symbols(text, properties), _look(properties)


def _with_symbols(text: str, properties: Element) -> str:
    """Give what a run's symbol font draws. It is used only for the characters from the private area."""
    font = next((one.get("typeface", "") for one in properties.iterchildren(f"{A}sym")), "")
    return "".join(in_font(x, font) if "\uf000" <= x <= "\uf0ff" else x for x in text) if font else text


def _look(properties: Element) -> Look:
    changes: Changes = {}
    for key, value in properties.items():
        if key == "b":
            changes["is_bold"] = value in TRUE
        elif key == "sz" and is_tiny(integer(value) / 100):
            changes["is_tiny"] = True
        elif key == "strike":
            changes["is_struck"] = value != "noStrike"
        elif key == "baseline":
            changes["script"] = script_of(integer(value.removesuffix("%")))
    is_outlined = False
    for setting in properties:
        name = local_name(setting)
        if name == "ln":
            is_outlined = child(setting, f"{A}noFill") is None
        elif name == "noFill" or (name == "solidFill" and len(setting) and not _opacity(setting[0])):
            changes["is_hidden"] = not is_outlined
        elif name == "solidFill":
            changes["colour"] = solid_fill(properties)
        elif name == "highlight":
            changes["highlight"] = next(map(_colour, setting), None)
        elif name == "latin":
            changes["font"] = symbol_font(setting.get("typeface", ""))
    return Look(**changes) if changes else PLAIN


def _opacity(colour: Element) -> int:
    alpha = child(colour, f"{A}alpha")
    return _OPAQUE if alpha is None else integer(alpha.get("val"), _OPAQUE - 1)


def _colour(colour: Element) -> str:
    """Name a colour together with the changes, such as a tint, that make it another."""
    changes = [f"{local_name(change)} {change.get('val')}" for change in colour if local_name(change) != "alpha"]
    return " ".join([(colour.get("val") or str(colour.attrib)).upper(), *changes])


class _Numbers:
    """The automatic numbers of one shape. A count starts again after a paragraph that is numbered in another way."""

    def __init__(self, lists: tuple[Element, ...]) -> None:
        self._lists, self._counters = lists, Counters()
        self._levels: dict[int, Level] = {}

    def label(self, paragraph: Element) -> str:
        own = child(paragraph, f"{A}pPr")
        depth = 0 if own is None else min(max(integer(own.get("lvl")), 0), DEEPEST_LEVEL)
        styles = (own, *(child(style, f"{A}lvl{depth + 1}pPr") for style in self._lists))
        settings = (one for style in styles if style is not None for one in style.iter(f"{A}buAutoNum", *_BULLETS))
        level, before = _level(next(settings, None), depth), self._levels.get(depth)
        self._levels[depth] = level
        return self._counters.label(None, self._levels, depth, None if level == before else level.start)


def _level(setting: Element, depth: int) -> Level:
    if setting is None or setting.tag in _BULLETS:
        return Level("bullet")
    scheme, start = setting.get("type", ""), integer(setting.get("startAt"), 1)
    pattern = next((pattern for ending, pattern in _PATTERNS.items() if scheme.endswith(ending)), "{}.")
    return Level(_NUMERALS.get(scheme[:7], "decimal"), pattern.format(f"%{depth + 1}"), start)
