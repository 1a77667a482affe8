"""From the engine's logits to answers, with their scores."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from reader.inference.engine import Engine, Reading
from reader.model.config import ModelConfig
from reader.model.parts import layout_of
from reader.model.spans import best_apart

Result = dict[str, Any]


@dataclass(frozen=True)
class Decoding:
    """How spans are chosen. With a threshold of None the reader always answers."""

    top_k: int = 1
    max_answer_len: int | None = None  # by default the model's
    no_answer_threshold: float | None = None
    overlap: bool = True


def abstention(engine: Engine, wanted: bool, threshold: float | None = None) -> float | None:
    """The threshold to decode with. A model that never saw an unanswerable question has no scale to abstain on."""
    if not wanted and threshold is None:
        return None
    if not engine.network.config.weighs_absence:
        warnings.warn("this model was not trained on unanswerable questions, so it always answers", stacklevel=3)
        return None
    return 0.5 if threshold is None else threshold


def answer(
    engine: Engine, pairs: Iterable[tuple[str, str]], decoding: Decoding, batch_size: int | None = None
) -> Iterator[list[Result]]:
    """The best answers to each checked (question, context), in order."""
    for reading in engine.read(pairs, batch_size):
        yield _decode(reading, decoding, engine.network.config)


def _decode(reading: Reading, decoding: Decoding, config: ModelConfig) -> list[Result]:
    layout = layout_of(config)
    # No model has seen an answer longer than its window, and the bound keeps the search linear.
    wanted = reading.logits, decoding.top_k, min(decoding.max_answer_len or config.max_answer_len, config.max_context)
    spans = layout.best(*wanted) if decoding.overlap else best_apart(layout, *wanted)
    total = layout.log_total(reading.logits, config.weighs_absence)

    def result(logit: float, start: int, end: int) -> Result:
        score = math.exp(min(0.0, logit - total))
        return {"answer": reading.context[start:end], "score": score, "start": start, "end": end}

    starts, ends = reading.tokens.starts, reading.tokens.ends
    results = [result(span.logit, int(starts[span.first]), int(ends[span.last])) for span in spans]
    if decoding.no_answer_threshold is not None:
        share = 1 / (1 + math.exp(min(spans[0].logit, 700)))  # of "no answer", whose logit is 0, against the best span
        rank = 0 if share > decoding.no_answer_threshold else max(1, sum(span.logit >= 0 for span in spans))
        results.insert(rank, result(0.0, 0, 0))
    return results[: decoding.top_k]
