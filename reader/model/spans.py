"""From logits to the best spans, in time and memory linear in the document."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]

_BLOCK = 1 << 18  # spans scored at once


class Span(NamedTuple):
    logit: float
    first: int
    last: int


def best_spans(start: Logits, end: Logits, count: int, max_length: int) -> list[Span]:
    """Up to `count` spans with first <= last < first + max_length, best first. Ties go to the earlier, then shorter."""
    if count == 1 and (first := int(start.argmax())) <= (last := int(end.argmax())) < first + max_length:
        return [Span(float(start[first]) + float(end[last]), first, last)]  # as it mostly is, and found far sooner
    width = min(max_length, len(start))
    padded = np.concatenate([end, np.full(width - 1, -np.inf)])
    ends = np.ndarray((len(end), width), padded.dtype, padded, 0, 2 * padded.strides)  # a view: [first, last - first]
    return _best(lambda rows: start[rows, None] + ends[rows], len(start), width, count)


def best_scored_spans(logits: Logits, count: int) -> list[Span]:
    """The same, where every span has a logit of its own, at [first, last - first]."""
    return _best(logits.__getitem__, len(logits), logits.shape[1], count)


def _best(block: Callable[[slice], Logits], length: int, width: int, count: int) -> list[Span]:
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


def log_total(logits: Logits, with_nothing: bool) -> float:
    """The log of a softmax's denominator. `with_nothing` adds the fixed logit 0 of "no answer"."""
    return float(np.logaddexp.reduce(logits, None, np.float64, initial=0.0 if with_nothing else -np.inf))
