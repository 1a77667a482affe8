"""One LSTM layer in D directions, on checked arguments: which code runs it, and in what dtype."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from kernels.backend import choose, transforming
from kernels.checks import cast, compute_dtype, without_autocast
from kernels.linear import linear
from kernels.lstm import builtin, op
from kernels.masks import zero_padding
from kernels.ops import unobserved, wants_gradient

# A Triton program keeps all four gates of its rows in registers.
MAX_HIDDEN_SIZE = 256

State = tuple[Tensor, Tensor]
Direction = tuple[Tensor, Tensor, Tensor | None, Tensor | None]  # weight_ih, weight_hh, bias_ih and bias_hh


def input_projection(directions: Sequence[Direction]) -> tuple[Tensor, Tensor]:
    """Weight [D * 4H, I] and summed biases [D * 4H]."""
    # Summing after the cat would leave both biases' `.grad` as views of one buffer.
    biases = [w.new_zeros(len(w)) if a is None or b is None else a + b for w, _, a, b in directions]
    return torch.cat([direction[0] for direction in directions]), torch.cat(biases)


def recurrent_weights(directions: Sequence[Direction]) -> Tensor:
    return torch.stack([direction[1] for direction in directions])


def backend_for(x: Tensor, hidden_size: int, backend: str) -> str:
    fits = hidden_size <= MAX_HIDDEN_SIZE
    too_large = None if fits else f"a hidden size above {MAX_HIDDEN_SIZE} does not fit on chip, so cuDNN serves"
    return choose("LSTM", backend, x.device, compute_dtype(x), too_large)


def read(
    x: Tensor, lengths: Tensor, state: State | None, directions: Sequence[Direction], backend: str
) -> tuple[Tensor, State]:
    """x [B, T, I] gives [B, T, D * H] and the state."""
    chosen, dtype = backend_for(x, directions[0][1].shape[1], backend), compute_dtype(x)
    alike = dtype == x.dtype == directions[0][0].dtype == torch.float32
    tensors = x, *(state or ()), *directions[0], *directions[-1]
    if chosen == "numba" and alike and not wants_gradient(tensors) and unobserved(tensors):
        from kernels.lstm import cpu_inference

        return cpu_inference.read(x, lengths, state, directions)
    (weight, bias), recurrent = input_projection(directions), recurrent_weights(directions)
    # The recurrence skips padding, but the projection's weight gradient would multiply by it.
    real = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    if chosen == "eager" and not transforming():
        with without_autocast(x.device):
            parameters = weight.to(dtype), bias.to(dtype), recurrent.to(dtype)
            return builtin.lstm(zero_padding(x, real).to(dtype), lengths, state, *parameters)
    if chosen == "triton" and (align := -x.shape[2] % 8):  # tensor cores want a multiple of 8 inputs
        x, weight = F.pad(x, (0, align)), F.pad(weight, (0, align))
    return _recur(chosen, linear(x, weight, bias, real, backend=backend), lengths, state, recurrent, backend)


def recur(gates: Tensor, lengths: Tensor, state: State | None, recurrent: Tensor, backend: str) -> tuple[Tensor, State]:
    """The same from gates [B, T, D * 4H], which are the input already projected."""
    return _recur(backend_for(gates, recurrent.shape[2], backend), gates, lengths, state, recurrent, backend)


def _recur(
    chosen: str, gates: Tensor, lengths: Tensor, state: State | None, recurrent: Tensor, asked: str
) -> tuple[Tensor, State]:
    dtype = compute_dtype(gates)
    gates, recurrent, (h_0, c_0) = cast(gates, dtype), cast(recurrent, dtype), state or (None, None)
    if chosen == "eager" and not transforming():
        with without_autocast(gates.device):
            return builtin.recur(gates, lengths, state, recurrent)
    keep = wants_gradient((gates, recurrent, h_0, c_0))
    output, h_n, c_n = op.recur(chosen, asked, gates, lengths, recurrent, h_0, c_0, keep)
    return cast(output, dtype), (cast(h_n, dtype), cast(c_n, dtype))
