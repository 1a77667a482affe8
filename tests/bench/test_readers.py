"""The benchmarks of a trained reader."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from bench.__main__ import main
from bench.harness import distilbert
from bench.quality import manuals, names, robustness, weighing
from reader import load_examples
from reader.data.tokens import tokenize
from tests.reader import toy


def test_the_area_under_the_curve_counts_ordered_pairs():
    assert robustness.area_under_roc([0.9, 0.5, 0.1], [0.5, 0.0]) == pytest.approx(4.5 / 6)


def test_the_nearest_wrong_paragraph_lacks_the_answer():
    texts = {"Ada": "Ada rows the ferry.", "Bo": "Bo rows the ferry too.", "Cy": "Cy bakes some bread."}
    examples = load_examples([{"question": "Who rows?", "context": text, "answer": who} for who, text in texts.items()])
    assert robustness.nearest_wrong(examples) == {0: texts["Bo"], 1: texts["Ada"], 2: texts["Ada"]}


def test_each_way_of_typing_gets_a_row(tmp_path):
    data = toy.colour_file(tmp_path / "data", 24)
    toy.train(tmp_path / "run", data, "--model", "fast", "--max-steps", 5)
    assert main(["robustness", "--model", str(tmp_path / "run"), "--dev", str(data), "--out", str(tmp_path)]) == 0
    *typed, ranked = json.loads((tmp_path / "robustness.json").read_text())["rows"]
    assert [row["text"] for row in typed] == list(robustness.TYPINGS) and 0 <= ranked["area_under_ROC"] <= 1
    assert typed[0]["F1"] > 0 == typed[1]["F1_lost"]


def test_it_counts_the_answers_from_own_and_unrelated_paragraphs():
    examples = load_examples([{"question": f"{x}?", "context": x, "answer": x} for x in ("Ada", "Ada", "Bo", "Cy")])

    def qa(questions, contexts, handle_impossible_answer):
        pairs = zip(questions, contexts, strict=True)
        return [{"answer": text if text in asked and text != "Cy" else ""} for asked, text in pairs]

    assert [row["percent_answered"] for row in robustness.answered(qa, examples)] == [75, 0]


def test_distilbert_is_shown_every_window_and_never_answers_from_the_question():
    def encode(text, add_special_tokens):
        words = tokenize(text.lower())
        offsets = list(zip(words.starts, words.ends, strict=True))
        return SimpleNamespace(ids=[1 if word == "green" else 2 for word in words.words], offsets=offsets)

    tokenizer = SimpleNamespace(encode=encode, token_to_id=len)
    answerer = distilbert.Answerer(tokenizer, lambda ids, mask: [(ids == 1).astype(np.float32)] * 2)
    contexts = ["wall " * before + "Green" + " road" * (1000 - before) for before in (0, 379, 700, 1000)]
    assert answerer(["green wall"] * 4, contexts) == ["Green"] * 4


def test_the_collection_is_scored_timed_and_tuned(qa, tmp_path, monkeypatch):
    pytest.importorskip("tantivy")
    # Starting workers for each small collection would take most of the time.
    monkeypatch.setattr("reader.documents.workers.read_all", lambda paths, read: (read(path) for path in paths))

    def article(thing, *makers):
        paragraphs = []
        for number, maker in enumerate(makers):
            context = f"The {thing} of {1900 + number} was built by {maker}. " + "It *still* stands. " * 15
            asked = {"id": thing + maker, "question": f"Who built the {thing} of {1900 + number}?"}
            answers = [{"text": maker, "answer_start": context.index(maker)}]
            paragraphs.append({"context": context, "qas": [asked | {"answers": answers}]})
        return {"title": thing, "paragraphs": paragraphs}

    makers = "Ines Duarte", "Tomas Reyl", "Marit Oden", "Ada Lind", "Bo Varde"
    for name, things in (("dev", ["ferry", "mill"]), ("train", ["tower", "bridge", "chapel"])):
        (tmp_path / name).write_text(json.dumps({"data": [article(thing, *makers) for thing in things]}))
    flags = ["--train", str(tmp_path / "train"), "--out", str(tmp_path)]
    dev, held = ["--dev", str(tmp_path / "dev")], ["--hold-out=2"]
    benchmarks = {"collection": dev + held, "indexing": [*dev, "--rounds=1"], "weights": held, "searching": dev}
    for name, more in benchmarks.items():
        assert main([name, *flags, *more]) == 0
    scored, timed, tuned, searched = (json.loads((tmp_path / f"{x}.json").read_text())["rows"] for x in benchmarks)
    values = {row["measure"]: row["value"] for row in scored + tuned}
    assert values["% with the right file"] == values["F1 over the collection"] == values["large collections: F1"] == 100
    assert [row["passages"] for row in timed] == [25, 250]
    assert [row["passages"] for row in searched] == [10, 25, 250, 25, 250]
    assert all(row["text_erased"] and row["edit_times_addition"] > 0 for row in timed)


def test_questions_about_manuals_are_scored_by_split_and_only_one_split_is_fitted_on(qa):
    pytest.importorskip("tantivy")
    from reader import Documents

    opened = {"ships": Documents.from_texts({"a": "The ferry was refitted by Lind Marine.", "b": "Ada rows the boat."})}
    questions = [
        manuals.Question("Who refitted the ferry?", "ships", "fit", ["Lind"], [["refitted by"]]),
        manuals.Question("Who rows the boat?", "ships", "test", ["Bo"], [["Ada", "sails"]]),
        manuals.Question("Where is Omsk?", "ships", "test", [], []),
    ]
    asked = [(one, opened["ships"]) for one in questions]
    names = "split", "right_first", "passage_first", "right_when_sure", "declined"
    rows = [[row[name] for name in names] for row in manuals.rows(qa, asked, thorough=False)]
    assert rows == [["all", 50, 50, 50, 100], ["fit", 100, 100, 100, None], ["test", 0, 0, 0, 100]]
    assert [case.question for case in weighing.manual_cases(asked)] == ["Who refitted the ferry?"]


def test_a_name_that_heads_a_section_should_find_that_section():
    pytest.importorskip("tantivy")
    from reader import Documents

    documents = Documents.from_texts({"a.md": "# max_size\n\nSee --dry-run, and max_size."}, words_only=True)
    found = {one.name: one for split in ("fit", "test") for one in names.look_ups(documents, split)}
    assert {name: one.is_heading for name, one in found.items()} == {"max_size": True, "--dry-run": False}
    assert found["max_size"].is_answered_in("max_size.\nIt is 4.") and found["--dry-run"].is_answered_in(
        "Use --dry-run"
    )
    assert not found["max_size"].is_answered_in("Other.\nSee max_size.")
