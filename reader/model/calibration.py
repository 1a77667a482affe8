"""The weights with which `Reader.ask` orders answers and scores them. They are stored beside the model's own."""

import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from reader.formats.files import parse_json
from reader.formats.migrations import current_calibration
from reader.model import bundled
from reader.model.folder import CALIBRATION, reading

FORMAT_VERSION = 2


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
    meaning: float  # the cosine of its passage's vector with the question's, or 0 in a search by words only


class Weights(NamedTuple):
    order: Evidence  # of a softmax over all of a question's answers
    score: Evidence  # of a logistic function, with the next two
    agreement: float  # for what the answers with the same words hold of that softmax
    constant: float
    threshold: float  # the least score that is given by default


class Mode(NamedTuple):
    """A way of asking. Each has weights of its own, as its evidence differs."""

    thorough: bool
    words_only: bool


_NAMES = {
    Mode(thorough=False, words_only=False): "default",
    Mode(thorough=True, words_only=False): "thorough",
    Mode(thorough=False, words_only=True): "words_only",
    Mode(thorough=True, words_only=True): "thorough_words_only",
}


class Calibration(NamedTuple):
    """A model's weights for each mode. The bundled model's serve for any mode that it lacks."""

    weights: Mapping[Mode, Weights] = {}  # that the model came with
    refitted: Mapping[Mode, Weights] = {}  # on the user's questions. They take the place of the others

    def mode(self, thorough: bool, words_only: bool) -> Mode:
        """A model that came with weights for words alone is asked by words, so that its scores keep their meaning."""
        wanted, by_words = Mode(bool(thorough), words_only), Mode(bool(thorough), True)
        if by_words in self.weights and wanted not in self.weights and wanted not in self.refitted:
            return by_words
        return wanted

    def current(self, mode: Mode) -> Weights:
        return self.refitted.get(mode) or self.original(mode)

    def original(self, mode: Mode) -> Weights:
        return self.weights.get(mode) or bundled_calibration().weights[mode]

    def as_bytes(self) -> bytes:
        stored = {"format_version": FORMAT_VERSION} | _by_name(self.weights)
        if self.refitted:
            stored["refitted"] = _by_name(self.refitted)
        return f"{json.dumps(stored, indent=2)}\n".encode()


def own_calibration(folder: Path) -> Calibration | None:
    """The calibration in a model's folder, if it has one. Training writes none."""
    return _load(folder / CALIBRATION) if (folder / CALIBRATION).exists() else None


@cache
def bundled_calibration() -> Calibration:
    return _load(bundled.FOLDER / CALIBRATION)


def _load(path: Path) -> Calibration:
    with reading(path):
        stored = current_calibration(parse_json(path.read_text("utf-8-sig")), FORMAT_VERSION)
        refitted = stored.pop("refitted", {})
        return Calibration(_by_mode(stored), _by_mode(refitted))


def _by_name(weights: Mapping[Mode, Weights]) -> dict[str, Any]:
    return {name: _as_dict(weights[mode]) for mode, name in _NAMES.items() if mode in weights}


def _by_mode(stored: Any) -> dict[Mode, Weights]:
    if unknown := set(stored) - set(_NAMES.values()):
        raise ValueError(f"expected weights for {', '.join(_NAMES.values())}, got {min(unknown)!r:.40}")
    return {mode: _from_dict(Weights, stored[name]) for mode, name in _NAMES.items() if name in stored}


def _as_dict(value: Any) -> Any:
    return {name: _as_dict(part) for name, part in value._asdict().items()} if hasattr(value, "_asdict") else value


def _from_dict(kind: Any, stored: Any) -> Any:
    if kind is not float:
        return kind(*(_from_dict(part, stored[name]) for name, part in kind.__annotations__.items()))
    if type(stored) not in (int, float) or not abs(stored) < 1e6:
        raise ValueError(f"expected a number under a million, got {stored!r:.40}")
    return stored
