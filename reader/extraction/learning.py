"""Learning a table's fields from its corrected rows, with no settings to choose.

A quarter of the examples are held out while a copy of the model learns the rest. They then adjust each field's
thresholds, give its expected accuracy, and show whether the copy is any better. If so, it goes on to learn them too.
"""

import math
import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from tqdm import tqdm

from reader.errors import InputError
from reader.extraction.accuracy import Accuracy, describe
from reader.extraction.candidates import candidates
from reader.extraction.cells import Cell, Cells
from reader.extraction.examples import Examples
from reader.extraction.lessons import Lessons
from reader.extraction.rows import fields_for
from reader.extraction.thresholds import Outcome, field_from, shifted, shifts_from
from reader.inference.decoding import longest_answer
from reader.inference.opening import open_scorer
from reader.inference.scorer import Scorer
from reader.model.fields import Field
from reader.model.folder import Model

if TYPE_CHECKING:
    from reader.model.runtime import Device

LEAST_EXAMPLES = 5

# The rates and lengths were chosen on other documents than those that docs/tables.md reports on.
_HOLD_OUT_EVERY, _LEAST_HELD_OUT, _MOST_HELD_OUT = 4, 2, 100  # documents
_RATE, _LAST_RATE = 0.007, 0.004  # before and after the held-out examples join in
# The first stage's steps grow as the square root of the number of values and empty cells.
_STEPS_PER_ROOT, _LEAST_STEPS, _MOST_STEPS = 12, 60, 3000
_LAST_STAGE = 0.6  # its steps, as a share of the first stage's
# The least steps between reviews, and the tokens that one may read for each step. Those take a third of a step's time.
_LEAST_BETWEEN_REVIEWS, _TOKENS_PER_STEP = 25, 4000
_SHARES = 1.0, 0.5, 0.25  # of the change in the weights, tried in turn until the model is no worse
_LENGTH_ROOM = 1.25  # the longest value that the model may give, over the longest that it was taught


class Learned(NamedTuple):
    model: Model
    fields: tuple[Field, ...]
    accuracies: list[Accuracy]  # one for each field
    is_changed: bool  # False if training only made the model worse, so that it has its first weights
    had_learned: bool  # whether the first model had learned a table, which may have held these examples

    def report(self) -> str:
        """Each field's expected accuracy, as lines for a terminal."""
        return describe(self.accuracies, self.is_changed, self.had_learned)


def learn(
    scorer: Scorer, examples: Examples, *, fields: Sequence[Field] = (), device: "Device" = None, backend: str = "auto"
) -> Learned:
    """A new model for the examples' questions. `fields` are those that the scorer's model had learned before.

    On a CPU with the same number of threads, the same examples give the same model.
    """
    if len(examples.rows) < LEAST_EXAMPLES:
        raise InputError(f"learning needs at least {LEAST_EXAMPLES} examples, got {len(examples.rows)}")
    with ThreadPoolExecutor(1) as thread:
        thread.submit(import_module, "torch")  # which takes seconds that the first review can use
        course = _Course(scorer, Cells(examples, scorer), device, backend)
        start = course.begin(fields_for(examples.questions, fields))
    expected, final = course.improve(start)
    accuracies = []
    for column, field in enumerate(final.fields):
        own = [cell for cell in course.judged if cell.column == column]
        before, after = (sum(cell in judged.right for cell in own) for judged in (start, expected))
        accuracies.append(Accuracy(field, len(own), before, after))
    return Learned(final.model, tuple(final.fields), accuracies, final is not start, bool(fields))


class _Judged(NamedTuple):
    """A model with its fields, and the held-out cells that it fills in rightly."""

    model: Model
    fields: Sequence[Field]
    right: set[Cell]


class _Course:
    """The stages of learning one table."""

    def __init__(self, scorer: Scorer, cells: Cells, device: "Device", backend: str) -> None:
        self._scorer, self._cells, self._device, self._backend = scorer, cells, device, backend
        self._taught, self._held_out = _split(cells.all)
        self.judged = [cell for cell in self._held_out if not cell.unfound]

        longest = max(label.tokens for cell in cells.all for label in cell.labels)
        room = max(scorer.config.max_answer_len, math.ceil(_LENGTH_ROOM * longest))
        self._config = replace(scorer.config, calibrated=True, max_answer_len=room)
        width = int(min(longest_answer(self._config), scorer.layout.longest))
        self._lessons = Lessons(cells, scorer.layout, width, self._config.max_context)

        steps = round(_STEPS_PER_ROOT * math.sqrt(sum(max(1, len(cell.labels)) for cell in cells.all)))
        self._steps = min(max(steps, _LEAST_STEPS), _MOST_STEPS)

    def begin(self, fields: Sequence[Field]) -> _Judged:
        """Review every cell with the first model. This needs no PyTorch."""
        scorer = self._scorer
        self._review(scorer, self._taught)
        model = Model(Path(), scorer.config, scorer.vocabulary, scorer.weights())
        return _judged(model, fields, self._outcomes(scorer, fields))

    def improve(self, start: _Judged) -> tuple[_Judged, _Judged]:
        """The best model that has not seen the held-out cells, and the final one. Neither is worse than `start`."""
        trained = self._train(start.model._replace(config=self._config), self._taught, self._steps, _RATE)
        unshifted = self._fields(self._taught)
        for share in _SHARES:
            model = _between(start.model, trained, share)
            outcomes = self._outcomes(self._open(model), unshifted)
            shifts = shifts_from(unshifted, outcomes)
            expected = _judged(model, shifted(unshifted, shifts), outcomes)
            if len(expected.right) >= len(start.right):
                break
        else:
            return start, start

        self._review(self._open(model), self._taught)
        model = self._train(model, self._cells.all, round(_LAST_STAGE * self._steps), share * _LAST_RATE)
        fields = shifted(self._fields(self._cells.all), shifts)
        final = _judged(model, fields, self._outcomes(self._open(model), fields))
        return expected, final if len(final.right) >= len(start.right) else expected

    def _train(self, model: Model, cells: Sequence[Cell], steps: int, rate: float) -> Model:
        from reader.extraction.tuning import Tuner

        corpus, threads = self._cells.chunk.corpus, self._scorer.threads
        tuner = Tuner(model, corpus, self._device, self._backend, threads, steps, rate)
        least_gap = max(_LEAST_BETWEEN_REVIEWS, sum(cell.tokens for cell in cells) / _TOKENS_PER_STEP)
        gap = math.ceil(steps / max(1, round(steps / least_gap)))
        self._lessons.choose(cells)
        for step in tqdm(range(1, steps + 1), "learning", unit="step", disable=None, leave=False):
            tuner.teach(self._lessons.draw(step), step)
            if step % gap == 0 and step < steps:
                self._review(self._open(tuner.model()), cells)
                self._lessons.choose(cells)
        return tuner.model()

    def _review(self, scorer: Scorer, cells: Sequence[Cell]) -> None:
        readings = self._cells.read(scorer, cells)
        for cell, reading in tqdm(readings, "reading examples", len(cells), unit="cell", disable=None, leave=False):
            self._lessons.review(cell, reading.logits)

    def _outcomes(self, scorer: Scorer, fields: Sequence[Field]) -> list[Outcome]:
        """Those of the held-out cells that can be judged. The same reading serves as their review."""
        outcomes = []
        for cell, reading in self._cells.read(scorer, self._held_out):
            self._lessons.review(cell, reading.logits)
            if not cell.unfound:
                outcomes.append(Outcome(cell, candidates(scorer, fields[cell.column], reading)))
        return outcomes

    def _fields(self, cells: Sequence[Cell]) -> list[Field]:
        return [
            field_from(question, [cell for cell in cells if cell.column == column])
            for column, question in enumerate(self._cells.questions)
        ]

    def _open(self, model: Model) -> Scorer:
        return open_scorer(model, self._device, self._backend, "auto", self._scorer.threads)


def _split(cells: Sequence[Cell]) -> tuple[list[Cell], list[Cell]]:
    """The cells to teach, and those to hold out. Copies of a document stay together.

    Documents are sorted by the columns that they fill, so that an even draw from them holds out some of each sort.
    """
    by_text = defaultdict(list)
    for cell in cells:
        by_text[cell.text].append(cell)
    if sum(any(cell.labels for cell in own) for own in by_text.values()) < _LEAST_HELD_OUT:
        raise InputError("nothing to learn: fewer than two of the examples' documents hold any of their values")

    def order(own: list[Cell]) -> tuple[list[bool], int]:
        return [bool(cell.labels) for cell in own], zlib.crc32(own[0].text.encode(errors="replace"))

    documents = sorted(by_text.values(), key=order)
    count = min(max(len(documents) // _HOLD_OUT_EVERY, _LEAST_HELD_OUT), _MOST_HELD_OUT, len(documents) // 2)
    drawn = {(2 * number + 1) * len(documents) // (2 * count) for number in range(count)}
    taught = [cell for number, own in enumerate(documents) if number not in drawn for cell in own]
    return taught, [cell for number in sorted(drawn) for cell in documents[number]]


def _between(start: Model, trained: Model, share: float) -> Model:
    """The model that has only a share of the change in each weight."""
    weights = {name: (1 - share) * start.weights[name] + share * array for name, array in trained.weights.items()}
    return trained._replace(weights=weights)


def _judged(model: Model, fields: Sequence[Field], outcomes: Sequence[Outcome]) -> _Judged:
    return _Judged(model, fields, {one.cell for one in outcomes if one.is_right(fields[one.cell.column])})
