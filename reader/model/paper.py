"""The paper's V7 for one example, from top to bottom. It is here to be read, and a test shows that `v7` equals it.

M is the context's length, N the question's, W a word's characters and L the hidden size. Dropout is left out.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fused_kernels import char_cnn


class PaperModel(nn.Module):
    def __init__(self, glove: Tensor, L: int = 100) -> None:
        super().__init__()
        self.glove = glove  # frozen
        self.characters = nn.Parameter(torch.randn(250, 8))
        self.filters, self.bias = nn.Parameter(torch.randn(100, 8, 5) / 10), nn.Parameter(torch.zeros(100))
        self.encoder = nn.LSTM(glove.shape[1] + 100, L, bidirectional=True)
        self.mixer = nn.LSTM(6 * L, L, bidirectional=True)
        self.start, self.start_score = nn.LSTM(2 * L, L, bidirectional=True), nn.Linear(2 * L, 1)
        self.end, self.end_score = nn.LSTM(2 * L + 1, L, bidirectional=True), nn.Linear(2 * L, 1)

    def embed(self, words: Tensor, characters: Tensor) -> Tensor:
        """Rows of GloVe [T] and character codes [T, W] give [T, 300 + 100]."""
        return torch.cat([self.glove[words], char_cnn(characters, self.characters, self.filters, self.bias)], 1)

    def forward(self, context: tuple[Tensor, Tensor], question: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        # fmt: off
        # One BiLSTM reads the question, and goes on to the context.
        Q, state = self.encoder(self.embed(*question))                 # [N, 2L]
        C, _ = self.encoder(self.embed(*context), state)               # [M, 2L]

        # Coattention: each question word sums up the context, and each context word gathers from both.
        affinity = C @ Q.T                                             # [M, N]
        summaries = affinity.softmax(0).T @ C                          # [N, 2L]
        attended = affinity.softmax(1) @ torch.cat([Q, summaries], 1)  # [M, 4L]
        U, _ = self.mixer(torch.cat([C, attended], 1))                 # [M, 2L]

        # One BiLSTM points at the answer's first token. Another is shown that choice, and points at the last.
        start = self.start_score(self.start(U)[0])[:, 0]               # [M]
        mark = F.one_hot(start.argmax(), len(U))[:, None]              # [M, 1]
        end = self.end_score(self.end(torch.cat([U, mark], 1))[0])     # [M, 1]
        # fmt: on
        return start, end[:, 0]
