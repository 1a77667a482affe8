"""Whole runs of `reader.train` on each backend's kernels, against eager PyTorch.

A toy run sees each of 104 questions once, so its loss falls only if it learns the task.
"""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file
from torch.optim.adam import adam

from fused_kernels import launch
from fused_kernels.match import KEY_SIZE
from reader import Reader, load_examples, train
from reader.model.network import Network
from reader.training import optimizer
from reader.training.settings import Settings
from reader.training.step import Step
from tests.kernels.parity import DEVICE, KERNEL_BACKENDS, ON_GPU, launches, needs_native_kernels, needs_triton
from tests.reader import toy

STEPS = 13
KERNELS = "char_cnn_backward", "coattention_summarise_backward", "lstm_backward"
CHAINS = "sum_by_word", "pointer_logits_backward", "pointer_losses_backward"
both_models = pytest.mark.parametrize("model", ["v7", "fast"])


@pytest.fixture
def run(tmp_path, monkeypatch):
    # A ReLU that is on for a whole softmax gives its bias a gradient of zero, and about 1e-9 of rounding. With Adam's
    # usual epsilon of 1e-8, that rounding would take steps as large as those of real gradients.
    monkeypatch.setattr(optimizer, "adam", lambda *args, **options: adam(*args, **options | {"eps": 1e-6}))
    data = toy.colour_file(tmp_path / "data", 8 * STEPS, words=6)

    def run(model, backend, precision="fp32", steps=STEPS):
        folder = tmp_path / f"{backend}-{precision}-{steps}"
        flags = "--model", model, "--device", DEVICE, "--backend", backend, "--precision", precision, "--no-cuda-graphs"
        flags += "--log-every", 1, "--dropout", 0, "--lr", 0.05, "--lr-schedule", "constant", "--warmup-steps", 0
        toy.train(folder, data, *flags, "--max-steps", steps)
        return folder

    return run


def losses(folder):
    return [line["loss"] for line in toy.metrics(folder, "loss")]


def assert_learned(folder):
    assert len(losses(folder)) == STEPS and losses(folder)[-1] < losses(folder)[0] / 4
    unseen = load_examples(toy.colour_file(folder / "unseen", 40, words=6, seed=1))
    found = Reader.from_pretrained(folder, device="cpu")([x.question for x in unseen], [x.context for x in unseen])
    assert sum(answer["answer"] in toy.COLOURS for answer in found) >= 32


def only_rounding(name):
    """A softmax ignores a shift, so these biases get only rounding for a gradient, which Adam magnifies."""
    return name.endswith("score.bias")


@contextmanager
def following_eager():
    """At each step, take eager's gradients at the same weights too, in fp32 and in bf16. Yields the errors.

    They are each parameter's, over all the steps: the kernels', and eager's own in bf16.
    """
    backward, squares, errors = Step.backward, defaultdict(lambda: torch.zeros(3, dtype=torch.float64)), {}

    def eager(step, batch, dtype):
        with torch.random.fork_rng():
            network = Network(step.network.config, step.network.embedding.vectors, "eager").to(DEVICE)
        network.load_state_dict(step.network.state_dict())
        runtime = replace(step.runtime, backend="eager", dtype=dtype)
        shadow = Step(network, optimizer.Optimizer(network, Settings(), runtime), runtime)
        with torch.random.fork_rng():  # for the same dropout
            backward(shadow, batch)
        return shadow.optimizer.gradients

    def followed(step, batch, *loss_of):
        exact, plain = eager(step, batch, torch.float32), eager(step, batch, torch.bfloat16)
        loss = backward(step, batch, *loss_of)
        for name, ours in step.optimizer.gradients.items():
            sizes = [x.norm() for x in (ours - exact[name], plain[name] - exact[name], exact[name])]
            squares[name] += torch.stack(sizes).cpu().square()
        return loss

    with mock.patch.object(Step, "backward", followed):
        yield errors
    errors |= {name: (x[:2] / x[2]).sqrt().tolist() for name, x in squares.items() if not only_rounding(name)}


def astray(errors):
    """A gradient may err three times as much as eager's, plus one rounding, as in the tests of each op."""
    assert len(errors) > 30
    return {name for name, (ours, plain) in errors.items() if not ours <= 3 * plain + torch.finfo(torch.bfloat16).eps}


@both_models
@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
def test_in_fp32_kernels_end_with_eagers_losses_and_weights(run, model, backend):
    with launches(*KERNELS, backend=backend):
        ours = run(model, backend)
    assert_learned(ours)
    plain = run(model, "eager")
    assert losses(ours) == pytest.approx(losses(plain), rel=1e-2, abs=1e-4)
    # Losses alone are blunt: they hardly change when a whole op's gradient is cut.
    found, expected, initial = (load_file(x / "model.safetensors") for x in (ours, plain, run(model, "eager", steps=0)))
    for name, weight in expected.items():
        assert (found[name] - weight).norm() <= 0.02 * (weight - initial[name]).norm() or only_rounding(name), name


@needs_triton
@both_models
def test_in_bf16_triton_follows_eagers_curve_and_every_gradient(run, model):
    """Rounding alone sends the weights far apart here, so the gradients are compared on the way."""
    streamed = launch.counts["lstm_streamed_backward"]
    with launches(*KERNELS, *CHAINS), following_eager() as errors:
        ours = run(model, "triton", "bf16")
    assert launch.counts["lstm_streamed_backward"] == streamed
    assert_learned(ours)
    assert astray(errors) == set()
    exact, plain = (torch.tensor(losses(run(model, "eager", precision))) for precision in ("fp32", "bf16"))
    assert (torch.tensor(losses(ours)) - exact).norm() <= 3 * (plain - exact).norm() + 0.01 * exact.norm()


@needs_native_kernels
def test_a_gradient_that_is_cut_goes_astray(run, monkeypatch):
    module = import_module(f"fused_kernels.match.{'triton' if ON_GPU else 'cpu'}")
    right = module.backward

    def without_keys(*arguments):
        (d_words,) = right(*arguments)
        d_words[:, -KEY_SIZE:] = 0
        return [d_words]

    monkeypatch.setattr(module, "backward", without_keys)
    with following_eager() as errors:
        run("fast", "auto", "bf16", steps=4)
    assert {"encoder.key.weight", "encoder.key.bias"} <= astray(errors)


@needs_triton
def test_fast_trains_on_squad_through_triton_with_every_gradient_following_eagers(real_data, tmp_path):
    steps, rows = (16, 64) if ON_GPU else (2, 2)
    flags = "--train", real_data / "dev-v1.1.json.gz", "--vectors", real_data / "glove.6B.50d.trimmed.txt.gz"
    flags += "--model", "fast", "--backend", "triton", "--precision", "bf16", "--no-cuda-graphs", "--out", tmp_path
    flags += "--max-steps", steps, "--batch-size", rows, "--dropout", 0 if ON_GPU else 0.15  # there masks go by dtype
    with launches(*KERNELS, *CHAINS, "highway_backward", "pool_backward"), following_eager() as errors:
        assert train.main(list(map(str, flags))) == 0
    assert astray(errors) == set()
