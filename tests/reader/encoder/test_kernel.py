"""The encoder's kernel against its plain definition, on tiny random models."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from fused_kernels.cpu.layout import LANES
from reader.encoder import kernels, launch, plain, weights
from reader.encoder.plain import Shape, Text
from reader.errors import InputError
from tests.kernels.guards import fenced
from tests.reader.encoder import tiny
from tests.reader.encoder.parity import ENDS, MODELS, check, errors, model, texts_of


@pytest.fixture(autouse=True)
def poisoned_scratch(monkeypatch):
    """No result may depend on what a thread's scratch held."""
    monkeypatch.setattr("fused_kernels.cpu.launch.aligned", lambda count: np.full(count, np.nan, np.float32))


@pytest.mark.parametrize("name", MODELS)
def test_it_computes_the_plain_definition(name):
    check(name)


@pytest.mark.parametrize("lanes", sorted({4, 8, 16} - {LANES}))
def test_the_vector_widths_that_this_machine_lacks(lanes):
    environment = os.environ | {"FUSED_KERNELS_LANES": str(lanes), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "tests.reader.encoder.parity"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[3], env=environment)
    assert f"with {lanes} lanes" in done.stdout, done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="the fences need mprotect")
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_it_stays_within_its_memory(name, at_end, monkeypatch):
    """Every array lies against a page that cannot be touched."""
    encoder, call = model(name)[2], launch.launch.call

    def fenced_call(kernel, tasks, *given):
        copies = [fenced(torch.tensor(x), at_end).view(x.shape) if isinstance(x, np.ndarray) else x for x in given]
        call(kernel, tasks, *copies)
        given[-3][:] = copies[-3]  # the result

    for texts in texts_of(1), texts_of(71, 2), texts_of(*[1] * 70), [Text([tiny.TOKENS - 1] * tiny.POSITIONS, 1)]:
        expected = encoder.firsts(texts), np.concatenate(encoder.states(texts))
        with monkeypatch.context() as patch:
            patch.setattr(launch.launch, "call", fenced_call)
            np.testing.assert_equal((encoder.firsts(texts, 1), np.concatenate(encoder.states(texts, 1))), expected)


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
def test_a_result_depends_on_neither_the_batch_nor_the_threads(name, monkeypatch):
    monkeypatch.setattr(launch, "_WORK_OF_A_THREAD", 1)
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
