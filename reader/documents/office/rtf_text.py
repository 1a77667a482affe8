"""The control words of RTF that stand for characters, or that set how text looks and how it is encoded."""

from functools import lru_cache, partial
from typing import Any

from lxml import etree

from reader.documents.office.equations import equation
from reader.documents.office.rtf_head import code_page
from reader.documents.office.rtf_state import Action, Group
from reader.documents.office.rtf_tokens import code_unit
from reader.documents.office.runs import RAISED_HALF_POINTS, whole_characters
from reader.formats.looks import LOWERED, PLAIN, RAISED, Look, is_tiny, patterned

PATTERN = patterned("any", None)  # The fill of a run or a paragraph that is shaded with a pattern.

_CHARACTERS = {
    "tab": "\t", "\t": "\t", "line": "\n", "page": "\n", "column": "\n", "emdash": "—", "endash": "–", "bullet": "•",
    "lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "emspace": " ", "enspace": " ", "qmspace": " ",
    "~": " ", "_": "-",
}  # fmt: skip
_SWITCHES = {
    "v": "is_hidden", "deleted": "is_deleted", "strike": "is_struck", "striked": "is_struck_twice", "b": "is_bold",
    **dict.fromkeys(("outl", "shad", "embo", "impr"), "has_edge"),
}  # fmt: skip
_SCRIPTS = {"super": RAISED, "sub": LOWERED, "nosupersub": 0}
_ENCODINGS = {"mac": "mac_roman", "pc": "cp437", "pca": "cp850"}


def add_stored_text(group: Group, stored: bytes) -> None:
    """Decode and add text, but not the characters that only stand in for a Unicode one before them."""
    if group.to_skip:
        stored, group.to_skip = stored[group.to_skip :], max(0, group.to_skip - len(stored))
    # Looking a codec up takes longer than decoding a short text, and ASCII needs none.
    encoding = "ascii" if stored.isascii() else group.encoding or group.document.head.encoding
    _add(group, stored.decode(encoding, "replace"))


def start_math(group: Group, name: str) -> None:
    """Start an equation or a part of one. Their groups are named as the elements of Office's markup for mathematics."""
    if group.math is None:
        group.math, group.on_close = etree.Element(name), _end_equation
    else:
        group.math = etree.SubElement(group.math, name or "unnamed")


def _end_equation(group: Group) -> None:
    group.story.draft.add_drawn(equation(group.math), group.look)


def _add(group: Group, text: str) -> None:
    if group.math is not None:
        holder = etree.SubElement(group.math, "t") if group.math.tag == "r" else group.math
        holder.text = (holder.text or "") + "".join(filter(str.isprintable, text))
    elif group.sink is not None:
        group.sink.append((text, group.look))
    elif not group.story.fields.takes(text):
        group.story.draft.runs.append((text, group.look))


def _add_character(character: str, group: Group, _: int | None) -> None:
    _add(group, character)


def _add_unicode(group: Group, number: int | None) -> None:
    document, unit = group.document, code_unit(number)
    group.to_skip = group.fallback_length
    if "\ud800" <= unit < "\udc00":
        document.high_surrogate = unit
    else:
        _add(group, whole_characters(document.high_surrogate + unit))
        document.high_surrogate = ""


def _set_fallback_length(group: Group, length: int | None) -> None:
    group.fallback_length = max(length or 0, 0)


def _set_encoding(name: str | None, group: Group, number: int | None) -> None:
    head = group.document.head
    head.encoding = name or code_page(number) or head.encoding


def _set_default_font(group: Group, number: int | None) -> None:
    group.document.head.default_font = number or 0


@lru_cache(maxsize=4096)
def _changed(look: Look, name: str, value: Any) -> Look:
    return look._replace(**{name: value})


def _reset_look(group: Group, _: int | None) -> None:
    group.look = PLAIN
    _set_font(group, group.document.head.default_font)


def _set_font(group: Group, number: int | None) -> None:
    name, group.encoding = group.document.head.font(number)
    if name != group.look.font:
        group.look = _changed(group.look, "font", name)


def _set_size(group: Group, half_points: int | None) -> None:
    if is_tiny((half_points or 0) / 2) != group.look.is_tiny:
        group.look = _changed(group.look, "is_tiny", not group.look.is_tiny)


def _set_switch(name: str, group: Group, number: int | None) -> None:
    group.look = _changed(group.look, name, number != 0)


def _set_script(script: int, group: Group, number: int | None) -> None:
    group.look = _changed(group.look, "script", 0 if number == 0 else script)


def _lift(group: Group, half_points: int | None) -> None:
    if half_points is None or half_points == 0 or half_points >= RAISED_HALF_POINTS:
        _set_script(RAISED, group, half_points)


def _set_colour(name: str, group: Group, index: int | None) -> None:
    group.look = _changed(group.look, name, group.document.head.colours.get(index))


def _set_pattern(group: Group, share: int | None) -> None:
    group.look = _changed(group.look, "fill", PATTERN if share else None)


def _set_fill_under_pattern(group: Group, index: int | None) -> None:
    if group.look.fill != PATTERN:
        _set_colour("fill", group, index)


ACTIONS: dict[str, Action] = {
    **{word: partial(_add_character, character) for word, character in _CHARACTERS.items()},
    "u": _add_unicode,
    "uc": _set_fallback_length,
    **{word: partial(_set_encoding, name) for word, name in _ENCODINGS.items()},
    "ansicpg": partial(_set_encoding, None),
    "deff": _set_default_font,
    "plain": _reset_look,
    "f": _set_font,
    "fs": _set_size,
    **{word: partial(_set_switch, name) for word, name in _SWITCHES.items()},
    **{word: partial(_set_script, script) for word, script in _SCRIPTS.items()},
    "up": _lift,
    "cf": partial(_set_colour, "colour"),
    "cb": partial(_set_colour, "fill"),
    "highlight": partial(_set_colour, "highlight"),
    "chshdng": _set_pattern,
    "chcbpat": _set_fill_under_pattern,
}
