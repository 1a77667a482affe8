"""What counts as a word, for the limits on text and for the tokeniser alike."""

import re
import unicodedata
from functools import cache
from itertools import chain

# Kana and Han are written without spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# The code points that may be combining marks. Between them lie Han, Hangul and the private area.
_WITH_MARKS = range(0x300, 0x3400), range(0xA000, 0xAC00), range(0xFB00, 0x10000)
_ASCII_TOKEN = re.compile(r"([A-Za-z0-9]++|\S)")


def token_pattern(text: str) -> re.Pattern[str]:
    """The pattern that matches each token of this text. ASCII has its own, which is quicker to build and to run."""
    return _ASCII_TOKEN if text.isascii() else _any_token()


@cache
def _any_token() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which would cut a decomposed "Zoë" or any Hindi word into pieces.
    marks = "".join(char for char in map(chr, chain(*_WITH_MARKS)) if unicodedata.category(char).startswith("M"))
    letter = rf"[^\W_{_UNSPACED}]"
    return re.compile(rf"({letter}++(?:[{marks}]++{letter}*+)*+|[^\s\u200b\ufeff][{marks}]*+)")


def is_blank(text: str) -> bool:
    return token_pattern(text).search(text) is None


def is_unspaced(text: str) -> bool:
    """Whether most of the text is in a script that puts no spaces between words."""
    return 2 * len(re.findall(f"[{_UNSPACED}]", text)) > len(text)


def split_words(text: str) -> list[str]:
    """The words of `tokenize`, for when offsets are not needed."""
    return token_pattern(text).findall(text)
