"""Text that is s p a c e d out, for emphasis or to fill a narrow column. PDFium adds spaces inside its words."""

from typing import Any

import numpy as np
from pypdfium2 import raw

# These are in ems.
_TIGHTEST, _WIDEST = 0.04, 0.45  # gaps between the letters of a line that is spaced out
_EVEN = 0.07  # by which such gaps may differ
_WORD_SPACE = 0.2  # the least that a space adds to one
_KERN = 0.06  # a gap so narrow is no space, even where the font changes
_FEWEST = 4  # gaps between letters that show how a line is spaced


def close_up(glyphs: np.ndarray, text_page: Any) -> None:
    """Unmark the spaces that PDFium added inside words and numbers. Those that the file has stay."""
    is_in_line = (glyphs["baseline"][1:] == glyphs["baseline"][:-1]) & ~glyphs["fixed"][1:]
    _close_words(glyphs, is_in_line & glyphs["spaced"][1:], text_page)
    gaps = (glyphs["left"][1:] - glyphs["right"][:-1]) / glyphs["size"][1:]
    _close_kerns(glyphs, is_in_line & glyphs["spaced"][1:] & (gaps > 0) & (gaps < _KERN), text_page)
    is_loose = np.append(is_in_line & (gaps > _TIGHTEST) & (gaps < _WIDEST), False)
    firsts = np.flatnonzero(np.append(True, ~is_in_line))
    lengths = np.diff(firsts, append=len(glyphs))
    is_spaced_out = (2 * np.add.reduceat(is_loose, firsts) > lengths) & (lengths > _FEWEST)
    for first, length in zip(firsts[is_spaced_out].tolist(), lengths[is_spaced_out].tolist(), strict=True):
        _close_line(glyphs[first : first + length], gaps[first : first + length - 1], text_page)


def _close_words(glyphs: np.ndarray, is_between: np.ndarray, text_page: Any) -> None:
    """Four single letters in a row are one word. `is_between` says which neighbours in a line a space parts."""
    for at in np.flatnonzero(is_between[:-2] & is_between[1:-1] & is_between[2:]).tolist():
        letters = glyphs[at : at + 4]
        is_word = all(chr(code).isalpha() for code in letters["code"].tolist())
        if is_word and all(_is_added(text_page, index) for index in letters["index"][1:].tolist()):
            letters["spaced"][1:] = False


def _close_kerns(glyphs: np.ndarray, is_narrow: np.ndarray, text_page: Any) -> None:
    """Small letters that all but touch are one word, unless the first is an f, which leans over its space."""
    for at in np.flatnonzero(is_narrow).tolist():
        first, second = map(chr, glyphs["code"][at : at + 2].tolist())
        if first.islower() and second.islower() and first != "f" and _is_added(text_page, int(glyphs["index"][at + 1])):
            glyphs["spaced"][at + 1] = False


def _close_line(line: np.ndarray, gaps: np.ndarray, text_page: Any) -> None:
    """A gap like those between the line's letters is no space. Digits alone show nothing, as they may be a list."""
    is_letter = np.array([chr(code).isalpha() for code in line["code"].tolist()])
    is_in_word = is_letter[:-1] & is_letter[1:]
    usual = np.median(gaps)
    is_inner = abs(gaps - usual) < _EVEN
    if (is_inner & is_in_word).sum() < _FEWEST:
        return
    if is_letter.all() or (gaps > usual + _WORD_SPACE).any():
        line["tracking"] = usual
    else:  # With no wider spaces, the gaps between digits may be the spaces.
        is_inner &= is_in_word
    for at in (np.flatnonzero(is_inner & line["spaced"][1:]) + 1).tolist():
        line["spaced"][at] = not _is_added(text_page, int(line["index"][at]))


def _is_added(text_page: Any, index: int) -> bool:
    """Whether the space before a character is PDFium's own."""
    return bool(raw.FPDFText_IsGenerated(text_page, index - 1) == 1)
