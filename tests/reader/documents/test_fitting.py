"""A model's own weights for the score: those that a release stored, and those that `--fit` makes."""

import json
import math
import shutil

import numpy as np
import pytest

from reader import Documents, InputError, Reader, ask
from reader.inference import regression, scoring
from reader.model import bundled
from reader.model.calibration import Mode, bundled_calibration, own_calibration
from reader.model.folder import CALIBRATION
from tests.reader import toy
from tests.reader.documents import files

RELEASED = toy.INPUTS.parent / "stored" / "ask-calibration-1.json"
DEFAULT = Mode(thorough=False, words_only=False)
THINGS = "gate boat lamp kite coat tent barn vase".split()  # noqa: SIM905

pytestmark = pytest.mark.usefixtures("no_workers")


@pytest.fixture
def mine(model, tmp_path):
    Reader.from_pretrained(model).save_pretrained(tmp_path / "mine")
    return tmp_path / "mine"


@pytest.fixture
def check(tmp_path, mine, capsys):
    """Runs --check on questions that the toy model answers rightly."""
    for thing in THINGS:
        files.text(tmp_path / "docs" / f"{thing}.txt", f"the old {thing} stood near some green road")

    def run(count, *more):
        rows = [f"Which {THINGS[number % 8]}{'?' * (1 + number // 8)},green" for number in range(count)]
        sheet = files.text(tmp_path / "questions.csv", "\n".join(["question,answer", *rows]))
        ask.main([str(tmp_path / "docs"), "--model", str(mine), "--check", str(sheet), *more])
        return capsys.readouterr()

    return run


def test_a_releases_weights_give_the_scores_that_they_gave(mine):
    shutil.copy(RELEASED, mine / CALIBRATION)
    qa, stored = Reader.from_pretrained(mine), json.loads(RELEASED.read_text())["default"]
    texts = {"a": "the old gate stood near some green road", "b": "a red door", "c": "the blue gate and the wall"}
    by_words, by_both = Documents.from_texts(texts, words_only=True), Documents.from_texts(texts)
    found = qa.ask("Which gate?", by_both, threshold=0)
    assert found == qa.ask("Which gate?", by_words, threshold=0)
    weights = qa._weights(by_both, thorough=False)
    first, agreement = next(scoring.ordered(next(qa._candidates(["Which gate?"], by_words, 3, False)), weights.order))
    logit = sum(weight * getattr(first.evidence, name) for name, weight in stored["score"].items())
    logit += stored["agreement"] * agreement + stored["constant"]
    assert found[0]["score"] == pytest.approx(1 / (1 + math.exp(-logit))) and weights.threshold == 0.39
    assert weights.order._asdict() == stored["order"] | {"meaning": 0}
    qa.save_pretrained(copy := mine.with_name("copy"))
    assert own_calibration(copy) == own_calibration(mine) and qa._weights(by_both, thorough=True).threshold == 0.4


def test_a_fit_follows_the_questions_as_far_as_their_number_allows(check, mine, tmp_path):
    def logit():
        score = Reader.from_pretrained(mine).ask("Which gate?", Documents(tmp_path / "docs"), threshold=0)[0]["score"]
        return math.log(score / (1 - score))

    before = logit()
    assert str(mine / CALIBRATION) in check(1, "--fit").out
    after_one = logit()
    report = json.loads(check(40, "--fit", "--json").out)
    assert report["refitted"]["right_first"] == {"count": 40, "of": 40}
    assert before <= after_one < min(before + 0.5, logit())


def test_a_fit_loses_nothing_and_repeating_it_changes_nothing(check, mine, noting):
    shutil.copy(RELEASED, mine / CALIBRATION)
    released = own_calibration(mine)
    assert "by words only" in check(8).err and noting.taken() == []
    check(8, "--fit")
    once = (mine / CALIBRATION).read_bytes()
    assert "by words only" not in check(8).err + check(8, "--fit").err and (mine / CALIBRATION).read_bytes() == once
    check(8, "--fit", "--words-only")
    own = own_calibration(mine)
    assert own.weights == released.weights and set(own.refitted) == {DEFAULT, Mode(False, True)}
    assert own.mode(False, False) == DEFAULT and own.mode(True, False) == Mode(True, True)
    assert own.current(DEFAULT).threshold == bundled_calibration().current(DEFAULT).threshold


def test_a_fit_that_cannot_be_made_is_refused_and_writes_nothing(check, mine, tmp_path):
    sheet, docs = str(files.text(tmp_path / "wrong.csv", "question,answer\nWhich gate?,purple")), str(tmp_path / "docs")
    (linked := shutil.copytree(mine, tmp_path / "linked") / CALIBRATION).symlink_to(bundled.FOLDER / CALIBRATION)
    before = linked.read_bytes()
    for flags, message in [
        (["--model", mine], "add --check"),
        (["--check", sheet], "a model of your own"),
        *((["--check", sheet, "--model", x], "of your own") for x in ("bundled", bundled.FOLDER, linked.parent, "a/b")),
        (["--check", sheet, "--model", mine], "nothing to fit"),
    ]:
        with pytest.raises(InputError, match=message):
            ask.main([docs, "--fit", *map(str, flags)])
    assert linked.read_bytes() == before and own_calibration(mine) is None


def test_the_regressions_recover_known_weights_from_nothing_or_from_other_weights():
    odds_of_three = [([[1, 5], [0, 5]], [won, 1 - won], 1000.0) for won in (1, 1, 1, 0)]
    assert regression.order_weights(odds_of_three) == pytest.approx([np.log(3), 0], abs=0.05)
    assert regression.order_weights(odds_of_three, [2, 7]) == pytest.approx([np.log(3), 7], abs=0.05)
    for start in (None, [1, 1]):
        fitted = regression.score_weights([[0], [1]], [0.25, 0.75], [10_000, 10_000], start)
        assert fitted == pytest.approx([2 * np.log(3), -np.log(3)], abs=0.1)
