"""Turns rows of a corpus into tensors. A batch holds each distinct word once, and its texts as indices into those."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fused_kernels.occurrences import Occurrences, list_occurrences
from reader.data.corpus import Corpus
from reader.data.vocabulary import WordTable

Indices = NDArray[np.int64]


class Shape(NamedTuple):
    rows: int  # B
    context: int  # M
    question: int  # N
    words: int  # U


class Batch(NamedTuple):
    word_ids: Tensor  # [U], indices into the corpus's words
    vector_ids: Tensor  # [U], or [U, pieces]
    char_ids: Tensor  # [U, W]
    context: Tensor  # [B, M], indices into U
    context_lengths: Tensor  # [B]
    question: Tensor  # [B, N]
    question_lengths: Tensor  # [B]
    first: Tensor  # [B]: the answer's first token, or -1 for none
    last: Tensor  # [B]
    may_be_empty: Tensor  # [B] bool: whether "no answer here" competes with the tokens
    weight: Tensor  # [B]: each row's share of the loss; 0 for rows that only fill the shape
    context_forms: Tensor  # [B, M, forms]: equal numbers for words that match
    question_forms: Tensor  # [B, N, forms]
    # The fields below can be derived from those above. They are made on the host to save kernel launches on a GPU.
    context_mask: Tensor  # [B, M] bool: False in the padding
    question_mask: Tensor  # [B, N]
    places: Tensor  # `places` and `ends` are the two fields of `Occurrences`
    ends: Tensor

    @property
    def occurrences(self) -> Occurrences:
        return Occurrences(self.places, self.ends)

    @property
    def shape(self) -> Shape:
        return Shape(len(self.context), self.context.shape[1], self.question.shape[1], len(self.vector_ids))

    def to(self, device: torch.device | str) -> "Batch":
        if self.context.device == device:
            return self
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))


@dataclass(frozen=True)
class Batcher:
    corpus: Corpus
    table: WordTable
    weighs_absence: bool = False
    buckets: tuple[Shape, ...] = ()  # shapes to pad to, smallest first; a batch that fits none keeps its own

    def batch(self, indices: Indices, weight: float | None = None) -> Batch:
        """The batch of the corpus's rows at `indices`. With no indices, it has one row of padding.

        `weight` is each row's share of the loss. By default the loss is the mean over the rows.
        """
        return self.of_rows(self.corpus.rows[indices], weight)

    def of_rows(self, rows: NDArray[np.void], weight: float | None = None) -> Batch:
        context, question = (self._tokens(rows[text], rows[f"{text}_length"]) for text in ("context", "question"))
        words, slots = _distinct(np.concatenate([context, question]), len(self.corpus.words))
        longest = (int(rows[f"{text}_length"].max(initial=1)) for text in ("context", "question"))
        needed = Shape(max(len(rows), 1), next(longest), next(longest), max(len(words), 1))
        B, M, N, U = next((bucket for bucket in self.buckets if np.less_equal(needed, bucket).all()), needed)

        context_lengths, question_lengths = _fill(rows["context_length"], B), _fill(rows["question_length"], B)
        masks = np.arange(M) < context_lengths[:, None], np.arange(N) < question_lengths[:, None]
        context_slots, question_slots = map(_ragged, (slots[: len(context)], slots[len(context) :]), masks)
        forms = _fill(self.table.forms.take(words, 0), U)
        arrays = (
            _fill(words, U),
            _fill(self.table.vector_ids[words], U),
            _fill(self.table.char_ids.take(words, 0).astype(np.int32), U),
            context_slots,
            context_lengths,
            question_slots,
            question_lengths,
            _fill(rows["first"], B, -1),
            _fill(rows["last"], B, -1),
            _fill((rows["windowed"] != 0) | self.weighs_absence, B, True),
            _fill(np.full(len(rows), weight or 1 / needed.rows, np.float32), B),
            forms.take(context_slots, 0),
            forms.take(question_slots, 0),
            *masks,
            *list_occurrences(slots, np.concatenate(masks, None), U),
        )
        return Batch(*map(torch.from_numpy, arrays))

    def _tokens(self, offsets: Indices, lengths: Indices) -> NDArray[np.int32]:
        """The runs of the corpus's tokens that have these offsets and lengths, concatenated."""
        shift = offsets - (lengths.cumsum() - lengths)
        return self.corpus.tokens[np.repeat(shift, lengths) + np.arange(lengths.sum())]


def _distinct(tokens: NDArray[np.int32], count: int) -> tuple[Indices, Indices]:
    """What `np.unique(tokens, return_inverse=True)` gives for values below `count`, computed without a sort."""
    present, slots = np.zeros(count, bool), np.empty(count, np.int64)
    present[tokens] = True
    words = np.flatnonzero(present)
    slots[words] = np.arange(len(words))
    return words, slots.take(tokens)


def _fill(values: np.ndarray, length: int, filler: int = 0) -> np.ndarray:
    filled = np.full((length, *values.shape[1:]), filler, values.dtype)
    filled[: len(values)] = values
    return filled


def _ragged(values: Indices, real: NDArray[np.bool_]) -> Indices:
    matrix = np.zeros(real.shape, np.int64)
    matrix[real] = values
    return matrix
