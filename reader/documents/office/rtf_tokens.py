"""The tokens of an RTF file."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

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
_FLAT = rb"[^\\{}]++|\\(?!bin\d)."
# This matches what a group holds, up to binary data or a group that has others in it.
CONTENT = rb"(?:%b|\{(?:%b)*+\})*+" % (_FLAT, _FLAT)
_NESTING = re.compile(CONTENT + rb"(?:([{}])|\\bin(\d{1,10}) ?)", re.S)
_SYMBOLS = {b"~": "nonbreakingspace", b"_": "nonbreakinghyphen", b"\n": "par", b"\r": "par", b"\t": "tab"}

Word = tuple[str, int | None]
Token = str | bytes | tuple[Word, ...]  # These are a brace, text that is not yet decoded, and control words.


class Tokens:
    """Of a run of control words, only the first two, which may name a group, and those that are wanted are given."""

    def __init__(self, content: bytes, wanted: Iterable[str]) -> None:
        self._wanted = frozenset(wanted)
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
        while found := _NESTING.match(self._content, self._position):
            depth += {b"{": 1, b"}": -1}.get(found[1], 0)
            if not depth:
                self._position = found.start(1)
                return
            self._position = found.end() + int(found[2] or 0)
        self._position = len(self._content)

    def rest_of_group(self) -> bytes:
        """Move on to the brace that closes the current group, and give the group's content as it is stored."""
        start = self._brace + 1
        self.skip_group()
        return self._content[start : self._position]


@lru_cache(maxsize=4096)
def _words(run: bytes, wanted: frozenset[str]) -> tuple[Word, ...]:
    words = _WORD.findall(run.decode())
    words[2:] = [word for word in words[2:] if word[0] in wanted]
    return tuple([(name, int(value) if value else None) for name, value in words])


def _unescaped(found: re.Match[bytes]) -> bytes:
    return bytes([int(found[1], 16)]) if found[1] else found[2]
