"""The fields AUTONUM, AUTONUMLGL, AUTONUMOUT and LISTNUM, whose numbers Word draws and does not store."""

import re
from typing import NamedTuple

from reader.documents.office.numbering import DEEPEST_LEVEL, Counters, Item, Level
from reader.documents.office.story import TITLE_LEVEL, Draft, Role

_NAME = re.compile(r'\s*(\w+)\s*"?(\w*)')
_LEVEL, _START = re.compile(r'\\l\s*"?([1-9])', re.I), re.compile(r'\\s\s*"?(\d{1,9})', re.I)
_SEPARATOR, _NO_FULL_STOP = re.compile(r'\\s\s*"?([^"\\])', re.I), re.compile(r"\\e", re.I)
_STYLE_SWITCH = re.compile(r"\\\*\s*(\w+)")
_STYLES = {"alphabetic": "lowerLetter", "roman": "lowerRoman", "ordinal": "ordinal", "cardtext": "cardinalText"}
_FIRST_ITEMS = {"1": "decimal", "a": "lowerLetter", "A": "upperLetter", "i": "lowerRoman", "I": "upperRoman"}


def _levels_like(examples: str) -> dict[int, Level]:
    """Define a list by the first label of each of its levels."""
    levels = {}
    for depth, example in enumerate(examples.split()):
        first = example.strip("().")
        levels[depth] = Level(_FIRST_ITEMS[first], example.replace(first, f"%{depth + 1}"))
    return levels


_NUMBERS = _levels_like("1) a) i) (1) (a) (i) 1. a. i.")
_OUTLINE = _levels_like("I. A. 1. a) (1) (a) (i) (a) (i)")
_LEGAL = {depth: Level(pattern="".join(f"%{at + 1}." for at in range(depth + 1))) for depth in range(DEEPEST_LEVEL + 1)}
_BUILT_IN_LISTS = {"numberdefault": _NUMBERS, "outlinedefault": _OUTLINE, "legaldefault": _LEGAL}


class _Code(NamedTuple):
    """A field's code, with its first two words in lower case."""

    text: str
    kind: str
    list_name: str


class NumberFields:
    """Counts a document's number fields. A LISTNUM field can take part in the lists that `counters` counts."""

    def __init__(self, counters: Counters) -> None:
        self._counters = counters
        self._automatic = Counters()
        self._body_depth = 0  # Body text is counted one level under the latest heading that has such a field.

    def fill(self, draft: Draft, role: Role, is_listed: bool = True) -> None:
        """Write the numbers of a paragraph's fields into its runs, once the paragraph itself has been counted.

        `is_listed` is false where the paragraph's label is stored as text, and so was counted in no list.
        """
        if not draft.number_fields:
            return
        latest, has_label = self._counters.latest, is_listed and bool(draft.label)
        depth = latest.depth + 1 if has_label and latest else None
        is_opened = has_label
        for at, text in draft.number_fields:
            kind, list_name = _NAME.findall(text.lower())[0]
            code = _Code(text, kind, list_name)
            if kind == "listnum":
                item = self._item(code, depth)
                start = _START.search(text)
                label = self._counters.label(*item, int(start[1]) if start else None)
                # A field that opens its paragraph stands over those that follow in it.
                is_opened = is_opened or any(before.strip() for before, _ in draft.runs[:at])
                depth = item.depth if is_opened else item.depth + 1
                is_opened = True
            else:
                label = self._automatic_label(code, role)
            draft.runs[at] = label, draft.runs[at][1]
        draft.number_fields = []

    def _item(self, code: _Code, depth: int | None) -> Item:
        """Place a LISTNUM field. One that names none of Word's own lists goes on with the latest list."""
        item = self._counters.latest
        if item is None or code.list_name in _BUILT_IN_LISTS:
            item = Item("LISTNUM", _BUILT_IN_LISTS.get(code.list_name, _NUMBERS), 0)
        if level := _LEVEL.search(code.text):
            depth = int(level[1]) - 1
        return item if depth is None else item._replace(depth=min(depth, DEEPEST_LEVEL))

    def _automatic_label(self, code: _Code, role: Role) -> str:
        """Count an AUTONUM field. The three kinds share one count, which follows the levels of the headings."""
        is_heading = role.level > TITLE_LEVEL
        depth = min(role.level - TITLE_LEVEL - 1 if is_heading else self._body_depth, DEEPEST_LEVEL)
        if is_heading:
            self._body_depth = depth + 1
        if code.kind == "autonumlgl":
            levels = _LEGAL
        elif code.kind == "autonumout" and is_heading:
            levels = _OUTLINE
        else:
            levels = _LEGAL | {depth: Level(_style(code.text), f"%{depth + 1}.")}
        label = self._automatic.label(None, levels, depth)
        if _NO_FULL_STOP.search(code.text):
            label = label.removesuffix(".")
        return label.replace(".", separator[1]) if (separator := _SEPARATOR.search(code.text)) else label


def _style(code: str) -> str:
    """Name the numerals that a field's code asks for. They have the case of the switch's first letter."""
    for name in _STYLE_SWITCH.findall(code):
        if style := _STYLES.get(name.lower()):
            return style.replace("lower", "upper") if name[0].isupper() else style
    return "decimal"
