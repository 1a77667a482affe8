"""CUDA graphs and the start-up check. Their logic is tested everywhere, and the real thing on a GPU."""

from dataclasses import replace
from importlib import import_module

import numpy as np
import pytest
import torch

from reader import InputError, load_examples
from reader.data.batches import Shape
from reader.runtime import Runtime
from reader.training.graphs import CudaRecorder, GraphedStep
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings
from reader.training.step import Step, ahead, seed_step
from tests.kernels.parity import DEVICE, ON_GPU, launches, needs_gpu, needs_numba, needs_triton
from tests.reader import toy

NATIVE, needs_native = ("triton", needs_triton) if ON_GPU else ("numba", needs_numba)
LADDER = (Shape(4, 64, 24, 256),)
PLAN = [np.arange(4), np.arange(4, 7), np.arange(5), np.arange(2, 6), np.arange(1)]  # the third is off the ladder


class Replaying:
    """Stands in for a CUDA graph: runs nothing at capture, and reads only the captured tensors at replay."""

    device = torch.device("cpu")

    def warm_up(self, work):
        return work()

    def capture(self, work):
        return work


class Failing(Replaying):
    def capture(self, work):
        raise RuntimeError("operation not permitted when stream is capturing")


def run(runtime, recorder=None, waits=False, strict=False, preset="v7"):
    config = toy.small(preset, dropout=0.2)
    batcher, vocabulary = toy.batcher_of(load_examples(toy.SAMPLE / "train.json")[::30], config)
    network = toy.network_of(config, vocabulary, runtime.backend).to(runtime.device)
    if waits:
        network.register_forward_hook(lambda module, inputs, outputs: outputs[0][0, 0].item() and None)
    recipe = {"optimizer": "muon", "weight_decay": 0.1} if preset == "fast" else {}
    optimizer = Optimizer(network, Settings(optimizer="sgd") if waits else Settings(**recipe))
    step = Step(network, optimizer, runtime)
    step = GraphedStep(step, LADDER, recorder) if recorder else step
    losses = []
    for number, batch in enumerate(ahead(PLAN * 2, replace(batcher, ladder=LADDER).batch)):
        batch = batch.pinned() if runtime.device.type == "cuda" else batch
        if strict and number >= len(PLAN):
            torch.cuda.set_sync_debug_mode("error")
        try:
            seed_step(runtime.device, 0, number, 0)
            optimizer.lr.fill_(0.01 / (number + 1))
            losses.append(step(batch))
        finally:
            if strict:
                torch.cuda.set_sync_debug_mode("default")
    return step, (torch.stack(losses), network.state_dict())


@pytest.mark.parametrize("preset", ["v7", "fast"])
def test_each_batch_updates_the_weights_once(preset):
    runtime = Runtime.choose("cpu", "auto", "auto")
    step, state = run(runtime, Replaying(), preset=preset)
    assert step.replays == 7
    torch.testing.assert_close(state, run(runtime, preset=preset)[1], rtol=0, atol=0)


def test_a_failed_capture_says_why_once_and_trains_on():
    runtime = Runtime.choose("cpu", "auto", "auto")
    with pytest.warns(UserWarning, match="without CUDA graphs.*not permitted") as caught:
        _, state = run(runtime, Failing())
    assert len(caught) == 1
    torch.testing.assert_close(state, run(runtime)[1], rtol=0, atol=0)


@needs_gpu
@pytest.mark.parametrize("backend", ["eager", "triton"])
@pytest.mark.parametrize("precision", ["fp32", "auto"])
@pytest.mark.parametrize("preset", ["v7", "paper", "dcn", "rasor", "bidaf", "fast"])
def test_real_graphs_equal_plain_steps_and_never_wait(backend, precision, preset):
    runtime = Runtime.choose("cuda", precision, backend)
    with launches(*["lstm_backward"] * (backend == "triton")):
        step, state = run(runtime, CudaRecorder(runtime.device), strict=True, preset=preset)
    assert step.replays == 7
    torch.testing.assert_close(state, run(runtime, preset=preset)[1])


@needs_gpu
def test_a_really_failed_capture_leaves_the_gpu_usable():
    runtime = Runtime.choose("cuda", "fp32", "auto")
    with pytest.warns(UserWarning, match="without CUDA graphs"):
        _, state = run(runtime, CudaRecorder(runtime.device), waits=True)
    torch.testing.assert_close(state, run(runtime, waits=True)[1])


@needs_native
def test_the_start_up_check_passes_right_kernels():
    runtime = Runtime.choose(DEVICE, "auto", "auto")
    with launches("char_cnn_backward", "coattention_summarise_backward", "lstm_backward", backend=NATIVE):
        assert runtime.checked(toy.SMALL) == runtime


@needs_native
@pytest.mark.parametrize(
    ("fault", "message"), [(lambda right: 1.5 * right, "does not match"), (lambda right: 1 / 0, "failed")]
)
def test_the_start_up_check_catches_a_wrong_gradient(monkeypatch, fault, message):
    module = import_module(f"fused_kernels.char_cnn.{'fused' if ON_GPU else 'cpu'}")
    right = module.backward
    monkeypatch.setattr(module, "backward", lambda *arguments: [None, *map(fault, right(*arguments)[1:])])
    with pytest.warns(UserWarning, match=f"char_cnn kernel {message}"):
        assert Runtime.choose(DEVICE, "auto", "auto").checked(toy.SMALL).backend == "eager"
    with pytest.raises(InputError, match=f"char_cnn kernel {message}"):
        Runtime.choose(DEVICE, "auto", NATIVE).checked(toy.SMALL)
