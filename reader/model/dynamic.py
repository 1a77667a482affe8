"""DCN's decoder, which guesses a span and then revises it. U [B, M, 2L] is the mixer's states, P the pool size."""

import torch
from torch import Tensor, nn

from fused_kernels.masks import masked_logits
from reader.model.config import ModelConfig
from reader.model.layers import at, maxout, sequence_dropout
from reader.model.part import Decoder, Mixed
from reader.model.scores import Guesses

ITERATIONS = 4


class HighwayMaxout(nn.Module):
    """Scores each position for one pointer. W_1 is split, so that its product with U is computed only once."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        L, self.pool_size = config.hidden_size, config.pool_size
        self.state = nn.Linear(5 * L, L, bias=False)  # W_D
        self.first_for_position = nn.Linear(2 * L, self.pool_size * L)
        self.first_for_state = nn.Linear(L, self.pool_size * L, bias=False)
        self.second, self.third = nn.Linear(L, self.pool_size * L), nn.Linear(2 * L, self.pool_size)

    def forward(self, positions: Tensor, state: Tensor) -> Tensor:
        """Scores [B, M], from `positions` = first_for_position(U) [B, M, PL] and `state` = [h; U[s]; U[e]] [B, 5L]."""
        first = maxout(positions + self.first_for_state(self.state(state).tanh())[:, None], self.pool_size)
        second = maxout(self.second(first), self.pool_size)
        return self.third(torch.cat([first, second], 2)).amax(2)


class Dynamic(Decoder):
    """Revises a guessed span for a fixed number of iterations, so that shapes stay fixed.

    The iterations after an example's guess has stopped changing are left out of its loss and its answer.
    """

    def __init__(self, config: ModelConfig, backend: str) -> None:
        super().__init__()
        self.dropout, self.cell = config.dropout, nn.LSTMCell(4 * config.hidden_size, config.hidden_size)
        self.start, self.end = HighwayMaxout(config), HighwayMaxout(config)

    def forward(self, mixed: Mixed) -> Guesses:
        states = sequence_dropout(mixed.states, self.dropout, self.training)
        pointers = [(net, net.first_for_position(states)) for net in (self.start, self.end)]
        guess = mixed.lengths.new_zeros(2, len(states))  # start and end both begin at the first token
        counted, memory, rounds = torch.ones_like(mixed.lengths, dtype=torch.bool), None, []
        for iteration in range(ITERATIONS):
            ends = torch.cat([at(states, guess[0]), at(states, guess[1])], 1)
            memory = self.cell(ends, memory)
            state = torch.cat([memory[0], ends], 1)
            start, end = (masked_logits(net(positions, state), mixed.lengths) for net, positions in pointers)
            rounds.append((start, end, counted))
            previous, guess = guess, torch.stack([start.argmax(1), end.argmax(1)])
            if iteration:  # the initial guess is arbitrary, so agreeing with it does not end the search
                counted = counted & (guess != previous).any(0)
        return Guesses(*map(torch.stack, zip(*rounds, strict=True)))
