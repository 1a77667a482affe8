"""The paper's V7: embedding, encoder, mixer and decoder. U is a batch's distinct words and L the hidden size.

The encoder and the mixer each have two forms with one value. The direct form is the paper's. The other does less
work, and needs an LSTM that takes precomputed gates, which cuDNN does not.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kernels import BiLSTM, char_cnn, coattention
from kernels.coattention.eager import attention
from reader.data.batches import Batch
from reader.model.config import ModelConfig


class Embedding(nn.Module):
    vectors: Tensor

    def __init__(self, config: ModelConfig, vectors: Tensor, backend: str) -> None:
        super().__init__()
        self.backend, self.dropout = backend, nn.Dropout(config.dropout)
        self.register_buffer("vectors", vectors, persistent=False)
        self.characters = nn.Parameter(torch.empty(config.char_vocab_size, config.char_size))
        self.filters = nn.Parameter(torch.empty(config.char_filters, config.char_size, config.char_filter_width))
        self.bias = nn.Parameter(torch.empty(config.char_filters))

    def forward(self, vector_ids: Tensor, char_ids: Tensor) -> tuple[Tensor, Tensor]:
        """The frozen [U, D] and the learned [U, F] part of each word's vector."""
        learned = char_cnn(char_ids, self.characters, self.filters, self.bias, backend=self.backend)
        frozen = self.vectors.index_select(0, vector_ids).to(learned.dtype)
        return self.dropout(frozen), self.dropout(learned)


class Encoder(nn.Module):
    """One BiLSTM reads the question, then the context from the question's final state."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.direct = False
        self.lstm = BiLSTM(config.vector_size + config.char_filters, config.hidden_size, backend)

    def per_word(self, frozen: Tensor, learned: Tensor) -> Tensor:
        """All that depends on the word alone: its gates [U, 8L], or in the direct form its vector [U, D + F]."""
        if not self._projects(learned):
            return torch.cat([frozen, learned], 1)
        # In two parts, the projection computes no gradient for the frozen one.
        weight, bias = self.lstm.input_projection()
        for_frozen, for_learned = weight.split([frozen.shape[1], learned.shape[1]], 1)
        return torch.addmm(F.linear(frozen, for_frozen, bias), learned, for_learned.T)

    def _projects(self, like: Tensor) -> bool:
        return not self.direct and self.lstm.takes_gates(like)

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        read = self.lstm.recur if self._projects(words) else self.lstm
        question, state = read(F.embedding(batch.question, words), batch.question_lengths, None)  # [B, N, 2L]
        context, _ = read(F.embedding(batch.context, words), batch.context_lengths, state)  # [B, M, 2L]
        return context, question


class Mixer(nn.Module):
    """Coattention, then a BiLSTM over [context; coattention]."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.direct, self.backend, self.dropout = False, backend, config.dropout
        self.lstm = BiLSTM(6 * config.hidden_size, config.hidden_size, backend)

    def forward(self, context: Tensor, question: Tensor, batch: Batch) -> Tensor:
        texts = context, question, *_masks(batch)
        # Coattention reads the texts whole: noise in the affinity slows learning.
        context = _sequence_dropout(context, self.dropout, self.training)
        if self.direct or not self.lstm.takes_gates(context):
            attended = coattention(*texts, backend=self.backend)  # [B, M, 4L]
            return self.lstm(torch.cat([context, attended], 2), batch.context_lengths)[0]
        weight, bias = self.lstm.input_projection()
        for_context, for_attended = weight.split([context.shape[2], 2 * context.shape[2]], 1)
        attended = coattention(*texts, projection=for_attended.T, backend=self.backend)  # [B, M, 8L]
        gates = F.linear(context.flatten(0, 1), for_context, bias).add_(attended.flatten(0, 1))
        return self.lstm.recur(gates.view_as(attended), batch.context_lengths)[0]


class Pointer(nn.Module):
    """A BiLSTM, then one logit per position. With `marked`, it also reads a one-hot of a given position."""

    def __init__(self, config: ModelConfig, backend: str, *, marked: bool) -> None:
        super().__init__()
        self.dropout = config.dropout
        self.lstm = BiLSTM(2 * config.hidden_size + marked, config.hidden_size, backend)
        self.score = nn.Linear(2 * config.hidden_size, 1)

    def forward(self, mixed: Tensor, lengths: Tensor, mark: Tensor | None = None) -> Tensor:
        position = torch.arange(mixed.shape[1], device=mixed.device)
        x = _sequence_dropout(mixed, self.dropout, self.training)
        if mark is not None:
            x = torch.cat([x, (position == mark[:, None]).to(x.dtype)[:, :, None]], 2)
        hidden, _ = self.lstm(x, lengths)
        logits = self.score(hidden)[:, :, 0]
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        return torch.where(position < lengths[:, None], logits, float("-inf"))


class Network(nn.Module):
    def __init__(self, config: ModelConfig, vectors: Tensor, backend: str = "auto") -> None:
        super().__init__()
        self.config = config
        self.embedding = Embedding(config, vectors, backend)
        self.encoder, self.mixer = Encoder(config, backend), Mixer(config, backend)
        self.start, self.end = Pointer(config, backend, marked=False), Pointer(config, backend, marked=True)
        # Every bias starts at zero. The customary forget bias of 1 makes this model learn more slowly.
        for parameter in self.parameters():
            (nn.init.xavier_uniform_ if parameter.dim() > 1 else nn.init.zeros_)(parameter)
        # Xavier's scale suits a matrix that sums its inputs. In a table it leaves the characters too faint to learn from.
        nn.init.normal_(self.embedding.characters)

    def words(self, vector_ids: Tensor, char_ids: Tensor) -> Tensor:
        return self.encoder.per_word(*self.embedding(vector_ids, char_ids))

    def forward(self, batch: Batch, words: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Start and end logits, each [B, M], with -inf in the padding.

        Batches can share one result of `self.words` for their whole corpus.
        """
        if words is None:
            words = self.words(batch.vector_ids, batch.char_ids)
        else:
            batch = batch._replace(context=batch.word_ids[batch.context], question=batch.word_ids[batch.question])
        context, question = self.encoder(words, batch)
        mixed = self.mixer(context, question, batch)  # [B, M, 2L]
        start = self.start(mixed, batch.context_lengths)
        return start, self.end(mixed, batch.context_lengths, start.argmax(1))

    def attention(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The mixer's softmaxes, over the context [B, N, M] and over the question [B, M, N]."""
        context, question = self.encoder(self.words(batch.vector_ids, batch.char_ids), batch)
        return attention(context, question, *_masks(batch), 1.0)


def span_loss(logits: tuple[Tensor, Tensor], batch: Batch) -> Tensor:
    """Summed start and end cross-entropy.

    Where a row may be empty, "no answer here" competes with a fixed logit of 0. That puts the logits of every window
    and every question on one scale, at no cost in parameters.
    """
    nothing = torch.where(batch.may_be_empty, 0.0, float("-inf"))[:, None]
    losses = [
        F.cross_entropy(torch.cat([nothing, pointer], 1), target + 1, reduction="none")
        for pointer, target in zip(logits, (batch.first, batch.last), strict=True)
    ]
    return ((losses[0] + losses[1]) * batch.weight).sum()


def _masks(batch: Batch) -> tuple[Tensor, Tensor]:
    context, question = (torch.arange(text.shape[1], device=text.device) for text in (batch.context, batch.question))
    return context < batch.context_lengths[:, None], question < batch.question_lengths[:, None]


def _sequence_dropout(x: Tensor, dropout: float, training: bool) -> Tensor:
    """One mask per sequence, which is far cheaper to draw than one per token."""
    return x * F.dropout(x.new_ones(x.shape[0], 1, x.shape[2]), dropout) if training and dropout else x
