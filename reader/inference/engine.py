"""Run the network over questions and documents of any length, a bounded number of tokens at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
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
from reader.model.network import Network
from reader.model.parts import layout_of
from reader.model.runtime import Runtime
from reader.model.spans import Logits

_BATCH_TOKENS = {"cpu": 8_000, "cuda": 100_000}
_WORDS_AT_ONCE = 2048  # bounds what the eager char-CNN holds
_BATCHES_PER_CHUNK = 40  # windows are sorted by length within a chunk, so a larger one has less padding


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

    def read(self, pairs: Iterable[tuple[str, str]], batch_size: int | None = None) -> Iterator[Reading]:
        """A reading for each (question, context), in order."""
        for chunk in self.chunks(pairs, batch_size):
            logits = self.logits(chunk)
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

    def _words(self, table: WordTable) -> Tensor:
        ids = [torch.from_numpy(array).to(self.runtime.device) for array in (table.vector_ids, table.char_ids)]
        with torch.inference_mode(), self.runtime.autocast():
            blocks = zip(ids[0].split(_WORDS_AT_ONCE), ids[1].int().split(_WORDS_AT_ONCE), strict=True)
            return torch.cat([self.network.words(*block) for block in blocks])

    def logits(self, chunk: Chunk) -> Logits:
        """[tokens, columns] for the chunk's contexts, end to end."""
        config, words = self.network.config, len(chunk.batcher.corpus.words)
        if self.network.training:
            self.network.eval()
        alone = len(chunk.batches) == 1 and words <= _WORDS_AT_ONCE
        shared = [] if alone or words > self.shared_words else [self._words(chunk.batcher.table)]
        result = np.empty((chunk.offsets[-1], layout_of(config).columns), np.float32)

        def read_batch(indices: Indices) -> None:
            with torch.inference_mode(), self.runtime.autocast():
                batch = chunk.batcher.batch(indices).to(self.runtime.device)
                logits = self.network(batch, *shared).by_token().cpu().numpy()
            if np.isnan(logits).any():
                raise InputError("the model's output is not a number: its weights or vectors are damaged")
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
        return result
