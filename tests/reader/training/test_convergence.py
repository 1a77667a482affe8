"""Whole runs of `reader.train` on each backend's kernels, against the same run in eager PyTorch."""

import pytest
from safetensors.torch import load_file
from torch.optim.adam import adam

from reader.training import optimizer
from tests.kernels.parity import DEVICE, KERNEL_BACKENDS, launches
from tests.reader import toy

STEPS = 10


@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
@pytest.mark.parametrize("model", ["v7", "fast"])
def test_kernels_learn_what_eager_learns(tmp_path, model, backend, monkeypatch):
    # A ReLU that is on for a whole softmax gives its bias a gradient of zero, and about 1e-9 of rounding. With Adam's
    # usual epsilon of 1e-8, that rounding would take steps as large as those of real gradients.
    monkeypatch.setattr(optimizer, "adam", lambda *args, **options: adam(*args, **options | {"eps": 1e-6}))
    data = toy.colour_file(tmp_path / "data", 2, words=5)
    more = "--model", model, "--device", DEVICE, "--precision", "fp32", "--log-every", 1, "--dropout", 0, "--lr", 0.05
    more += "--lr-schedule", "constant", "--warmup-steps", 0

    def run(name, steps):
        folder = tmp_path / f"{name}-{steps}"
        toy.train(folder, data, *more, "--backend", name, "--max-steps", steps)
        return [line["loss"] for line in toy.metrics(folder, "loss")], load_file(folder / "model.safetensors")

    with launches("char_cnn_backward", "coattention_summarise_backward", "lstm_backward", backend=backend):
        losses, weights = run(backend, STEPS)
    (expected_losses, expected), (_, initial) = run("eager", STEPS), run("eager", 0)
    assert losses[-1] < losses[0] / 4
    assert losses == pytest.approx(expected_losses, rel=1e-2, abs=1e-4)
    # Losses alone are blunt: they hardly change when a whole op's gradient is cut.
    for name, weight in expected.items():
        # A softmax ignores a shift, so these biases get only rounding for a gradient, which Adam magnifies.
        if not name.endswith("score.bias"):
            assert (weights[name] - weight).norm() <= 0.02 * (weight - initial[name]).norm(), name
