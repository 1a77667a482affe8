"""From a scorer's logits to answers, with their scores."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from reader.inference.chunks import Cutting
from reader.inference.scorer import Reading, Scorer, chunks, read_chunk
from reader.model.config import ModelConfig
from reader.model.spans import Logits, best_apart

Result = dict[str, Any]


@dataclass(frozen=True)
class Decoding:
    """How spans are chosen. With a threshold of None the reader always answers."""

    top_k: int = 1
    max_answer_len: int | None = None  # by default the model's
    no_answer_threshold: float | None = None
    overlap: bool = True


def abstention(config: ModelConfig, wanted: bool, threshold: float | None = None) -> float | None:
    """The no-answer threshold to decode with, or None to always answer.

    A model that never saw an unanswerable question has no scale to abstain on, so it always answers.
    """
    if not wanted and threshold is None:
        return None
    if not config.weighs_absence:
        warnings.warn("this model was not trained on unanswerable questions, so it always answers", stacklevel=3)
        return None
    return 0.5 if threshold is None else threshold


def answer(
    scorer: Scorer, pairs: Iterable[tuple[str, str]], decoding: Decoding, cutting: Cutting | None = None
) -> Iterator[list[Result]]:
    """The best answers to each (question, context), in order. The pairs must already have been validated."""
    for chunk in chunks(scorer, pairs, cutting):
        readings = read_chunk(scorer, chunk)
        near_ties = [number for number, one in enumerate(readings) if _is_near_tie(one.logits, decoding, scorer)]
        if near_ties:
            for number, reading in zip(near_ties, read_chunk(scorer.exact(), chunk.only(near_ties)), strict=True):
                readings[number] = reading
        for reading in readings:
            yield _decode(reading, decoding, scorer)


def longest_answer(config: ModelConfig, asked: int | None = None) -> int:
    """The most tokens in an answer. It is capped at the window's size, which keeps the search linear.

    No model has seen a longer answer.
    """
    return min(asked or config.max_answer_len, config.max_context)


def _is_near_tie(logits: Logits, decoding: Decoding, scorer: Scorer) -> bool:
    """Whether the scorer's rounding error could have changed the best span, or the decision to abstain."""
    if not (margin := scorer.near_tie):
        return False
    best = scorer.layout.leader(logits, longest_answer(scorer.config, decoding.max_answer_len), margin)
    if best is None:
        return True
    threshold = decoding.no_answer_threshold
    return threshold is not None and _absence(best.logit + margin) <= threshold < _absence(best.logit - margin)


def _absence(logit: float) -> float:
    """The probability of "no answer", whose logit is 0, against a best span with this logit."""
    return 1 / (1 + math.exp(min(logit, 700)))


def _decode(reading: Reading, decoding: Decoding, scorer: Scorer) -> list[Result]:
    layout, config = scorer.layout, scorer.config
    wanted = reading.logits, decoding.top_k, longest_answer(config, decoding.max_answer_len)
    spans = layout.best(*wanted) if decoding.overlap else best_apart(layout, *wanted)
    total = layout.log_total(reading.logits, config.weighs_absence)

    def result(logit: float, start: int, end: int) -> Result:
        score = math.exp(min(0.0, logit - total))
        return {"answer": reading.context[start:end], "score": score, "start": start, "end": end}

    starts, ends = reading.tokens.starts, reading.tokens.ends
    results = [result(span.logit, int(starts[span.first]), int(ends[span.last])) for span in spans]
    if decoding.no_answer_threshold is not None:
        abstains = _absence(spans[0].logit) > decoding.no_answer_threshold
        rank = 0 if abstains else max(1, sum(span.logit >= 0 for span in spans))
        results.insert(rank, result(0.0, 0, 0))
    return results[: decoding.top_k]
