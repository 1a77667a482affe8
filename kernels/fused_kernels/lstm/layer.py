"""One LSTM layer in D directions, on checked arguments: which code runs it, and in what dtype."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from fused_kernels.backend import choose
from fused_kernels.checks import INTEGERS, cast, check_tensor, compute_dtype, without_autocast
from fused_kernels.derivatives import wants_gradient
from fused_kernels.internals import add_each, transforming, unobserved
from fused_kernels.linear import linear
from fused_kernels.lstm import builtin, direct, op
from fused_kernels.lstm.eager import Direction, input_projection, recurrent_weights
from fused_kernels.lstm.forms import State
from fused_kernels.masks import draw_kept, dropped, real_positions, zero_padding

# A Triton program keeps all four gates of its rows in registers.
MAX_HIDDEN_SIZE = 256


def backend_for(x: Tensor, hidden_size: int, backend: str) -> str:
    fits = hidden_size <= MAX_HIDDEN_SIZE
    too_large = None if fits else f"a hidden size above {MAX_HIDDEN_SIZE} does not fit on chip, so cuDNN serves"
    return choose("LSTM", backend, x.device, compute_dtype(x), too_large)


def checked_lengths(lengths: Tensor, x: Tensor) -> Tensor:
    """Validate the lengths of x [B, T, I], and move them to its device.

    Lengths on a GPU are not range-checked, which would make the host wait. They are clamped later.
    """
    check_tensor("lengths", lengths, (x.shape[0],), INTEGERS)
    lengths = cast(lengths, torch.int64)
    if lengths.is_cpu and not transforming() and unobserved([lengths]):
        each = lengths.tolist()
        if wrong := [length for length in each if not 0 <= length <= x.shape[1]]:
            raise ValueError(f"lengths must lie in 0..{x.shape[1]}, got {wrong[0]}")
    return lengths.to(x.device)


def read(
    x: Tensor, lengths: Tensor, state: State | None, directions: Sequence[Direction], backend: str,
    dropout: float = 0.0, like_nn_lstm: bool = False,
) -> tuple[Tensor, State]:  # fmt: skip
    """Run one layer on x [B, T, I], giving [B, T, D * H] and the state.

    `dropout` is on x, with one mask for each sequence.

    With `like_nn_lstm`, cuDNN rounds fp32 to TF32 if its own setting allows that, whatever that of matmuls is.
    """
    chosen, dtype = backend_for(x, directions[0][1].shape[1], backend), compute_dtype(x)
    kept, gain = draw_kept(x, dropout)
    if chosen != "triton":  # Triton applies dropout in a copy that it makes anyway
        x, kept = dropped(x, kept, gain), None
    parameters = *directions[0], *(directions[1] if len(directions) == 2 else [None] * 4)
    tensors = x, *(state or ()), *parameters
    # On a CPU, tracing and the 16-bit dtypes use the separate projection and recurrence operators below.
    if chosen == "triton" or (
        chosen == "numba" and dtype == x.dtype == directions[0][0].dtype == torch.float32 and unobserved(tensors)
    ):
        x, (h_0, c_0), keep = cast(x, dtype), state or (None, None), _keeps(tensors)
        output, h_n, c_n = op.layer(chosen, backend, x, kept, gain, lengths, h_0, c_0, keep, *parameters)
        return output, (h_n, c_n)
    if chosen == "eager" and direct.serves(x, lengths, state, directions):
        with without_autocast(x.device):
            return direct.lstm(x, lengths, state, directions)
    (weight, bias), recurrent = input_projection(directions), recurrent_weights(directions)
    # The recurrence skips padding, but the projection's weight gradient would multiply by it.
    real = real_positions(x, lengths)
    if chosen == "eager" and not transforming():
        with without_autocast(x.device):
            parameters = weight.to(dtype), bias.to(dtype), recurrent.to(dtype)
            return builtin.lstm(zero_padding(x, real).to(dtype), lengths, state, *parameters, like_nn_lstm)
    return _recur(chosen, linear(x, weight, bias, real, backend=backend), lengths, state, recurrent, backend)


def recur(gates: Tensor, lengths: Tensor, state: State | None, recurrent: Tensor, backend: str) -> tuple[Tensor, State]:
    """Run the recurrence on gates [B, T, D * 4H], the projected input, giving [B, T, D * H] and the state."""
    return _recur(backend_for(gates, recurrent.shape[2], backend), gates, lengths, state, recurrent, backend)


def _recur(
    chosen: str, gates: Tensor, lengths: Tensor, state: State | None, recurrent: Tensor, asked: str
) -> tuple[Tensor, State]:
    dtype = compute_dtype(gates)
    gates, recurrent, (h_0, c_0) = cast(gates, dtype), cast(recurrent, dtype), state or (None, None)
    if chosen == "eager" and not transforming():
        with without_autocast(gates.device):
            return builtin.recur(gates, lengths, state, recurrent)
    keep = _keeps((gates, recurrent, h_0, c_0))
    output, h_n, c_n = op.recur(chosen, asked, gates, lengths, recurrent, h_0, c_0, keep)
    return cast(output, dtype), (cast(h_n, dtype), cast(c_n, dtype))


def _keeps(tensors: Sequence[Tensor | None]) -> bool:
    """Whether the forward pass saves what backward needs. A trace always does, as it may be differentiated later."""
    return wants_gradient(tensors) or torch.jit.is_tracing()


def twice(directions: tuple[Direction, Direction]) -> Sequence[Sequence[Direction]]:
    """Two aliases of a bidirectional layer's parameters, whose gradients are added all at once."""
    flat = *directions[0], *directions[1]
    if transforming() or not wants_gradient(flat):
        return directions, directions
    aliases = _Twice.apply(*flat)
    return (aliases[:4], aliases[4:8]), (aliases[8:12], aliases[12:])


class _Twice(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        return tuple(x.view_as(x) for x in 2 * tensors)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        half = len(gradients) // 2
        return add_each(gradients[:half], gradients[half:])
