"""From the evidence for a question's answers to their order, and to scores that estimate how often each is right."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice

from reader.documents.ranking import dot, softmax
from reader.inference.asking import Candidate
from reader.inference.decoding import Result
from reader.inference.quoting import words_of
from reader.model.calibration import Evidence, Weights


def scored(found: Sequence[Candidate], weights: Weights, top_k: int) -> list[Result]:
    """The best distinct answers. None scores higher than the one before it."""
    results, score = [], 1.0
    for one, agreement in islice(ordered(found, weights.order), top_k):
        logit = dot(weights.score, one.evidence) + weights.agreement * agreement + weights.constant
        score = min(score, 0.5 + math.tanh(logit / 2) / 2)
        results.append(one.result | {"score": score})
    return results


def ordered(found: Sequence[Candidate], order: Evidence) -> Iterator[tuple[Candidate, float]]:
    """Each distinct answer, with its words' share of the softmax. Every passage gives one before any two."""
    shares = softmax([dot(order, one.evidence) for one in found])
    words = [f" {' '.join(words_of(one.result['answer'])) or one.result['answer']} " for one in found]
    agreement = defaultdict[str, float](float)
    for key, share in zip(words, shares, strict=True):
        agreement[key] += share
    given: list[int] = []
    for may_repeat in (False, True):
        for index in sorted(range(len(found)), key=lambda index: -shares[index]):
            one, key = found[index], words[index]
            if not may_repeat and any(found[other].passage == one.passage for other in given):
                continue
            if not any(_is_same(one, key, found[other], words[other]) for other in given):
                given.append(index)
                yield one, agreement[key]


def _is_same(first: Candidate, a: str, second: Candidate, b: str) -> bool:
    """The same words anywhere, or at one place words that hold or overlap the other's."""
    x, y = first.result, second.result
    if a == b or (first.passage == second.passage and x["start"] < y["end"] and y["start"] < x["end"]):
        return True
    return (a in b or b in a) and all(x[name] == y[name] for name in ("file", "page", "line"))
