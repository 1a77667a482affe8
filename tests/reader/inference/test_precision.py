"""`fast` as whole kernels, and what each precision promises."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from fused_kernels import launch, quantize, rounding
from reader import InputError, Reader, load_examples
from reader.data.pieces import load_table
from reader.data.vocabulary import Vocabulary
from reader.inference.native import fast
from reader.inference.network import NetworkScorer
from reader.inference.scorer import chunks
from reader.model.folder import Model, load_model, save_model
from reader.model.spans import ByEnds
from tests.kernels.guards import guarded_call
from tests.kernels.parity import launches, needs_numba
from tests.reader import toy

pytestmark = needs_numba
PAIRS = [(x.question, x.context) for x in load_examples(toy.SAMPLE / "train.json")[::23]]
PAIRS += [("?", "é"), ("Which " * 40, "Zoë's 東京 unpronounceablelongword, red")]


def network_and_model(tmp_path, vectors="words", **changes):
    config = toy.small("fast", **{"max_context": 30, "window_overlap": 8} | changes)
    vocabulary = toy.batcher_of(load_examples(toy.SAMPLE / "train.json"), config)[1]
    if vectors == "table":
        vocabulary, config = load_table(toy.token_table(tmp_path / "table")), replace(config, table_size=12)
    if vectors == "none":
        vocabulary, config = Vocabulary.empty(), replace(config, vector_size=0)
    network = toy.network_of(config, vocabulary).eval()
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)  # so that biases count too
    weights = NetworkScorer(network, vocabulary, toy.CPU).weights()
    save_model(Model(tmp_path / "model", config, vocabulary, weights), False)
    return network, load_model(tmp_path / "model")


@pytest.mark.parametrize(
    ("vectors", "changes"),
    [
        ("words", {}),
        ("table", {"hidden_size": 64, "char_filters": 40}),
        ("none", {"hidden_size": 1, "highway_layers": 0, "fusion_layers": 1, "max_word_length": 2}),
        (
            "words",
            {"hidden_size": 37, "vector_size": 75, "highway_layers": 2, "fusion_layers": 3, "char_vocab_size": 110},
        ),
    ],
)
def test_the_whole_kernels_are_the_network(tmp_path, monkeypatch, vectors, changes):
    monkeypatch.setattr("fused_kernels.cpu.launch.call", guarded_call)
    network, model = network_and_model(tmp_path, vectors, **changes)
    plain, native = NetworkScorer(network, model.vocabulary, toy.CPU), fast.open_fast(model, "int8", None)
    (chunk,) = chunks(plain, PAIRS)
    assert len(chunk.windows) > len(PAIRS)
    expected, before = plain.logits(chunk), launch.counts.copy()
    found, rounded = native.exact().logits(chunk), native.logits(chunk)
    assert launch.counts - before == {"numba.fast_words": 1, "numba.fast_read": 2}
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-5)
    for row in (1, len(chunk.windows) - 1):
        np.testing.assert_allclose(native.attention(chunk, row), plain.attention(chunk, row), rtol=1e-4, atol=1e-5)

    # An input that lies between two integers may be rounded either way, which changes the rest of its window.
    defined = quantize(network)
    for layer in (defined.mixer.own, defined.mixer.product):
        weights, bias = rounding.round_weights(layer.weight), 0 if layer.bias is None else layer.bias
        layer.forward = lambda x, weights=weights, bias=bias: rounding.product(x, *weights) + bias
    off = np.abs(rounded - NetworkScorer(defined, model.vocabulary, toy.CPU).logits(chunk))
    assert np.median(off) < 0.01 * np.median(np.abs(rounded - expected))


@pytest.fixture
def folder(tmp_path):
    return network_and_model(tmp_path, calibrated=True)[1].folder


def answers(reader, pairs=PAIRS, **options):
    return reader([question for question, _ in pairs], [context for _, context in pairs], **options)


@pytest.mark.parametrize("precision", ["auto", "int8", "fp32"])
def test_an_answer_has_the_same_bits_in_any_batch(folder, precision):
    reader = Reader.from_pretrained(folder, device="cpu", precision=precision)
    with launches("fast_read", backend="numba"):
        together = answers(reader)
    assert together == [reader(*pair) for pair in PAIRS] == answers(reader, PAIRS[::-1], batch_size=2)[::-1]
    assert answers(pickle.loads(pickle.dumps(reader))) == together


def test_remembered_words_change_no_bit_when_they_overflow_or_threads_share_them(folder, monkeypatch):
    expected = [Reader.from_pretrained(folder, device="cpu")(*pair) for pair in PAIRS]
    monkeypatch.setattr("reader.inference.native.words._KEPT_WORDS", 90)
    reader = Reader.from_pretrained(folder, device="cpu")
    assert [reader(*pair) for pair in PAIRS * 2] == expected * 2 and answers(reader) == expected
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda pair: reader(*pair), PAIRS * 8)) == expected * 8


def test_auto_is_int8_but_for_near_ties(folder):
    auto, int8, fp32 = (Reader.from_pretrained(folder, device="cpu", precision=x) for x in ("auto", "int8", "fp32"))
    gaps = [np.log(two[0]["score"] / two[1]["score"]) if len(two) > 1 else np.inf for two in answers(int8, top_k=2)]
    margin = np.mean(sorted(gaps)[3:5])
    auto._scorer.near_tie = margin
    rough, exact = answers(int8), answers(fp32)
    assert sum(a != b for a, b in zip(rough, exact, strict=True)) >= len(PAIRS) - 1
    assert answers(auto) == [b if gap < margin else a for a, b, gap in zip(rough, exact, gaps, strict=True)]
    lists = zip(answers(int8, top_k=3), answers(fp32, top_k=3), gaps, strict=True)
    assert answers(auto, top_k=3) == [b if gap < margin else a for a, b, gap in lists]


def test_auto_abstains_where_fp32_does(folder):
    auto, int8, fp32 = (Reader.from_pretrained(folder, device="cpu", precision=x) for x in ("auto", "int8", "fp32"))

    def share(reader):
        best, *rest = reader(*PAIRS[0], top_k=2000, no_answer_threshold=1.0)
        nothing = next(x["score"] for x in rest if not x["answer"])
        return nothing / (nothing + best["score"])

    between = (share(int8) + share(fp32)) / 2
    auto._scorer.near_tie = 2 * abs(share(int8) - share(fp32)) / (between * (1 - between))
    assert auto(*PAIRS[0]) == int8(*PAIRS[0])  # it is no near-tie between spans
    found = [bool(reader(*PAIRS[0], no_answer_threshold=between)["answer"]) for reader in (auto, fp32, int8)]
    assert found[0] == found[1] != found[2]


@pytest.mark.parametrize("name", ["v7", "bidaf", "rasor"])
def test_other_presets_read_in_integers_only_when_told_and_save_their_own_weights(tmp_path, colours, name):
    toy.train(tmp_path / "run", colours, "--model", name, "--max-steps", 2)
    auto, int8, fp32 = (Reader.from_pretrained(tmp_path / "run", precision=x) for x in ("auto", "int8", "fp32"))
    with launches("lstm_forward", backend="numba"):
        rough = answers(int8)
    assert answers(auto) == answers(fp32) != rough
    assert [x["score"] for x in rough] == pytest.approx([x["score"] for x in answers(fp32)], rel=0.03)
    int8.save_pretrained(tmp_path / "again")
    assert answers(Reader.from_pretrained(tmp_path / "again")) == answers(fp32)


def test_eager_stays_eager_in_every_precision(folder):
    kernels = answers(Reader.from_pretrained(folder, precision="fp32"))
    before = launch.counts.total()
    auto, int8 = (answers(Reader.from_pretrained(folder, backend="eager", precision=x)) for x in ("auto", "int8"))
    assert launch.counts.total() == before
    assert auto == [x | {"score": pytest.approx(x["score"], rel=1e-4)} for x in kernels] and int8 != auto


@pytest.mark.parametrize("precision", ["auto", "int8", "fp32"])
@pytest.mark.parametrize("name", ["mixer.own.weight", "encoder.lstm.weight_hh_l0", "mixer.summary.score.weight"])
def test_a_damaged_weight_is_noticed(folder, precision, name):
    reader = Reader.from_pretrained(folder, precision=precision)
    reader._scorer.weights()[name][0, 0] = np.nan
    with pytest.raises(InputError, match="not a number"):
        reader(*PAIRS[0])


def test_an_unknown_precision_is_refused(folder):
    with pytest.raises(InputError, match="precision must be one of auto, int8, fp32, bf16; got 'int4'"):
        Reader.from_pretrained(folder, precision="int4")


def test_on_real_questions_auto_gives_the_answers_of_fp32(qa, real_data):
    pairs = [(x.question, x.context) for x in load_examples(real_data / "dev-v1.1.json.gz")[::10]]
    exact, rough = (answers(Reader.from_pretrained(precision=x), pairs) for x in ("fp32", "int8"))
    spans = [[(x["start"], x["end"]) for x in found] for found in (answers(qa, pairs), exact, rough)]
    assert qa._scorer.near_tie and spans[0] == spans[1] != spans[2]


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="it counts threads in /proc")
def test_answering_wakes_none_of_pytorchs_threads_which_would_spin(folder):
    script = f"""
import os, threading, torch
from reader import Reader
torch.set_num_threads(2)
qa, pairs = Reader.from_pretrained({str(folder)!r}, device="cpu"), {PAIRS!r} * 20

def others():
    tasks = set(os.listdir("/proc/self/task")) - {{str(thread.native_id) for thread in threading.enumerate()}}
    statuses = (open(f"/proc/self/task/{{task}}/status").read() for task in tasks)
    return sum(int(status.partition("voluntary_ctxt_switches:")[2].split()[0]) for status in statuses)

for top_k in (None, 2):
    qa(*zip(*pairs), top_k=top_k)
before = others()
for top_k in 10 * (None, 2):
    qa(*zip(*pairs), top_k=top_k)
asked = others()
for _ in range(50):
    torch.ones(1 << 20).sum()
assert asked - before < 10 < others() - asked and torch.get_num_threads() == 2
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"OMP_WAIT_POLICY": "passive"})


@pytest.mark.parametrize("longest", [1, 3, 30])
def test_the_quick_test_for_a_near_tie_is_the_search_for_two_spans(longest):
    layout, outcomes = ByEnds(), set()
    for logits in np.random.default_rng(0).normal(0, 0.5, (300, 6, 2)).astype(np.float32):
        first, second = layout.best(logits, 2, longest)
        outcomes.add(leads := first.logit - second.logit >= 0.1)
        assert layout.leader(logits, longest, 0.1) == (first if leads else None)
    assert outcomes == {True, False}
