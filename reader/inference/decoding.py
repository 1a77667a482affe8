"""From the engine's logits to answers, with their scores."""

import math
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from reader.inference.engine import Engine, Reading
from reader.model.config import ModelConfig
from reader.model.parts import layout_of
from reader.model.spans import Logits, best_apart

Result = dict[str, Any]

# In logits. On held-out articles, integers changed no answer whose lead was even half of this: see `bench precision`.
NEAR_TIE = 0.1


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
    # The later spans of a list are nearly always close to others, so integers would only be a detour.
    in_doubt = partial(_in_doubt, decoding, engine.network.config) if decoding.top_k == 1 else None
    for reading in engine.read(pairs, batch_size, in_doubt):
        yield _decode(reading, decoding, engine.network.config)


def _longest(decoding: Decoding, config: ModelConfig) -> int:
    """No model has seen an answer longer than its window, and the bound keeps the search linear."""
    return min(decoding.max_answer_len or config.max_answer_len, config.max_context)


def _in_doubt(decoding: Decoding, config: ModelConfig, logits: Logits) -> bool:
    """Whether the best span is within NEAR_TIE of the next, or of where the reader would abstain."""
    if (best := layout_of(config).leader(logits, _longest(decoding, config), NEAR_TIE)) is None:
        return True
    threshold = decoding.no_answer_threshold
    if threshold is None:
        return False
    return _absence(best.logit + NEAR_TIE) <= threshold < _absence(best.logit - NEAR_TIE)


def _absence(logit: float) -> float:
    """The share of "no answer", whose logit is 0, against the best span."""
    return 1 / (1 + math.exp(min(logit, 700)))


def _decode(reading: Reading, decoding: Decoding, config: ModelConfig) -> list[Result]:
    layout = layout_of(config)
    wanted = reading.logits, decoding.top_k, _longest(decoding, config)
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
