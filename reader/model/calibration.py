"""The weights with which `Reader.ask` orders answers and scores them. They are stored beside the model's own."""

import json
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reader.formats.files import parse_json
from reader.formats.migrations import without_version
from reader.model import bundled
from reader.model.folder import CALIBRATION, reading

FORMAT_VERSION = 1


class Evidence(NamedTuple):
    """What is known of one answer. A share of the question's terms weighs each by its rarity."""

    search: float  # the log of its passage's share in the search
    ranker: float  # the cross-encoder's logit for that passage, or 0 if there is none
    presence: float  # the reader's probability that the passage has any answer
    reading: float  # the log of its probability for this one
    sureness: float  # that probability itself
    within: float  # the share of `presence` that falls on it, or on a part of it
    complete: float  # 1 if no word follows it before a punctuation mark or a line's end
    heading: float  # 1 if it stands in a heading
    number: float  # if the question wants a number, 1 if it has one and -1 if not
    sentence: float  # the share of the question's terms in its sentence and its headings
    unknown: float  # the share of them that no passage has


class Weights(NamedTuple):
    order: Evidence  # of a softmax over all of a question's answers
    score: Evidence  # of a logistic function, with the next two
    agreement: float  # for what the answers with the same words hold of that softmax
    constant: float
    threshold: float  # the least score that is given by default


class Calibration(NamedTuple):
    default: Weights
    thorough: Weights

    def as_bytes(self) -> bytes:
        stored = {"format_version": FORMAT_VERSION} | _as_dict(self)
        return f"{json.dumps(stored, indent=2)}\n".encode()


def own_calibration(folder: Path) -> Calibration | None:
    """Training leaves a model with none."""
    return _load(folder / CALIBRATION) if (folder / CALIBRATION).exists() else None


@cache
def bundled_calibration() -> Calibration:
    return _load(bundled.FOLDER / CALIBRATION)


def _load(path: Path) -> Calibration:
    with reading(path):
        return _from_dict(Calibration, without_version(parse_json(path.read_text("utf-8-sig")), FORMAT_VERSION))


def _as_dict(value: Any) -> Any:
    return {name: _as_dict(part) for name, part in value._asdict().items()} if hasattr(value, "_asdict") else value


def _from_dict(kind: Any, stored: Any) -> Any:
    if kind is not float:
        return kind(*(_from_dict(part, stored[name]) for name, part in kind.__annotations__.items()))
    if type(stored) not in (int, float) or not abs(stored) < 1e6:
        raise ValueError(f"expected a number under a million, got {stored!r:.40}")
    return stored
