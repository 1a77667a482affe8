"""The tables of fonts, colours and styles at the head of an RTF file."""

import codecs
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from reader.documents.office.rtf_tokens import CONTENT
from reader.documents.office.story import BODY, Role, role_of_outline, role_of_style
from reader.formats.looks import symbol_font

HEAD_TABLES = "fonttbl", "colortbl", "stylesheet"

# A group that starts with \* holds a font's other names, or a style that is not for paragraphs.
_OPTIONAL_GROUP = re.compile(rb"\{\s*\\\*" + CONTENT + rb"\}", re.S)
# An entry ends at a semicolon. Some programs leave that out where the entry is a group.
_ENTRY_END = re.compile(r";|\}\s*\{(?=\\[fs]\d)")
_MARKUP = re.compile(r"\\[a-zA-Z]+(?:-?\d+)? ?|[{}\r\n]")
_FONT_WORD = re.compile(r"\\(f|fcharset|cpg)(\d{1,10})")
_STYLE_WORD = re.compile(r"\\(s|outlinelevel)(\d{1,10})")
_COLOUR_WORD = re.compile(r"\\(red|green|blue)(\d{1,10})")
_KEPT_TABLES = 16  # Files from one program often have the same tables.
_CODE_PAGES = {
    77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk", 136: "cp950", 161: "cp1253", 162: "cp1254",
    163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257", 204: "cp1251", 222: "cp874", 238: "cp1250",
    254: "cp437", 255: "cp850",
}  # fmt: skip


class Font(NamedTuple):
    name: str = ""  # Only a font of symbols is named.
    encoding: str | None = None


_USUAL_FONT = Font()


class Head:
    """What a file says before its text. Each table has its entries by the number that control words name them by."""

    def __init__(self) -> None:
        self.encoding, self.default_font = "cp1252", 0
        self.colours: dict[int | None, str | None] = {}
        self.roles: dict[int | None, Role] = {}
        self._fonts: dict[int | None, Font] = {}

    def font(self, number: int | None) -> Font:
        return self._fonts.get(number, _USUAL_FONT)

    def add_table(self, name: str, stored: bytes) -> None:
        """Read the content of a group that is one of `HEAD_TABLES`."""
        if name == "fonttbl":
            self._fonts |= _fonts(stored)
        elif name == "colortbl":
            self.colours = _colours(stored)
        else:
            self.roles |= _roles(stored)


@lru_cache(maxsize=_KEPT_TABLES)
def _fonts(stored: bytes) -> dict[int | None, Font]:
    fonts = {}
    for words, entry in _entries(stored, _FONT_WORD):
        if "f" not in words:
            continue
        if name := symbol_font(_name(entry)):
            fonts[words.get("f")] = Font(name, "latin-1")
        else:
            fonts[words.get("f")] = Font("", code_page(words.get("cpg")) or _CODE_PAGES.get(words.get("fcharset", 0)))
    return fonts


@lru_cache(maxsize=_KEPT_TABLES)
def _colours(stored: bytes) -> dict[int | None, str | None]:
    """Give each colour by its index. The first entry, and any that names no colour, stands for the automatic one."""
    return {
        at: "".join(f"{words.get(part, 0):02X}" for part in ("red", "green", "blue")) if "red" in words else None
        for at, (words, _) in enumerate(_entries(stored, _COLOUR_WORD))
        if at
    }


@lru_cache(maxsize=_KEPT_TABLES)
def _roles(stored: bytes) -> dict[int | None, Role]:
    roles: dict[int | None, Role] = {}
    for words, entry in _entries(stored, _STYLE_WORD):
        outline = role_of_outline(words["outlinelevel"]) if "outlinelevel" in words else BODY
        roles[words.get("s")] = role_of_style(_name(entry)) or outline
    return roles


def code_page(number: int | None) -> str | None:
    """Name the codec of a code page, if Python has one."""
    try:
        return codecs.lookup("mac_roman" if number == 10000 else f"cp{number}").name if number else None
    except LookupError:
        return None


def _entries(stored: bytes, word: re.Pattern[str]) -> Iterator[tuple[dict[str, int], str]]:
    """Give each entry with the numbers of its control words of one kind."""
    for entry in _ENTRY_END.split(_OPTIONAL_GROUP.sub(b" ", stored).decode("latin-1")):
        yield {name: int(value) for name, value in word.findall(entry)}, entry


def _name(entry: str) -> str:
    return _MARKUP.sub("", entry).strip()
