"""The tokens of an RTF file: braces, control words and text."""

import re
from collections.abc import Iterator
from functools import lru_cache

# A line's end means nothing, unless a backslash makes it a control symbol.
_STRETCH = re.compile(
    rb"""
    (?: \\bin(?P<binary>\d{1,10})[ ]? | \\'(?![0-9a-fA-F]{2}) |
        (?P<brace>[{}]?) [\r\n]*+
        (?P<words>(?: \\ (?: (?!bin\d)[a-zA-Z]++(?:-?\d++)?[ ]? | [^a-zA-Z'\\{}] ) [\r\n]*+ )*+)
        (?P<text>(?: [^\\{}]++ | \\'[0-9a-fA-F]{2} | \\[\\{}] )*+)
    )
    """,
    re.X,
)
_WORD = re.compile(rb"([a-zA-Z]+|.)(-?\d{1,10})?", re.S)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)", re.S)
_FLAT = rb"[^\\{}]++|\\(?!bin\d)."
# This matches what a group holds, up to binary data or a group that has others in it.
CONTENT = rb"(?:%b|\{(?:%b)*+\})*+" % (_FLAT, _FLAT)
_NESTING = re.compile(CONTENT + rb"(?:(?P<brace>[{}])|\\bin(?P<binary>\d{1,10}) ?)", re.S)

Word = tuple[str, int | None]  # A control word or a control symbol, without its backslash, and its number.


class Tokens:
    """Goes through a file in stretches, each of a brace, control words and text. Any of the three may be empty.

    Taking them together more than halves the steps that Python makes for a file.
    """

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._start = self._end = content.index(b"{")  # The latest stretch lies between these offsets.
        self._last_brace = content.rfind(b"}")

    @property
    def is_past_last_brace(self) -> bool:
        return self._end > self._last_brace

    def __iter__(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        """Give each stretch's brace, its control words as they are stored, and its text, which is not yet decoded."""
        content, match = self._content, _STRETCH.match
        while (found := match(content, self._end)) and found.end() > self._end:
            self._start, self._end = found.span()
            binary, brace, words, text = found.groups(b"")
            if binary:
                self._end += int(binary)
            if text:
                text = text.translate(None, b"\r\n\0")
                if b"\\" in text:
                    text = _ESCAPE.sub(_unescaped, text)
            yield brace, words, text

    def skip_group(self) -> None:
        """Move past the end of the group that the latest stretch has opened."""
        depth = 1
        while depth and (found := _NESTING.match(self._content, self._end)):
            self._end = found.end()
            if found["binary"]:
                self._end += int(found["binary"])
            else:
                depth += 1 if found["brace"] == b"{" else -1
        if depth:
            self._end = len(self._content)

    def take_group(self) -> bytes:
        """Skip the group that the latest stretch has opened, and give what it holds as that is stored."""
        self.skip_group()
        return self._content[self._start + 1 : self._end].removesuffix(b"}")


def words_in(stored: bytes) -> list[Word]:
    """Parse the control words of a stretch."""
    return list(map(_word, stored.split(b"\\")[1:]))


def code_unit(number: int | None) -> str:
    """Give the UTF-16 unit that a control word for Unicode stands for. Its number is signed."""
    return chr((number or 0) % 0x10000)


@lru_cache(maxsize=4096)
def _word(stored: bytes) -> Word:
    name, number = _WORD.findall(stored)[0]
    return name.decode("latin-1"), int(number) if number else None


def _unescaped(found: re.Match[bytes]) -> bytes:
    return bytes([int(found[1], 16)]) if found[1] else found[2]
