"""Which of a page's glyphs a person sees.

The page is drawn once, and a word that leaves ink and lies under nothing is seen. For the other words the page is drawn
again without them: a glyph is seen if that changes its pixels. So clipping, transparency and layers need no rules here.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import raw

from reader.documents.pdf.drawing import Box, Drawing, Frame, colour
from reader.documents.pdf.glyphs import Glyphs

_MOST_PIXELS = 2000  # along a side of the page, as it is first drawn
_CONTRAST = 8  # of 255: a smaller difference is not seen
_LIKE_SHADE = 40  # of 255: text this close to the shade behind it needs a closer look
_CHANGED = 0.12  # the share of its box that a glyph must change
_SMALLEST = 1  # points
_BACKDROP, _SCAN = 0.1, 0.5  # shares of the page that a picture takes
_MOST_LAYERS = 3
_LAST_LATIN = 0x24F  # PDFium has fonts of its own up to this code
_PALE = 230
_STRUCK = 0.6  # the share of a rule that must run through words, or it belongs to a chart or a table
_HEIGHTS, _WIDTHS = np.array([0.12, 0.3, 0.45]), np.array([0.25, 0.5, 0.75])  # where a glyph's ink is looked for


class _Words(NamedTuple):
    """Arrays with an entry for each word, or for each part of one that another object draws."""

    first: np.ndarray  # glyph
    length: np.ndarray  # in glyphs
    left: np.ndarray
    right: np.ndarray
    middle: np.ndarray  # of its small letters' height
    size: np.ndarray
    order: np.ndarray
    objects: list[Any]

    def under(self, boxes: Sequence[Box], reach: float = 0) -> np.ndarray:
        """(words, boxes): whether a box comes within `reach` ems of the line through a word's middle."""
        left, top, right, bottom = np.array(boxes).reshape(-1, len(Box._fields)).T[:4]
        middle, margin = self.middle[:, None], reach * self.size[:, None]
        is_level = (top < middle + margin) & (middle - margin < bottom)
        return is_level & (left < self.right[:, None] - 1) & (self.left[:, None] + 1 < right)

    def before(self, boxes: Sequence[Box]) -> np.ndarray:
        """(words, boxes): whether the word is drawn first."""
        return self.order[:, None] < np.array([box.order for box in boxes])


def seen_glyphs(glyphs: Glyphs, page: Any, text_page: Any, frame: Frame, drawing: Drawing) -> Glyphs:
    """Without those that are off the page, hidden or struck out. An ellipsis stands for the hidden part of a word."""
    x, y = (glyphs["left"] + glyphs["right"]) / 2, glyphs["baseline"] - 0.3 * glyphs["size"]
    is_on_page = (x >= 0) & (x <= frame.width) & (y >= 0) & (y <= frame.height) & (glyphs["size"] >= _SMALLEST)
    if not is_on_page.all():
        glyphs = glyphs[is_on_page]
    if not len(glyphs):
        return glyphs
    words = _words(glyphs, drawing)
    is_struck = _struck(glyphs, words, drawing)
    is_seen = _Inspection(glyphs, words, page, text_page, frame, drawing).seen()
    if is_seen.all() and not is_struck.any():
        return glyphs
    is_partly_seen = np.repeat(np.logical_or.reduceat(is_seen, words.first), words.length)
    precedes_seen = np.roll(is_seen, -1)
    precedes_seen[words.first - 1] = True
    is_ellipsis = ~is_seen & is_partly_seen & precedes_seen
    for at in np.flatnonzero(~is_seen & is_partly_seen & ~precedes_seen).tolist():
        glyphs["left"][at + 1], glyphs["spaced"][at + 1] = glyphs["left"][at], glyphs["spaced"][at]
    glyphs["code"][is_ellipsis] = ord("…")
    return glyphs[(is_seen | is_ellipsis) & ~is_struck]


def _words(glyphs: Glyphs, drawing: Drawing) -> _Words:
    objects, baseline = glyphs["object"], glyphs["baseline"]
    starts = glyphs["spaced"].copy()
    starts[0] = True
    starts[1:] |= objects[1:] != objects[:-1]
    first = np.flatnonzero(starts)
    left, right = np.minimum.reduceat(glyphs["left"], first), np.maximum.reduceat(glyphs["right"], first)
    drawn = [drawing.texts.get(address, (math.inf, None)) for address in objects[first].tolist()]
    order, size = np.array([order for order, _ in drawn]), glyphs["size"][first]
    count = np.diff(first, append=len(glyphs))
    return _Words(first, count, left, right, baseline[first] - 0.3 * size, size, order, [one for _, one in drawn])


def _struck(glyphs: Glyphs, words: _Words, drawing: Drawing) -> np.ndarray:
    is_struck = np.zeros(len(glyphs), bool)
    rules = [rule for rule in drawing.ruling.across if not rule.shade > _PALE]
    centres = [rule._replace(top=(y := (rule.top + rule.bottom) / 2), bottom=y) for rule in rules]
    boxes = [*centres, *drawing.strikes]
    if not boxes:
        return is_struck
    crossed = np.hstack([words.under(centres, 0.14), words.under(drawing.strikes)])
    middle, widths = (glyphs["left"] + glyphs["right"]) / 2, glyphs["right"] - glyphs["left"]
    for at in np.flatnonzero(crossed.any(0)).tolist():
        box = boxes[at]
        through = np.repeat(crossed[:, at], words.length) & (box.left < middle) & (middle < box.right)
        through &= glyphs["turn"] == 0
        is_own = widths[through].sum() >= _STRUCK * (box.right - box.left) and not _is_joined(box, drawing.ruling.down)
        if is_own or at >= len(rules):
            is_struck |= through
    return is_struck


def _is_joined(rule: Box, down: list[Box]) -> bool:
    """Whether a rule ends at another, as a diagram's does."""
    met = (other for other in down if other.top - 1 < rule.top < other.bottom + 1)
    return any(min(abs(other.left - rule.left), abs(other.left - rule.right)) < 1.5 for other in met)


class _Inspection:
    """It switches some of the page's objects off, and leaves them so."""

    def __init__(
        self, glyphs: Glyphs, words: _Words, page: Any, text_page: Any, frame: Frame, drawing: Drawing
    ) -> None:
        self._glyphs, self._words, self._page, self._text_page = glyphs, words, page, text_page
        self._frame, self._drawing = frame, drawing
        self._scale = min(1, _MOST_PIXELS / max(frame.width, frame.height))

    def seen(self) -> np.ndarray:
        """For each glyph."""
        words, page_area = self._words, self._frame.width * self._frame.height
        pictures = [box for box, _ in self._drawing.pictures]
        is_over = words.under(pictures, 0.2)
        is_below = is_over & words.before(pictures)
        is_large = np.array([box.area > _SCAN * page_area for box in pictures], bool)
        is_ocr = self._unpainted() | (is_below & is_large).any(1) & self._is_scan(is_below & is_large)

        # Pictures are slow to draw, so those that cannot hide a word are left out, at least at first.
        is_small = np.array([box.area < _BACKDROP * page_area for box in pictures], bool)
        is_needed = is_below.any(0) | is_over[is_ocr].any(0) | (is_over.any(0) & is_small)
        self._switch_pictures(~is_needed, False)
        picture = self._render(self._scale, grayscale=True)[..., 0]

        covers = self._drawing.covers
        is_on = words.under(covers, 0.1)
        layers = (is_on & words.before(covers)).sum(1) + is_below.sum(1)
        is_blank = self._blank(picture)
        is_doubtful = (is_blank | (layers > 0) | self._camouflaged(is_on)) & ~is_ocr
        is_doubtful &= self._glyphs["turn"][words.first] == 0

        is_seen = np.ones(len(self._glyphs), bool)
        for word in np.flatnonzero(is_ocr & is_blank).tolist():
            is_seen[self._span(word)] = self._has_ink(picture, word)
        if is_doubtful.any():
            self._switch_pictures(is_over[is_doubtful].any(0), True)
            self._look_closely(is_doubtful, layers, is_seen)
        return self._with_punctuation(is_seen)

    def _span(self, word: int) -> slice:
        return slice(self._words.first[word], self._words.first[word] + self._words.length[word])

    def _render(self, scale: float, grayscale: bool = False) -> np.ndarray:
        """(height, width, channels)"""
        bitmap = self._page.render(scale, grayscale=grayscale, may_draw_forms=False)
        return np.atleast_3d(bitmap.to_numpy())

    def _switch_pictures(self, chosen: np.ndarray, is_on: bool) -> None:
        for at in np.flatnonzero(chosen).tolist():
            raw.FPDFPageObj_SetIsActive(self._drawing.pictures[at][1], is_on)

    def _unpainted(self) -> np.ndarray:
        """The words that are not meant to be drawn, as OCR's are, which lie on a picture of themselves."""
        if not self._drawing.pictures and not self._drawing.covers:
            return np.zeros(len(self._words.first), bool)
        texts = self._drawing.texts.values()
        unpainted = [
            at for at, one in texts if raw.FPDFTextObj_GetTextRenderMode(one) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        ]
        return np.isin(self._words.order, unpainted)

    def _is_scan(self, is_behind: np.ndarray) -> bool:
        """Some OCR puts its words behind the scan. Then most of the page's words lie behind one large picture."""
        return bool(is_behind.any(1).mean() > 0.9)

    def _letters(self) -> np.ndarray:
        """The glyphs that are sure to leave ink at half their height."""
        codes = self._glyphs["code"]
        is_ascii = ((codes | 32) - ord("a") < 26) | (codes - ord("0") < 10)
        return is_ascii | ((codes >= 0xC0) & (codes < 0x2000)) | ((codes >= 0x3040) & (codes < 0xD800))

    def _blank(self, picture: np.ndarray) -> np.ndarray:
        """The words with letters among which a few pixels are all of one shade."""
        glyphs, first = self._glyphs, self._words.first
        x = glyphs["left"] + _WIDTHS[:, None] * (glyphs["right"] - glyphs["left"])
        y = glyphs["baseline"] - _HEIGHTS[:, None] * glyphs["size"]
        columns = (x * self._scale).astype(int).clip(0, picture.shape[1] - 1)
        rows = (y * self._scale).astype(int).clip(0, picture.shape[0] - 1)
        samples = picture[rows[:, None], columns[None]].reshape(-1, len(glyphs))
        spread = np.maximum.reduceat(samples.max(0), first) - np.minimum.reduceat(samples.min(0), first)
        return (spread <= _CONTRAST) & np.logical_or.reduceat(self._letters(), first)

    def _has_ink(self, picture: np.ndarray, word: int) -> bool:
        words, reach = self._words, 0.3 * self._words.size[word]
        box = Box(words.left[word] + 1, words.middle[word] - reach, words.right[word] - 1, words.middle[word] + reach)
        pixels = _within(picture, box, self._scale)
        return pixels.size < 4 or np.ptp(pixels) > _CONTRAST

    def _camouflaged(self, is_on: np.ndarray) -> np.ndarray:
        """The words that touch a shape of about their own shade, and no later one that holds them whole."""
        words, covers = self._words, self._drawing.covers
        is_camouflaged, shades = np.zeros(len(is_on), bool), dict[float, float]()
        for word in np.flatnonzero(is_on.any(1)).tolist():
            if (order := words.order[word]) not in shades:
                shades[order] = colour(raw.FPDFPageObj_GetFillColor, words.objects[word])[0]
            for at in reversed(np.flatnonzero(is_on[word]).tolist()):
                is_camouflaged[word] |= abs(covers[at].shade - shades[order]) < _LIKE_SHADE
                if covers[at].left <= words.left[word] and words.right[word] <= covers[at].right:
                    break
        return is_camouflaged

    def _look_closely(self, is_doubtful: np.ndarray, layers: np.ndarray, is_seen: np.ndarray) -> None:
        """Words go a layer at a time, the deepest first, or one that was typed over another would vouch for it."""
        scale, depths, groups = 2 * self._scale, dict[float, int](), dict[int, list[int]]()
        doubtful, order = np.flatnonzero(is_doubtful).tolist(), self._words.order
        for word in doubtful:
            depths[order[word]] = max(depths.get(order[word], 0), min(layers[word], _MOST_LAYERS))
        for word in doubtful:
            groups.setdefault(depths[order[word]], []).append(word)
        before = self._render(scale)
        for _, group in sorted(groups.items(), reverse=True):
            for word in group:
                raw.FPDFPageObj_SetIsActive(self._words.objects[word], False)
            after = self._render(scale)
            for word in group:
                span = self._span(word)
                is_seen[span] = self._changes(self._glyphs["index"][span].tolist(), before, after, scale)
                if not is_seen[span].any() and not layers[word] and self._may_lack_font(word):
                    is_seen[span] = True
            before = after

    def _changes(self, indices: Iterable[int], before: np.ndarray, after: np.ndarray, scale: float) -> list[bool]:
        """For each glyph of a word, whether the two pictures differ in its box, or in those of both its neighbours."""
        changes = []
        for index in indices:
            box = self._frame.box(*self._text_page.get_charbox(index))
            a, b = _within(before, box, scale), _within(after, box, scale)
            differs = (np.maximum(a, b) - np.minimum(a, b)).max(2) > _CONTRAST
            changes.append(np.count_nonzero(differs) > _CHANGED * differs.size)
        return [
            own or (0 < at < len(changes) - 1 and changes[at - 1] and changes[at + 1]) for at, own in enumerate(changes)
        ]

    def _may_lack_font(self, word: int) -> bool:
        """Whether a dark word may be blank only because this machine has no font for its script."""
        drawn = self._words.objects[word]
        is_latin = (self._glyphs["code"][self._span(word)] <= _LAST_LATIN).any()
        if is_latin or raw.FPDFFont_GetIsEmbedded(raw.FPDFTextObj_GetFont(drawn)) == 1:
            return False
        behind = self._drawing.ruling.shade_at(self._words.left[word] + 1, self._words.middle[word])
        return not abs(colour(raw.FPDFPageObj_GetFillColor, drawn)[0] - behind) < _LIKE_SHADE

    def _with_punctuation(self, is_seen: np.ndarray) -> np.ndarray:
        """A word with no letters has too little ink to be judged, so it is hidden if those on both sides are."""
        if is_seen.all():
            return is_seen
        first = self._words.first
        lettered = np.flatnonzero(np.logical_or.reduceat(self._letters(), first))
        if not len(lettered):
            return is_seen
        shows = np.logical_or.reduceat(is_seen, first)[lettered]
        following = np.searchsorted(lettered, np.arange(len(first)))
        is_beside_seen = shows[following.clip(max=len(shows) - 1)] | shows[(following - 1).clip(0)]
        return is_seen & np.repeat(is_beside_seen, self._words.length)


def _within(picture: np.ndarray, box: Box, scale: float) -> np.ndarray:
    left, top = max(0, math.floor(box.left * scale)), max(0, math.floor(box.top * scale))
    return picture[top : max(0, math.ceil(box.bottom * scale)), left : max(0, math.ceil(box.right * scale))]
