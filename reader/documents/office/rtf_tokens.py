"""The tokens of an RTF file, and the tables of fonts, colours and styles at its head."""

import codecs
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from reader.formats.looks import symbol_font

# A token is a brace, a run of control words, a run of text, or a control symbol. Line ends mean nothing.
_TOKEN = re.compile(
    rb"([{}])[\r\n]*+"
    rb"|((?:\\(?!bin\d)(?:[a-zA-Z]++(?:-?\d++)? ?|\*)[\r\n]*+)++)"
    rb"|((?:[^\\{}]++|\\'[0-9a-fA-F]{2}|\\[\\{}])++)"
    rb"|\\bin(\d{1,10}) ?|\\(.)",
    re.S,
)
_WORD = re.compile(r"\\([a-zA-Z]+|\*)(-?\d{1,10})?")
_ESCAPE = re.compile(rb"\\'(..)|\\(.)")
_NESTING = re.compile(rb"[{}]|\\(?:[\\{}]|bin(\d{1,10}) ?)")
_SYMBOLS = {b"~": "nonbreakingspace", b"_": "nonbreakinghyphen", b"\n": "par", b"\r": "par", b"\t": "tab"}
_ENTRY_WORDS = "f", "fcharset", "cpg", "red", "green", "blue", "s", "outlinelevel"
_CODE_PAGES = {
    77: "mac_roman", 128: "cp932", 129: "cp949", 130: "johab", 134: "gbk", 136: "cp950", 161: "cp1253", 162: "cp1254",
    163: "cp1258", 177: "cp1255", 178: "cp1256", 186: "cp1257", 204: "cp1251", 222: "cp874", 238: "cp1250",
    254: "cp437", 255: "cp850",
}  # fmt: skip

Word = tuple[str, int | None]
Token = str | bytes | tuple[Word, ...]  # These are a brace, text that is not yet decoded, and control words.


class Font(NamedTuple):
    name: str = ""  # It is empty unless the font holds symbols.
    encoding: str | None = None


class Tokens:
    """Of a run of control words, only the first two, which may name a group, and those that are wanted are given."""

    def __init__(self, content: bytes, wanted: Iterable[str]) -> None:
        self._wanted = frozenset((*wanted, *_ENTRY_WORDS))
        self._content, self._position = content, content.index(b"{")
        self._brace = 0  # The offset of the latest brace.
        self._last_brace = content.rfind(b"}")

    @property
    def is_past_last_brace(self) -> bool:
        return self._position > self._last_brace

    def __iter__(self) -> Iterator[Token]:
        while found := _TOKEN.search(self._content, self._position):
            self._position, kind = found.end(), found.lastindex
            if kind == 1:
                self._brace = found.start()
                yield "{" if found[1] == b"{" else "}"
            elif kind == 2:
                yield _words(found[2], self._wanted)
            elif kind == 3:
                if text := found[3].translate(None, b"\r\n\0"):
                    yield _ESCAPE.sub(_unescaped, text) if b"\\" in text else text
            elif kind == 4:
                self._position += int(found[4])
            elif found[5] in _SYMBOLS:
                yield ((_SYMBOLS[found[5]], None),)

    def skip_group(self) -> None:
        """Move on to the brace that closes the current group."""
        depth = 1
        while found := _NESTING.search(self._content, self._position):
            depth += {b"{": 1, b"}": -1}.get(found[0], 0)
            if not depth:
                self._position = found.start()
                return
            self._position = found.end() + int(found[1] or 0)
        self._position = len(self._content)

    def rest_of_group(self) -> bytes:
        """Move on to the brace that closes the current group, and give the group's content as it is stored."""
        start = self._brace + 1
        self.skip_group()
        return self._content[start : self._position]

    def entries(self) -> Iterator[tuple[dict[str, int | None], bytes]]:
        """Read the rest of a group that is a table. An entry has control words and a name, up to a semicolon."""
        depth, words, name = 1, dict[str, int | None](), b""
        for token in self:
            if isinstance(token, tuple):
                if token[0][0] == "*":
                    self.skip_group()
                else:
                    words |= dict(token)
            elif isinstance(token, bytes):
                *ended, name = (name + token).split(b";")
                for one in ended:
                    yield words, one.strip()
                    words = {}
            else:
                depth += 1 if token == "{" else -1
                if not depth:
                    self._position = self._brace  # The caller closes the group.
                    return
                if depth == 1 and name.strip():
                    yield words, name.strip()
                    words, name = {}, b""


def read_fonts(tokens: Tokens) -> dict[int | None, Font]:
    fonts = {}
    for words, raw in tokens.entries():
        if name := symbol_font(raw.decode("latin-1")):
            fonts[words.get("f")] = Font(name, "latin-1")
        else:
            fonts[words.get("f")] = Font("", code_page(words.get("cpg")) or _CODE_PAGES.get(words.get("fcharset") or 0))
    return fonts


def read_colours(tokens: Tokens) -> dict[int | None, str | None]:
    """An entry that names no colour stands for the automatic one."""
    return {
        at: "".join(f"{words.get(part) or 0:02X}" for part in ("red", "green", "blue")) if "red" in words else None
        for at, (words, _) in enumerate(tokens.entries())
    }


def code_page(number: int | None) -> str | None:
    try:
        return codecs.lookup("mac_roman" if number == 10000 else f"cp{number}").name if number else None
    except LookupError:
        return None


@lru_cache(maxsize=4096)
def _words(run: bytes, wanted: frozenset[str]) -> tuple[Word, ...]:
    words = _WORD.findall(run.decode())
    words[2:] = [word for word in words[2:] if word[0] in wanted]
    return tuple([(name, int(value) if value else None) for name, value in words])


def _unescaped(found: re.Match[bytes]) -> bytes:
    return bytes([int(found[1], 16)]) if found[1] else found[2]
