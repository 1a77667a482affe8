import pytest

from reader.errors import InputError
from reader.formats.examples import Answer, Example, Examples
from reader.metric import score, score_example


def example(name, *texts):
    return Example(name, "question", "context", tuple(Answer(text, None) for text in texts))


@pytest.mark.parametrize(
    ("golds", "prediction", "version1", "version2"),
    [
        (["The well-known Inn"], " wellknown  inn!", (1, 1), (1, 1)),
        (["“inn”"], "inn", (0, 0), (0, 0)),
        (["theatre"], "atre", (0, 0), (0, 0)),
        (["far", "very very far"], "very very very far", (0, 6 / 7), (0, 6 / 7)),
        (["the"], "", (1, 0), (1, 1)),
        (["the", "inn"], "", (1, 0), (0, 0)),
        ([], "", (0, 0), (1, 1)),
        ([], "inn", (0, 0), (0, 0)),
        ([], None, (0, 0), (0, 0)),
    ],
)
def test_one_example(golds, prediction, version1, version2):
    assert score_example(example("1", *golds), prediction) == pytest.approx(version1)
    assert score_example(example("1", *golds), prediction, version2=True) == pytest.approx(version2)


def test_skipped_examples_count_as_missing_and_unlabelled_ones_do_not_count():
    examples = Examples([example("1", "inn"), Example("2", "q", "c", None)], unanswered=[example("3", "inn")])
    assert score(examples, dict.fromkeys("123", "inn")) == {"exact_match": 50, "f1": 50}
    with pytest.raises(InputError, match="nothing to score"):
        score(examples[1:], {})


def test_an_unanswerable_question_selects_version_2():
    examples, predictions = [example("1", "inn"), example("2")], {"1": "inn", "2": "inn"}
    has_answer = {"HasAns_exact": 100, "HasAns_f1": 100, "HasAns_total": 1}
    no_answer = {"NoAns_exact": 0, "NoAns_f1": 0, "NoAns_total": 1}
    assert score(examples, predictions) == {"exact": 50, "f1": 50, "total": 2} | has_answer | no_answer
    assert score(examples[:1], predictions, version2=True) == {"exact": 100, "f1": 100, "total": 1} | has_answer
