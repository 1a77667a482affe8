"""A transformer's token table as the word vectors."""

import pickle
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from reader import InputError, Reader, train
from reader.data.pieces import DEFAULT_TABLE, PIECES, load_table
from reader.model.folder import load_config, load_model
from reader.model.weights import build_network
from tests.reader import toy

pytest.importorskip("tokenizers")


@pytest.fixture
def table(tmp_path):
    return toy.token_table(tmp_path / "table")


@pytest.mark.parametrize(("name", "dtype"), [("wte.weight", torch.float16), ("m.embed_tokens.weight", torch.bfloat16)])
def test_every_word_has_pieces(tmp_path, name, dtype):
    pieces = load_table(toy.token_table(tmp_path / "table", name, dtype))
    rows = pieces.rows(["red", "RED", "redz", "z" * 10_000, "\ud800", "日"])
    assert rows[:2].tolist() == [[1] + [0] * (PIECES - 1)] * 2
    assert np.count_nonzero(rows, 1).tolist() == [1, 1, 2, PIECES, 1, 1]
    assert pieces.knows("Red") and not pieces.knows("redz")
    assert np.linalg.norm(pieces.vectors, axis=1) == pytest.approx([0] + [1] * (len(pieces.vectors) - 1), abs=2e-3)


def test_a_words_vector_is_its_pieces_sum_on_the_principal_components(tmp_path, table, colours):
    toy.train(tmp_path / "run", colours, "--model", "v2", "--vectors", table, "--vector-size", 3, "--max-steps", 0)
    model = load_model(tmp_path / "run")
    network, pieces = build_network(model), model.vocabulary
    rows, vectors = pieces.rows(["redz", "wall"]), pieces.vectors.astype(np.float64)
    summed = vectors[rows].sum(1)
    expected = 8 * summed / np.linalg.norm(summed, axis=1, keepdims=True) @ np.linalg.svd(vectors)[2][:3].T
    found = network.eval().embedding(torch.from_numpy(rows), torch.zeros(2, 16, dtype=torch.int32), torch.float32)[0]
    assert found.detach().abs().numpy() == pytest.approx(np.abs(expected), abs=0.02)  # the table is in 16 bits


def test_a_trained_folder_stands_alone_and_knows_unseen_words(tmp_path, table, colours):
    run, flags = tmp_path / "run", ("--model", "fast", "--vectors", table, "--char-filters", 0)
    toy.train(run, colours, *flags, "--max-steps", 40)
    train.main(["--resume", "--out", str(run), "--vectors", str(table), "--max-steps", "42"])
    shutil.rmtree(table)
    Reader.from_pretrained(run).save_pretrained(tmp_path / "saved")
    train.main(["--init", str(run), "--train", str(colours), "--out", str(tmp_path / "tuned"), "--max-steps", "1"])
    for name in ("run", "saved", "tuned"):
        qa = pickle.loads(pickle.dumps(Reader.from_pretrained(tmp_path / name)))
        assert qa("Which colour?", "the old wall stood near a teal road")["answer"] == "teal"


def test_fast_fetches_the_default_table_and_the_papers_presets_glove(tmp_path, table, colours, monkeypatch):
    asked = []
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, **_: asked.append(name) or str(table))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    flags = ["--train", str(colours), "--max-steps", "1", *toy.TINY, "--out"]
    train.main([*flags, str(tmp_path / "fast"), "--model", "fast"])
    assert asked == [DEFAULT_TABLE] and load_config(tmp_path / "fast").table_size == 12
    for more in (["--model", "v7"], ["--model", "fast", "--vectors", "glove"]):
        with pytest.raises(InputError, match="cannot download glove"):
            train.main([*flags, str(tmp_path / "glove"), *more])


def shorten(folder):
    weights = {name: tensor[:5] for name, tensor in load_file(folder / "model.safetensors").items()}
    toy.save_file(weights, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: (f / "tokenizer.json").unlink(), "lacks tokenizer.json"),
        (lambda f: (f / "tokenizer.json").write_text("{"), "tokenizer cannot be read"),
        (lambda f: (f / "model.safetensors").write_text("cut"), "table: "),
        (lambda f: toy.save_file({"a": torch.ones(2), "b": torch.ones(2)}, f / "model.safetensors"), "no valid token"),
        (shorten, "but the table has 5 rows"),
    ],
)
def test_a_folder_that_is_no_table_says_why(table, damage, message):
    damage(table)
    with pytest.raises(InputError, match=message):
        load_table(table)
