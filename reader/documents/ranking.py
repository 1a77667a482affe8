"""The search's second step: the passages that were found, put in order by how each matches the question."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from reader.documents import terms
from reader.documents.blocks import cleaned
from reader.documents.embedding import Embedder, question_vector
from reader.documents.index import Hit, Index

POOL = 60  # passages that BM25 gives, at least, and as many again by meaning
_OPENING, _BRIEF = 6, 8  # terms
_OTHER_SPELLING = 1.1  # a compound's joined stem is worth asking for if it finds so many times the passages


class Match(NamedTuple):
    """How a passage matches a question. A share of the question's terms weighs each by its rarity."""

    search: float  # BM25, as a share of the best passage's
    words: float  # the share of the question's terms that the passage has
    missing: float  # the number that it lacks
    names: float  # the number of the question's names that it lacks whole
    pairs: float  # the share of the question's neighbouring words that are neighbours here too
    title: float  # the share of its own heading's words that the question has
    named: float  # 1 if that heading has one of the question's names
    opening: float  # the share of the question's terms in its first words
    brief: float  # 1 if it has only a few words
    meaning: float  # the cosine of its vector with the question's


# `python -m bench weights --search` fits these. They belong to no model.
WEIGHTS = Match(0.85, 3.4, -0.46, -2.87, 2.45, 0.69, 3.36, 0.68, -1.82, 15.3)
# A stored calibration weighs the share that these give, so they must not change.
WORDS_ONLY_WEIGHTS = Match(4.3, 1.25, -0.88, -0.81, 2.65, 1.86, 1.97, 2.33, -1.48, 0)


class Question(NamedTuple):
    """How a question's terms weigh in the state of the index that was searched."""

    shares: dict[str, float]  # of each term, by its rarity
    unknown: float  # the sum of the shares of those that no passage holds


class Ranked(NamedTuple):
    hit: Hit
    match: Match
    share: float  # of the softmax over all that were found
    question: Question


def ranked(index: Index, question: str, count: int, embedder: Embedder | None) -> list[Ranked]:
    """The best passages, with one of any that have the same text. With no embedder, the search is by words only."""
    asked = _respelled(index, cleaned(question))
    vector = question_vector(embedder, question) if embedder and any(map(str.isalnum, question)) else None
    order = WORDS_ONLY_WEIGHTS if vector is None else WEIGHTS
    counts = index.counts(asked)
    weights = {term: index.weight(holders) for term, holders in counts.items()}
    hits = index.search(list(weights), max(POOL, count + count // 2), vector)
    pairs = set(pairwise(term for term in asked if not terms.is_name(term)))
    found = [(hit, _match(hit, weights, pairs, hits[0].score)) for hit in hits]
    distinct: dict[str, tuple[Hit, Match]] = {}
    for hit, match in sorted(found, key=lambda one: -dot(order, one[1])):
        distinct.setdefault(" ".join(hit.passage.searched().split()), (hit, match))
    shares = softmax([dot(order, match) for _, match in distinct.values()])
    term_shares = {term: weight / sum(weights.values()) for term, weight in weights.items()}
    weighed = Question(term_shares, sum(share for term, share in term_shares.items() if not counts[term]))
    return [Ranked(*one, share, weighed) for one, share in zip(distinct.values(), shares, strict=True)][:count]


def _respelled(index: Index, question: str) -> list[str]:
    """The question's terms, for documents that may write its "Wi-Fi" as "wifi", always or sometimes."""
    also = []
    for compound in terms.compounds(question):
        for joined in terms.joined_stems(compound):
            counts = index.counts([compound.lower(), joined])
            if counts[joined] and not counts[compound.lower()]:
                question = question.replace(compound, terms.as_one_word(compound))
            elif counts[joined] > counts[compound.lower()] * _OTHER_SPELLING:
                also.append(joined)
    return terms.asked(question) + also


def dot(weights: Sequence[float], values: Sequence[float]) -> float:
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def softmax(logits: Sequence[float]) -> list[float]:
    most = max(logits, default=0)
    total = sum(odds := [math.exp(max(logit - most, -50)) for logit in logits])
    return [one / total for one in odds]


def _match(hit: Hit, weights: dict[str, float], pairs: set[tuple[str, str]], best: float) -> Match:
    def share(found: list[str]) -> float:
        return sum(weight for term, weight in weights.items() if term in found) / (sum(weights.values()) or 1)

    passage, names = hit.passage, set(filter(terms.is_name, weights))
    *above, own = [line.text for line in passage.headings] or [""]
    heading, body = terms.stems(own), terms.stems(passage._replace(headings=[]).searched())
    searched = passage.searched()
    whole = names and names.intersection(terms.names(searched))
    held = [*terms.stems(" ".join(above)), *heading, *body, *whole, *terms.joined_stems(searched)]
    title = [term for term in heading if not term.isdigit()]
    return Match(
        search=hit.score / best if best else 0,
        words=share(held),
        missing=len(weights.keys() - held),
        names=len(names - whole),
        pairs=len(pairs.intersection(pairwise(held))) / max(1, len(pairs)),
        title=sum(term in weights for term in title) / max(1, len(title)),
        named=float(bool(whole and names.intersection(terms.names(own)))),
        opening=share(body[:_OPENING]),
        brief=float(len(body) < _BRIEF),
        meaning=hit.cosine,
    )
