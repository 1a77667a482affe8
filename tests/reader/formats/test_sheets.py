import csv

import pytest

from reader.errors import InputError
from reader.formats.examples import Answer, Example
from reader.formats.load import load_examples
from reader.formats.records import BLANK_ANSWER

ADA = Example("1", "Who came?", "Then Ada came.", (Answer("Ada", 5),))


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "sheet").write_bytes(text.encode(encoding))
        return load_examples(tmp_path / "sheet")

    return load


@pytest.mark.parametrize(
    "text",
    [
        "question,context,answer\nWho came?,Then Ada came.,Ada",
        "ANSWER\tPassage\tQuestion\rAda\tThen Ada came.\tWho came?\r",
        '[Draft] "batch 2\n\nsep=|\nquestion|context|answer||\n||\nWho came?|Then Ada came.|Ada|||\n\n',
        'question, context, answer\nWho came?, "Then Ada came.", Ada\n',
        ",question,context,text,answer_start\n0,Who came?,Then Ada came.,Ada,5.0\n",
        "Document,Text,Question,Answer\na.pdf,Then Ada came.,Who came?,Ada\nDocument,Text,Question,Answer\n",
        'question;context;answers\nWho came?;Then Ada came.;"[{""text"": ""Ada"", ""start"": 5}]"',
        "question;context;answers\nWho came?;Then Ada came.;"
        "{'text': array(['Ada'], dtype=object), 'answer_start': array([5])}",
    ],
)
def test_layouts(load, text):
    examples = load(text)
    assert list(examples) == [ADA]
    assert examples.describe() == []


def test_tabs_without_quoting(load):
    assert load('question\tcontext\nWho?\t"Go," said Ada.\n')[0].context == '"Go," said Ada.'


def test_brackets_in_an_answer_are_text(load):
    assert load("question,context,answer\nWhich?,See [12].,[12]")[0].answers == (Answer("[12]", 4),)


def test_a_blank_answer_is_unlabelled_and_reported_unless_marked_impossible(load):
    examples = load("question,context,answer,Is Impossible\nq,a b,a,FALSE\nq,a b,,\nq,a b,,TRUE\nq,a b\n")
    assert [example.answers for example in examples] == [(Answer("a", 0),), None, (), None]
    assert examples.repaired == {BLANK_ANSWER: ["2", "4"]}


@pytest.mark.parametrize("text", ["question,context\nq,c\n", "question,context,answer\nq,c,\n"])
def test_an_unlabelled_sheet_needs_no_report(load, text):
    examples = load(text)
    assert (list(examples), examples.repaired) == ([Example("1", "q", "c", None)], {})


def test_excels_code_page_is_read_and_reported(load):
    examples = load("question;context;answer\nWho?;Ada came.;Ada\nCost?;“Zoë” paid €14.;€14\n", "cp1252")
    assert examples[1].answers == (Answer("€14", 11),)
    assert examples.repaired == {"file is not UTF-8, so its text was read as Windows-1252": ["2"]}


def test_a_huge_cell_loads_and_leaves_the_csv_module_as_it_was(load):
    limit = csv.field_size_limit()
    assert load(f"question,context,answer\nWho?,{'word ' * 100_000}Ada,Ada")[0].answers[0].start == 500_000
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('Title\nquestion,context\nq,"a\nb"\nq,one, two\n', "line 5: 3 cells under 2 titles"),
        ('question,context\nq,c\nq,"cut\nshort', "line 3: a quoted cell"),
        ("question,context,answer,answer\nq,c,a,b", "two columns are named 'answer'"),
        ("question,context,Answer,answer \nq,c,a,b", "two columns are named 'Answer'"),
        ("question,context,is_impossible\nq,c,maybe", "line 2: is_impossible.*'maybe'"),
        ("question,answer\nq,a", "context is missing.*found question, answer"),
    ],
)
def test_an_ambiguous_sheet_is_refused(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
