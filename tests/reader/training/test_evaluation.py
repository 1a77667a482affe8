"""Scoring dev during a run."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from reader import Reader, load_examples
from reader.formats.examples import Examples
from reader.inference import chunks
from reader.metric import percentages, score_each
from reader.model.spans import ByEnds, BySpan
from reader.training import loop
from reader.training.evaluation import Evaluation, best_of_each
from reader.training.ranks import ALONE
from tests.reader import toy


@given(st.lists(st.integers(1, 9), min_size=1, max_size=5), st.integers(1, 12), st.booleans(), st.integers(0, 99))
def test_decoding_together_finds_each_contexts_own_best_span(lengths, longest, by_span, seed):
    random, offsets = np.random.default_rng(seed), np.cumsum([0, *lengths])
    each = [random.integers(-2, 3, (length, 4 if by_span else 2)).astype(np.float32) for length in lengths]  # with ties
    for logits in each if by_span else ():
        logits[np.add.outer(np.arange(len(logits)), np.arange(4)) >= len(logits)] = -np.inf
    layout = BySpan(4) if by_span else ByEnds()
    found = best_of_each(torch.from_numpy(np.concatenate(each)), torch.from_numpy(offsets), longest, layout)
    expected = [layout.best(x, 1, longest) for x in each]
    assert list(zip(*(x.tolist() for x in found), strict=True)) == [spans[0] for spans in expected]


def test_scores_are_those_of_the_readers_answers(model, tmp_path):
    dev = load_examples(toy.colour_file(tmp_path / "dev", 60, words=40, unanswerable=0.3, seed=5))
    dev = Examples([x if n % 7 else replace(x, context=dev[n + 1].context) for n, x in enumerate(dev)])  # some go wrong
    reader = Reader.from_pretrained(model)
    found = reader([x.question for x in dev], [x.context for x in dev], handle_impossible_answer=True)
    expected = percentages(score_each(dev, {x.id: result["answer"] for x, result in zip(dev, found, strict=True)}))
    assert 50 < expected[1] < 100
    assert Evaluation(dev, reader._scorer, ALONE)(lambda: False) == pytest.approx(expected)


def test_dev_is_tokenised_once(tmp_path, colours, monkeypatch):
    seen, tokenize = [], chunks.context_tokens
    monkeypatch.setattr(chunks, "context_tokens", lambda text, *more: seen.append(text) or tokenize(text, *more))
    toy.train(tmp_path, colours, "--dev", colours, "--epochs", 3)
    assert len(toy.metrics(tmp_path, "dev_f1")) == 3
    assert len(seen) == len(set(seen)) > 40


@pytest.mark.parametrize("cost", [0.1, 3, 11])
def test_a_run_in_minutes_spends_under_a_fifth_of_them_evaluating(tmp_path, colours, monkeypatch, cost):
    """An epoch takes 3 seconds, and the run 120."""
    clock = [0.0]

    def taking(seconds, result):
        return lambda *_: clock.__setitem__(0, clock[0] + seconds) or result

    monkeypatch.setattr(loop.time, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(loop.Step, "__call__", taking(0.5, torch.ones(())))
    monkeypatch.setattr(Evaluation, "__call__", taking(cost, (0, 0)))
    toy.train(tmp_path, colours, "--dev", colours, "--minutes", 2)
    steps = [line["step"] for line in toy.metrics(tmp_path, "dev_f1")]
    assert steps[-1] == 240 and len(steps) > 1
    assert len(steps) * cost < 120 / 5
    assert cost > 1 or len(steps) > 30
