"""Mined passages, and what training on them does to scores."""

import json
import string

import numpy as np
import pytest

from reader import Reader, load_examples, predict
from reader.data.corpus import NO_ANSWER, Corpus, training_corpus
from reader.data.crops import cropped
from reader.data.negatives import Answers, mined, with_unrelated
from reader.data.sampling import epoch_batches
from reader.model.folder import load_config
from tests.reader import toy

ROWS = [
    {
        "question": "Who refitted the ferry?",
        "context": "The ferry was refitted by Lind Marine.",
        "answer": "Lind Marine",
    },
    {"question": "By whom?", "context": "Who refitted the ferry? LIND MARINE did, says Bo.", "answer": "Bo"},
    {"question": "What?", "context": "so " * 60 + "nobody refitted that ferry" + " so" * 60, "answer": "nobody"},
    {"question": "When?", "context": "A bakery opens at nine.", "answer": "nine"},
]


def words_of(corpus, row):
    return [corpus.words[token] for token in corpus.tokens[row["context"] :][: row["context_length"]]]


def test_the_mined_passage_is_the_most_alike_without_the_answer_and_its_crop_keeps_the_likeness():
    corpus, _ = training_corpus(load_examples(ROWS), 600, 128)
    rows = mined(corpus)
    assert rows["example"].tolist() == [0, 1, 2, 3] and set(rows["first"]) == set(rows["last"]) == {NO_ANSWER}
    assert words_of(corpus, rows[0]) == ROWS[2]["context"].split()
    for row in cropped(rows[[0] * 20], 16, np.random.default_rng(0)):
        assert (row["context_length"], row["first"]) == (16, NO_ANSWER) and "refitted" in words_of(corpus, row)


def test_unrelated_passages_replace_only_their_share_of_the_mined_and_are_no_longer():
    corpus, _ = training_corpus(load_examples(ROWS), 600, 128)
    before = np.concatenate([corpus.rows, mined(corpus)[[0] * 2000]])
    after = with_unrelated(before, corpus, 0.25, np.random.default_rng(0))
    changed, passages = after[after != before], [" ".join(words_of(corpus, row)) for row in corpus.rows]
    assert (after[:4] == corpus.rows).all() and 0.15 < len(changed) / 2000 < 0.27  # a draw may be the mined one
    assert set(changed["first"]) == {NO_ANSWER} and set(changed["question"]) == {before[-1]["question"]}
    assert changed["context_length"].min() == 1 and (after["context_length"] <= before["context_length"]).all()
    stretches = {" ".join(words_of(corpus, row)) for row in changed}
    assert all(any(stretch in passage for passage in passages) for stretch in stretches) and passages[3] in stretches


def test_no_random_passage_holds_the_answer():
    corpus, _ = training_corpus(load_examples(ROWS), 600, 128)
    rows = mined(corpus)[[0] * 500]
    unchecked, checked = (
        {
            " ".join(words_of(corpus, row)).lower()
            for row in with_unrelated(rows, corpus, 1, np.random.default_rng(0), x)
        }
        for x in (None, Answers(corpus))
    )
    assert any("lind marine" in passage for passage in unchecked)
    assert len(checked) > 20 and not any("lind marine" in passage or "by lind" in passage for passage in checked)


def test_no_mined_passage_holds_a_part_of_the_answer_or_another_answer_to_its_question():
    long = {"question": "Who refitted the ferry?", "context": "so " * 7 + "Lind Marine refitted the ferry" + " so" * 20}
    hotels = [{"question": "What does tea cost?", "context": f"Tea costs {n} crowns.", "answer": n} for n in (4, 9)]
    corpus, _ = training_corpus(load_examples([long | {"answer": "Lind Marine"}, *hotels, ROWS[3]]), 8, 0)
    for row in (rows := mined(corpus, Answers(corpus)))[rows["example"] < 3]:
        assert not {*words_of(corpus, row)} & ({"4", "9"} if row["example"] else {"Lind", "Marine"})
    assert rows["example"].tolist() == [0, 1, 2, 3]


def test_one_passage_has_no_negative():
    assert len(mined(training_corpus(load_examples(ROWS[:1]), 600, 128)[0])) == 0


def test_each_epoch_draws_its_share_afresh(colours):
    corpus, _ = training_corpus(load_examples(colours), 600, 128)
    both = Corpus(corpus.words, corpus.tokens, np.concatenate([corpus.rows, mined(corpus)]))
    first, second = (set(np.concatenate(epoch_batches(both, 8, 2, 0, epoch, 0.2)).tolist()) for epoch in (0, 1))
    assert first != second and len(first) == len(second) == 45 + 9 and first & second >= set(range(45))


def test_negatives_make_a_wrong_passage_score_low_and_change_no_default(tmp_path, capsys):
    random, rows = np.random.default_rng(0), []
    for _ in range(200):
        name, colour = "".join(random.choice(list(string.ascii_lowercase), 5)), str(random.choice(toy.COLOURS))
        more = " ".join(random.choice(toy.FILLER, 2))
        rows.append({"question": f"Colour of {name}?", "context": f"{more} {name} is {colour}", "answer": colour})
    (data := tmp_path / "data").write_text(json.dumps(rows))
    for share in (0, 1):
        toy.train(tmp_path / str(share), data, "--model", "fast", "--negatives", share, "--max-steps", 200)
    contexts = ["the old boat is red", "the old door is red"]
    before, after = (Reader.from_pretrained(tmp_path / name)("Colour of boat?", contexts) for name in "01")
    assert after[0]["score"] > 0.9 and after[1]["score"] < 0.02 < before[1]["score"] and after[1]["answer"]
    assert load_config(tmp_path / "1").calibrated and not load_config(tmp_path / "1").abstains
    for more, answers in (([], True), (["--handle-impossible-answer"], False)):
        predict.main([str(tmp_path / "1"), "--question", "Colour of boat?", "--context", contexts[1], *more])
        assert bool(json.loads(capsys.readouterr().out)["answer"]) == answers


@pytest.mark.parametrize("flag", ["--negatives", "--unrelated"])
@pytest.mark.parametrize("share", [-0.1, 1.5])
def test_the_share_has_a_range(tmp_path, colours, flag, share):
    with pytest.raises(ValueError, match=flag):
        toy.train(tmp_path, colours, f"{flag}={share}")
