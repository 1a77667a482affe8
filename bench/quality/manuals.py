"""How often `Reader.ask` is right about real manuals.

Each line of the questions' file is an object with `question`; `collection`, the name of its manual's folder; `split`,
which is "fit" or "test"; `answers`, which is empty if the manual does not say; and `evidence`, the places that answer
it, each a list of strings that a right passage holds.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench.harness.results import Row, record
from reader import Documents, Reader
from reader.errors import InputError
from reader.formats.files import json_values, read_text
from reader.reports.checks import SPARE_WORDS
from reader.reports.citations import SURE

_RESULTS = 5
_LONGEST_PASSAGE = 2000  # characters, so that giving more text does not pay


class Question(NamedTuple):
    question: str
    collection: str
    split: str
    answers: list[str]
    evidence: list[list[str]]

    def accepts(self, answer: str) -> bool:
        """One of two letters or fewer, such as "-s", must stand as it is written."""
        for accepted in self.answers:
            as_written = re.search(rf"(?i)(?<![\w.-]){re.escape(accepted)}(?!\w|\.\d)", answer)
            is_held = _spaced(accepted) in _spaced(answer) if len(_spaced(accepted).strip()) > 2 else as_written
            if is_held and len(answer.split()) - len(accepted.split()) <= SPARE_WORDS:
                return True
        return False

    def is_answered_in(self, passage: str) -> bool:
        words = _spaced(passage) if len(passage) <= _LONGEST_PASSAGE else ""
        return any(all(_spaced(part) in words for part in place) for place in self.evidence)


class Outcome(NamedTuple):
    asked: Question
    score: float
    is_right: bool
    passages: list[bool]  # whether each is right


Asked = Sequence[tuple[Question, Documents]]


def opened(path: Path, folder: Path, words_only: bool = False) -> Asked:
    """Each question, with its manual. The indexes stay in the cache, as embedding them takes minutes."""
    try:
        asked = [Question(*(row[name] for name in Question._fields)) for row in json_values(read_text(path))]  # type: ignore[index]
    except (KeyError, TypeError):
        raise InputError(f"{path}: expected lines with {', '.join(Question._fields)}") from None
    manuals = {name: Documents(folder / name, words_only=words_only) for name in {one.collection for one in asked}}
    return [(one, manuals[one.collection]) for one in asked]


def save(
    out: Path,
    questions: Path,
    manuals: Path,
    model: str | None = None,
    thorough: bool = False,
    words_only: bool = False,
) -> int:
    found = rows(Reader.from_pretrained(model), opened(questions, manuals, words_only), thorough)
    return record(result_name("manuals", thorough, words_only), found, out)


def result_name(benchmark: str, thorough: bool, words_only: bool) -> str:
    return benchmark + ("-thorough" if thorough else "") + ("-words-only" if words_only else "")


def outcome(qa: Reader, asked: Question, documents: Documents, thorough: bool) -> Outcome:
    found = qa.ask(asked.question, documents, _RESULTS, 0, thorough)
    passages = dict.fromkeys(one["passage"] for one in found)
    score, answer = (found[0]["score"], found[0]["answer"]) if found else (0, "")
    return Outcome(asked, score, asked.accepts(answer), list(map(asked.is_answered_in, passages)))


def rows(qa: Reader, asked: Asked, thorough: bool) -> Iterator[Row]:
    outcomes = [outcome(qa, *pair, thorough) for pair in asked]
    threshold = qa._weights(asked[0][1], thorough).threshold
    for split in ("all", *sorted({one.asked.split for one in outcomes})):
        chosen = [one for one in outcomes if split in ("all", one.asked.split)]
        answerable = [one for one in chosen if one.asked.answers]
        flags = {
            "right_first": [one.is_right for one in answerable],
            "passage_first": [any(one.passages[:1]) for one in answerable],
            "passage_in_3": [any(one.passages[:3]) for one in answerable],
            "right_when_sure": [one.is_right for one in chosen if one.score >= SURE],
            "sure_and_right": [one.is_right and one.score >= SURE for one in answerable],
            "answered": [one.score >= threshold for one in answerable],
            "declined": [one.score < threshold for one in chosen if not one.asked.answers],
        }
        percentages = {name: 100 * sum(each) / len(each) if each else None for name, each in flags.items()}
        yield {"split": split, "questions": len(chosen)} | percentages


def _spaced(text: str) -> str:
    return " " + re.sub("[^a-z0-9]+", " ", text.lower()).strip() + " "
