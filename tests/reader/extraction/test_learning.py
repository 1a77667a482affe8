import random
from pathlib import Path

import numpy as np
import pytest
import torch

from reader import Reader
from reader.documents.blocks import Line
from reader.documents.passages import Passage
from reader.errors import InputError
from reader.extraction import learning
from reader.extraction.cells import Cells
from reader.extraction.examples import Example, Examples, Typed
from reader.extraction.lessons import Lessons
from reader.extraction.values import read_values
from reader.inference.opening import open_scorer
from reader.model.fields import Field

STORED = Path(__file__).parents[2] / "stored"
QUESTIONS = ["Crew", "Repairs finished"]
NAMES = ["Ada Lind", "Bo Osk", "Cy Tarn", "Di Quay", "Ed Norden", "Flo Fenwyke", "Gus Holt", "Hal Marsh", "Ivy Stone"]


def log(number):
    """A ferry's log, and its cells. The crew are two or three, and every third ferry is still being repaired."""
    chance = random.Random(number)
    owner, *crew = chance.sample(NAMES, 3 + number % 2)
    day, year = chance.randint(1, 28), chance.randint(1990, 2020)
    lines = [f"The ferry belongs to {owner}.", f"On board were {' and '.join(crew)}.", f"It sank on 2 May {year}."]
    if number % 3:
        lines.append(f"It sailed again on {day} June {year}.")
    chance.shuffle(lines)
    cells = [Typed(name.upper()) for name in crew], [Typed(f"{year}-06-{day:02}")] if number % 3 else []
    passages = [Passage([], [Line(text, line)], None) for line, text in enumerate(lines, 1)]
    return Example(f"{number}.txt", Path(), passages, dict(zip(QUESTIONS, cells, strict=True)))


def logs(count):
    return Examples(QUESTIONS, [log(number) for number in range(count)])


def right_cells(scorer, fields, rows):
    right = 0
    for row, (crew, days) in zip(rows, read_values(scorer, fields, (row.passages for row in rows)), strict=True):
        right += {value.answer.upper() for value in crew} == {typed.text for typed in row.cells["Crew"]}
        wanted = [f"{int(typed.text[-2:])} June {typed.text[:4]}" for typed in row.cells["Repairs finished"]]
        right += [value.answer for value in days] == wanted
    return right


def are_equal(first, second):
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.fixture
def briefly(monkeypatch):
    monkeypatch.setattr(learning, "_MOST_STEPS", 3)


def test_it_learns_several_values_and_empty_cells_from_a_few_examples(qa):
    before = {name: array.copy() for name, array in qa._scorer.weights().items()}
    learned, unseen = learning.learn(qa._scorer, logs(8)), [log(number) for number in range(100, 130)]
    assert right_cells(qa._scorer, [Field(one) for one in QUESTIONS], unseen) < 30
    assert right_cells(open_scorer(learned.model, None, "auto", "auto"), learned.fields, unseen) >= 55
    assert are_equal(before, qa._scorer.weights())
    assert [field.kind for field in learned.fields] == ["text", "date"]
    assert "Crew" in learned.report() and "0% (0 of 2)" in learned.report() and "100% (2 of 2)" in learned.report()


def test_it_repeats_and_leaves_the_callers_state_alone(qa, briefly):
    first = learning.learn(qa._scorer, logs(5))
    torch.manual_seed(5)
    state = torch.get_rng_state()
    with torch.inference_mode():
        second = learning.learn(qa._scorer, logs(5))
    assert first.is_changed and are_equal(first.model.weights, second.model.weights) and first.fields == second.fields
    assert torch.equal(state, torch.get_rng_state())


def test_training_that_does_harm_is_thrown_away(qa, briefly, monkeypatch):
    monkeypatch.setattr(learning, "_RATE", 5.0)
    question = "Who owns the ferry?"
    rows = []
    for row in logs(8).rows:
        (line,) = (passage.lines[0].text for passage in row.passages if "belongs" in passage.lines[0].text)
        rows.append(row._replace(cells={question: [Typed(line.split(" to ")[1][:-1])]}))
    learned = learning.learn(qa._scorer, Examples([question], rows))
    assert are_equal(learned.model.weights, qa._scorer.weights()) and learned.fields == (Field(question),)
    assert learned.accuracies[0][1:] == (2, 2, 2) and "the model is as it was" in learned.report()


@pytest.mark.parametrize("folder", ["version-1", "presets/v1", "presets/dcn", "presets/rasor"])
def test_any_model_can_learn(folder, briefly):
    scorer = Reader.from_pretrained(STORED / folder, device="cpu", backend="eager")._scorer
    learned = learning.learn(scorer, logs(5), device="cpu", backend="eager")
    assert all(np.isfinite(array).all() for array in learned.model.weights.values())
    assert not are_equal(learned.model.weights, scorer.weights()) and learned.model.config.weighs_absence


def test_a_value_that_is_not_in_its_document_is_named_and_makes_no_other_span_wrong(qa):
    row = log(0)
    row.cells["Crew"][1], row.cells["Repairs finished"] = Typed("Zed Nobody"), [Typed("2031-01-01")]
    with pytest.warns(UserWarning) as warned:
        cells = Cells(Examples(QUESTIONS, [row]), qa._scorer)
    assert '0.txt: "Zed Nobody", under "Crew", is not in the document' in str(warned[0].message) and len(warned) == 2

    lessons = Lessons(cells, qa._scorer.layout, 30, 600)
    for cell, reading in cells.read(qa._scorer, cells.all):
        lessons.review(cell, reading.logits)
    lessons.choose(cells.all)
    lesson, ((first, last),) = lessons.draw(1), cells.all[0].labels[0].spans
    assert not lesson.right[:, 0].any() and (lesson.rows["example"] == 0).all()
    _, starts, extents = lesson.competing[:, 1:].reshape(len(lesson.rows), -1, 30).nonzero()
    assert (starts <= last).all() and (starts + extents >= first).all()


def test_too_little_to_learn_from_is_refused(qa):
    with pytest.raises(InputError, match="at least 5 examples, got 4"):
        learning.learn(qa._scorer, logs(4))
    empty = [row._replace(cells={question: [] for question in QUESTIONS}) for row in logs(5).rows]
    with pytest.raises(InputError, match="nothing to learn"):
        learning.learn(qa._scorer, Examples(QUESTIONS, empty))
