"""What a run takes from its starting model and from its labels."""

import json

import numpy as np
import pytest

from reader import Reader, load_examples, train
from reader.metric import score
from reader.model.folder import load_config
from reader.training.checkpoint import Checkpoint
from tests.reader import toy


def tune(start, out, data, dev, *more):
    flags = "--init", start, "--out", out, "--train", data, "--dev", dev, "--device", "cpu", "--batch-size", 8, *more
    train.main(list(map(str, flags)))


@pytest.fixture(scope="module")
def untrained(tmp_path_factory, colours):
    toy.train(folder := tmp_path_factory.mktemp("untrained"), colours, "--max-steps", 0)
    return folder


def test_a_starting_model_that_nothing_beats_is_kept_as_it_was(tmp_path, colours, untrained, capsys):
    hopeless = toy.colour_file(tmp_path / "data", 16, unanswerable=1)
    tune(untrained, tmp_path / "run", hopeless, colours, "--epochs", 2, "--lr", 0.05)
    train.main(["--resume", "--out", str(tmp_path / "run"), "--epochs", "3"])
    assert "no evaluation beat the starting model" in capsys.readouterr().err
    examples, before = load_examples(colours), Reader.from_pretrained(untrained, device="cpu")
    answers = {example.id: found["answer"] for example, found in zip(examples, before(examples), strict=True)}
    scores = toy.metrics(tmp_path / "run", "dev_f1")
    assert [line["step"] for line in scores] == [0, 2, 4, 6]
    assert scores[0]["dev_f1"] == pytest.approx(score(examples, answers)["f1"]) and scores[0]["dev_f1"] > 0
    assert Reader.from_pretrained(tmp_path / "run", device="cpu")(examples) == before(examples)


def test_a_better_model_replaces_the_start_and_its_configuration(tmp_path, untrained):
    data = toy.colour_file(tmp_path / "data", 32, unanswerable=0.5)
    tune(untrained, tmp_path / "run", data, data, "--epochs", 2, "--lr", 0.05)
    assert load_config(tmp_path / "run").abstains and not load_config(untrained).abstains


def test_a_model_that_can_decline_is_fine_tuned_with_negatives_unless_told(tmp_path, untrained, model):
    data = toy.SAMPLE / "dev.json"
    toy.train(calibrated := tmp_path / "calibrated", data, "--max-steps", 0, "--negatives", 0.1)
    cases = (calibrated, (), 0.5), (model, (), 0.5), (calibrated, ("--negatives", 0), 0), (untrained, (), 0)
    for number, (start, flags, share) in enumerate(cases):
        train.main(
            list(
                map(
                    str,
                    (
                        "--init",
                        start,
                        "--train",
                        data,
                        "--out",
                        run := tmp_path / str(number),
                        "--max-steps",
                        0,
                        *flags,
                    ),
                )
            )
        )
        train.main(["--resume", "--out", str(run)])
        assert Checkpoint.load(run).settings.negatives == share


def test_the_longest_answer_follows_from_the_labels(tmp_path):
    random, rows = np.random.default_rng(0), []
    for _ in range(32):
        before, inside, after = (" ".join(random.choice(toy.FILLER, random.integers(n, n + 9))) for n in (2, 40, 2))
        answer = f"Begin {inside} 99"
        rows.append({"question": "Which clause?", "context": f"{before} {answer} {after}", "answer": answer})
    (data := tmp_path / "data").write_text(json.dumps(rows))
    toy.train(tmp_path / "run", data, "--dev", data, "--model", "fast", "--epochs", 10)
    qa = Reader.from_pretrained(tmp_path / "run")
    assert toy.metrics(tmp_path / "run", "dev_f1")[-1]["dev_f1"] > 97 and qa(rows[0])["answer"] == rows[0]["answer"]
    assert len(qa(rows[0], max_answer_len=30)["answer"].split()) <= 30
    toy.train(tmp_path / "told", data, "--max-steps", 0, "--max-answer-len", 12)
    assert load_config(tmp_path / "told").max_answer_len == 12
