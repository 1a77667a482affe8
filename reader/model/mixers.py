"""Mixers: from an encoded context and question to a question-aware context. L is the hidden size.

`attention` gives a mixer's two softmaxes, over the context [B, N, M] and over the question [B, M, N], for display.
"""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fused_kernels import BiLSTM, coattention
from fused_kernels.coattention.eager import attention, softmaxes
from fused_kernels.linear import linear
from fused_kernels.masks import masked_softmax
from reader.data.batches import Batch
from reader.model.config import ModelConfig
from reader.model.layers import Affine, Stack, Summary, masks, sequence_dropout
from reader.model.part import Mixed, Mixer
from reader.model.scores import Marks

# Units in each direction that the auxiliary loss reads, and its weight beside the answer's.
_HINT_UNITS, _HINT_WEIGHT = 8, 5.0
_HINT_PRIOR = -1.5  # the logit when those units are 0: about one word in five occurs in the question


@dataclass(frozen=True)
class WithFlow(Mixed):
    flow: Tensor  # [B, M, 8L]: BiDAF's G


@dataclass(frozen=True)
class WithSummary(Mixed):
    question_summary: Tensor  # [B, 2L]


class Coattention(Mixer):
    """Coattention, then a BiLSTM over [context; coattention].

    With `direct`, it computes this as the paper does. Otherwise it applies the BiLSTM's input projection to the
    question's few rows, which gives the same value. That needs an LSTM that takes precomputed gates.
    """

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.direct, self.backend, self.dropout = False, backend, config.dropout
        self.lstm = BiLSTM(6 * config.hidden_size, config.hidden_size, backend)

    def texts(self, context: Tensor, question: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The two texts and their masks, as coattention reads them. A subclass may append rows to a text."""
        return context, question, *masks(batch)

    def forward(self, context: Tensor, question: Tensor, batch: Batch) -> Mixed:
        texts, lengths, M = self.texts(context, question, batch), batch.context_lengths, context.shape[1]
        # Coattention reads the texts without dropout, because noise in the affinity slows learning.
        context = sequence_dropout(context, self.dropout, self.training)
        if self.direct or not self.lstm.takes_gates(context):
            attended = _first(coattention(*texts, backend=self.backend), M)  # [B, M, 4L]
            return Mixed(self.lstm(torch.cat([context, attended], 2), lengths)[0], lengths)
        weight, bias = self.lstm.input_projection()
        for_context, for_attended = weight.split([context.shape[2], 2 * context.shape[2]], 1)
        attended = _first(coattention(*texts, projection=for_attended.T, backend=self.backend), M)  # [B, M, 8L]
        gates = linear(context.flatten(0, 1), for_context, bias, backend=self.backend).add_(attended.flatten(0, 1))
        return Mixed(self.lstm.recur(gates.view(attended.shape), lengths)[0], lengths)

    def attention(self, context: Tensor, question: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        over_context, over_question = attention(*self.texts(context, question, batch), 1.0)
        M, N = context.shape[1], question.shape[1]
        return over_context[:, :N, :M], over_question[:, :M, :N]


class SentinelCoattention(Coattention):
    """DCN's mixer: each text gains a learned vector to attend to when no word fits, and the question a tanh layer."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__(config, backend)
        self.sentinels = nn.Parameter(torch.empty(2, 2 * config.hidden_size))
        self.question = nn.Linear(2 * config.hidden_size, 2 * config.hidden_size)

    def initialise(self) -> None:
        """Start the question's layer as the identity, so that a word already attends to itself in the other text.

        From random weights, the model has to discover matching, which takes tens of thousands of examples.
        """
        nn.init.eye_(self.question.weight)

    def texts(self, context: Tensor, question: Tensor, batch: Batch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        context, question = (
            torch.cat([text, sentinel.to(text.dtype).expand(len(text), 1, -1)], 1)
            for text, sentinel in zip((context, question), self.sentinels, strict=True)
        )
        context_mask, question_mask = (F.pad(mask, (0, 1), value=True) for mask in masks(batch))
        return context, self.question(question).tanh(), context_mask, question_mask


class Aligned(Mixer):
    """RaSoR's mixer: two BiLSTMs over each word, the question's words aligned to it, and a summary of the question."""

    reads_states = False

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.key = nn.Linear(config.word_size, config.hidden_size)
        self.question = Stack(config.word_size, 1, config, backend)
        self.summary = Summary(config.hidden_size, backend)
        self.context = Stack(2 * config.word_size + 2 * config.hidden_size, 2, config, backend)

    def forward(self, context: Tensor, question: Tensor, batch: Batch) -> Mixed:
        aligned = self.attention(context, question, batch)[1] @ question
        summary = self.summary(self.question(question, batch.question_lengths), batch.question_lengths)
        joined = torch.cat([context, aligned, summary[:, None].expand(-1, context.shape[1], -1)], 2)
        first, second = self.context.each(joined, batch.context_lengths)
        return Mixed(second, batch.context_lengths, hint=self._hint(first, batch) if self.training else None)

    @staticmethod
    def _hint(states: Tensor, batch: Batch) -> Marks:
        """An auxiliary loss that asks some units whether their word occurs in the question, in any letter case.

        It adds no weights.
        """
        context, question = batch.context_forms[:, :, 1], batch.question_forms[:, :, 1]
        occurs = ((context[:, :, None] == question[:, None]) & masks(batch)[1][:, None]).any(2)
        units = states.unflatten(2, (2, -1))[..., :_HINT_UNITS]
        return Marks(units.sum((2, 3)) + _HINT_PRIOR, occurs, _HINT_WEIGHT)

    def attention(self, context: Tensor, question: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return softmaxes(self.key(question).relu() @ self.key(context).relu().mT, *masks(batch))


class AttentionFlow(Mixer):
    """BiDAF's mixer: attention in both directions gives G [B, M, 8L], and two BiLSTMs read it."""

    gives = WithFlow

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.similarity = nn.Parameter(torch.empty(3, 2 * config.hidden_size))  # for c, q and c * q
        self.lstm = Stack(8 * config.hidden_size, 2, config, backend)

    def initialise(self) -> None:
        nn.init.ones_(self.similarity[2])  # near a dot product, for the same reason as in `SentinelCoattention`

    def _affinity(self, context: Tensor, question: Tensor) -> Tensor:
        """The similarity w . [c; q; c * q] as [B, N, M], computed without a vector for each pair of words."""
        for_context, for_question, for_product = self.similarity
        return (question * for_product + for_context) @ context.mT + question @ for_question[:, None]

    def forward(self, context: Tensor, question: Tensor, batch: Batch) -> Mixed:
        context_mask, question_mask = masks(batch)
        affinity = self._affinity(context, question)
        affinity = torch.where(question_mask[:, :, None], affinity, torch.finfo(affinity.dtype).min)
        attended = affinity.softmax(1).mT @ question  # [B, M, 2L]
        salient = masked_softmax(affinity.amax(1), context_mask, 1)[:, None] @ context  # [B, 1, 2L]
        flow = torch.cat([context, attended, context * attended, context * salient], 2)
        return WithFlow(self.lstm(flow, batch.context_lengths), batch.context_lengths, flow)

    def attention(self, context: Tensor, question: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return softmaxes(self._affinity(context, question), *masks(batch))


class Fusion(Mixer):
    """The mixer of `fast`: coattention, one dense layer over all its outputs, and residual BiLSTMs.

    The dense layer makes the BiLSTM's input a third as wide as the paper's.
    """

    gives = WithSummary

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        width, self.backend = 2 * config.hidden_size, backend
        self.summary = Summary(config.hidden_size, backend)
        self.own = Affine(width, width, backend)
        self.attended = nn.Linear(2 * width, width, bias=False)
        self.product = Affine(width, width, backend, bias=False)
        self.asked = nn.Linear(width, width, bias=False)
        self.layers = nn.ModuleList(Stack(width, 1, config, backend) for _ in range(config.fusion_layers))

    def forward(self, context: Tensor, question: Tensor, batch: Batch) -> Mixed:
        summary = self.summary(question, batch.question_lengths)
        # The question has far fewer rows, so `attended` is applied there. The identity passes its words through too.
        weight = self.attended.weight.T
        projection = torch.cat([torch.eye(*weight.shape, dtype=weight.dtype, device=weight.device), weight], 1)
        mixed = coattention(context, question, *masks(batch), projection=projection, backend=self.backend)
        # On flat rows a dense layer's result is not a view, so adding to it in place costs no copy in backward.
        rows, (aligned, attended) = context.flatten(0, 1), mixed.flatten(0, 1).chunk(2, 1)  # [BM, 2L] each
        fused = self.own(rows).add_(attended).add_(self.product(rows * aligned)).view(context.shape)
        states = context + (fused + self.asked(summary)[:, None]).relu_()
        for layer in self.layers:
            states = states + layer(states, batch.context_lengths)
        return WithSummary(states, batch.context_lengths, summary)

    def attention(self, context: Tensor, question: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return attention(context, question, *masks(batch), 1.0)


def _first(x: Tensor, rows: int) -> Tensor:
    """The first `rows` rows of each text. A slice of everything is skipped, as its backward would copy the gradient."""
    return x if x.shape[1] == rows else x[:, :rows]
