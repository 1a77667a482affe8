import json
import sys

import pytest

from reader import load_examples
from reader.analyze import main
from reader.data.corpus import training_corpus
from reader.errors import InputError

CONTEXT = "The bridge has 12 stone arches"
ROWS = [
    {"question": "How many arches", "context": CONTEXT, "answer": "12"},
    {"question": "Built of what", "context": CONTEXT, "answers": ["rock", "stone"]},
    {"question": "What stands", "context": CONTEXT, "answer": "an old mill"},
    {"question": "By whom", "context": "Ada did", "answers": []},
]


@pytest.fixture
def analyze(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def analyze(*options, rows=ROWS):
        (tmp_path / "data").write_text(json.dumps(rows))
        main(["data", *options])
        out, err = capsys.readouterr()
        return [" ".join(line.split()) for line in (out + err).splitlines()]

    return analyze


def test_tables_and_picture(analyze, tmp_path):
    (tmp_path / "vectors").write_text("the 1\narches 2\nAda 3\nBRIDGE 4\n")
    (tmp_path / "predictions").write_text(json.dumps({"1": "12", "2": "stone arches", "3": "bridge", "4": ""}))
    lines = analyze("--vectors", "vectors", "--predictions", "predictions")
    assert set(lines) >= {
        "Questions: 3 answered, 1 unanswerable, 0 unlabelled",
        "context 2 4.0 2 6 6",
        "answer is not in the context 1 3",
        "context has two tokens or fewer 0",
        "answer lies past the context 0",
        "tokens 18 22.22%",
        "distinct words 17 17.65%",
        "how many/much 1 100.0 100.0",
        "what 2 0.0 33.3",
        "1 2 50.0 83.3",
        "no answer 1 100.0 100.0",
    }
    misses = lines[lines.index("Worst misses (2 of 2)") + 1 :]
    assert misses[:4] == [
        "3 (F1 0): What stands",
        "expected: an old mill",
        "predicted: bridge",
        "2 (F1 67): Built of what",
    ]
    assert (tmp_path / "lengths.png").read_bytes().startswith(b"\x89PNG")


def test_malformed_examples_are_those_that_training_filters(analyze, tmp_path):
    lines = analyze(rows=[*ROWS, {"question": "Who", "context": "Ada did", "answer": "Ada"}])
    assert {"context has two tokens or fewer 1 5", "answer is not in the context 1 3"} <= set(lines)
    assert set(training_corpus(load_examples(tmp_path / "data"), 600, 128)[0].rows["example"] + 1) == {1, 2, 4}


def test_an_unlabelled_file(analyze, tmp_path):
    lines = analyze("--out", "new/lengths.svg", rows=[{"question": "Who", "context": CONTEXT}])
    assert "Questions: 0 answered, 0 unanswerable, 1 unlabelled" in lines
    assert "<svg" in (tmp_path / "new" / "lengths.svg").read_text()


def test_without_matplotlib_the_rest_is_printed(analyze, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    lines = analyze()
    assert "context 2 4.0 2 6 6" in lines
    assert 'pip install "fused-reader[plot]"' in lines[-1]
    assert not (tmp_path / "lengths.png").exists()


@pytest.mark.parametrize(("out", "message"), [("lengths.txt", "must end in"), ("data/lengths.png", "cannot write")])
def test_a_bad_picture_path_is_refused(analyze, out, message):
    with pytest.raises(InputError, match=message):
        analyze("--out", out)


@pytest.mark.parametrize(("right", "interval"), [(10, "72.2 to 100.0"), (5, "23.7 to 76.3"), (0, "0.0 to 27.8")])
def test_f1_comes_with_an_interval(analyze, tmp_path, right, interval):
    (tmp_path / "p").write_text(json.dumps({str(n + 1): "12" if n < right else "stone" for n in range(10)}))
    line = f"EM {10 * right}.0, F1 {10 * right}.0 (95% interval {interval}, from 10 questions)"
    assert line in analyze("--predictions", "p", rows=ROWS[:1] * 10)


def test_the_page_of_misses_marks_both_answers_and_keeps_text_as_text(analyze, tmp_path):
    rows = [*ROWS, {"question": "<script>", "context": "far " * 500 + "<b>Ada</b> & Bo" + " off" * 500, "answer": "Bo"}]
    (tmp_path / "p").write_text(json.dumps({"1": "12", "2": "stone arches", "4": "", "5": "<b>Ada"}))
    analyze("--predictions", "p", "--html", "misses.html", rows=rows)
    page = (tmp_path / "misses.html").read_text("utf-8")
    assert "Misses: 2 of 5" in page and "<u><mark>stone</mark></u><u> arches</u>" in page
    assert "<u>&lt;b&gt;Ada</u>&lt;/b&gt; &amp; <mark>Bo</mark>" in page and "<script>" not in page
    assert page.index("Ada") < page.index("arches") and page.count("far ") < 100
    with pytest.raises(InputError, match="also reads"):
        analyze("--predictions", "p", "--html", "data")
