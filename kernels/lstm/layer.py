"""One LSTM layer in D directions, on checked arguments: which code runs it, and in what dtype."""

import torch
import torch.nn.functional as F
from torch import Tensor

from kernels.backend import choose, transforming
from kernels.checks import compute_dtype, without_autocast
from kernels.linear import linear
from kernels.lstm import builtin, op
from kernels.masks import zero_padding

# A Triton program keeps all four gates of its rows in registers.
MAX_HIDDEN_SIZE = 256

State = tuple[Tensor, Tensor]


def backend_for(x: Tensor, hidden_size: int, backend: str) -> str:
    fits = hidden_size <= MAX_HIDDEN_SIZE
    too_large = None if fits else f"a hidden size above {MAX_HIDDEN_SIZE} does not fit on chip, so cuDNN serves"
    return choose("LSTM", backend, x.device, compute_dtype(x), too_large)


def read(
    x: Tensor,
    lengths: Tensor,
    state: State | None,
    weight: Tensor,
    bias: Tensor | None,
    recurrent: Tensor,
    backend: str,
) -> tuple[Tensor, State]:
    """x [B, T, I], weight [D * 4H, I], bias [D * 4H] and recurrent [D, 4H, H] give [B, T, D * H] and the state."""
    chosen, dtype = backend_for(x, recurrent.shape[2], backend), compute_dtype(x)
    # The recurrence skips padding, but the projection's weight gradient would multiply by it.
    real = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
    if chosen == "eager" and not transforming():
        bias = weight.new_zeros(len(weight)) if bias is None else bias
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
    gates, recurrent, (h_0, c_0) = gates.to(dtype), recurrent.to(dtype), state or (None, None)
    if chosen == "eager" and not transforming():
        with without_autocast(gates.device):
            return builtin.recur(gates, lengths, state, recurrent)
    keep = torch.is_grad_enabled() and any(x is not None and x.requires_grad for x in (gates, recurrent, h_0, c_0))
    output, h_n, c_n = op.recur(chosen, asked, gates, lengths, recurrent, h_0, c_0, keep)
    return output.to(dtype), (h_n.to(dtype), c_n.to(dtype))
