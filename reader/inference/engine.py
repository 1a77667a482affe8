"""Run the network over questions and documents of any length, a bounded number of tokens at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fused_kernels.cpu import threads
from reader.data.batches import Indices
from reader.data.spelling import question_words
from reader.data.tokens import Tokens
from reader.data.vocabulary import Vocabulary, WordTable
from reader.errors import InputError
from reader.inference.chunks import Chunk, ChunkBuilder, Cutting
from reader.inference.compiled import Compiled
from reader.model.network import Network
from reader.model.parts import layout_of
from reader.model.runtime import Runtime
from reader.model.spans import Logits

_BATCH_TOKENS = {"cpu": 8_000, "cuda": 100_000}
_WORDS_AT_ONCE = 2048  # bounds what the eager char-CNN holds
_BATCHES_PER_CHUNK = 40  # windows are sorted by length within a chunk, so a larger one has less padding

Doubt = Callable[[Logits], bool]  # whether a question's answer could change with its logits' rounding


def never_in_doubt(logits: Logits) -> bool:
    """For a caller that takes integers as they come."""
    return False


@dataclass(frozen=True)
class Reading:
    """One question's logits over its whole context. Each token's come from the window that owns it."""

    context: str
    tokens: Tokens
    logits: Logits  # [tokens, columns], in the decoder's layout


@dataclass(frozen=True)
class HeatMap:
    """The two softmaxes of the mixer, both [M, N], over the window of the context that holds the answer."""

    question_words: list[str]
    context_words: list[str]
    context_starts: list[int]  # character offsets in the whole context
    over_question: NDArray[np.floating[Any]]  # each row sums to 1
    over_context: NDArray[np.floating[Any]]  # each column sums to 1


@dataclass(frozen=True)
class Engine:
    network: Network
    vocabulary: Vocabulary
    runtime: Runtime
    shared_words: int = 40_000  # the most distinct words whose vectors a chunk's batches share, at 3 KB each
    cutting: Cutting = Cutting()
    precision: str = "fp32"  # "int8" and "auto" need one of the next two. "fp32" leaves the dtype to the runtime
    compiled: Compiled | None = None  # reads in the network's place, in integers or not
    quantised: Network | None = None  # reads in its place under "int8"

    def read(
        self, pairs: Iterable[tuple[str, str]], batch_size: int | None = None, in_doubt: Doubt | None = None
    ) -> Iterator[Reading]:
        """A reading for each (question, context), in order."""
        for chunk in self.chunks(pairs, batch_size):
            logits = self.logits(chunk, in_doubt)
            for (context, tokens), start in zip(chunk.contexts, chunk.offsets.tolist(), strict=False):
                yield Reading(context, tokens, logits[start : start + len(tokens)])

    def chunks(self, pairs: Iterable[tuple[str, str]], batch_size: int | None = None) -> Iterator[Chunk]:
        """All the work that does not depend on the weights, for a bounded number of tokens at a time."""
        budget = _BATCH_TOKENS[self.runtime.device.type]
        builder = ChunkBuilder(self.network.config, self.vocabulary, self.cutting)
        for question, context in pairs:
            builder.add(question, context)
            if builder.size >= _BATCHES_PER_CHUNK * budget:
                yield builder.finish(budget, batch_size)
                builder = ChunkBuilder(self.network.config, self.vocabulary, self.cutting)
        if builder.size:
            yield builder.finish(budget, batch_size)

    def heat_map(self, question: str, context: str, offset: int) -> HeatMap:
        """The attention in the window that owns the character at `offset`."""
        (chunk,) = self.chunks([(question, context)])
        tokens = chunk.contexts[0][1]
        token = min(int(tokens.ends.searchsorted(offset, side="right")), len(tokens) - 1)
        row, window = next((row, window) for row, window in enumerate(chunk.windows) if token < window.owned_end)
        batch = chunk.batcher.batch(np.array([row])).to(self.runtime.device)
        with torch.inference_mode(), self.runtime.autocast():
            over_context, over_question = (weights[0].float().cpu() for weights in self.network.eval().attention(batch))
        shown = slice(window.start, window.end)
        words, starts = tokens.words[shown], tokens.starts[shown].tolist()
        asked = question_words(question, self.network.config.plain_text)
        return HeatMap(asked, words, starts, over_question.numpy(), over_context.numpy().T)

    def _words(self, network: Network, table: WordTable) -> Tensor:
        ids = [torch.from_numpy(array).to(self.runtime.device) for array in (table.vector_ids, table.char_ids)]
        with torch.inference_mode(), self.runtime.autocast():
            blocks = zip(ids[0].split(_WORDS_AT_ONCE), ids[1].int().split(_WORDS_AT_ONCE), strict=True)
            return torch.cat([network.words(*block) for block in blocks])

    def logits(self, chunk: Chunk, in_doubt: Doubt | None = None) -> Logits:
        """[tokens, columns] for the chunk's contexts, end to end.

        "auto" reads in integers if `in_doubt` can say which questions to read again in fp32, and otherwise in fp32.
        """
        result = np.empty((chunk.offsets[-1], layout_of(self.network.config).columns), np.float32)
        if self.compiled is None:
            self._through_network(self.quantised or self.network, chunk, result)
            return _sound(result)
        words, rows = self.compiled.words(chunk), np.concatenate(chunk.batches)
        tries_integers = self.precision == "auto" and in_doubt is not None
        self.compiled.read(chunk, words, rows, tries_integers or self.precision == "int8", result)
        if tries_integers and in_doubt:
            again = np.array([in_doubt(result[start:end]) for start, end in pairwise(chunk.offsets.tolist())])
            if again.any():
                self.compiled.read(chunk, words, rows[again[chunk.corpus.rows["example"][rows]]], False, result)
        return _sound(result)

    def _through_network(self, network: Network, chunk: Chunk, result: Logits) -> None:
        words = len(chunk.batcher.corpus.words)
        if network.training:
            network.eval()
        alone = len(chunk.batches) == 1 and words <= _WORDS_AT_ONCE
        shared = [] if alone or words > self.shared_words else [self._words(network, chunk.batcher.table)]

        def read_batch(indices: Indices) -> None:
            with torch.inference_mode(), self.runtime.autocast():
                batch = chunk.batcher.batch(indices).to(self.runtime.device)
                logits = network(batch, *shared).by_token().cpu().numpy()
            offsets = chunk.offsets[chunk.batcher.corpus.rows["example"][indices]]
            for row, offset, found in zip(indices.tolist(), offsets.tolist(), logits, strict=True):
                window = chunk.windows[row]
                within = slice(window.owned_start - window.start, window.owned_end - window.start)
                result[offset + window.owned_start : offset + window.owned_end] = found[within]

        if self.runtime.device.type == "cpu" and self.runtime.backend != "triton":  # its interpreter is not thread-safe
            threads.share_out(read_batch, chunk.batches)
        else:
            for indices in chunk.batches:
                read_batch(indices)


def _sound(logits: Logits) -> Logits:
    if np.isnan(logits).any():
        raise InputError("the model's output is not a number: its weights or vectors are damaged")
    return logits
