from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bench.plain import PlainV7
from reader import load_examples, load_vectors
from reader.answering import Engine
from reader.api import Reader
from reader.data.batches import Shape
from reader.data.vocabulary import Vocabulary
from reader.metric import score
from reader.model.config import ModelConfig
from reader.model.network import span_loss
from reader.runtime import Runtime
from reader.training.optimizer import Optimizer
from reader.training.settings import Settings
from reader.training.step import Step
from tests.kernels.parity import DEVICE, launches, needs_triton
from tests.reader import toy

BACKWARD_KERNELS = "char_cnn_backward", "coattention_summarise_backward", "lstm_backward"


@pytest.fixture(scope="module")
def sample():
    return toy.batcher_of(load_examples(toy.SAMPLE / "train.json")[::37], toy.SMALL)


def test_logits_are_the_same_alone_and_in_any_batch(sample):
    batcher, vocabulary = sample
    network = toy.network_of(replace(toy.SMALL, dropout=0.5), vocabulary).eval()
    padded = replace(batcher, ladder=(Shape(12, 90, 30, 400),))
    order = np.array([5, 0, 7, 3, 1])
    together = [torch.stack(network(source.batch(order)), 1) for source in (batcher, padded)]
    for place, row in enumerate(order):
        alone = torch.stack(network(batcher.batch(np.array([row]))), 1)[0]
        for logits in together:
            torch.testing.assert_close(logits[place, :, : alone.shape[1]], alone)
            assert logits[place, :, alone.shape[1] :].isneginf().all()


def test_filler_rows_change_no_gradient(sample):
    batcher, vocabulary = sample
    network, rows = toy.network_of(toy.SMALL, vocabulary), np.arange(3)
    padded = replace(batcher, ladder=(Shape(6, 90, 30, 400),)).batch(rows)
    assert padded.shape == (6, 90, 30, 400)
    torch.testing.assert_close(toy.gradients(network, padded), toy.gradients(network, batcher.batch(rows)))
    assert not any(gradient.any() for gradient in toy.gradients(network, batcher.batch(rows[:0])).values())


def test_batches_can_share_their_words(sample):
    batcher, vocabulary = sample
    network, batch = toy.network_of(toy.SMALL, vocabulary), batcher.batch(np.array([4, 2]))
    words = network.words(torch.from_numpy(batcher.table.vector_ids), torch.from_numpy(batcher.table.char_ids))
    torch.testing.assert_close(network(batch, words), network(batch))


def test_is_the_plain_model(sample):
    batcher, vocabulary = sample
    network, batch = toy.network_of(toy.SMALL, vocabulary), batcher.batch(np.arange(6))
    plain = PlainV7(toy.SMALL, torch.from_numpy(vocabulary.vectors), packed=True).copy_weights(network)
    torch.testing.assert_close(network(batch), plain(batch))


@pytest.mark.parametrize("part", ["encoder", "mixer"])
def test_each_shortcut_equals_its_direct_form_with_dropout(sample, part):
    batcher, vocabulary = sample
    network, found = toy.network_of(replace(toy.SMALL, dropout=0.3), vocabulary).double(), []
    for direct in (False, True):
        getattr(network, part).direct = direct
        torch.manual_seed(1)
        found.append(toy.gradients(network, batcher.batch(np.arange(6))))
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-12)


def assert_backends_agree(batcher, vocabulary, config, rows):
    batch = batcher.batch(rows).to(DEVICE)
    exact = toy.gradients(toy.network_of(config, vocabulary, "eager").double(), batcher.batch(rows))
    with launches(*BACKWARD_KERNELS):
        fused = toy.gradients(toy.network_of(config, vocabulary, "triton").to(DEVICE), batch)
    for name, gradient in exact.items():
        # A softmax ignores a shift, so the pointers' biases have no gradient to speak of.
        assert gradient.norm() > 1e-6 or name.endswith("score.bias"), name
        assert (fused[name].cpu() - gradient).norm() <= 1e-4 * gradient.norm() + 1e-6 * name.endswith("score.bias"), (
            name
        )


@needs_triton
def test_every_gradient_matches_between_backends():
    examples = load_examples(toy.INPUTS / "clean.json")
    assert_backends_agree(*toy.batcher_of(examples, toy.SMALL), toy.SMALL, np.array([0, 5]))


@needs_triton
def test_every_gradient_matches_at_full_size_on_squad(real_data):
    shortest = sorted(load_examples(real_data / "dev-v1.1.json.gz"), key=lambda example: len(example.context))
    config = ModelConfig(dropout=0.0)
    assert_backends_agree(*toy.batcher_of(shortest[:20:10], config), config, np.arange(2))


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
    batch = batcher.batch(np.arange(2))
    batch = batch._replace(context=batch.context[:, :4], question=batch.question[:, :3]).to("meta")
    with NoCpuOperands():
        span_loss(network(batch), batch).backward()
    assert ("fused_reader" in seen) == (backend == "triton")
    assert all(parameter.grad is not None for parameter in network.parameters())


def test_overfits_100_real_questions(real_data):
    examples = [x for x in load_examples(real_data / "dev-v1.1.json.gz") if len(x.context) < 400][::3][:100]
    config = ModelConfig(vector_size=50, dropout=0.0)
    vocabulary = Vocabulary.of(*load_vectors(real_data / "glove.6B.50d.trimmed.txt.gz"))
    batcher, _ = toy.batcher_of(examples, config, vocabulary)
    network, runtime = toy.network_of(config, vocabulary).to(DEVICE), Runtime(DEVICE, torch.float32, "auto")
    step, random = Step(network, Optimizer(network, Settings(lr=0.003)), runtime), np.random.default_rng(0)
    for _ in range(35):
        for rows in random.permutation(len(examples)).reshape(5, 20):
            step(batcher.batch(rows).to(DEVICE))
    found = Reader(Engine(network, vocabulary, runtime))([x.question for x in examples], [x.context for x in examples])
    assert len(examples) == 100
    assert score(examples, {x.id: result["answer"] for x, result in zip(examples, found, strict=True)})["f1"] > 95
