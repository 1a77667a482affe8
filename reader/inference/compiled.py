"""A `fast` network as whole kernels on a CPU: a chunk is read in two launches, with no tensor operators between."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fused_kernels import fast
from reader.data.batches import Indices
from reader.data.vocabulary import WordTable
from reader.inference.chunks import Chunk
from reader.model.config import ModelConfig
from reader.model.embedding import WORD_LENGTH
from reader.model.network import Network
from reader.model.presets import PRESETS
from reader.model.runtime import Runtime
from reader.model.spans import Logits


def compiles(config: ModelConfig, runtime: Runtime) -> bool:
    parts = all(getattr(config, kind) == PRESETS["fast"][kind] for kind in ("encoder", "mixer", "decoder"))
    words = config.char_filters > 0 and config.combine == "concat" and not config.special_tokens
    return parts and words and runtime.dtype == torch.float32 and fast.runs(runtime.backend, runtime.device)


class Compiled:
    """It packs the weights at first use, so they must not change after that."""

    def __init__(self, network: Network) -> None:
        self._network: Any = network
        self._layers: dict[bool, Any] = {}  # by whether they are in integers

    def words(self, table: WordTable) -> Tensor:
        from fused_kernels.fast import cpu_words

        rows = table.vector_ids.reshape(len(table.char_ids), -1)
        return cpu_words.words(self._word_weights, torch.from_numpy(rows), torch.from_numpy(table.char_ids))

    def read(self, chunk: Chunk, words: Tensor, rows: Indices, in_integers: bool, logits: Logits) -> None:
        """Write the logits that these rows of the chunk own."""
        from fused_kernels.fast import cpu

        if in_integers not in self._layers:
            with torch.no_grad():
                self._layers[in_integers] = cpu.pack_layers(self._layer_weights(), in_integers)
        corpus, offsets, windows = chunk.batcher.corpus, chunk.offsets.tolist(), []
        for row, (example, question, n, context, m, *_) in zip(rows.tolist(), corpus.rows[rows].tolist(), strict=True):
            window = chunk.windows[row]
            owned = window.owned_start - window.start, window.owned_end - window.start
            windows.append((context, m, question, n, *owned, offsets[example] + window.start))
        arrays = corpus.tokens.astype(np.int64), chunk.batcher.table.forms.take(corpus.tokens, 0), np.array(windows)
        cpu.read(self._layers[in_integers], words, *map(torch.from_numpy, (*arrays, logits)))

    def __getstate__(self) -> dict[str, Any]:
        return {"_network": self._network, "_layers": {}}  # what is packed suits one processor

    @cached_property
    @torch.no_grad()
    def _word_weights(self) -> Any:
        from fused_kernels.fast import cpu_words

        embedding = self._network.embedding
        return cpu_words.pack_words(
            embedding.vectors, embedding.projection.weight if embedding.config.table_size else None, WORD_LENGTH,
            embedding.characters, embedding.filters, embedding.bias,
            [_dense(layer.linear) for layer in embedding.highway], _dense(self._network.encoder.key),
        )  # fmt: skip

    def _layer_weights(self) -> Any:
        from fused_kernels.fast import cpu

        mixer = self._network.mixer
        return cpu.Layers(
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
