"""The order in which a person reads the boxes of a slide, which is seldom the order in which they were drawn."""

from collections.abc import Callable
from typing import NamedTuple

from reader.documents.office.story import Paragraph, Piece
from reader.documents.tables import is_figure
from reader.formats.packages import Element

_OVERLAP = 180_000  # Boxes have margins, so two can overlap by this much, 5 mm, while their texts do not.
_NEARLY_AS_WIDE = 0.8  # A gap of this share of the widest is cut along with it.
_LONGEST_LABEL = 30


class Area(NamedTuple):
    """A rectangle. On a slide its lengths are in EMU, of which 360,000 make a centimetre."""

    left: float
    top: float
    right: float
    bottom: float

    def meets(self, other: "Area") -> bool:
        is_level = self.top <= other.bottom and other.top <= self.bottom
        return is_level and self.left <= other.right and other.left <= self.right

    def holds(self, other: "Area") -> bool:
        is_as_tall = self.top <= other.top and other.bottom <= self.bottom
        return is_as_tall and self.left <= other.left and other.right <= self.right


class Box(NamedTuple):
    """A shape of a slide that has text, or a table or a chart."""

    area: Area
    pieces: list[Piece]
    shape: Element

    @property
    def text(self) -> str:
        return " ".join(piece.text for piece in self.pieces if isinstance(piece, Paragraph))


def in_reading_order(boxes: list[Box]) -> list[Box]:
    """Cut the slide along its widest gaps, and then each part, so that boxes that are near each other stay together."""
    if len(boxes) < 2:
        return boxes
    row_gap, rows = _cut(boxes, lambda area: (area.top, area.bottom))
    column_gap, columns = _cut(boxes, lambda area: (area.left, area.right))
    if len(rows) == len(columns) == 1:
        return sorted(boxes, key=lambda box: (box.area.top, box.area.left))
    is_by_row = len(rows) > 1 and (row_gap >= column_gap or _are_labelled(columns))
    return [box for part in (rows if is_by_row else columns) for box in in_reading_order(part)]


def _cut(boxes: list[Box], extent: Callable[[Area], tuple[float, float]]) -> tuple[float, list[list[Box]]]:
    """Give the widest gap along one axis, and the parts between the gaps that are about as wide."""
    first, *others = sorted(boxes, key=lambda box: extent(box.area))
    gaps, reach = [], extent(first.area)[1]
    for box in others:
        start, end = extent(box.area)
        gaps.append(start - reach + min(_OVERLAP, (end - start) / 2))
        reach = max(reach, end)
    widest, parts = max(gaps), [[first]]
    for box, gap in zip(others, gaps, strict=True):
        if gap > 0 and gap >= _NEARLY_AS_WIDE * widest:
            parts.append([])
        parts[-1].append(box)
    return widest, parts


def _are_labelled(columns: list[list[Box]]) -> bool:
    """Whether the first column holds labels, each level with its value in the second."""
    if len(columns) < 2 or len(columns[0]) != len(columns[1]):
        return False
    labels, values = (sorted(column, key=lambda box: box.area.top) for column in columns[:2])
    for label, value in zip(labels, values, strict=True):
        is_level = label.area.top < value.area.bottom and value.area.top < label.area.bottom
        is_value = len(value.text) > _LONGEST_LABEL or is_figure(value.text) or label.text.endswith(":")
        if not (is_level and is_value and len(label.text) <= _LONGEST_LABEL):
            return False
    return True
