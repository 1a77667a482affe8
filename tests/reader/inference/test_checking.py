"""The start-up check, on this machine's own kernels."""

import os
from importlib import import_module

import pytest
import torch

from fused_kernels import selfcheck
from reader import InputError, load_examples
from reader.inference.checking import checked
from reader.model.config import ModelConfig
from reader.model.runtime import Runtime
from tests.kernels.parity import DEVICE, ON_GPU, launches, needs_gpu, needs_native_kernels
from tests.reader import toy

pytestmark = needs_native_kernels
NATIVE = "triton" if ON_GPU else "numba"
MODULE = "triton" if ON_GPU else "cpu"


def check(name="v7", training=True, backend="auto", precision="auto"):
    config = ModelConfig.of(name, vector_size=50)
    vocabulary = toy.batcher_of(load_examples(toy.SAMPLE / "train.json"), config)[1]
    return checked(Runtime.choose(DEVICE, precision, backend), config, vocabulary, training=training)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", ["v7", "dcn", "rasor", "fast"])
def test_right_kernels_pass_and_no_random_number_is_used_up(name, training):
    before = torch.get_rng_state()
    with launches("lstm_backward" if training else "lstm_forward", backend=NATIVE):
        assert check(name, training).backend == "auto"
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize(("op", "index"), [("char_cnn", 2), ("coattention", 5), ("lstm", 3)])
def test_a_gradient_that_is_a_few_percent_off_is_caught(monkeypatch, op, index):
    """Those of the filters, of coattention's projection, and of the LSTM's initial state."""
    module = import_module(f"fused_kernels.{op}.{MODULE}" + ".recurrence" * (op == "lstm"))
    right = module.backward

    def wrong(*arguments):
        return [1.05 * x if place == index and x is not None else x for place, x in enumerate(right(*arguments))]

    monkeypatch.setattr(module, "backward", wrong)
    with pytest.warns(UserWarning, match=f"{op}.* kernel does not match"):
        assert check().backend == "eager"
    with pytest.raises(InputError, match=f"{op}.* kernel does not match"):
        check(backend=NATIVE)


def test_a_fault_in_inference_alone_is_caught(monkeypatch):
    module = import_module(f"fused_kernels.lstm.{MODULE}.recurrence")
    right = module.forward
    monkeypatch.setattr(module, "forward", lambda *inputs: [x if inputs[-1] else 1.05 * x for x in right(*inputs)])
    assert check().backend == "auto"
    with pytest.warns(UserWarning, match="lstm.* kernel does not match"):
        assert check(training=False).backend == "eager"


def test_a_kernel_that_raises_is_caught(monkeypatch):
    monkeypatch.setattr(import_module(f"fused_kernels.char_cnn.{MODULE}"), "forward", lambda *_: 1 / 0)
    with pytest.warns(UserWarning, match="a kernel failed .ZeroDivisionError"):
        assert check(training=False).backend == "eager"


def test_not_a_number_does_not_pass(monkeypatch):
    module = import_module(f"fused_kernels.char_cnn.{MODULE}")
    right = module.forward
    monkeypatch.setattr(module, "forward", lambda *inputs: [right(*inputs)[0] * torch.nan, *right(*inputs)[1:]])
    with selfcheck.recording() as outside, pytest.warns(UserWarning, match="char_cnn kernel does not match"):
        assert check(training=False).backend == "eager"
    assert len(outside) == 1  # the repeat. The check's own recording ended before it


@needs_gpu
def test_a_gpu_with_no_c_compiler_still_answers(model, tmp_path):
    environment = os.environ | {"CC": str(tmp_path / "absent"), "TRITON_CACHE_DIR": str(tmp_path)}
    asked = "--context", "the old red wall", "--question", "Which colour?"
    done = toy.command("reader.predict", model, *asked, env=environment)
    assert done.returncode == 0, done.stderr
    assert "using eager PyTorch" in done.stderr and "red" in done.stdout
