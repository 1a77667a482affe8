"""The lists of an RTF file. Most writers store each item's label, so lists are counted only once one is missing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from reader.documents.office.numbering import NUMERAL_CODES, Counters, Level, NumberedList, pattern_of
from reader.documents.office.rtf_tokens import Tokens, code_unit, words_in
from reader.documents.office.runs import whole_characters

LIST_TABLES = "listtable", "listoverridetable"

_OLD_NUMERALS = {
    "pnucrm": "upperRoman", "pnlcrm": "lowerRoman", "pnucltr": "upperLetter", "pnlcltr": "lowerLetter",
    "pnord": "ordinal", "pncard": "cardinalText", "pnordt": "ordinalText",
}  # fmt: skip
_TEXTS = "leveltext", "pntxtb", "pntxta"

Setting = tuple[str, Any]  # A control word, with its number or its text.


class Membership(NamedTuple):
    """What a paragraph says of the list that it is in."""

    list_id: int = 0
    depth: int = 0
    old_definition: bytes = b""  # Before Word 97, each paragraph had a definition of its own.


UNLISTED = Membership()


class Lists:
    """Counts the items of a file's lists, but not before a label is asked for."""

    def __init__(self, counters: Counters) -> None:
        self.tables: dict[str, bytes] = {}  # Each is kept as it is stored, by its control word.
        self._counters = counters
        self._lists: dict[int, NumberedList] | None = None
        self._uncounted: list[Membership] = []
        self._old_levels: dict[int, Level] = {}
        self._simple_level: Level | None = None  # The old list of one level that is going on has this.

    def add(self, paragraph: Membership) -> None:
        """Note a paragraph, in a list or not, which `count` will count."""
        self._uncounted.append(paragraph)

    def count(self, encoding: str) -> str:
        """Count the paragraphs that were added since the last call, and give the label of the last."""
        if self._lists is None:
            definitions = _definitions(_settings(self.tables.get("listtable", b""), encoding))
            self._lists = _overrides(_settings(self.tables.get("listoverridetable", b""), encoding), definitions)
        label = ""
        for paragraph in self._uncounted:
            if paragraph.list_id in self._lists:
                label = self._counters.next_in(self._lists[paragraph.list_id], paragraph.depth)
            else:
                label = self._old_label(dict(_settings(paragraph.old_definition, encoding)))
        self._uncounted = []
        return label

    def _old_label(self, settings: dict[str, Any]) -> str:
        """Count a paragraph by its own definition, as before Word 97.

        A list of one level ends at the first paragraph outside it. An outline goes on through the file.
        """
        if "pnlvlcont" in settings:
            return ""
        before, self._simple_level = self._simple_level, None
        if "pnlvlbody" in settings:
            level = self._simple_level = _old_level(settings, 0)
            return self._counters.label("simple", {0: level}, 0, None if level == before else level.start)
        if settings.get("pnlvl") not in range(1, 10):
            return ""
        depth = settings["pnlvl"] - 1
        self._old_levels[depth] = _old_level(settings, depth)
        return self._counters.label("outline", self._old_levels, depth)


def _settings(stored: bytes, encoding: str) -> Iterator[Setting]:
    """Give each control word with its number, or with the text of its group if it has one."""
    name, text, fallback_length, to_skip = "", "", 1, 0
    for brace, words, stored_text in Tokens(b"{" + stored) if stored else ():
        if brace == b"}" and name:
            yield name, whole_characters(text)
            name, to_skip = "", 0
        for word, value in words_in(words):
            if word in _TEXTS:
                name, text = word, ""
            elif word == "u":
                text, to_skip = text + code_unit(value), fallback_length
            elif word == "uc":
                fallback_length = value or 0
            else:
                yield word, value
        if stored_text:
            text, to_skip = text + stored_text[to_skip:].decode(encoding, "replace"), 0


def _definitions(settings: Iterator[Setting]) -> dict[int, dict[int, Level]]:
    """Give the levels of each list by its id."""
    found: dict[int, dict[int, Level]] = {}
    levels: dict[int, Level] = {}
    for word, value in settings:
        if word == "list":
            levels = {}
        elif word == "listid":
            found[value] = levels
        elif word == "listlevel":
            levels[len(levels)] = Level()
        elif levels:
            levels[len(levels) - 1] = _with_setting(levels[len(levels) - 1], word, value)
    return found


def _overrides(settings: Iterator[Setting], definitions: dict[int, dict[int, Level]]) -> dict[int, NumberedList]:
    """Give the lists that paragraphs name. Each takes a definition, and may change its levels."""
    found: dict[int, NumberedList] = {}
    current, depth, restarts = NumberedList(0, {}, {}), -1, False
    for word, value in settings:
        if word == "listid":
            current, depth = NumberedList(value, dict(definitions.get(value, {})), {}), -1
        elif word == "ls" and value:
            found[value] = current
        elif word == "lfolevel":
            depth, restarts = depth + 1, False
        elif word == "listoverridestartat":
            restarts = True
        elif depth in current.levels:
            current.levels[depth] = _with_setting(current.levels[depth], word, value)
            if word == "levelstartat" and restarts:
                current.restart(depth, value or 0)
    return found


def _with_setting(level: Level, word: str, value: Any) -> Level:
    if word == "levelnfc":
        return level._replace(style=NUMERAL_CODES.get(value, "decimal"))
    if word == "levelstartat":
        return level._replace(start=value or 0)
    if word == "levellegal":
        return level._replace(is_legal=value != 0)
    if word == "levelnorestart" and value != 0:
        return level._replace(restarts_under=0)
    if word == "leveltext" and value:
        length = ord(value[0])
        return level._replace(pattern=pattern_of(value[1 : 1 + length].removesuffix(";")))
    return level


def _old_level(settings: dict[str, Any], depth: int) -> Level:
    style = next((style for word, style in _OLD_NUMERALS.items() if word in settings), "decimal")
    first = 0 if settings.get("pnprev", 0) != 0 else depth
    numbers = ".".join(f"%{at + 1}" for at in range(first, depth + 1))
    return Level(style, settings.get("pntxtb", "") + numbers + settings.get("pntxta", ""), settings.get("pnstart") or 1)
