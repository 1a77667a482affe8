"""The model in the package. These tests download its token table, and skip where that cannot be done."""

import json

import pytest

from reader import InputError, Reader, demo, predict, train
from reader.model import bundled
from reader.model.folder import load_config, locate
from tests.reader import toy

FERRY = (
    "The Holm ferry was built in 1987 by the Varde shipyard and refitted in 2004 by Lind Marine. It carries 240 "
    "passengers and 30 cars. Its captain is Marit Oden, and its engineer is Tomas Reyl. In winter it stays in Aske "
    "because the sound freezes."
)
ON_FERRY = {
    "Who refitted the ferry?": "Lind Marine",
    "When was the ferry refitted?": "2004",
    "How many cars does it carry?": "30",
    "Who is the engineer?": "Tomas Reyl",
    "Where does it stay in winter?": "Aske",
    "Why does it stay in Aske?": "the sound freezes",
}


@pytest.fixture
def offline(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.HfApi.model_info", refuse)
    monkeypatch.setattr("huggingface_hub.snapshot_download", refuse)


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))


def test_its_own_files_take_under_4_mb():
    assert 0 < sum(path.stat().st_size for path in bundled.FOLDER.iterdir()) < 4_000_000


KNOWN_MISSES = {
    "How many cars does it carry?": pytest.mark.xfail(strict=True, reason="it quotes the passengers too"),
    "Why does it stay in Aske?": pytest.mark.xfail(strict=True, reason="it leaves out the article"),
}


@pytest.mark.parametrize("question", [pytest.param(x, marks=KNOWN_MISSES.get(x, ())) for x in ON_FERRY])
def test_it_answers_plain_questions(qa, question):
    assert qa(question, FERRY)["answer"].removeprefix("because ") == ON_FERRY[question]


def test_capitals_change_no_answer(qa):
    plain = [found["answer"] for found in qa(list(ON_FERRY), FERRY)]
    assert [found["answer"] for found in qa([text.upper() for text in ON_FERRY], FERRY)] == plain
    assert [found["answer"] for found in qa(list(ON_FERRY), FERRY.upper())] == [text.upper() for text in plain]


def test_the_passage_with_the_answer_scores_highest(qa):
    right, wrong = qa(
        "Who runs the reading club?", ["The library opens at nine. Marit Oden runs the reading club.", "Lunch"]
    )
    assert right["answer"] == "Marit Oden" and right["score"] > 0.5 > wrong["score"]


@pytest.mark.parametrize("context", ["Lunch", FERRY, demo.APOLLO], ids=["heading", "ferry", "apollo"])
def test_a_passage_without_the_answer_scores_low(qa, context):
    assert qa("Who runs the reading club?", context)["score"] < 0.1
    assert qa("Who runs the reading club?", context, handle_impossible_answer=True)["answer"] == ""


def test_once_fetched_it_predicts_saves_and_fine_tunes_offline(qa, offline, tmp_path, colours, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    expected = qa("Who is the engineer?", FERRY)
    predict.main(["--question", "Who is the engineer?", "--context", FERRY])
    assert json.loads(capsys.readouterr().out) == expected
    train.main(["--init", "bundled", "--train", str(colours), "--max-steps", "1", "--out", "tuned"])
    qa.save_pretrained("saved")
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    assert Reader.from_pretrained("saved")("Who is the engineer?", FERRY) == expected
    tuned = Reader.from_pretrained("tuned")("Who is the engineer?", FERRY)
    assert tuned["answer"] == expected["answer"] and tuned["score"] != expected["score"]
    assert load_config(tmp_path / "tuned").calibrated


def test_a_users_model_of_the_same_name_comes_first(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Reader.from_pretrained(model).save_pretrained("bundled")
    assert locate("bundled").resolve() == tmp_path.resolve() / "bundled" and locate(None) == bundled.FOLDER


def test_another_table_is_fetched_again_and_then_refused(tmp_path, empty_cache, monkeypatch):
    table, calls = toy.token_table(tmp_path / "table"), []
    monkeypatch.setattr("huggingface_hub.HfApi.model_info", lambda *_, **__: None)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda *_, **how: calls.append(how) or str(table))
    with pytest.raises(InputError, match="does not have the expected SHA-256"):
        Reader.from_pretrained()
    assert [how["force_download"] for how in calls] == [False, True]


def test_the_demo_answers_every_question(qa, capsys):
    assert demo.main() == 0
    shown = capsys.readouterr().out
    assert shown.count("\n    ") == 12 + len(demo.ON_APOLLO)
    assert "ORBIT\n    Michael Collins" in shown and "1966?\n    (the text does not say)" in shown


def test_with_no_network_the_demo_says_so_and_trains(offline, empty_cache, tmp_path, monkeypatch, capsys):
    with pytest.raises(InputError, match="cannot download the bundled model's token table"):
        Reader.from_pretrained()
    monkeypatch.chdir(tmp_path)
    main = train.main
    monkeypatch.setattr(train, "main", lambda flags: main([*flags, "--max-steps", "2", *toy.TINY]))
    assert demo.main() == 0
    shown = capsys.readouterr().out
    assert "cannot be reached" in shown and "lighthouse?\n    " in shown and not (tmp_path / "runs").exists()
