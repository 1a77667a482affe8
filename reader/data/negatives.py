"""Negatives: passages that lack a question's answer. Some look relevant by BM25, and some are taken at random."""

from bisect import bisect_left
from collections import defaultdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reader.data.corpus import NO_ANSWER, Corpus
from reader.data.vocabulary import word_forms

# Passages ranked together. Neighbours in a file are the likeliest negatives, and a bound keeps the time linear.
_BLOCK = 1000
_TRIED = 8  # passages tried for each question, since the best ones may hold its answer
_REACH = 24  # tokens over which a passage's matches with the question add up
_K1, _B = 1.2, 0.75
_HEADINGS, _HEADING_TOKENS = 0.25, 6  # the share of unrelated passages cut to a heading's length, and that length

Rows = NDArray[np.void]
Numbers = NDArray[Any]


class Answers:
    """The positions of each question's answers in a corpus.

    A spreadsheet may ask the same question of many contexts, each of which then answers it.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._lowered = lowered = word_forms(corpus.words)[:, 1][corpus.tokens]
        self._own: dict[int, tuple[bytes, list[int]]] = {}  # an example's answer, and its question's labelled tokens
        labelled = defaultdict[bytes, list[int]](list)
        rows = corpus.rows[corpus.rows["first"] != NO_ANSWER]
        for example, question, length, context, first, last in rows[
            ["example", "question", "question_length", "context", "first", "last"]
        ].tolist():
            places = labelled[lowered[question : question + length].tobytes()]
            places += range(context + first, context + last + 1)
            self._own[example] = lowered[context + first : context + last + 1].tobytes(), places
        for places in labelled.values():
            places.sort()

    def within(self, example: int, start: int, length: int) -> bool:
        """Whether `length` tokens from `start` hold the example's answer, or overlap one labelled for its question."""
        text, places = self._own[example]
        overlaps = bisect_left(places, start) < bisect_left(places, start + length)
        return overlaps or text in self._lowered[start : start + length].tobytes()


def mined(corpus: Corpus, answers: Answers | None = None) -> Rows:
    """For each answered question, the passage that BM25 ranks first among those without its answer, if any."""
    rows = corpus.rows[corpus.rows["first"] != NO_ANSWER]
    rows = rows[np.unique(rows["example"], return_index=True)[1]]
    if not len(rows):
        return rows
    starts, first, owner = np.unique(rows["context"], return_index=True, return_inverse=True)
    lengths, forms = rows["context_length"][first], word_forms(corpus.words)
    lowered, stems = forms[:, 1][corpus.tokens], forms[:, 2][corpus.tokens]
    order = np.argsort(owner, kind="stable")
    blocks = np.array_split(np.arange(len(starts)), -(-len(starts) // _BLOCK))
    asked = np.split(rows[order], owner[order].searchsorted([block[0] for block in blocks[1:]]))
    return np.concatenate(
        [_mine(x, starts[at], lengths[at], lowered, stems, answers) for at, x in zip(blocks, asked, strict=True)]
    )


def with_unrelated(
    rows: Rows, corpus: Corpus, share: float, random: np.random.Generator, answers: Answers | None = None
) -> Rows:
    """Replace about `share` of the mined negatives by a stretch of a random passage.

    The stretch is no longer than what it replaces, and avoids `answers`. A model that has only seen passages that look
    relevant scores an irrelevant one unpredictably.
    """
    rows = rows.copy()
    for at in np.flatnonzero((rows["decoy"] != NO_ANSWER) & (random.random(len(rows)) < share)):
        row, other = rows[at], corpus.rows[random.integers(len(corpus.rows))]
        size = random.integers(_HEADING_TOKENS) + 1 if random.random() < _HEADINGS else row["context_length"]
        size = min(size, row["context_length"], other["context_length"])
        start = other["context"] + random.integers(other["context_length"] - size + 1)
        if not (answers and answers.within(row["example"], start, int(size))):
            row["context"], row["context_length"] = start, size
    return rows


def _mine(
    rows: Rows, starts: Numbers, lengths: Numbers, lowered: Numbers, stems: Numbers, answers: Answers | None
) -> Rows:
    passages = [stems[start : start + length] for start, length in zip(starts, lengths, strict=True)]
    questions = [stems[start : start + length] for start, length in rows[["question", "question_length"]].tolist()]
    terms = np.unique(np.concatenate(questions))
    weights = np.zeros((len(terms) + 1, len(passages)), np.float32)  # the last row is for all stems in no question
    place = np.full(stems.max() + 1, len(terms))
    place[terms] = np.arange(len(terms))
    np.add.at(weights, (place[np.concatenate(passages)], np.repeat(np.arange(len(passages)), lengths)), 1)
    holding = np.count_nonzero(weights, 1)
    rarity = np.log1p((len(passages) - holding + 0.5) / (holding + 0.5)).astype(np.float32)
    weights *= rarity[:, None] / (weights + (_K1 * (1 - _B + _B * lengths / lengths.mean())).astype(np.float32))

    found, wanted = [], np.zeros(len(terms) + 1, np.float32)
    for row, question in zip(rows.copy(), questions, strict=True):
        own = np.unique(place[question])
        scores = weights[own].sum(0)
        answer = lowered[row["context"] + row["first"] : row["context"] + row["last"] + 1]
        for _ in range(min(_TRIED, len(passages))):
            best = int(scores.argmax())
            start, length = starts[best], lengths[best]
            scores[best] = -1
            if answers and answers.within(row["example"], start, length):
                continue
            if answer.tobytes() not in lowered[start : start + length].tobytes():
                wanted[own] = rarity[own]
                near = np.convolve(wanted[place[passages[best]]], np.bartlett(_REACH))[_REACH // 2 :][:length]
                wanted[own] = 0
                row["context"], row["context_length"], row["decoy"] = start, length, near.argmax()
                row["first"] = row["last"] = NO_ANSWER
                found.append(row.item())
                break
    return np.array(found, rows.dtype)
