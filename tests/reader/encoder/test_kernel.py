"""The encoder's kernel against its plain definition, on tiny random models."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np
import pytest

from fused_kernels.counting import counts
from reader.encoder import kernels, launch, plain, rounding, weights
from reader.encoder.launch import Encoder
from reader.encoder.plain import Shape, Text
from reader.errors import InputError
from tests.reader.encoder import tiny

ENDS = 1, 2
# By name: the shape, the hidden size, the feed-forward width and the types. "chunks" has two or more of each chunk.
MODELS = {
    "bert": (Shape(2, 2, 1e-12), 64, 96, 2),
    "roberta": (Shape(2, 1, 1e-5, 2), 96, 32, 1),
    "chunks": (Shape(1, 7, 1e-12), 448, 1152, 2),
}


@cache
def model(name):
    shape, *sizes = MODELS[name]
    tensors = tiny.tensors(shape, *sizes)
    return shape, tensors, Encoder(weights.pack(shape, tensors.get, ENDS))


def texts_of(*lengths):
    random = np.random.default_rng(len(lengths))
    return [Text(random.integers(tiny.TOKENS, size=T).tolist(), T // 2 if T % 2 else None) for T in lengths]


def errors(found, expected):
    """For each token."""
    return np.linalg.norm(found - expected, axis=1) / np.linalg.norm(expected, axis=1)


@pytest.fixture(autouse=True)
def poisoned_scratch(monkeypatch):
    """No result may depend on what a thread's scratch held."""
    monkeypatch.setattr("fused_kernels.cpu.launch.aligned", lambda count: np.full(count, np.nan, np.float32))


@pytest.mark.parametrize("name", MODELS)
def test_it_computes_the_plain_definition(name):
    shape, tensors, encoder = model(name)
    texts, before = texts_of(1, 2, 7, 16, 17, 33, 73, 150), counts["numba.encode"]
    found = np.concatenate(encoder.states(texts))
    assert counts["numba.encode"] > before
    exact = np.concatenate([plain.states(shape, tensors.get, text) for text in texts])
    assert errors(found, exact).max() < 0.03

    layers = weights.rounded_layers(shape, tensors.get, weights.sample(tiny.TOKENS, tiny.POSITIONS, ENDS))

    def in_int8(text):
        remaining = iter(layers)
        return plain.states(shape, tensors.get, text, lambda x, *_: rounding.product(x, next(remaining)))

    # An input near the middle of two levels may round either way, so this is close, and not the same.
    rounded = np.concatenate(list(map(in_int8, texts)))
    assert errors(found, rounded).max() < 0.01
    assert errors(rounded, exact).mean() > 2 * errors(found, rounded).mean()


def test_the_longest_text():
    shape, tensors, encoder = model("roberta")
    (text,) = texts_of(tiny.POSITIONS)
    assert errors(encoder.states([text])[0], plain.states(shape, tensors.get, text)).max() < 0.03


@pytest.mark.parametrize("name", MODELS)
def test_firsts_and_means_are_those_of_the_states(name):
    encoder, texts = model(name)[2], texts_of(9, 1, 300, 40, *[3] * 90)
    states = encoder.states(texts)
    np.testing.assert_array_equal(encoder.firsts(texts), [one[0] for one in states])
    np.testing.assert_allclose(encoder.means(texts), [one.mean(0) for one in states], atol=1e-5)


@pytest.mark.parametrize("name", ["bert", "chunks"])
def test_a_result_depends_on_neither_the_batch_nor_the_threads(name):
    encoder, texts = model(name)[2], texts_of(5, 130, 64, 290, 1, 31, 200, 12)
    alone = np.concatenate([encoder.states([text], 1)[0] for text in texts])
    for workers in 1, 2, 5:
        np.testing.assert_array_equal(np.concatenate(encoder.states(texts, workers)), alone)
        np.testing.assert_array_equal(np.concatenate(encoder.states(texts[::-1], workers)[::-1]), alone)
    with ThreadPoolExecutor(4) as callers:
        np.testing.assert_array_equal(
            np.concatenate(list(callers.map(lambda x: encoder.states([x], 3)[0], texts))), alone
        )


def test_a_thread_stops_waiting_for_a_stalled_one_and_the_work_goes_on(monkeypatch):
    """The first launch finds that another thread has taken the last step's task, and has not done it."""
    encoder, texts, run, stopped = model("bert")[2], texts_of(20), launch.launch.run, []
    expected = encoder.means(texts)

    def stall_once(kernel, tasks, scratch, shared, *arguments, **options):
        shared[-2] = 0 if stopped else 1
        run(kernel, tasks, scratch, shared, *arguments, **options)
        stopped.append(shared[kernels.STOP])

    monkeypatch.setattr(launch.launch, "run", stall_once)
    np.testing.assert_array_equal(encoder.means(texts, 1), expected)
    assert stopped == [1, 0]


def test_no_texts():
    encoder = model("bert")[2]
    assert (encoder.states([]), encoder.firsts([]).shape, encoder.means([]).shape) == ([], (0, 64), (0, 64))


@pytest.mark.parametrize("ids", [[], [0] * (tiny.POSITIONS + 1), [-1], [tiny.TOKENS]])
def test_tokens_outside_the_tables_are_refused(ids):
    with pytest.raises(ValueError, match="expected"):
        model("bert")[2].states([Text([1]), Text(ids)])


def test_models_that_it_cannot_run_are_refused():
    with pytest.raises(InputError, match="multiples of 32, got 16 and 96"):
        weights.pack(shape := Shape(1, 4, 1e-12), tiny.tensors(shape).get, ENDS)
    tensors = tiny.tensors(shape := Shape(1, 2, 1e-12))
    tensors["encoder.layer.0.output.dense.weight"][3, 3] = np.inf
    with pytest.raises(ValueError, match="output.dense.weight is not finite"):
        weights.pack(shape, tensors.get, ENDS)
