import json

import pytest

from reader.formats.json_formats import _BY_BOUNDARIES, json_records
from reader.formats.records import BLANK_ANSWER, IMPOSSIBLE_WITH_ANSWER, UNREADABLE_ANSWER

CONTEXT = "😀 Ada came\nhome in 1987."


def read_one(value):
    (record,) = json_records(json.dumps(value))
    assert (record.question, record.context) == ("Who?", CONTEXT)
    return record.labels, record.note


@pytest.mark.parametrize(
    ("fields", "labels", "note"),
    [
        ({}, None, None),
        ({"answers": None}, None, None),
        ({"answers": []}, [], None),
        ({"answers": {"text": [], "answer_start": []}}, [], None),
        ({"is_impossible": True, "answers": [], "plausible_answers": [{"text": "Ada"}]}, [], None),
        ({"is_impossible": "true"}, [], None),
        ({"is_impossible": False, "answers": [{"text": "", "answer_category": "NOT_GIVEN"}]}, [], None),
        ({"is_impossible": True, "answers": ["Ada"]}, [], IMPOSSIBLE_WITH_ANSWER),
        ({"is_impossible": False, "answers": []}, None, BLANK_ANSWER),
        ({"answer": " "}, None, BLANK_ANSWER),
        ({"answers": [{"span": [2, 5]}]}, None, UNREADABLE_ANSWER),
        ({"Answer": 1987, "Answer Start": 19}, [("1987", 19)], None),
        ({"answers": {"text": ["Ada", "home"], "answer_start": [2]}}, [("Ada", 2), ("home", None)], None),
        ({"answers": ["ADA", "Lady"], "detected_answers": [{"text": "ADA", "char_spans": [[2, 4]]}]},
         [("Ada", 2), ("Lady", None)], None),
    ],
)  # fmt: skip
def test_label_shapes(fields, labels, note):
    assert read_one({"question": "Who?", "context": CONTEXT} | fields) == (labels, note)


@pytest.mark.parametrize(
    ("annotations", "labels", "note"),
    [
        ([], None, None),
        ([{"result": [], "was_cancelled": True}], None, None),
        ([{"result": []}], [], None),
        ([{"result": [{"value": {"choices": ["hard"]}}]}], None, UNREADABLE_ANSWER),
        ([{"result": [{"value": {"start": 3, "end": 6}}]}], [("Ada", 2)], _BY_BOUNDARIES),
        ([{"result": [{"value": {"start": 7, "end": 16, "text": "came\\nhome"}}]}], [("came\nhome", 7)], None),
    ],
)
def test_label_studio(annotations, labels, note):
    assert read_one([{"data": {"question": "Who?", "text": CONTEXT}, "annotations": annotations}]) == (labels, note)


@pytest.mark.parametrize("container", ["qas", "QAs", "questions"])
def test_questions_take_the_context_of_their_paragraph(container):
    assert read_one({"Context": CONTEXT, container: [{"Question": "Who?", "answer": "Ada"}]}) == ([("Ada", None)], None)
