"""cuDNN's LSTM rounds fp32 to TF32 only where the user allowed it. Without a GPU, a stand-in records the setting."""

import subprocess
import sys
import threading
import weakref

import pytest
import torch
from torch.backends import cuda, cudnn
from torch.utils.checkpoint import checkpoint

from fused_kernels import LSTM, BiLSTM
from fused_kernels.lstm import direct, full_precision
from reader import Reader, load_examples
from tests.kernels.parity import needs_gpu, relative_error, tf32_matmuls
from tests.reader import toy

LENGTHS = torch.tensor([4, 2, 3])


@pytest.fixture(autouse=True)
def default_setting(full_precision_cudnn, monkeypatch):
    monkeypatch.setattr(cudnn, "allow_tf32", True)
    monkeypatch.setattr(direct, "serves", lambda *_: False)  # as on the GPU that these tests imitate


@pytest.fixture
def seen(monkeypatch):
    """The setting that each call of PyTorch's LSTM finds, forward and backward."""
    found, plain = [], torch.lstm

    def recording(*arguments):
        found.append(("forward", cudnn.rnn.fp32_precision))
        results = plain(*arguments)
        if results[0].requires_grad:
            results[0].register_hook(lambda _: found.append(("backward", cudnn.rnn.fp32_precision)))
        return results

    monkeypatch.setattr(torch, "lstm", recording)
    monkeypatch.setattr(full_precision, "uses_cudnn", lambda x: True)
    return found


def loss_of(module, x, **options):
    output, (h_n, c_n) = module(x, lengths=LENGTHS, **options)
    return output.square().sum() + h_n.sum() + c_n.square().sum()


def made():
    return BiLSTM(5, 6, "eager"), torch.randn(3, 4, 5, requires_grad=True)


@pytest.mark.parametrize("entry", ["forward", "with a state", "recur"])
def test_bilstm_is_in_full_precision_both_ways_and_leaves_the_setting(seen, entry):
    module, x = made()
    if entry == "recur":
        loss = module.recur(torch.randn(3, 4, 48), LENGTHS)[0].sum()
    else:
        loss = loss_of(module, x, state=tuple(torch.randn(2, 2, 3, 6)) if entry == "with a state" else None)
    assert cudnn.allow_tf32
    loss.backward()
    assert set(seen) == {("forward", "ieee"), ("backward", "ieee")}
    assert cudnn.allow_tf32 and cuda.matmul.fp32_precision == torch.backends.fp32_precision == "none"


def test_bilstm_may_round_if_matmuls_may(seen):
    with tf32_matmuls():
        loss_of(*made()).backward()
    assert seen == [("forward", "tf32"), ("backward", "tf32")]


def test_lstm_follows_nn_lstm(seen):
    loss_of(LSTM(5, 6, batch_first=True, backend="eager"), torch.randn(3, 4, 5)).backward()
    assert seen == [("forward", "tf32"), ("backward", "tf32")]


def test_the_reader_trains_and_answers_in_full_precision(seen, tmp_path):
    data = toy.colour_file(tmp_path / "data", 8, words=6)
    toy.train(tmp_path / "run", data, "--device", "cpu", "--backend", "eager", "--precision", "fp32", "--max-steps", 1)
    assert set(seen) == {("forward", "ieee"), ("backward", "ieee")}
    seen.clear()
    example = load_examples(data)[0]
    qa = Reader.from_pretrained(tmp_path / "run", device="cpu", backend="eager", precision="fp32")
    qa(question=example.question, context=example.context)
    assert set(seen) == {("forward", "ieee")}


def twice(module, x):
    loss = loss_of(module, x)
    return torch.autograd.grad(loss, x, retain_graph=True) + torch.autograd.grad(loss, module.weight_hh_l0)


def penalty(module, x):
    (slope,) = torch.autograd.grad(loss_of(module, x), x, create_graph=True)
    return torch.autograd.grad(slope.square().sum(), [x, *module.parameters()])


WAYS = {
    "plain": lambda module, x: torch.autograd.grad(loss_of(module, x), [x, *module.parameters()]),
    "frozen": lambda module, x: torch.autograd.grad(loss_of(module.requires_grad_(False), x), x),
    "checkpoint": lambda module, x: torch.autograd.grad(checkpoint(loss_of, module, x, use_reentrant=False), x),
    "batched": lambda module, x: torch.autograd.grad(loss_of(module, x), x, torch.randn(2), is_grads_batched=True),
    "twice": twice,
    "penalty": penalty,
}


@pytest.mark.parametrize("way", WAYS)
def test_derivatives_are_those_of_the_plain_call(way, monkeypatch):
    found = []
    for with_cudnn in (False, True):
        monkeypatch.setattr(full_precision, "uses_cudnn", lambda x, answer=with_cudnn: answer)
        torch.manual_seed(0)
        found.append(WAYS[way](*made()))
    torch.testing.assert_close(*found)


def test_backward_frees_the_inner_graph_though_the_result_is_kept(seen):
    inner = []

    def run(x):
        result = x.exp()
        result.grad_fn.metadata["alive"] = marker = torch.nn.Identity()
        inner.append(weakref.ref(marker))
        return (result,)

    (result,) = full_precision.as_precise_as_matmuls(run, torch.randn(3, requires_grad=True))
    assert inner[0]() is not None
    result.sum().backward()
    assert inner[0]() is None


@pytest.mark.parametrize("way", ["forward", "backward"])
def test_an_error_leaves_the_setting(seen, way):
    def fail(_):
        raise torch.OutOfMemoryError

    def run(x):
        result = 2 * x
        result.register_hook(fail)
        return fail(x) if way == "forward" else (result,)

    with pytest.raises(torch.OutOfMemoryError):
        full_precision.as_precise_as_matmuls(run, torch.randn(3, requires_grad=True))[0].sum().backward()
    assert cudnn.allow_tf32


def test_a_call_that_ends_does_not_undo_the_setting_of_one_that_goes_on(seen):
    began, may_end = threading.Event(), threading.Event()

    def slow(x):
        began.set()
        may_end.wait(20)
        return (x,)

    def outlast(x):
        may_end.set()
        other.join()
        seen.append(cudnn.rnn.fp32_precision)
        return (x,)

    (other := threading.Thread(target=full_precision.as_precise_as_matmuls, args=(slow, torch.ones(1)))).start()
    began.wait(20)
    full_precision.as_precise_as_matmuls(outlast, torch.ones(1))
    assert seen == ["ieee"] and cudnn.allow_tf32


UNTOUCHED = """
import torch
from fused_kernels.lstm import full_precision

def under(precision):
    with torch.backends.flags(fp32_precision=precision):
        return torch.backends.cudnn.rnn.fp32_precision

before = [under(precision) for precision in ("none", "ieee", "tf32")]
full_precision.uses_cudnn = lambda x: True
assert full_precision.as_precise_as_matmuls(lambda x: torch.backends.cudnn.rnn.fp32_precision, torch.ones(1)) == "ieee"
assert [under(precision) for precision in ("none", "ieee", "tf32")] == before
"""


def test_a_setting_that_was_never_set_still_follows_the_general_one():
    """In a process of its own, because the tests have set it in this one."""
    done = subprocess.run([sys.executable, "-c", UNTOUCHED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@needs_gpu
def test_on_a_gpu_the_error_is_that_of_fp32():
    """TF32 would give a few times 1e-4."""
    module, x, found = BiLSTM(256, 128), torch.randn(32, 20, 256), []
    for dtype in (torch.float32, torch.float64):
        leaf = x.to("cuda", dtype).requires_grad_()
        output = module.to("cuda", dtype)(leaf, torch.full((32,), 20))[0]
        found.append([output.detach(), *torch.autograd.grad(output.square().sum(), [leaf, *module.parameters()])])
    assert max(relative_error(*pair) for pair in zip(*found, strict=True)) < 2e-5
