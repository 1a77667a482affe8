"""A tiny model and tiny data, for tests of everything around the network."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from reader import train as train_command
from reader.data.batches import Batcher
from reader.data.corpus import training_corpus
from reader.data.vocabulary import Vocabulary
from reader.model.config import ModelConfig
from reader.model.network import Network
from reader.model.parts import word_table
from reader.model.runtime import Runtime
from reader.model.scores import span_loss

SAMPLE = Path(train_command.__file__).parent / "sample"
INPUTS = Path(__file__).parents[1] / "inputs"
TINY = ["--hidden-size", "8", "--char-filters", "8", "--device", "cpu"]

CPU = Runtime(torch.device("cpu"), torch.float32, "auto")

COLOURS = ["red", "green", "blue", "amber", "black", "white"]
FILLER = ["the", "a", "wall", "stood", "near", "some", "old", "road", "and", "then"]


def colour_file(path, count, words=12, unanswerable=0.0, seed=0):
    """Questions whose answer is the one colour in a context of filler. Some contexts have none."""
    random, rows = np.random.default_rng(seed), []
    for index in range(count):
        tokens = random.choice(FILLER, random.integers(words // 2, words + 1)).tolist()
        answers = {"text": [], "answer_start": []}
        if random.random() >= unanswerable:
            place = int(random.integers(len(tokens)))
            tokens[place] = str(random.choice(COLOURS))
            answers = {"text": [tokens[place]], "answer_start": [sum(len(word) + 1 for word in tokens[:place])]}
        rows.append({"id": f"q{index}", "question": "Which colour?", "context": " ".join(tokens), "answers": answers})
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def flags(out, data, *more):
    return [str(x) for x in ("--train", data, "--vectors", "none", "--out", out, "--batch-size", 8, *TINY, *more)]


def train(out, data, *more):
    return train_command.main(flags(out, data, *more))


def command(module, *arguments, **options):
    return subprocess.run(
        [sys.executable, "-m", module, *map(str, arguments)], capture_output=True, text=True, **options
    )


def metrics(folder, key):
    lines = [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]
    return [line for line in lines if key in line]


def assert_same_state(first, second):
    """Weights and optimiser state, bit for bit."""
    states = [load_file(folder / "checkpoint.safetensors") for folder in (first, second)]
    torch.testing.assert_close(*states, rtol=0, atol=0)


def batcher_of(examples, config, vocabulary=None):
    """By default with random vectors for every word."""
    corpus, _ = training_corpus(examples, config.max_context, config.window_overlap)
    vectors = np.random.default_rng(0).standard_normal((len(corpus.words), config.vector_size), np.float32)
    vocabulary = vocabulary or Vocabulary.of(corpus.words, vectors)
    return Batcher(corpus, word_table(config, corpus.words, vocabulary)), vocabulary


def network_of(config, vocabulary, backend="auto"):
    torch.manual_seed(0)
    return Network(config, torch.from_numpy(vocabulary.vectors), backend)


def gradients(network, batch):
    names, parameters = zip(*network.named_parameters(), strict=True)
    loss = span_loss(network(batch), batch, network.embedding.backend)
    return dict(zip(names, torch.autograd.grad(loss, parameters), strict=True))


SMALL = ModelConfig(vector_size=6, char_filters=7, hidden_size=5, dropout=0.0)


def small(name, **changes):
    characters = {"char_filters": 7} if ModelConfig.of(name).char_filters else {}
    return ModelConfig.of(name, **{"vector_size": 6, "hidden_size": 5, "dropout": 0.0} | characters | changes)


def token_table(folder, name="embeddings.word_embeddings.weight", dtype=torch.float32):
    """A transformer's folder, in which a word is one piece or is spelled in letters. The colours' rows are alike."""
    letters = "abcdefghijklmnopqrstuvwxyz"
    pieces = list(dict.fromkeys([*COLOURS, "teal", "[UNK]", *FILLER, *letters, *(f"##{x}" for x in letters)]))
    model = {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"}
    model |= {"max_input_chars_per_word": 100, "vocab": {piece: row for row, piece in enumerate(pieces)}}
    padding = {"strategy": {"Fixed": 32}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "red"}
    tokenizer = {"version": "1.0", "model": model, "padding": padding, "added_tokens": []}
    tokenizer |= {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "BertPreTokenizer"}}
    table = torch.randn(len(pieces), 12, generator=torch.Generator().manual_seed(0))
    table[: len(COLOURS) + 1] += 4
    folder.mkdir(parents=True)
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    save_file({name: table.to(dtype), "other.weight": torch.ones(2, 2)}, folder / "model.safetensors")
    return folder
