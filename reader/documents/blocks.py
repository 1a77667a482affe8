"""What every kind of file is read into: a list of blocks, each a few lines of text."""

import re
import unicodedata
from enum import Enum
from typing import NamedTuple

TITLE = 200  # the most characters of a heading or a column's title, which is repeated in each passage under it
LINE_END = re.compile(r"\r\r\n|\r\n?|\n")
ITEM = re.compile(r"\s*(?:[-*+•◦▪‣⁃●○■□◆▶►▸➢➤✓–☐☒\ue000-\uf8ff]|\(?(?:\d{1,2}|[a-z])[.)])(?:\s|$)")
ENDED = re.compile(r"[.!?:][\"”’)\]]*[⁰¹²³⁴-⁹]*\s*$")

_UNSEEN = re.compile("\x1b\\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\u2060\ufeff\ud800-\udfff]|\xad(?!\\s*$)")
_LEADER = re.compile(r"(?:\. ?){5,}")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")
_RAISED = str.maketrans("0123456789+-−–", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻")


class Kind(Enum):
    TEXT = "a paragraph"
    CODE = "keeps its lines"
    ROW = "of a table, and a passage by itself"
    HEADING = "stands over all that follows, up to a heading that is no deeper. One with no lines only ends others"
    TERM = "stands over the deeper blocks that follow, which define it"


class Line(NamedTuple):
    text: str
    place: int  # the line, page, slide, row or paragraph of the file


class Block(NamedTuple):
    lines: list[Line]
    kind: Kind = Kind.TEXT
    depth: float = 0  # a heading's level, or how far any other block is indented
    anchor: str | None = None


def cleaned(text: str, is_code: bool = False) -> str:
    """With single spaces, composed accents, and no ligatures, dot leaders, colour codes or invisible characters."""
    if not text.isprintable():
        text = _UNSEEN.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_LIGATURES))
    if is_code:
        return text.expandtabs(4).rstrip()
    if ".." in text or ". ." in text:
        text = _LEADER.sub(" … ", text)
    return " ".join(text.split())


def raised(text: str) -> str:
    """A superscript, so that it cannot be read as a part of the number before it."""
    if not (core := text.strip()) or re.fullmatch(r"st|nd|rd|th|TM|\W+|[\[(].*", core):
        return text
    return text.replace(core, core.translate(_RAISED) if re.fullmatch(r"[-+−–\d, ]+", core) else f"^{grouped(core)}")


def lowered(text: str) -> str:
    """A subscript that follows a digit, so that it cannot be read as a part of that number."""
    return text.translate(_LOWERED)


def grouped(term: str) -> str:
    return term if term.isalnum() else f"({term})"


def ordinal(number: int, style: str | None) -> str:
    """An item's number, in the style whose first is `style`."""
    if style in ("i", "I") and 0 < number < 40:
        roman = "x" * (number // 10) + ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")[number % 10]
        return f"{roman if style == 'i' else roman.upper()}."
    return f"{chr(ord(style) + number - 1) if style in ('a', 'A') and 0 < number < 27 else number}."


def text_of(lines: list[Line]) -> str:
    return cleaned(" ".join(line.text for line in lines))
