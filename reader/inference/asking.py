"""A question over documents: search, read the best passages, and gather the evidence for each answer."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from reader.documents.collection import Documents
from reader.documents.passages import Shown
from reader.documents.ranking import Ranked
from reader.inference.decoding import Result, longest_answer
from reader.inference.quoting import Quoter
from reader.inference.scorer import Reading, Scorer, read
from reader.model.calibration import Evidence

PASSAGES = 16  # that are read for each question
_QUOTES = 4  # answers that are taken from each passage
_QUESTIONS_AT_ONCE = 64
_FLOOR = 1e-4  # under which a reader's probabilities say nothing more
_SENTENCE_END = re.compile(r"[.!?] |\n")
_GOES_ON = re.compile(r"[ -]?\w")
_WANTS_NUMBER = re.compile(
    r"how (?:many|much|long|often|old)|\b(?:when|year|version|number|port|size|m(?:ax|in)(?:imum)?)\b"
)
_NUMBER = re.compile(r"\d|\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|hundred|thousand|million)\b")


class Read(NamedTuple):
    """A passage that has been read. `ranker` is the cross-encoder's logit for it, in thorough asking."""

    found: Ranked
    shown: Shown
    reading: Reading
    ranker: float = 0


class Candidate(NamedTuple):
    """An answer that has not yet been scored."""

    result: Result  # all but its score
    evidence: Evidence
    passage: int  # which of those that were read


def candidates(scorer: Scorer, questions: Sequence[str], documents: Documents, least: int) -> Iterator[list[Candidate]]:
    """For each question, the best answers in at least that many passages."""
    for first in range(0, len(questions), _QUESTIONS_AT_ONCE):
        asked = questions[first : first + _QUESTIONS_AT_ONCE]
        searches = [documents._ranked(question, max(PASSAGES, least)) for question in asked]
        shown = [[(one, one.hit.passage.shown(scorer.vocabulary.knows)) for one in found] for found in searches]
        pairs = [(question, one.text) for question, found in zip(asked, shown, strict=True) for _, one in found]
        readings = read(scorer, pairs)  # near-ties stay, as rounding moves a score far less than its own error
        for question, found in zip(asked, shown, strict=True):
            passages = [Read(*one, next(readings)) for one in found]
            yield list(gathered(question, documents, quoter_for(question, scorer), passages))


def quoter_for(question: str, scorer: Scorer) -> Quoter:
    return Quoter(question, scorer.layout, longest_answer(scorer.config), scorer.config.weighs_absence)


def gathered(question: str, documents: Documents, quoter: Quoter, passages: Sequence[Read]) -> Iterator[Candidate]:
    """The likeliest answers in each passage, each with its evidence and its citation."""
    index = documents._index
    wants_number = bool(_WANTS_NUMBER.search(question.lower()))
    for number, (found, shown, reading, ranker) in enumerate(passages):
        shares, unknown = found.question
        text, edges = shown.text, shown.starts[: len(found.hit.passage.headings) + 1]
        quotes, presence = quoter.quotes(reading, edges)
        breaks = [0, *(end.end() for end in _SENTENCE_END.finditer(text)), len(text)]
        above, sentences = index.terms(text[: edges[-1]]), dict[str, float]()
        for start, end, probability in quotes[:_QUOTES]:
            sentence = text[breaks[bisect_right(breaks, start) - 1] : breaks[bisect_right(breaks, end - 1)]]
            if sentence not in sentences:
                near = {*above, *index.terms(sentence)}
                sentences[sentence] = sum(share for term, share in shares.items() if term in near)
            evidence = Evidence(
                search=math.log(found.share),
                ranker=ranker,
                presence=presence,
                reading=math.log(probability + _FLOOR),
                sureness=probability,
                within=sum(p for a, b, p in quotes if start <= a and b <= end) / (presence + 1e-9),
                complete=float(not _GOES_ON.match(text, end)),
                heading=float(start < edges[-1]),
                number=_number_evidence(text[start:end]) if wants_number else 0,
                sentence=sentences[sentence],
                unknown=unknown,
                meaning=found.hit.cosine,
            )
            cited = documents._citation(found.hit, shown.place_at(start))
            result = {"answer": text[start:end], "score": 0.0, "start": start, "end": end, "passage": text}
            yield Candidate(result | cited, evidence, number)


def _number_evidence(answer: str) -> int:
    return 1 if _NUMBER.search(answer.lower()) else -1
