"""SQuAD's exact match and F1, by the rules of v1.1 and of v2.0."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from reader.errors import InputError
from reader.formats.examples import Example, Examples

__all__ = ["score", "score_each"]

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


class Scored(NamedTuple):
    """`exact` and `f1` run from 0 to 1. `prediction` is None where it is missing."""

    example: Example
    prediction: str | None
    exact: float
    f1: float


def score(
    examples: Sequence[Example], predictions: Mapping[str, str], *, version2: bool | None = None
) -> dict[str, float]:
    """Exact match and F1 over the labelled examples, as percentages. `predictions` maps ids to answers.

    The keys are v1.1's `exact_match` and `f1`, or v2.0's `exact`, `f1` and `total`, also with the prefixes `HasAns_`
    and `NoAns_`. Unless `version2` says otherwise, v2.0 applies when any question is unanswerable.
    """
    version2 = has_unanswerable(examples) if version2 is None else version2
    scores = score_each(examples, predictions, version2=version2)
    if not version2:
        return dict(zip(("exact_match", "f1"), percentages(scores), strict=True))
    groups = {
        "": scores,
        "HasAns_": [scored for scored in scores if scored.example.answers],
        "NoAns_": [scored for scored in scores if not scored.example.answers],
    }
    result: dict[str, float] = {}
    for prefix, group in groups.items():
        if group:
            exact, f1 = percentages(group)
            result |= {f"{prefix}exact": exact, f"{prefix}f1": f1, f"{prefix}total": len(group)}
    return result


def score_each(
    examples: Sequence[Example], predictions: Mapping[str, str], *, version2: bool | None = None
) -> list[Scored]:
    """A named tuple of `example`, `prediction`, `exact` and `f1` for each labelled example, with scores from 0 to 1.

    `predictions` maps ids to answers. An example scores 0 if it has no prediction, or if `load_examples` skipped it.
    `version2` chooses SQuAD v2.0's rules, which by default apply when any question is unanswerable.
    """
    version2 = has_unanswerable(examples) if version2 is None else version2
    pairs = [(example, predictions.get(example.id)) for example in examples if example.answers is not None]
    pairs += [(example, None) for example in _skipped(examples)]
    if not pairs:
        raise InputError("there is nothing to score: no question has an answer label")
    return [Scored(*pair, *score_example(*pair, version2=version2)) for pair in pairs]


def score_example(example: Example, prediction: str | None, *, version2: bool = False) -> tuple[float, float]:
    """Exact match and F1, from 0 to 1, each against the gold answer that suits it best."""
    if prediction is None:
        return 0.0, 0.0
    predicted = normalise(prediction)
    golds = [normalise(text) for text in {answer.text for answer in example.answers or ()}]
    if version2:
        golds = [gold for gold in golds if gold]
        if not golds and not predicted:
            return 1.0, 1.0
    return float(predicted in golds), max((_f1(predicted, gold) for gold in golds), default=0.0)


def percentages(scores: Sequence[Scored]) -> tuple[float, float]:
    """Mean exact match and mean F1, from 0 to 100."""
    return 100 * fmean(scored.exact for scored in scores), 100 * fmean(scored.f1 for scored in scores)


def _skipped(examples: Sequence[Example]) -> list[Example]:
    return examples.unanswered if isinstance(examples, Examples) else []


def has_unanswerable(examples: Sequence[Example]) -> bool:
    return any(example.answers == () for example in (*examples, *_skipped(examples)))


def normalise(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def _f1(predicted: list[str], gold: list[str]) -> float:
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold)) if shared else 0.0
