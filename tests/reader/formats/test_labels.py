"""Labels and predictions as annotation tools and scripts write them. The text is invented and model-labelled."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from reader import InputError, evaluate, load_examples
from reader.formats.examples import Answer
from reader.formats.records import MARKER
from tests.reader import toy

TEXT = "Ada paid 12 crowns."


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "data").write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return load_examples(tmp_path / "data")

    return load


@pytest.mark.parametrize("start", [7, 9])
def test_a_span_with_no_text_is_counted_so_that_it_holds_whole_words(load, start):
    result = [{"value": {"start": start, "end": start + 4}}]
    task = {"id": 1, "data": {"text": "😀🎉 and Ines drove.", "question": "Who?"}, "annotations": [{"result": result}]}
    examples = load([task])
    assert examples[0].answers == (Answer("Ines", 7),)
    assert "word boundaries" in examples.describe()[0]


def test_mrqa_is_known_by_its_qid(load):
    asked = {"id": "source", "qid": "a1", "question": "Who?", "detected_answers": [{"text": "Ada"}]}
    assert load({"context": TEXT, "qas": [asked]})[0].id == "a1"


@pytest.mark.parametrize("marker", ["CANNOTANSWER", "ANSWERNOTFOUND", "NOT_GIVEN"])
def test_a_marker_means_no_answer(load, marker):
    nested = {"context": f"{TEXT} {marker}", "qas": [{"question": "Why?", "answers": [{"text": marker}]}]}
    for content in (nested, f"question,context,answer\nWhy?,{TEXT},{marker}"):
        examples = load(content)
        assert (examples[0].answers, examples.repaired) == ((), {MARKER: ["1"]})


def test_an_annotation_table_has_a_row_for_each_answer(load):
    table = f"question_id,text,answer_category,question,context\n1,12,SHORT,Cost?,{TEXT}\n2,,NOT_GIVEN,Why?,{TEXT}\n"
    examples = load(f"{table}1,12 crowns,SHORT,Cost?,{TEXT}")
    assert [example.answers for example in examples] == [(Answer("12", 9), Answer("12 crowns", 9)), ()]
    with pytest.raises(InputError, match="id '1' is used twice"):
        load(f"{table}1,Ada,SHORT,Who?,{TEXT}")


@pytest.mark.parametrize(
    "content", [f"item,question,review\n1,Who?,{TEXT}", [{"item": 1, "question": "?", "review": ""}]]
)
def test_an_unknown_name_for_the_context_lists_those_found(load, content):
    with pytest.raises(InputError, match="context is missing.*found item, question, review"):
        load(content)


def test_training_without_an_answer_field_lists_those_found(load, tmp_path):
    load(f"question,context,gold\nWho?,{TEXT},Ada")
    with pytest.raises(InputError, match="answer is missing.*found question, context, gold"):
        toy.train(tmp_path / "run", tmp_path / "data")


def test_questions_may_be_a_list_of_texts(load):
    examples = load([{"text": TEXT, "questions": ["Who?", "Cost?"]}])
    assert [(x.question, x.context, x.answers) for x in examples] == [("Who?", TEXT, None), ("Cost?", TEXT, None)]


def test_threads_may_load_huge_cells_at_once(load, tmp_path):
    limit = csv.field_size_limit()
    load("question,context\n" + f"Who?,{'word ' * 30_000}\n" * 20)
    with ThreadPoolExecutor(4) as pool:
        assert set(map(len, pool.map(load_examples, [tmp_path / "data"] * 16))) == {20}
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("pack", [json.dumps, lambda records: "\n".join(map(json.dumps, records))])
def test_predictions_may_be_records(load, tmp_path, capsys, pack):
    load(f"question,context,answer\nWho?,{TEXT},Ada\nCost?,{TEXT},12")
    (tmp_path / "p").write_text(pack([{"id": 1, "prediction_text": "Ada"}, {"id": "2", "prediction_text": "12"}]))
    evaluate.main([str(tmp_path / "data"), str(tmp_path / "p")])
    assert json.loads(capsys.readouterr().out) == {"exact_match": 100, "f1": 100}


def test_word_f1_on_unspaced_text_comes_with_a_warning(load, tmp_path, capsys):
    load("question,context,answer\n哪里？,船从东港出发。,东港")
    (tmp_path / "p").write_text(json.dumps({"1": "从东港"}))
    evaluate.main([str(tmp_path / "data"), str(tmp_path / "p")])
    out, err = capsys.readouterr()
    assert json.loads(out)["f1"] == 0 and "without spaces" in err
