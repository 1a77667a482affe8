"""What each training step sees: crops around the values, and around the wrong spans that the model likes best.

A *crop* is a short stretch of a document. Nearly all of a long document is plainly no answer, and teaches nothing. So
the model reads whole documents only now and then, without gradients, in a *review*, which finds what fools it.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reader.data.crops import Rows, cropped
from reader.extraction.cells import Cell, Cells, Label
from reader.model.spans import Layout, Logits

_VALUES, _DECOYS, _RANDOM = 10, 10, 2  # crops in a step
_CROP, _LONG_CROP, _LONG_EVERY = 32, 112, 2  # with short crops alone, logits fall in a whole window
_MARGIN = 6  # a crop has at least a sixth of its size on each side of its span, unless the document ends
_SPANS = 80  # that a review looks at in each cell
_DECOY_GAP = 8  # tokens between the starts of two decoys
_DECOY_MEMORY = 0.3  # the share of its weight that a decoy keeps at the next review


class Lesson(NamedTuple):
    """B crops of at most M tokens. Column 0 of a mask is "no answer", and the rest are the spans, as [M, width]."""

    rows: Rows
    width: int
    right: NDArray[np.bool_]  # [B, 1 + M * width]
    competing: NDArray[np.bool_]  # the right ones, and those known to be wrong


class _Focus(NamedTuple):
    """The span around which a crop is cut."""

    cell: Cell
    first: int
    last: int
    label: Label | None = None


class Lessons:
    """Draws lessons from what the reviews found. Values of up to `width` tokens can be taught."""

    def __init__(self, cells: Cells, layout: Layout, width: int, longest_crop: int) -> None:
        self._layout, self._width, self._longest_crop = layout, width, longest_crop
        rows = cells.chunk.corpus.rows
        self._rows = rows[np.unique(rows["example"], return_index=True)[1]]  # each cell's first window
        self._occurrences: dict[Label, NDArray[np.float64]] = {}
        self._decoys: dict[Cell, dict[tuple[int, int], float]] = defaultdict(dict)
        self._random = np.random.default_rng(0)
        self.choose([])

    def review(self, cell: Cell, logits: Logits) -> None:
        """Note which occurrences of the cell's values the model believes, and which wrong spans.

        Drawing an occurrence by its share of the odds follows the gradient of their summed likelihood. So of the many
        places where a name stands, the model comes to rely on those that say what the question asks.
        """
        spans_from, _ = self._layout.scores(logits, self._width)
        is_value = np.zeros(cell.tokens, bool)
        for label in cell.labels:
            own = np.array([spans_from(slice(first, first + 1))[0, last - first] for first, last in label.spans], float)
            odds = np.exp(own - own.max())
            self._occurrences[label] = odds / odds.sum()
            for first, last in label.spans:
                is_value[first : last + 1] = True
        if cell.unfound:
            return
        decoys, firsts = {span: _DECOY_MEMORY * weight for span, weight in self._decoys[cell].items()}, list[int]()
        for logit, first, last in self._layout.likely(logits, _SPANS, self._width):
            if all(abs(first - other) > _DECOY_GAP for other in firsts) and not is_value[first : last + 1].any():
                firsts.append(first)
                decoys[first, last] = decoys.get((first, last), 0.0) + _weight(logit)
        self._decoys[cell] = decoys

    def choose(self, cells: Sequence[Cell]) -> None:
        """Draw from these cells from now on. Each must have been reviewed."""
        self._labels = [(cell, label) for cell in cells for label in cell.labels]
        self._whole = [cell for cell in cells if not cell.unfound]
        self._wrong = [_Focus(cell, *span) for cell in cells for span in self._decoys[cell]]
        self._cumulative = np.cumsum([weight for cell in cells for weight in self._decoys[cell].values()])

    def draw(self, step: int) -> Lesson:
        foci = [*self._draw_values(), *self._draw_decoys(), *self._draw_at_random()]
        size = min(_CROP if step % _LONG_EVERY else _LONG_CROP, self._longest_crop)
        whole = self._rows[[focus.cell.number for focus in foci]]
        whole["context_length"] = [focus.cell.tokens for focus in foci]
        whole["first"] = [max(focus.first - size // _MARGIN, 0) for focus in foci]
        whole["last"] = [min(focus.last + size // _MARGIN, focus.cell.tokens - 1) for focus in foci]
        rows = cropped(whole, size, self._random)

        shape = len(rows), int(rows["context_length"].max()), self._width
        right, competing = np.zeros(shape, bool), np.zeros(shape, bool)
        shifts, lengths = (rows["context"] - whole["context"]).tolist(), rows["context_length"].tolist()
        for row, (focus, shift, length) in enumerate(zip(foci, shifts, lengths, strict=True)):
            _mark(focus, shift, right[row, :length], competing[row, :length])
        is_empty = np.array([focus.label is None for focus in foci])
        return Lesson(rows, self._width, _after(is_empty, right), _after(np.ones_like(is_empty), competing))

    def _draw_values(self) -> list[_Focus]:
        foci = []
        for index in self._random.integers(len(self._labels), size=_VALUES) if self._labels else ():
            cell, label = self._labels[index]
            first, last = self._random.choice(label.spans, p=self._occurrences[label]).tolist()
            foci.append(_Focus(cell, first, last, label))
        return foci

    def _draw_decoys(self) -> list[_Focus]:
        if not self._wrong:
            return []
        drawn = self._cumulative.searchsorted(self._random.uniform(0, self._cumulative[-1], _DECOYS))
        return [self._wrong[index] for index in drawn]

    def _draw_at_random(self) -> list[_Focus]:
        if not self._whole:
            return []
        cells = [self._whole[index] for index in self._random.integers(len(self._whole), size=_RANDOM)]
        tokens = self._random.integers([cell.tokens for cell in cells]).tolist()
        return [_Focus(cell, token, token) for cell, token in zip(cells, tokens, strict=True)]


def _weight(logit: float) -> float:
    """The square root of a wrong span's probability against "no answer", which gives the lesser decoys a turn too."""
    return math.exp(-0.5 * float(np.logaddexp(0, -logit)))


def _mark(focus: _Focus, shift: int, right: NDArray[np.bool_], competing: NDArray[np.bool_]) -> None:
    """Fill in one crop's masks, as [first, last - first]. The cell's other values are neither right nor wrong."""
    length, width = right.shape
    firsts = np.arange(length)[:, None]
    lasts = firsts + np.arange(width)
    competing[:] = lasts < length
    if focus.cell.unfound:  # The value that was not found may be near, so only this one's other edges are wrong.
        competing &= (firsts <= focus.last - shift) & (lasts >= focus.first - shift)
    for label in focus.cell.labels:
        spans = label.spans - shift
        for first, last in spans[(spans[:, 1] >= 0) & (spans[:, 0] < length)].tolist():
            shown_first, shown_last = max(first, 0), min(last, length - 1)
            is_right = label is focus.label and (shown_first, shown_last) == (first, last)
            right[shown_first, shown_last - shown_first] |= is_right
            competing[shown_first, shown_last - shown_first] = False
    competing |= right


def _after(first_column: NDArray[np.bool_], mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The masks of the spans, flattened, after the column of "no answer"."""
    return np.column_stack([first_column, mask.reshape(len(mask), -1)])
