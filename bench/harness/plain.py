"""V7 in plain PyTorch, as a skilled user would write it. It takes the reader's batches and loads its weights."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from fused_kernels.char_cnn.cases import plain_char_cnn
from fused_kernels.checks import without_autocast
from fused_kernels.coattention.cases import plain_coattention
from fused_kernels.lstm.builtin import flattened
from reader.data.batches import Batch
from reader.model.config import ModelConfig
from reader.model.scores import Pointers

State = tuple[Tensor, Tensor]


class PlainV7(nn.Module):
    """V7 on `nn.LSTM`. With `packed` it is the usual version, which has the reader's values.

    Otherwise it is the tuned version, which reads the padding. That also draws one dropout mask per sequence, as the
    reader does, and not one per token.
    """

    vectors: Tensor

    def __init__(self, config: ModelConfig, vectors: Tensor, packed: bool) -> None:
        super().__init__()
        self.config, self.packed = config, packed
        self.register_buffer("vectors", vectors.float(), persistent=False)
        self.characters = nn.Parameter(torch.empty(config.char_vocab_size, config.char_size))
        self.filters = nn.Parameter(torch.empty(config.char_filters, config.char_size, config.char_filter_width))
        self.bias = nn.Parameter(torch.empty(config.char_filters))
        L = config.hidden_size
        self.encoder, self.mixer, self.start, self.end = (
            nn.LSTM(size, L, batch_first=True, bidirectional=True)
            for size in (config.vector_size + config.char_filters, 6 * L, 2 * L, 2 * L + 1)
        )
        self.start_score, self.end_score = nn.Linear(2 * L, 1), nn.Linear(2 * L, 1)

    def copy_weights(self, reader: nn.Module) -> "PlainV7":
        renamed = {
            name.removeprefix("embedding.")
            .removeprefix("decoder.")
            .replace(".lstm", "")
            .replace(".score", "_score"): tensor
            for name, tensor in reader.state_dict().items()
        }
        self.load_state_dict(renamed)
        return self

    def flatten(self, weights: Mapping[str, Tensor]) -> None:
        """Move each LSTM's entries of `weights` into the one buffer that cuDNN reads in place."""
        for lstm in ("encoder", "mixer", "start", "end"):
            own = [weight for name, weight in weights.items() if name.split(".")[-2:-1] == [lstm]]
            for weight, view in zip(own, flattened(own), strict=True):
                weight.data = view.detach()

    def forward(self, batch: Batch) -> Pointers:
        with without_autocast(self.bias.device):  # autocast would run cuDNN in fp16, even if set to bf16
            return self._logits(batch)

    def _logits(self, batch: Batch) -> Pointers:
        context_mask = torch.arange(batch.context.shape[1], device=self.bias.device) < batch.context_lengths[:, None]
        question_mask = torch.arange(batch.question.shape[1], device=self.bias.device) < batch.question_lengths[:, None]
        lengths, question_lengths = (
            x.cpu() if self.packed else x for x in (batch.context_lengths, batch.question_lengths)
        )

        question, state = self._read(self.encoder, self._embed(batch, batch.question), question_lengths)
        context, _ = self._read(self.encoder, self._embed(batch, batch.context), lengths, state)
        attended = plain_coattention(context, question, context_mask, question_mask)
        mixed, _ = self._read(self.mixer, torch.cat([context, attended], 2), lengths)

        start = self.start_score(self._read(self.start, mixed, lengths)[0])[:, :, 0].float()
        start = start.masked_fill(~context_mask, float("-inf"))
        mark = torch.zeros_like(mixed[:, :, :1]).scatter_(1, start.argmax(1)[:, None, None], 1)
        end = self.end_score(self._read(self.end, torch.cat([mixed, mark], 2), lengths)[0])[:, :, 0].float()
        return Pointers(start, end.masked_fill(~context_mask, float("-inf")))

    def _embed(self, batch: Batch, text: Tensor) -> Tensor:
        learned = plain_char_cnn(batch.char_ids[text], self.characters, self.filters, self.bias)
        return torch.cat([F.embedding(batch.vector_ids[text], self.vectors).to(learned.dtype), learned], 2)

    def _read(self, lstm: nn.LSTM, x: Tensor, lengths: Tensor, state: State | None = None) -> tuple[Tensor, State]:
        if self.packed:
            x = F.dropout(x, self.config.dropout, self.training)
            hidden, final = lstm(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False), state)
            return pad_packed_sequence(hidden, batch_first=True, total_length=x.shape[1])[0], final
        if self.training:
            x = x * F.dropout(torch.ones_like(x[:, :1]), self.config.dropout)
        return lstm(x, state)
