"""Thorough asking, with tiny random transformers in the place of the hub's."""

import json
import shutil
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn

from reader import Documents, InputError, Reader, ask
from reader.inference import thorough

pytest.importorskip("onnxruntime")
pytest.importorskip("onnx")

H, HEADS, LAYERS = 16, 2, 2
WORDS = ["[UNK]", "[CLS]", "[SEP]", "who", "rows", "ada", "the", "ferry"]


def write_model(folder, family):
    """A BERT that ranks or a RoBERTa that reads, under the hub's names. Returns the same network in plain PyTorch."""
    torch.manual_seed(0)
    folder.mkdir()
    options = {"activation": "gelu", "batch_first": True}
    layers = [nn.TransformerEncoderLayer(H, HEADS, 2 * H, 0, **options).eval() for _ in range(LAYERS)]
    words, places, types = nn.Embedding(260, H), nn.Embedding(66, H), nn.Embedding(1 + (family == "bert"), H)
    norm, pooler, head = nn.LayerNorm(H), nn.Linear(H, H), nn.Linear(H, 1 + (family != "bert"))
    parts = {"word_embeddings": words, "position_embeddings": places, "token_type_embeddings": types, "LayerNorm": norm}
    parts = {f"embeddings.{name}": part for name, part in parts.items()} | {"pooler.dense": pooler}
    tensors = {f"{'classifier' if family == 'bert' else 'qa_outputs'}.{x}": y for x, y in head.state_dict().items()}
    for number, layer in enumerate(layers):
        own = {"attention.output.dense": layer.self_attn.out_proj, "attention.output.LayerNorm": layer.norm1}
        own |= {"intermediate.dense": layer.linear1, "output.dense": layer.linear2, "output.LayerNorm": layer.norm2}
        parts |= {f"encoder.layer.{number}.{name}": part for name, part in own.items()}
        for kind in ("weight", "bias"):
            thirds = getattr(layer.self_attn, f"in_proj_{kind}").detach().chunk(3)
            for name, third in zip(("query", "key", "value"), thirds, strict=True):
                tensors[f"{family}.encoder.layer.{number}.attention.self.{name}.{kind}"] = third.clone()
    tensors |= {f"{family}.{name}.{x}": y for name, part in parts.items() for x, y in part.state_dict().items()}
    save_file(tensors, folder / "model.safetensors")
    config = {"model_type": family, "hidden_size": H, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
    config |= {"layer_norm_eps": 1e-5, "bos_token_id": 0, "pad_token_id": 1, "eos_token_id": 2}
    (folder / "config.json").write_text(json.dumps(config))
    tokenizer = Tokenizer(models.WordLevel({word: number for number, word in enumerate(WORDS)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
    tokenizer.save(str(folder / "tokenizer.json"))
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    (folder / "vocab.json").write_text(json.dumps({letter: number for number, letter in enumerate(letters, 3)}))
    (folder / "merges.txt").write_text("#version: 0.2\n")

    def network(ids, kinds):
        x = words(torch.tensor(ids)) + places.weight[2 * (family != "bert") :][: len(ids)] + types(torch.tensor(kinds))
        x = nn.Sequential(norm, *layers)(x[None])[0]
        return head(pooler(x[:1]).tanh() if family == "bert" else x).detach().numpy()

    return network


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    networks = {family: write_model(tmp_path / family, family) for family in ("bert", "roberta")}
    monkeypatch.setattr(
        thorough, "_folder", lambda one, _: tmp_path / ("roberta" if one is thorough.READER else "bert")
    )
    thorough._opened.cache_clear()
    yield networks
    thorough._opened.cache_clear()


def test_the_graphs_compute_what_pytorch_does(stand_ins):
    ranked, _ = thorough._opened(thorough.RANKER).read("who rows", ["ada rows the ferry", "the ferry " * 99])
    np.testing.assert_allclose(
        ranked.logits, stand_ins["bert"]([1, 3, 4, 2, 5, 4, 6, 7, 2], [0] * 4 + [1] * 5), atol=0.01
    )
    (read,) = thorough._opened(thorough.READER).read("!", ["#$"])
    np.testing.assert_allclose(read.logits, stand_ins["roberta"]([0, 3, 2, 2, 5, 6, 2], [0] * 7), atol=0.03)
    assert (read.tokens, read.offsets) == ([4, 5], [(0, 1), (1, 2)])


def test_it_quotes_whole_words_from_the_passages_that_rank_best(stand_ins, qa, monkeypatch):
    from reader.inference.transformer import Transformer

    counts, read = [], Transformer.read
    monkeypatch.setattr(Transformer, "read", lambda *given: counts.append(len(given[2])) or read(*given))
    texts = {f"log{number}": f"Zoë{number} rowed 🚣 boat{number} home" for number in range(120)}
    documents = Documents.from_texts(texts)
    found, nothing = qa.ask(["Who rows?\ud800", "???"], documents, threshold=0, thorough=True)
    assert counts[:3] == [thorough.SIFTED, thorough.RANKED, thorough.READ] and (len(found), nothing) == (3, [])
    for one in found:
        assert one["answer"] == texts[one["file"]][one["start"] : one["end"]] and 0 <= one["score"] <= 1
        assert set(one["answer"].split()) <= set(one["passage"].split())


def test_a_named_model_is_the_reader(stand_ins, model, tmp_path, capsys):
    shutil.rmtree(tmp_path / "roberta")
    (notes := tmp_path / "notes.txt").write_text("the old wall stood near some green road")
    ask.main([str(notes), "--model", str(model), "--thorough", "--question=Which wall?", "--threshold=0", "--json"])
    assert json.loads(capsys.readouterr().out)[0]["answer"] == "green"


def test_a_name_that_heads_a_section_is_not_taken_for_its_words(stand_ins, qa):
    documents = Documents.from_texts({"a.md": "# db-host\nIt is Holm.", "b.md": "# Port\nThe db host has Aske."})
    found = qa.ask(["db-host", "db host"], documents, threshold=0, thorough=True)
    assert [{one["file"] for one in each} for each in found] == [{"a.md"}, {"a.md", "b.md"}]


def test_a_damaged_model_is_named(stand_ins, tmp_path):
    (tmp_path / "bert" / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="model.safetensors is damaged"):
        thorough._opened(thorough.RANKER)


def test_without_the_extra_the_message_gives_the_command(stand_ins, model, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r'pip install "fused-reader\[thorough\]"'):
        Reader.from_pretrained(model).ask("Who?", Documents.from_texts({"a": "Ada"}), thorough=True)
    with pytest.raises(InputError, match="pip install"):
        ask.main([str(tmp_path), "--thorough"])
