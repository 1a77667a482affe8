from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bench.harness.plain import PlainV7
from fused_kernels import BiLSTM
from reader import load_examples
from reader.model.config import ModelConfig
from reader.model.scores import span_loss
from tests.kernels.parity import DEVICE, KERNEL_BACKENDS, launches
from tests.reader import toy

BACKWARD_KERNELS = "char_cnn_backward", "coattention_summarise_backward", "lstm_backward"


@pytest.fixture(scope="module")
def sample():
    return toy.batcher_of(load_examples(toy.SAMPLE / "train.json")[::37], toy.SMALL)


def test_is_the_plain_model(sample):
    batcher, vocabulary = sample
    network, batch = toy.network_of(toy.SMALL, vocabulary), batcher.batch(np.arange(6))
    plain = PlainV7(toy.SMALL, torch.from_numpy(vocabulary.vectors), packed=True).copy_weights(network)
    torch.testing.assert_close(tuple(network(batch)), plain(batch))


@pytest.mark.parametrize("part", ["encoder", "mixer"])
def test_each_shortcut_equals_its_direct_form_with_dropout(sample, part, monkeypatch):
    monkeypatch.setattr(BiLSTM, "takes_gates", lambda self, x: True)  # in float64 it would not
    batcher, vocabulary = sample
    network, found = toy.network_of(replace(toy.SMALL, dropout=0.3), vocabulary).double(), []
    for direct in (False, True):
        getattr(network, part).direct = direct
        torch.manual_seed(1)
        found.append(toy.gradients(network, batcher.batch(np.arange(6))))
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-12)


def assert_backends_agree(backend, batcher, vocabulary, config, rows):
    batch = batcher.batch(rows).to(DEVICE)
    exact = toy.gradients(toy.network_of(config, vocabulary, "eager").double(), batcher.batch(rows))
    with launches(*BACKWARD_KERNELS, backend=backend):
        fused = toy.gradients(toy.network_of(config, vocabulary, backend).to(DEVICE), batch)
    for name, gradient in exact.items():
        # A softmax ignores a shift, so the pointers' biases have no gradient to speak of.
        assert gradient.norm() > 1e-6 or name.endswith("score.bias"), name
        assert (fused[name].cpu() - gradient).norm() <= 1e-4 * gradient.norm() + 1e-6 * name.endswith("score.bias"), (
            name
        )


@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
def test_every_gradient_matches_between_backends(backend):
    examples = load_examples(toy.INPUTS / "clean.json")
    assert_backends_agree(backend, *toy.batcher_of(examples, toy.SMALL), toy.SMALL, np.array([0, 5]))


@pytest.mark.parametrize("backend", KERNEL_BACKENDS)
def test_every_gradient_matches_at_full_size_on_squad(real_data, backend):
    shortest = sorted(load_examples(real_data / "dev-v1.1.json.gz"), key=lambda example: len(example.context))
    config = ModelConfig(dropout=0.0)
    assert_backends_agree(backend, *toy.batcher_of(shortest[:20:10], config), config, np.arange(2))


@pytest.mark.parametrize("backend", ["eager", "triton"])
def test_forward_and_backward_never_wait_for_the_host(sample, backend):
    seen = set()

    class NoCpuOperands(TorchDispatchMode):
        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            seen.add(op.namespace)
            tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, torch.Tensor)]
            assert all(x.is_meta for x in tensors), op
            return op(*args, **kwargs or {})

    batcher, vocabulary = sample
    network = toy.network_of(replace(toy.SMALL, dropout=0.2), vocabulary, backend).to("meta")
    rows = batcher.corpus.rows[:2].copy()
    rows["context_length"], rows["question_length"] = 4, 3
    batch = batcher.of_rows(rows).to("meta")
    with NoCpuOperands():
        span_loss(network(batch), batch).backward()
    assert ("fused_reader" in seen) == (backend == "triton")
    assert all(parameter.grad is not None for parameter in network.parameters())
