"""Encoders: from words to a context [B, M, width] and a question [B, N, width].

`per_word` does all that depends on a word alone, once for each of a batch's U distinct words. L is the hidden size.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fused_kernels import BiLSTM
from fused_kernels.linear import linear
from reader.data.batches import Batch
from reader.data.vocabulary import FORMS
from reader.model.config import ModelConfig
from reader.model.layers import masks

_KEY_SIZE = 32
_FEATURE_SCALE = 2  # so that five features hold their own beside a whole word vector


class Words(nn.Module):
    """No encoding: the texts as their word vectors."""

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()

    def per_word(self, *parts: Tensor) -> Tensor:
        return torch.cat(parts, 1)

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        return F.embedding(batch.context, words), F.embedding(batch.question, words)


class Encoder(nn.Module):
    """One BiLSTM reads the question, then the context from the question's final state.

    The direct form is the paper's. The other has the same value and projects each distinct word once. It needs an
    LSTM that takes precomputed gates, which cuDNN does not.
    """

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.direct = False
        self.lstm = BiLSTM(config.word_size, config.hidden_size, backend)

    def per_word(self, *parts: Tensor) -> Tensor:
        """Each word's gates [U, 8L], or in the direct form its vector."""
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
        question, state = read(F.embedding(batch.question, words), batch.question_lengths, None)
        context, _ = read(F.embedding(batch.context, words), batch.context_lengths, state)
        return context, question


class Matching(nn.Module):
    """One BiLSTM reads each text, with a few features that say how each word matches the other text.

    They are whether the word occurs there in each of its forms; that divided by how often its stem occurs in the
    context, which singles out the rare words; and its best learned similarity with a word there.
    """

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.key = nn.Linear(config.word_size, _KEY_SIZE)
        self.lstm = BiLSTM(config.word_size + FORMS + 2, config.hidden_size, backend)

    def per_word(self, *parts: Tensor) -> Tensor:
        """Each word's vector, then its key."""
        x = torch.cat(parts, 1)
        return torch.cat([x, F.normalize(self.key(x), dim=1).to(x.dtype)], 1)

    def forward(self, words: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
        (context, context_keys), (question, question_keys) = (
            F.embedding(text, words).split([words.shape[1] - _KEY_SIZE, _KEY_SIZE], 2)
            for text in (batch.context, batch.question)
        )
        features = match_features(question_keys @ context_keys.mT, batch)
        context, question = (torch.cat(parts, 2) for parts in zip((context, question), features, strict=True))
        return self.lstm(context, batch.context_lengths)[0], self.lstm(question, batch.question_lengths)[0]


def match_features(similarity: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """The context's [B, M, FORMS + 2] and the question's, from a similarity [B, N, M]. The padding's are zero."""
    context_mask, question_mask = masks(batch)
    real = question_mask[:, :, None] & context_mask[:, None]
    equal = batch.question_forms.mT[:, :, :, None] == batch.context_forms.mT.contiguous()[:, :, None]
    same = equal.view(torch.uint8) & real[:, None]  # [B, FORMS, N, M]. As bytes, the maxima are several times faster
    stems = same[:, -1].to(similarity.dtype)
    graded = torch.stack([stems / stems.sum(2, keepdim=True).clamp(min=1).to(stems.dtype), similarity.relu() * real], 1)
    context, question = (_FEATURE_SCALE * torch.cat([same.amax(over), graded.amax(over)], 1).mT for over in (2, 3))
    return context, question
