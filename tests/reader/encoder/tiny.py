"""Tiny random transformers, under the hub's names, and as the hub's cache would hold them."""

import json
from functools import partial

import numpy as np
from safetensors.numpy import save_file

from reader.data.prepared import fingerprint
from reader.encoder import pretrained
from reader.encoder.plain import Shape
from reader.encoder.pretrained import Source

WORDS = ["[UNK]", "[CLS]", "[SEP]", "who", "rows", "ada", "the", "ferry", "[", "]", "SEP"]
LETTERS = [chr(code) for code in range(33, 324) if code not in (*range(127, 161), 173)]  # one stands for each byte
TOKENS, POSITIONS = 264, 512


def tensors(shape, H=64, wide=96, types=2):
    """Those of an encoder. Its attention is sharp, and one channel of its states is far larger than the rest."""
    random, found = np.random.default_rng(0), {}

    def normal(spread, *size):
        return (spread * random.standard_normal(size)).astype(np.float32)

    for name, rows in {"word": TOKENS, "position": shape.first_position + POSITIONS, "token_type": types}.items():
        found[f"embeddings.{name}_embeddings.weight"] = normal(0.05, rows, H)
    norms, sizes = ["embeddings"], {f"attention.self.{name}": (H, H) for name in ("query", "key", "value")}
    sizes |= {"attention.output.dense": (H, H), "intermediate.dense": (wide, H), "output.dense": (H, wide)}
    for layer in (f"encoder.layer.{number}" for number in range(shape.layers)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        for name, (outputs, inputs) in sizes.items():
            found[f"{layer}.{name}.weight"] = normal(inputs**-0.5, outputs, inputs)
            found[f"{layer}.{name}.bias"] = normal(0.2, outputs)
    for name in norms:
        found[f"{name}.LayerNorm.weight"], found[f"{name}.LayerNorm.bias"] = 1 + normal(0.2, H), normal(0.2, H)
        found[f"{name}.LayerNorm.bias"][5] = 6
    return found


def _word_pieces():
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    model = {"type": "WordPiece", "vocab": {word: number for number, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    return {
        "version": "1.0",
        "added_tokens": [{"id": number, "content": word} | flags for number, word in enumerate(WORDS[:3])],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": model | {"continuing_subword_prefix": "##", "max_input_chars_per_word": 100},
    }


def write_model(folder, family, H=64):
    """A BERT that ranks or a RoBERTa that reads. Returns its source."""
    folder.mkdir()
    is_bert = family == "bert"
    shape = Shape(2, 2, 1e-5, first_position=0 if is_bert else 2)
    stored = {f"{family}.{name}": x for name, x in tensors(shape, H, types=2 if is_bert else 1).items()}
    normal = partial(np.random.default_rng(1).standard_normal, dtype=np.float32)
    for name, outputs in ({"bert.pooler.dense": H, "classifier": 1} if is_bert else {"qa_outputs": 2}).items():
        stored |= {f"{name}.weight": normal((outputs, H)) / H, f"{name}.bias": normal(outputs)}
    save_file(stored, folder / "model.safetensors")
    if is_bert:
        (folder / "tokenizer.json").write_text(json.dumps(_word_pieces()))
    else:
        (folder / "vocab.json").write_text(json.dumps({x: number for number, x in enumerate([*LETTERS, "Ġb"], 3)}))
        (folder / "merges.txt").write_text("#version: 0.2\nĠ b\n", "utf-8")
    files = {path.name: fingerprint(path) for path in folder.iterdir()}
    return Source(f"tiny/{family}", str(folder), "tiny", files, shape, f"{family}.", (1 if is_bert else 0, 2))


def stand_in(monkeypatch, tmp_path):
    """Have a source's revision name its folder, and give converted models a cache of their own."""
    monkeypatch.setenv("FUSED_READER_CACHE", str(tmp_path / "cache"))
    in_hub_cache = pretrained._in_hub_cache
    monkeypatch.setattr(
        pretrained, "_in_hub_cache", lambda one: tmp_path / one.revision if one.about == "tiny" else in_hub_cache(one)
    )
