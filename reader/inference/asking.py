"""A question over documents: search, read the best passages, and weigh what the search and the reading each found."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from reader.documents.collection import Documents
from reader.documents.index import Hit, IndexFault
from reader.documents.reading import unit_of
from reader.inference.decoding import Decoding, Result, answer
from reader.inference.engine import Engine
from reader.metric import normalise

PASSAGES = 10  # that are read for each question
_SPANS = 2  # from each
_QUESTIONS_AT_ONCE = 64


class Evidence(NamedTuple):
    constant: float
    reading: float  # the log of the reader's score
    sureness: float  # that score itself
    second: float  # 1 if its passage has a better span
    search: float  # the passage's BM25, as a share of the best passage's
    words: float  # the share of the question's words that the passage has, each weighted by its rarity
    pairs: float  # the share of its neighbouring words that are neighbours there too
    unknown: float  # the share of its words that none of the passages has


# `python -m bench.collection --tune` fits these, on training articles that the bundled model has not seen.
WEIGHTS = Evidence(-4.31, 0.16, 3.59, 0.22, 0.7, 2.61, 0.86, -0.16)
THRESHOLD = 0.18


class Candidate(NamedTuple):
    result: Result  # all but its score
    evidence: Evidence
    rank: int  # of its passage in the search


def ask(
    engine: Engine, questions: Sequence[str], documents: Documents, top_k: int, threshold: float
) -> list[list[Result]]:
    return [ranked(found, top_k, threshold) for found in candidates(engine, questions, documents, max(PASSAGES, top_k))]


def candidates(engine: Engine, questions: Sequence[str], documents: Documents, count: int) -> Iterator[list[Candidate]]:
    """For each question, the best spans of `count` passages."""
    for first in range(0, len(questions), _QUESTIONS_AT_ONCE):
        asked = questions[first : first + _QUESTIONS_AT_ONCE]
        try:
            searches = [_search(question, documents, count) for question in asked]
        except IndexFault:
            documents._update(afresh=True)
            searches = [_search(question, documents, count) for question in asked]
        shown = [[hit.passage.shown(engine.vocabulary.knows) for hit, _ in found] for found in searches]
        pairs = [(question, one.text) for question, found in zip(asked, shown, strict=True) for one in found]
        readings = answer(engine, pairs, Decoding(_SPANS, overlap=False))
        for hits, passages in zip(searches, shown, strict=True):
            found = []
            for rank, ((hit, evidence), passage) in enumerate(zip(hits, passages, strict=True)):
                file = documents._paths[hit.key]
                for second, span in enumerate(next(readings)):
                    place = passage.places[bisect_right(passage.starts, span["start"]) - 1]
                    page, line = (place, None) if unit_of(file) in ("page", "slide") else (None, place)
                    cited = {"file": file, "page": page, "line": line, "passage": passage.text}
                    cited["anchor"] = hit.passage.anchor
                    score = span["score"]
                    read = evidence._replace(reading=math.log(score + 1e-12), sureness=score, second=second)
                    found.append(Candidate(span | cited, read, rank))
            yield found


def _search(question: str, documents: Documents, count: int) -> list[tuple[Hit, Evidence]]:
    terms = documents._index.terms(question)
    weights, pairs = documents._index.weights(terms), set(pairwise(terms))
    hits = documents._index.search(list(weights), count)

    def share(found: set[str]) -> float:
        return sum(weight for term, weight in weights.items() if term in found) / sum(weights.values())

    unknown = 1 - share({term for hit in hits for term in hit.terms}) if hits else 1
    found = []
    for hit in hits:
        paired = len(pairs.intersection(pairwise(hit.terms))) / max(1, len(pairs))
        found.append((hit, Evidence(1, 0, 0, 0, hit.score / hits[0].score, share(set(hit.terms)), paired, unknown)))
    return found


def ranked(
    found: Sequence[Candidate], top_k: int, threshold: float, weights: Sequence[float] = WEIGHTS
) -> list[Result]:
    """The best distinct answers. A score estimates the answer's F1."""
    logits = [sum(weight * x for weight, x in zip(weights, one.evidence, strict=True)) for one in found]
    kept: list[Result] = []
    for logit, one in sorted(zip(logits, found, strict=True), key=lambda pair: -pair[0]):
        if len(kept) == top_k or (score := 1 / (1 + math.exp(-logit))) < threshold:
            break
        if not any(_is_same(one.result, other) for other in kept):
            kept.append(one.result | {"score": score})
    return kept


def _is_same(first: Result, second: Result) -> bool:
    """The same words anywhere, or at one place words that hold the other's."""
    a, b = (f" {' '.join(normalise(one['answer']))} " for one in (first, second))
    return a == b or ((a in b or b in a) and all(first[name] == second[name] for name in ("file", "page", "line")))
