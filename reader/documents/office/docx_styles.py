"""The styles and the lists of a .docx file."""

from typing import NamedTuple

from reader.documents.office.numbering import Counters, Level, NumberedList
from reader.documents.office.runs import RAISED_HALF_POINTS
from reader.documents.office.story import BODY, Role, role_of_outline, role_of_style
from reader.formats.looks import (
    BLACK,
    LOWERED,
    PLAIN,
    RAISED,
    WHITE,
    Changes,
    Look,
    is_tiny,
    lineage,
    patterned,
    symbol_font,
)
from reader.formats.packages import TRUE, Element, child, integer

W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
VAL = f"{W}val"
CHARACTERS = {f"{W}tab": "\t", f"{W}ptab": "\t", f"{W}br": "\n", f"{W}cr": "\n", f"{W}noBreakHyphen": "-"}

_SWITCHES = {
    f"{W}vanish": "is_hidden", f"{W}strike": "is_struck", f"{W}dstrike": "is_struck_twice", f"{W}b": "is_bold",
    f"{W}del": "is_deleted", f"{W}moveFrom": "is_deleted",
    **{f"{W}{name}": "has_edge" for name in ("outline", "shadow", "emboss", "imprint")},
}  # fmt: skip
_SETTINGS = {
    f"{W}{name}": name for name in ("rStyle", "rFonts", "color", "vertAlign", "position", "shd", "highlight", "sz")
}
_HIGHLIGHTS = {
    "black": BLACK, "white": WHITE, "red": "FF0000", "green": "00FF00", "blue": "0000FF", "yellow": "FFFF00",
    "cyan": "00FFFF", "magenta": "FF00FF", "none": None,
}  # fmt: skip
_STYLE, _OUTLINE, _NUMBERING, _SHADING = (f"{W}{name}" for name in ("pStyle", "outlineLvl", "numPr", "shd"))
_MARK, _FRAME = f"{W}rPr", f"{W}framePr"


class Format(NamedTuple):
    """What a paragraph's style and its own properties say of it."""

    look: Look = PLAIN
    role: Role = BODY
    list_id: str | None = None
    depth: int | None = None
    fill: str | None = None
    style: str | None = None
    runs_on: bool = False  # Its mark is deleted, or it is a dropped capital, so the next paragraph joins it.
    has_hidden_mark: bool = False


def is_on(element: Element) -> bool:
    """Whether a switch is there, and is not turned off."""
    return element is not None and element.get(VAL) not in ("0", "false", "off")


def value_of(parent: Element, name: str) -> str | None:
    """Give the value of the setting with that name among an element's children, if there is one."""
    found = child(parent, f"{W}{name}")
    return None if found is None else found.get(VAL)


def fill_of(shading: Element) -> str | None:
    """Name the fill that a shading makes, if it makes one."""
    if shading is None or (pattern := shading.get(VAL, "clear")) == "nil":
        return None
    if pattern == "solid":
        return str(shading.get(f"{W}color", "auto").upper().replace("AUTO", BLACK))
    fill = str(shading.get(f"{W}fill", "auto").upper())
    if pattern != "clear":
        return patterned(pattern, fill)
    return None if fill == "AUTO" else fill


class Styles:
    """Works out the format of a paragraph or a run from its own properties and the styles that they name."""

    def __init__(self, root: Element) -> None:
        self._elements = {style.get(f"{W}styleId"): style for style in root.iterchildren(f"{W}style")}
        self.paragraph_defaults = child(root, f"{W}docDefaults", f"{W}pPrDefault", f"{W}pPr")
        self.run_defaults = child(root, f"{W}docDefaults", f"{W}rPrDefault", f"{W}rPr")
        self._formats: dict[str | None, Format] = {}
        self._run_styles: dict[str | None, Changes] = {}
        self._looks: dict[tuple[object, ...], Look] = {}
        self._default = next((name for name, style in self._elements.items() if _is_default(style)), None)

    def lineage(self, name: str | None) -> list[Element]:
        """List the styles that one inherits from, the farthest first, and then the style itself."""
        return lineage(name, self._elements, lambda style: value_of(style, "basedOn"))

    def paragraph(self, properties: Element) -> Format:
        if properties is None:
            return self._of_style(self._default)
        children = {setting.tag: setting for setting in properties}
        found = self._of_style(children[_STYLE].get(VAL) if _STYLE in children else self._default)
        found = _with_properties(found, children)
        mark = self.look(found.look, children[_MARK]) if _MARK in children else found.look
        is_dropped = _FRAME in children and children[_FRAME].get(f"{W}dropCap", "none") != "none"
        if mark.is_hidden or mark.is_deleted or is_dropped:
            return found._replace(runs_on=mark.is_deleted or is_dropped, has_hidden_mark=mark.is_hidden)
        return found

    def look(self, inherited: Look, properties: Element) -> Look:
        changes = _changes(properties)
        if not changes:
            return inherited
        key = inherited, *changes.items()
        if key not in self._looks:
            style = self._of_run_style(changes.pop("style", None))
            self._looks[key] = inherited._replace(**(style | changes))
        return self._looks[key]

    def sets_first_row_apart(self, table_style: str | None) -> bool:
        """Whether a table's style formats the first row in a way of its own."""
        path = f"{W}tblStylePr[@{W}type='firstRow']/*/*"
        return any(style.find(path) is not None for style in self.lineage(table_style))

    def may_shade(self, table_style: str | None) -> bool:
        """Whether a table's style gives a fill to any of its cells."""
        return any(fill_of(shading) for style in self.lineage(table_style) for shading in style.iter(_SHADING))

    def _of_style(self, name: str | None) -> Format:
        if name not in self._formats:
            found = Format(style=name)
            for style in self.lineage(name):
                found = _with_properties(found, {setting.tag: setting for setting in style.iterfind(f"{W}pPr/*")})
                for properties in style.iterchildren(_MARK):
                    found = found._replace(look=self.look(found.look, properties))
                found = found._replace(role=role_of_style(value_of(style, "name") or "") or found.role)
            if name not in self._elements:  # Programs name Word's own headings without defining them.
                found = found._replace(role=role_of_style((name or "").replace("Heading", "Heading ")) or BODY)
            self._formats[name] = found
        return self._formats[name]

    def _of_run_style(self, name: str | None) -> Changes:
        if name not in self._run_styles:
            changes: Changes = {}
            for style in self.lineage(name):
                changes |= _changes(style.iterfind(f"{W}rPr/*"))
            changes.pop("style", None)
            self._run_styles[name] = changes
        return self._run_styles[name]


def _is_default(style: Element) -> bool:
    return bool(style.get(f"{W}type") == "paragraph" and style.get(f"{W}default") in TRUE)


def _with_properties(found: Format, children: dict[str, Element]) -> Format:
    if _OUTLINE in children:
        found = found._replace(role=role_of_outline(integer(children[_OUTLINE].get(VAL), 9)))
    if _SHADING in children:
        found = found._replace(fill=fill_of(children[_SHADING]))
    for setting in children.get(_NUMBERING, ()):
        if setting.tag == f"{W}numId":
            found = found._replace(list_id=setting.get(VAL))
        elif setting.tag == f"{W}ilvl":
            found = found._replace(depth=integer(setting.get(VAL)))
    return found


def _changes(properties: Element) -> Changes:
    """Read a run's properties. The key "style" names its character style."""
    changes: Changes = {}
    for setting in properties:
        tag = setting.tag
        if tag in _SWITCHES:
            changes[_SWITCHES[tag]] = changes.get(_SWITCHES[tag]) or is_on(setting)
        elif (name := _SETTINGS.get(tag)) is None:
            continue
        elif name == "rFonts":
            if font := setting.get(f"{W}ascii") or setting.get(f"{W}asciiTheme"):
                changes["font"] = symbol_font(font)
        elif name == "sz":
            changes["is_tiny"] = is_tiny(integer(setting.get(VAL)) / 2)
        elif name == "color":
            colour = setting.get(VAL, "auto").upper()
            changes["colour"] = None if colour == "AUTO" else colour
        elif name == "rStyle":
            changes["style"] = setting.get(VAL)
        elif name == "vertAlign":
            changes["script"] = {"superscript": RAISED, "subscript": LOWERED}.get(setting.get(VAL), 0)
        elif name == "position" and integer(setting.get(VAL)) >= RAISED_HALF_POINTS:
            changes["script"] = RAISED
        elif name == "shd":
            changes["fill"] = fill_of(setting)
        elif name == "highlight":
            changes["highlight"] = _HIGHLIGHTS.get(setting.get(VAL), setting.get(VAL))
    return changes


class _List(NamedTuple):
    numbered: NumberedList
    depths: dict[str | None, int]  # The depth that each paragraph style is tied to.


class Lists:
    """The lists that a file's paragraphs can name. Each is read when it is first used."""

    def __init__(self, root: Element, counters: Counters) -> None:
        self._definitions = {one.get(f"{W}abstractNumId"): one for one in root.iterchildren(f"{W}abstractNum")}
        self._by_style = {value_of(one, "styleLink"): key for key, one in self._definitions.items()}
        self._elements = {one.get(f"{W}numId"): one for one in root.iterchildren(f"{W}num")}
        self._lists: dict[str, _List] = {}
        self._counters = counters

    def label(self, paragraph: Format) -> str:
        """Count a paragraph, and give its automatic number."""
        if paragraph.list_id is None or paragraph.list_id == "0" or paragraph.list_id not in self._elements:
            return ""
        if paragraph.list_id not in self._lists:
            self._lists[paragraph.list_id] = self._read(self._elements[paragraph.list_id])
        found = self._lists[paragraph.list_id]
        depth = found.depths.get(paragraph.style, 0) if paragraph.depth is None else paragraph.depth
        return self._counters.next_in(found.numbered, depth)

    def _read(self, element: Element) -> _List:
        key = value_of(element, "abstractNumId")
        if style := value_of(self._definitions.get(key), "numStyleLink"):
            key = self._by_style.get(style, key)
        found = _List(NumberedList(key, {}, {}), {})
        defined = self._definitions[key].findall(f"{W}lvl") if key in self._definitions else []
        for level in (*defined, *element.iter(f"{W}lvl")):
            depth = integer(level.get(f"{W}ilvl"))
            found.numbered.levels[depth] = _level(level)
            if style := value_of(level, "pStyle"):
                found.depths[style] = depth
        for override in element.iterchildren(f"{W}lvlOverride"):
            if (start := value_of(override, "startOverride")) is not None:
                found.numbered.restart(integer(override.get(f"{W}ilvl")), integer(start))
        return found


def _level(level: Element) -> Level:
    styles = [one.get(VAL) for one in level.iter(f"{W}numFmt")]  # The last is the one that every program knows.
    return Level(
        styles[-1] if styles else "decimal",
        value_of(level, "lvlText") or "",
        integer(value_of(level, "start")),
        is_on(level.find(f"{W}isLgl")),
        integer(value_of(level, "lvlRestart"), Level().restarts_under),
    )
