"""Embeds a batch's U distinct words. D is the pretrained vectors' width, and F the char-CNN's."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fused_kernels import char_cnn
from fused_kernels.chains import highway
from reader.model.config import WORD_LENGTH, ModelConfig
from reader.model.layers import Affine
from reader.model.part import Part


class Highway(nn.Module):
    def __init__(self, width: int, backend: str) -> None:
        super().__init__()
        self.linear = Affine(width, 2 * width, backend)

    def forward(self, x: Tensor) -> Tensor:
        return highway(x, self.linear(x), backend=self.linear.backend)


class Embedding(Part):
    vectors: Tensor
    tables = "characters", "special"

    def __init__(self, config: ModelConfig, vectors: Tensor, backend: str) -> None:
        super().__init__()
        self.config, self.backend, self.dropout = config, backend, nn.Dropout(config.dropout)
        self.register_buffer("vectors", vectors, persistent=False)
        if config.table_size:
            self.projection = Affine(config.table_size, config.vector_size, backend, bias=False)
        if config.char_filters:
            self.characters = nn.Parameter(torch.empty(config.char_vocab_size, config.char_size))
            self.filters = nn.Parameter(torch.empty(config.char_filters, config.char_size, config.char_filter_width))
            self.bias = nn.Parameter(torch.empty(config.char_filters))
        self.has_special = bool(config.special_tokens and config.vector_size and not config.table_size)
        if self.has_special:
            self.special = nn.Parameter(torch.empty(config.special_tokens, config.vector_size))
        if config.combine != "concat":
            self.resize = nn.Linear(config.char_filters, config.vector_size)
        if config.combine == "gate":
            self.gate = nn.Linear(2 * config.vector_size, config.vector_size)
        self.highway = nn.Sequential(*(Highway(config.word_size, backend) for _ in range(config.highway_layers)))

    def initialise(self) -> None:
        if self.config.char_filters:
            # Xavier's scale suits a matrix that sums its inputs. It leaves a table's rows too faint to learn from.
            nn.init.normal_(self.characters)
        if self.config.table_size:
            table = self.vectors.float()
            components = torch.linalg.eigh(table.T @ table).eigenvectors.T.flip(0)
            self.projection.weight.data.copy_(components[: self.config.vector_size])

    def forward(self, vector_ids: Tensor, char_ids: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
        """Each word's vector, as parts for the caller to concatenate. Kept apart, a frozen part needs no gradient."""
        parts = self._combined(vector_ids, char_ids, dtype)
        if self.highway:
            parts = (self.highway(torch.cat(parts, 1)),)
        return tuple(self.dropout(part) for part in parts)

    def _combined(self, vector_ids: Tensor, char_ids: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
        if self.config.table_size:
            summed = F.embedding_bag(vector_ids, self.vectors, mode="sum").to(dtype)
            word = self.projection(F.normalize(summed, dim=1, eps=1e-4).mul_(WORD_LENGTH))
        else:
            word = self.vectors.index_select(0, vector_ids).to(dtype)  # [U, D]
        if self.has_special:
            special = F.embedding(self._special_ids(char_ids), self.special).to(dtype)
            word = torch.where(vector_ids[:, None] == 0, special, word)
        if not self.config.char_filters:
            return (word,)
        spelling = char_cnn(char_ids, self.characters, self.filters, self.bias, backend=self.backend)  # [U, F]
        if self.config.combine == "concat":
            return word, spelling
        spelling = self.resize(spelling)  # [U, D]
        if self.config.combine == "sum":
            return (word + spelling,)
        return (torch.lerp(word, spelling, self.gate(torch.cat([word, spelling], 1)).sigmoid()),)

    def _special_ids(self, char_ids: Tensor) -> Tensor:
        """A case-insensitive hash of each word's spelling, so that an unknown word is the same token in both texts."""
        position = torch.arange(1, char_ids.shape[1] + 1, device=char_ids.device)
        return ((char_ids.long() & ~32) * position**3).sum(1) % 8191 % self.config.special_tokens
