"""Run the network over questions and documents of any length, a bounded number of tokens at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from fused_kernels.cpu import threads
from reader.data.batches import Batcher, Indices
from reader.data.corpus import NO_ANSWER, Corpus, CorpusBuilder
from reader.data.tokens import Tokens, split_words, tokenize
from reader.data.vocabulary import Vocabulary, WordTable
from reader.data.windows import Window, windows
from reader.errors import InputError
from reader.model.config import ModelConfig
from reader.model.network import Network
from reader.model.scores import by_token
from reader.page import HeatMap
from reader.runtime import Runtime
from reader.spans import Logits

_BATCH_TOKENS = {"cpu": 8_000, "cuda": 100_000}
_WORDS_AT_ONCE = 2048  # bounds what the eager char-CNN holds
_BATCHES_PER_CHUNK = 40  # windows are sorted by length within a chunk, so a larger one has less padding


@dataclass(frozen=True)
class Reading:
    """One question's logits over its whole context. Each token's come from the window that owns it."""

    context: str
    tokens: Tokens
    logits: Logits  # [tokens, 2 or K], as `by_token` lays them out


@dataclass(frozen=True)
class Engine:
    network: Network
    vocabulary: Vocabulary
    runtime: Runtime
    shared_words: int = 40_000  # the most distinct words whose vectors a chunk's batches share, at 3 KB each

    def read(self, pairs: Iterable[tuple[str, str]], batch_size: int | None = None) -> Iterator[Reading]:
        """A reading for each (question, context), in order."""
        budget = _BATCH_TOKENS[self.runtime.device.type]
        chunk = _Chunk(self.network.config)
        for question, context in pairs:
            chunk.add(question, context)
            if chunk.size >= _BATCHES_PER_CHUNK * budget:
                yield from self._read_chunk(chunk, budget, batch_size)
                chunk = _Chunk(self.network.config)
        if chunk.readings:
            yield from self._read_chunk(chunk, budget, batch_size)

    def heat_map(self, question: str, context: str, offset: int) -> HeatMap:
        """The attention in the window that owns the character at `offset`."""
        chunk = _Chunk(self.network.config)
        chunk.add(question, context)
        tokens = chunk.readings[0].tokens
        token = min(int(tokens.ends.searchsorted(offset, side="right")), len(tokens) - 1)
        row, window = next((row, window) for row, window in enumerate(chunk.windows) if token < window.owned_end)
        batch = self._batcher(chunk.builder.finish()).batch(np.array([row])).to(self.runtime.device)
        with torch.inference_mode(), self.runtime.autocast():
            over_context, over_question = (weights[0].float().cpu() for weights in self.network.eval().attention(batch))
        shown = slice(window.start, window.end)
        words, starts = tokens.words[shown], tokens.starts[shown].tolist()
        return HeatMap(split_words(question), words, starts, over_question.numpy(), over_context.numpy().T)

    def _batcher(self, corpus: Corpus) -> Batcher:
        config = self.network.config
        return Batcher(
            corpus, WordTable.of(corpus.words, self.vocabulary, config.max_word_length, config.matches_words)
        )

    def _words(self, table: WordTable) -> Tensor:
        ids = [torch.from_numpy(array).to(self.runtime.device) for array in (table.vector_ids, table.char_ids)]
        with torch.inference_mode(), self.runtime.autocast():
            blocks = zip(ids[0].split(_WORDS_AT_ONCE), ids[1].int().split(_WORDS_AT_ONCE), strict=True)
            return torch.cat([self.network.words(*block) for block in blocks])

    def _read_chunk(self, chunk: "_Chunk", budget: int, batch_size: int | None) -> list[Reading]:
        corpus = chunk.builder.finish()
        batcher = self._batcher(corpus)
        if self.network.training:
            self.network.eval()
        batches = list(length_batches(corpus, budget, batch_size))
        alone = len(batches) == 1 and len(corpus.words) <= _WORDS_AT_ONCE
        shared = [] if alone or len(corpus.words) > self.shared_words else [self._words(batcher.table)]

        def read_batch(indices: Indices) -> None:
            with torch.inference_mode(), self.runtime.autocast():
                batch = batcher.batch(indices).to(self.runtime.device)
                logits = by_token(self.network(batch, *shared)).cpu().numpy()
            if np.isnan(logits).any():
                raise InputError("the model's output is not a number: its weights or vectors are damaged")
            for row, example, found in zip(indices, corpus.rows["example"][indices], logits, strict=True):
                window, reading = chunk.windows[row], chunk.readings[example]
                owned = slice(window.owned_start, window.owned_end)
                within = slice(window.owned_start - window.start, window.owned_end - window.start)
                reading.logits[owned] = found[within]

        if self.runtime.device.type == "cpu" and self.runtime.backend != "triton":  # its interpreter is not thread-safe
            threads.share_out(read_batch, batches)
        else:
            for indices in batches:
                read_batch(indices)
        return chunk.readings


def length_batches(corpus: Corpus, budget: int, batch_size: int | None) -> Iterator[Indices]:
    """Rows by falling length, in batches of at most `budget` padded tokens and `batch_size` rows."""
    contexts, questions = corpus.rows["context_length"], corpus.rows["question_length"]
    order = np.argsort(-contexts, kind="stable")
    while len(order):
        candidates = order[: batch_size or budget]
        padded = np.arange(1, len(candidates) + 1) * (contexts[order[0]] + np.maximum.accumulate(questions[candidates]))
        count = max(1, int(padded.searchsorted(budget, side="right")))
        yield order[:count]
        order = order[count:]


class _Chunk:
    """Questions that are read together. A context that several share is tokenised once."""

    def __init__(self, config: ModelConfig) -> None:
        self.config, self.builder, self.size = config, CorpusBuilder(), 0
        self.readings: list[Reading] = []
        self.windows: list[Window] = []  # one for each row
        self._contexts: dict[str, tuple[Tokens, int]] = {}

    def add(self, question: str, context: str) -> None:
        if context not in self._contexts:
            tokens = tokenize(context)
            self._contexts[context] = tokens, self.builder.add_text(tokens.words)
        (tokens, offset), words = self._contexts[context], split_words(question)
        asked = len(self.readings), self.builder.add_text(words), len(words)
        for window in windows(len(tokens), self.config.max_context, self.config.window_overlap):
            self.builder.add_row(*asked, offset + window.start, window.end - window.start, NO_ANSWER, NO_ANSWER, False)
            self.windows.append(window)
        columns = self.config.max_span if self.config.decoder == "spans" else 2
        self.readings.append(Reading(context, tokens, np.empty((len(tokens), columns), np.float32)))
        self.size += len(tokens) + len(words)
