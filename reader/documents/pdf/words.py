"""From a page's glyphs to its phrases: words that are drawn one after another, with only word spaces between them."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from reader.documents.pdf.glyphs import Glyphs
from reader.documents.pdf.runs import RIGHT_TO_LEFT, Run, Style, gap_between, joined

# All of these are in ems.
_WORD_SPACE, _FIXED_SPACE = 0.45, 0.7  # the widest gap within a phrase, and within one of fixed width
_KERN = 0.04  # a space that is narrower than this only moves a letter
_AFTER_SCRIPT = 0.1  # as does one that is narrower than this, beside a subscript or superscript
_SCRIPT_SIZE = 0.95  # a smaller change of size only matches one font to another
_UNMARKED_SPACE = 0.16  # a gap that is wider by this than those beside it parts two words
_TIGHT_SPACE = 0.115  # as does this, between two objects in one size
_WIDEST_TRACKING = 0.8
_SHIFT = 0.1  # of the baseline, as for a superscript
_TURNED_STEP = 3  # from one glyph to the next, in a line that is not upright
_OVERPRINTED = 0.4  # letters of one size that overlap by more are of two words
_DROP_CAP = 1.8
_BLANK = "___"  # which another phrase may fill in


def phrases(glyphs: Glyphs) -> list[Run]:
    groups: list[list[Run]] = []
    for span in _spans(glyphs) if len(glyphs) else ():
        last = groups[-1][-1] if groups else None
        if last and len(groups[-1]) == 1 and _is_drop_cap(last, span):
            groups[-1] = [span._replace(text=last.text + span.text.lstrip(), left=last.left)]
        elif last and _goes_on(last, span):
            groups[-1].append(span)
        else:
            groups.append([span])
    return [joined(group) for group in groups]


def _spans(glyphs: Glyphs) -> Iterator[Run]:
    """The parts of phrases that have one style and one baseline. Each starts with a space if one comes before it."""
    a, b = glyphs[:-1], glyphs[1:]
    size = np.maximum(a["size"], b["size"])
    is_leftward = _is_right_to_left(a["code"]) | _is_right_to_left(b["code"])
    gap = (
        np.where(is_leftward, np.maximum(b["left"] - a["right"], a["left"] - b["right"]), b["left"] - a["right"]) / size
    )
    step, shift = (b["left"] - a["left"]) / size, abs(b["baseline"] - a["baseline"]) / size
    is_upright = b["turn"] == 0

    extra = gap - np.maximum(_tracking(b["spaced"], gap), b["tracking"])
    is_wide = (extra > np.where(b["fixed"], _FIXED_SPACE, _WORD_SPACE)) | (gap > _WIDEST_TRACKING)
    is_apart = is_wide | (shift > _SHIFT) | ((step < -0.5) & ~is_leftward)
    is_cut = np.where(is_upright, is_apart, np.hypot(step, shift) > _TURNED_STEP)
    for name in ("size", "bold", "fixed", "turn"):
        is_cut |= a[name] != b[name]
    is_line = glyphs["code"] == ord("_")
    is_cut |= is_line[:-1] & np.roll(is_line, 1)[:-1] & ~is_line[1:]

    is_spaced = np.where(is_upright & ~is_leftward, _spaces(a, b, gap, extra, shift), b["spaced"])
    offsets = np.arange(len(glyphs)) + np.concatenate([[0], np.cumsum(is_spaced)])
    codes = np.full(offsets[-1] + 1, ord(" "), "<u4")
    codes[offsets] = glyphs["code"]
    text = codes.tobytes().decode("utf-32-le", "surrogatepass")

    first = np.concatenate([[0], np.flatnonzero(is_cut) + 1])
    ends = [0, *(offsets[first[1:] - 1] + 1).tolist(), len(text)]
    lefts, rights = np.minimum.reduceat(glyphs["left"], first), np.maximum.reduceat(glyphs["right"], first)
    rows = glyphs[first][["index", "baseline", "size", "bold", "fixed", "turn"]].tolist()
    for (start, end), left, right, row in zip(pairwise(ends), lefts.tolist(), rights.tolist(), rows, strict=True):
        yield Run(_paired(text[start:end]), left, right, row[1], Style(*row[2:]), row[0])


def _is_right_to_left(codes: np.ndarray) -> np.ndarray:
    return ((codes >= 0x590) & (codes < 0x900)) | ((codes >= 0xFB1D) & (codes < 0xFEFD))


def _tracking(is_spaced: np.ndarray, gap: np.ndarray) -> np.ndarray:
    """For each gap, how far apart the letters around it are set."""
    inner = np.concatenate([[np.inf], np.where(is_spaced, np.inf, gap), [np.inf]])
    tracking = np.minimum(inner[:-2], inner[2:])
    return np.where(np.isfinite(tracking), tracking.clip(0), 0)


def _spaces(a: Glyphs, b: Glyphs, gap: np.ndarray, extra: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """Whether a space stands between each pair of glyphs. `extra` is a gap beyond those of the letters around it.

    PDFium misses a space that is made by spacing letters, and keeps one that only kerns them, so the gaps decide.
    """
    is_together, is_alike = a["object"] == b["object"], a["size"] == b["size"]
    is_script = np.minimum(a["size"], b["size"]) < _SCRIPT_SIZE * np.maximum(a["size"], b["size"])
    is_narrow = np.where(is_together, gap < _KERN, (gap < _AFTER_SCRIPT) & is_script)
    is_kern = is_narrow & (gap > -0.12) & (shift < 0.6) & (a["code"] != ord("f"))  # An f leans over its space.
    least = np.where(is_alike & ~is_together, _TIGHT_SPACE, _UNMARKED_SPACE)
    return np.where(b["spaced"], ~is_kern, extra > least)


def _paired(text: str) -> str:
    """PDFium gives a character beyond the first 65,536 as two surrogates."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _is_drop_cap(letter: Run, span: Run) -> bool:
    size = span.style.size
    is_large = len(letter.text.strip()) == 1 and letter.text.isupper() and letter.style.size > _DROP_CAP * size
    is_lower = size / 2 < letter.baseline - span.baseline < letter.style.size
    return is_large and is_lower and -size < span.left - letter.right < size


def _goes_on(last: Run, span: Run) -> bool:
    size = max(last.style.size, span.style.size)
    if last.style.turn or span.style.turn or last.text.endswith(_BLANK):
        return False
    if abs(span.baseline - last.baseline) >= 0.6 * size:
        return False
    widest = _FIXED_SPACE if last.style.fixed or span.style.fixed else _WORD_SPACE
    if RIGHT_TO_LEFT.search(last.text) and RIGHT_TO_LEFT.search(span.text):
        return gap_between(last, span) <= widest
    are_letters = last.style.size == span.style.size and last.text[-1].isalnum() and span.text[0].isalnum()
    return (-_OVERPRINTED if are_letters else -1) < (span.left - last.right) / size <= widest
