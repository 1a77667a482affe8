"""The one interface to a model. All the code that uses it is written once, on NumPy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from reader.data.tokens import Tokens
from reader.data.vocabulary import Vocabulary
from reader.errors import InputError
from reader.inference.chunks import Chunk, ChunkBuilder, Cutting
from reader.model.config import ModelConfig
from reader.model.spans import Layout, Logits

Attention = NDArray[np.float32]  # [M, N], for a window of M tokens and a question of N


class Scorer(Protocol):
    """Gives each token of a context its logits. A scorer can serve several threads, and can be pickled."""

    config: ModelConfig
    vocabulary: Vocabulary
    layout: Layout  # how the logits stand for spans
    chunk_tokens: int  # about how many tokens it is best given at once
    threads: int | None  # the most threads that the caller allows, or None for the default
    near_tie: float  # the lead in logits that its rounding could overturn, or 0 if nothing is to be scored again

    def logits(self, chunk: Chunk) -> Logits:
        """The logits [tokens, columns] of the chunk's contexts, concatenated. Each token's are from its own window."""

    def attention(self, chunk: Chunk, row: int) -> tuple[Attention, Attention]:
        """The mixer's softmaxes in one window: over the question, and over the context."""

    def exact(self) -> "Scorer":
        """A scorer of the same model with which to score a near-tie again."""

    def weights(self) -> dict[str, NDArray[np.float32]]:
        """The model's weights, under the names that a model folder stores."""


@dataclass(frozen=True)
class Reading:
    """One question's logits over its whole context."""

    context: str
    tokens: Tokens
    logits: Logits  # [tokens, columns]


def chunks(scorer: Scorer, pairs: Iterable[tuple[str, str]], cutting: Cutting | None = None) -> Iterator[Chunk]:
    """Tokenise the (question, context) pairs and cut them into windows, a bounded number of tokens at a time."""
    cutting = cutting or Cutting()
    builder = ChunkBuilder(scorer.config, scorer.vocabulary, cutting)
    for question, context in pairs:
        builder.add(question, context)
        if builder.size >= scorer.chunk_tokens:
            yield builder.finish()
            builder = ChunkBuilder(scorer.config, scorer.vocabulary, cutting)
    if builder.size:
        yield builder.finish()


def checked_logits(scorer: Scorer, chunk: Chunk) -> Logits:
    logits = scorer.logits(chunk)
    if np.isnan(logits).any():
        raise InputError("the model's output is not a number: its weights or vectors are damaged")
    return logits


def read_chunk(scorer: Scorer, chunk: Chunk) -> list[Reading]:
    logits, ends = checked_logits(scorer, chunk), pairwise(chunk.offsets.tolist())
    return [Reading(*context, logits[start:end]) for context, (start, end) in zip(chunk.contexts, ends, strict=True)]


def read(scorer: Scorer, pairs: Iterable[tuple[str, str]]) -> Iterator[Reading]:
    """A reading for each (question, context), in order. Near-ties are not read again."""
    for chunk in chunks(scorer, pairs):
        yield from read_chunk(scorer, chunk)
