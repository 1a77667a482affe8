"""What holds for every preset."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from reader import InputError, Reader, load_examples, load_vectors, train
from reader.data.batches import Shape
from reader.data.vocabulary import Vocabulary
from reader.inference.attention import heat_map
from reader.inference.network import NetworkScorer
from reader.metric import score
from reader.model.config import MODELS, ModelConfig
from reader.model.runtime import Runtime
from reader.model.scores import span_loss
from reader.training import loop
from reader.training.checkpoint import Checkpoint
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings
from reader.training.step import Step
from tests.kernels.parity import DEVICE, KERNEL_BACKENDS, launches, needs_bf16
from tests.reader import toy
from tests.reader.toy import small

every_preset = pytest.mark.parametrize("name", MODELS)


@pytest.fixture(scope="module")
def examples():
    return load_examples(toy.SAMPLE / "train.json")[::37]


@pytest.fixture(autouse=True)
def no_extras(monkeypatch):
    monkeypatch.setattr("reader.training.logs.find_spec", lambda name: None)


@every_preset
def test_logits_are_the_same_alone_and_in_any_batch(examples, name):
    config = small(name, dropout=0.5)
    batcher, vocabulary = toy.batcher_of(examples, config)
    network, order = toy.network_of(config, vocabulary).double().eval(), np.array([5, 0, 7, 3, 1])
    words = network.words(torch.from_numpy(batcher.table.vector_ids), torch.from_numpy(batcher.table.char_ids))
    padded = replace(batcher, buckets=(Shape(12, 90, 30, 400),)).batch(order)
    together = [
        scores.by_token() for scores in (network(batcher.batch(order)), network(padded), network(padded, words))
    ]
    for place, row in enumerate(order):
        alone = network(batcher.batch(np.array([row]))).by_token()[0]
        for logits in together:
            torch.testing.assert_close(logits[place, : len(alone)], alone)
            assert logits[place, len(alone) :].isneginf().all()


@every_preset
def test_filler_rows_change_no_gradient(examples, name):
    batcher, vocabulary = toy.batcher_of(examples, small(name))
    network, rows = toy.network_of(small(name), vocabulary).double(), np.arange(3)
    padded = replace(batcher, buckets=(Shape(6, 90, 30, 400),)).batch(rows)
    assert padded.shape == (6, 90, 30, 400)
    torch.testing.assert_close(toy.gradients(network, padded), toy.gradients(network, batcher.batch(rows)))
    assert not any(gradient.any() for gradient in toy.gradients(network, batcher.batch(rows[:0])).values())


@needs_bf16
@every_preset
def test_a_step_never_waits_for_the_host_and_runs_in_bf16(examples, name):
    config = small(name, dropout=0.2)
    batcher, vocabulary = toy.batcher_of(examples, config)
    batch = batcher.batch(np.arange(2))
    network = toy.network_of(config, vocabulary, "triton").to("meta")  # where reading a value is an error
    span_loss(network(batch.to("meta")), batch.to("meta")).backward()
    assert all(parameter.grad is not None for parameter in network.parameters())

    network, batch = toy.network_of(config, vocabulary).to(DEVICE).eval(), batch.to(DEVICE)
    with torch.autocast(DEVICE.type, torch.bfloat16):
        loss = span_loss(scores := network(batch), batch)
    loss.backward()
    assert scores.by_token().dtype == torch.float32
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
@pytest.mark.parametrize(
    ("name", "kernel"),
    [("dcn", "coattention_summarise_backward"), ("rasor", "span_scores_backward"), ("fast", "char_cnn_backward")],
)
def test_every_gradient_matches_between_backends(tmp_path, name, kernel, backend):
    config = small(name, max_span=4)
    batcher, vocabulary = toy.batcher_of(load_examples(toy.colour_file(tmp_path / "data", 2, words=7)), config)
    batch = batcher.batch(np.arange(2))
    exact = toy.gradients(toy.network_of(config, vocabulary, "eager").double(), batch)
    with launches(kernel, "lstm_backward", backend=backend):
        fused = toy.gradients(toy.network_of(config, vocabulary, backend).to(DEVICE), batch.to(DEVICE))
    for key, gradient in exact.items():
        # A softmax ignores a shift, so some biases have a gradient of zero, and only rounding is left of it.
        assert (fused[key].cpu() - gradient).norm() <= 1e-4 * gradient.norm() + 1e-6, key


@every_preset
def test_trains_resumes_answers_and_fine_tunes_through_the_same_commands(tmp_path, name):
    data = toy.colour_file(tmp_path / "data", 12, words=30, unanswerable=0.2)
    (tmp_path / "vectors").write_text("".join(f"{word} {len(word)} 1\n" for word in toy.FILLER))
    more = "--model", name, "--vectors", tmp_path / "vectors", "--max-context", 16, "--max-steps", 6, "--crop", 6
    toy.train(tmp_path / "unbroken", data, *more)
    toy.train(tmp_path / "run", data, *more, "--max-minutes", 1e-4)
    assert Checkpoint.load(tmp_path / "run").progress.step < 6
    train.main(["--resume", "--out", str(tmp_path / "run")])
    toy.assert_same_state(tmp_path / "run", tmp_path / "unbroken")

    context, reader = " ".join(toy.FILLER * 4), Reader.from_pretrained(tmp_path / "run", device="cpu")
    found = reader("Which colour?", context, top_k=2000, max_answer_len=5, handle_impossible_answer=True)
    assert len({(x["start"], x["end"]) for x in found}) == len(found) > 100
    assert all(x["answer"] == context[x["start"] : x["end"]] and len(x["answer"].split()) <= 5 for x in found)
    assert 0 < sum(x["score"] for x in found) <= 1 + 1e-6
    heat = heat_map(reader._scorer, "Which colour?", context, 0)
    assert heat.over_question.shape == heat.over_context.shape == (16, len(heat.question_words))
    assert heat.question_words == (["which", "colour"] if name == "fast" else ["Which", "colour", "?"])

    tuned = ["--init", tmp_path / "run", "--train", data, "--out", tmp_path / "tuned", "--max-steps", 1]
    train.main(list(map(str, tuned)))
    assert Checkpoint.load(tmp_path / "tuned").config == Checkpoint.load(tmp_path / "run").config


@pytest.fixture(scope="module")
def real(real_data):
    short = [x for x in load_examples(real_data / "dev-v1.1.json.gz") if len(x.context) < 230]
    return short[::2][:20], Vocabulary.of(*load_vectors(real_data / "glove.6B.50d.trimmed.txt.gz"))


@every_preset
def test_overfits_20_real_questions(real, name):
    (examples, vocabulary), config = real, ModelConfig.of(name, vector_size=50, hidden_size=32, dropout=0.0)
    batch = toy.batcher_of(examples, config, vocabulary)[0].batch(np.arange(20)).to(DEVICE)
    network, runtime = toy.network_of(config, vocabulary).to(DEVICE), Runtime(DEVICE, torch.float32, "auto")
    step = Step(network, Optimizer(network, Settings(lr=0.004 if name == "dcn" else 0.01), runtime), runtime)
    for _ in range(300):
        if step(batch) < 0.03:  # twenty times this is below log 2, so every answer has most of the probability
            break
    found = Reader(NetworkScorer(network, vocabulary, runtime))(
        [x.question for x in examples], [x.context for x in examples]
    )
    assert len({x.context for x in examples}) < len(examples) == 20  # so the question has to matter
    assert score(examples, {x.id: result["answer"] for x, result in zip(examples, found, strict=True)})["f1"] > 95


def settings_of(folder):
    return json.loads((folder / "run.json").read_text())["settings"]


def test_flags_override_a_preset_and_a_words_only_one_can_do_without_vectors(tmp_path, colours):
    arguments = [
        "--train",
        str(colours),
        "--vectors",
        "none",
        "--max-steps",
        "0",
        "--overwrite",
        "--out",
        str(tmp_path),
    ]
    train.main([*arguments, "--model", "paper", "--l2", "0"])
    assert (settings_of(tmp_path)["dropout"], settings_of(tmp_path)["l2"]) == (0.5, 0)
    train.main([*arguments, "--model", "v2"])
    assert settings_of(tmp_path)["char_filters"] == 100
    with pytest.raises(InputError, match="nothing to read"):
        train.main([*arguments, "--model", "v2", "--char-filters", "0"])
    with pytest.raises(InputError, match="'gate' needs both"):
        train.main([*arguments, "--combine", "gate"])


def test_v1_cannot_change_its_window(tmp_path, colours):
    toy.train(tmp_path / "v1", colours, "--model", "v1", "--max-steps", 0)
    with pytest.raises(InputError, match="--max-context 600, not 9"):
        train.main([*map(str, ("--init", tmp_path / "v1", "--train", colours, "--max-context", 9, "--out", tmp_path))])


@pytest.mark.parametrize("name", ["v1", "rasor"])
def test_hints_are_on_for_a_new_model_and_off_in_fine_tuning_unless_asked(tmp_path, name):
    def first_loss(run, *flags):
        common = "--train", toy.INPUTS / "clean.json", "--out", tmp_path / run, "--max-steps=1", "--log-every=1"
        toy.train_command.main([str(word) for word in (*common, *flags)])
        return toy.metrics(tmp_path / run, "loss")[0]["loss"]

    new, old = ("--model", name, "--vectors", "none", *toy.TINY), ("--init", tmp_path / "a")
    assert first_loss("a", *new) == first_loss("b", *new, "--hints") > first_loss("c", *new, "--no-hints") + 1
    assert first_loss("d", *old) == first_loss("e", *old, "--no-hints") < first_loss("f", *old, "--hints") - 1


def test_rasor_counts_the_answers_that_it_cannot_score(tmp_path, capsys):
    toy.train(tmp_path, toy.INPUTS / "clean.json", "--model", "rasor", "--max-span", 1, "--max-steps", 1)
    assert "longer than --max-span: " in capsys.readouterr().err


@pytest.mark.parametrize("budget", [("--epochs", 8), ("--max-steps", 48), ("--minutes", 2), ("--max-minutes", 2)])
def test_fasts_schedule_fits_any_budget(tmp_path, colours, monkeypatch, budget):
    clock = [0.0]

    def step(self, batch):
        clock[0] += 2.5
        return torch.ones(())

    monkeypatch.setattr(loop.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(loop.Step, "__call__", step)
    toy.train(tmp_path, colours, "--model", "fast", "--log-every", 1, "--lr", 1, *budget)
    rates = [line["lr"] for line in toy.metrics(tmp_path, "lr")]
    assert len(rates) == 48
    assert rates[0] < 0.5 and max(rates) > 0.7 and 0 < rates[-1] < 0.1


def test_minutes_count_over_resumes(tmp_path, colours, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(loop.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(loop.Step, "__call__", lambda self, batch: clock.__setitem__(0, clock[0] + 6) or torch.ones(()))
    toy.train(tmp_path, colours, "--minutes", 1, "--max-minutes", 0.4, "--lr-schedule", "linear", "--log-every", 1)
    assert Checkpoint.load(tmp_path).progress.step == 4
    train.main(["--resume", "--out", str(tmp_path)])
    assert [line["lr"] for line in toy.metrics(tmp_path, "lr")] == pytest.approx([n / 1e4 for n in range(10, 0, -1)])
