"""Fit the weights of the search and of the score, on manuals' `fit` questions and on SQuAD's held-out articles."""

import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.harness.articles import Article, articles_in, indexed, questions_of
from bench.harness.results import Row, record
from bench.quality import names
from bench.quality.manuals import Asked, opened, result_name
from reader import Documents, Reader
from reader.documents import ranking
from reader.errors import InputError
from reader.formats.examples import Example
from reader.formats.storage import write_file
from reader.inference import fitting, regression, scoring
from reader.metric import score_example
from reader.model.calibration import Calibration, Mode, Weights
from reader.model.folder import CALIBRATION
from reader.reports.checks import is_right

_ARTICLES = 48  # in a large collection, as in dev
_PARAGRAPHS, _SMALL = 4, 4  # in a small one, and how many of those an article gives
_OTHERS = 4  # one in so many of the questions that a collection cannot answer is asked
_THOROUGH = 32  # and one in so many of SQuAD's thoroughly, which is slow
_WEIGHTS = {"manuals": 1, "large collections": 0.7, "small collections": 0.3, "names": 0.6}  # of a whole group
_SEEN = 0.3  # SQuAD counts for only this much in the thorough score, whose reader was trained on it
# BM25's weight is tied to that of the share of words, at this ratio. They say so much the same that a free fit makes it
# negative, yet only BM25 counts the words of a file's name.
_BM25_SHARE = 0.25
_ANSWERED, _HIGHEST_THRESHOLD = 0.82, 0.4


class Case(NamedTuple):
    group: str
    documents: Documents
    question: str
    is_held: bool  # whether the documents have its answer
    gain: Callable[[str], float]  # of an answer: its F1, or whether it is right
    is_right: Callable[[str], bool]
    is_its_passage: Callable[[str], bool]


class Outcome(NamedTuple):
    group: str
    is_held: bool
    gains: list[float]  # of each of the trial's candidates
    trial: fitting.Trial


def manual_cases(asked: Asked) -> list[Case]:
    fit = [(one, documents) for one, documents in asked if one.split == "fit"]
    return [
        Case("manuals", held, x.question, bool(x.answers), x.accepts, x.accepts, x.is_answered_in) for x, held in fit
    ]


def name_cases(asked: Asked) -> Iterator[Case]:
    """They keep the search true to exact names. No answer to them is known, so the score is not fitted on them."""
    for documents in dict.fromkeys(documents for _, documents in asked):
        for one in names.look_ups(documents, "fit"):
            yield Case("names", documents, one.question, True, lambda _: 0, lambda _: False, one.is_answered_in)


def squad_cases(unseen: Sequence[Article], seen: Sequence[Article], scratch: Path, words_only: bool) -> Iterator[Case]:
    """Two large collections each hold half of the unseen articles. A small one is also asked about what follows it."""
    plans = [
        ("large", [*unseen[half::2], *seen[half::2]][:_ARTICLES], unseen[half::2], unseen[1 - half :: 2])
        for half in (0, 1)
    ]
    for title, paragraphs in unseen:
        parts = [Article(title, paragraphs[at : at + _PARAGRAPHS]) for at in range(0, len(paragraphs), _PARAGRAPHS)]
        plans += [("small", [part], [part], [after]) for part, after in zip(parts[:_SMALL], parts[1:], strict=False)]
    for number, (size, files, held, absent) in enumerate(plans):
        documents = indexed(scratch / str(number), files, words_only)
        for is_held, articles in ((True, held), (False, absent)):
            for x in questions_of(articles)[:: 1 if is_held else _OTHERS]:
                accepted = [answer.text for answer in x.answers or ()]
                judges = partial(_f1, x), partial(is_right, accepted=accepted), partial(_is_its_passage, x)
                yield Case(f"{size} collections", documents, x.question, is_held, *judges)


def _f1(example: Example, answer: str) -> float:
    return score_example(example, answer)[1]


def _is_its_passage(example: Example, passage: str) -> bool:
    return " ".join(example.context.split())[:80] in passage


def outcomes(qa: Reader, cases: Sequence[Case], is_thorough: bool) -> Iterator[Outcome]:
    """In manuals the order serves the passage as much as the answer."""
    for number, case in enumerate(cases):
        if is_thorough and case.group != "manuals" and number % _THOROUGH:
            continue
        if found := next(qa._candidates([case.question], case.documents, 1, is_thorough)):
            answers = [one.result["answer"] if case.is_held else "" for one in found]
            gains = [float(case.gain(one)) for one in answers]
            goals = [[gain**3 for gain in gains]]  # so that a half-right answer earns little
            if case.group == "manuals":
                goals.append([float(case.is_its_passage(one.result["passage"])) for one in found])
            trial = fitting.Trial(found, list(map(case.is_right, answers)), goals)
            yield Outcome(case.group, case.is_held, gains, trial)


def search_rows(cases: Sequence[Case]) -> Iterator[Row]:
    held, lists = [case for case in cases if case.is_held], []
    for case, weight in zip(held, _weights_of(held, 0.5), strict=True):
        found = case.documents._ranked(case.question, 2 * ranking.POOL // 3)
        gains = [case.is_its_passage(one.hit.passage.shown(case.documents._index.is_word).text) for one in found]
        tied = [(_BM25_SHARE * one.match.search + one.match.words, *one.match[2:]) for one in found]
        lists.append((tied, gains, weight))
    words, *others = regression.order_weights(lists)
    weights = ranking.Match(round(_BM25_SHARE * words, 2), words, *others)._asdict().items()
    yield from ({"measure": name, "value": value} for name, value in weights)


def _weights_of(members: Sequence[Case] | Sequence[Outcome], squad: float) -> list[float]:
    counts = Counter(one.group for one in members)
    return [_WEIGHTS[one.group] * (squad if "collections" in one.group else 1) / counts[one.group] for one in members]


def fitted(done: Sequence[Outcome], is_thorough: bool) -> Weights:
    """The threshold is the highest at which the large collections still answer enough of their own questions."""
    shares = _weights_of(done, _SEEN if is_thorough else 1)
    weights = fitting.fitted([one.trial._replace(weight=share) for one, share in zip(done, shares, strict=True)])
    own = [first(x, weights)[0] for x in done if x.is_held and x.group == "large collections"] or [1.0]
    return weights._replace(threshold=min(round(float(np.quantile(own, 1 - _ANSWERED)), 2), _HIGHEST_THRESHOLD))


def first(outcome: Outcome, weights: Weights) -> tuple[float, float]:
    """The first answer's score and gain."""
    (result,) = scoring.scored(found := outcome.trial.found, weights, 1)
    return result["score"], outcome.gains[[one.result for one in found].index(result | {"score": 0})]


def rows(qa: Reader, done: Sequence[Outcome], mode: Mode, out: Path) -> Iterator[Row]:
    """It also writes the model's calibration, with these weights and without any refit, into `out`."""
    weights = fitted(done, mode.thorough)
    write_file(out / CALIBRATION, Calibration({**qa._own_calibration().weights, mode: weights}).as_bytes())
    values = {"threshold": weights.threshold}
    for group in dict.fromkeys(outcome.group for outcome in done):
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
    manuals: Path | None = None, thorough: bool = False, search: bool = False, words_only: bool = False,
    every: int = 1,
) -> int:  # fmt: skip
    if bool(questions) != bool(manuals):
        raise InputError("questions about manuals need both --questions and --manuals")
    qa, articles = Reader.from_pretrained(model), articles_in(train)
    seen = [x for start in range(1, hold_out) for x in articles[start::hold_out]]
    asked = opened(questions, manuals, words_only) if questions and manuals else ()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        about_squad = list(squad_cases(articles[::hold_out], seen, Path(scratch), words_only))
        cases = [*manual_cases(asked), *about_squad[::every]]
        if search:
            return record("weights-search", search_rows([*cases, *name_cases(asked)]), out)
        mode, done = Mode(thorough, cases[-1].documents.words_only), list(outcomes(qa, cases, thorough))
        return record(result_name("weights", *mode), rows(qa, done, mode, out), out)
