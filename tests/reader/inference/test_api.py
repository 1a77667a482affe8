import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reader import InputError, Reader
from reader.formats.words import is_blank
from reader.inference import network
from reader.model import spans
from tests.reader import toy

QUESTION, CONTEXT = "Which colour?", "the old wall stood near a green road"


@pytest.fixture(scope="module")
def qa(model):
    return Reader.from_pretrained(model, device="cpu")


@given(
    st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=30),
    st.integers(1, 4) | st.integers(1, 40),
    st.integers(1, 35),
)
def test_best_spans_are_those_of_a_full_search(logits, count, max_length):
    start, end = np.array(logits, np.float32).T
    valid = [(i, j) for i in range(len(start)) for j in range(i, min(len(start), i + max_length))]
    expected = sorted(((start[i] + end[j], i, j) for i, j in valid), key=lambda span: -span[0])[:count]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "_BLOCK", 16)
        for few in (0, 1000):
            patch.setattr(spans, "_FEW", few)
            assert spans.ByEnds().best(np.stack([start, end], 1), count, max_length) == expected


@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 3), min_size=1, max_size=30), st.integers(1, 12), st.integers(1, 5))
@pytest.mark.parametrize("layout", [spans.ByEnds(), spans.BySpan(3)])
def test_spans_apart_are_the_best_that_do_not_overlap(layout, rows, count, max_length):
    logits = np.array(rows, np.float32)[:, : layout.columns]
    if isinstance(layout, spans.BySpan):
        logits[np.arange(len(rows))[:, None] + np.arange(3) >= len(rows)] = -np.inf
    expected = []
    for span in layout.best(logits, 1000, max_length):
        if all(span.last < other.first or other.last < span.first for other in expected):
            expected.append(span)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spans, "_BLOCK", 16)
        assert spans.best_apart(layout, logits, count, max_length) == expected[:count]


def test_answers_need_not_overlap(qa):
    found = qa(QUESTION, CONTEXT, top_k=20, overlap=False)
    assert found[0] == qa(QUESTION, CONTEXT)
    assert " ".join(result["answer"] for result in sorted(found, key=lambda result: result["start"])) == CONTEXT


def test_the_pipelines_arguments_are_honoured(model, monkeypatch):
    qa, chunks, logits = Reader.from_pretrained(model, device=-1), [], network.NetworkScorer.logits
    monkeypatch.setattr(network.NetworkScorer, "logits", lambda *given: chunks.append(given[1]) or logits(*given))
    qa(QUESTION, CONTEXT, max_seq_len=4, doc_stride=2, max_question_len=2, align_to_words=False)
    assert [(window.start, window.end) for window in chunks[0].windows] == [(0, 4), (2, 6), (4, 8)]
    assert set(chunks[0].corpus.rows["question_length"]) == {2}
    assert qa(QUESTION, CONTEXT, max_seq_len=384, max_question_len=64) == qa(QUESTION, CONTEXT)


def test_one_question_gives_one_dict_of_plain_values(qa):
    result = json.loads(json.dumps(qa(question=QUESTION, context=CONTEXT)))
    assert result.pop("score") > 0.5
    assert result == {"answer": "green", "start": 26, "end": 31}


def test_every_way_of_asking(qa):
    one, record = qa(QUESTION, CONTEXT)["answer"], {"question": QUESTION, "context": CONTEXT}
    assert qa(record)["answer"] == qa(QUESTION, CONTEXT, top_k=1)[0]["answer"] == one
    for arguments in (
        ([QUESTION] * 2, CONTEXT),
        (QUESTION, [CONTEXT] * 2),
        ([QUESTION] * 2, [CONTEXT] * 2),
        ([record] * 2,),
    ):
        assert [result["answer"] for result in qa(*arguments)] == [one, one]
    assert [len(found) for found in qa([QUESTION], [CONTEXT], top_k=3)] == [3]
    assert qa([], []) == []


@given(st.text(st.characters(), min_size=1, max_size=80).filter(lambda text: not is_blank(text)))
def test_top_k_gives_distinct_valid_spans_in_any_text(qa, context):
    found = qa(context, context, top_k=1000, max_answer_len=3)
    scores = [result["score"] for result in found]
    assert len({(result["start"], result["end"]) for result in found}) == len(found) > 0
    assert all(result["answer"] == context[result["start"] : result["end"]] != "" for result in found)
    assert scores == sorted(scores, reverse=True) and scores[-1] >= 0 and sum(scores) <= 1 + 1e-9


def test_results_do_not_depend_on_the_batch(qa, tmp_path, monkeypatch):
    lines = toy.colour_file(tmp_path / "data", 30, words=60, seed=1).read_text().splitlines()
    contexts = [json.loads(line)["context"] for line in lines]
    alone = [qa(QUESTION, context) for context in contexts]
    monkeypatch.setitem(network._BATCH_TOKENS, "cpu", 40)
    monkeypatch.setattr(qa._scorer, "chunk_tokens", 400)
    for batch_size in (None, 1):
        assert qa(QUESTION, contexts, batch_size=batch_size) == [pytest.approx(result, abs=1e-5) for result in alone]


@pytest.mark.parametrize("place", [0, 15, 16, 501, 999])
def test_an_answer_is_found_anywhere_in_a_long_document(qa, place):
    words = toy.FILLER * 100
    words[place] = "amber"
    result = qa(QUESTION, " ".join(words))
    assert (result["answer"], result["start"]) == ("amber", " ".join(words).index("amber"))


def test_score_is_shared_between_windows(qa):
    half = " ".join(toy.FILLER * 5 + ["red"] + toy.FILLER * 5)
    found = qa(QUESTION, f"{half} {half}", top_k=2)
    assert [result["answer"] for result in found] == ["red", "red"]
    assert sum(result["score"] for result in found) < qa(QUESTION, half)["score"] <= 1


def test_a_word_that_training_never_saw_gets_its_vector(qa):
    # The char-CNN drops these words' letters, so only a vector can tell them apart. The first has a colour's.
    def chance(word):
        found = qa(QUESTION, CONTEXT.replace("green", word), top_k=100)
        return next(result["score"] for result in found if result["answer"] == word)

    assert chance("Красный") > chance("дорога") != chance("нет") == chance("ничего")


def test_abstains_only_when_allowed_and_by_the_threshold(qa):
    plain = "the old wall stood near some road"
    assert qa(QUESTION, plain)["answer"] != ""
    nothing = qa(QUESTION, plain, handle_impossible_answer=True)
    assert (nothing["answer"], nothing["start"], nothing["end"]) == ("", 0, 0) and nothing["score"] > 0.5
    assert qa(QUESTION, CONTEXT, handle_impossible_answer=True)["answer"] == "green"
    assert qa(QUESTION, plain, no_answer_threshold=1)["answer"] != ""
    assert qa(QUESTION, CONTEXT, no_answer_threshold=0)["answer"] == ""


def test_a_model_that_never_learned_to_abstain_says_so(tmp_path, colours):
    toy.train(tmp_path, colours, "--max-steps", 0)
    with pytest.warns(UserWarning, match="always answers"):
        assert Reader.from_pretrained(tmp_path)(QUESTION, CONTEXT, handle_impossible_answer=True)["answer"]
    with pytest.raises(InputError, match="from 0 to 1"):
        Reader.from_pretrained(tmp_path)(QUESTION, CONTEXT, no_answer_threshold=7)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"question": " \n"}, "question is empty"),
        ({"context": ""}, "context is empty"),
        ({"context": None}, "context is missing"),
        ({"context": b"bytes"}, "context must be text"),
        ({"question": "why " * 1001}, "limit is 1,000"),
        ({"context": "x" * 20_000_001}, "limit is 20,000,000"),
        ({"question": [QUESTION, ""]}, "entry 1: the question is empty"),
        ({"question": [QUESTION], "context": [CONTEXT] * 2}, "1 and 2"),
        ({"top_k": 0}, "top_k"),
        ({"max_answer_len": 2.5}, "max_answer_len"),
        ({"top_k": 10**9}, "top_k is 1,000,000,000; the limit is 10,000"),
        ({"max_answer_len": 10**9}, "limit is 100,000"),
        ({"doc_stride": 16}, "less than the window, which has 16"),
        ({"max_seq_len": 2}, "max_seq_len"),
        ({"max_question_len": 0}, "max_question_len"),
        ({"no_answer_threshold": 2}, "no_answer_threshold"),
    ],
)
def test_bad_arguments_are_named(qa, arguments, message):
    with pytest.raises(InputError, match=message):
        qa(**{"question": QUESTION, "context": CONTEXT} | arguments)


def test_answering_imports_no_compiler_and_sets_no_thread_count(model):
    script = f"""
import sys, torch
from reader import Reader
torch.set_num_threads = None
qa = Reader.from_pretrained({str(model)!r}, device="cpu")
assert len(qa([{QUESTION!r}] * 8, {CONTEXT!r}, batch_size=2)) == 8
assert "torch._dynamo" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_reader_that_has_answered_can_be_pickled_and_shared_by_threads(qa):
    expected, copy = qa(QUESTION, CONTEXT), pickle.loads(pickle.dumps(qa))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: copy(QUESTION, CONTEXT), range(20))) == [expected] * 20
