"""Converts each form of input that `nn.LSTM` takes to a padded batch with lengths, and the output back."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

State = tuple[Tensor, Tensor]
Padded = Callable[[Tensor, State | None, Tensor | None], tuple[Tensor, State]]  # takes x [B, T, I], a state and lengths


def read_any(
    padded: Padded, input: Tensor | PackedSequence, hx: State | None, lengths: Any, batch_first: bool
) -> tuple[Any, State]:
    """Call `padded` on batched, unbatched or packed input, and return its output in the same form."""
    if isinstance(input, PackedSequence):
        if lengths is not None:
            raise ValueError("lengths must be None for a PackedSequence, which has its own")
        return _packed(padded, input, hx)
    if input.dim() not in (2, 3):
        raise ValueError(f"input must have 2 or 3 dimensions, got shape {list(input.shape)}")
    lengths = None if lengths is None else torch.as_tensor(lengths)
    if input.dim() == 3:
        output, state = padded(input if batch_first else input.transpose(0, 1), hx, lengths)
        return output if batch_first else output.transpose(0, 1).contiguous(), state
    hx = None if hx is None else (hx[0].unsqueeze(1), hx[1].unsqueeze(1))
    output, (h_n, c_n) = padded(input[None], hx, None if lengths is None else lengths.reshape(-1))
    return output[0], (h_n[:, 0], c_n[:, 0])


def _packed(padded: Padded, input: PackedSequence, hx: State | None) -> tuple[PackedSequence, State]:
    """Call `padded` on a packed sequence.

    One scatter unpacks it and one gather packs the result, where PyTorch's functions take a copy for each length.
    """
    data, batch_sizes, order, _ = input
    T = batch_sizes.shape[0]
    B: Any = batch_sizes[0] if torch.jit.is_tracing() else int(batch_sizes[0])  # a trace would make an int a constant
    running = torch.arange(B, device="cpu") < batch_sizes[:, None]  # [T, B], with the longest sequence first
    (step, row), lengths = running.nonzero().to(data.device).T, running.sum(0)
    if order is not None:
        row, lengths = order[row], torch.empty_like(order).scatter(0, order, lengths.to(order.device))
    places = row * T + step
    x = data.new_zeros(B * T, *data.shape[1:]).index_copy(0, places, data).unflatten(0, (B, T))
    output, state = padded(x, hx, lengths)
    return input._replace(data=output.flatten(0, 1).index_select(0, places)), state
