"""The styles, fonts, colours and lists of a binary .doc file."""

from collections.abc import Iterator
from typing import NamedTuple

from reader.documents.office.doc_file import (
    PARAGRAPH_STYLE,
    DocFile,
    Part,
    Properties,
    counted_text,
    number,
    properties,
)
from reader.documents.office.numbering import DEEPEST_LEVEL, NUMERAL_CODES, Counters, Level, NumberedList, pattern_of
from reader.documents.office.runs import CODE_PAGES, RAISED_HALF_POINTS
from reader.documents.office.story import BODY, Role, role_of_outline, role_of_style
from reader.documents.office.typesetting import USUAL_HALF_POINTS
from reader.formats.looks import BLACK, LOWERED, PLAIN, RAISED, Changes, Look, is_tiny, lineage, patterned, symbol_font

# These are the codes of the property modifiers that are read.
_SWITCHES = {
    0x083C: "is_hidden", 0x0800: "is_deleted", 0x0837: "is_struck", 0x2A53: "is_struck_twice", 0x0835: "is_bold",
    **dict.fromkeys((0x0838, 0x0839, 0x0854, 0x0858), "has_edge"),
}  # fmt: skip
_RUN_STYLE, _FONT, _SCRIPT, _LIFT, _SIZE = 0x4A30, 0x4A4F, 0x2A48, 0x4845, 0x4A43
_OLD_COLOUR, _COLOUR, _HIGHLIGHT, _OLD_RUN_SHADING, _RUN_SHADING = 0x2A42, 0x6870, 0x2A0C, 0x4866, 0xCA71
_OUTLINE, _LIST, _LIST_DEPTH, _OLD_SHADING, _SHADING = 0x2640, 0x460B, 0x260A, 0x442D, 0xC64D

_AS_STYLE, _UNLIKE_STYLE = 0x80, 0x81  # A switch can keep or reverse the setting of its style.
_PALETTE = dict(enumerate(
    """000000 0000FF 00FFFF 00FF00 FF00FF FF0000 FFFF00 FFFFFF 000080 008080 008000 800080 800000 808000 808080
    C0C0C0""".split(), 1  # noqa: SIM905
))  # fmt: skip
_CLEAR, _SOLID, _NO_SHADING = 0, 1, (0x3F, 0xFFFF)
_OF_PARAGRAPHS = 1  # This is the kind of a paragraph style.
_BUILT_IN_STYLES = {62: "title"} | {level: f"heading {level}" for level in range(1, 10)}
_LIST_SIZE, _LEVEL_SIZE, _OVERRIDE_SIZE = 28, 28, 16
_IS_LEGAL, _LIMITS_RESTARTS = 0x4, 0x8  # These are flags of a level.


class _Style(NamedTuple):
    base: int
    role: Role | None
    paragraph: Properties
    run: Properties


class Format(NamedTuple):
    """What a paragraph's style and its own properties say of it."""

    look: Look
    role: Role
    fill: str | None
    properties: Properties


class Styles:
    """Works out the format of a paragraph or a run from its stored properties and the styles that they name."""

    def __init__(self, file: DocFile) -> None:
        self._file, self._styles = file, dict(_styles(file))
        self.fonts = dict(enumerate(file.fonts()))
        self._formats: dict[bytes, Format] = {}
        self._looks: dict[tuple[Look, bytes], Look] = {}

    def paragraph(self, stored: bytes) -> Format:
        if stored not in self._formats:
            own = self._file.paragraph_properties(stored)
            look, role, found = PLAIN, BODY, Properties()
            for style in self._lineage(number(own.get(PARAGRAPH_STYLE, b""))):
                look, found = self._applied(look, style.run), found | style.paragraph
                role = style.role or _outline_role(style.paragraph, role)
            found |= own
            fill = shading(found[_SHADING]) if _SHADING in found else old_shading(found.get(_OLD_SHADING, b""))
            self._formats[stored] = Format(look, _outline_role(own, role), fill, found)
        return self._formats[stored]

    def look(self, inherited: Look, stored: bytes) -> Look:
        if (inherited, stored) not in self._looks:
            own, look = properties(stored), inherited
            for style in self._run_styles(own):
                look = self._applied(look, style.run)
            self._looks[inherited, stored] = self._applied(look, own)
        return self._looks[inherited, stored]

    def size_and_font(self, paragraph: bytes, run: bytes) -> tuple[float, str]:
        """Give the size in points and the name of a run's font, from its own and its paragraph's stored properties."""
        own, found = properties(run), Properties()
        styles = self._lineage(number(self._file.paragraph_properties(paragraph).get(PARAGRAPH_STYLE, b"")))
        for style in (*styles, *self._run_styles(own)):
            found |= style.run
        found |= own
        half_points = number(found.get(_SIZE, b"")) or USUAL_HALF_POINTS
        return half_points / 2, self.fonts.get(number(found.get(_FONT, b"")), "")

    def _run_styles(self, own: Properties) -> list[_Style]:
        return self._lineage(number(own[_RUN_STYLE])) if _RUN_STYLE in own else []

    def _lineage(self, index: int) -> list[_Style]:
        return lineage(index, self._styles, lambda style: style.base)

    def _applied(self, look: Look, own: Properties) -> Look:
        changes: Changes = {}
        for code, operand in own.items():
            value = number(operand)
            if code in _SWITCHES and value != _AS_STYLE:
                name = _SWITCHES[code]
                changes[name] = not getattr(look, name) if value == _UNLIKE_STYLE else bool(value)
            elif code == _FONT:
                font = self.fonts.get(value, "")
                changes["font"] = font if font in CODE_PAGES else symbol_font(font)
            elif code == _SIZE:
                changes["is_tiny"] = is_tiny(value / 2)
            elif code == _SCRIPT:
                changes["script"] = {1: RAISED, 2: LOWERED}.get(value, 0)
            elif code == _LIFT and number(operand, signed=True) >= RAISED_HALF_POINTS:
                changes["script"] = RAISED
            elif code == _HIGHLIGHT:
                changes["highlight"] = _PALETTE.get(value)
            elif code in (_COLOUR, _OLD_COLOUR):
                changes["colour"] = _colour(own[_COLOUR]) if _COLOUR in own else _PALETTE.get(value)
            elif code in (_RUN_SHADING, _OLD_RUN_SHADING):
                changes["fill"] = shading(own[_RUN_SHADING]) if _RUN_SHADING in own else old_shading(operand)
        return look._replace(**changes)


def shading(stored: bytes) -> str | None:
    """Name the fill that two colours and a pattern make."""
    return _fill(_colour(stored[:4]), _colour(stored[4:8]), number(stored, 8, 2))


def old_shading(stored: bytes) -> str | None:
    """Name a fill in the form of Word 97, which packs two colours of its palette and a pattern into two bytes."""
    value = number(stored)
    return _fill(_PALETTE.get(value & 0x1F), _PALETTE.get(value >> 5 & 0x1F), value >> 10)


def _fill(front: str | None, back: str | None, pattern: int) -> str | None:
    if pattern in _NO_SHADING:
        return None
    if pattern == _SOLID:
        return front or BLACK
    return back if pattern == _CLEAR else patterned(pattern, back)


def _colour(stored: bytes) -> str | None:
    return stored[:3].hex().upper() if stored[3:] == b"\0" else None


def _outline_role(found: Properties, inherited: Role) -> Role:
    return role_of_outline(number(found[_OUTLINE])) if _OUTLINE in found else inherited


def _styles(file: DocFile) -> Iterator[tuple[int, _Style]]:
    sheet = file.part(Part.STYLES)
    at, count, fixed_size = 2 + number(sheet, 0, 2), number(sheet, 2, 2), number(sheet, 4, 2)
    for index in range(count):
        end = at + 2 + number(sheet, at, 2)
        stored, at = sheet[at + 2 : end], end
        if not stored:
            continue
        built_in = number(stored, 0, 2) & 0xFFF
        base, kind = divmod(number(stored, 2, 2), 0x10)
        name, offset = file.style_name(stored, fixed_size)
        groups = []  # A paragraph style has its paragraph's properties, and every style then has those of its runs.
        for _ in range(2 if kind == _OF_PARAGRAPHS else 1):
            offset += offset % 2
            size = number(stored, offset, 2)
            groups.append(stored[offset + 2 : offset + 2 + size])
            offset += 2 + size
        # The names of built-in styles are in the author's language.
        name = _BUILT_IN_STYLES.get(built_in, name)
        paragraph = properties(file.modifiers(groups[0][2:])) if kind == _OF_PARAGRAPHS else {}
        yield index, _Style(base, role_of_style(name), paragraph, properties(file.modifiers(groups[-1])))


class Lists:
    """The lists that a file's paragraphs can name."""

    def __init__(self, file: DocFile, counters: Counters) -> None:
        self._lists = dict(enumerate(_overrides(file.part(Part.LIST_OVERRIDES), _definitions(file)), 1))
        self._counters = counters

    def label(self, paragraph: Format) -> str:
        """Count a paragraph, and give its automatic number."""
        found = self._lists.get(abs(number(paragraph.properties.get(_LIST, b""), signed=True)))
        if found is None:
            return ""
        return self._counters.next_in(found, number(paragraph.properties.get(_LIST_DEPTH, b"")))


def _definitions(file: DocFile) -> dict[int, dict[int, Level]]:
    """Give the levels of each list by its id. They are stored after the lists, beyond the size that is stated."""
    lists = file.part(Part.LISTS)
    count = min(number(lists, 0, 2), len(lists) // _LIST_SIZE)
    offset = file.extent(Part.LISTS)[0] + 2 + count * _LIST_SIZE
    found: dict[int, dict[int, Level]] = {}
    for start in range(2, 2 + count * _LIST_SIZE, _LIST_SIZE):
        is_simple, levels = number(lists, start + 26, 1) & 1, found.setdefault(number(lists, start), {})
        for depth in range(1 if is_simple else DEEPEST_LEVEL + 1):
            levels[depth], offset = _level(file.table, offset)
    return found


def _overrides(stored: bytes, definitions: dict[int, dict[int, Level]]) -> Iterator[NumberedList]:
    """Give the lists that paragraphs name by their index. The levels that each changes are stored after them all."""
    count = min(number(stored), len(stored) // _OVERRIDE_SIZE)
    offset = 4 + count * _OVERRIDE_SIZE
    for start in range(4, 4 + count * _OVERRIDE_SIZE, _OVERRIDE_SIZE):
        key = number(stored, start)
        found, offset = NumberedList(key, dict(definitions.get(key, {})), {}), offset + 4
        for _ in range(number(stored, start + 12, 1)):
            first, flags, offset = number(stored, offset), number(stored, offset + 4, 1), offset + 8
            depth, has_start, has_level = flags & 0xF, flags & 0x10, flags & 0x20
            if has_level:
                found.levels[depth], offset = _level(stored, offset)
                first = found.levels[depth].start
            if has_start:
                found.restart(depth, first)
        yield found


def _level(stored: bytes, offset: int) -> tuple[Level, int]:
    """Read how a level is numbered, and give the offset after it."""
    fixed = stored[offset : offset + _LEVEL_SIZE].ljust(_LEVEL_SIZE, b"\0")
    properties_size = fixed[24] + fixed[25]
    text, end = counted_text(stored, offset + _LEVEL_SIZE + properties_size)
    code, flags, restarts_under = fixed[4], fixed[5], fixed[26]
    level = Level(NUMERAL_CODES.get(code, "decimal"), pattern_of(text), number(fixed), bool(flags & _IS_LEGAL))
    if flags & _LIMITS_RESTARTS:
        level = level._replace(restarts_under=restarts_under)
    return level, end
