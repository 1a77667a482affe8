"""Which of a page's glyphs a person sees.

The page is drawn once, and a word that leaves ink and lies under nothing is seen. For the other words the page is drawn
again without them: a glyph is seen if that changes its pixels. So clipping, transparency and layers need no rules here.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pypdfium2 import raw

from reader.documents.pdf.drawing import Box, Drawing, Frame, colour
from reader.documents.pdf.glyphs import Glyphs
from reader.documents.pdf.strikes import struck

_MOST_PIXELS = 2000  # along a side of the page, as it is first drawn
_EM_PIXELS = 10  # to the smallest type, which is enough
_CONTRAST = 8  # of 255: a smaller difference is not seen
_LIKE_SHADE = 40  # of 255: text this close to the shade behind it needs a closer look
_PALE = 255 - _LIKE_SHADE
_CHANGED, _CHANGED_ASLANT = 0.12, 0.03  # the share of its box that a glyph must change
_SPARE = 4  # pixels around the words in a close-up
_SMALLEST = 1  # points
_JOINED = 0.15  # ems: the widest gap within a word
_BACKDROP, _SCAN = 0.1, 0.8  # shares of the page that a picture takes
_NEARLY_ALL = 0.9
_MANY = 10  # words in doubt, from which a quick look saves time
_MOST_LAYERS = 3  # of covers over a word that are told apart
_LAST_LATIN = 0xFF  # PDFium has fonts of its own up to this code
_LETTERS = [(0x30, 0x39), (0x41, 0x5A), (0x61, 0x7A), (0xC0, 0x1FFF), (0x3040, 0xDBFF), (0xF900, 0xFFDC)]  # by code
_HEIGHTS, _WIDTHS = np.array([0.12, 0.3, 0.45]), np.array([0.25, 0.5, 0.75])  # where a glyph's ink is looked for
_LEADING = np.array([-0.5, -0.35, -0.2, 0.8, 0.95])  # heights in ems, of which one is between the lines of a scan
_LINED = 2  # times as many edges in a scan's lines as between them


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

    def under(self, boxes: Sequence[Box], reach: float) -> np.ndarray:
        """(words, boxes): whether a box comes within `reach` ems of the line through a word's middle."""
        left, top, right, bottom = np.array(boxes).reshape(-1, len(Box._fields)).T[:4]
        middle, margin = self.middle[:, None], reach * self.size[:, None]
        is_level = (top < middle + margin) & (middle - margin < bottom)
        return is_level & (left < self.right[:, None] - 1) & (self.left[:, None] + 1 < right)

    def before(self, boxes: Sequence[Box]) -> np.ndarray:
        """(words, boxes): whether the word is drawn first."""
        return self.order[:, None] < np.array([box.order for box in boxes])


def seen_glyphs(glyphs: Glyphs, page: Any, text_page: Any, frame: Frame, drawing: Drawing) -> Glyphs:
    """The glyphs that are on the page, not hidden and not struck out. An ellipsis stands for a word's hidden part."""
    glyphs = _on_page(glyphs, frame)
    if not len(glyphs):
        return glyphs
    words = _words(glyphs, drawing)
    is_struck = struck(glyphs, drawing)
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


def _on_page(glyphs: Glyphs, frame: Frame) -> Glyphs:
    """The glyphs that are at least partly on the page, and an ellipsis where its side cuts a word."""
    y = glyphs["baseline"] - 0.3 * glyphs["size"]
    is_level = (y >= 0) & (y <= frame.height) & (glyphs["size"] >= _SMALLEST)
    is_on_page = is_level & (glyphs["right"] >= 0) & (glyphs["left"] <= frame.width)
    if is_on_page.all():
        return glyphs
    a, b = glyphs[:-1], glyphs[1:]
    is_joined = ~b["spaced"] & (a["baseline"] == b["baseline"]) & (abs(b["left"] - a["right"]) < _JOINED * b["size"])
    is_next = np.append(False, is_joined & is_on_page[:-1]) | np.append(is_joined & is_on_page[1:], False)
    is_ellipsis = is_next & is_level & ~is_on_page
    glyphs["code"][is_ellipsis] = ord("…")
    return glyphs[is_on_page | is_ellipsis]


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


class _Inspection:
    """One look at a page's glyphs. It switches some of the page's objects off, and leaves them so."""

    def __init__(
        self, glyphs: Glyphs, words: _Words, page: Any, text_page: Any, frame: Frame, drawing: Drawing
    ) -> None:
        self._glyphs, self._words, self._page, self._text_page = glyphs, words, page, text_page
        self._frame, self._drawing = frame, drawing
        self._finest = 2 * min(1, _MOST_PIXELS / max(frame.width, frame.height))
        self._scale = min(self._finest / 2, _EM_PIXELS / words.size.min())

    def seen(self) -> np.ndarray:
        """Whether each glyph is seen."""
        words, covers = self._words, self._drawing.covers
        pictures = [box for box, _ in self._drawing.pictures]
        shares = np.array([box.area for box in pictures]) / (self._frame.width * self._frame.height)
        on_picture, on_cover = words.under(pictures, 0.2), words.under(covers, 0.1)
        behind_picture = on_picture & words.before(pictures)
        layers = (on_cover & words.before(covers)).sum(1) + behind_picture.sum(1)
        is_unpainted, is_turned = self._unpainted(), self._glyphs["turn"][words.first] != 0
        is_ocr = is_unpainted & (on_picture.any(1) | on_cover.any(1))

        # Pictures are slow to draw, so those that cannot hide a word are left out, at least at first.
        is_needed = behind_picture.any(0) | on_picture[is_ocr].any(0) | (on_picture.any(0) & (shares < _BACKDROP))
        self._switch_pictures(~is_needed, False)
        picture = self._render()
        samples = self._sampled(picture)
        is_blank = self._blank(samples)
        # Some OCR puts its words behind the scan. Then nearly all of a page's words lie behind a picture of lines.
        is_behind = (behind_picture & (shares > _SCAN)).any(1)
        if is_behind.mean() > _NEARLY_ALL and self._shows_lines(picture):
            is_ocr |= is_behind

        is_seen = np.ones(len(self._glyphs), bool)
        for word in np.flatnonzero(is_ocr & is_blank & ~is_turned).tolist():
            is_seen[self._span(word)] = self._has_ink(picture, word)
        is_doubtful = (is_blank | (layers > 0) | is_unpainted | is_turned | self._camouflaged(on_cover)) & ~is_ocr
        if (is_tried := is_doubtful & ~is_turned).sum() > _MANY:
            is_doubtful &= ~self._plainly_seen(is_tried & (layers == layers[is_tried].min()), samples)
        if is_doubtful.any():
            self._switch_pictures(on_picture[is_doubtful].any(0), True)
            self._look_closely(is_doubtful, layers, is_seen)
        return self._with_punctuation(is_seen)

    def _span(self, word: int) -> slice:
        return slice(self._words.first[word], self._words.first[word] + self._words.length[word])

    def _render(self) -> np.ndarray:
        """The whole page in gray, as (height, width)."""
        return self._page.render(self._scale, grayscale=True, may_draw_forms=False).to_numpy()

    def _close_up(self, area: Box) -> "_CloseUp":
        """A part of the page in colour, and finer."""
        width, height, scale = self._frame.width, self._frame.height, self._finest
        left, top = min(area.left, width), min(area.top, height)
        margins = left, height - max(area.bottom, top, 0), width - max(area.right, left, 0), top
        crop = [max(0, margin - _SPARE / scale) for margin in margins]
        pixels = self._page.render(scale, crop=crop, may_draw_forms=False).to_numpy()
        return _CloseUp(pixels, scale, math.ceil(crop[0] * scale) / scale, math.ceil(crop[3] * scale) / scale)

    def _switch_pictures(self, chosen: np.ndarray, is_on: bool) -> None:
        for at in np.flatnonzero(chosen).tolist():
            raw.FPDFPageObj_SetIsActive(self._drawing.pictures[at][1], is_on)

    def _unpainted(self) -> np.ndarray:
        """The words that are not meant to be drawn, as OCR's are, which lie on a picture of themselves."""
        texts = self._drawing.texts.values()
        unpainted = [
            at for at, one in texts if raw.FPDFTextObj_GetTextRenderMode(one) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
        ]
        return np.isin(self._words.order, unpainted)

    def _switch_words(self, chosen: Iterable[int], is_on: bool) -> None:
        """Of text that is drawn twice, as for a shadow, PDFium gives only the first copy. The others switch too."""
        given = set(self._words.order.tolist())
        copies = [drawn for order, drawn in self._drawing.texts.values() if order not in given]
        for drawn in (*copies, *(self._words.objects[word] for word in chosen)):
            raw.FPDFPageObj_SetIsActive(drawn, is_on)

    def _letters(self) -> np.ndarray:
        """The glyphs that are sure to leave ink at half their height."""
        codes = self._glyphs["code"]
        return np.logical_or.reduce([(first <= codes) & (codes <= last) for first, last in _LETTERS])

    def _sampled(self, picture: np.ndarray, heights: np.ndarray = _HEIGHTS) -> np.ndarray:
        """(samples, glyphs): a few pixels of each glyph, at each of some heights in ems."""
        glyphs = self._glyphs
        x = glyphs["left"] + _WIDTHS[:, None] * (glyphs["right"] - glyphs["left"])
        y = glyphs["baseline"] - heights[:, None] * glyphs["size"]
        columns = (x * self._scale).astype(int).clip(0, picture.shape[1] - 1)
        rows = (y * self._scale).astype(int).clip(0, picture.shape[0] - 1)
        return picture[rows[:, None], columns[None]].reshape(-1, len(glyphs))

    def _shows_lines(self, picture: np.ndarray) -> bool:
        """Whether it has many more edges along the lines of text than between them, as a scan of that text has."""
        edges = abs(np.diff(picture.astype(np.int16), append=picture[:, -1:]))
        between = self._sampled(edges, _LEADING).reshape(len(_LEADING), -1).mean(1).min()
        return bool(self._sampled(edges).mean() > _LINED * between)

    def _blank(self, samples: np.ndarray) -> np.ndarray:
        """The words that have letters, and whose samples are all of one shade."""
        first = self._words.first
        spread = np.maximum.reduceat(samples.max(0), first) - np.minimum.reduceat(samples.min(0), first)
        return (spread <= _CONTRAST) & np.logical_or.reduceat(self._letters(), first)

    def _plainly_seen(self, is_tried: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Of the words that are tried, those in which every letter's samples change, as under a watermark."""
        tried = np.flatnonzero(is_tried).tolist()
        self._switch_words(tried, False)
        without = self._sampled(self._render())
        self._switch_words(tried, True)
        is_changed = _differs(samples, without).any(0) | ~self._letters()
        return is_tried & np.logical_and.reduceat(is_changed, self._words.first)

    def _has_ink(self, picture: np.ndarray, word: int) -> bool:
        words, reach = self._words, 0.3 * self._words.size[word]
        box = Box(words.left[word] + 1, words.middle[word] - reach, words.right[word] - 1, words.middle[word] + reach)
        pixels = _within(picture, box, self._scale)
        return pixels.size < 4 or np.ptp(pixels) > _CONTRAST

    def _camouflaged(self, on_cover: np.ndarray) -> np.ndarray:
        """The words that touch a dark shape of about their own shade. Pale words on a pale one are blank."""
        behind = np.array([cover.shade for cover in self._drawing.covers])
        on_dark = on_cover & (behind < _PALE)
        touching = np.flatnonzero(on_dark.any(1))
        _, firsts, owners = np.unique(self._words.order[touching], return_index=True, return_inverse=True)
        shades = np.array([colour(raw.FPDFPageObj_GetFillColor, self._words.objects[at])[0] for at in touching[firsts]])
        is_camouflaged = np.zeros(len(on_cover), bool)
        is_camouflaged[touching] = (on_dark[touching] & (abs(shades[owners, None] - behind) < _LIKE_SHADE)).any(1)
        return is_camouflaged

    def _look_closely(self, is_doubtful: np.ndarray, layers: np.ndarray, is_seen: np.ndarray) -> None:
        """Words go a layer at a time, the deepest first, or one that was typed over another would vouch for it."""
        doubtful, order = np.flatnonzero(is_doubtful).tolist(), self._words.order
        depths, groups = dict[float, int](), dict[int, list[int]]()
        for word in doubtful:
            depths[order[word]] = max(depths.get(order[word], 0), min(layers[word], _MOST_LAYERS))
        for word in doubtful:
            groups.setdefault(depths[order[word]], []).append(word)
        boxes = {word: self._boxes(word) for word in doubtful}
        lefts, tops, rights, bottoms, *_ = zip(*chain(*boxes.values()), strict=True)
        area = Box(min(lefts), min(tops), max(rights), max(bottoms))
        before = self._close_up(area)
        for _, group in sorted(groups.items(), reverse=True):
            self._switch_words(group, False)
            after = self._close_up(area)
            for word in group:
                span, is_aslant = self._span(word), self._glyphs["turn"][self._words.first[word]] % 1
                is_seen[span] = _changes(boxes[word], before, after, _CHANGED_ASLANT if is_aslant else _CHANGED)
                if not is_seen[span].any() and not layers[word] and self._may_lack_font(word):
                    is_seen[span] = True
            before = after

    def _boxes(self, word: int) -> list[Box]:
        """The bounds of each glyph's ink."""
        indices = self._glyphs["index"][self._span(word)].tolist()
        return [self._frame.box(*self._text_page.get_charbox(index)) for index in indices]

    def _may_lack_font(self, word: int) -> bool:
        """Whether a dark word may be blank only because this machine has no font with its letters."""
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


class _CloseUp(NamedTuple):
    pixels: np.ndarray  # (height, width, channels)
    scale: float
    left: float
    top: float

    def within(self, box: Box) -> np.ndarray:
        moved = Box(box.left - self.left, box.top - self.top, box.right - self.left, box.bottom - self.top)
        return _within(self.pixels, moved, self.scale)


def _changes(boxes: list[Box], before: _CloseUp, after: _CloseUp, least: float) -> list[bool]:
    """For each glyph of a word, whether two pictures differ in its box, or in those of both its neighbours."""
    changes = []
    for box in boxes:
        differs = _differs(before.within(box), after.within(box)).any(2)
        changes.append(bool(np.count_nonzero(differs) > least * differs.size))
    for at in range(1, len(changes) - 1):
        changes[at] = changes[at] or (changes[at - 1] and changes[at + 1])
    return changes


def _differs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum(a, b) - np.minimum(a, b) > _CONTRAST


def _within(picture: np.ndarray, box: Box, scale: float) -> np.ndarray:
    left, top = max(0, math.floor(box.left * scale)), max(0, math.floor(box.top * scale))
    return picture[top : max(0, math.ceil(box.bottom * scale)), left : max(0, math.ceil(box.right * scale))]
