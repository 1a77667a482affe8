"""A `fast` network as whole kernels on a CPU: a chunk is read in two launches, with no tensor operators between."""

from contextlib import suppress
from functools import cached_property
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from fused_kernels import fast
from reader.data.batches import Indices
from reader.data.vocabulary import FORMS
from reader.inference.chunks import Chunk
from reader.model.config import ModelConfig
from reader.model.embedding import WORD_LENGTH
from reader.model.network import Network
from reader.model.presets import PRESETS
from reader.model.runtime import Runtime
from reader.model.spans import Logits

_KEPT_WORDS = 50_000  # at about 700 bytes each. Past that it starts afresh
_KEPT_CHARACTERS = 1_000_000  # and past this, as a word can be of any length


def compiles(config: ModelConfig, runtime: Runtime) -> bool:
    parts = all(getattr(config, kind) == PRESETS["fast"][kind] for kind in ("encoder", "mixer", "decoder"))
    words = config.char_filters > 0 and config.combine == "concat" and not config.special_tokens
    return parts and words and runtime.dtype == torch.float32 and fast.runs(runtime.backend, runtime.device)


class Words(NamedTuple):
    vectors: Tensor  # a row for each of the chunk's words, and for others
    tokens: Tensor  # the row of each of its tokens
    forms: Tensor  # [tokens, FORMS]


class _Lexicon:
    """What the network makes of each word, which is kept, as a new text has few new words. Rows are only added."""

    def __init__(self, room: int, width: int) -> None:
        self.rows: dict[str, int] = {}
        self.numbers: dict[str, int] = {}  # of the words' forms
        self.characters = 0
        self.vectors, self.forms = np.empty((room, width), np.float32), np.empty((room, FORMS), np.int32)


class Compiled:
    """It packs the weights at first use, so they must not change after that."""

    def __init__(self, network: Network) -> None:
        self._network: Any = network
        self._layers: dict[bool, Any] = {}  # by whether they are in integers
        self._idle: list[_Lexicon] = []  # a caller takes one for itself, so threads need no lock

    def words(self, chunk: Chunk) -> Words:
        from fused_kernels.fast.cpu.words import embed

        lexicon, words, weights = None, chunk.corpus.words, self._word_weights
        with suppress(IndexError):
            lexicon = self._idle.pop()
        if lexicon is None or len(lexicon.rows) + len(words) > len(lexicon.forms):
            lexicon = _Lexicon(max(_KEPT_WORDS, len(words)), weights.width)
        known = lexicon.rows
        if new := [word for word in words if word not in known]:
            table, place = chunk.table_of(new, numbers=lexicon.numbers), slice(len(known), len(known) + len(new))
            arrays = table.vector_ids.reshape(len(new), -1), table.char_ids, lexicon.vectors[place]
            embed(weights, *map(torch.from_numpy, arrays))
            lexicon.forms[place] = table.forms
            known.update(zip(new, count(place.start)))
            lexicon.characters += sum(map(len, new))
        tokens = np.array([known[word] for word in words], np.int64)[chunk.corpus.tokens]
        found = Words(*map(torch.from_numpy, (lexicon.vectors, tokens, lexicon.forms.take(tokens, 0))))
        if not self._idle and len(lexicon.forms) == _KEPT_WORDS and lexicon.characters <= _KEPT_CHARACTERS:
            self._idle.append(lexicon)
        return found

    def read(self, chunk: Chunk, words: Words, rows: Indices, in_integers: bool, logits: Logits) -> None:
        """Write the logits that these rows of the chunk own."""
        from fused_kernels.fast.cpu.windows import pack_layers, read

        if in_integers not in self._layers:
            with torch.no_grad():
                self._layers[in_integers] = pack_layers(self._layer_weights(), in_integers)
        corpus, offsets, windows = chunk.corpus, chunk.offsets.tolist(), []
        for row, (example, question, n, context, m, *_) in zip(rows.tolist(), corpus.rows[rows].tolist(), strict=True):
            window = chunk.windows[row]
            owned = window.owned_start - window.start, window.owned_end - window.start
            windows.append((context, m, question, n, *owned, offsets[example] + window.start))
        read(self._layers[in_integers], *words, torch.from_numpy(np.array(windows)), torch.from_numpy(logits))

    def __getstate__(self) -> dict[str, Any]:
        return {"_network": self._network, "_layers": {}, "_idle": []}  # what is packed suits one processor

    @cached_property
    @torch.no_grad()
    def _word_weights(self) -> Any:
        from fused_kernels.fast.cpu.words import pack_words

        embedding = self._network.embedding
        return pack_words(
            embedding.vectors, embedding.projection.weight if embedding.config.table_size else None, WORD_LENGTH,
            embedding.characters, embedding.filters, embedding.bias,
            [_dense(layer.linear) for layer in embedding.highway], _dense(self._network.encoder.key),
        )  # fmt: skip

    def _layer_weights(self) -> Any:
        from fused_kernels.fast.cpu.windows import Layers

        mixer = self._network.mixer
        return Layers(
            encoder=self._network.encoder.lstm.directions(),
            summary_hidden=_dense(mixer.summary.hidden),
            summary_score=_dense(mixer.summary.score),
            asked=_dense(mixer.asked),
            pointers=_dense(self._network.decoder.weights),
            attended=_dense(mixer.attended),
            own=_dense(mixer.own),
            product=_dense(mixer.product),
            mixers=[stack.layers[0].directions() for stack in mixer.layers],
        )


def _dense(layer: nn.Linear) -> tuple[Tensor, Tensor | None]:
    return layer.weight, layer.bias
