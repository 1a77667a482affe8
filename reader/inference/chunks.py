"""Questions that are answered together: tokenised, cut into windows, and sorted into batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from reader.data.batches import Batcher, Indices
from reader.data.corpus import NO_ANSWER, Corpus, CorpusBuilder
from reader.data.spelling import context_tokens, question_words
from reader.data.tokens import Tokens
from reader.data.vocabulary import Vocabulary, WordTable
from reader.data.windows import Window, windows
from reader.errors import InputError
from reader.formats.limits import check_count
from reader.model.config import ModelConfig
from reader.model.parts import word_table


@dataclass(frozen=True)
class Chunk:
    contexts: list[tuple[str, Tokens]]  # one for each question
    offsets: Indices  # [questions + 1]: where each context begins when they are laid end to end
    windows: list[Window]  # one for each row of the corpus
    corpus: Corpus
    batches: list[Indices]
    table_of: Callable[..., WordTable]  # of some words

    @cached_property
    def batcher(self) -> Batcher:
        return Batcher(self.corpus, self.table_of(self.corpus.words))


@dataclass(frozen=True)
class Cutting:
    """Lengths in tokens that replace the model's own, under the names that the transformers pipeline had for them."""

    max_seq_len: int | None = None
    doc_stride: int | None = None
    max_question_len: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("max_seq_len", 3), ("doc_stride", 0), ("max_question_len", 1)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)

    def window(self, config: ModelConfig) -> tuple[int, int]:
        """Its size and overlap. No window is longer than those that the model has been trained on."""
        size = min(self.max_seq_len or config.max_context, config.max_context)
        if self.doc_stride is None:
            return size, config.window_overlap if size == config.max_context else min(config.window_overlap, size // 2)
        if self.doc_stride >= size:
            raise InputError(f"doc_stride ({self.doc_stride}) must be less than the window, which has {size} tokens")
        return size, self.doc_stride


class ChunkBuilder:
    """A context that several questions share is tokenised once."""

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, cutting: Cutting) -> None:
        self._window, self._question_tokens = cutting.window(config), cutting.max_question_len
        self._config, self._vocabulary, self._corpus = config, vocabulary, CorpusBuilder()
        self._contexts: list[tuple[str, Tokens]] = []
        self._windows: list[Window] = []
        self._seen: dict[str, tuple[Tokens, int]] = {}
        self.size = 0  # in tokens

    def add(self, question: str, context: str) -> None:
        if context not in self._seen:
            tokens = context_tokens(context, self._config.plain_text, self._vocabulary.knows)
            self._seen[context] = tokens, self._corpus.add_text(tokens.words)
        tokens, offset = self._seen[context]
        words = question_words(question, self._config.plain_text)[: self._question_tokens]
        asked = len(self._contexts), self._corpus.add_text(words), len(words)
        for window in windows(len(tokens), *self._window):
            self._corpus.add_row(*asked, offset + window.start, window.end - window.start, NO_ANSWER, NO_ANSWER, False)
            self._windows.append(window)
        self._contexts.append((context, tokens))
        self.size += len(tokens) + len(words)

    def finish(self, budget: int, batch_size: int | None) -> Chunk:
        corpus, table_of = self._corpus.finish(), partial(word_table, self._config, vocabulary=self._vocabulary)
        offsets = np.array([0, *(len(tokens) for _, tokens in self._contexts)]).cumsum()
        batches = list(length_batches(corpus, budget, batch_size))
        return Chunk(self._contexts, offsets, self._windows, corpus, batches, table_of)


def length_batches(corpus: Corpus, budget: int, batch_size: int | None) -> Iterator[Indices]:
    """Rows by falling length, in batches of at most `budget` padded tokens and `batch_size` rows."""
    contexts, questions = corpus.rows["context_length"], corpus.rows["question_length"]
    order = np.argsort(-contexts, kind="stable")
    if len(order) == 1:  # as for most single questions, which the rest would slow
        yield order
        return
    while len(order):
        candidates = order[: batch_size or budget]
        padded = np.arange(1, len(candidates) + 1) * (contexts[order[0]] + np.maximum.accumulate(questions[candidates]))
        count = max(1, int(padded.searchsorted(budget, side="right")))
        yield order[:count]
        order = order[count:]
