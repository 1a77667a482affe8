"""SQuAD's exact match and F1, by the rules of v1.1 and of v2.0."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence

from reader.data.examples import Example, Examples
from reader.errors import InputError

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def score(
    examples: Sequence[Example], predictions: Mapping[str, str], *, version2: bool | None = None
) -> dict[str, float]:
    """Percentages over the labelled examples. One with no prediction scores 0.

    The keys are v1.1's `exact_match` and `f1`, or v2.0's `exact`, `f1` and `total`, also with the prefixes `HasAns_`
    and `NoAns_`. Unless `version2` says otherwise, v2.0 applies when any question is unanswerable.
    """
    labelled = scored_examples(examples)
    if not labelled:
        raise InputError("there is nothing to score: no question has an answer label")
    if version2 is None:
        version2 = has_unanswerable(labelled)
    scores = [score_example(example, predictions.get(example.id), version2=version2) for example in labelled]
    if not version2:
        exact, f1 = _percentages(scores)
        return {"exact_match": exact, "f1": f1}
    groups = {
        "": scores,
        "HasAns_": [pair for pair, example in zip(scores, labelled, strict=True) if example.answers],
        "NoAns_": [pair for pair, example in zip(scores, labelled, strict=True) if not example.answers],
    }
    result: dict[str, float] = {}
    for prefix, group in groups.items():
        if group:
            exact, f1 = _percentages(group)
            result |= {f"{prefix}exact": exact, f"{prefix}f1": f1, f"{prefix}total": len(group)}
    return result


def scored_examples(examples: Sequence[Example]) -> list[Example]:
    """Those that count towards a score: every labelled one, even if it was skipped when its file was read."""
    skipped = examples.unanswered if isinstance(examples, Examples) else []
    return [example for example in (*examples, *skipped) if example.answers is not None]


def has_unanswerable(examples: Sequence[Example]) -> bool:
    return any(example.answers == () for example in examples)


def score_example(example: Example, prediction: str | None, *, version2: bool = False) -> tuple[float, float]:
    """Exact match and F1, from 0 to 1, each against the gold answer that suits it best."""
    if prediction is None:
        return 0.0, 0.0
    predicted = _normalise(prediction)
    golds = [_normalise(text) for text in {answer.text for answer in example.answers or ()}]
    if version2:
        golds = [gold for gold in golds if gold]
        if not golds and not predicted:
            return 1.0, 1.0
    return float(predicted in golds), max((_f1(predicted, gold) for gold in golds), default=0.0)


def _normalise(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def _f1(predicted: list[str], gold: list[str]) -> float:
    shared = (Counter(predicted) & Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold)) if shared else 0.0


def _percentages(scores: list[tuple[float, float]]) -> tuple[float, float]:
    exact, f1 = (100 * sum(column) / len(scores) for column in zip(*scores, strict=True))
    return exact, f1
