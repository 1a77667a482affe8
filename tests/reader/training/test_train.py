import json
import os
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

from reader import InputError, Reader, load_examples, train
from reader.metric import score
from reader.model.runtime import Runtime
from reader.training import loop
from reader.training.checkpoint import Checkpoint
from reader.training.evaluation import Evaluation
from reader.training.optimizer import Optimizer, learning_rate
from reader.training.recipes import RECIPES, Length
from reader.training.settings import Settings
from tests.kernels.parity import DEVICE
from tests.reader import toy


def dev_f1(folder, data):
    examples = load_examples(data)
    found = Reader.from_pretrained(folder, device="cpu")([x.question for x in examples], [x.context for x in examples])
    return score(examples, {x.id: result["answer"] for x, result in zip(examples, found, strict=True)})["f1"]


def test_a_run_learns_and_leaves_its_records(tmp_path, colours, capsys):
    toy.train(tmp_path, colours, "--dev", colours, "--epochs", 8, "--log-every", 3, "--lr", 0.03)
    steps, evaluations = toy.metrics(tmp_path, "loss"), toy.metrics(tmp_path, "dev_f1")
    assert [line["step"] for line in steps] == list(range(3, 49, 3))
    assert [line["step"] for line in evaluations] == list(range(6, 49, 6))
    assert steps[-1]["examples"] == 8 * 45 and steps[-1]["seconds"] > steps[0]["seconds"] > 0
    assert dev_f1(tmp_path, colours) == max(line["dev_f1"] for line in evaluations) > 90

    shown = capsys.readouterr().err
    assert re.search(r"^step 3/48: loss \d\.\d+, [\d,]+ examples/s, \d\d:\d\d left$", shown, re.MULTILINE)
    assert "\r" not in shown
    record = json.loads((tmp_path / "run.json").read_text())
    assert (record["settings"]["lr"], record["versions"]["torch"][:4]) == (0.03, torch.__version__[:4])


def test_curves_and_tensorboard(tmp_path, colours):
    pytest.importorskip("matplotlib")
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    toy.train(tmp_path, colours, "--dev", colours, "--max-steps", 4, "--log-every", 2)
    board = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [(x.step, x.value) for x in board.Scalars("loss")] == [
        (x["step"], pytest.approx(x["loss"])) for x in toy.metrics(tmp_path, "loss")
    ]
    assert [x.step for x in board.Scalars("dev_f1")] == [4]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(tmp_path, colours):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 120))
    arguments = toy.flags(tmp_path, colours, "--max-steps", 2, "--log-every", 1)
    subprocess.run([sys.executable, "-m", "reader.train", *arguments], stderr=theirs, check=True)
    assert re.search(r"100%\|.*step 2/2, loss .* left", os.read(ours, 1 << 16).decode())


def test_the_best_model_is_kept_and_patience_stops_the_run(tmp_path, colours, monkeypatch):
    scores = iter([10, 30, 20, 30, 99])
    monkeypatch.setattr(Evaluation, "__call__", lambda *_: (0, next(scores)))
    toy.train(tmp_path / "early", colours, "--dev", colours, "--patience", 2)
    toy.train(tmp_path / "two", colours, "--epochs", 2)
    assert [line["dev_f1"] for line in toy.metrics(tmp_path / "early", "dev_f1")] == [10, 30, 20, 30]
    assert (tmp_path / "early" / "model.safetensors").read_bytes() == (
        tmp_path / "two" / "model.safetensors"
    ).read_bytes()


def test_a_non_finite_loss_names_its_steps_and_keeps_the_last_good_state(tmp_path, colours, monkeypatch):
    toy.train(tmp_path / "good", colours, "--max-steps", 6)
    monkeypatch.setattr(loop, "learning_rate", lambda settings, step, *_: float("nan") if step == 8 else settings.lr)
    with pytest.raises(InputError, match="not finite at steps 9 to 10.*from step 6"):
        toy.train(tmp_path / "bad", colours, "--log-every", 5)
    toy.assert_same_state(tmp_path / "bad", tmp_path / "good")
    assert [line["step"] for line in toy.metrics(tmp_path / "bad", "loss")] == [5]


def test_weights_ruined_by_the_last_step_are_not_saved(tmp_path, colours):
    with pytest.raises(InputError, match="not finite after step 1"):
        toy.train(tmp_path, colours, "--max-steps", 1, "--lr", 1e30)
    toy.train(tmp_path / "initial", colours, "--max-steps", 0)
    assert (tmp_path / "model.safetensors").read_bytes() == (tmp_path / "initial" / "model.safetensors").read_bytes()


@pytest.mark.parametrize("fail", [lambda: torch.empty(1 << 60, dtype=torch.uint8), lambda: bytearray(1 << 60)])
def test_running_out_of_memory_names_the_flag(tmp_path, colours, monkeypatch, fail):
    monkeypatch.setattr(loop.Step, "__call__", lambda self, batch: fail())
    with pytest.raises(InputError, match="out of memory: lower --batch-size"):
        toy.train(tmp_path, colours)


def test_fine_tuning_starts_from_the_model_and_learns_the_new_file(tmp_path, model):
    data = toy.INPUTS / "sheet.csv"
    start = ["--init", str(model), "--train", str(data), "--device", "cpu"]
    train.main([*start, "--out", str(tmp_path / "same"), "--max-steps", "0"])
    for name in ("model.safetensors", "vectors.safetensors", "config.json"):
        assert (tmp_path / "same" / name).read_bytes() == (model / name).read_bytes()
    train.main([*start, "--out", str(tmp_path / "tuned"), "--max-steps", "150", "--lr", "0.03"])
    assert dev_f1(tmp_path / "tuned", data) > dev_f1(model, data) + 30
    with pytest.raises(InputError, match="--hidden-size 8, not 9"):
        train.main([*start, "--out", str(tmp_path / "other"), "--hidden-size", "9"])


def test_settings_come_from_toml_and_flags_override_them(tmp_path):
    toy.colour_file(tmp_path / "data.jsonl", 4)
    (tmp_path / "run.toml").write_text(
        'train = "data.jsonl"\nvectors = "none"\nout = "run"\nmax-steps = 1\nlr = 1\n'
        "[shape]\nhidden_size = 3\nchar_size = 2\nchar_filters = 5\nchar_filter_width = 4\nchar_vocab_size = 128\n"
    )
    train.main(["--config", str(tmp_path / "run.toml"), "--char-filters", "6", "--optimizer", "sgd"])
    weights = load_file(tmp_path / "run" / "model.safetensors")
    shapes = [
        tuple(weights[name].shape)
        for name in ("embedding.characters", "embedding.filters", "decoder.start.score.weight")
    ]
    assert shapes == [(128, 2), (6, 2, 4), (1, 6)]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("hiden_size = 3", "did you mean hidden_size"),
        ('lr = "fast"', "lr must be of type float"),
        ("lr =", "not valid TOML"),
        ("epochs = -1", "at least 0"),
    ],
)
def test_a_wrong_toml_file_is_named(tmp_path, toml, message):
    (tmp_path / "run.toml").write_text(toml)
    with pytest.raises(InputError, match=f"run.toml: .*{message}"):
        train.main(["--config", str(tmp_path / "run.toml")])


@pytest.mark.parametrize(
    ("more", "message"),
    [
        (["--dev", toy.INPUTS / "refuse-cut-short.json"], "refuse-cut-short.json"),
        (["--dev", "unlabelled.csv"], "dev file needs answers"),
        (["--train", "unlabelled.csv"], "nothing to train on.*no label"),
        (["--vectors", toy.INPUTS / "refuse-vectors-short-row.txt"], "line 3"),
        (["--sample"], "--sample"),
        (["--dropout", 1], "dropout"),
        (["--lr", "nan"], "--lr"),
        (["--patience", 2], "needs --dev"),
        (["--max-context", 8, "--window-overlap", 8], "window_overlap"),
    ],
)
def test_bad_input_is_refused_before_the_old_run_is_touched(tmp_path, colours, monkeypatch, more, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "unlabelled.csv").write_text("question,context\nWhy?,For no reason.\n")
    (tmp_path / "model.safetensors").write_text("precious")
    (tmp_path / "config.json").write_text('{"format_version": 2}')
    with pytest.raises(InputError, match=message):
        toy.train(tmp_path, colours, "--overwrite", *more)
    assert (tmp_path / "model.safetensors").read_text() == "precious"


def test_offline_with_no_data_flags_says_what_to_pass(tmp_path):
    done = toy.command("reader.train", "--out", tmp_path, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "--train FILE --dev FILE --vectors FILE" in done.stderr


@pytest.mark.parametrize(("name", "theirs"), [("adam", torch.optim.Adam), ("sgd", torch.optim.SGD)])
def test_the_optimizer_is_pytorchs_with_clipping_and_l2(name, theirs):
    ours, plain = (torch.nn.Linear(3, 2).to(DEVICE) for _ in range(2))
    plain.load_state_dict(ours.state_dict())
    optimizer = Optimizer(
        ours, Settings(optimizer=name, lr=0.1, l2=0.01, clip_norm=2.0), Runtime(DEVICE, torch.float32, "auto")
    )
    reference = theirs(plain.parameters(), lr=0.1, weight_decay=0.01)
    for scale in (0.1, 5, 1):
        for layer in (ours, plain):
            layer(torch.full((3,), scale, device=DEVICE, dtype=torch.float32)).square().sum().backward()
        for key, parameter in ours.named_parameters():
            optimizer.gradients[key].copy_(parameter.grad)
        optimizer.update()
        ours.zero_grad()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 2.0)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


def test_the_schedule_rises_then_falls():
    settings = Settings(lr=1.0, warmup_steps=2, lr_schedule="linear")
    assert [learning_rate(settings, step, 6) for step in range(1, 7)] == [0.5, 1, 1, 0.75, 0.5, 0.25]


def test_compiling_cpu_kernels_uses_none_of_a_runs_minutes(tmp_path, colours, monkeypatch):
    """The first step moves the clock on by an hour, all of it spent compiling."""
    clock, step, compiling = time.perf_counter, loop.Step.__call__, {}

    def first_compiles(self, batch):
        compiling["a kernel"] = 3600.0
        return step(self, batch)

    monkeypatch.setattr(loop, "compiling", compiling)
    monkeypatch.setattr(loop.Step, "__call__", first_compiles)
    monkeypatch.setattr(loop, "time", SimpleNamespace(perf_counter=lambda: clock() + sum(compiling.values())))
    toy.train(tmp_path, colours, "--minutes", 30, "--max-steps", 3, "--log-every", 1)
    assert [line["step"] for line in toy.metrics(tmp_path, "loss")] == [1, 2, 3]


@pytest.mark.parametrize(
    ("model", "examples", "epochs"), [("fast", 50, 3), ("fast", 1, 1), ("fast", 999, 10), ("v2", 1, 10)]
)
def test_the_default_length_of_fast_follows_the_size_of_the_data(tmp_path, monkeypatch, model, examples, epochs):
    monkeypatch.setitem(RECIPES["fast"].lengths, "cpu", Length(examples, 12))
    toy.train(tmp_path / "run", toy.colour_file(tmp_path / "data", 16), "--model", model, "--char-filters", 8)
    assert Checkpoint.load(tmp_path / "run").progress.examples == 16 * epochs


@pytest.mark.parametrize(
    ("length", "warned"),
    [(["--epochs", 13], 1), (["--epochs", 12], 0), (["--max-steps", 27], 1), (["--minutes", 60, "--epochs", 2], 0),
     (["--minutes", 60, "--max-steps", 30], 1)],
)  # fmt: skip
def test_a_length_that_will_overfit_is_warned_of_once(tmp_path, capsys, monkeypatch, length, warned):
    monkeypatch.setitem(RECIPES["fast"].lengths, "cpu", Length(1, 12))
    toy.train(tmp_path / "run", toy.colour_file(tmp_path / "data", 16), "--model", "fast", *length)
    assert capsys.readouterr().err.count("overfits after about 12") == warned
