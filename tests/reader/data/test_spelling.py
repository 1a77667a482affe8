"""Text as people type it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader import Reader
from reader.data.spelling import context_tokens, question_words
from reader.data.tokens import tokenize
from reader.formats.words import is_blank
from tests.reader import toy

QUESTION, CONTEXT = "What's the \"colour\" of Ada's wall?", "Ada's old wall stood near a green road, by the office."


@pytest.fixture(scope="module")
def qa(tmp_path_factory, colours):
    toy.train(folder := tmp_path_factory.mktemp("fast"), colours, "--model", "fast", "--max-steps", 10)
    return Reader.from_pretrained(folder, device="cpu")


def scores(qa, question, context):
    return [result["score"] for result in qa(question, context, top_k=5)]


@pytest.mark.parametrize(
    ("question", "context"),
    [
        (QUESTION.upper(), CONTEXT),
        (QUESTION.lower().rstrip("?"), CONTEXT),
        ("What’s the “colour” of Ada’s wall?? ", CONTEXT),
        (QUESTION, CONTEXT.replace("'", "’").replace("ffi", "ﬃ").replace("Ada", "Adá")),
        (QUESTION, CONTEXT.replace(" ", "\r\n").replace("green", "gr\xadeen")),
    ],
)
def test_typing_changes_no_score(qa, question, context):
    assert scores(qa, question, context) == pytest.approx(scores(qa, QUESTION, CONTEXT), rel=1e-5)


@pytest.mark.parametrize(("share", "same"), [(1, True), (0, False)])
def test_lower_case_is_the_share_of_contexts_that_training_lowers(tmp_path, share, same):
    losses = []
    for context in ("Ada Painted It Green", "ada painted it green"):
        row = {"question": "which colour", "context": context, "answer": context[-5:]}
        (data := tmp_path / "data").write_text(json.dumps([row] * 4))
        run = tmp_path / str(len(losses))
        toy.train(run, data, "--model", "fast", "--lower-case", share, "--log-every", 1, "--max-steps", 1)
        losses.append(toy.metrics(run, "loss")[0]["loss"])
    assert (losses[0] == pytest.approx(losses[1], rel=1e-6)) == same


def test_a_context_in_capitals_is_read_in_lower_case_and_quoted_as_written(qa):
    assert scores(qa, QUESTION, CONTEXT.upper()) == scores(qa, QUESTION, CONTEXT.lower())
    assert qa(QUESTION, CONTEXT.upper())["answer"] in CONTEXT.upper()


def test_only_long_stretches_of_capitals_are_lowered():
    words = context_tokens("NASA and the US say: KEEP THIS DOOR CLOSED AT ALL TIMES. Thanks", True).words
    assert " ".join(words) == "NASA and the US say : keep this door closed at all times . Thanks"
    assert context_tokens("NO 5 BUS", True).words == ["no", "5", "bus"]


def test_a_word_broken_at_a_lines_end_is_joined_if_it_is_a_word():
    text = "A well-\nknown har-\r\n  bour, the ship-\nyard and a shipyard"
    tokens = context_tokens(text, True, {"harbour"}.__contains__)
    assert " ".join(tokens.words) == "A well - known harbour , the shipyard and a shipyard"
    assert text[tokens.starts[4] : tokens.ends[4]] == "har-\r\n  bour"


@given(st.text("aAİß-\n\xad? 1", min_size=1).filter(lambda text: not is_blank(text)))
def test_plain_tokens_cover_the_same_text_in_order(text):
    tokens, exact = context_tokens(text, True, lambda word: True), tokenize(text)
    assert len(tokens.words) == len(tokens.starts) == len(tokens.ends) and question_words(text, True)
    assert (tokens.starts[0], tokens.ends[-1]) == (exact.starts[0], exact.ends[-1])
    assert (tokens.starts < tokens.ends).all() and (tokens.ends[:-1] <= tokens.starts[1:]).all()
