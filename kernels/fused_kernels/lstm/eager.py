"""The LSTM in plain PyTorch, one step at a time. D is the number of directions.

It is used for the derivatives that no other backend has. Otherwise the eager backend runs `builtin.py`, which is far
quicker.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from fused_kernels.masks import real_positions, zero_padding
from fused_kernels.rounding import product

Direction = tuple[Tensor, Tensor, Tensor | None, Tensor | None]  # weight_ih, weight_hh, bias_ih and bias_hh
_Matrix = tuple[Tensor, Tensor]  # int8 weights and their scales, from `round_weights`
# An int8 direction's weight_ih, weight_hh, summed biases and weight_hr.
Rounded = tuple[_Matrix, _Matrix, Tensor | None, _Matrix | None]


def input_projection(directions: Sequence[Direction]) -> tuple[Tensor, Tensor]:
    """All directions' input weights [D * 4H, I] and summed biases [D * 4H]."""
    # Summing after the cat would leave both biases' `.grad` as views of one buffer.
    biases = [w.new_zeros(len(w)) if a is None or b is None else a + b for w, _, a, b in directions]
    return torch.cat([direction[0] for direction in directions]), torch.cat(biases)


def recurrent_weights(directions: Sequence[Direction]) -> Tensor:
    return torch.stack([direction[1] for direction in directions])


def layer(
    x: Tensor, lengths: Tensor, directions: Sequence[Direction], h_0: Tensor | None, c_0: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    gates = F.linear(zero_padding(x, real_positions(x, lengths)), *input_projection(directions))
    return recur(gates, lengths, recurrent_weights(directions), h_0, c_0)


def recur(
    gates: Tensor, lengths: Tensor, weight: Tensor, h_0: Tensor | None, c_0: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """gates [B, T, D * 4H], lengths [B] and weight [D, 4H, H] give output [B, T, D * H], h_n and c_n [D, B, H]."""
    (B, T, _), (D, _, H) = gates.shape, weight.shape
    real = real_positions(gates, lengths)
    gates, zeros = zero_padding(gates, real).unflatten(2, (D, 4 * H)), gates.new_zeros(B, H)
    results = []
    for d in range(D):
        h, c = zeros if h_0 is None else h_0[d], zeros if c_0 is None else c_0[d]
        steps = list(gates[:, :, d].unbind(1))
        for t in reversed(range(T)) if d else range(T):
            i, f, g, o = (steps[t] + h @ weight[d].T).chunk(4, 1)
            c = torch.where(real[:, t, None], f.sigmoid() * c + i.sigmoid() * g.tanh(), c)
            h = steps[t] = torch.where(real[:, t, None], o.sigmoid() * c.tanh(), h)
        results.append((torch.stack(steps, 1) if T else gates.new_zeros(B, T, H), h, c))
    outputs, h_n, c_n = zip(*results, strict=True)
    return zero_padding(torch.cat(outputs, 2), real), torch.stack(h_n), torch.stack(c_n)


def rounded_layer(
    directions: Sequence[Rounded], x: Tensor, lengths: Tensor, h_0: Tensor | None, c_0: Tensor | None, gates_given: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """The definition of an int8 layer, with the products of `rounding.py`. With `gates_given`, x is projected."""
    real = real_positions(x, lengths)
    (B, T, _), x, results = x.shape, zero_padding(x, real), []
    for d, (w_ih, w_hh, bias, w_hr) in enumerate(directions):
        h = x.new_zeros(B, w_hh[0].shape[1]) if h_0 is None else h_0[d]
        c = x.new_zeros(B, len(w_hh[0]) // 4) if c_0 is None else c_0[d]
        gates = x.chunk(len(directions), 2)[d] if gates_given else product(x, *w_ih) + (0 if bias is None else bias)
        output = x.new_zeros(B, T, h.shape[1])
        for t in reversed(range(T)) if d else range(T):
            i, f, g, o = (gates[:, t] + product(h, *w_hh)).chunk(4, 1)
            c = torch.where(real[:, t, None], f.sigmoid() * c + i.sigmoid() * g.tanh(), c)
            new = o.sigmoid() * c.tanh()
            h = output[:, t] = torch.where(real[:, t, None], new if w_hr is None else product(new, *w_hr), h)
        results.append((output, h, c))
    outputs, h_n, c_n = zip(*results, strict=True)
    return zero_padding(torch.cat(outputs, 2), real), torch.stack(h_n), torch.stack(c_n)
