"""Small pieces that several parts of the model use. B is the batch, T a text's length and L the hidden size."""

from torch import Tensor, nn

from fused_kernels import BiLSTM
from fused_kernels.chains import pool
from fused_kernels.linear import linear
from reader.data.batches import Batch
from reader.model.config import ModelConfig


def masks(batch: Batch) -> tuple[Tensor, Tensor]:
    return batch.context_mask, batch.question_mask


def sequence_dropout(x: Tensor, dropout: float, training: bool) -> Tensor:
    """Dropout on x [B, T, width], with one mask for all the steps of a sequence, as in `BiLSTM`."""
    if not (training and dropout):
        return x
    return x * x.new_empty(x.shape[0], 1, x.shape[2]).bernoulli_(1 - dropout).div_(1 - dropout)


def at(x: Tensor, positions: Tensor) -> Tensor:
    """x [B, T, width] at one position of each row, as [B, width]."""
    return x.gather(1, positions[:, None, None].expand(-1, 1, x.shape[2]))[:, 0]


class Affine(nn.Linear):
    """An `nn.Linear` that uses the backend's matrix product, for the wide layers that every token goes through."""

    def __init__(self, inputs: int, outputs: int, backend: str, bias: bool = True) -> None:
        super().__init__(inputs, outputs, bias)
        self.backend = backend

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.weight, self.bias, backend=self.backend)


class Stack(nn.Module):
    """Stacked BiLSTMs, with dropout on each one's input."""

    def __init__(self, width: int, layers: int, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.dropout, widths = config.dropout, [width] + [2 * config.hidden_size] * (layers - 1)
        self.layers = nn.ModuleList(BiLSTM(size, config.hidden_size, backend) for size in widths)

    def forward(self, x: Tensor, lengths: Tensor) -> Tensor:
        return self.each(x, lengths)[-1]

    def each(self, x: Tensor, lengths: Tensor) -> list[Tensor]:
        """Every layer's states."""
        states = []
        for lstm in self.layers:
            x, _ = lstm(x, lengths, dropout=self.dropout)
            states.append(x)
        return states


class Summary(nn.Module):
    """A text's states [B, T, 2L] averaged under learned attention, as [B, 2L]."""

    def __init__(self, hidden_size: int, backend: str) -> None:
        super().__init__()
        self.backend = backend
        self.hidden, self.score = nn.Linear(2 * hidden_size, hidden_size), nn.Linear(hidden_size, 1, bias=False)

    def forward(self, states: Tensor, lengths: Tensor) -> Tensor:
        return pool(states, self.hidden(states), self.score.weight.view(-1), lengths, backend=self.backend)


def maxout(x: Tensor, pool_size: int) -> Tensor:
    """Maxout, from [..., pool * width] to [..., width]. The pool is the outer axis, so that the maximum vectorises."""
    return x.unflatten(-1, (pool_size, -1)).amax(-2)
