"""Leaves out the words that lie under an opaque shape, as where a black box is drawn over a name.

The places of words are only estimated. So the paragraphs are set several times, with fonts a little narrower and wider.
A shape is taken for a cover if most of the settings put a word under it. Then every word goes that any of them puts
there, which may be a few words more than the page hides.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from typing import Generic, NamedTuple, TypeVar

from reader.documents.office.positions import Area
from reader.documents.office.typesetting import PICTURE, TypesetLine, TypesetParagraph, Word

K = TypeVar("K")

FILLER = "\xad"  # An optional hyphen takes no room, and is dropped from the text that is read.

_SCALES = 0.94, 0.97, 1, 1.03, 1.06
_HIDES, _MAY_HIDE = 0.6, 0.2  # These are shares of a word's width, or of the shape's if that is less.
_THINNEST = 5  # A shape of fewer points than this, either way, is a rule.
_LARGEST_CHECK_BOX = 24  # People draw small white squares between words, to be ticked.
_NEAR = 8  # A floating picture is taken to push aside the text of so many paragraphs on each side of its anchor.
_FARTHEST = 80  # So many paragraphs from its anchor, a shape is on another page.


class Cover(NamedTuple):
    """An opaque shape in front of the text. Its area is in points, down from the top of its paragraph."""

    area: Area
    is_white: bool


class Covered(Generic[K]):
    """Collects the covered words of a document, whose format names each paragraph by a key.

    `typeset` gives a key's paragraph. `neighbour` gives the key of the paragraph after (1) or before (-1) one, or None
    where a table or the end of the story comes between. `with_floats` has the paragraphs that anchor something which
    text flows around.
    """

    def __init__(
        self,
        typeset: Callable[[K], TypesetParagraph],
        neighbour: Callable[[K, int], K | None],
        with_floats: Container[K | None],
    ) -> None:
        self._typeset, self._neighbour, self._with_floats = typeset, neighbour, with_floats
        self._paragraphs: dict[K, TypesetParagraph] = {}
        self._words: dict[K, set[tuple[int, int]]] = defaultdict(set)

    def add(self, cover: Cover, anchor: K, margin: float) -> None:
        """Find the words under a shape that is anchored in a paragraph, whose column starts at `margin`."""
        area = cover.area._replace(left=cover.area.left - margin, right=cover.area.right - margin)
        sides = area.right - area.left, area.bottom - area.top
        if min(sides) < _THINNEST or (cover.is_white and max(sides) <= _LARGEST_CHECK_BOX):
            return
        if any(key in self._with_floats for key in self._near(anchor)):
            return  # The shape is likely to be a label on a picture, which has pushed the text aside.
        settings = [list(self._under(area, anchor, scale)) for scale in _SCALES]
        votes = sum(any(_share(word, area) >= _HIDES for _, word in words) for words in settings)
        if 2 * votes > len(_SCALES):
            for key, word in (found for words in settings for found in words):
                self._words[key].add((word.start, word.end))

    def masked(self) -> Iterator[tuple[K, str]]:
        """Give the text of each paragraph that has covered words. It keeps its length, with "…" where they were."""
        for key, words in self._words.items():
            text, last_end = list(self._paragraphs[key].text), None
            for start, end in sorted(words):
                if last_end is not None and not "".join(text[last_end:start]).strip(f" {FILLER}"):
                    text[last_end:end] = FILLER * (end - last_end)
                else:
                    text[start:end] = "…".ljust(end - start, FILLER)
                last_end = end
            yield key, "".join(text)

    def _paragraph(self, key: K) -> TypesetParagraph:
        if key not in self._paragraphs:
            self._paragraphs[key] = self._typeset(key)
        return self._paragraphs[key]

    def _near(self, anchor: K) -> Iterator[K]:
        yield anchor
        for step in (1, -1):
            key = anchor
            for _ in range(_NEAR):
                if (other := self._neighbour(key, step)) is None:
                    break
                key = other
                yield key

    def _under(self, area: Area, anchor: K, scale: float) -> Iterator[tuple[K, Word]]:
        """Give the words that a shape may hide, in one setting of the paragraphs."""
        for key, top in self._tops(area, anchor, scale):
            paragraph = self._paragraph(key)
            text = paragraph.text
            for line in paragraph.lines(scale):
                if area.top <= top + line.middle <= area.bottom:
                    yield from ((key, word) for word in _touched(line, area) if text[word.start] != PICTURE)

    def _tops(self, area: Area, anchor: K, scale: float) -> Iterator[tuple[K, float]]:
        """Give each paragraph that a shape reaches, with the top of its first line."""
        before = self._neighbour(anchor, -1)
        space_above = 0 if before is None else self._paragraph(before).setting.after
        anchor_top = max(0, self._paragraph(anchor).setting.before - space_above)
        yield anchor, anchor_top
        for step in (1, -1):
            key, top = anchor, anchor_top
            for _ in range(_FARTHEST):
                is_in_reach = top < area.bottom if step > 0 else top > area.top
                if not is_in_reach or (other := self._neighbour(key, step)) is None:
                    break
                upper, lower = map(self._paragraph, (key, other)[::step])
                if lower.starts_page or "\f" in upper.text:
                    break
                distance = upper.lines(scale)[-1].bottom + max(upper.setting.after, lower.setting.before)
                key, top = other, top + step * distance
                yield key, top


def _touched(line: TypesetLine, area: Area) -> list[Word]:
    return [word for word in line.words if _share(word, area) >= _MAY_HIDE]


def _share(word: Word, area: Area) -> float:
    overlap = min(word.right, area.right) - max(word.left, area.left)
    return overlap / max(1, min(word.right - word.left, area.right - area.left))
