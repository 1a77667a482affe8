"""Models as the hub has them: the plain definition, their tokens and heads, and their converted weights."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

from reader.encoder import embedding, pairs, plain, pretrained
from reader.encoder.plain import Shape, Text
from reader.encoder.pretrained import Pretrained
from reader.errors import InputError
from tests.reader.encoder import tiny


@pytest.fixture
def bert(tmp_path, monkeypatch):
    tiny.stand_in(monkeypatch, tmp_path)
    return tiny.write_model(tmp_path / "bert", "bert")


def exact(source, text):
    """A text's states, and the checkpoint."""
    stored = load_file(f"{source.revision}/model.safetensors")
    return plain.states(source.shape, lambda name: stored[source.prefix + name], text), stored


def test_the_plain_definition_is_pytorchs_encoder():
    shape, ids = Shape(2, 2, 1e-5, 2), [1, 9, 200, 2, 7, 7, 2]
    tensors = tiny.tensors(shape)
    own = {name: torch.from_numpy(x) for name, x in tensors.items()}
    words, positions, types = (own[f"embeddings.{x}_embeddings.weight"] for x in ("word", "position", "token_type"))
    x = words[ids] + positions[2:9] + types[[0, 0, 0, 0, 1, 1, 1]]
    x = nn.functional.layer_norm(x, [64], own["embeddings.LayerNorm.weight"], own["embeddings.LayerNorm.bias"])
    names = {"self_attn.out_proj": "attention.output.dense", "norm1": "attention.output.LayerNorm"}
    names |= {"linear1": "intermediate.dense", "linear2": "output.dense", "norm2": "output.LayerNorm"}
    for prefix in "encoder.layer.0", "encoder.layer.1":
        layer, state = nn.TransformerEncoderLayer(64, 2, 96, 0, "gelu"), {}
        for kind in "weight", "bias":
            state |= {f"{theirs}.{kind}": own[f"{prefix}.{ours}.{kind}"] for theirs, ours in names.items()}
            thirds = [own[f"{prefix}.attention.self.{name}.{kind}"] for name in ("query", "key", "value")]
            state[f"self_attn.in_proj_{kind}"] = torch.cat(thirds)
        layer.load_state_dict(state)
        x = layer(x).detach()
    np.testing.assert_allclose(plain.states(shape, tensors.get, Text(ids, 4)), x, atol=2e-5)


def test_a_ranker_scores_each_pair(bert):
    logits = pairs.rank(Pretrained(bert), "who rows", ["ada rows the ferry", "the ferry " * 99], 9, None)
    for logit, passage in zip(logits, ([5, 4, 6, 7], [6, 7, 6, 7]), strict=True):
        states, stored = exact(bert, Text([1, 3, 4, 2, *passage, 2], 4))
        pooled = np.tanh(stored["bert.pooler.dense.weight"] @ states[0] + stored["bert.pooler.dense.bias"])
        assert logit == pytest.approx((stored["classifier.weight"] @ pooled + stored["classifier.bias"])[0], abs=1e-3)


def test_a_reader_scores_each_token_and_knows_its_place(bert, tmp_path):
    model = Pretrained(source := tiny.write_model(tmp_path / "roberta", "roberta"))
    short, accented, cut, empty = pairs.read(model, "!", ["#$", "é b🚣\ud800", "a" * 99, ""], 20, None)
    states, stored = exact(source, Text([0, 3, 2, 2, 5, 6, 2]))
    np.testing.assert_allclose(short.logits, (states[4:6] - states[0]) @ stored["qa_outputs.weight"].T, atol=0.01)
    assert list(zip(accented.starts, accented.ends, strict=True)) == [(0, 1)] * 2 + [(1, 3)] + [(3, 4)] * 4 + [(4, 5)]
    assert (len(cut.logits), cut.ends[-1], len(empty.logits)) == (15, 15, 0)


def test_a_special_token_in_a_text_is_only_text(bert):
    assert Pretrained(bert).tokens("ada [SEP] rows", 9) == [5, 8, 10, 9, 4]


def test_a_vector_is_the_mean_of_the_first_tokens(bert, monkeypatch):
    monkeypatch.setattr(embedding, "SOURCE", bert)
    monkeypatch.setattr(embedding, "DIMENSIONS", 64)
    monkeypatch.setattr(embedding, "_TEXTS_IN_A_LAUNCH", 2)
    vectors = embedding.Embedder().embed(["who rows", "", "ada rows the ferry"], tokens=5)
    for vector, ids in zip(vectors, ([1, 3, 4, 2], [1, 2], [1, 5, 4, 6, 2]), strict=True):
        mean = exact(bert, Text(ids))[0].mean(0)
        np.testing.assert_allclose(vector, mean / np.linalg.norm(mean), atol=0.01)
    with pytest.raises(ValueError, match="from 3 to 512, got 513"):
        embedding.Embedder().embed(["who"], 513)


def test_a_converted_model_needs_no_checkpoint_and_no_heavy_import(bert, tmp_path):
    expected = pairs.rank(Pretrained(bert), "who", ["ada"], 9, None)
    (tmp_path / "bert" / "model.safetensors").unlink()
    script = f"""
import sys
from reader.encoder import pairs
from reader.encoder.pretrained import Pretrained, Shape, Source
assert pairs.rank(Pretrained({bert!r}), "who", ["ada"], 9, None) == {expected}
assert not {{"torch", "numba", "huggingface_hub", "filelock"}} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_damaged_download_is_fetched_again_and_then_named(bert, tmp_path, monkeypatch):
    path, fetched = tmp_path / "bert" / "model.safetensors", []
    whole = path.read_bytes()
    path.write_bytes(whole[:-1] + b"?")
    monkeypatch.setattr(pretrained, "fetch", lambda *given: fetched.append(given[-1]) or path.parent)
    with pytest.raises(InputError, match="model.safetensors does not have the expected SHA-256"):
        Pretrained(bert)
    monkeypatch.setattr(pretrained, "fetch", lambda *_: path.write_bytes(whole) and path.parent)
    assert fetched == [True] and Pretrained(bert).tokens("ada", 1) == [5]
