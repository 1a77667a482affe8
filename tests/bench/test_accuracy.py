import json
from importlib.util import find_spec
from itertools import combinations

import pytest

from bench.__main__ import main
from bench.harness.articles import scores_of
from bench.harness.headlines import headlines
from bench.quality import accuracy, chart
from reader import InputError, Reader, load_examples
from reader.metric import score
from reader.model.config import MODELS
from tests.reader import toy


@pytest.fixture
def colours(tmp_path):
    return toy.colour_file(tmp_path / "colours.jsonl", 45)


def test_presets_get_one_budget_and_are_scored_as_saved(tmp_path, colours, capsys):
    files = "--train", colours, "--dev", colours, "--vectors", "none", "--out", tmp_path, "--keep", tmp_path / "kept"
    budget = "--examples", 35, "--batch-size", 9, "--seed", 3
    main([str(x) for x in ("accuracy", "--models", "v2", "fast", *files, *budget, *toy.TINY)])
    runs, examples = chart.saved_runs(tmp_path), load_examples(colours)
    assert [(run["model"], run["examples"], run["seed"]) for run in runs] == [("v2", 36, 3), ("fast", 36, 3)]
    for run in runs:
        (folder,) = (tmp_path / "kept").glob(f"{run['model']}-*")
        found = Reader.from_pretrained(folder)([x.question for x in examples], [x.context for x in examples])
        expected = score(examples, {x.id: one["answer"] for x, one in zip(examples, found, strict=True)})
        assert (run["EM"], run["F1"]) == pytest.approx((expected["exact_match"], expected["f1"]), abs=0.005)
    assert "| fast " in capsys.readouterr().out
    assert (tmp_path / chart.PLOT).exists() == bool(find_spec("matplotlib"))


def test_unanswerable_and_unlabelled_questions_score_as_in_evaluate():
    labels = {"answer": "Ada"}, {"is_impossible": True}, {}
    examples = load_examples([{"question": "Who?", "context": "Ada rows the boat."} | label for label in labels])
    assert scores_of(examples, ["Ada", "", "boat"]) == {"EM": 100, "F1": 100}


def test_the_labels_of_runs_that_end_alike_do_not_overlap():
    text = pytest.importorskip("matplotlib.text")
    alike = [{"model": name, "F1": 66 + at / 10, "training_seconds": 300 + at} for at, name in enumerate(MODELS[1:])]
    runs = [{"model": "v1", "F1": 10, "training_seconds": 60}, *alike]
    figure = chart.drawn([run | {"scored_on": "dev", "hardware": "CPU"} for run in runs])
    figure.draw_without_rendering()
    boxes = [text.Text.get_window_extent(label) for label in figure.axes[0].texts]
    assert len(boxes) == len(MODELS) and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_held_out_articles_are_not_trained_on(tmp_path):
    articles = [{"title": str(number), "paragraphs": []} for number in range(7)]
    (tmp_path / "train.json").write_text(json.dumps({"data": articles}))
    paths = accuracy.split(tmp_path / "train.json", 3, tmp_path)
    assert ["".join(x["title"] for x in json.loads(path.read_text())["data"]) for path in paths] == ["1245", "036"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ([], "needs --dev or --hold-out"),
        (["--minutes", "1"], "pass one of"),
        (["--hold-out", "3"], "expected articles"),
        (["--hold-out", "3", "--max-steps", "1"], "--max-steps would change the budget"),
    ],
)
def test_a_run_that_cannot_be_compared_is_refused(tmp_path, colours, more, message):
    with pytest.raises(InputError, match=message):
        main(["accuracy", "--epochs", "1", "--train", str(colours), "--vectors", "none", "--out", str(tmp_path), *more])


def test_f1_by_seconds_of_training_is_a_main_figure(colours):
    (row,) = accuracy.learning(colours, colours, toy.INPUTS / "vectors-clean.txt", [0.5])
    assert row["questions"] == 45 and row["examples"] > 0 and "error" not in row
    for rows, expected in (
        ([row | {"budget_seconds": 30}], {row["F1"], "not measured"}),
        ([row | {"budget_seconds": 30, "error": "eager PyTorch trained"}], {"not measured"}),
        ([], {"not measured"}),
    ):
        assert {figure["measured"] for figure in headlines({"learning": rows}, on_gpu=True)} == expected
