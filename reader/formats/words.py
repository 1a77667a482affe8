"""What counts as a word, for the limits on text and for the tokeniser alike."""

import re
import unicodedata

# Python's \w leaves out combining marks, which would cut a decomposed "Zoë" or any Hindi word into pieces.
_MARKS = "".join(chr(code) for code in range(0x300, 0x10000) if unicodedata.category(chr(code)).startswith("M"))
# Kana and Han are written without spaces, so each character is a token.
_UNSPACED = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_LETTERS = rf"[^\W_{_UNSPACED}]"
TOKEN = re.compile(rf"({_LETTERS}++(?:[{_MARKS}]++{_LETTERS}*+)*+|[^\s\u200b\ufeff][{_MARKS}]*+)")


def is_blank(text: str) -> bool:
    return TOKEN.search(text) is None


def is_unspaced(text: str) -> bool:
    """Whether most of it is in a script that puts no spaces between words."""
    return 2 * len(re.findall(f"[{_UNSPACED}]", text)) > len(text)


def split_words(text: str) -> list[str]:
    """The words of `tokenize`, for when offsets are not needed."""
    return TOKEN.findall(text)
