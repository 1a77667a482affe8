"""Encoders: from words to a context [B, M, width] and a question [B, N, width].

`per_word` does all that depends on a word alone, once for each of a batch's U distinct words. L is the hidden size.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from kernels import BiLSTM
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
        weight, gates = self.lstm.input_projection()
        for part, columns in zip(parts, weight.split([part.shape[1] for part in parts], 1), strict=True):
            gates = torch.addmm(gates, part, columns.T)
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
        pairs = pair_features(question_keys @ context_keys.mT, batch)
        context, question = (
            torch.cat([text, _FEATURE_SCALE * pairs.amax(over).mT], 2) for text, over in ((context, 2), (question, 3))
        )
        return self.lstm(context, batch.context_lengths)[0], self.lstm(question, batch.question_lengths)[0]


def pair_features(similarity: Tensor, batch: Batch) -> Tensor:
    """[B, FORMS + 2, N, M] from a similarity [B, N, M]. None is negative, and all are zero in the padding."""
    context_mask, question_mask = masks(batch)
    real = (question_mask[:, :, None] & context_mask[:, None])[:, None]
    equal = batch.question_forms.mT[:, :, :, None] == batch.context_forms.mT.contiguous()[:, :, None]
    same = (equal & real).to(similarity.dtype)
    share = same[:, -1:] / same[:, -1:].sum(3, keepdim=True).clamp(min=1)
    return torch.cat([same, share.to(same.dtype), similarity[:, None].relu() * real], 1)
