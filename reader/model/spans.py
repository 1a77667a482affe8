"""The layouts of a decoder's logits, as [tokens, columns], and the search for the best spans in them.

Time and memory are linear in the document. Ties go to the earlier span, then to the shorter.
"""

import heapq
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Logits = NDArray[np.float32]
Rows = Callable[[slice], Logits]  # the logits of the spans from some first tokens, as [first, last - first]

_BLOCK = 1 << 18  # spans scored at once
_SHORT_LIST = 10  # the most spans for which `_best_of_few` is tried. For more, too many tokens are candidates
_FEW = 400  # pairs of tokens that Python tries in the time that NumPy takes to start on all the spans


class Span(NamedTuple):
    logit: float
    first: int
    last: int


class ByEnds:
    """A span's logit is that of its first token, in column 0, plus that of its last, in column 1."""

    columns, longest = 2, math.inf

    def best(self, logits: Logits, count: int, max_length: int) -> list[Span]:
        """Up to `count` spans with first <= last < first + max_length, best first."""
        start, end = logits.T
        if count == 1 and (first := int(start.argmax())) <= (last := int(end.argmax())) < first + max_length:
            return [Span(float(start[first]) + float(end[last]), first, last)]  # the usual case, and far faster
        return _best_of_few(start, end, count, max_length) or _best(*self.scores(logits, max_length), len(start), count)

    def leader(self, logits: Logits, max_length: int, margin: float) -> Span | None:
        """The best span, if its logit exceeds the next best's by at least `margin`. Otherwise None."""
        best = next(iter(self.best(logits, 1, max_length)), None)
        if best and (logits > logits[(best.first, best.last), (0, 1)] - margin).sum() == 2:
            return best  # the usual case, and far faster: no other start or end is within the margin
        return _leader(self.best(logits, 2, max_length), margin)

    def likely(self, logits: Logits, count: int, max_length: int) -> list[Span]:
        """Like `best`, but only among the spans from the `count` best first tokens, which is far faster."""
        start, end = logits.T
        firsts = np.sort(np.argpartition(-start, min(count, len(start) - 1))[:count])
        lasts = firsts[:, None] + np.arange(min(max_length, len(start)))
        scores = np.where(lasts < len(end), start[firsts, None] + end.take(lasts, mode="clip"), -np.inf)
        found = _best(scores.__getitem__, scores.shape[1], len(firsts), count)
        return [Span(logit, int(firsts[row]), int(lasts[row, last - row])) for logit, row, last in found]

    def scores(self, logits: Logits, max_length: int) -> tuple[Rows, int]:
        start, end = logits.T
        width = min(max_length, len(start))
        padded = np.concatenate([end, np.full(width - 1, -np.inf)])
        ends = np.ndarray((len(end), width), padded.dtype, padded, 0, 2 * padded.strides)  # [first, last - first]
        return lambda rows: start[rows, None] + ends[rows], width

    def log_total(self, logits: Logits, with_nothing: bool) -> float:
        return _log_total(logits[:, 0], with_nothing) + _log_total(logits[:, 1], with_nothing)

    def of_extent(self, columns: "Tensor", k: int) -> "Tensor":
        """The logits of the spans from each token to the one k further on, given logits as [columns, tokens]."""
        return columns[0, : columns.shape[1] - k] + columns[1, k:]

    def by_extent(self, logits: "Tensor", width: int) -> "Tensor":
        """From a batch's logits [B, M, columns], those of its spans, as [B, first, last - first] up to `width`."""
        from torch.nn.functional import pad

        start, end = logits.unbind(2)
        return start[:, :, None] + pad(end, (0, width - 1), value=-math.inf).unfold(1, width, 1)


class BySpan:
    """Every span has a logit of its own, at [first, last - first]."""

    def __init__(self, longest: int) -> None:
        self.columns = self.longest = longest

    def best(self, logits: Logits, count: int, max_length: int) -> list[Span]:
        return _best(*self.scores(logits, max_length), len(logits), count)

    def leader(self, logits: Logits, max_length: int, margin: float) -> Span | None:
        return _leader(self.best(logits, 2, max_length), margin)

    def likely(self, logits: Logits, count: int, max_length: int) -> list[Span]:
        return self.best(logits, count, max_length)

    def scores(self, logits: Logits, max_length: int) -> tuple[Rows, int]:
        return logits[:, :max_length].__getitem__, min(max_length, self.columns)

    def log_total(self, logits: Logits, with_nothing: bool) -> float:
        return _log_total(logits, with_nothing)

    def of_extent(self, columns: "Tensor", k: int) -> "Tensor":
        return columns[k, : columns.shape[1] - k]

    def by_extent(self, logits: "Tensor", width: int) -> "Tensor":
        return logits[:, :, :width]


Layout = ByEnds | BySpan


def best_apart(layout: Layout, logits: Logits, count: int, max_length: int) -> list[Span]:
    """Up to `count` spans, each the best of those that share no token with the ones before it."""
    block, width = layout.scores(logits, max_length)
    rows, taken = max(1, _BLOCK // width), np.zeros(len(logits), bool)
    waiting: list[tuple[float, int, int]] = []  # the best span from each token
    for begin in range(0, len(logits), rows):
        scores = block(slice(begin, begin + rows))
        waiting += zip((-scores.max(1)).tolist(), range(begin, begin + rows), scores.argmax(1).tolist(), strict=False)
    heapq.heapify(waiting)
    best: list[Span] = []
    while waiting and len(best) < count:
        negated, first, extent = heapq.heappop(waiting)
        if not (clashes := taken[first : first + extent + 1]).any():
            best.append(Span(-negated, first, first + extent))
            clashes[:] = True
        elif room := int(clashes.argmax()):
            shorter = block(slice(first, first + 1))[0, :room]
            heapq.heappush(waiting, (-float(shorter.max()), first, int(shorter.argmax())))
    return best


def _leader(spans: list[Span], margin: float) -> Span | None:
    return spans[0] if len(spans) == 1 or (spans and spans[0].logit - spans[1].logit >= margin) else None


def _best_of_few(start: Logits, end: Logits, count: int, max_length: int) -> list[Span] | None:
    """The best spans, if only a few tokens can begin or end one of them, as is usual. Otherwise None.

    The spans from the best first token give a lower bound. A token is a candidate only if it reaches that bound when
    paired with the best token for the other end.
    """
    if count > _SHORT_LIST:
        return None
    top = int(start.argmax())
    partners = sorted(end[top : top + max_length].tolist(), reverse=True)
    if len(partners) < count or not math.isfinite(floor := float(start[top]) + partners[count - 1]):
        return None
    (firsts,) = (start >= floor - float(end[end.argmax()])).nonzero()
    (lasts,) = (end >= partners[count - 1]).nonzero()
    if len(firsts) * len(lasts) > _FEW:
        return None
    ends = list(zip(lasts.tolist(), end[lasts].tolist(), strict=True))
    spans = [
        (-(opening + closing), first, last)
        for first, opening in zip(firsts.tolist(), start[firsts].tolist(), strict=True)
        for last, closing in ends
        if 0 <= last - first < max_length
    ]
    return [Span(-negated, first, last) for negated, first, last in sorted(spans)[:count]]


def _best(block: Rows, width: int, length: int, count: int) -> list[Span]:
    rows = max(1, _BLOCK // width)
    best: list[Span] = []
    for begin in range(0, length, rows):
        scores = block(slice(begin, begin + rows)).ravel()
        cut = np.partition(scores, -count)[-count] if 1 < count < len(scores) else -np.inf
        chosen = scores.argmax(0, keepdims=True) if count == 1 else np.flatnonzero((scores >= cut) & (scores > -np.inf))
        for index in chosen[np.argsort(-scores[chosen], kind="stable")[:count]].tolist():
            first = begin + index // width
            best.append(Span(float(scores[index]), first, first + index % width))
        best = sorted(best, key=lambda span: -span.logit)[:count]
    return best


def _log_total(logits: Logits, with_nothing: bool) -> float:
    """The log of a softmax's denominator. `with_nothing` adds the fixed logit 0 of "no answer"."""
    return float(np.logaddexp.reduce(logits, None, np.float64, initial=0.0 if with_nothing else -np.inf))
