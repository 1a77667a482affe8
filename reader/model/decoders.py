"""Decoders: from the mixer's states [B, M, 2L] to the logits of an answer. L is the hidden size."""

import torch
from torch import Tensor, nn

from fused_kernels import BiLSTM, span_scores
from fused_kernels.chains import pointer_logits
from fused_kernels.masks import masked_logits, real_positions
from reader.model.config import ModelConfig
from reader.model.layers import Stack, maxout, sequence_dropout
from reader.model.mixers import WithFlow, WithSummary
from reader.model.part import Decoder, Mixed
from reader.model.scores import Pointers, Spans
from reader.model.spans import BySpan


def pointers(logits: Tensor, lengths: Tensor) -> Pointers:
    """Split logits [B, M, 2] into start and end logits, and mask their padding."""
    return Pointers(*masked_logits(logits.permute(2, 0, 1).contiguous(), lengths).unbind())


class Dense(nn.Module):
    """One hidden layer, with ReLU or maxout, and dropout on it."""

    def __init__(self, config: ModelConfig, outputs: int) -> None:
        super().__init__()
        self.dropout = config.dropout
        self.pool_size = config.pool_size if config.activation == "maxout" else None
        self.hidden = nn.Linear(2 * config.hidden_size, (self.pool_size or 1) * config.hidden_size)
        self.output = nn.Linear(config.hidden_size, outputs)

    def forward(self, x: Tensor) -> Tensor:
        hidden = maxout(self.hidden(x), self.pool_size) if self.pool_size else self.hidden(x).relu()
        return self.output(sequence_dropout(hidden, self.dropout, self.training))


class Linear(Decoder):
    """V2: one weight vector for each pointer."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.backend, self.dropout = backend, config.dropout
        self.score = nn.Linear(2 * config.hidden_size, 2)

    def forward(self, mixed: Mixed) -> Pointers:
        x, score = sequence_dropout(mixed.states, self.dropout, self.training), self.score
        return Pointers(*pointer_logits(x, score.weight, score.bias, mixed.lengths, backend=self.backend))


class FeedForward(Decoder):
    """V3 and V4: a feed-forward net on each position."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.dense = Dense(config, 2)

    def forward(self, mixed: Mixed) -> Pointers:
        return pointers(self.dense(mixed.states), mixed.lengths)


class Pointer(nn.Module):
    """A BiLSTM, then one logit per position. With `marked`, it also reads a one-hot of a given position."""

    def __init__(self, config: ModelConfig, backend: str, *, marked: bool) -> None:
        super().__init__()
        self.backend, self.dropout = backend, config.dropout
        self.lstm = BiLSTM(2 * config.hidden_size + marked, config.hidden_size, backend)
        self.score = nn.Linear(2 * config.hidden_size, 1)

    def forward(self, mixed: Mixed, mark: Tensor | None = None) -> Tensor:
        if mark is None:
            hidden, _ = self.lstm(mixed.states, mixed.lengths, dropout=self.dropout)
        else:
            # Applied here, so that the mark is never dropped.
            x = sequence_dropout(mixed.states, self.dropout, self.training)
            one_hot = x.new_zeros(*x.shape[:2], 1).scatter_(1, mark[:, None, None], 1)
            hidden, _ = self.lstm(torch.cat([x, one_hot], 2), mixed.lengths)
        logits = pointer_logits(hidden, self.score.weight, self.score.bias, mixed.lengths, backend=self.backend)
        return logits.squeeze(0)


class Recurrent(Decoder):
    """V5: a BiLSTM for each pointer."""

    marked = False

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.start, self.end = Pointer(config, backend, marked=False), Pointer(config, backend, marked=self.marked)

    def forward(self, mixed: Mixed) -> Pointers:
        start = self.start(mixed)
        return Pointers(start, self.end(mixed, start.argmax(1) if self.marked else None))


class Marked(Recurrent):
    """V6 and V7: the end's BiLSTM also reads where the start was predicted."""

    marked = True


class SpanScorer(Decoder):
    """RaSoR's decoder: span (i, j) scores w . relu(W_s h[i] + W_e h[j] + b)."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.config, self.backend = config, backend
        self.start = nn.Linear(2 * config.hidden_size, config.hidden_size)
        self.end = nn.Linear(2 * config.hidden_size, config.hidden_size, bias=False)
        self.weight = nn.Parameter(torch.empty(1, config.hidden_size))

    @staticmethod
    def layout(config: ModelConfig) -> BySpan:
        return BySpan(config.max_span)

    def forward(self, mixed: Mixed) -> Spans:
        x = sequence_dropout(mixed.states, self.config.dropout, self.training)
        halves, real = (self.start(x), self.end(x)), real_positions(x, mixed.lengths)
        return Spans(span_scores(*halves, self.weight[0], real, max_length=self.config.max_span, backend=self.backend))


class Flow(Decoder):
    """BiDAF's decoder: the start reads [G; M], and the end [G; M2], where M2 is one more BiLSTM on M."""

    reads = WithFlow

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.dropout, self.lstm = config.dropout, Stack(2 * config.hidden_size, 1, config, backend)
        self.flow = nn.Linear(8 * config.hidden_size, 2)
        self.start, self.end = (nn.Linear(2 * config.hidden_size, 1, bias=False) for _ in range(2))

    def forward(self, mixed: WithFlow) -> Pointers:
        flow, first, second = (
            sequence_dropout(x, self.dropout, self.training)
            for x in (mixed.flow, mixed.states, self.lstm(mixed.states, mixed.lengths))
        )
        return pointers(self.flow(flow) + torch.cat([self.start(first), self.end(second)], 2), mixed.lengths)


class Bilinear(Decoder):
    """The decoder of `fast`: each pointer's weight vector is computed from the summary of the question."""

    reads = WithSummary

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.backend, self.dropout = backend, config.dropout
        self.weights = nn.Linear(2 * config.hidden_size, 4 * config.hidden_size)

    def forward(self, mixed: WithSummary) -> Pointers:
        weights = self.weights(mixed.question_summary).unflatten(1, (2, -1))  # [B, 2, 2L]
        weights = sequence_dropout(weights, self.dropout, self.training)
        return Pointers(*pointer_logits(mixed.states, weights, None, mixed.lengths, backend=self.backend))
