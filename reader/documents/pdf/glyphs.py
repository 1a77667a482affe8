"""The characters that a PDF's page draws, as one array in the order of drawing. White space is left out of it."""

import ctypes
import math
import re
from functools import cache
from itertools import repeat
from typing import Any

import numpy as np
from pypdfium2 import raw

from reader.documents.pdf.drawing import Frame
from reader.documents.pdf.tracking import close_up

GLYPH = np.dtype(
    [
        ("index", np.int32),  # among PDFium's characters
        ("code", np.uint32),
        ("spaced", np.bool_),  # PDFium has white space before it
        ("object", np.uint64),  # the address of the text object that draws it
        *((name, np.float64) for name in ("left", "right", "baseline", "size", "turn")),
        ("tracking", np.float64),  # in ems, if the letters of its line are spaced out
        *((name, np.bool_) for name in ("bold", "fixed", "mirrored", "symbolic")),
    ],
    align=True,
)
Glyphs = np.ndarray  # of GLYPH

_UNKNOWN = 0xFFFD
_BREAKING_HYPHEN, _SOFT_HYPHEN = 2, 0xAD  # PDFium gives the first for a hyphen at a line's end
_SPACES = [9, 10, 13, 0x200B, 0xFEFF, *(code for code in range(0x20, 0x3001) if chr(code).isspace())]
# TeX's bitmap fonts give no Unicode, and keep their ligatures at these codes.
_TEX_LIGATURES = dict(zip((11, 12, 14, 15, 27, 28, 29, 30, 31), map(ord, "ﬀﬁﬃﬄﬀﬁﬂﬃﬄ"), strict=True))
_TEX_SYMBOLS = str.maketrans("hik0", "⟨⟩∥′")  # Its font of symbols has names of its own for these.
_ACCENTS = dict(
    zip(
        "`´ˆ^˜~¯˘˙¨˚˝ˇ¸˛",
        "\u0300\u0301\u0302\u0302\u0303\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328",
        strict=True,
    )
)
_BOLD = re.compile(rb"bold|black|heavy|demi|cmb(?!r|sy)|cmssbx|sf[bs]x|-medi(?:ital)?$|-bd|^(?:\w+\+)?lin\w+[to]b")
_FIXED = re.compile(rb"mono(?!type)|courier|consol|cm\w{0,2}tt|sf[ist]t|txtt|t1xtt|monl|menlo|typewriter|code(?:pro|-)")
_SYMBOLIC = re.compile(rb"cmb?sy\d|lmmathsymbols")
_FONT_OF: Any = ctypes.cast(raw.FPDFTextObj_GetFont, ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p))  # by address
_RAISED_DIGITS = np.array(list(map(ord, "⁰¹²³⁴⁵⁶⁷⁸⁹")))
_SUPERIOR = 0.25, 0.6  # ems above the baseline, between which the foot of a raised digit stands
_RARE = range(0x180, 0x300)  # the codes of phonetic and other uncommon Latin letters
_STRIDE = 6  # glyphs
_USUAL_SIZE = 10  # points
_UNSCALED = 2  # points. A bitmap font may claim a size under this, and scale its glyphs itself


def read_glyphs(text_page: Any, frame: Frame) -> Glyphs:
    address, codes = ctypes.addressof(text_page.contents), _codes(text_page)
    is_space = np.isin(codes, _SPACES)
    kept = np.flatnonzero(~is_space)
    glyphs = np.zeros(len(kept), GLYPH)
    if not len(kept):
        return glyphs
    glyphs["index"], glyphs["code"], glyphs["spaced"] = kept, codes[kept], is_space[kept - 1]
    glyphs["object"] = _objects(glyphs, address)
    _place(glyphs, address, frame)
    _style(glyphs, text_page, frame)
    _mark_unmapped(glyphs, address)
    _spell(glyphs, text_page)
    _raise_superiors(glyphs, address, frame)
    close_up(glyphs, text_page)
    return _with_accents(_with_mirrored(glyphs, text_page, frame))


@cache
def _fast(name: str, outputs: int, result: Any = ctypes.c_uint) -> Any:
    """One of PDFium's calls about a character, taking plain addresses, which is three times as fast."""
    signature = ctypes.PYFUNCTYPE(result, ctypes.c_void_p, ctypes.c_int, *[ctypes.c_void_p] * outputs)
    return ctypes.cast(getattr(raw, f"FPDFText_{name}"), signature)


def _codes(text_page: Any) -> np.ndarray:
    count = max(0, raw.FPDFText_CountChars(text_page))
    text = (ctypes.c_ushort * (2 * count + 2))()
    if raw.FPDFText_GetText(text_page, 0, count, text) == count + 1:  # It leaves out some glyphs, but is far faster.
        codes = np.ctypeslib.as_array(text)[:count].astype(np.uint32)
        return np.where(codes == 0xFFFE, _BREAKING_HYPHEN, codes)
    return np.fromiter(
        map(_fast("GetUnicode", 0), repeat(ctypes.addressof(text_page.contents)), range(count)), np.uint32
    )


def _objects(glyphs: Glyphs, address: int) -> np.ndarray:
    """The glyphs between two of one object are that object's too, so most need not be asked about."""

    def asked(indices: np.ndarray) -> np.ndarray:
        return np.fromiter(
            map(_fast("GetTextObject", 0, ctypes.c_size_t), repeat(address), indices.tolist()), np.uint64
        )

    indices = glyphs["index"]
    sampled = asked(np.append(indices[::_STRIDE], indices[-1]))
    objects = np.repeat(sampled[:-1], _STRIDE)[: len(glyphs)]
    is_unsure = np.repeat(sampled[:-1] != sampled[1:], _STRIDE)[: len(glyphs)]
    objects[is_unsure] = asked(indices[is_unsure])
    return objects


def _rows(array: np.ndarray) -> range:
    """The address of each row."""
    return range(array.ctypes.data, array.ctypes.data + array.nbytes, array.strides[0])


def _place(glyphs: Glyphs, address: int, frame: Frame) -> None:
    indices = glyphs["index"].tolist()
    x, y, boxes = np.zeros(len(glyphs)), np.zeros(len(glyphs)), np.zeros((len(glyphs), 4), np.float32)
    list(map(_fast("GetCharOrigin", 2), repeat(address), indices, _rows(x), _rows(y)))
    list(map(_fast("GetLooseCharBox", 1), repeat(address), indices, _rows(boxes)))
    glyphs["left"], glyphs["baseline"] = frame.point(x, y)
    ends = frame.point(boxes[:, 0], boxes[:, 1])[0], frame.point(boxes[:, 2], boxes[:, 3])[0]
    glyphs["right"] = np.fmax(np.fmax(*ends), glyphs["left"])


def _style(glyphs: Glyphs, text_page: Any, frame: Frame) -> None:
    """All the glyphs of one object share a style, so only its first is asked about."""
    objects, firsts, owners = np.unique(glyphs["object"], return_index=True, return_inverse=True)
    address, indices = ctypes.addressof(text_page.contents), glyphs["index"][firsts].tolist()
    matrices = np.zeros((len(indices), 6), np.float32)
    list(map(_fast("GetMatrix", 1), repeat(address), indices, _rows(matrices)))
    nominal = np.fromiter(map(_fast("GetFontSize", 0, ctypes.c_double), repeat(address), indices), float)
    a, b, c, d = matrices.T[:4].astype(float)
    heights = abs(nominal * (a * d - b * c)) / np.fmax(np.hypot(a, b), 1e-9)
    turns = (np.arctan2(b * nominal, a * nominal) * 2 / math.pi - frame.turn).round(1) % 4
    size, glyphs["turn"] = heights[owners], turns[owners]
    glyphs["mirrored"] = ((turns == 2) & (a * d - b * c < 0))[owners]
    _, uses, fonts = np.unique(list(map(_FONT_OF, objects.tolist())), return_index=True, return_inverse=True)
    faces = np.array([_face(text_page, indices[use]) for use in uses])[fonts][owners]
    glyphs["bold"], glyphs["fixed"], glyphs["symbolic"] = faces.T
    size = np.fmax(size, 0.001)
    if (is_unscaled := size < _UNSCALED).any():
        size[is_unscaled] *= _missing_scale(size[is_unscaled], (glyphs["right"] - glyphs["left"])[is_unscaled])
    glyphs["size"] = np.fmax(size.round(1), 0.1)


def _missing_scale(sizes: np.ndarray, widths: np.ndarray) -> float:
    """By how much some glyphs are larger than their font says, given that a letter is about half an em wide."""
    guess, claimed = 2 * float(np.median(widths)), float(np.median(sizes))
    if guess < 3 * claimed:
        return 1
    # Guesses vary from page to page, so those near the usual size of a text all become that size.
    return (_USUAL_SIZE if abs(guess - _USUAL_SIZE) < _USUAL_SIZE / 4 else guess) / claimed


def _face(text_page: Any, index: int) -> list[bool]:
    """Whether a character's font is bold, of fixed width, and TeX's font of symbols, to judge by its name."""
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(text_page, index, name, len(name), None)
    return [bool(kind.search(name.value.lower())) for kind in (_BOLD, _FIXED, _SYMBOLIC)]


def _mark_unmapped(glyphs: Glyphs, address: int) -> None:
    """Where a font names only some of its glyphs, PDFium's code for another is just its number.

    Some fonts number their glyphs by Unicode, so a number is doubted only if it would be a rare letter.
    """

    def are_unmapped(places: np.ndarray) -> np.ndarray:
        indices = glyphs["index"][places].tolist()
        return np.fromiter(map(_fast("HasUnicodeMapError", 0), repeat(address), indices), np.uint32) == 1

    rare = np.flatnonzero((glyphs["code"] >= _RARE.start) & (glyphs["code"] < _RARE.stop))
    if not len(unmapped := rare[are_unmapped(rare)]):
        return
    objects, owners = np.unique(glyphs["object"], return_inverse=True)
    fonts = np.array(list(map(_FONT_OF, objects.tolist())))[owners]
    named = fonts[~are_unmapped(np.arange(len(glyphs)))]
    glyphs["code"][unmapped[np.isin(fonts[unmapped], named)]] = _UNKNOWN


def _spell(glyphs: Glyphs, text_page: Any) -> None:
    """PDFium gives a glyph that has no Unicode by its code in the font. It may be a sign, so it is never dropped."""
    codes = glyphs["code"]
    is_lower = (codes >= ord("a")) & (codes <= ord("z"))
    for at in np.flatnonzero((codes < ord(" ")) | (codes > 0x10FFFF)).tolist():
        code, index = int(codes[at]), int(glyphs["index"][at])
        is_in_word = is_lower[max(0, at - 1) : at + 2].any()
        if code == _BREAKING_HYPHEN and raw.FPDFText_IsHyphen(text_page, index):
            codes[at] = ord("-")
        elif is_in_word and raw.FPDFText_GetFontInfo(text_page, index, None, 0, None) <= 1:  # the font has no name
            codes[at] = _TEX_LIGATURES.get(code, _UNKNOWN)
        else:
            codes[at] = _UNKNOWN
    for at in np.flatnonzero(glyphs["symbolic"]).tolist():
        codes[at] = _TEX_SYMBOLS.get(int(codes[at]), codes[at])
    codes[(codes == _SOFT_HYPHEN) & (glyphs["right"] > glyphs["left"])] = ord("-")  # it is drawn, so it is seen


def _raise_superiors(glyphs: Glyphs, address: int, frame: Frame) -> None:
    """A font may have raised digits of its own, for the marks of notes, and name them as plain ones."""
    digits = np.flatnonzero((glyphs["code"] >= ord("0")) & (glyphs["code"] <= ord("9")) & (glyphs["turn"] == 0))
    if not len(digits):
        return
    left, right, bottom, top = sides = np.zeros((4, len(digits)))
    list(map(_fast("GetCharBox", 4), repeat(address), glyphs["index"][digits].tolist(), *map(_rows, sides)))
    foot = np.maximum(frame.point(left, bottom)[1], frame.point(right, top)[1])
    rise = (glyphs["baseline"][digits] - foot) / glyphs["size"][digits]
    raised = digits[(rise > _SUPERIOR[0]) & (rise < _SUPERIOR[1])]
    glyphs["code"][raised] = _RAISED_DIGITS[glyphs["code"][raised] - ord("0")]


def _with_mirrored(glyphs: Glyphs, text_page: Any, frame: Frame) -> Glyphs:
    """A single mirrored letter, as in a logo, stands upright in its word. PDFium places it by its right side."""
    is_mirrored, left, baseline = glyphs["mirrored"], glyphs["left"], glyphs["baseline"]
    if not is_mirrored.any():
        return glyphs
    order = np.arange(len(glyphs), dtype=float)
    for at in np.flatnonzero(is_mirrored & ~np.roll(is_mirrored, 1) & ~np.roll(is_mirrored, -1)).tolist():
        x0, x1, y0, y1 = (ctypes.c_double() for _ in range(4))
        raw.FPDFText_GetCharBox(text_page, int(glyphs["index"][at]), x0, x1, y0, y1)
        start, size = frame.box(x0.value, y0.value, x1.value, y1.value).left, glyphs["size"][at]
        is_before = (abs(baseline - baseline[at]) < size / 2) & (start - size < left) & (left < start)
        for before in np.flatnonzero(is_before)[-1:].tolist():
            left[at], glyphs["turn"][at], order[at] = start, 0, before + 0.5
            glyphs["spaced"][[at, min(before + 1, len(glyphs) - 1)]] = False  # The gaps will decide.
            if before + 1 == at:
                glyphs["spaced"][at + 1 : at + 2] = False
    return glyphs[np.argsort(order, kind="stable")]


def _with_accents(glyphs: Glyphs) -> Glyphs:
    """An accent that is drawn over a letter follows it, as the mark that combines with it."""
    codes, left, right, baseline = (glyphs[name] for name in ("code", "left", "right", "baseline"))
    is_accent = np.isin(codes, list(map(ord, _ACCENTS))) & (glyphs["turn"] == 0)
    if not is_accent.any():
        return glyphs
    order = np.arange(len(glyphs), dtype=float)
    for at in np.flatnonzero(is_accent).tolist():
        middle, size = (left[at] + right[at]) / 2, glyphs["size"][at]
        is_under = (left < middle - 0.05 * size) & (middle < right) & (abs(baseline - baseline[at]) < 0.5 * size)
        for letter in np.flatnonzero(is_under & ~is_accent)[-1:].tolist():
            if not chr(codes[letter]).isalpha():
                continue
            if codes[letter] == ord("ı"):
                codes[letter] = ord("i")
            glyphs["spaced"][at + 1 : at + 2] = False  # The gaps will say whether there is a space.
            mark, order[at] = ord(_ACCENTS[chr(codes[at])]), letter + 0.5
            glyphs[at] = glyphs[letter]
            codes[at], glyphs["spaced"][at] = mark, False
    return glyphs[np.argsort(order, kind="stable")]
