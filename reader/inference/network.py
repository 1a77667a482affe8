"""The scorer for any preset on any device: the network in PyTorch, a batch of windows at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakKeyDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fused_kernels import quantize
from fused_kernels.cpu import threads as cpu_threads
from reader.data.batches import Batcher, Indices
from reader.data.corpus import Corpus
from reader.data.vocabulary import Vocabulary, WordTable
from reader.errors import InputError
from reader.inference.checking import checked
from reader.inference.chunks import Chunk
from reader.inference.scorer import Attention
from reader.model.folder import Model
from reader.model.network import Network
from reader.model.parts import layout_of, word_table
from reader.model.runtime import Device, Runtime
from reader.model.spans import Logits
from reader.model.weights import build_network

SHARED_WORDS = 40_000  # the most distinct words whose vectors a chunk's batches share, at 3 KB each

_BATCH_TOKENS = {"cpu": 8_000, "cuda": 100_000}
_BATCHES_PER_CHUNK = 40  # windows are sorted by length within a chunk, so a larger one has less padding
_WORDS_AT_ONCE = 2048  # bounds what the eager char-CNN holds

# Training scores the same chunks again and again, and looks their words up once. A chunk serves one model.
_batchers: WeakKeyDictionary[Chunk, Batcher] = WeakKeyDictionary()


def open_network(model: Model, device: Device, backend: str, precision: str, threads: int | None) -> "NetworkScorer":
    runtime = Runtime.choose(device, "bf16" if precision == "bf16" else "fp32", backend)
    if precision == "int8" and runtime.device.type != "cpu":
        raise InputError(f'precision "int8" needs the device cpu, got {runtime.device}')
    network = build_network(model, backend)
    if runtime.device.type == "cuda":
        runtime = checked(runtime, model.config, model.vocabulary, training=False)
        if runtime.backend != backend:
            network = build_network(model, runtime.backend)
    network.to(runtime.device).eval()
    return NetworkScorer(network, model.vocabulary, runtime, in_int8=precision == "int8", threads=threads)


class NetworkScorer:
    """A `Scorer` in PyTorch. Each call uses the network's current weights, unless they were quantised to int8."""

    near_tie = 0.0

    def __init__(
        self, network: Network, vocabulary: Vocabulary, runtime: Runtime, *,
        in_int8: bool = False, threads: int | None = None, shared_words: int = SHARED_WORDS,
    ) -> None:  # fmt: skip
        self.config, self.vocabulary, self.layout = network.config, vocabulary, layout_of(network.config)
        self.threads, self.chunk_tokens = threads, _BATCHES_PER_CHUNK * _BATCH_TOKENS[runtime.device.type]
        self.runtime, self._shared_words = runtime, shared_words
        self._original = self._network = network
        if in_int8:
            self._network = quantize(network)
            self._network.embedding = network.embedding  # share the vectors, to avoid a second copy

    def logits(self, chunk: Chunk) -> Logits:
        if self._network.training:
            self._network.eval()
        result = np.empty((chunk.offsets[-1], self.layout.columns), np.float32)
        batcher, device = self._batcher(chunk), self.runtime.device
        batches = list(length_batches(chunk.corpus, _BATCH_TOKENS[device.type], chunk.batch_size))

        def read_batch(rows: Indices) -> None:
            with torch.inference_mode(), self.runtime.autocast():
                logits = self._network(batcher.batch(rows).to(device), *shared).by_token().cpu().numpy()
            offsets = chunk.offsets[chunk.corpus.rows["example"][rows]]
            for row, offset, found in zip(rows.tolist(), offsets.tolist(), logits, strict=True):
                window = chunk.windows[row]
                owned = slice(window.owned_start - window.start, window.owned_end - window.start)
                result[offset + window.owned_start : offset + window.owned_end] = found[owned]

        words = len(chunk.corpus.words)
        shares_words = (len(batches) > 1 or words > _WORDS_AT_ONCE) and words <= self._shared_words
        with on_threads(self.threads):
            shared = [self._word_vectors(batcher.table)] if shares_words else []
            if device.type == "cpu" and self.runtime.backend != "triton":  # Triton's interpreter is not thread-safe
                cpu_threads.share_out(read_batch, batches)
            else:
                for rows in batches:
                    read_batch(rows)
        return result

    def attention(self, chunk: Chunk, row: int) -> tuple[Attention, Attention]:
        batch = self._batcher(chunk).batch(np.array([row])).to(self.runtime.device)
        with torch.inference_mode(), self.runtime.autocast():
            over_context, over_question = (each[0].float().cpu() for each in self._original.eval().attention(batch))
        return over_question.numpy(), over_context.numpy().T

    def exact(self) -> "NetworkScorer":
        return self

    def weights(self) -> dict[str, NDArray[np.float32]]:
        return {name: tensor.cpu().numpy() for name, tensor in self._original.state_dict().items()}

    def _batcher(self, chunk: Chunk) -> Batcher:
        if chunk not in _batchers:
            _batchers[chunk] = Batcher(chunk.corpus, word_table(self.config, chunk.corpus.words, self.vocabulary))
        return _batchers[chunk]

    def _word_vectors(self, table: WordTable) -> Tensor:
        ids = [torch.from_numpy(array).to(self.runtime.device) for array in (table.vector_ids, table.char_ids)]
        with torch.inference_mode(), self.runtime.autocast():
            blocks = zip(ids[0].split(_WORDS_AT_ONCE), ids[1].int().split(_WORDS_AT_ONCE), strict=True)
            return torch.cat([self._network.words(*block) for block in blocks])


@contextmanager
def on_threads(count: int | None) -> Iterator[None]:
    """Run the body on `count` threads. PyTorch has no setting for one call, so the global one is set and restored."""
    before = cpu_threads.count()
    if count is None or count == before:
        yield
        return
    torch.set_num_threads(count)
    try:
        cpu_threads.count()  # this keeps a forked child on one thread
        yield
    finally:
        torch.set_num_threads(before)


def length_batches(corpus: Corpus, budget: int, batch_size: int | None) -> Iterator[Indices]:
    """Rows by falling length, in batches of at most `budget` padded tokens and `batch_size` rows."""
    contexts, questions = corpus.rows["context_length"], corpus.rows["question_length"]
    order = np.argsort(-contexts, kind="stable")
    if len(order) == 1:  # a shortcut for the usual single question
        yield order
        return
    while len(order):
        candidates = order[: batch_size or budget]
        padded = np.arange(1, len(candidates) + 1) * (contexts[order[0]] + np.maximum.accumulate(questions[candidates]))
        count = max(1, int(padded.searchsorted(budget, side="right")))
        yield order[:count]
        order = order[count:]
