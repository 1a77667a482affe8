"""Fit the weights of the search and of the score, on manuals' `fit` questions and on SQuAD's held-out articles."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench import regression
from bench.articles import Article, write_folder
from bench.manuals import Question
from bench.results import Row
from reader import Documents, Reader
from reader.documents import ranking
from reader.formats.examples import Example
from reader.formats.storage import write_file
from reader.inference import asking, scoring, thorough
from reader.metric import score_example
from reader.model.calibration import Calibration, Evidence, Weights
from reader.model.folder import CALIBRATION
from reader.reports.checks import is_right

_ARTICLES = 48  # in a large collection, as in dev
_PARAGRAPHS, _SMALL = 4, 4  # in a small one, and how many of those an article gives
_OTHERS = 4  # one in so many of the questions that a collection cannot answer is asked
_THOROUGH = 32  # and one in so many of SQuAD's thoroughly, which is slow
_WEIGHTS = {"manuals": 1, "large collections": 0.7, "small collections": 0.3}  # of each group as a whole
_SEEN = 0.3  # SQuAD counts for only this much in the thorough score, whose reader was trained on it
_ANSWERED, _HIGHEST_THRESHOLD = 0.82, 0.4


class Case(NamedTuple):
    group: str
    documents: Documents
    question: str
    is_held: bool  # whether the documents have its answer
    gain: Callable[[str], float]  # of an answer: its F1, or whether it is right
    is_right: Callable[[str], bool]
    is_its_passage: Callable[[str], bool]


class Trial(NamedTuple):
    """With a gain, and whether the answer and the passage are right, for each candidate."""

    group: str
    is_held: bool
    found: list[asking.Candidate]
    gains: list[float]
    right: list[bool]
    passages: list[bool]


def manual_cases(questions: Sequence[Question], manuals: Mapping[str, Documents]) -> Iterator[Case]:
    for one in (one for one in questions if one.split == "fit"):
        judges = one.accepts, one.accepts, one.is_answered_in
        yield Case("manuals", manuals[one.collection], one.question, bool(one.answers), *judges)


def squad_cases(unseen: Sequence[Article], seen: Sequence[Article], scratch: Path) -> Iterator[Case]:
    """Two large collections each hold half of the unseen articles. A small one is also asked about what follows it."""
    plans = [
        ("large", [*unseen[half::2], *seen[half::2]][:_ARTICLES], unseen[half::2], unseen[1 - half :: 2])
        for half in (0, 1)
    ]
    for title, paragraphs in unseen:
        parts = [Article(title, paragraphs[at : at + _PARAGRAPHS]) for at in range(0, len(paragraphs), _PARAGRAPHS)]
        plans += [("small", [part], [part], [after]) for part, after in zip(parts[:_SMALL], parts[1:], strict=False)]
    for number, (size, files, held, absent) in enumerate(plans):
        documents = Documents(write_folder(scratch / str(number), files), scratch / f"{number}.index")
        for is_held, articles in ((True, held), (False, absent)):
            for x in [x for article in articles for x in article.questions()][:: 1 if is_held else _OTHERS]:
                accepted = [answer.text for answer in x.answers or ()]
                judges = partial(_f1, x), partial(is_right, accepted=accepted), partial(_is_its_passage, x)
                yield Case(f"{size} collections", documents, x.question, is_held, *judges)


def _f1(example: Example, answer: str) -> float:
    return score_example(example, answer)[1]


def _is_its_passage(example: Example, passage: str) -> bool:
    return " ".join(example.context.split())[:80] in passage


def trials(qa: Reader, cases: Sequence[Case], is_thorough: bool) -> Iterator[Trial]:
    candidates = thorough.candidates if is_thorough else asking.candidates
    for number, case in enumerate(cases):
        if is_thorough and case.group != "manuals" and number % _THOROUGH:
            continue
        if found := next(candidates(qa._engine, [case.question], case.documents, 1)):
            answers = [one.result["answer"] if case.is_held else "" for one in found]
            passages = [case.is_held and case.is_its_passage(one.result["passage"]) for one in found]
            labels = [float(case.gain(one)) for one in answers], list(map(case.is_right, answers)), passages
            yield Trial(case.group, case.is_held, found, *labels)


def search_rows(cases: Sequence[Case]) -> Iterator[Row]:
    held, lists = [case for case in cases if case.is_held], []
    for case, weight in zip(held, _weights_of(held, 0.5), strict=True):
        found = case.documents._ranked(case.question, 2 * ranking.POOL // 3)
        gains = [case.is_its_passage(one.hit.passage.shown(case.documents._is_word).text) for one in found]
        lists.append(([one.match for one in found], gains, weight))
    weights = zip(ranking.Match._fields, regression.order_weights(lists), strict=True)
    yield from ({"measure": name, "value": value} for name, value in weights)


def _weights_of(members: Sequence[Case] | Sequence[Trial], squad: float) -> list[float]:
    counts = Counter(one.group for one in members)
    return [_WEIGHTS[one.group] * (1 if one.group == "manuals" else squad) / counts[one.group] for one in members]


def fitted(done: Sequence[Trial], is_thorough: bool) -> Weights:
    """In manuals the order serves the passage as much as the answer. The score is fitted on first answers.

    The threshold is the highest at which the large collections still answer enough of their own questions.
    """
    shares, lists = _weights_of(done, _SEEN if is_thorough else 1), []
    for trial, share in zip(done, shares, strict=True):
        evidence = [one.evidence for one in trial.found]
        lists.append((evidence, [gain**3 for gain in trial.gains], share))  # so that a half-right answer earns little
        lists += [(evidence, list(map(float, trial.passages)), share)] * (trial.group == "manuals")
    order = Evidence(*regression.order_weights(lists))
    firsts = [next(scoring.ordered(trial.found, order)) for trial in done]
    right = [trial.right[trial.found.index(one)] for trial, (one, _) in zip(done, firsts, strict=True)]
    *score, agreement, constant = regression.score_weights([[*x.evidence, y] for x, y in firsts], right, shares)
    weights = Weights(order, Evidence(*score), agreement, constant, 0)
    own = [first(x, weights)[0] for x in done if x.is_held and x.group == "large collections"] or [1.0]
    return weights._replace(threshold=min(round(float(np.quantile(own, 1 - _ANSWERED)), 2), _HIGHEST_THRESHOLD))


def first(trial: Trial, weights: Weights) -> tuple[float, float]:
    """The first answer's score and gain."""
    (result,) = scoring.scored(trial.found, weights, 1)
    return result["score"], trial.gains[[one.result for one in trial.found].index(result | {"score": 0})]


def rows(qa: Reader, done: Sequence[Trial], is_thorough: bool, out: Path) -> Iterator[Row]:
    """It also writes the model's calibration, with these weights, into `out`."""
    weights = fitted(done, is_thorough)
    out.mkdir(parents=True, exist_ok=True)
    both = (qa._weights(False), weights) if is_thorough else (weights, qa._weights(True))
    write_file(out / CALIBRATION, Calibration(*both).as_bytes())
    values = {"threshold": weights.threshold}
    for group in dict.fromkeys(trial.group for trial in done):
        own, others = ([first(x, weights) for x in done if (x.group, x.is_held) == (group, y)] for y in (True, False))
        measures: dict[str, Sequence[float]] = {
            "% right" if group == "manuals" else "F1": [gain for _, gain in own],
            "% answered": [score >= weights.threshold for score, _ in own],
            "% of others declined": [score < weights.threshold for score, _ in others],
        }
        values |= {f"{group}: {name}": 100 * sum(each) / len(each) for name, each in measures.items() if each}
    yield from ({"measure": name, "value": value} for name, value in values.items())
