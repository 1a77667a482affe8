"""Encoders: from words to a context [B, M, width] and a question [B, N, width].

`per_word` does all that depends on a word alone, once for each of a batch's U distinct words. L is the hidden size.
"""

import torch
from torch import Tensor, nn

from fused_kernels import BiLSTM
from fused_kernels.chains import look_up
from fused_kernels.linear import linear
from fused_kernels.match import KEY_SIZE, match
from reader.data.batches import Batch
from reader.data.vocabulary import FORMS
from reader.model.config import ModelConfig
from reader.model.part import Encoder


def _texts(words: Tensor, batch: Batch, backend: str) -> tuple[Tensor, Tensor]:
    context, question = (batch.context, batch.context_lengths), (batch.question, batch.question_lengths)
    return look_up(words, context, question, batch.occurrences, backend=backend)


class Words(Encoder):
    """An encoder that only looks up each text's word vectors."""

    gives_states = False
    reads_forms = True  # the auxiliary loss of the `Aligned` mixer needs them

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.backend = backend

    def per_word(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, 1)

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return _texts(words, batch, self.backend)


class Recurrent(Encoder):
    """One BiLSTM reads the question, then the context from the question's final state.

    With `direct`, it computes this as the paper does. Otherwise it applies the input projection once to each distinct
    word, which gives the same value. That needs an LSTM that takes precomputed gates, which cuDNN does not.
    """

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.direct = False
        self.lstm = BiLSTM(config.word_size, config.hidden_size, backend)

    def per_word(self, *parts: Tensor) -> Tensor:
        """Each word's input gates [U, 8L], or its vector if the LSTM does its own projection."""
        if not self._projects(parts[0]):
            return torch.cat(parts, 1)
        weight, bias = self.lstm.input_projection()
        columns = weight.split([part.shape[1] for part in parts], 1)
        gates = linear(parts[0], columns[0], bias, backend=self.lstm.backend)
        for part, more in zip(parts[1:], columns[1:], strict=True):
            gates = gates + linear(part, more, backend=self.lstm.backend)
        return gates

    def _projects(self, like: Tensor) -> bool:
        return not self.direct and self.lstm.takes_gates(like)

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        read = self.lstm.recur if self._projects(words) else self.lstm
        context, question = _texts(words, batch, self.lstm.backend)
        question, state = read(question, batch.question_lengths, None)
        context, _ = read(context, batch.context_lengths, state)
        return context, question


class Matching(Encoder):
    """One BiLSTM reads each text, with the features of `match`, which say how each word matches the other text."""

    reads_forms = True

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.backend, self.key = backend, nn.Linear(config.word_size, KEY_SIZE)
        self.lstm = BiLSTM(config.word_size + FORMS + 2, config.hidden_size, backend)

    def per_word(self, *parts: Tensor) -> Tensor:
        """Each word's vector, concatenated with its key for `match`."""
        x = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
        return torch.cat([x, self.key(x)], 1)

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        context, question = match(
            words,
            (batch.context, batch.context_lengths, batch.context_forms),
            (batch.question, batch.question_lengths, batch.question_forms),
            batch.occurrences,
            backend=self.backend,
        )
        return self.lstm.both((context, batch.context_lengths), (question, batch.question_lengths))
