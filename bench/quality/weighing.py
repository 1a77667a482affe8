"""Fit the weights of the search and of the score, on manuals' `fit` questions and on SQuAD's held-out articles."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.harness.articles import Article, articles_in, indexed, questions_of
from bench.harness.results import Row, record
from bench.quality import regression
from bench.quality.manuals import Asked, opened
from reader import Documents, Reader
from reader.documents import ranking
from reader.errors import InputError
from reader.formats.examples import Example
from reader.formats.storage import write_file
from reader.inference import asking, scoring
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


def manual_cases(asked: Asked) -> list[Case]:
    fit = [(one, documents) for one, documents in asked if one.split == "fit"]
    return [
        Case("manuals", held, x.question, bool(x.answers), x.accepts, x.accepts, x.is_answered_in) for x, held in fit
    ]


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
        documents = indexed(scratch / str(number), files)
        for is_held, articles in ((True, held), (False, absent)):
            for x in questions_of(articles)[:: 1 if is_held else _OTHERS]:
                accepted = [answer.text for answer in x.answers or ()]
                judges = partial(_f1, x), partial(is_right, accepted=accepted), partial(_is_its_passage, x)
                yield Case(f"{size} collections", documents, x.question, is_held, *judges)


def _f1(example: Example, answer: str) -> float:
    return score_example(example, answer)[1]


def _is_its_passage(example: Example, passage: str) -> bool:
    return " ".join(example.context.split())[:80] in passage


def trials(qa: Reader, cases: Sequence[Case], is_thorough: bool) -> Iterator[Trial]:
    for number, case in enumerate(cases):
        if is_thorough and case.group != "manuals" and number % _THOROUGH:
            continue
        if found := next(qa._candidates([case.question], case.documents, 1, is_thorough)):
            answers = [one.result["answer"] if case.is_held else "" for one in found]
            passages = [case.is_held and case.is_its_passage(one.result["passage"]) for one in found]
            labels = [float(case.gain(one)) for one in answers], list(map(case.is_right, answers)), passages
            yield Trial(case.group, case.is_held, found, *labels)


def search_rows(cases: Sequence[Case]) -> Iterator[Row]:
    held, lists = [case for case in cases if case.is_held], []
    for case, weight in zip(held, _weights_of(held, 0.5), strict=True):
        found = case.documents._ranked(case.question, 2 * ranking.POOL // 3)
        gains = [case.is_its_passage(one.hit.passage.shown(case.documents._index.is_word).text) for one in found]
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


def save(
    out: Path, train: Path, model: str | None = None, hold_out: int = 40, questions: Path | None = None,
    manuals: Path | None = None, thorough: bool = False, search: bool = False,
) -> int:  # fmt: skip
    if bool(questions) != bool(manuals):
        raise InputError("questions about manuals need both --questions and --manuals")
    qa, articles = Reader.from_pretrained(model), articles_in(train)
    seen = [x for start in range(1, hold_out) for x in articles[start::hold_out]]
    about_manuals = opened(questions, manuals) if questions and manuals else nullcontext(())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, about_manuals as asked:
        cases = [*manual_cases(asked), *squad_cases(articles[::hold_out], seen, Path(scratch))]
        if search:
            return record("weights-search", search_rows(cases), out)
        return record(
            "weights" + "-thorough" * thorough, rows(qa, list(trials(qa, cases, thorough)), thorough, out), out
        )
