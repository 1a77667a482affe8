"""Chunks: groups of questions that are answered together, tokenised and cut into windows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reader.data.corpus import NO_ANSWER, Corpus, CorpusBuilder
from reader.data.spelling import context_tokens, question_words
from reader.data.tokens import Tokens
from reader.data.vocabulary import Vocabulary
from reader.data.windows import Window, windows
from reader.errors import InputError
from reader.formats.limits import check_count
from reader.model.config import ModelConfig


@dataclass(frozen=True, eq=False)
class Chunk:
    contexts: list[tuple[str, Tokens]]  # one for each question
    offsets: NDArray[np.int64]  # [questions + 1]: where each context begins when they are laid end to end
    windows: list[Window]  # one for each row of the corpus
    corpus: Corpus
    batch_size: int | None  # the most windows that may be read at once

    def only(self, questions: list[int]) -> "Chunk":
        """A chunk of only these questions, whose indices must be in ascending order."""
        numbers = np.full(len(self.contexts), -1)
        numbers[questions] = np.arange(len(questions))
        kept = np.flatnonzero(numbers[self.corpus.rows["example"]] >= 0)
        rows = self.corpus.rows[kept]
        rows["example"] = numbers[rows["example"]]
        contexts, corpus = [self.contexts[x] for x in questions], Corpus(self.corpus.words, self.corpus.tokens, rows)
        return Chunk(contexts, _offsets(contexts), [self.windows[x] for x in kept.tolist()], corpus, self.batch_size)


def _offsets(contexts: list[tuple[str, Tokens]]) -> NDArray[np.int64]:
    return np.array([0, *(len(tokens) for _, tokens in contexts)], np.int64).cumsum()


@dataclass(frozen=True)
class Cutting:
    """How a caller wants text cut into windows and batches, under the transformers pipeline's names, in tokens."""

    max_seq_len: int | None = None
    doc_stride: int | None = None
    max_question_len: int | None = None
    batch_size: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("max_seq_len", 3), ("doc_stride", 0), ("max_question_len", 1), ("batch_size", 1)):
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name), least)

    def window(self, config: ModelConfig) -> tuple[int, int]:
        """The window's size and overlap. No window is longer than those that the model was trained on."""
        size = min(self.max_seq_len or config.max_context, config.max_context)
        if self.doc_stride is None:
            return size, config.window_overlap if size == config.max_context else min(config.window_overlap, size // 2)
        if self.doc_stride >= size:
            raise InputError(f"doc_stride ({self.doc_stride}) must be less than the window, which has {size} tokens")
        return size, self.doc_stride


class ChunkBuilder:
    """Collects questions into a chunk. A context that several questions share is tokenised once."""

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, cutting: Cutting) -> None:
        self._window, self._question_tokens = cutting.window(config), cutting.max_question_len
        self._batch_size = cutting.batch_size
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

    def finish(self) -> Chunk:
        return Chunk(self._contexts, _offsets(self._contexts), self._windows, self._corpus.finish(), self._batch_size)
